// One stream of numbers from the seed.
#include "engine/cpu/schedule/chance.h"

#include "base/settings.h"

static u64 draws;

u64 chance_draws(void) { return draws; }

void chance_go_on_from(u64 earlier_draws) { draws = earlier_draws; }

u64 chance_below(u64 limit) { return hash_mix(hash_mix(0, settings()->seed), ++draws) % limit; }

Temperament chance_temperament(void) {
    static const u32 budgets[] = {2, 8, 64, 4096}, odds[] = {2, 16, UINT32_MAX};
    Temperament drawn;
    drawn.longest_budget = budgets[chance_below(COUNT_OF(budgets))];
    drawn.reorder_odds = odds[chance_below(COUNT_OF(odds))];
    drawn.victims = chance_below(UINT64_MAX);
    return drawn;
}

void chance_fill(void *bytes, size_t size) {
    u64 word = 0;
    for (size_t i = 0; i < size; i++, word >>= 8) {
        if (i % 8 == 0) word = chance_below(UINT64_MAX);
        ((u8 *)bytes)[i] = (u8)word;
    }
}
