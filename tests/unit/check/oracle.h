// The plainest race detector: a vector clock for each thread, and every access kept.
#pragma once
#include "base/base.h"

enum {
    BLOCKS = 2,
    WARPS = 2,
    BLOCK_THREADS = WARPS * 32,
    THREADS = BLOCKS * BLOCK_THREADS,
    FLAGS = 2,
    BYTES = 22 << 10
};

typedef enum Deed { DEED_READ, DEED_WRITE, DEED_ATOMIC } Deed;

// By some lanes of the warp that starts at thread `first`.
typedef struct Step {
    u32 first, lanes, size;
    Deed deed;
    u32 offsets[32];
} Step;

void oracle_reset(void);
bool oracle_races(const Step *step);
void oracle_access(const Step *step);
void oracle_barrier(u32 block);
void oracle_sync(u32 first, u32 lanes);
void oracle_fence(u32 first, u32 lanes);
void oracle_exchange(u32 number, u32 flag, bool acquires, bool releases);
