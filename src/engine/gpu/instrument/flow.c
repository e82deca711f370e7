// Follows the control flow to prove checks away, and to let one check serve many accesses.
#include "code/flow/replicas.h"
#include "engine/gpu/instrument/builder.h"
#include "memory/bits.h"

#include <string.h>

enum { WIDEST_GROUP = 1 << 14, WIDEST_LONG_GROUP = 1 << 30 };

// Updates a set of bits across one step.
typedef void SetUpdate(Builder *builder, KernelStep *step, u64 *set);

static bool join(u64 *into, const u64 *from, u32 words) {
    u64 added = 0;
    for (u32 i = 0; i < words; i++) {
        added |= from[i] & ~into[i];
        into[i] |= from[i];
    }
    return added;
}

// Carries sets forward, and unites them where paths meet, until none grows.
static void flow(Builder *builder, u32 words, SetUpdate *update) {
    Arena arena = {0};
    u64 **arriving = ARENA_NEW(&arena, u64 *, builder->steps.count),
        *set = ARENA_NEW(&arena, u64, words);
    VEC_EACH (step, &builder->steps)
        if (step->is_target) arriving[step_number(builder, step)] = ARENA_NEW(&arena, u64, words);
    for (bool again = true; again;) {
        again = false;
        VEC_EACH (step, &builder->steps) {
            u32 number = step_number(builder, step);
            if (step->is_target) join(set, arriving[number], words);
            update(builder, step, set);
            if (step->kind == STEP_BRANCH)
                again |= join(arriving[step->target], set, words) && step->target <= number;
            if (step_may_leave(step) && !step->instruction.guard)
                memset(set, 0, words * sizeof *set);
        }
    }
    arena_free(&arena);
}

static void doubt(Builder *builder, const PtxOperand *operand, void *unassigned) {
    register_of(builder, operand)->doubtful |=
        ((u64 *)unassigned)[operand->index / 64] >> operand->index % 64 & 1;
}

static void assign(Builder *builder, const PtxOperand *operand, void *unassigned) {
    (void)builder;
    ((u64 *)unassigned)[operand->index / 64] &= ~(UINT64_C(1) << operand->index % 64);
}

bool is_copy(const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    return step->kind == STEP_PLAIN && step->decoded.opcode == OPCODE_MOV &&
           operands[0].kind == PTX_OPERAND_REG && operands[1].kind == PTX_OPERAND_REG;
}

// The compiler may pack a value with a register that nothing assigns, and then take only the value.
static bool packs_filler(Builder *builder, const KernelStep *step) {
    const PtxOperand *operands = step->instruction.operands;
    if (step->kind != STEP_PLAIN || step->decoded.opcode != OPCODE_MOV ||
        operands[0].kind != PTX_OPERAND_REG || operands[1].kind != PTX_OPERAND_VECTOR ||
        operands[1].count != 2 || operands[1].items[0].kind != PTX_OPERAND_REG ||
        operands[1].items[1].kind != PTX_OPERAND_REG ||
        register_of(builder, &operands[1].items[1])->definition)
        return false;
    VEC_EACH (reader, &builder->steps) {
        if (step_uses(builder, reader, operands) &&
            (reader->decoded.opcode != OPCODE_CVT || strstr(reader->instruction.spelling, ".sat") ||
             ptx_type_is_float(reader->instruction.types[0]) ||
             2 * ptx_type_bits(reader->instruction.types[0]) > register_bits(builder, operands)))
            return false;
    }
    return true;
}

static void carry_unassigned(Builder *builder, KernelStep *step, u64 *set) {
    if (step == builder->steps.items) bits_set(set, 0, builder->registers.count);
    if (step->kind == STEP_ENTER)
        bits_set(set, step->index, step->index + step->body->register_count);
    const PtxOperand *operands = step->instruction.operands;
    if (packs_filler(builder, step))
        doubt(builder, operands[1].items, set);
    else
        visit_sources(builder, step, doubt, set);
    if (is_copy(step) && set[operands[1].index / 64] >> operands[1].index % 64 & 1)
        bits_set(set, operands->index, operands->index + 1);
    else if (!step->instruction.guard)
        visit_results(builder, step, assign, set);
}

void find_doubtful_registers(Builder *builder) {
    flow(builder, (u32)builder->registers.count / 64 + 1, carry_unassigned);
}

// Barriers share the bits in turn, which at worst makes two intervals look like one.
static void carry_intervals(Builder *builder, KernelStep *step, u64 *set) {
    if (step == builder->steps.items) *set = 1;
    step->access.intervals |= *set;
    if (step->kind == STEP_BARRIER)
        *set = (step->instruction.guard ? *set : 0) | UINT64_C(1) << (step->index + 1) % 64;
}

// If all threads have left one barrier, they can wait at different ones only where it leads to
// several.
void find_intervals(Builder *builder) {
    u64 seen = 0;
    flow(builder, 1, carry_intervals);
    VEC_EACH (step, &builder->steps) {
        if (step->kind != STEP_BARRIER) continue;
        builder->forking_intervals |= seen & step->access.intervals;
        seen |= step->access.intervals;
    }
}

static bool conflict(const StepAccess *a, const StepAccess *b) {
    return a->intervals & b->intervals &&
           ((a->lane | b->lane) == MEETING_WRITE || (a->warp | b->warp) == MEETING_WRITE);
}

static void judge_global_access(Builder *builder, KernelStep *step) {
    StepAccess *access = &step->access;
    access->may_race = builder->options.aliased || uses_may_race(uses_around(builder, access));
    if (!access->may_race || !builder->is_tritons || is_sampled(builder) || !step->original ||
        access->touch != TOUCH_READ)
        return;
    for (u32 warp = 0; warp < divide_up(builder->options.max_threads, 32); warp++)
        access->idle_warps |= (u32)load_goes_nowhere(builder->kernel, step->original, warp) << warp;
}

// In shared memory, two accesses can race only if they follow the same barrier, given that all
// threads wait at the same one.
void find_racing_accesses(Builder *builder) {
    VEC(StepAccess *) shared = {0};
    VEC(u64) objects = {0};
    VEC_EACH (step, &builder->steps) {
        if (step->kind != STEP_ACCESS) continue;
        if (step->access.spaces >> PTX_GLOBAL & 1) judge_global_access(builder, step);
        if (!(step->access.spaces >> PTX_SHARED & 1) || !follows_shared(builder)) continue;
        VEC_PUSH(&shared, &step->access);
        VEC_PUSH(&objects, candidates_of(builder, &step->access, PTX_SHARED));
    }
    for (size_t i = 0; i < shared.count; i++) {
        StepAccess *access = shared.items[i];
        for (size_t j = 0; j < shared.count && !access->may_race; j++)
            access->may_race =
                objects.items[i] & objects.items[j] && conflict(access, shared.items[j]);
        builder->instrumented->has_cells |= access->may_race;
    }
    VEC_FREE(&shared);
    VEC_FREE(&objects);
}

static void end_group(Builder *builder, const PtxOperand *operand, void *latest) {
    (void)builder;
    ((KernelStep **)latest)[operand->index] = NULL;
}

static bool stands_alone(const Builder *builder, const KernelStep *step) {
    return step->instruction.guard || may_be_in_heap(builder, &step->access) ||
           step->access.lanes || step->access.is_probe || count_bits(step->access.spaces) > 1;
}

// Nothing in the launch changes what it loads, so its checks may be made early.
bool only_loads_global(const Builder *builder, const StepAccess *access) {
    return access->spaces == 1U << PTX_GLOBAL && access->touch == TOUCH_READ &&
           !uses_store(uses_around(builder, access));
}

static bool extend_group(const Builder *builder, KernelStep *leader, const KernelStep *step) {
    bool by_runs = builder->is_long && only_loads_global(builder, &leader->access) &&
                   only_loads_global(builder, &step->access);
    StepAccess *group = &leader->access;
    const StepAccess *access = &step->access;
    i64 offset = (i64)address_of(step)->value;
    i64 low = MIN(group->low, offset), high = MAX(group->high, offset + access->size);
    if (access->space != group->space || access->spaces != group->spaces ||
        (step->decoded.effects ^ leader->decoded.effects) & EFFECT_ANY_BLOCK ||
        access->size != group->size || (offset - group->low) % access->size ||
        high - low > (by_runs ? WIDEST_LONG_GROUP : WIDEST_GROUP) ||
        (group->maps_by_runs && !by_runs))
        return false;
    group->maps_by_runs = by_runs && !(group->group_uses & USE_POLLS);
    group->low = low;
    group->high = high;
    group->group_uses |= access->uses;
    group->group_steps = (u32)(step - leader);
    return true;
}

// A read needs no race check if the thread goes on to write the same bytes, with no barrier
// between.
static void drop_covered_reads(Builder *builder, KernelStep *leader, const KernelStep *write) {
    for (KernelStep *step = (KernelStep *)write - 1; step >= leader; step--) {
        if (step->kind == STEP_BARRIER || step->kind == STEP_COLLECTIVE) return;
        if (step->kind == STEP_ACCESS && step->access.leader == step_number(builder, leader) &&
            step->access.touch == TOUCH_READ && !(step->access.uses & USE_READ_ONLY) &&
            address_of(step)->value == address_of(write)->value)
            step->access.may_race = false;
    }
}

// Accesses of one size at fixed distances from one register, with no branch between, are a group.
void group_accesses(Builder *builder) {
    KernelStep **leaders = ARENA_NEW(&builder->arena, KernelStep *, builder->registers.count + 1);
    const KernelStep *straight_from = builder->steps.items;
    VEC_EACH (step, &builder->steps) {
        if (breaks_straight_line(step)) straight_from = step;
        if (step->kind == STEP_ACCESS) {
            StepAccess *access = &step->access;
            KernelStep **open = &leaders[address_of(step)->items->index], *leader = *open;
            if (stands_alone(builder, step) || !leader || leader < straight_from ||
                !extend_group(builder, leader, step)) {
                leader = step;
                access->low = (i64)address_of(step)->value;
                access->high = access->low + access->size;
                access->group_uses = access->uses;
                if (!stands_alone(builder, step)) *open = step;
            }
            access->leader = step_number(builder, leader);
            if (access->touch == TOUCH_WRITE) drop_covered_reads(builder, leader, step);
        }
        visit_results(builder, step, end_group, (void *)leaders);
    }
}
