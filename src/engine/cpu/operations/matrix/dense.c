// An element with any undefined bit is wholly undefined.
#include "engine/cpu/operations/matrix/dense.h"

#include "engine/cpu/operations/arith/format.h"
#include "engine/cpu/operations/matrix/dot.h"

#include <string.h>

void dense_spoil(Dense *dense, u32 at, Origin origin) {
    if (!dense->undefined) memset(dense->origins, 0, dense->count * sizeof(Origin));
    dense->undefined = true;
    dense->origins[at] = origin;
}

static void spoil_word(Taint *taint, u32 lane, u32 bits, Origin origin) {
    if (!(taint->lanes >> lane & 1)) taint->bits[lane] = 0;
    taint->lanes |= 1U << lane;
    taint->bits[lane] |= bits;
    taint->origins[lane] = origin;
}

// Each of the common widths of an element gets its own copy of a function, in which it is a
// constant.
#define BY_BITS(bits, function, ...)                                                               \
    ((bits) == 16   ? function(16, __VA_ARGS__)                                                    \
     : (bits) == 8  ? function(8, __VA_ARGS__)                                                     \
     : (bits) == 64 ? function(64, __VA_ARGS__)                                                    \
     : (bits) == 32 ? function(32, __VA_ARGS__)                                                    \
                    : function(bits, __VA_ARGS__))
#define EACH_LANE_UNROLLED(lane) _Pragma("GCC unroll 8") FOR_ALL_LANES (lane)

ALWAYS_INLINE void take_registers(u32 bits, Dense *dense, const Warp *warp,
                                  const Fragment *fragment, const Operand *words) {
    u32 kept = low_bits(MIN(bits, 32)), starts[WARP_SIZE];
    FOR_ALL_LANES (lane) starts[lane] = dense_at(dense, fragment->lanes[lane]);
    for (u32 e = 0; e < fragment->element_count; e++) {
        u32 word = e * bits / 32, shift = e * bits % 32,
            at = dense_at(dense, fragment->elements[e]);
        const u32 *low = lanes_source(&warp->lanes, words[word]);
        u64 *to = dense->bits + at;
        if (bits == 16)
            EACH_LANE_UNROLLED(lane) to[starts[lane]] = ((const u16 *)low + e % 2)[2 * lane];
        else
            EACH_LANE_UNROLLED(lane) to[starts[lane]] = low[lane] >> shift & kept;
        if (bits == 64)
            FOR_ALL_LANES (lane)
                dense->bits[at + starts[lane]] |=
                    (u64)lanes_source(&warp->lanes, words[word + 1])[lane] << 32;
        if (!taint_lanes(warp, words[word])) continue;
        Taint taint;
        taint_get(warp, words[word], &taint);
        FOR_EACH_LANE (lane, taint.lanes)
            if (taint.bits[lane] >> shift & kept)
                dense_spoil(dense, at + starts[lane], taint.origins[lane]);
    }
}

void dense_from_registers(Dense *dense, const Warp *warp, const Fragment *fragment,
                          const Operand *words) {
    u32 bits = ptx_type_bits(fragment->type);
    BY_BITS(bits, take_registers, dense, warp, fragment, words);
}

// The words of a whole warp, where every element is defined and has 8 bits or more.
ALWAYS_INLINE void give_words(u32 bits, const Dense *dense, Warp *warp, const Fragment *fragment,
                              const Operand *words, u32 word_count) {
    u32 starts[WARP_SIZE], packed = MAX(32 / bits, 1);
    FOR_ALL_LANES (lane) starts[lane] = dense_at(dense, fragment->lanes[lane]);
    for (u32 word = 0, element = 0; word < word_count; word++) {
        const u64 *from[4];
        u32 *to = lanes_result(&warp->lanes, words[word]), half = bits == 64 ? word % 2 : 0;
        for (u32 i = 0; i < MIN(packed, 4); i++)
            from[i] = dense->bits + dense_at(dense, fragment->elements[element + i]);
        EACH_LANE_UNROLLED(lane) {
            u32 value = 0;
#pragma GCC unroll 4
            for (u32 i = 0; i < 4; i++)
                if (i < packed)
                    value |= ((const u32 *)&from[i][starts[lane]])[half] << i * bits % 32;
            to[lane] = value;
        }
        taint_clear(warp, words[word]);
        if (bits < 64 || half) element += packed;
        if (element == fragment->element_count) element = 0;
    }
}

void dense_to_registers(const Dense *dense, Warp *warp, const Fragment *fragment,
                        const Operand *words, u32 word_count) {
    u32 bits = ptx_type_bits(fragment->type), starts[WARP_SIZE];
    if (!dense->undefined && warp->lanes.active == ALL_LANES && bits >= 8 && !warp->run->plain) {
        BY_BITS(bits, give_words, dense, warp, fragment, words, word_count);
        return;
    }
    FOR_ALL_LANES (lane) starts[lane] = dense_at(dense, fragment->lanes[lane]);
    for (u32 word = 0; word < word_count; word++) {
        u32 *result = lanes_result(&warp->lanes, words[word]);
        Slot values = {0};
        Taint taint;
        taint.lanes = 0;
        for (u32 shift = 0; shift < 32; shift += bits) {
            u32 at = dense_at(
                dense, fragment->elements[(word * 32 + shift) / bits % fragment->element_count]);
            FOR_ALL_LANES (lane)
                values[lane] |= (u32)(dense->bits[at + starts[lane]] >> word * 32 % bits) << shift;
            FOR_EACH_LANE (lane, dense->undefined ? ALL_LANES : 0)
                if (dense->origins[at + starts[lane]])
                    spoil_word(&taint, lane, low_bits(MIN(bits, 32)) << shift,
                               dense->origins[at + starts[lane]]);
        }
        FOR_EACH_LANE (lane, warp->lanes.active) result[lane] = values[lane];
        taint_put(warp, words[word], &taint);
    }
}

static Reference reference_to(const Site *site, Agent agent, const ElementRun *units, u32 count) {
    Reference reference = {.site = site, .lanes = low_bits(MIN(count, WARP_SIZE)), .agent = agent};
    if (agent_kind(agent) == AGENT_TENSOR) reference.issuer = (u8)(agent_queue(agent) + 1);
    FOR_EACH_LANE (lane, reference.lanes) reference.addresses[lane] = units[lane].address;
    return reference;
}

ALWAYS_INLINE void unload(u32 bits, Dense *dense, const Cargo *cargo, u32 size,
                          const ElementRun *units, u32 count) {
    u32 kept = low_bits(MIN(bits, 32)), elements = size * 8 / bits;
    for (u32 lane = 0; lane < count; lane++) {
        u64 *to = dense->bits + units[lane].at;
        size_t step = units[lane].step;
#pragma GCC unroll 8
        for (u32 e = 0; e < elements; e++, to += step) {
            *to = cargo->words[e * bits / 32][lane] >> e * bits % 32 & kept;
            if (bits == 64) *to |= (u64)cargo->words[e * 2 + 1][lane] << 32;
        }
    }
    for (u32 e = 0; e < elements; e++) {
        const Taint *taint = &cargo->undefined[e * bits / 32];
        FOR_EACH_LANE (lane, taint->lanes)
            if (taint->bits[lane] >> e * bits % 32 & kept)
                dense_spoil(dense, units[lane].at + e * units[lane].step, taint->origins[lane]);
    }
}

void dense_load(Dense *dense, Warp *warp, const Site *site, Agent agent, u32 bits,
                const ElementRun *units, u32 count) {
    for (u32 first = 0; first < count; first += WARP_SIZE) {
        u32 lanes = MIN(count - first, WARP_SIZE);
        Reference reference = reference_to(site, agent, units + first, lanes);
        Cargo cargo;
        cargo_define(&cargo);
        transfer_load(warp, &reference, &cargo);
        if (site->size == UNIT_BYTES)
            BY_BITS(bits, unload, dense, &cargo, UNIT_BYTES, units + first, lanes);
        else
            unload(bits, dense, &cargo, site->size, units + first, lanes);
    }
}

void dense_store(const Dense *dense, Warp *warp, const Site *site, u32 bits,
                 const ElementRun *units, u32 count) {
    for (const ElementRun *end = units + count; units < end; units += WARP_SIZE) {
        Reference reference = reference_to(site, AGENT_THREAD, units, (u32)(end - units));
        Cargo cargo;
        cargo_define(&cargo);
        memset(cargo.words, 0, sizeof cargo.words);
        for (u32 bit = 0; bit < site->size * 8U; bit += MIN(bits, 32)) {
            FOR_EACH_LANE (lane, reference.lanes) {
                u32 at = units[lane].at + bit / bits * units[lane].step;
                cargo.words[bit / 32][lane] |= (u32)(dense->bits[at] >> bit % bits) << bit % 32;
                if (dense->undefined && dense->origins[at])
                    spoil_word(&cargo.undefined[bit / 32], lane,
                               low_bits(MIN(bits, 32)) << bit % 32, dense->origins[at]);
            }
        }
        transfer_store(warp, &reference, &cargo);
    }
}

void dense_unpad(Dense *dense, u32 bits, const ElementRun *units, u32 count) {
    if (bits == 8) return;
    Origin any = 0;
    // Element e comes from bytes at or before its own, so the last goes first.
    for (const ElementRun *unit = units; unit < units + count; unit++) {
        for (u32 e = UNIT_BYTES; e-- > 0;) {
            u32 to = unit->at + e * unit->step, low = unit->at + e * bits / 8 * unit->step,
                high = unit->at + (e * bits + bits - 1) / 8 * unit->step;
            dense->bits[to] =
                (dense->bits[high] << 8 | dense->bits[low]) >> e * bits % 8 & low_bits(bits);
            if (dense->undefined)
                any |= dense->origins[to] = dense->origins[low] ?: dense->origins[high];
        }
    }
    dense->undefined = any;
}

void dense_to_e4m3(Dense *dense, PtxType type, bool in_middle) {
    static _Thread_local u8 tables[3][64];
    u8 *table = tables[type - PTX_E3M2];
    u32 mask = type == PTX_E2M1 ? 15 : 63;
    if (!table[mask])
        for (u32 i = 0; i <= mask; i++)
            table[i] = (u8)format_round(PTX_E4M3, format_value(type, i), ROUND_NEAREST);
    for (u64 *at = dense->bits; at < dense->bits + dense->count; at++)
        if (*at != ABSENT_ELEMENT) *at = table[*at >> 2 * in_middle & mask];
}
