#include "engine/cpu/native/x86.h"

#include <string.h>
#include <sys/mman.h>

enum { LONGEST_INSTRUCTION = 16, CODE_ALIGNMENT = 64 };

static void begin(Assembler *out) {
    VEC_RESERVE(&out->bytes, out->bytes.count + LONGEST_INSTRUCTION);
}

static void put(Assembler *out, u32 byte) { out->bytes.items[out->bytes.count++] = (u8)byte; }

static void put_number(Assembler *out, i64 number, u32 size) {
    memcpy(out->bytes.items + out->bytes.count, &number, size);
    out->bytes.count += size;
}

static bool fits_byte(i32 number) { return number == (i8)number; }

// The ModRM byte and what goes with it. `trailing` bytes of the instruction are still to come.
static void put_operands(Assembler *out, u32 reg, X86Operand operand, u32 trailing) {
    enum { IN_REGISTER = 0xc0, SHORT_OFFSET = 0x40, LONG_OFFSET = 0x80, FROM_HERE = 5 };
    enum { NO_INDEX = 0x24 };
    u32 field = reg % 8 << 3, base = operand.reg % 8;
    if (operand.kind == X86_REGISTER) {
        put(out, IN_REGISTER | field | base);
    } else if (operand.kind == X86_CONSTANT) {
        put(out, field | FROM_HERE);
        put_number(out, operand.offset - (i64)(out->bytes.count + 4 + trailing), 4);
    } else {
        put(out, (fits_byte(operand.offset) ? SHORT_OFFSET : LONG_OFFSET) | field | base);
        if (base == RSP) put(out, NO_INDEX);
        put_number(out, operand.offset, fits_byte(operand.offset) ? 1 : 4);
    }
}

// Begins an instruction, with the REX prefix if it needs one.
static void put_extensions(Assembler *out, bool wide, u32 reg, u32 base) {
    u32 bits = (u32)wide << 3 | reg / 8 << 2 | base / 8;
    begin(out);
    if (bits) put(out, 0x40 | bits);
}

void x86_scalar(Assembler *out, ScalarOp op, Gpr reg, X86Operand operand) {
    put_extensions(out, op & X86_WIDE, reg, operand.reg);
    put(out, op);
    put_operands(out, reg, operand, 0);
}

void x86_immediate(Assembler *out, ImmediateOp op, X86Operand operand, i32 number) {
    enum { LONG_FORM = 0x81, SHORT_FORM = 0x83 };
    u32 opcode = (u8)op == LONG_FORM && fits_byte(number) ? SHORT_FORM : (u8)op;
    bool is_short = opcode == SHORT_FORM || opcode == (u8)X86_SHL_NUMBER || op == X86_CMP_BYTE;
    put_extensions(out, op & X86_WIDE, 0, operand.reg);
    put(out, opcode);
    put_operands(out, op >> 12, operand, is_short ? 1 : 4);
    put_number(out, number, is_short ? 1 : 4);
}

void x86_multiply(Assembler *out, Gpr reg, X86Operand operand, i8 factor) {
    put_extensions(out, false, reg, operand.reg);
    put(out, 0x6b);
    put_operands(out, reg, operand, 1);
    put(out, (u8)factor);
}

void x86_set_pointer(Assembler *out, Gpr reg, const void *pointer) {
    put_extensions(out, true, 0, reg);
    put(out, 0xb8 + reg % 8);
    put_number(out, (i64)(uintptr_t)pointer, 8);
}

static void put_long_opcode(Assembler *out, u32 opcode, u32 reg, X86Operand operand) {
    put_extensions(out, false, reg, operand.reg);
    put(out, 0x0f);
    put(out, opcode);
    put_operands(out, reg, operand, 0);
}

void x86_lowest_bit(Assembler *out, Gpr reg, X86Operand operand) {
    begin(out);
    put(out, 0xf3);
    put_long_opcode(out, 0xbc, reg, operand);
}

void x86_load_if(Assembler *out, Condition condition, Gpr reg, X86Operand operand) {
    put_long_opcode(out, 0x40 + condition, reg, operand);
}

void x86_prefetch(Assembler *out, X86Operand operand) { put_long_opcode(out, 0x18, 1, operand); }

void x86_push(Assembler *out, Gpr reg) {
    put_extensions(out, false, 0, reg);
    put(out, 0x50 + reg % 8);
}

void x86_pop(Assembler *out, Gpr reg) {
    put_extensions(out, false, 0, reg);
    put(out, 0x58 + reg % 8);
}

static void put_indirect(Assembler *out, u32 extension, X86Operand target) {
    put_extensions(out, false, 0, target.reg);
    put(out, 0xff);
    put_operands(out, extension, target, 0);
}

void x86_call(Assembler *out, X86Operand target) { put_indirect(out, 2, target); }
void x86_jump_indirect(Assembler *out, X86Operand target) { put_indirect(out, 4, target); }

void x86_return(Assembler *out) {
    begin(out);
    put(out, 0xc3);
}

// The VEX prefix holds the numbers of registers inverted.
void x86_vector(Assembler *out, VectorOp op, u32 result, u32 first, X86Operand operand, u32 byte) {
    bool shifts = (op & VEX_SHIFTS) == VEX_SHIFTS, has_byte = op & VEX_BYTE;
    u32 reg = shifts ? op >> VEX_EXTENSION_SHIFT : result, map = op / VEX_0F % 4;
    u32 other = shifts ? result : op & VEX_UNARY ? 0 : first;
    u32 last = (~other & 15) << 3 | (u32) !(out->narrow || op & VEX_NARROW) << 2 | op / VEX_66 % 4;
    begin(out);
    if (map == 1 && operand.reg < 8 && !(op & VEX_W)) {
        put(out, 0xc5);
        put(out, (u32)(reg < 8) << 7 | last);
    } else {
        put(out, 0xc4);
        put(out, (u32)(reg < 8) << 7 | 1 << 6 | (u32)(operand.reg < 8) << 5 | map);
        put(out, (op & VEX_W ? 1 << 7 : 0) | last);
    }
    put(out, op);
    put_operands(out, reg, operand, has_byte);
    if (has_byte) put(out, byte);
}

void x86_clear_upper_halves(Assembler *out) {
    begin(out);
    put_number(out, 0x77f8c5, 3);
}

X86Operand x86_constant(Assembler *out, u32 word) {
    uintptr_t number = (uintptr_t)map_get(&out->constant_numbers, word);
    if (!number) {
        number = VEC_PUSH(&out->constants, word) + 1;
        map_put(&out->constant_numbers, word, (void *)number); // NOLINT(performance-no-int-to-ptr)
    }
    return (X86Operand){X86_CONSTANT, 0, -(i32)number * VECTOR_BYTES};
}

CodeLabel x86_label_at(Assembler *out, u32 offset) {
    return (CodeLabel)VEC_PUSH(&out->labels, offset);
}

void x86_place(Assembler *out, CodeLabel label) {
    out->labels.items[label] = (u32)out->bytes.count;
}

void x86_jump(Assembler *out, Condition condition, CodeLabel target) {
    begin(out);
    if (condition != ALWAYS) put(out, 0x0f);
    put(out, condition == ALWAYS ? 0xe9 : 0x80 + condition);
    put_number(out, 0, 4);
    VEC_PUSH(&out->jumps, (PendingJump){(u32)out->bytes.count, target});
}

static void copy_out(const Assembler *out, u8 *start) {
    u32 *word = (u32 *)start;
    VEC_EACH (constant, &out->constants)
        for (u32 i = 0; i < VECTOR_BYTES / 4; i++) *--word = *constant;
    memcpy(start, out->bytes.items, out->bytes.count);
    VEC_EACH (jump, &out->jumps) {
        u32 distance = out->labels.items[jump->target] - jump->end;
        memcpy(start + jump->end - 4, &distance, 4);
    }
}

bool x86_finish(Assembler *out, MachineCode *code) {
    size_t before = align_up(out->constants.count * VECTOR_BYTES, CODE_ALIGNMENT);
    code->size = before + out->bytes.count;
    code->mapping = mmap(NULL, code->size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (code->mapping == MAP_FAILED) out_of_memory();
    copy_out(out, code->start = code->mapping + before);
    VEC_FREE(&out->bytes);
    VEC_FREE(&out->constants);
    VEC_FREE(&out->labels);
    VEC_FREE(&out->jumps);
    map_free(&out->constant_numbers);
    return !mprotect(code->mapping, code->size, PROT_READ | PROT_EXEC);
}

void x86_release(MachineCode *code) { munmap(code->mapping, code->size); }
