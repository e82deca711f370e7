// The numeric check on a GPU. A test of each float operation would change which of them fuse, so
// only what is stored is looked at. Masks of -inf are common and right, so those pass.
#include "engine/gpu/instrument/builder.h"

static bool computes_float(const KernelStep *step) {
    return step->decoded.class == CLASS_COMPUTE && step->decoded.opcode != OPCODE_MOV &&
           step->instruction.type_count && ptx_type_is_float(step->instruction.types[0]);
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

static void suspect_halves(Builder *builder, const char *guard, const char *value, u32 bits,
                           u32 infinity) {
    if (bits == 16)
        put(builder, "mov.b16 h0, %s; cvt.u32.u16 w0, h0;", value);
    else
        put(builder, "mov.b32 w0, %s;", value);
    for (u32 shift = 0; shift < bits; shift += 16) {
        u32 exponent = infinity << shift, sign = 0x8000U << shift;
        put(builder, "and.b32 w1, w0, %u; setp.ne.u32 p0, w1, %u;", 0xffffU << shift,
            exponent | sign);
        put(builder, "and.b32 w1, w0, %u; setp.eq.and.u32 p0, w1, %u, p0; %sor.pred bad, bad, p0;",
            exponent, exponent, guard);
    }
}

static void suspect_stored(Builder *builder, const KernelStep *step, const PtxOperand *operand,
                           const char *guard) {
    if (operand->kind != PTX_OPERAND_REG) return;
    PtxType stored = step->instruction.types[0];
    PtxType type =
        ptx_type_element(ptx_type_is_float(stored) ? stored : float_type_of(builder, operand));
    const char *value = text_of_operand(builder, operand);
    u32 bits = register_bits(builder, operand);
    if (type == PTX_F32 && bits == 32)
        put(builder, "mov.b32 w0, %s; %ssetp.geu.or.f32 bad, w0, 0f7F800000, bad;", value, guard);
    else if (type == PTX_F64 && bits == 64)
        put(builder, "mov.b64 d0, %s; %ssetp.geu.or.f64 bad, d0, 0d7FF0000000000000, bad;", value,
            guard);
    else if ((type == PTX_F16 || type == PTX_BF16) && (bits == 16 || bits == 32))
        suspect_halves(builder, guard, value, bits, type == PTX_F16 ? 0x7c00 : 0x7f80);
}

void write_numeric(Builder *builder, const KernelStep *step, const char *guard) {
    const PtxInstruction *instruction = &step->instruction;
    Opcode opcode = step->decoded.opcode;
    if (!instruction->type_count || !instruction->operand_count) return;
    const PtxOperand *last = &instruction->operands[instruction->operand_count - 1];
    if ((opcode == OPCODE_DIV || opcode == OPCODE_REM) && !computes_float(step) &&
        (last->kind == PTX_OPERAND_REG || !last->value))
        put(builder, "%ssetp.eq.or.%s bad, %s, 0, bad;", guard,
            ptx_type_name(instruction->types[0]), text_of_operand(builder, last));
    if (step->kind != STEP_ACCESS || !builder->computes_floats || !access_stores(&step->access) ||
        !(step->access.spaces & 1U << PTX_GLOBAL))
        return;
    const PtxOperand *data = address_of(step) + 1;
    for (u32 i = 0; data <= last && i < MAX(data->count, 1); i++)
        suspect_stored(builder, step, data->count ? &data->items[i] : data, guard);
}
