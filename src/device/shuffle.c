#include "device/shuffle.h"

u64 shuffle_pick(u64 count) {
    static u64 picks;
    if (!settings()->seeded || count < 2) return 0;
    return hash_mix(hash_mix(0, settings()->seed), ++picks) % count;
}
