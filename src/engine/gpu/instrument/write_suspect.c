// Writes how a thread remembers the checks that it has failed, and how it reports them.
#include "engine/gpu/instrument/builder.h"

enum { WORDS = MOST_CHECKS / 32 };

u32 check_for(Builder *builder, Suspicion suspicion) {
    u64 key = hash_mix(suspicion, (uintptr_t)builder->place);
    u32 known = (u32)(uintptr_t)map_get(&builder->check_numbers, key);
    if (known) return known - 1;
    if (SUSPICION_COUNT + builder->check_count == MOST_CHECKS) return suspicion;
    u32 check = SUSPICION_COUNT + builder->check_count++;
    map_put(&builder->check_numbers, key, memory_pointer(check + 1));
    builder->instrumented->checks_of[suspicion] |= (CheckSet)1 << check;
    builder->instrumented->check_places[check] = builder->place;
    return check;
}

static void put_failure(Builder *builder, u32 check, const char *predicate) {
    put(builder, "%sor.b32 why%u, why%u, %u;", text_of_guard(builder, predicate), check / 32,
        check / 32, 1U << check % 32);
}

void put_suspicion(Builder *builder, Suspicion suspicion, const char *predicate) {
    put_failure(builder, check_for(builder, suspicion), predicate);
}

void put_stop(Builder *builder, const char *predicate) {
    const char *guard = text_of_guard(builder, predicate);
    put(builder, "add.s32 w0, block, 1; %sst.volatile.global.u32 [verdict+%zu], w0;", guard,
        offsetof(BatchVerdict, suspects[SUSPECT_STOP]));
    put(builder,
        "%sred.global.max.u32 [verdict], number; %sst.volatile.global.u32 [verdict+%zu], 1;", guard,
        guard, offsetof(BatchVerdict, alarm));
}

void put_give_up(Builder *builder, const char *predicate) {
    const char *label = new_label(builder);
    if (predicate) put(builder, "@!%s bra %s;", predicate, label);
    put_stop(builder, NULL);
    write_cluster_exit(builder);
    put(builder, "exit; %s:", label);
}

// Leaves in w0 to w3 the failed checks that are not muted, and in w4 whether one is not quiet.
static void put_unmuted(Builder *builder) {
    put_failure(builder, SUSPECT_UNWRITTEN, "poisoned");
    put_failure(builder, SUSPECT_ODD_NUMBER, "odd");
    put(builder, "mov.u32 w4, 0;");
    for (u32 i = 0; i < WORDS; i++) {
        put_table_load(builder, "w5", offsetof(Table, muted) + 4 * i, 4);
        put(builder, "not.b32 w5, w5; and.b32 w%u, why%u, w5;", i, i);
        put_table_load(builder, "w5", offsetof(Table, quiet) + 4 * i, 4);
        put(builder, "not.b32 w5, w5; and.b32 w5, w5, w%u; or.b32 w4, w4, w5;", i);
    }
}

void put_alarm_test(Builder *builder) {
    put_unmuted(builder);
    put(builder,
        "ld.volatile.global.u32 w0, [verdict+%zu]; or.b32 w0, w0, w4; setp.ne.u32 p0, w0, 0;",
        offsetof(BatchVerdict, alarm));
}

void write_exit(Builder *builder) {
    if (gathers_lanes(builder)) {
        put(builder, "shl.b32 w0, 1, lane; not.b32 w0, w0; mad.lo.s32 w1, lane, 4, warp_control;");
        put(builder, "st.volatile.shared.b32 [w1], w0;");
    }
    write_tally_exit(builder);
    put_unmuted(builder);
    put(builder, "or.b32 w5, w0, w1; or.b32 w5, w5, w2; or.b32 w5, w5, w3; setp.ne.u32 p0, w5, 0;");
    put(builder, "@p0 call report, (verdict, number, block, clash, w0, w1, w2, w3, w4);");
    write_cluster_exit(builder);
    put(builder, "exit;");
}
