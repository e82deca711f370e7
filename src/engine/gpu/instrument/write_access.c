// Writes the checks of loads, stores and atomics. The group that step N leads leaves its offset in
// the register oN or aN, and in okN whether it is in bounds. A bad global access is skipped, and
// any other is sent to the start of its space.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>
#include <string.h>

// One access, in one of the spaces that it may be in.
typedef struct Attempt {
    const Step *step;
    const Access *access, *group;
    u32 leader;
    PtxSpace space;
    const char *taken;  // the predicate under which it happens, or NULL
    i64 delta;          // from the group's lowest byte
    const char *window; // of a global one: the address of its Window
} Attempt;

static const char *const space_names[] = {
    [PTX_GLOBAL] = "global", [PTX_SHARED] = "shared", [PTX_LOCAL] = "local", [PTX_PARAM] = "param"};

void write_address(Draft *draft, const Step *step) {
    const PtxOperand *to = step->instruction.operands, *from = to + 1;
    const char *target = text_of_operand(draft, to);
    PtxSpace space = from->variable->space;
    if (space == PTX_GLOBAL || space == PTX_CONST) {
        put_table_load(draft, "d0", offsetof(Table, windows) + step->index * sizeof(Window), 8);
        put(draft, "setp.eq.or.u64 bad, d0, 0, bad; add.s64 %s, d0, %" PRId64 ";", target,
            (i64)from->value);
        return;
    }
    put(draft, "mov.b%u %s, %" PRId64 ";", register_bits(draft, to), target,
        (i64)((space == PTX_SHARED ? 0 : window_of(space)) + virtual_address(draft, step->index) +
              from->value));
}

// Only shared addresses differ from their generic form.
void write_conversion(Draft *draft, const Step *step) {
    const PtxInstruction *instruction = &step->instruction;
    const char *to = text_of_operand(draft, instruction->operands);
    const char *from = text_of_operand(draft, instruction->operands + 1);
    PtxSpace space = space_of(instruction);
    if (*instruction->opcode == 'c')
        put(draft, "%s.s64 %s, %s, %" PRIu64 ";",
            has_qualifier(instruction, " to ") ? "sub" : "add", to, from,
            space == PTX_SHARED ? window_of(space) : 0);
    else if (space == PTX_GLOBAL)
        put(draft, "setp.lt.u64 %s, %s, %" PRIu64 ";", to, from, window_of(PTX_GENERIC));
    else
        put(draft, "shr.u64 d0, %s, 48; setp.eq.u64 %s, d0, %" PRIu64 ";", from, to,
            window_of(space) >> 48);
}

static const char *guard_of(Draft *draft, const char *predicate) {
    return predicate ? draft_format(draft, "@%s ", predicate) : "";
}

// The low word of a race cell, without the thread and the time.
static u32 meetings_of(const Access *access) { return access->lane | access->warp << 3; }

static bool reads_memory(const Attempt *attempt) {
    return !access_stores(attempt->access) ||
           is_one_of(attempt->step->instruction.opcode, " atom red ");
}

// The instruction's name in its real space. Only global memory keeps its cache hints.
static const char *spelling_in(Draft *draft, const Attempt *attempt) {
    const PtxInstruction *instruction = &attempt->step->instruction;
    bool constant = attempt->access->space == PTX_CONST;
    if (attempt->space == PTX_GLOBAL && !constant) return instruction->spelling;
    bool ordered = attempt->space == PTX_SHARED;
    const char *text = !strcmp(instruction->opcode, "ldu") ? "ld" : instruction->opcode;
    text = draft_format(draft, "%s.%s%s", text, space_names[attempt->space], constant ? ".nc" : "");
    for (u32 i = 0; i < instruction->qualifier_count; i++) {
        const char *word = instruction->qualifiers[i];
        if (is_one_of(word, " v2 v4 ") ||
            (ordered && !strstr(word, "::") && strcmp(word, "shared") != 0))
            text = draft_format(draft, "%s.%s", text, word);
    }
    return draft_format(draft, "%s.%s", text, ptx_type_name(instruction->types[0]));
}

static void judge_group(Draft *draft, const Attempt *attempt) {
    if (attempt->taken)
        put(draft, "@%s or.pred bad, bad, !p0;", attempt->taken);
    else
        put(draft, "or.pred bad, bad, !p0;");
}

static void check_objects(Draft *draft, const Attempt *attempt) {
    const Access *group = attempt->group;
    const PtxOperand *base = address_of(attempt->step)->items;
    u32 span = (u32)(group->high - group->low);
    Area *area = attempt->space == PTX_SHARED ? &draft->shared : &draft->local;
    if (attempt->space != PTX_PARAM) area->bytes = MAX(area->bytes, span);
    if (attempt->space == PTX_PARAM && span > draft->kernel->param_bytes)
        refuse(draft, "goes outside its parameters");
    put(draft, "cvt.u32.u%u w0, %s; add.s32 w0, w0, %d; mov.u32 w1, 0; mov.pred p0, 0;",
        register_bits(draft, base), text_of_operand(draft, base), (i32)group->low);
    FOR_EACH_OF_64(index, candidates_of(draft, group, attempt->space)) {
        const Object *object = &draft->objects.items[index];
        if (!object->dynamic && object->size < span) continue;
        put(draft, "sub.s32 w2, w0, %u;", virtual_address(draft, (u32)index));
        if (object->dynamic)
            put(draft, "sub.s32 w3, dynamic_shared, %u; max.s32 w3, w3, 0; setp.lt.u32 p1, w2, w3;",
                span - 1);
        else
            put(draft, "setp.le.u32 p1, w2, %u;", object->size - span);
        if (object->space == PTX_LOCAL)
            put(draft, "and.pred p1, p1, alive%u;", object_for(draft, object->variable, 0, 0));
        put(draft, "add.s32 w2, w2, %u; selp.b32 w1, w2, w1, p1; or.pred p0, p0, p1;",
            object->offset);
    }
    if (group->space != PTX_SHARED)
        put(draft,
            "cvt.u64.u%u d0, %s; shr.u64 d0, d0, 32; setp.eq.and.u64 p0, d0, %" PRIu64 ", p0;",
            register_bits(draft, base), text_of_operand(draft, base),
            window_of(attempt->space) >> 32);
    put(draft, "and.b32 w2, w1, %u; setp.eq.and.u32 p0, w2, 0, p0; and.b32 a%u, w1, %d;",
        group->size - 1, attempt->leader, -(i32)group->size);
    judge_group(draft, attempt);
}

// Leaves in w0 or d0 the start of a shared or a local array, plus the group's offset shifted right.
static const char *place_in(Draft *draft, const Attempt *attempt, const char *array, u32 shift) {
    bool narrow = attempt->space == PTX_SHARED;
    put(draft, "shr.u32 w0, a%u, %u;", attempt->leader, shift);
    put(draft, narrow ? "add.s32 w0, w0, %s_%s;" : "cvt.u64.u32 d0, w0; add.s64 d0, d0, %s_%s;",
        space_names[attempt->space], array);
    return narrow ? "w0" : "d0";
}

// Shared and local memory have a byte that is 1 for each unit that was written.
static void track_object(Draft *draft, const Attempt *attempt, u32 shift) {
    const char *at = place_in(draft, attempt, "defined", shift),
               *guard = guard_of(draft, attempt->taken);
    const char *space = space_names[attempt->space];
    u32 units = attempt->access->size >> shift, bytes = MIN(units, 4),
        ones = 0x01010101U >> (32 - 8 * bytes);
    for (i64 unit = attempt->delta >> shift, end = unit + units; unit < end; unit += bytes) {
        if (reads_memory(attempt))
            put(draft,
                "mov.u32 w1, %u; %sld.%s.u%u w1, [%s+%" PRId64
                "]; setp.ne.or.u32 bad, w1, %u, bad;",
                ones, guard, space, 8 * bytes, at, unit, ones);
        else
            put(draft, "%sst.%s.u%u [%s+%" PRId64 "], %u;", guard, space, 8 * bytes, at, unit,
                ones);
    }
}

static void write_object_access(Draft *draft, const Attempt *attempt) {
    const Access *access = attempt->access;
    u32 shift = attempt->space == PTX_SHARED ? draft->shared.shift : draft->local.shift;
    if (access == attempt->group) check_objects(draft, attempt);
    // A mark goes before its store, so that whoever sees the value finds it defined.
    if (checks(draft, CHECK_INIT) && attempt->space != PTX_PARAM)
        track_object(draft, attempt, shift);
    const char *at = place_in(draft, attempt, "data", 0);
    put_instruction(draft, attempt->step, access->lanes ? NULL : attempt->taken,
                    spelling_in(draft, attempt),
                    draft_format(draft, "[%s+%" PRId64 "]", at, attempt->delta));
    if (attempt->space != PTX_SHARED || !access->may_race) return;
    put(draft,
        "add.s32 w0, a%u, %" PRId64 "; shr.u32 w0, w0, %u; mad.lo.s32 w0, w0, 4, shared_cells;",
        attempt->leader, attempt->delta, shift);
    put(draft, "or.b32 w1, me, %u; mov.u32 w2, 0; %scall (w2), meet_shared, (w0, %u, w1);",
        meetings_of(access), guard_of(draft, attempt->taken), access->size >> shift);
    put(draft, "setp.ne.or.u32 bad, w2, 0, bad;");
}

#define PUT_WINDOW_LOAD(draft, attempt, target, field)                                             \
    put(draft, "ld.param.u%zu %s, [%s+%zu];", 8 * sizeof(((Window *)0)->field), target,            \
        (attempt)->window, offsetof(Table, windows) + offsetof(Window, field))

// Finds the window that holds d0 and allows these uses; else stops at the last one.
static void search_windows(Draft *draft, const Attempt *attempt) {
    u32 n = attempt->leader, uses = attempt->group->group_uses;
    PUT_TABLE_LOAD(draft, "w0", window_count);
    put(draft, "mov.u64 e%u, table; sub.s64 e%u, e%u, %zu;", n, n, n, sizeof(Window));
    put(draft, "search%u: .pragma \"nounroll\"; add.s64 e%u, e%u, %zu; sub.s32 w0, w0, 1;", n, n, n,
        sizeof(Window));
    PUT_WINDOW_LOAD(draft, attempt, "d1", base);
    PUT_WINDOW_LOAD(draft, attempt, "d2", size);
    put(draft,
        "sub.s64 d1, d0, d1; setp.ge.u64 p1, d1, d2; setp.gt.and.s32 p1, w0, 0, p1; @p1 bra "
        "search%u;",
        n);
    PUT_WINDOW_LOAD(draft, attempt, "w1", uses);
    put(draft, "and.b32 w1, w1, %u; setp.eq.and.u32 p0, w1, %u, p0;", uses, uses);
}

static void check_window(Draft *draft, const Attempt *attempt) {
    const Access *group = attempt->group;
    const PtxOperand *base = address_of(attempt->step)->items;
    u32 n = attempt->leader;
    if (register_bits(draft, base) != 64) refuse(draft, "uses short pointers");
    put(draft,
        "add.s64 d0, %s, %" PRId64
        "; cvt.u32.u64 w0, d0; and.b32 w0, w0, %u; setp.eq.u32 p0, w0, 0;",
        text_of_operand(draft, base), group->low, group->size - 1);
    if (!has_one_root(group)) search_windows(draft, attempt);
    PUT_WINDOW_LOAD(draft, attempt, "d1", base);
    PUT_WINDOW_LOAD(draft, attempt, "d2", size);
    put(draft, "sub.s64 o%u, d0, d1; sub.s64 d2, d2, %" PRId64 "; max.s64 d2, d2, 0;", n,
        group->high - group->low - 1);
    put(draft, "setp.lt.and.u64 p0, o%u, d2, p0;", n);
    judge_group(draft, attempt);
    put(draft, "and.pred ok%u, p0, %s;", n, attempt->taken ? attempt->taken : "p0");
}

// Given a map in d0, leaves there the address of the access's marks, less the offset that it
// returns. For less than a word, w0 holds its low bits in the 32-bit word there.
static i64 place_in_map(Draft *draft, const Attempt *attempt) {
    u32 size = attempt->access->size;
    if (size >= MAP_RATIO) {
        put(draft, "shr.u64 d1, o%u, 2; add.s64 d0, d0, d1;", attempt->leader);
        return attempt->delta / MAP_RATIO;
    }
    put(draft,
        "add.s64 d1, o%u, %" PRId64
        "; cvt.u32.u64 w0, d1; shr.u64 d1, d1, 4; mad.lo.s64 d0, d1, 4, d0;",
        attempt->leader, attempt->delta);
    put(draft, "and.b32 w1, w0, 12; and.b32 w0, w0, 15; add.s32 w0, w0, w1; shl.b32 w0, %u, w0;",
        low_bits(size));
    return 0;
}

static void mark_map(Draft *draft, const Attempt *attempt, const char *guard) {
    i64 offset = place_in_map(draft, attempt);
    u32 bits = attempt->access->size * 8 / MAP_RATIO;
    if (bits < 8)
        put(draft, "mul.lo.s32 w0, w0, 17; @%s red.global.or.b32 [d0], w0;", guard);
    else
        put(draft, "@%s st.global.u%u [d0+%" PRId64 "], %u;", guard, bits, offset, low_bits(bits));
}

static void check_written(Draft *draft, const Attempt *attempt) {
    u32 bits = attempt->access->size * 8 / MAP_RATIO;
    PUT_WINDOW_LOAD(draft, attempt, "w2", uses);
    PUT_WINDOW_LOAD(draft, attempt, "d0", written);
    put(draft, "and.b32 w2, w2, %d; setp.ne.and.u32 p0, w2, 0, ok%u;", USE_UNWRITTEN,
        attempt->leader);
    i64 offset = place_in_map(draft, attempt);
    if (bits >= 8) put(draft, "mov.u32 w0, %u;", 0x01010101U * MAP_DEFINED >> (32 - bits));
    put(draft, "mov.u32 w1, -1; @p0 ld.global.u%u w1, [d0+%" PRId64 "];", bits < 8 ? 32 : bits,
        offset);
    put(draft, "and.b32 w1, w1, w0; setp.ne.or.u32 bad, w1, w0, bad;");
}

static void meet_global(Draft *draft, const Attempt *attempt) {
    const Access *access = attempt->access;
    PUT_WINDOW_LOAD(draft, attempt, "d0", cells);
    PUT_WINDOW_LOAD(draft, attempt, "w0", shift);
    put(draft, "setp.ne.and.u64 p0, d0, 0, ok%u; add.s64 d1, o%u, %" PRId64 "; shr.u64 d1, d1, w0;",
        attempt->leader, attempt->leader, attempt->delta);
    put(draft,
        "mad.lo.s64 d0, d1, %d, d0; shr.u32 w0, %u, w0; or.b32 w1, me, %u; or.b32 w3, stamp, %u;",
        RACE_CELL_BYTES, access->size, meetings_of(access), access->block);
    put(draft, "mov.u32 w2, 0; @p0 call (w2), meet_global, (d0, w0, w1, w3, first_stamp);");
    put(draft, "setp.ne.or.u32 bad, w2, 0, bad;");
}

static void write_global_access(Draft *draft, Attempt *attempt) {
    const Access *access = attempt->access;
    const char *ok = draft_format(draft, "ok%u", attempt->leader);
    attempt->window =
        has_one_root(access)
            ? draft_format(draft, "table+%zu", __builtin_ctzll(access->from.roots) * sizeof(Window))
            : draft_format(draft, "e%u", attempt->leader);
    if (access == attempt->group) check_window(draft, attempt);
    if (checks(draft, CHECK_INIT) && reads_memory(attempt)) check_written(draft, attempt);
    if (access_stores(access)) {
        PUT_WINDOW_LOAD(draft, attempt, "d0", written);
        mark_map(draft, attempt, ok);
    }
    put_instruction(draft, attempt->step, ok, spelling_in(draft, attempt), NULL);
    if (checks(draft, CHECK_RACE) && !access_stores(access)) {
        PUT_WINDOW_LOAD(draft, attempt, "d0", read);
        put(draft, "setp.ne.and.u64 p0, d0, 0, %s; and.pred p0, p0, marks_reads;", ok);
        mark_map(draft, attempt, "p0");
    }
    if (access->may_race) meet_global(draft, attempt);
}

// Sets the predicate `taken` for this space of a generic address, and returns its name.
static const char *choose_space(Draft *draft, const Attempt *attempt, const char *guard) {
    if (attempt->space == PTX_GLOBAL)
        put(draft, "setp.lt.u64 taken, d3, %" PRIu64 ";", window_of(PTX_GENERIC) >> 48);
    else
        put(draft, "setp.eq.u64 taken, d3, %" PRIu64 ";", window_of(attempt->space) >> 48);
    if (guard) put(draft, "and.pred taken, taken, %s;", guard);
    put(draft, "or.pred p3, p3, taken;");
    return "taken";
}

void write_access(Draft *draft, const Step *step) {
    const Access *access = &step->access, *group = &draft->steps.items[access->leader].access;
    const char *guard =
        step->instruction.guard ? text_of_operand(draft, step->instruction.guard) : NULL;
    bool generic = count_bits(access->spaces) > 1;
    if (access->lanes) {
        put(draft, "setp.lt.u32 taken, lane, %u;", access->lanes);
        if (guard) put(draft, "and.pred taken, taken, %s;", guard);
        guard = "taken";
    }
    if (generic)
        put(draft, "shr.u64 d3, %s, 48; mov.pred p3, 0;",
            text_of_operand(draft, address_of(step)->items));
    FOR_EACH_BIT (space, access->spaces) {
        Attempt attempt = {step,
                           access,
                           group,
                           access->leader,
                           space,
                           guard,
                           (i64)address_of(step)->value - group->low,
                           NULL};
        if (generic) attempt.taken = choose_space(draft, &attempt, guard);
        if (space == PTX_GLOBAL)
            write_global_access(draft, &attempt);
        else
            write_object_access(draft, &attempt);
    }
    if (generic) put(draft, "%sor.pred bad, bad, !p3;", guard_of(draft, guard));
}
