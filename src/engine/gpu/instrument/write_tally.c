// Where only plain stores can meet, there is a race only if some unit is stored twice. So in place
// of the race cells, each store may leave a mark and be counted. If a launch leaves as many marks
// as it made stores, it has no such race. If not, the host runs it again with the cells.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

static bool is_countable(const StepAccess *access) {
    return has_one_root(access) && is_plain_store(access);
}

// The reads that only come before their thread's own store have been dropped by now.
void find_tallied_roots(Builder *builder) {
    u64 stored = 0, others = builder->options.aliased ? UINT64_MAX : 0;
    VEC_EACH (step, &builder->steps) {
        const StepAccess *access = &step->access;
        if (access->is_probe || step->kind == STEP_BULK)
            builder->probed_roots |= access->from.roots;
        if (step->kind != STEP_ACCESS || !access->may_race || !(access->spaces >> PTX_GLOBAL & 1))
            continue;
        if (is_countable(access))
            stored |= access->from.roots;
        else
            others |= access->from.loaded || !access->from.roots ? UINT64_MAX : access->from.roots;
    }
    builder->instrumented->tallied_roots = stored & ~others;
}

static void put_marks(Builder *builder, u32 leader, u32 count) {
    u32 bytes = MIN(count, 8);
    for (u32 at = 0; at < count; at += bytes)
        put(builder, "@ok%u st.global.u%u [d0+%u], %" PRIu64 ";", leader, 8 * bytes, at,
            UINT64_C(0x0101010101010101) >> (64 - 8 * bytes));
}

const char *put_tally(Builder *builder, const SpaceAccess *in_space) {
    const StepAccess *access = in_space->access;
    if (!(access->from.roots & builder->instrumented->tallied_roots)) return NULL;
    const char *cells = new_label(builder), *done = new_label(builder);
    u32 shift = uses_unit_shift(uses_around(builder, access));
    PUT_WINDOW_LOAD(builder, in_space->window, "w0", marks_at);
    PUT_TABLE_LOAD(builder, "d0", counters);
    put(builder, "setp.eq.u32 p0, w0, 0; @p0 bra %s; mad.wide.u32 d0, w0, %d, d0;", cells,
        TALLY_BYTES);
    put(builder, "add.s64 d1, o%u, %" PRId64 "; shr.u64 d1, d1, %u; add.s64 d0, d0, d1;",
        in_space->leader, in_space->delta, shift);
    put_marks(builder, in_space->leader, access->size >> shift);
    put(builder, "@ok%u add.s64 stored, stored, %u; bra %s; %s:", in_space->leader,
        access->size >> shift, done, cells);
    return done;
}

// Lanes that leave together with the same count add it up once.
void write_tally_exit(Builder *builder) {
    if (!builder->instrumented->tallied_roots) return;
    put(builder, "activemask.b32 w0; match.any.sync.b64 w0, stored, w0; bfind.u32 w1, w0;");
    put(builder, "setp.eq.u32 p0, w1, lane; setp.ne.and.u64 p0, stored, 0, p0;");
    put(builder, "popc.b32 w0, w0; cvt.u64.u32 d1, w0; mul.lo.s64 d1, d1, stored;");
    PUT_TABLE_LOAD(builder, "d0", counters);
    put(builder, "and.b32 w0, block, %d; mad.wide.u32 d0, w0, %d, d0;", TALLY_THREADS - 1,
        TALLY_COUNTER_BYTES);
    put(builder, "@p0 red.global.add.u64 [d0], d1;");
}
