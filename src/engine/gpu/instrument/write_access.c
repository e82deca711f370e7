// Writes the checks of loads, stores and atomics. The group that step N leads leaves its offset in
// the register oN or aN, and in okN whether it is in bounds. A bad global access is skipped, and
// any other is sent to the start of its space.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

// One access, in one of the spaces that it may be in.
typedef struct SpaceAccess {
    const KernelStep *step;
    const StepAccess *access, *group;
    u32 leader;
    PtxSpace space;
    const char *taken;  // the predicate under which it happens, or NULL
    i64 delta;          // from the group's lowest byte
    const char *window; // of a global one: the address of its Window
} SpaceAccess;

static const char *const space_names[] = {
    [PTX_GLOBAL] = "global", [PTX_SHARED] = "shared", [PTX_LOCAL] = "local", [PTX_PARAM] = "param"};

void write_address(Builder *builder, const KernelStep *step) {
    const PtxOperand *to = step->instruction.operands, *from = to + 1;
    const char *target = text_of_operand(builder, to);
    PtxSpace space = from->variable->space;
    if (space == PTX_GLOBAL || space == PTX_CONST) {
        put_table_load(builder, "d0", offsetof(Table, windows) + step->index * sizeof(Window), 8);
        put(builder, "setp.eq.or.u64 bad, d0, 0, bad; add.s64 %s, d0, %" PRId64 ";", target,
            (i64)from->value);
        return;
    }
    put(builder, "mov.b%u %s, %" PRId64 ";", register_bits(builder, to), target,
        (i64)((space == PTX_SHARED ? 0 : window_of(space)) + virtual_address(builder, step->index) +
              from->value));
}

// Only shared addresses differ from their generic form.
void write_conversion(Builder *builder, const KernelStep *step) {
    const PtxInstruction *instruction = &step->instruction;
    const char *to = text_of_operand(builder, instruction->operands);
    const char *from = text_of_operand(builder, instruction->operands + 1);
    PtxSpace space = step->decoded.space;
    if (step->decoded.opcode != OPCODE_ISSPACEP)
        put(builder, "%s.s64 %s, %s, %" PRIu64 ";",
            step->decoded.opcode == OPCODE_CVTA_TO ? "sub" : "add", to, from,
            space == PTX_SHARED ? window_of(space) : 0);
    else if (space == PTX_GLOBAL)
        put(builder, "setp.lt.u64 %s, %s, %" PRIu64 ";", to, from, window_of(PTX_GENERIC));
    else
        put(builder, "shr.u64 d0, %s, 48; setp.eq.u64 %s, d0, %" PRIu64 ";", from, to,
            window_of(space) >> 48);
}

static const char *guard_of(Builder *builder, const char *predicate) {
    return predicate ? builder_format(builder, "@%s ", predicate) : "";
}

// The low word of a race cell, without the thread and the time.
static u32 meetings_of(const StepAccess *access) { return access->lane | access->warp << 3; }

static bool reads_memory(const SpaceAccess *in_space) {
    return in_space->step->decoded.effects & EFFECT_READS;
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
                                      space_names[in_space->space], constant ? ".nc" : "");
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

static void judge_group(Builder *builder, const SpaceAccess *in_space) {
    if (in_space->taken)
        put(builder, "@%s or.pred bad, bad, !p0;", in_space->taken);
    else
        put(builder, "or.pred bad, bad, !p0;");
}

static void check_objects(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *group = in_space->group;
    const PtxOperand *base = address_of(in_space->step)->items;
    u32 span = (u32)(group->high - group->low);
    Area *area = in_space->space == PTX_SHARED ? &builder->shared : &builder->local;
    if (in_space->space != PTX_PARAM) area->bytes = MAX(area->bytes, span);
    if (in_space->space == PTX_PARAM && span > builder->kernel->param_bytes)
        refuse(builder, "goes outside its parameters");
    put(builder, "cvt.u32.u%u w0, %s; add.s32 w0, w0, %d; mov.u32 w1, 0; mov.pred p0, 0;",
        register_bits(builder, base), text_of_operand(builder, base), (i32)group->low);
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
    if (group->space != PTX_SHARED)
        put(builder,
            "cvt.u64.u%u d0, %s; shr.u64 d0, d0, 32; setp.eq.and.u64 p0, d0, %" PRIu64 ", p0;",
            register_bits(builder, base), text_of_operand(builder, base),
            window_of(in_space->space) >> 32);
    put(builder, "and.b32 w2, w1, %u; setp.eq.and.u32 p0, w2, 0, p0; and.b32 a%u, w1, %d;",
        group->size - 1, in_space->leader, -(i32)group->size);
    judge_group(builder, in_space);
}

// Leaves in w0 or d0 the start of a shared or a local array, plus the group's offset shifted right.
static const char *place_in(Builder *builder, const SpaceAccess *in_space, const char *array,
                            u32 shift) {
    bool narrow = in_space->space == PTX_SHARED;
    put(builder, "shr.u32 w0, a%u, %u;", in_space->leader, shift);
    put(builder, narrow ? "add.s32 w0, w0, %s_%s;" : "cvt.u64.u32 d0, w0; add.s64 d0, d0, %s_%s;",
        space_names[in_space->space], array);
    return narrow ? "w0" : "d0";
}

// Shared and local memory have a byte that is 1 for each unit that was written.
static void track_object(Builder *builder, const SpaceAccess *in_space, u32 shift) {
    const char *at = place_in(builder, in_space, "defined", shift),
               *guard = guard_of(builder, in_space->taken);
    const char *space = space_names[in_space->space];
    u32 units = in_space->access->size >> shift, bytes = MIN(units, 4),
        ones = 0x01010101U >> (32 - 8 * bytes);
    for (i64 unit = in_space->delta >> shift, end = unit + units; unit < end; unit += bytes) {
        if (reads_memory(in_space))
            put(builder,
                "mov.u32 w1, %u; %sld.%s.u%u w1, [%s+%" PRId64
                "]; setp.ne.or.u32 bad, w1, %u, bad;",
                ones, guard, space, 8 * bytes, at, unit, ones);
        else
            put(builder, "%sst.%s.u%u [%s+%" PRId64 "], %u;", guard, space, 8 * bytes, at, unit,
                ones);
    }
}

static void write_object_access(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *access = in_space->access;
    u32 shift = in_space->space == PTX_SHARED ? builder->shared.shift : builder->local.shift;
    if (access == in_space->group) check_objects(builder, in_space);
    // A mark goes before its store, so that whoever sees the value finds it defined.
    if (checks(builder, CHECK_INIT) && in_space->space != PTX_PARAM)
        track_object(builder, in_space, shift);
    const char *at = place_in(builder, in_space, "data", 0);
    put_instruction(builder, in_space->step, access->lanes ? NULL : in_space->taken,
                    spelling_in(builder, in_space),
                    builder_format(builder, "[%s+%" PRId64 "]", at, in_space->delta));
    if (in_space->space != PTX_SHARED || !access->may_race) return;
    put(builder,
        "add.s32 w0, a%u, %" PRId64 "; shr.u32 w0, w0, %u; mad.lo.s32 w0, w0, 4, shared_cells;",
        in_space->leader, in_space->delta, shift);
    put(builder, "or.b32 w1, me, %u; mov.u32 w2, 0; %scall (w2), meet_shared, (w0, %u, w1);",
        meetings_of(access), guard_of(builder, in_space->taken), access->size >> shift);
    put(builder, "setp.ne.or.u32 bad, w2, 0, bad;");
}

#define PUT_WINDOW_LOAD(builder, in_space, target, field)                                          \
    put(builder, "ld.param.u%zu %s, [%s+%zu];", 8 * sizeof(((Window *)0)->field), target,          \
        (in_space)->window, offsetof(Table, windows) + offsetof(Window, field))

// Finds the window that holds d0 and allows these uses; else stops at the last one.
static void search_windows(Builder *builder, const SpaceAccess *in_space) {
    u32 n = in_space->leader, uses = in_space->group->group_uses;
    PUT_TABLE_LOAD(builder, "w0", window_count);
    put(builder, "mov.u64 e%u, table; sub.s64 e%u, e%u, %zu;", n, n, n, sizeof(Window));
    put(builder, "search%u: .pragma \"nounroll\"; add.s64 e%u, e%u, %zu; sub.s32 w0, w0, 1;", n, n,
        n, sizeof(Window));
    PUT_WINDOW_LOAD(builder, in_space, "d1", base);
    PUT_WINDOW_LOAD(builder, in_space, "d2", size);
    put(builder,
        "sub.s64 d1, d0, d1; setp.ge.u64 p1, d1, d2; setp.gt.and.s32 p1, w0, 0, p1; @p1 bra "
        "search%u;",
        n);
    PUT_WINDOW_LOAD(builder, in_space, "w1", uses);
    put(builder, "and.b32 w1, w1, %u; setp.eq.and.u32 p0, w1, %u, p0;", uses, uses);
}

static void check_window(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *group = in_space->group;
    const PtxOperand *base = address_of(in_space->step)->items;
    u32 n = in_space->leader;
    if (register_bits(builder, base) != 64) refuse(builder, "uses short pointers");
    put(builder,
        "add.s64 d0, %s, %" PRId64
        "; cvt.u32.u64 w0, d0; and.b32 w0, w0, %u; setp.eq.u32 p0, w0, 0;",
        text_of_operand(builder, base), group->low, group->size - 1);
    if (!has_one_root(group)) search_windows(builder, in_space);
    PUT_WINDOW_LOAD(builder, in_space, "d1", base);
    PUT_WINDOW_LOAD(builder, in_space, "d2", size);
    put(builder, "sub.s64 o%u, d0, d1; sub.s64 d2, d2, %" PRId64 "; max.s64 d2, d2, 0;", n,
        group->high - group->low - 1);
    put(builder, "setp.lt.and.u64 p0, o%u, d2, p0;", n);
    judge_group(builder, in_space);
    put(builder, "and.pred ok%u, p0, %s;", n, in_space->taken ? in_space->taken : "p0");
}

// Given a map in d0, leaves there the address of the access's marks, less the offset that it
// returns. For less than a word, w0 holds its low bits in the 32-bit word there.
static i64 place_in_map(Builder *builder, const SpaceAccess *in_space) {
    u32 size = in_space->access->size;
    if (size >= MAP_RATIO) {
        put(builder, "shr.u64 d1, o%u, 2; add.s64 d0, d0, d1;", in_space->leader);
        return in_space->delta / MAP_RATIO;
    }
    put(builder,
        "add.s64 d1, o%u, %" PRId64
        "; cvt.u32.u64 w0, d1; shr.u64 d1, d1, 4; mad.lo.s64 d0, d1, 4, d0;",
        in_space->leader, in_space->delta);
    put(builder, "and.b32 w1, w0, 12; and.b32 w0, w0, 15; add.s32 w0, w0, w1; shl.b32 w0, %u, w0;",
        low_bits(size));
    return 0;
}

static void mark_map(Builder *builder, const SpaceAccess *in_space, const char *guard) {
    i64 offset = place_in_map(builder, in_space);
    u32 bits = in_space->access->size * 8 / MAP_RATIO;
    if (bits < 8)
        put(builder, "mul.lo.s32 w0, w0, 17; @%s red.global.or.b32 [d0], w0;", guard);
    else
        put(builder, "@%s st.global.u%u [d0+%" PRId64 "], %u;", guard, bits, offset,
            low_bits(bits));
}

static void check_written(Builder *builder, const SpaceAccess *in_space) {
    u32 bits = in_space->access->size * 8 / MAP_RATIO;
    PUT_WINDOW_LOAD(builder, in_space, "w2", uses);
    PUT_WINDOW_LOAD(builder, in_space, "d0", written);
    put(builder, "and.b32 w2, w2, %d; setp.ne.and.u32 p0, w2, 0, ok%u;", USE_UNWRITTEN,
        in_space->leader);
    i64 offset = place_in_map(builder, in_space);
    if (bits >= 8) put(builder, "mov.u32 w0, %u;", 0x01010101U * MAP_DEFINED >> (32 - bits));
    put(builder, "mov.u32 w1, -1; @p0 ld.global.u%u w1, [d0+%" PRId64 "];", bits < 8 ? 32 : bits,
        offset);
    put(builder, "and.b32 w1, w1, w0; setp.ne.or.u32 bad, w1, w0, bad;");
}

static void meet_global(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *access = in_space->access;
    PUT_WINDOW_LOAD(builder, in_space, "d0", cells);
    PUT_WINDOW_LOAD(builder, in_space, "w0", shift);
    put(builder,
        "setp.ne.and.u64 p0, d0, 0, ok%u; add.s64 d1, o%u, %" PRId64 "; shr.u64 d1, d1, w0;",
        in_space->leader, in_space->leader, in_space->delta);
    put(builder,
        "mad.lo.s64 d0, d1, %d, d0; shr.u32 w0, %u, w0; or.b32 w1, me, %u; or.b32 w3, stamp, %u;",
        RACE_CELL_BYTES, access->size, meetings_of(access), access->block);
    put(builder, "mov.u32 w2, 0; @p0 call (w2), meet_global, (d0, w0, w1, w3, first_stamp);");
    put(builder, "setp.ne.or.u32 bad, w2, 0, bad;");
}

static void write_global_access(Builder *builder, SpaceAccess *in_space) {
    const StepAccess *access = in_space->access;
    const char *ok = builder_format(builder, "ok%u", in_space->leader);
    in_space->window = has_one_root(access)
                           ? builder_format(builder, "table+%zu",
                                            __builtin_ctzll(access->from.roots) * sizeof(Window))
                           : builder_format(builder, "e%u", in_space->leader);
    if (access == in_space->group) check_window(builder, in_space);
    if (checks(builder, CHECK_INIT) && reads_memory(in_space)) check_written(builder, in_space);
    if (access_stores(access)) {
        PUT_WINDOW_LOAD(builder, in_space, "d0", written);
        mark_map(builder, in_space, ok);
    }
    put_instruction(builder, in_space->step, ok, spelling_in(builder, in_space), NULL);
    if (checks(builder, CHECK_RACE) && !access_stores(access)) {
        PUT_WINDOW_LOAD(builder, in_space, "d0", read);
        put(builder, "setp.ne.and.u64 p0, d0, 0, %s; and.pred p0, p0, marks_reads;", ok);
        mark_map(builder, in_space, "p0");
    }
    if (access->may_race) meet_global(builder, in_space);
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

void write_access(Builder *builder, const KernelStep *step) {
    const StepAccess *access = &step->access, *group = &builder->steps.items[access->leader].access;
    const char *guard =
        step->instruction.guard ? text_of_operand(builder, step->instruction.guard) : NULL;
    bool generic = count_bits(access->spaces) > 1;
    if (access->lanes) {
        put(builder, "setp.lt.u32 taken, lane, %u;", access->lanes);
        if (guard) put(builder, "and.pred taken, taken, %s;", guard);
        guard = "taken";
    }
    if (generic)
        put(builder, "shr.u64 d3, %s, 48; mov.pred p3, 0;",
            text_of_operand(builder, address_of(step)->items));
    FOR_EACH_BIT (space, access->spaces) {
        SpaceAccess in_space = {step,
                                access,
                                group,
                                access->leader,
                                space,
                                guard,
                                (i64)address_of(step)->value - group->low,
                                NULL};
        if (generic) in_space.taken = choose_space(builder, &in_space, guard);
        if (space == PTX_GLOBAL)
            write_global_access(builder, &in_space);
        else
            write_object_access(builder, &in_space);
    }
    if (generic) put(builder, "%sor.pred bad, bad, !p3;", guard_of(builder, guard));
}
