// Turns what the decoder says of an instruction into a kind of step. A kernel with an instruction
// that has none is left to the CPU engine.
#include "code/decode/special.h"
#include "engine/gpu/instrument/builder.h"

bool constant_of(const Builder *builder, const PtxOperand *operand, u32 *value) {
    if (operand->kind == PTX_OPERAND_REG && register_of(builder, operand)->assignments == 1) {
        const KernelStep *step = register_of(builder, operand)->definition;
        const PtxInstruction *definition = &step->instruction;
        if (step->decoded.opcode != OPCODE_MOV || definition->guard ||
            definition->operands->kind != PTX_OPERAND_REG)
            return false;
        operand = &definition->operands[1];
    }
    *value = (u32)operand->value;
    return operand->kind == PTX_OPERAND_INT;
}

static void visit_operands(Builder *builder, const PtxOperand *operands, u32 count,
                           RegisterVisit *visit, void *context) {
    for (u32 i = 0; i < count; i++) {
        if (operands[i].kind == PTX_OPERAND_REG) visit(builder, &operands[i], context);
        visit_operands(builder, operands[i].items, operands[i].count, visit, context);
    }
}

void visit_results(Builder *builder, const KernelStep *step, RegisterVisit *visit, void *context) {
    visit_operands(builder, step->instruction.operands, step->assigns, visit, context);
}

void visit_sources(Builder *builder, const KernelStep *step, RegisterVisit *visit, void *context) {
    const PtxInstruction *instruction = &step->instruction;
    visit_operands(builder, instruction->guard, instruction->guard != NULL, visit, context);
    if (instruction->operand_count)
        visit_operands(builder, instruction->operands + step->assigns,
                       instruction->operand_count - step->assigns, visit, context);
}

static void classify_ordering(Builder *builder, KernelStep *step) {
    const Decoded *decoded = &step->decoded;
    StepAccess *access = &step->access;
    bool stores = decoded->effects & EFFECT_WRITES, strong = decoded->semantics != SEMANTICS_WEAK;
    bool is_data = step->role == ROLE_DATA || step->role == ROLE_UPDATE;
    bool narrow = strong && decoded->scope < SCOPE_DEVICE;
    Meeting weak = stores ? MEETING_WRITE : MEETING_READ;
    access->touch =
        strong ? (stores ? TOUCH_ATOMIC : TOUCH_POLL) : (stores ? TOUCH_WRITE : TOUCH_READ);
    access->lane = access->warp = strong && !is_data ? MEETING_STRONG : weak;
    access->block = narrow ? weak : access->warp;
    access->uses = 1U << access->touch | access->size << USE_SIZE_SHIFT;
    if (narrow || is_data) access->uses |= USE_DELICATE;
    if (decoded->proxy == PROXY_READ_ONLY) access->uses |= USE_READ_ONLY;
    if (decoded->scope == SCOPE_SYSTEM) access->uses |= USE_SYSTEM;
    builder->instrumented->fences |= !narrow && decoded->effects & EFFECT_ORDERS;
}

// The functions that return a bool say whether the instruction can be instrumented.

static bool classify_access(Builder *builder, KernelStep *step) {
    enum { MATRIX_ROWS = 8, MOST_ACCESS_BYTES = 16 };
    const Decoded *decoded = &step->decoded;
    StepAccess *access = &step->access;
    step->kind = STEP_ACCESS;
    *access = (StepAccess){
        .address = decoded_address(decoded), .space = decoded->space, .size = decoded->size};
    if (decoded->effects & EFFECT_ALIGNED) { // ldmatrix and stmatrix: a lane gives a row's address
        if (decoded->shape[0] != MATRIX_ROWS || decoded->shape[1] != MATRIX_ROWS) return false;
        access->lanes = decoded->count * MATRIX_ROWS;
        builder->collectives = true;
    }
    classify_ordering(builder, step);
    if (!access->size || access->size > MOST_ACCESS_BYTES || decoded->effects & EFFECT_MMIO ||
        step->instruction.operand_count < 2 || !step->instruction.type_count ||
        address_of(step)->kind != PTX_OPERAND_ADDRESS)
        return false;
    if (address_of(step)->items->kind != PTX_OPERAND_REG) step->kind = STEP_GIVE_UP;
    return true;
}

static void classify_argument(Builder *builder, const KernelStep *step) {
    const PtxOperand *address = &step->instruction.operands[1];
    if (!step->assigns || address->value > address->items->variable->size ||
        step->decoded.size > address->items->variable->size - address->value)
        refuse(builder, "goes outside a parameter");
}

static bool classify_conversion(KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    Opcode opcode = step->decoded.opcode;
    step->kind = STEP_CONVERT;
    if (instruction->operand_count < 2) return false;
    if (opcode == OPCODE_ISSPACEP) return step->decoded.space != PTX_CONST;
    return (opcode == OPCODE_CVTA || opcode == OPCODE_CVTA_TO) && instruction->type_count &&
           instruction->types[0] == PTX_U64;
}

static void classify_barrier(Builder *builder, KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    step->kind = STEP_BARRIER;
    step->index = builder->barriers++;
    builder->reduces |= step->assigns;
    if (step->decoded.effects & EFFECT_GATES || step->decoded.kind == BARRIER_ARRIVE ||
        instruction->operand_count != 1 + 2 * step->assigns ||
        instruction->operands[step->assigns].kind != PTX_OPERAND_INT)
        refuse(builder, "uses named or cluster barriers");
}

static bool classify_collective(Builder *builder, KernelStep *step) {
    u32 fewest_operands = step->decoded.opcode == OPCODE_SHFL ? 5 : 1 + step->assigns;
    step->kind = STEP_COLLECTIVE;
    builder->collectives = true;
    return step->decoded.effects & EFFECT_SYNCS &&
           step->instruction.operand_count >= fewest_operands;
}

static bool classify_fence(Builder *builder, const Decoded *decoded) {
    builder->instrumented->fences |=
        decoded->effects & EFFECT_ORDERS && decoded->scope >= SCOPE_DEVICE;
    return decoded->scope != SCOPE_SYSTEM;
}

static bool drop_hint(KernelStep *step) {
    if (step->decoded.effects & EFFECT_ALIGNED) return false;
    *step = (KernelStep){.kind = STEP_PLAIN};
    return true;
}

static bool classify_by_class(Builder *builder, KernelStep *step) {
    switch (step->decoded.class) {
    case CLASS_COMPUTE:
        return step->instruction.operand_count > (step->decoded.opcode == OPCODE_MOV);
    case CLASS_ADDRESS: return classify_conversion(step);
    case CLASS_ACCESS: return classify_access(builder, step);
    case CLASS_FENCE: return classify_fence(builder, &step->decoded);
    case CLASS_BARRIER: classify_barrier(builder, step); return true;
    case CLASS_COLLECTIVE: return classify_collective(builder, step);
    case CLASS_RETURN: step->kind = STEP_EXIT; return true;
    case CLASS_TRAP: step->kind = STEP_GIVE_UP; return true;
    case CLASS_SLEEP: return true;
    case CLASS_HINT: return drop_hint(step);
    default: return false;
    }
}

// The instrumented kernel has more shared memory than the original, and is launched in another way.
// Reserved shared memory is no object's, so its offsets may be read: only an access is suspect.
static bool may_read_special(const char *name) {
    u32 axis;
    Special special = decode_special(name, &axis);
    const SpecialRow *row = &special_rows[special];
    return special && row->fate != FATE_INCOMPLETE && row->topic != TOPIC_DRIVER &&
           (row->topic != TOPIC_SHARED_SIZE || special == SPECIAL_DYNAMIC_SMEM_SIZE);
}

static void refuse_specials(Builder *builder, const PtxOperand *operands, u32 count) {
    for (u32 i = 0; i < count; i++) {
        if (operands[i].kind == PTX_OPERAND_SPECIAL && !may_read_special(operands[i].name))
            refuse(builder, "reads %s", operands[i].name);
        refuse_specials(builder, operands[i].items, operands[i].count);
    }
}

void classify(Builder *builder, KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    refuse_specials(builder, instruction->operands, instruction->operand_count);
    step->assigns = step->decoded.effects & EFFECT_ASSIGNS && instruction->operand_count;
    if (step->kind == STEP_ARGUMENT)
        classify_argument(builder, step);
    else if (!classify_by_class(builder, step))
        refuse(builder, "uses %s", instruction->spelling);
}
