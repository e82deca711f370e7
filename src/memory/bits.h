// Ranges of bits in an array of 64-bit words.
#pragma once
#include "base/base.h"

typedef struct Range {
    u64 begin, end;
} Range;

// The bits of word number `word` that lie in [begin, end), which must reach into that word.
static inline u64 bits_mask(u64 word, u64 begin, u64 end) {
    u64 mask = ~UINT64_C(0);
    if (begin > word * 64) mask <<= begin % 64;
    if (end < word * 64 + 64) mask &= (UINT64_C(1) << end % 64) - 1;
    return mask;
}

static inline size_t bits_bytes(u64 count) { return (count + 63) / 64 * sizeof(u64); }

static inline void bits_set(u64 *bits, u64 begin, u64 end) {
    for (u64 word = begin / 64; word * 64 < end; word++) bits[word] |= bits_mask(word, begin, end);
}

// Returns how many were set.
static inline u64 bits_clear(u64 *bits, u64 begin, u64 end) {
    u64 count = 0;
    for (u64 word = begin / 64; word * 64 < end; word++) {
        u64 mask = bits_mask(word, begin, end);
        count += (u64)__builtin_popcountll(bits[word] & mask);
        bits[word] &= ~mask;
    }
    return count;
}

// The first bit in [begin, end) with that value, or `end`.
static inline u64 bits_find(const u64 *bits, u64 begin, u64 end, bool value) {
    for (u64 word = begin / 64; word * 64 < end; word++) {
        u64 held = __atomic_load_n(&bits[word], __ATOMIC_RELAXED);
        u64 found = (value ? held : ~held) & bits_mask(word, begin, end);
        if (found) return word * 64 + (u64)__builtin_ctzll(found);
    }
    return end;
}
