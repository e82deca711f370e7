// Writes x86-64 machine code: the few scalar and AVX2 instructions that translation needs. The
// encodings are those of Intel's manual, volume 2, chapter 2.
#pragma once
#include "base/map.h"
#include "base/vec.h"

typedef enum Gpr {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15
} Gpr;

enum { VECTOR_BYTES = 32, VECTOR_REGISTERS = 16 };

typedef enum X86Kind { X86_REGISTER, X86_MEMORY, X86_CONSTANT } X86Kind;

// The one operand of an instruction that may be in memory.
typedef struct X86Operand {
    X86Kind kind;
    u32 reg;    // itself, or the base of the address
    i32 offset; // from that base; of a constant, from the start of the code
} X86Operand;

static inline X86Operand x86_register(u32 reg) { return (X86Operand){X86_REGISTER, reg, 0}; }
static inline X86Operand x86_memory(Gpr base, i64 offset) {
    return (X86Operand){X86_MEMORY, base, (i32)offset};
}
#define X86_FIELD(base, Type, field) x86_memory(base, offsetof(Type, field))

// The low byte is the opcode. An operation is on 32 bits, unless X86_WIDE is added.
typedef enum ScalarOp {
    X86_WIDE = 1 << 8,
    // The register changes, or is compared with the operand.
    X86_ADD = 0x03,
    X86_OR = 0x0b,
    X86_AND = 0x23,
    X86_SUB = 0x2b,
    X86_XOR = 0x33,
    X86_CMP = 0x3b,
    X86_TEST = 0x85,
    X86_LOAD = 0x8b,
    X86_LOAD_SIGNED = 0x63 | X86_WIDE,
    X86_LEA = 0x8d,
    // The operand changes.
    X86_XOR_INTO = 0x31,
    X86_STORE = 0x89,
} ScalarOp;

// Operations on an operand and a number. Bits 12 and up extend the opcode.
typedef enum ImmediateOp {
    X86_ADD_NUMBER = 0x0081,
    X86_ADD_WITH_CARRY = 0x2081,
    X86_AND_NUMBER = 0x4081,
    X86_XOR_NUMBER = 0x6081,
    X86_CMP_NUMBER = 0x7081,
    X86_TEST_NUMBER = 0x00f7,
    X86_SET_NUMBER = 0x00c7,
    X86_SHL_NUMBER = 0x40c1,
    X86_SHR_NUMBER = 0x50c1,
    X86_CMP_BYTE = 0x7080,
} ImmediateOp;

// The low byte is the opcode, and the flags say how it is encoded and what it takes.
typedef enum VectorOp {
    VEX_66 = 1 << 8,
    VEX_F3 = 2 << 8,
    VEX_0F = 1 << 10,
    VEX_0F38 = 2 << 10 | VEX_66,
    VEX_0F3A = 3 << 10 | VEX_66,
    VEX_W = 1 << 12,
    VEX_NARROW = 1 << 13, // always on 128 bits
    VEX_BYTE = 1 << 14,   // a byte follows
    VEX_UNARY = 1 << 15,  // the operand is its only source
    VEX_COMMUTES = 1 << 16,
    VEX_SHIFTS = 1 << 17 | VEX_BYTE | VEX_UNARY, // by that byte; the operand must be a register
    VEX_EXTENSION_SHIFT = 20,
    VEX_INTEGER = VEX_0F | VEX_66,

    V_LOAD = 0x10 | VEX_0F | VEX_UNARY,
    V_STORE = 0x11 | VEX_0F | VEX_UNARY,
    V_STORE_WORD = 0x7e | VEX_INTEGER | VEX_UNARY | VEX_NARROW,
    V_LOAD_WORD = 0x6e | VEX_INTEGER | VEX_UNARY | VEX_NARROW,
    V_PERMUTE = 0x36 | VEX_0F38, // the first says which of the operand's words to take
    V_BROADCAST = 0x18 | VEX_0F38 | VEX_UNARY,
    V_SIGNS = 0x50 | VEX_0F | VEX_UNARY, // into a scalar register
    V_TEST = 0x17 | VEX_0F38 | VEX_UNARY,
    V_ADD = 0xfe | VEX_INTEGER | VEX_COMMUTES,
    V_SUB = 0xfa | VEX_INTEGER,
    V_MUL = 0x40 | VEX_0F38 | VEX_COMMUTES,
    V_MUL_EVEN_UNSIGNED = 0xf4 | VEX_INTEGER | VEX_COMMUTES,
    V_MUL_EVEN_SIGNED = 0x28 | VEX_0F38 | VEX_COMMUTES,
    V_AND = 0xdb | VEX_INTEGER | VEX_COMMUTES,
    V_NOT_AND = 0xdf | VEX_INTEGER,
    V_OR = 0xeb | VEX_INTEGER | VEX_COMMUTES,
    V_XOR = 0xef | VEX_INTEGER | VEX_COMMUTES,
    V_EQUAL = 0x76 | VEX_INTEGER | VEX_COMMUTES,
    V_GREATER = 0x66 | VEX_INTEGER,
    V_MIN_SIGNED = 0x39 | VEX_0F38 | VEX_COMMUTES,
    V_MIN_UNSIGNED = 0x3b | VEX_0F38 | VEX_COMMUTES,
    V_MAX_SIGNED = 0x3d | VEX_0F38 | VEX_COMMUTES,
    V_MAX_UNSIGNED = 0x3f | VEX_0F38 | VEX_COMMUTES,
    V_ABS = 0x1e | VEX_0F38 | VEX_UNARY,
    V_SHL = 0x47 | VEX_0F38,
    V_SHR = 0x45 | VEX_0F38,
    V_SAR = 0x46 | VEX_0F38,
    V_SHL_BY = 0x72 | VEX_INTEGER | VEX_SHIFTS | 6 << VEX_EXTENSION_SHIFT,
    V_SHR_BY = 0x72 | VEX_INTEGER | VEX_SHIFTS | 2 << VEX_EXTENSION_SHIFT,
    V_SAR_BY = 0x72 | VEX_INTEGER | VEX_SHIFTS | 4 << VEX_EXTENSION_SHIFT,
    V_SHUFFLE = 0x70 | VEX_INTEGER | VEX_BYTE | VEX_UNARY,
    V_SHUFFLE_TWO = 0xc6 | VEX_0F | VEX_BYTE,
    V_INTERLEAVE_LOW = 0x62 | VEX_INTEGER,
    V_INTERLEAVE_HIGH = 0x6a | VEX_INTEGER,
    V_BLEND = 0x02 | VEX_0F3A | VEX_BYTE,  // the byte has a bit for each word taken from the second
    V_SELECT = 0x4a | VEX_0F3A | VEX_BYTE, // its high half names a register whose signs do that
    V_WIDEN_BYTES = 0x31 | VEX_0F38 | VEX_UNARY,
    V_WIDEN_HALVES = 0x33 | VEX_0F38 | VEX_UNARY,

    // On floats; on doubles with VEX_66 added, or for V_FMA with VEX_W.
    V_ADD_FLOATS = 0x58 | VEX_0F | VEX_COMMUTES,
    V_MUL_FLOATS = 0x59 | VEX_0F | VEX_COMMUTES,
    V_SUB_FLOATS = 0x5c | VEX_0F,
    V_DIV_FLOATS = 0x5e | VEX_0F,
    V_SQRT_FLOATS = 0x51 | VEX_0F | VEX_UNARY,
    V_COMPARE_FLOATS = 0xc2 | VEX_0F | VEX_BYTE,
    V_FMA = 0xb8 | VEX_0F38 | VEX_COMMUTES, // adds the product to its result's register
    V_ROUND_FLOATS = 0x08 | VEX_0F3A | VEX_BYTE | VEX_UNARY,
    V_INTS_TO_FLOATS = 0x5b | VEX_0F | VEX_UNARY,
    V_FLOATS_TO_INTS = 0x5b | VEX_0F | VEX_F3 | VEX_UNARY,
} VectorOp;

typedef enum Condition {
    IF_BELOW = 2,
    IF_NOT_BELOW,
    IF_EQUAL,
    IF_UNEQUAL,
    IF_NOT_ABOVE,
    IF_ABOVE,
    IF_NOT_GREATER = 14,
    ALWAYS = 16,
} Condition;

typedef u32 CodeLabel;

typedef struct PendingJump {
    u32 end; // of the instruction
    CodeLabel target;
} PendingJump;

// A zeroed one is empty. Constants lie before the code, the first one nearest.
typedef struct Assembler {
    bool narrow; // vector operations are on 128 bits, and not 256
    VEC(u8) bytes;
    VEC(u32) constants;
    Map constant_numbers;
    VEC(u32) labels; // where each lies
    VEC(PendingJump) jumps;
} Assembler;

void x86_scalar(Assembler *out, ScalarOp op, Gpr reg, X86Operand operand);
void x86_immediate(Assembler *out, ImmediateOp op, X86Operand operand, i32 number);
void x86_set_pointer(Assembler *out, Gpr reg, const void *pointer);
void x86_multiply(Assembler *out, Gpr reg, X86Operand operand, i8 factor);
void x86_lowest_bit(Assembler *out, Gpr reg, X86Operand operand);
void x86_load_if(Assembler *out, Condition condition, Gpr reg, X86Operand operand);
void x86_prefetch(Assembler *out, X86Operand operand);
void x86_push(Assembler *out, Gpr reg);
void x86_pop(Assembler *out, Gpr reg);
void x86_call(Assembler *out, X86Operand target);
void x86_jump_indirect(Assembler *out, X86Operand target);
void x86_return(Assembler *out);

// result = op(first, operand). A unary operation ignores `first`, and most ignore `byte`.
void x86_vector(Assembler *out, VectorOp op, u32 result, u32 first, X86Operand operand, u32 byte);
// Code that was compiled without AVX is slow until this has run.
void x86_clear_upper_halves(Assembler *out);
X86Operand x86_constant(Assembler *out, u32 word); // a vector of such words

CodeLabel x86_label_at(Assembler *out, u32 offset);
static inline CodeLabel x86_new_label(Assembler *out) {
    return x86_label_at(out, 0);
} // to be placed
void x86_place(Assembler *out, CodeLabel label);
void x86_jump(Assembler *out, Condition condition, CodeLabel target);

// Code that can run, and can no longer be changed.
typedef struct MachineCode {
    u8 *mapping, *start;
    size_t size;
} MachineCode;

// Frees the assembler. False if the system gives no executable memory.
bool x86_finish(Assembler *out, MachineCode *code);
void x86_release(MachineCode *code);
