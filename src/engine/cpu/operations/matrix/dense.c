// An element with any undefined bit is wholly undefined.
#include "engine/cpu/operations/matrix/dense.h"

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

void dense_from_registers(Dense *dense, const Warp *warp, const Fragment *fragment,
                          const Operand *words) {
    u32 bits = ptx_type_bits(fragment->type), kept = low_bits(MIN(bits, 32)), starts[WARP_SIZE];
    FOR_ALL_LANES (lane) starts[lane] = dense_at(dense, fragment->lanes[lane]);
    for (u32 e = 0; e < fragment->element_count; e++) {
        u32 word = e * bits / 32, shift = e * bits % 32,
            at = dense_at(dense, fragment->elements[e]);
        const u32 *low = lanes_source(&warp->lanes, words[word]);
        FOR_ALL_LANES (lane) dense->bits[at + starts[lane]] = low[lane] >> shift & kept;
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

void dense_to_registers(const Dense *dense, Warp *warp, const Fragment *fragment,
                        const Operand *words, u32 word_count) {
    u32 bits = ptx_type_bits(fragment->type), starts[WARP_SIZE];
    FOR_ALL_LANES (lane) starts[lane] = dense_at(dense, fragment->lanes[lane]);
    for (u32 word = 0; word < word_count; word++) {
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
        u32 *result = lanes_result(&warp->lanes, words[word]);
        FOR_EACH_LANE (lane, warp->lanes.active) result[lane] = values[lane];
        taint_put(warp, words[word], &taint);
    }
}

static Reference reference_to(const Site *site, Agent agent, const ElementRun *units, u32 count) {
    Reference reference = {.site = site, .lanes = low_bits(MIN(count, WARP_SIZE)), .agent = agent};
    FOR_EACH_LANE (lane, reference.lanes) reference.addresses[lane] = units[lane].address;
    return reference;
}

void dense_load(Dense *dense, Warp *warp, const Site *site, Agent agent, u32 bits,
                const ElementRun *units, u32 count) {
    u32 kept = low_bits(MIN(bits, 32));
    for (const ElementRun *end = units + count; units < end; units += WARP_SIZE) {
        Reference reference = reference_to(site, agent, units, (u32)(end - units));
        Cargo cargo;
        cargo_define(&cargo);
        transfer_load(warp, &reference, &cargo);
        for (u32 bit = 0, e = 0; bit < site->size * 8U; bit += bits, e++) {
            const Taint *taint = &cargo.undefined[bit / 32];
            FOR_EACH_LANE (lane, reference.lanes) {
                u32 at = units[lane].at + e * units[lane].step;
                dense->bits[at] = cargo.words[bit / 32][lane] >> bit % 32 & kept;
                if (bits == 64) dense->bits[at] |= (u64)cargo.words[bit / 32 + 1][lane] << 32;
                if (UNLIKELY(taint->lanes >> lane & 1) && taint->bits[lane] >> bit % 32 & kept)
                    dense_spoil(dense, at, taint->origins[lane]);
            }
        }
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
