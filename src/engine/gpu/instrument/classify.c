// Turns what the decoder says of an instruction into a kind of step. A kernel with an instruction
// that has none is left to the CPU engine.
#include "code/decode/special.h"
#include "code/ir/tensor_map.h"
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

typedef struct RegisterSearch {
    u32 index;
    bool found;
} RegisterSearch;

static void look_for(Builder *builder, const PtxOperand *operand, void *context) {
    RegisterSearch *search = context;
    (void)builder;
    search->found |= operand->index == search->index;
}

bool step_uses(Builder *builder, const KernelStep *step, const PtxOperand *reg) {
    RegisterSearch search = {reg->index, false};
    visit_sources(builder, step, look_for, &search);
    return search.found;
}

void leave_to_sample(Builder *builder, const char *feature) {
    if (!is_sampled(builder)) builder->instrumented->sampled_for = feature;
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
    // The lanes of a Triton program never part, so a store cannot overtake their loads.
    if (builder->is_tritons && access->touch == TOUCH_READ) access->lane = MEETING_NONE;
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
    access->address = decoded_address(decoded);
    access->space = decoded->space;
    access->size = decoded->size;
    if (decoded->effects & EFFECT_ALIGNED) { // ldmatrix and stmatrix: a lane gives a row's address
        if (decoded->shape[0] != MATRIX_ROWS || decoded->shape[1] != MATRIX_ROWS) return false;
        access->lanes = decoded->count * MATRIX_ROWS;
        access->is_shared = builder->collectives = true;
    }
    classify_ordering(builder, step);
    bool has_data = step->instruction.operand_count >= 2 && step->instruction.type_count;
    if (count_bits(access->size) != 1 || access->size > MOST_ACCESS_BYTES ||
        decoded->effects & EFFECT_MMIO || (!has_data && !access->is_probe) ||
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

static bool classify_bulk(Builder *builder, KernelStep *step) {
    enum { UNIT_BYTES = 16 };
    const Decoded *decoded = &step->decoded;
    const PtxOperand *operands = step->instruction.operands;
    StepAccess *access = &step->access;
    *access = (StepAccess){.address = bulk_far_side(decoded), .size = UNIT_BYTES};
    access->space = access->address ? decoded->source_space : PTX_GLOBAL;
    access->touch = access->address ? TOUCH_READ : decoded->combine ? TOUCH_ATOMIC : TOUCH_WRITE;
    access->uses = access->group_uses = 1U << access->touch | UNIT_BYTES << USE_SIZE_SHIFT;
    access->leader = step_number(builder, step);
    for (u32 i = 0; i < 2; i++)
        if (operands[i].kind != PTX_OPERAND_ADDRESS || operands[i].items->kind != PTX_OPERAND_REG)
            return false;
    if (!(decoded->effects & EFFECT_TENSOR_MAPS)) return step->instruction.operand_count > 2;
    const PtxOperand *tensor = address_of(step);
    return tensor->count == 2 && tensor->items[1].kind == PTX_OPERAND_VECTOR &&
           tensor->items[1].count - 1 < TENSOR_MAX_RANK;
}

static bool classify_transfer(Builder *builder, KernelStep *step) {
    if (step->kind == STEP_BULK) return classify_bulk(builder, step);
    return step->kind != STEP_GIVE_UP;
}

// A surface may be written, and nothing here could undo that.
static bool classify_texture(KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    Opcode opcode = step->decoded.opcode;
    step->kind = STEP_TEXTURE;
    return (opcode == OPCODE_TEX || opcode == OPCODE_TLD4 || opcode == OPCODE_TXQ) &&
           step->instruction.operand_count > 1 && operands[1].kind == PTX_OPERAND_ADDRESS &&
           operands[1].items->kind == PTX_OPERAND_REG;
}

static void use_clusters(Builder *builder) {
    builder->clusters = true;
    leave_to_sample(builder, "clusters");
}

static bool classify_conversion(Builder *builder, KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    Opcode opcode = step->decoded.opcode;
    step->kind = STEP_CONVERT;
    if (instruction->operand_count < 2U + (opcode == OPCODE_MAPA)) return false;
    if (opcode == OPCODE_ISSPACEP) return step->decoded.space != PTX_CONST;
    if (opcode == OPCODE_MAPA || opcode == OPCODE_GETCTARANK) {
        use_clusters(builder);
        if (step->decoded.space == PTX_SHARED) step->kind = STEP_PLAIN;
    }
    return step->kind == STEP_PLAIN ||
           (instruction->type_count && instruction->types[0] == PTX_U64);
}

static bool classify_barrier(Builder *builder, KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    if (step->decoded.effects & EFFECT_GATES) {
        step->kind = STEP_CLUSTER_BARRIER;
        use_clusters(builder);
        return true;
    }
    if (decode_is_counted(instruction)) {
        step->kind = STEP_COUNTED_BARRIER;
        builder->counted_barriers = true;
        leave_to_sample(builder, "named barriers");
        return !step->assigns;
    }
    step->kind = STEP_BARRIER;
    step->index = builder->barriers++;
    builder->reduces |= step->assigns;
    if (step->decoded.kind == BARRIER_ARRIVE || instruction->operand_count != 1 + 2 * step->assigns)
        return false;
    if (instruction->operands[step->assigns].kind != PTX_OPERAND_INT)
        leave_to_sample(builder, "named barriers");
    return true;
}

static bool classify_collective(Builder *builder, KernelStep *step) {
    u32 fewest_operands = step->decoded.opcode == OPCODE_SHFL ? 5 : 1 + step->assigns;
    step->kind = STEP_COLLECTIVE;
    builder->collectives = true;
    return step->decoded.effects & EFFECT_SYNCS &&
           step->instruction.operand_count >= fewest_operands;
}

static bool classify_fence(Builder *builder, KernelStep *step) {
    const Decoded *decoded = &step->decoded;
    builder->instrumented->fences |=
        decoded->effects & EFFECT_ORDERS && decoded->scope >= SCOPE_DEVICE && !decoded->proxy;
    builder->instrumented->fences_system |= decoded->scope == SCOPE_SYSTEM;
    if (step->instruction.operand_count)
        step->kind = STEP_PROBED; // for the address of a tensor map
    return true;
}

// The instrumented kernel needs other numbers of registers, so setmaxnreg is dropped too.
static bool drop_hint(KernelStep *step) {
    *step = (KernelStep){.kind = STEP_PLAIN};
    return true;
}

static bool classify_by_class(Builder *builder, KernelStep *step) {
    switch (step->decoded.class) {
    case CLASS_COMPUTE:
        return step->instruction.operand_count > (step->decoded.opcode == OPCODE_MOV);
    case CLASS_ADDRESS: return classify_conversion(builder, step);
    case CLASS_ACCESS: return classify_access(builder, step);
    case CLASS_FENCE: return classify_fence(builder, step);
    case CLASS_TRANSFER: return classify_transfer(builder, step);
    case CLASS_TEXTURE: return classify_texture(step);
    case CLASS_BARRIER: return classify_barrier(builder, step);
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

static bool reads_grid_barrier_address(const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    u32 axis;
    if (step->decoded.opcode != OPCODE_MOV || step->instruction.operand_count != 2 ||
        operands[0].kind != PTX_OPERAND_REG || operands[1].kind != PTX_OPERAND_SPECIAL)
        return false;
    Special special = decode_special(operands[1].name, &axis);
    return special == SPECIAL_WORKSPACE_HIGH || special == SPECIAL_WORKSPACE_LOW;
}

void classify(Builder *builder, KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    step->assigns = step->decoded.effects & EFFECT_ASSIGNS && instruction->operand_count;
    if (reads_grid_barrier_address(step)) {
        step->kind = STEP_GRID_BARRIER_ADDRESS;
        step->index = root_for(builder, NULL, ROOT_GRID_BARRIER);
        builder->grid_barriers = true;
        if (step->index == MOST_ROOTS) refuse(builder, "uses too many variables");
        return;
    }
    refuse_specials(builder, instruction->operands, instruction->operand_count);
    if (step->kind == STEP_ARGUMENT)
        classify_argument(builder, step);
    else if (!classify_by_class(builder, step))
        refuse(builder, "uses %s", instruction->spelling);
}
