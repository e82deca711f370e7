// One stream of numbers from the seed.
#include "engine/cpu/schedule/chance.h"

#include "base/settings.h"

static u64 draws, victims;
static u32 longest_budget, reorder_odds;

u64 chance_below(u64 limit) { return hash_mix(hash_mix(0, settings()->seed), ++draws) % limit; }

void chance_begin_launch(void) {
    static const u32 budgets[] = {2, 8, 64, 4096}, odds[] = {2, 16, UINT32_MAX};
    longest_budget = budgets[chance_below(COUNT_OF(budgets))];
    reorder_odds = odds[chance_below(COUNT_OF(odds))];
    victims = chance_below(UINT64_MAX);
}

u32 chance_budget(void) { return 1 + (u32)chance_below(longest_budget); }

bool chance_reorders_lanes(void) { return !chance_below(reorder_odds); }

bool chance_starves(u64 name) { return hash_mix(victims, name) % 4 == 0 && chance_below(64); }

void chance_fill(void *bytes, size_t size) {
    u64 word = 0;
    for (size_t i = 0; i < size; i++, word >>= 8) {
        if (i % 8 == 0) word = chance_below(UINT64_MAX);
        ((u8 *)bytes)[i] = (u8)word;
    }
}
