// Where the lanes of an access lie within one object, and vector moves between there and slots.
// For *.simd.c files. `size` is a constant in every call.
#pragma once
#include "engine/cpu/simd.h"
#include "engine/cpu/state.h"

#include <string.h>

typedef struct LaneAddresses {
    _Alignas(64) Slot offsets; // anything in inactive lanes
    u32 lanes;
    u32 first; // the offset of the first active lane
    Shape shape;
} LaneAddresses;

ALWAYS_INLINE u32 lanes_unlike(const u32 *slot, u32 value) {
    u32 lanes = 0;
    FOR_CHUNKS (c) lanes |= chunk_equal(chunk_get(slot, c), splat(value), c);
    return ~lanes;
}

ALWAYS_INLINE u32 lanes_from(const u32 *slot, u32 least) {
    u32 lanes = 0;
    FOR_CHUNKS (c) lanes |= chunk_below(chunk_get(slot, c), splat(least), c);
    return ~lanes;
}

ALWAYS_INLINE bool is_one_run(u32 lanes) { return !((lanes + (lanes & -lanes)) & lanes); }

// The offsets are the addresses less `low`. False if some differ by other than multiples of `size`.
ALWAYS_INLINE bool lane_addresses_of(LaneAddresses *where, const u32 *addresses, u32 low, u32 lanes,
                                     u32 size) {
    u32 leader = lowest_bit(lanes), first = addresses[leader] - low, straight = 0, even = 0;
    where->lanes = lanes;
    where->first = first;
    FOR_CHUNKS (c) {
        Words offsets = chunk_get(addresses, c) - low;
        chunk_set(where->offsets, c, offsets);
        straight |= chunk_equal(offsets, chunk_lane_numbers(c) * size + (first - leader * size), c);
    }
    where->shape = SHAPE_LINEAR;
    if (LIKELY(!(lanes & ~straight))) return true;
    where->shape = SHAPE_UNIFORM;
    if (!(lanes_unlike(where->offsets, first) & lanes)) return true;
    where->shape = SHAPE_ANY;
    FOR_CHUNKS (c)
        even |= chunk_equal((chunk_get(where->offsets, c) ^ first) & (size - 1), splat(0), c);
    return !(lanes & ~even);
}

// Of a regular shape: the offset of the last active lane.
ALWAYS_INLINE u32 lane_addresses_last(const LaneAddresses *where, u32 size) {
    u32 steps = highest_bit(where->lanes) - lowest_bit(where->lanes);
    return where->first + (where->shape == SHAPE_LINEAR ? steps * size : 0);
}

// The offsets at which `size` bytes fit into so many are below this.
ALWAYS_INLINE u32 limit_for(u32 bytes, u32 size) { return bytes < size ? 0 : bytes - size + 1; }

// Whether every offset is below `limit`, which is at most 2^31.
ALWAYS_INLINE bool lane_addresses_below(const LaneAddresses *where, u32 limit, u32 size) {
    if (where->shape != SHAPE_ANY)
        return where->first < limit && lane_addresses_last(where, size) < limit;
    return !(lanes_from(where->offsets, limit) & where->lanes);
}

ALWAYS_INLINE u32 word_at(const u8 *from, u32 size) {
    u32 word = 0;
    memcpy(&word, from, MIN(size, 4));
    return word;
}

#define FOR_WORDS(i, size) _Pragma("GCC unroll 4") for (u32 i = 0; (i)*4 < (size); (i)++)

typedef u8 ChunkBytes __attribute__((vector_size(CHUNK_LANES), aligned(1), may_alias));
typedef u16 ChunkHalves __attribute__((vector_size(CHUNK_LANES * 2), aligned(1), may_alias));

// Word i of each lane, for one chunk, where the lanes are adjacent from lane 0 at `from`.
ALWAYS_INLINE Words chunk_adjacent(const u8 *from, u32 c, u32 i, u32 size) {
    if (size == 4) return chunk_get(from, c);
#if defined(__AVX512F__)
    if (size == 1) return (Words)_mm512_cvtepu8_epi32((__m128i)((const ChunkBytes *)from)[c]);
    if (size == 2) return (Words)_mm512_cvtepu16_epi32((__m256i)((const ChunkHalves *)from)[c]);
    __m512i order = (__m512i)(chunk_lane_numbers(0) * (size / 4) + i);
    const Words *in = (const Words *)from + c * size / 4;
    Words low = (Words)_mm512_permutex2var_epi32((__m512i)in[0], order, (__m512i)in[1]);
    if (size == 8) return low;
    return chunk_select(0xff, 0, low,
                        (Words)_mm512_permutex2var_epi32((__m512i)in[2], order, (__m512i)in[3]));
#else
    if (size == 1) return __builtin_convertvector(((const ChunkBytes *)from)[c], Words);
    if (size == 2) return __builtin_convertvector(((const ChunkHalves *)from)[c], Words);
    Words words;
    for (u32 j = 0; j < CHUNK_LANES; j++)
        words[j] = word_at(from + (c * CHUNK_LANES + j) * size + i * 4, 4);
    return words;
#endif
}

// A chunk of lanes that lie `stride` bytes apart. Building it in a register spares the next
// instruction a wait for as many small stores.
ALWAYS_INLINE Words chunk_strided(const u8 *from, size_t stride, u32 size) {
    Words words;
#pragma GCC unroll 16
    for (u32 j = 0; j < CHUNK_LANES; j++) words[j] = word_at(from + j * stride, size);
    return words;
}

ALWAYS_INLINE Words chunk_gathered(const u8 *from, const u32 *offsets, u32 size) {
    Words words;
#pragma GCC unroll 16
    for (u32 j = 0; j < CHUNK_LANES; j++) words[j] = word_at(from + offsets[j], size);
    return words;
}

// Fetches words with loads and permutations, if the lanes lie close after the first. 128 bytes
// from each lane's offset must exist.
ALWAYS_INLINE bool fetch_near(const u8 *data, const Words *offsets, u32 first, u32 lanes,
                              u32 *out) {
#if defined(__AVX512F__)
    u32 near = 0;
    FOR_CHUNKS (c) near |= chunk_below(offsets[c] - first, splat(SLOT_BYTES), c);
    if (lanes & ~near) return false;
    __m512i low = (__m512i)chunk_get(data + first, 0), high = (__m512i)chunk_get(data + first, 1);
    FOR_CHUNKS (c)
        chunk_put(
            out, c, lanes,
            (Words)_mm512_permutex2var_epi32(low, (__m512i)((offsets[c] - first) >> 2), high));
    return true;
#elif defined(__AVX2__)
    Words steps[CHUNKS], any = {0};
    (void)first; // each chunk has its own
    FOR_CHUNKS (c) any |= steps[c] = (offsets[c] - offsets[c][0]) >> 2;
    if (lanes != ALL_LANES || !chunk_is_zero(any >> 3)) return false;
    FOR_CHUNKS (c)
        chunk_set(out, c,
                  (Words)_mm256_permutevar8x32_epi32((__m256i)chunk_get(data + offsets[c][0], 0),
                                                     (__m256i)steps[c]));
    return true;
#else
    (void)data, (void)offsets, (void)first, (void)lanes, (void)out;
    return false;
#endif
}

// Whether a chunk's lanes have adjacent elements, as a row of a tile has.
ALWAYS_INLINE bool chunk_is_row(const u32 *offsets, u32 size) {
    return chunk_is_zero(chunk_get(offsets, 0) ^ (chunk_lane_numbers(0) * size + offsets[0]));
}

// Every lane has an offset, which for the idle ones may be that of another.
ALWAYS_INLINE void fetch_chunks(const u8 *data, const u32 *offsets, u32 lanes, u32 size,
                                u32 *const *out) {
    // Left to itself, the compiler would take the offsets out of their vectors one by one.
    __asm__("" : "+r"(offsets) : : "memory");
    for (u32 c = 0; c < CHUNKS; c++, offsets += CHUNK_LANES) {
        if (chunk_is_row(offsets, size))
            FOR_WORDS (i, size)
                chunk_put(out[i], c, lanes, chunk_adjacent(data + offsets[0], 0, i, size));
        else
            FOR_WORDS (i, size)
                chunk_put(out[i], c, lanes, chunk_gathered(data + i * 4, offsets, size));
    }
}

// With many lanes it is quicker to let the idle ones repeat the first than to skip them.
ALWAYS_INLINE void fetch_scattered(const u8 *data, const LaneAddresses *where, u32 size,
                                   u32 *const *out) {
    enum { FEW_LANES = 8 };
    u32 lanes = where->lanes;
    if (count_bits(lanes) <= FEW_LANES) {
        FOR_EACH_LANE (lane, lanes)
            FOR_WORDS (i, size) out[i][lane] = word_at(data + where->offsets[lane] + i * 4, size);
        return;
    }
    _Alignas(64) Slot own;
    if (lanes != ALL_LANES)
        FOR_CHUNKS (c)
            chunk_set(own, c,
                      chunk_select(lanes, c, chunk_get(where->offsets, c), splat(where->first)));
    fetch_chunks(data, lanes == ALL_LANES ? where->offsets : own, lanes, size, out);
}

// `readable` bytes from `data` exist.
ALWAYS_INLINE void lanes_fetch(const u8 *data, u32 readable, const LaneAddresses *where, u32 size,
                               u32 *const *out) {
    u32 lanes = where->lanes, lead = lowest_bit(lanes) * size, start = where->first - lead;
    if (where->shape == SHAPE_UNIFORM || !(lanes & (lanes - 1))) {
        FOR_WORDS (i, size) {
            Words value = (Words){0} + word_at(data + where->first + i * 4, size);
            FOR_CHUNKS (c) chunk_put(out[i], c, lanes, value);
        }
    } else if (where->shape == SHAPE_LINEAR &&
               (lanes == ALL_LANES ||
                (where->first >= lead && start + WARP_SIZE * size <= readable))) {
        FOR_WORDS (i, size)
            FOR_CHUNKS (c) chunk_put(out[i], c, lanes, chunk_adjacent(data + start, c, i, size));
    } else if (size != 4 || !lane_addresses_below(where, limit_for(readable, SLOT_BYTES), size) ||
               !fetch_near(data, (const Words *)where->offsets, where->first, lanes, out[0])) {
        fetch_scattered(data, where, size, out);
    }
}

// Stores a chunk's lanes side by side.
ALWAYS_INLINE void deposit_row(u8 *to, u32 c, u32 size, const u32 *const *in) {
    u32 words[CHUNK_LANES * MOST_ACCESS_WORDS];
    if (size == 1) {
        *(ChunkBytes *)to = __builtin_convertvector(chunk_get(in[0], c), ChunkBytes);
    } else if (size == 2) {
        *(ChunkHalves *)to = __builtin_convertvector(chunk_get(in[0], c), ChunkHalves);
    } else {
        for (u32 j = 0; j < CHUNK_LANES; j++)
            FOR_WORDS (i, size) words[j * (size / 4) + i] = in[i][c * CHUNK_LANES + j];
        memcpy(to, words, CHUNK_LANES * size);
    }
}

// Writes only the bytes of `lanes`.
ALWAYS_INLINE void lanes_deposit(u8 *data, const u32 *offsets, Shape shape, u32 lanes, u32 size,
                                 const u32 *const *in) {
    if (shape == SHAPE_LINEAR && size == 4) {
        u8 *start = data + offsets[lowest_bit(lanes)] - lowest_bit(lanes) * 4;
        if (lanes == ALL_LANES) {
            FOR_CHUNKS (c) chunk_set(start, c, chunk_get(in[0], c));
            return;
        }
#if defined(__AVX512F__)
        FOR_CHUNKS (c)
            _mm512_mask_storeu_epi32(start + c * 64, (__mmask16)(lanes >> c * 16),
                                     (__m512i)chunk_get(in[0], c));
        return;
#endif
    }
    for (u32 c = 0; c < CHUNKS; c++) {
        u32 whole = low_bits(CHUNK_LANES) << c * CHUNK_LANES;
        if ((lanes & whole) == whole && chunk_is_row(offsets + c * CHUNK_LANES, size))
            deposit_row(data + offsets[c * CHUNK_LANES], c, size, in);
        else
            FOR_EACH_LANE (lane, lanes & whole)
                FOR_WORDS (i, size)
                    memcpy(data + offsets[lane] + i * 4, &in[i][lane], MIN(size, 4));
    }
}
