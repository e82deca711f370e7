// Enters accesses in the race cells, which routines.ptx describes. A plain store that races with
// nothing leaves a cell that holds only itself. So it is one exchange, and the old cell is judged.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

enum { SEVERAL = 4 };
#define HASH_FACTOR UINT32_C(0x9e3779b1)

// The low word of a race cell, without the thread and the time.
static u32 meetings_of(const StepAccess *access) { return access->lane | access->warp << 3; }

// Sets p1 if a store of this block, whose low word is w1, races with the old low word in w2.
static void put_clash_in_block(Builder *builder) {
    put(builder,
        "xor.b32 w4, w2, w1; and.b32 w4, w4, 0xffffffc0; and.b32 w5, w2, 0x24; or.b32 w4, w4, w5;");
    // Another lane since the last __syncwarp; or another warp since the last barrier.
    put(builder, "and.b32 w5, w2, 3; setp.ne.u32 p1, w5, 0; setp.ne.and.u32 p1, w4, 0, p1;");
    put(builder, "setp.lt.and.u32 p1, w4, %u, p1;", 1U << ME_SYNCS_SHIFT);
    put(builder, "and.b32 w5, w4, 0xf820; setp.ne.or.u32 p1, w5, 0, p1;");
    put(builder,
        "and.b32 w5, w2, 0x18; setp.ne.and.u32 p1, w5, 0, p1; setp.lt.and.u32 p1, w4, %u, p1;",
        1U << ME_BARRIERS_SHIFT);
}

void write_shared_meeting(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *access = in_space->access;
    const char *guard = text_of_guard(builder, in_space->taken);
    u32 shift = builder->shared.shift, count = access->size >> shift;
    put(builder,
        "add.s32 w0, a%u, %" PRId64 "; shr.u32 w0, w0, %u; mad.lo.s32 w0, w0, 4, shared_cells;",
        in_space->leader, in_space->delta, shift);
    put(builder, "or.b32 w1, me, %u;", meetings_of(access));
    if (access->lane != MEETING_WRITE || count > 4) {
        put(builder,
            "mov.u32 w2, 0; %scall (w2), meet_shared, (w0, %u, w1); setp.ne.u32 p1, w2, 0;", guard,
            count);
        put_suspicion(builder, SUSPECT_RACE, "p1");
        return;
    }
    for (u32 i = 0; i < count; i++) {
        put(builder, "mov.u32 w2, 0; %satom.shared.exch.b32 w2, [w0+%u], w1;", guard, 4 * i);
        put_clash_in_block(builder);
        put_suspicion(builder, SUSPECT_RACE, "p1");
    }
}

// For the cell at d0, if p0. The new cell is w1 and w3.
static void put_exchange(Builder *builder) {
    put(builder, "mov.b64 d2, {w1, w3}; mov.b64 d1, 0; @p0 atom.global.exch.b64 d1, [d0], d2;");
    put(builder, "mov.b64 {w2, w0}, d1;");
    put_clash_in_block(builder);
    put(builder, "xor.b32 w4, w0, w3; setp.gt.or.u32 p1, w4, 3, p1; setp.ge.and.u32 p1, w0, "
                 "first_stamp, p1;");
    put(builder, "@p1 mov.b64 clash, d1;");
    put_suspicion(builder, SUSPECT_RACE, "p1");
}

// Whether the access covers one cell, unless another root shares its allocation.
static bool covers_one_cell(const Builder *builder, const StepAccess *access) {
    return !builder->options.aliased && has_one_root(access) &&
           1U << uses_unit_shift(uses_around(builder, access)) == access->size;
}

static void enter_in_cells(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *access = in_space->access;
    PUT_WINDOW_LOAD(builder, in_space->window, "d0", cells);
    put(builder, "setp.ne.and.u64 p0, d0, 0, ok%u;", in_space->leader);
    if (access->idle_warps)
        put(builder, "shr.u32 w0, thread, 5; bfe.u32 w0, %u, w0, 1; setp.eq.and.u32 p0, w0, 0, p0;",
            access->idle_warps);
    PUT_WINDOW_LOAD(builder, in_space->window, "w0", shift);
    put(builder, "add.s64 d1, o%u, %" PRId64 "; shr.u64 d1, d1, w0; mad.lo.s64 d0, d1, %d, d0;",
        in_space->leader, in_space->delta, RACE_CELL_BYTES);
    // The read-only path must not meet even its own thread's stores, as if several blocks had read.
    put(builder, "or.b32 w1, me, %u; or.b32 w3, stamp, %u;", meetings_of(access),
        access->block | (access->uses & USE_READ_ONLY ? SEVERAL : 0));
    if (is_plain_store(access) && covers_one_cell(builder, access)) {
        put_exchange(builder);
        return;
    }
    put(builder, "shr.u32 w0, %u, w0; mov.b64 d1, 0;", access->size);
    put(builder, "@p0 call (d1), meet_global, (d0, w0, w1, w3, first_stamp);");
    put(builder, "setp.ne.u64 p1, d1, 0; @p1 mov.b64 clash, d1;");
    put_suspicion(builder, SUSPECT_RACE, "p1");
}

// Whether nothing but stores of this size reaches its root. All accesses to that then get the same
// answer.
static bool is_only_stored_to(const Builder *builder, const StepAccess *access) {
    return access->from.roots & builder->instrumented->tallied_roots & ~builder->probed_roots &&
           !may_be_in_heap(builder, access) &&
           uses_around(builder, access) == (USE_WRITES | access->size << USE_SIZE_SHIFT);
}

// Leaves in w1 the stored value, or a hash of it if it has more than 32 bits.
static void put_stored_value(Builder *builder, const KernelStep *store) {
    u32 bits = 8 * store->access.size / data_count(store);
    put(builder, "mov.b32 w1, 0;");
    for (u32 i = 0; i < data_count(store); i++) {
        const PtxOperand *element = data_element(store, i);
        u32 held = element->kind == PTX_OPERAND_REG ? register_bits(builder, element) : 0;
        if (held > 64 || (element->kind == PTX_OPERAND_F64 && bits != 64))
            refuse(builder, "stores a value that cannot be compared");
        else if (!held)
            put(builder, "mov.b64 d1, %" PRId64 ";", (i64)element->value);
        else if (held == 64)
            put(builder, "mov.b64 d1, r%u;", element->index);
        else
            put(builder, "{ .reg .b%u raw; mov.b%u raw, r%u; cvt.u64.u%u d1, raw; }", held, held,
                element->index, held);
        if (bits < 64) put(builder, "bfe.u64 d1, d1, 0, %u;", bits);
        put(builder, "mov.b64 {w0, w2}, d1; mad.lo.s32 w1, w1, %u, w0;",
            store->access.size > 4 ? HASH_FACTOR : 1U << bits % 32);
        if (bits == 64) put(builder, "mad.lo.s32 w1, w1, %u, w2;", HASH_FACTOR);
    }
}

// The cell has the value in its low word. If any two stores of a launch differ, so do two that
// follow each other there.
static void compare_in_cell(Builder *builder, const SpaceAccess *in_space) {
    put_stored_value(builder, in_space->step);
    PUT_WINDOW_LOAD(builder, in_space->window, "d0", cells);
    put(builder, "setp.ne.and.u64 p0, d0, 0, ok%u;", in_space->leader);
    put(builder, "add.s64 d1, o%u, %" PRId64 "; shr.u64 d1, d1, %u; mad.lo.s64 d0, d1, %d, d0;",
        in_space->leader, in_space->delta, lowest_bit(in_space->access->size), RACE_CELL_BYTES);
    put(builder, "mov.b64 d2, {w1, stamp}; mov.b64 d1, 0; @p0 atom.global.exch.b64 d1, [d0], d2;");
    put(builder, "mov.b64 {w2, w0}, d1; setp.ne.u32 p1, w2, w1;");
    put(builder, "setp.ge.and.u32 p1, w0, first_stamp, p1; @p1 mov.b64 clash, d1;");
    put_suspicion(builder, SUSPECT_RACE, "p1");
}

void write_global_meeting(Builder *builder, const SpaceAccess *in_space) {
    const char *counted = put_tally(builder, in_space);
    bool may_compare = is_only_stored_to(builder, in_space->access);
    if (may_compare)
        builder->instrumented->checks_of_stores |= (CheckSet)1 << check_for(builder, SUSPECT_RACE);
    if (may_compare && builder->options.leniency & LENIENT_ON_STORES)
        compare_in_cell(builder, in_space);
    else
        enter_in_cells(builder, in_space);
    if (counted) put(builder, "%s:", counted);
}
