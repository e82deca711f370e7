#include "oracle.h"

#include "base/vec.h"

#include <string.h>

typedef u32 Vector[THREADS];

typedef struct Thread {
    Vector follows, released, seen;
} Thread;

typedef struct Touch {
    u32 thread, time;
    Deed deed;
} Touch;

static Thread threads[THREADS];
static Vector flags[FLAGS];
static VEC(Touch) bytes[BYTES];

static void join(Vector into, const Vector other) {
    for (u32 i = 0; i < THREADS; i++) into[i] = MAX(into[i], other[i]);
}

void oracle_reset(void) {
    memset(threads, 0, sizeof threads);
    memset(flags, 0, sizeof flags);
    for (u32 i = 0; i < BYTES; i++) bytes[i].count = 0;
    for (u32 i = 0; i < THREADS; i++) threads[i].follows[i] = 1;
}

static bool conflict(Deed a, Deed b) { return a != b || a == DEED_WRITE; }

bool oracle_races(const Step *step) {
    FOR_EACH_BIT (lane, step->lanes) {
        const u32 *follows = threads[step->first + lane].follows;
        for (u32 i = 0; i < step->size; i++)
            VEC_EACH (past, &bytes[step->offsets[lane] + i])
                if (conflict(past->deed, step->deed) && follows[past->thread] < past->time)
                    return true;
        FOR_EACH_BIT (other, step->lanes & low_bits(lane))
            if (step->deed == DEED_WRITE && step->offsets[other] == step->offsets[lane])
                return true;
    }
    return false;
}

void oracle_access(const Step *step) {
    FOR_EACH_BIT (lane, step->lanes) {
        u32 thread = step->first + lane;
        for (u32 i = 0; i < step->size; i++)
            VEC_PUSH(&bytes[step->offsets[lane] + i],
                     (Touch){thread, threads[thread].follows[thread], step->deed});
    }
}

static void meet(u32 first, u64 members) {
    Thread all = {0};
    for (u32 i = 0; i < 64; i++) {
        if (!(members >> i & 1)) continue;
        join(all.follows, threads[first + i].follows);
        join(all.released, threads[first + i].released);
        join(all.seen, threads[first + i].seen);
    }
    for (u32 i = 0; i < 64; i++) {
        if (!(members >> i & 1)) continue;
        threads[first + i] = all;
        threads[first + i].follows[first + i]++;
    }
}

void oracle_barrier(u32 block) { meet(block * BLOCK_THREADS, UINT64_MAX); }
void oracle_sync(u32 first, u32 lanes) { meet(first, lanes); }

void oracle_fence(u32 first, u32 lanes) {
    FOR_EACH_BIT (lane, lanes) {
        Thread *thread = &threads[first + lane];
        join(thread->follows, thread->seen);
        join(thread->released, thread->follows);
        thread->follows[first + lane]++;
    }
}

void oracle_exchange(u32 number, u32 flag, bool acquires, bool releases) {
    Thread *thread = &threads[number];
    join(acquires ? thread->follows : thread->seen, flags[flag]);
    join(flags[flag], releases ? thread->follows : thread->released);
    thread->follows[number]++;
}
