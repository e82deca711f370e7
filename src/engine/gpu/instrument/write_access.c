// Writes loads, stores and atomics, and the check of their bounds. A bad global access is skipped,
// and any other is sent to the start of its space.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

static const char *const space_names[] = {
    [PTX_GLOBAL] = "global", [PTX_SHARED] = "shared", [PTX_LOCAL] = "local", [PTX_PARAM] = "param"};

// If so, the group that step N leads leaves that block's rank in the register rankN.
static bool may_be_another_blocks(const Builder *builder, const SpaceAccess *in_space) {
    return builder->clusters && in_space->space == PTX_SHARED && !in_space->access->lanes &&
           (in_space->access->space == PTX_GENERIC ||
            in_space->step->decoded.effects & EFFECT_ANY_BLOCK);
}

// The instruction's name in its real space. Only global memory keeps its cache hints.
static const char *spelling_in(Builder *builder, const SpaceAccess *in_space) {
    const PtxInstruction *instruction = &in_space->step->instruction;
    const Decoded *decoded = &in_space->step->decoded;
    bool constant = in_space->access->space == PTX_CONST;
    if (in_space->space == PTX_GLOBAL && !constant) return instruction->spelling;
    if (decoded->has_policy) refuse(builder, "gives a cache policy to an address of unknown space");
    const char *text = builder_format(builder, "%s.%s%s",
                                      decoded->opcode == OPCODE_LDU ? "ld" : instruction->opcode,
                                      space_names[in_space->space],
                                      constant                                   ? ".nc"
                                      : may_be_another_blocks(builder, in_space) ? "::cluster"
                                                                                 : "");
    if (in_space->space == PTX_SHARED) { // which alone of these spaces has ordering and atomics
        u32 kept =
            low_bits(instruction->qualifier_count) & ~(decoded->space_word | decoded->hint_words);
        FOR_EACH_BIT (i, kept)
            text = builder_format(builder, "%s.%s", text, instruction->qualifiers[i]);
    } else if (decoded->count > 1) {
        text = builder_format(builder, "%s.v%u", text, decoded->count);
    }
    return builder_format(builder, "%s.%s", text, ptx_type_name(instruction->types[0]));
}

// p0 says whether the group is in bounds.
static void judge_group(Builder *builder, const SpaceAccess *in_space) {
    put(builder, "not.pred p1, p0;");
    if (in_space->taken) put(builder, "and.pred p1, p1, %s;", in_space->taken);
    put_suspicion(builder, SUSPECT_BOUNDS, "p1");
    if (in_space->access->is_probe) put(builder, "and.pred fine, fine, !p1;");
}

// Turns the address in w0 into its distance from the start of its block's shared memory. p2 says
// whether the cluster has that block.
static void put_distance(Builder *builder, const SpaceAccess *in_space) {
    if (!may_be_another_blocks(builder, in_space)) {
        put(builder, "sub.s32 w0, w0, shared_data;");
        return;
    }
    const char *guard = text_of_guard(builder, in_space->taken);
    put(builder, "mov.u32 w1, 0; %sgetctarank.shared::cluster.u32 w1, w0;", guard);
    put(builder,
        "mov.u32 w2, %%cluster_nctarank; setp.lt.u32 p2, w1, w2; selp.b32 rank%u, w1, own_rank, "
        "p2;",
        in_space->leader);
    put(builder, "%smapa.shared::cluster.u32 w0, w0, own_rank; sub.s32 w0, w0, own_shared;", guard);
}

static void check_objects(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *group = in_space->group;
    const PtxOperand *base = address_of(in_space->step)->items;
    u32 span = (u32)(group->high - group->low);
    Area *area = in_space->space == PTX_SHARED ? &builder->shared : &builder->local;
    if (in_space->space != PTX_PARAM) area->bytes = MAX(area->bytes, span);
    if (in_space->space == PTX_PARAM && span > builder->kernel->param_bytes)
        refuse(builder, "goes outside its parameters");
    put(builder, "cvt.u32.u%u w0, %s; add.s32 w0, w0, %d;", register_bits(builder, base),
        text_of_operand(builder, base), (i32)group->low);
    if (has_real_addresses(builder, in_space->space)) put_distance(builder, in_space);
    put(builder, "mov.u32 w1, 0; mov.pred p0, 0;");
    FOR_EACH_OF_64(index, candidates_of(builder, group, in_space->space)) {
        const Object *object = &builder->objects.items[index];
        if (!object->dynamic && object->size < span) continue;
        put(builder, "sub.s32 w2, w0, %u;", virtual_address(builder, (u32)index));
        if (object->dynamic)
            put(builder,
                "sub.s32 w3, dynamic_shared, %u; max.s32 w3, w3, 0; setp.lt.u32 p1, w2, w3;",
                span - 1);
        else
            put(builder, "setp.le.u32 p1, w2, %u;", object->size - span);
        if (object->space == PTX_LOCAL)
            put(builder, "and.pred p1, p1, alive%u;", object_for(builder, object->variable, 0, 0));
        put(builder, "add.s32 w2, w2, %u; selp.b32 w1, w2, w1, p1; or.pred p0, p0, p1;",
            object->offset);
    }
    if (may_be_another_blocks(builder, in_space)) put(builder, "and.pred p0, p0, p2;");
    if (group->space != PTX_SHARED && register_bits(builder, base) == 64)
        put(builder,
            "cvt.u64.u%u d0, %s; shr.u64 d0, d0, 32; setp.eq.and.u64 p0, d0, %" PRIu64 ", p0;",
            register_bits(builder, base), text_of_operand(builder, base),
            window_of(in_space->space) >> 32);
    put(builder, "and.b32 w2, w1, %u; setp.eq.and.u32 p0, w2, 0, p0; and.b32 a%u, w1, %d;",
        group->size - 1, in_space->leader, -(i32)group->size);
    judge_group(builder, in_space);
}

const char *put_place_in(Builder *builder, const SpaceAccess *in_space, const char *array,
                         u32 shift) {
    bool narrow = in_space->space == PTX_SHARED;
    put(builder, "shr.u32 w0, a%u, %u;", in_space->leader, shift);
    put(builder, narrow ? "add.s32 w0, w0, %s_%s;" : "cvt.u64.u32 d0, w0; add.s64 d0, d0, %s_%s;",
        space_names[in_space->space], array);
    return narrow ? "w0" : "d0";
}

static void write_object_access(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *access = in_space->access;
    if (access == in_space->group) check_objects(builder, in_space);
    write_object_marks(builder, in_space);
    if (!access->is_probe) {
        const char *at = put_place_in(builder, in_space, "data", 0);
        if (may_be_another_blocks(builder, in_space))
            put(builder, "mapa.shared::cluster.u32 w0, w0, rank%u;", in_space->leader);
        at = builder_format(builder, "%s+%" PRId64, at, in_space->delta);
        put_instruction(builder, in_space->step, access->lanes ? NULL : in_space->taken,
                        spelling_in(builder, in_space), &at);
        write_poison_test(builder, in_space);
    }
    if (in_space->space == PTX_SHARED && access->may_race && follows_shared(builder))
        write_shared_meeting(builder, in_space);
}

const char *window_of_root(Builder *builder, u32 root) {
    return builder_format(builder, "table+%zu", root * sizeof(Window));
}

static const char *window_of_group(Builder *builder, const StepAccess *group) {
    if (!has_one_root(group)) return builder_format(builder, "e%u", group->leader);
    return window_of_root(builder, (u32)__builtin_ctzll(group->from.roots));
}

// It finds the window that holds d0 and allows the group's uses; else it stops at the last one.
const char *put_window_search(Builder *builder, const KernelStep *leader) {
    const char *window = window_of_group(builder, &leader->access);
    u32 uses = leader->access.group_uses;
    if (has_one_root(&leader->access)) return window;
    const char *label = new_label(builder);
    PUT_TABLE_LOAD(builder, "w0", window_count);
    put(builder, "mov.u64 %s, table; sub.s64 %s, %s, %zu;", window, window, window, sizeof(Window));
    put(builder, "%s: .pragma \"nounroll\"; add.s64 %s, %s, %zu; sub.s32 w0, w0, 1;", label, window,
        window, sizeof(Window));
    PUT_WINDOW_LOAD(builder, window, "d1", base);
    PUT_WINDOW_LOAD(builder, window, "d2", size);
    put(builder,
        "sub.s64 d1, d0, d1; setp.ge.u64 p1, d1, d2; setp.gt.and.s32 p1, w0, 0, p1; @p1 bra %s;",
        label);
    PUT_WINDOW_LOAD(builder, window, "w1", uses);
    put(builder, "and.b32 w1, w1, %u; setp.eq.and.u32 p0, w1, %u, p0;", uses, uses);
    return window;
}

static bool is_predicate(const Builder *builder, const PtxOperand *operand) {
    return operand->kind == PTX_OPERAND_REG && register_bits(builder, operand) == 1;
}

static void check_window(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *group = in_space->group;
    const PtxOperand *base = address_of(in_space->step)->items;
    u32 n = in_space->leader;
    if (register_bits(builder, base) != 64) refuse(builder, "uses short pointers");
    put(builder, "add.s64 d0, %s, %" PRId64 ";", text_of_operand(builder, base), group->low);
    if (may_be_in_heap(builder, group)) put_heap_address(builder, in_space);
    put(builder, "cvt.u32.u64 w0, d0; and.b32 w0, w0, %u; setp.eq.u32 p0, w0, 0;", group->size - 1);
    put_window_search(builder, in_space->step);
    PUT_WINDOW_LOAD(builder, in_space->window, "d1", base);
    PUT_WINDOW_LOAD(builder, in_space->window, "d2", size);
    put(builder, "sub.s64 o%u, d0, d1;", n);
    if (group->limit && !is_predicate(builder, group->limit))
        put(builder,
            "mov.b32 w0, %s; setp.le.and.u32 p0, w0, %u, p0; cvt.u64.u32 d0, w0; sub.s64 d0, d0, "
            "1;",
            text_of_operand(builder, group->limit), group->size);
    else
        put(builder, "mov.u64 d0, %" PRId64 ";", group->high - group->low - 1);
    put(builder, "sub.s64 d2, d2, d0; max.s64 d2, d2, 0; setp.lt.and.u64 p0, o%u, d2, p0;", n);
    judge_group(builder, in_space);
    put(builder, "and.pred ok%u, p0, %s;", n, in_space->taken ? in_space->taken : "p0");
}

static void put_zero(Builder *builder, const PtxOperand *result, const char *guard) {
    u32 bits = register_bits(builder, result);
    if (bits >= 16 && bits <= 64)
        put(builder, "%smov.b%u %s, 0;", guard, bits, text_of_operand(builder, result));
}

static void zero_before(Builder *builder, const PtxOperand *result, void *step) {
    if (!step_uses(builder, step, result)) put_zero(builder, result, "");
}

void put_zero_results(Builder *builder, const KernelStep *step) {
    visit_results(builder, step, zero_before, (void *)step);
}

// For a result that is a source too.
static void zero_after(Builder *builder, const PtxOperand *result, void *context) {
    const SpaceAccess *in_space = context;
    if (step_uses(builder, in_space->step, result))
        put_zero(builder, result, builder_format(builder, "@!ok%u ", in_space->leader));
}

static void write_global_access(Builder *builder, SpaceAccess *in_space) {
    const StepAccess *access = in_space->access;
    const char *ok = builder_format(builder, "ok%u", in_space->leader);
    in_space->window = window_of_group(builder, in_space->group);
    if (access == in_space->group) check_window(builder, in_space);
    if (uses_heap(builder)) write_heap_access(builder, in_space, ok);
    write_maps(builder, in_space);
    if (!access->is_probe)
        put_instruction(builder, in_space->step, ok, spelling_in(builder, in_space),
                        may_be_in_heap(builder, access) ? &(const char *){"heap_at"} : NULL);
    if (!in_space->taken) visit_results(builder, in_space->step, zero_after, in_space);
    if (access->may_race) write_global_meeting(builder, in_space);
}

// Sets the predicate `taken` for this space of a generic address, and returns its name.
static const char *choose_space(Builder *builder, const SpaceAccess *in_space, const char *guard) {
    if (in_space->space == PTX_GLOBAL)
        put(builder, "setp.lt.u64 taken, d3, %" PRIu64 ";", window_of(PTX_GENERIC) >> 48);
    else
        put(builder, "setp.eq.u64 taken, d3, %" PRIu64 ";", window_of(in_space->space) >> 48);
    if (guard) put(builder, "and.pred taken, taken, %s;", guard);
    put(builder, "or.pred p3, p3, taken;");
    return "taken";
}

// The predicate under which a lane makes the access, or NULL.
static const char *put_guard(Builder *builder, const KernelStep *step) {
    const StepAccess *access = &step->access;
    const char *guard =
        step->instruction.guard ? text_of_operand(builder, step->instruction.guard) : NULL;
    if (access->lanes)
        put(builder, "setp.lt.u32 taken, lane, %u;", access->lanes);
    else if (access->limit && is_predicate(builder, access->limit))
        put(builder, "not.pred taken, %s;", text_of_operand(builder, access->limit));
    else if (access->limit)
        put(builder, "setp.ne.u32 taken, %s, 0;", text_of_operand(builder, access->limit));
    else
        return guard;
    if (guard) put(builder, "and.pred taken, taken, %s;", guard);
    return "taken";
}

void write_access(Builder *builder, const KernelStep *step) {
    const StepAccess *access = &step->access, *group = &builder->steps.items[access->leader].access;
    const char *guard = put_guard(builder, step);
    bool generic = count_bits(access->spaces) > 1;
    if (!guard && (generic || access->spaces == 1U << PTX_GLOBAL)) put_zero_results(builder, step);
    if (generic)
        put(builder, "shr.u64 d3, %s, 48; mov.pred p3, 0;",
            text_of_operand(builder, address_of(step)->items));
    SpaceAccess in_space = {.step = step,
                            .access = access,
                            .group = group,
                            .leader = access->leader,
                            .delta = (i64)address_of(step)->value - group->low};
    FOR_EACH_BIT (space, access->spaces) {
        in_space.space = space;
        in_space.taken = generic ? choose_space(builder, &in_space, guard) : guard;
        if (space == PTX_GLOBAL)
            write_global_access(builder, &in_space);
        else
            write_object_access(builder, &in_space);
    }
    if (!generic) return;
    in_space.taken = guard;
    put(builder, "mov.pred p0, p3;");
    judge_group(builder, &in_space);
}
