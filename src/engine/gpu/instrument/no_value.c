// Registers that hold no value. The predicate uN says so of a doubtful register N. A copy passes
// that on, and any use that is not followed is suspect.
//
// Usually just one more path is followed: a register is stored to shared memory as poison, and one
// that is loaded only to be stored again takes the poison as "no value". CUB's sorts move the empty
// part of their last tile so.
//
// With LENIENT_ON_VALUES, "no value" also goes through every load, through shared and local stores,
// shuffles and arithmetic. So a kernel may compute with the empty part of a tile, or with padding,
// and drop the result. These rules may doubt more than the CPU's, but never less.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

bool is_doubtful(const Builder *builder, const PtxOperand *operand) {
    return operand->kind == PTX_OPERAND_REG && register_of(builder, operand)->doubtful;
}

static bool is_stored_by(const KernelStep *step, const PtxOperand *operand) {
    if (step->kind != STEP_ACCESS || step->decoded.opcode != OPCODE_ST) return false;
    for (u32 i = 0; i < data_count(step); i++)
        if (operand == data_element(step, i)) return true;
    return false;
}

static bool passes_as_poison(const Builder *builder, const KernelStep *step,
                             const PtxOperand *source) {
    u32 bits = register_bits(builder, source);
    return builder->poisons && is_doubtful(builder, source) && is_stored_by(step, source) &&
           step->access.spaces == 1U << PTX_SHARED && (bits == 32 || bits == 64) &&
           bits == ptx_type_bits(step->instruction.types[0]);
}

// The arguments of printf lie in local memory, and nothing here loads them.
bool store_marks_no_value(const Builder *builder, const KernelStep *step) {
    return follows_values(builder) && step->kind == STEP_ACCESS &&
           step->decoded.opcode == OPCODE_ST &&
           (step->access.spaces == 1U << PTX_SHARED
                ? builder->instrumented->has_defined
                : step->access.spaces == 1U << PTX_LOCAL &&
                      !(builder->kernel->effects & EFFECT_PRINTS));
}

bool load_gives_no_value(const Builder *builder, const KernelStep *step) {
    return follows_values(builder) && step->kind == STEP_ACCESS &&
           step->decoded.opcode == OPCODE_LD;
}

typedef struct PoisonSearch {
    const KernelStep *step;
    bool stores_poison;
    bool *computed_with; // by register
} PoisonSearch;

static void note_source(Builder *builder, const PtxOperand *source, void *context) {
    PoisonSearch *search = context;
    search->computed_with[source->index] |= !is_stored_by(search->step, source);
    search->stores_poison |= passes_as_poison(builder, search->step, source);
}

static void let_carry(Builder *builder, const PtxOperand *result, void *computed_with) {
    Register *loaded = register_of(builder, result);
    loaded->carries_poison = !((bool *)computed_with)[result->index];
    loaded->doubtful |= loaded->carries_poison;
}

static void find_poison_carriers(Builder *builder) {
    PoisonSearch search = {.computed_with =
                               ARENA_NEW(&builder->arena, bool, builder->registers.count + 1)};
    VEC_EACH (step, &builder->steps) {
        search.step = step;
        visit_sources(builder, step, note_source, &search);
    }
    if (!search.stores_poison) return;
    VEC_EACH (step, &builder->steps)
        if (step->kind == STEP_ACCESS && step->decoded.opcode == OPCODE_LD &&
            step->access.spaces == 1U << PTX_SHARED)
            visit_results(builder, step, let_carry, search.computed_with);
}

static void note_doubt(Builder *builder, const PtxOperand *source, void *any) {
    *(bool *)any |= is_doubtful(builder, source);
}

static void spread_doubt(Builder *builder, const PtxOperand *result, void *changed) {
    if (result->kind != PTX_OPERAND_REG) return;
    Register *reg = register_of(builder, result);
    if (reg->doubtful || !reg->wanted) return;
    reg->doubtful = *(bool *)changed = true;
}

static void find_all_carriers(Builder *builder) {
    find_wanted_bytes(builder);
    VEC_EACH (reg, &builder->registers) reg->doubtful &= reg->wanted != 0;
    for (bool changed = true; changed;) {
        changed = false;
        VEC_EACH (step, &builder->steps) {
            bool any = load_gives_no_value(builder, step) && step->access.spaces != 1U << PTX_PARAM;
            if (only_computes(step)) visit_sources(builder, step, note_doubt, &any);
            if (any) visit_results(builder, step, spread_doubt, &changed);
            if (shuffled_result(step) && is_doubtful(builder, &step->instruction.operands[1]))
                spread_doubt(builder, shuffled_result(step), &changed);
        }
    }
}

void find_carriers(Builder *builder) {
    if (follows_values(builder))
        find_all_carriers(builder);
    else if (builder->poisons)
        find_poison_carriers(builder);
}

// Where the CPU judges shared memory, it also judges the registers that nothing has assigned.
void forget_registers(Builder *builder, u32 first, u32 count) {
    for (u32 i = first; i < first + count; i++)
        if (builder->registers.items[i].doubtful)
            put(builder, "mov.pred u%u, %d;", i, follows_shared(builder));
}

typedef struct GuardedStep {
    const KernelStep *step;
    const char *guard;
} GuardedStep;

static void check_assigned(Builder *builder, const PtxOperand *operand, const char *guard) {
    if (!is_doubtful(builder, operand)) return;
    put(builder, "mov.pred p0, 0; %smov.pred p0, u%u;", guard, operand->index);
    put_suspicion(builder, SUSPECT_UNWRITTEN, "p0");
}

static void check_source(Builder *builder, const PtxOperand *source, void *context) {
    const GuardedStep *guarded = context;
    const KernelStep *step = guarded->step;
    u32 bits = register_bits(builder, source);
    bool is_followed = (store_marks_no_value(builder, step) && is_stored_by(step, source)) ||
                       (follows_values(builder) && shuffled_result(step) &&
                        source == &step->instruction.operands[1]);
    if (passes_as_poison(builder, step, source))
        put(builder, "@u%u mov.b%u r%u, %" PRIu64 ";", source->index, bits, source->index,
            bits == 64 ? (u64)POISON << 32 | POISON : POISON);
    else if (!is_followed)
        check_assigned(builder, source, guarded->guard);
}

static void note_assigned(Builder *builder, const PtxOperand *result, void *context) {
    const GuardedStep *guarded = context;
    if (is_doubtful(builder, result) &&
        !(follows_values(builder) && result == shuffled_result(guarded->step)))
        put(builder, "%smov.pred u%u, 0;", guarded->guard, result->index);
}

static void add_doubt(Builder *builder, const PtxOperand *source, void *unused) {
    (void)unused;
    if (is_doubtful(builder, source)) put(builder, "or.pred p0, p0, u%u;", source->index);
}

static void take_doubt(Builder *builder, const PtxOperand *result, void *context) {
    if (is_doubtful(builder, result))
        put(builder, "%smov.pred u%u, p0;", ((const GuardedStep *)context)->guard, result->index);
}

static void doubt_choice(Builder *builder, const PtxOperand *operands) {
    const PtxOperand *choice = &operands[3];
    for (u32 i = 1; i <= 2; i++)
        if (is_doubtful(builder, &operands[i]))
            put(builder, "@%sr%u mov.pred p0, u%u;", (i == 2) != choice->negated ? "!" : "",
                choice->index, operands[i].index);
    add_doubt(builder, choice, NULL);
}

// A source that has a value decides an AND or a product if it is 0, and an OR of predicates if it
// is true.
static void drop_doubt_if_decided(Builder *builder, const PtxOperand *source, bool by_zero) {
    if (source->kind != PTX_OPERAND_REG || source->negated) return;
    u32 bits = register_bits(builder, source);
    if (bits == 1)
        put(builder, "%s.pred p1, r%u;", by_zero ? "mov" : "not", source->index);
    else if (by_zero)
        put(builder, "setp.ne.b%u p1, r%u, 0;", bits, source->index);
    else
        return;
    if (is_doubtful(builder, source)) put(builder, "or.pred p1, p1, u%u;", source->index);
    put(builder, "and.pred p0, p0, p1;");
}

static void follow_computation(Builder *builder, GuardedStep *guarded) {
    const KernelStep *step = guarded->step;
    const PtxOperand *operands = step->instruction.operands;
    Opcode opcode = step->decoded.opcode;
    u32 count = step->instruction.operand_count;
    bool matters = false;
    visit_results(builder, step, note_doubt, &matters);
    if (!matters) return;
    put(builder, "mov.pred p0, 0;");
    if (opcode == OPCODE_SELP && count == 4 && operands[3].kind == PTX_OPERAND_REG)
        doubt_choice(builder, operands);
    else
        visit_sources(builder, step, add_doubt, NULL);
    bool multiplies = (opcode == OPCODE_MUL || opcode == OPCODE_MAD) &&
                      step->instruction.type_count &&
                      !ptx_type_is_float(step->instruction.types[0]);
    if (multiplies || opcode == OPCODE_AND || opcode == OPCODE_OR) {
        for (u32 i = 1; i < MIN(count, 3); i++)
            drop_doubt_if_decided(builder, &operands[i], opcode != OPCODE_OR);
        if (count > 3) add_doubt(builder, &operands[3], NULL);
    }
    visit_results(builder, step, take_doubt, guarded);
}

void track_registers(Builder *builder, const KernelStep *step, const char *guard) {
    const PtxOperand *operands = step->instruction.operands;
    GuardedStep guarded = {step, text_of_guard(builder, guard)};
    if (guard) check_assigned(builder, step->instruction.guard, "");
    if (follows_values(builder) && only_computes(step))
        return follow_computation(builder, &guarded);
    if (!is_copy(step)) visit_sources(builder, step, check_source, &guarded);
    if (is_copy(step) && is_doubtful(builder, operands) && is_doubtful(builder, operands + 1))
        put(builder, "%smov.pred u%u, u%u;", guarded.guard, operands[0].index, operands[1].index);
    else
        visit_results(builder, step, note_assigned, &guarded);
}

void follow_shuffle(Builder *builder, const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands, *result = shuffled_result(step);
    if (!follows_values(builder) || !result || !is_doubtful(builder, result)) return;
    if (!is_doubtful(builder, operands + 1)) return put(builder, "mov.pred u%u, 0;", result->index);
    put(builder, "selp.b32 w0, 1, 0, u%u; %s w0, w0, %s, %s, %s; setp.ne.b32 u%u, w0, 0;",
        operands[1].index, step->instruction.spelling, text_of_operand(builder, operands + 2),
        text_of_operand(builder, operands + 3), text_of_operand(builder, operands + 4),
        result->index);
}
