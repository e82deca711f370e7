// The choices of a seeded run, which has one worker. Each launch draws its own temperament.
#pragma once
#include "base/base.h"

typedef struct Temperament {
    u32 longest_budget, reorder_odds;
    u64 victims;
} Temperament;

Temperament chance_temperament(void);
u64 chance_below(u64 limit);

// Instructions that a warp runs before another may.
static inline u32 chance_budget(const Temperament *temperament) {
    return 1 + (u32)chance_below(temperament->longest_budget);
}
static inline bool chance_reorders_lanes(const Temperament *temperament) {
    return !chance_below(temperament->reorder_odds);
}
// Whether a block or a warp, named by any number, should wait while others can run.
static inline bool chance_starves(const Temperament *temperament, u64 name) {
    return hash_mix(temperament->victims, name) % 4 == 0 && chance_below(64);
}
void chance_fill(void *bytes, size_t size);

// How many numbers have been drawn. A replay goes on from there.
u64 chance_draws(void);
void chance_go_on_from(u64 earlier_draws);
