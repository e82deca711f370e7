// The numeric check on a GPU. A test of each float operation would change which of them fuse, so
// only what is stored is looked at. Masks of -inf are common and right, so those pass. Each test
// of a step adds to the predicate p2.
#include "engine/gpu/instrument/builder.h"

enum { HALF_INFINITY = 0x7c00, BFLOAT_INFINITY = 0x7f80 };

static bool computes_float(const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    Opcode opcode = step->decoded.opcode;
    bool multiplies =
        opcode == OPCODE_MMA || opcode == OPCODE_WMMA_MMA || opcode == OPCODE_WGMMA_MMA_ASYNC;
    return (multiplies || (step->decoded.class == CLASS_COMPUTE && opcode != OPCODE_MOV)) &&
           instruction->type_count && ptx_type_is_float(instruction->types[0]);
}

bool computes_floats(const Builder *builder) {
    VEC_EACH (step, &builder->steps)
        if (computes_float(step)) return true;
    return false;
}

// The float type that a register is declared with or was computed in, if any. Halves are kept in
// plain bits, and packed by a mov.
static PtxType float_type_of(const Builder *builder, const PtxOperand *operand) {
    enum { MOST_STEPS = 4 };
    for (u32 i = 0; i < MOST_STEPS && operand->kind == PTX_OPERAND_REG; i++) {
        const Register *reg = register_of(builder, operand);
        if (ptx_type_is_float(reg->type)) return reg->type;
        if (!reg->definition) break;
        const PtxInstruction *definition = &reg->definition->instruction;
        if (computes_float(reg->definition)) return definition->types[0];
        if (reg->definition->decoded.opcode != OPCODE_MOV || definition->operand_count != 2) break;
        operand = &definition->operands[1];
        if (operand->kind == PTX_OPERAND_VECTOR && operand->count) operand = operand->items;
    }
    return PTX_NO_TYPE;
}

static void test_halves(Builder *builder, const char *value, u32 bits, u32 infinity) {
    if (bits == 16)
        put(builder, "mov.b16 h0, %s; cvt.u32.u16 w0, h0;", value);
    else
        put(builder, "mov.b32 w0, %s;", value);
    for (u32 shift = 0; shift < bits; shift += 16) {
        u32 exponent = infinity << shift, sign = 0x8000U << shift;
        put(builder, "and.b32 w1, w0, %u; setp.ne.u32 p0, w1, %u;", 0xffffU << shift,
            exponent | sign);
        put(builder, "and.b32 w1, w0, %u; setp.eq.and.u32 p0, w1, %u, p0; or.pred p2, p2, p0;",
            exponent, exponent);
    }
}

static void test_stored(Builder *builder, const KernelStep *step, const PtxOperand *operand) {
    if (operand->kind != PTX_OPERAND_REG) return;
    PtxType stored = step->instruction.types[0];
    PtxType type =
        ptx_type_element(ptx_type_is_float(stored) ? stored : float_type_of(builder, operand));
    const char *value = text_of_operand(builder, operand);
    u32 bits = register_bits(builder, operand);
    if (type == PTX_F32 && bits == 32)
        put(builder, "mov.b32 w0, %s; setp.geu.or.f32 p2, w0, 0f7F800000, p2;", value);
    else if (type == PTX_F64 && bits == 64)
        put(builder, "mov.b64 d0, %s; setp.geu.or.f64 p2, d0, 0d7FF0000000000000, p2;", value);
    else if ((type == PTX_F16 || type == PTX_BF16) && (bits == 16 || bits == 32))
        test_halves(builder, value, bits, type == PTX_F16 ? HALF_INFINITY : BFLOAT_INFINITY);
}

static void suspect_number(Builder *builder, const char *guard) {
    if (guard) put(builder, "and.pred p2, p2, %s;", guard);
    put_suspicion(builder, SUSPECT_NUMBER, "p2");
}

// What it stores to global memory, or NULL.
static const PtxOperand *stored_data(const KernelStep *step) {
    if (step->decoded.opcode == OPCODE_WMMA_STORE && step->decoded.space != PTX_SHARED)
        return step->instruction.operands + 1;
    bool stores = step->kind == STEP_ACCESS && access_stores(&step->access) &&
                  step->access.spaces & 1U << PTX_GLOBAL &&
                  step->access.address + 1 < step->instruction.operand_count;
    return stores ? address_of(step) + 1 : NULL;
}

void write_numeric(Builder *builder, const KernelStep *step, const char *guard) {
    const PtxInstruction *instruction = &step->instruction;
    Opcode opcode = step->decoded.opcode;
    if (!instruction->type_count || !instruction->operand_count) return;
    const PtxOperand *last = &instruction->operands[instruction->operand_count - 1];
    if ((opcode == OPCODE_DIV || opcode == OPCODE_REM) && !computes_float(step) &&
        (last->kind == PTX_OPERAND_REG || !last->value)) {
        put(builder, "setp.eq.%s p2, %s, 0;", ptx_type_name(instruction->types[0]),
            text_of_operand(builder, last));
        suspect_number(builder, guard);
    }
    if ((opcode == OPCODE_SHL || opcode == OPCODE_SHR) && last->kind == PTX_OPERAND_REG)
        put(builder, "%ssetp.ge.or.u32 odd, %s, %u, odd;", text_of_guard(builder, guard),
            text_of_operand(builder, last), ptx_type_bits(instruction->types[0]));
    const PtxOperand *data = builder->computes_floats ? stored_data(step) : NULL;
    if (!data) return;
    put(builder, "mov.pred p2, 0;");
    for (u32 i = 0; i < MAX(data->count, 1); i++)
        test_stored(builder, step, data->count ? &data->items[i] : data);
    suspect_number(builder, guard);
}

// A half may overflow and then vanish, as the divisor of a norm does. A product is not looked at,
// since that would keep it from being fused into the sum that follows.
void write_numeric_result(Builder *builder, const KernelStep *step, const char *guard) {
    const PtxInstruction *instruction = &step->instruction;
    Opcode opcode = step->decoded.opcode;
    if ((opcode != OPCODE_ADD && opcode != OPCODE_SUB && opcode != OPCODE_FMA &&
         opcode != OPCODE_CVT) ||
        !instruction->type_count || ptx_type_element(instruction->types[0]) != PTX_F16 ||
        instruction->operands->kind != PTX_OPERAND_REG)
        return;
    const char *result = text_of_operand(builder, instruction->operands);
    u32 bits = register_bits(builder, instruction->operands);
    if (bits != ptx_type_bits(instruction->types[0])) return;
    put(builder, bits == 16 ? "mov.b16 h0, %s;" : "mov.b32 {h0, h1}, %s;", result);
    for (u32 i = 0; i < bits / 16; i++)
        put(builder, "%ssetp.eq.or.b16 odd, h%u, %d, odd;", text_of_guard(builder, guard), i,
            HALF_INFINITY);
}
