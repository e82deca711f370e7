// Writes the checks that what is loaded has been written, and the marks that stores leave for them.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

// Of the marks for the units [first, first + count), which are bytes in a word: those that cover
// any of these bytes of the access.
static u32 marks_over(u32 bytes, u32 shift, u32 first, u32 count) {
    u32 marks = 0;
    FOR_EACH_BIT (byte, bytes)
        if ((byte >> shift) - first < count) marks |= 1U << 8 * ((byte >> shift) - first);
    return marks;
}

// The element has no value unless w1 has all these marks.
static void doubt_unless_marked(Builder *builder, const PtxOperand *element, u32 marks) {
    if (marks)
        put(builder, "and.b32 w2, w1, %u; setp.ne.or.u32 u%u, w2, %u, u%u;", marks, element->index,
            marks, element->index);
}

static void test_units(Builder *builder, const KernelStep *step, u32 shift, u32 first, u32 count) {
    if (!load_gives_no_value(builder, step))
        return put(builder, "setp.ne.or.u32 poisoned, w1, %u, poisoned;",
                   marks_over(UINT16_MAX, shift, first, count));
    for (u32 i = 0; i < data_count(step); i++)
        doubt_unless_marked(builder, data_element(step, i),
                            marks_over(wanted_by_element(builder, step, i), shift, first, count));
}

// Clears in w1 the marks of the elements that have no value.
static void unmark_units(Builder *builder, const KernelStep *step, u32 shift, u32 first,
                         u32 count) {
    for (u32 i = 0; store_marks_no_value(builder, step) && i < data_count(step); i++) {
        u32 each = step->access.size / data_count(step);
        if (is_doubtful(builder, data_element(step, i)))
            put(builder, "@u%u and.b32 w1, w1, %u;", data_element(step, i)->index,
                ~marks_over(low_bits(each) << i * each, shift, first, count));
    }
}

// Local memory, and shared memory that is not poisoned, have a byte that is 1 for each unit that
// was written. A mark goes before its store, so that whoever sees the value finds it defined.
static void track_units(Builder *builder, const SpaceAccess *in_space) {
    bool shared = in_space->space == PTX_SHARED;
    u32 shift = shared ? builder->shared.shift : builder->local.shift;
    const char *at = put_place_in(builder, in_space, "defined", shift),
               *guard = text_of_guard(builder, in_space->taken),
               *space = shared ? "shared" : "local";
    u32 units = in_space->access->size >> shift, count = MIN(units, 4);
    for (u32 first = 0; first < units; first += count) {
        i64 unit = (in_space->delta >> shift) + first;
        put(builder, "mov.u32 w1, %u;", marks_over(UINT16_MAX, shift, first, count));
        if (step_reads(in_space->step)) {
            put(builder, "%sld.%s.u%u w1, [%s+%" PRId64 "];", guard, space, 8 * count, at, unit);
            test_units(builder, in_space->step, shift, first, count);
        } else {
            unmark_units(builder, in_space->step, shift, first, count);
            put(builder, "%sst.%s.u%u [%s+%" PRId64 "], w1;", guard, space, 8 * count, at, unit);
        }
    }
}

static void test_word(Builder *builder, const SpaceAccess *in_space, const char *word,
                      const char *flag) {
    put(builder, "%ssetp.eq.or.b32 %s, %s, %u, %s;", text_of_guard(builder, in_space->taken), flag,
        word, POISON, flag);
}

// Whether it is a load whose registers get just the words that it reads.
static bool loads_words(const Builder *builder, const KernelStep *step) {
    if (step->decoded.opcode != OPCODE_LD) return false;
    u32 bits = ptx_type_bits(step->instruction.types[0]);
    for (u32 i = 0; i < data_count(step); i++) {
        const PtxOperand *result = data_element(step, i);
        if (result->kind != PTX_OPERAND_REG || register_bits(builder, result) != bits) return false;
    }
    return bits == 32 || bits == 64;
}

static void peek_for_poison(Builder *builder, const SpaceAccess *in_space) {
    static const char *const words[] = {"w1", "w2", "w3", "w4"};
    static const char *const loads[] = {
        [1] = "u32 w1", [2] = "v2.u32 {w1, w2}", [4] = "v4.u32 {w1, w2, w3, w4}"};
    u32 count = in_space->access->size / 4;
    const char *at = put_place_in(builder, in_space, "data", 0);
    put(builder, "%sld%s.shared.%s, [%s+%" PRId64 "];", text_of_guard(builder, in_space->taken),
        access_stores(in_space->access) ? ".volatile" : "", loads[count], at, in_space->delta);
    for (u32 i = 0; i < count; i++) test_word(builder, in_space, words[i], "poisoned");
}

void write_object_marks(Builder *builder, const SpaceAccess *in_space) {
    if (in_space->space == PTX_SHARED && builder->poisons) {
        if (step_reads(in_space->step) && !loads_words(builder, in_space->step))
            peek_for_poison(builder, in_space);
    } else if (in_space->space == PTX_SHARED
                   ? builder->instrumented->has_defined
                   : in_space->space == PTX_LOCAL && checks(builder, CHECK_INIT)) {
        track_units(builder, in_space);
    }
}

static void test_result(Builder *builder, const PtxOperand *result, void *context) {
    const SpaceAccess *in_space = context;
    const Register *reg = register_of(builder, result);
    bool follows = load_gives_no_value(builder, in_space->step);
    u32 wanted = follows ? reg->wanted : UINT8_MAX;
    const char *flag =
        follows || reg->carries_poison ? builder_format(builder, "u%u", result->index) : "poisoned";
    if (register_bits(builder, result) == 32) {
        if (wanted) test_word(builder, in_space, text_of_operand(builder, result), flag);
        return;
    }
    put(builder, "mov.b64 {w1, w2}, %s;", text_of_operand(builder, result));
    if (wanted & low_bits(4)) test_word(builder, in_space, "w1", flag);
    if (wanted >> 4) test_word(builder, in_space, "w2", flag);
}

void write_poison_test(Builder *builder, const SpaceAccess *in_space) {
    if (in_space->space == PTX_SHARED && builder->poisons && loads_words(builder, in_space->step))
        visit_results(builder, in_space->step, test_result, (void *)in_space);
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

// w1 has the load's marks from the map, and p0 says whether it lacks any.
static void doubt_loaded(Builder *builder, const KernelStep *step) {
    for (u32 i = 0; i < data_count(step); i++) {
        const PtxOperand *element = data_element(step, i);
        u32 marks = 0;
        FOR_EACH_BIT (byte, wanted_by_element(builder, step, i))
            marks |= 1U << (byte / MAP_RATIO * 8 + byte % MAP_RATIO);
        if (step->access.size >= MAP_RATIO)
            doubt_unless_marked(builder, element, marks);
        else if (marks)
            put(builder, "or.pred u%u, u%u, p0;", element->index, element->index);
    }
}

static void check_written(Builder *builder, const SpaceAccess *in_space) {
    u32 bits = in_space->access->size * 8 / MAP_RATIO;
    PUT_WINDOW_LOAD(builder, in_space->window, "w2", uses);
    PUT_WINDOW_LOAD(builder, in_space->window, "d0", written);
    put(builder, "and.b32 w2, w2, %d; setp.ne.and.u32 p0, w2, 0, ok%u;", USE_UNWRITTEN,
        in_space->leader);
    i64 offset = place_in_map(builder, in_space);
    if (bits >= 8) put(builder, "mov.u32 w0, %u;", 0x01010101U * MAP_DEFINED >> (32 - bits));
    // Another block may have handed the bytes over, so a cache must not answer for it.
    put(builder, "mov.u32 w1, -1; @p0 ld.global%s.u%u w1, [d0+%" PRId64 "];",
        in_space->access->warp == MEETING_STRONG ? ".cg" : "", bits < 8 ? 32 : bits, offset);
    put(builder, "and.b32 w1, w1, w0; setp.ne.u32 p0, w1, w0;");
    if (load_gives_no_value(builder, in_space->step))
        doubt_loaded(builder, in_space->step);
    else
        put_suspicion(builder, SUSPECT_UNWRITTEN, "p0");
}

// For a walk from a group's leader to its last member.
static bool is_in_reach(const SpaceAccess *leader, const KernelStep *step) {
    return step <= leader->step + leader->group->group_steps;
}

static bool is_in_group(const SpaceAccess *leader, const KernelStep *step) {
    return step->kind == STEP_ACCESS && step->access.leader == leader->leader;
}

typedef VEC(u64) Offsets;

static Offsets offsets_in_group(const SpaceAccess *in_space) {
    Offsets offsets = {0};
    for (const KernelStep *step = in_space->step; is_in_reach(in_space, step); step++)
        if (is_in_group(in_space, step))
            VEC_PUSH(&offsets, address_of(step)->value - (u64)in_space->group->low);
    qsort(offsets.items, offsets.count, sizeof(u64), compare_u64);
    return offsets;
}

// The group's loads are cut into runs with even steps, and a loop goes over each.
static void write_group_maps(Builder *builder, const SpaceAccess *in_space) {
    u32 size = in_space->access->size, leader = in_space->leader;
    u32 bits = size < MAP_RATIO ? low_bits(size) : 0x01010101U * MAP_DEFINED >> (32 - 2 * size);
    const char *done = new_label(builder);
    Offsets offsets = offsets_in_group(in_space);
    PUT_WINDOW_LOAD(builder, in_space->window, "w2", uses);
    PUT_WINDOW_LOAD(builder, in_space->window, "d0", written);
    PUT_WINDOW_LOAD(builder, in_space->window, "d1", read);
    put(builder, "and.b32 w2, w2, %d; setp.ne.u32 p0, w2, 0; selp.b64 d0, d0, 0, p0;",
        checks(builder, CHECK_INIT) ? USE_UNWRITTEN : 0);
    put(builder, "selp.b64 d1, d1, 0, marks_reads; or.b64 d2, d0, d1;");
    put(builder, "setp.ne.and.u64 p0, d2, 0, ok%u; @!p0 bra %s; mov.b32 w1, 0;", leader, done);
    for (size_t first = 0, end; first < offsets.count; first = end) {
        const u64 *at = offsets.items;
        u64 stride = first + 1 < offsets.count ? at[first + 1] - at[first] : 0;
        for (end = first + 1; end < offsets.count && at[end] - at[end - 1] == stride;) end++;
        put(builder, "add.s64 d2, o%u, %" PRIu64 ";", leader, at[first]);
        put(builder,
            "call (w0), visit_loads, (d0, d1, d2, %" PRIu64 ", %zu, %u); or.b32 w1, w1, w0;",
            stride, end - first, bits);
    }
    put(builder, "setp.ne.u32 p0, w1, 0;");
    put_suspicion(builder, SUSPECT_UNWRITTEN, "p0");
    put(builder, "%s:", done);
    VEC_FREE(&offsets);
}

static void write_own_maps(Builder *builder, const SpaceAccess *in_space) {
    const char *ok = builder_format(builder, "ok%u", in_space->leader);
    if (checks(builder, CHECK_INIT) && step_reads(in_space->step)) check_written(builder, in_space);
    if (access_stores(in_space->access)) {
        PUT_WINDOW_LOAD(builder, in_space->window, "d0", written);
        mark_map(builder, in_space, ok);
    } else if (checks(builder, CHECK_RACE)) {
        PUT_WINDOW_LOAD(builder, in_space->window, "d0", read);
        put(builder, "setp.ne.and.u64 p0, d0, 0, %s; and.pred p0, p0, marks_reads;", ok);
        mark_map(builder, in_space, "p0");
    }
}

static bool maps_ahead(const Builder *builder, const StepAccess *group) {
    return only_loads_global(builder, group) && has_one_root(group) &&
           !(group->group_uses & USE_POLLS) && !follows_values(builder) &&
           !builder->options.aliased;
}

// Most blocks have no work on the maps of an input, so they skip that of a whole group at once.
static void write_maps_ahead(Builder *builder, const SpaceAccess *leader) {
    if (!checks(builder, CHECK_INIT | CHECK_RACE)) return;
    const char *done = new_label(builder);
    PUT_WINDOW_LOAD(builder, leader->window, "w2", uses);
    put(builder, "and.b32 w2, w2, %d; setp.ne.or.u32 p0, w2, 0, marks_reads; @!p0 bra %s;",
        USE_UNWRITTEN, done);
    SpaceAccess member = *leader;
    for (; is_in_reach(leader, member.step); member.step++) {
        if (!is_in_group(leader, member.step)) continue;
        member.access = &member.step->access;
        member.delta = (i64)address_of(member.step)->value - leader->group->low;
        builder->place = member.step->instruction.place;
        write_own_maps(builder, &member);
    }
    builder->place = leader->step->instruction.place;
    put(builder, "%s:", done);
}

void write_maps(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *group = in_space->group;
    if (!group->maps_by_runs && !maps_ahead(builder, group))
        write_own_maps(builder, in_space);
    else if (in_space->access == group)
        (group->maps_by_runs ? write_group_maps : write_maps_ahead)(builder, in_space);
}
