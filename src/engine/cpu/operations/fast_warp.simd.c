// Moves, and the collectives of a warp whose lanes are all together and defined.
#include "engine/cpu/access/lane_addresses.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/fast.h"
#include "engine/cpu/operations/collective.h"
#include "engine/cpu/schedule/barrier.h"

static const Insn *run_move(Lanes *lanes, const Insn *insn) {
    const u32 *from = lanes_source(lanes, insn->arg[1]);
    u32 *to = lanes_result(lanes, insn->arg[0]), active = lanes->active;
    FOR_CHUNKS (c) chunk_put(to, c, active, chunk_get(from, c));
    return lanes_go(lanes, insn + 1);
}

// Whether the running lanes are just those that each of their masks names.
ALWAYS_INLINE bool all_here(Warp *warp, const Insn *insn) {
    const Operand *sources = sources_of(insn);
    const u32 *masks = lanes_source(&warp->lanes, sources[insn->source_count - 1]);
    u32 active = warp->lanes.active, mask = masks[lowest_bit(active)];
    if ((mask & warp->order->live) != active || lanes_unlike(masks, mask) & active) return false;
    if (LIKELY(!warp->tainted)) return true;
    for (u32 i = 0; i < insn->source_count; i++)
        if (taint_lanes(warp, sources[i])) return false;
    for (u32 i = 0; i < insn->result_count; i++) taint_clear(warp, insn->arg[i]);
    return true;
}

ALWAYS_INLINE const Insn *met(Warp *warp, const Insn *insn) {
    if (warp->run->races) warp_order_meet(warp->order, warp->lanes.active);
    return lanes_go(&warp->lanes, insn + 1);
}

static const Insn *run_warp_sync(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    if (!all_here(warp, insn)) return run_collective(lanes, insn);
    if (warp->run->races) warp_order_sync(warp->order, lanes->active);
    return lanes_go(&warp->lanes, insn + 1);
}

static const Insn *run_meet(Lanes *lanes, const Insn *insn) {
    return all_here(warp_of(lanes), insn) ? met(warp_of(lanes), insn) : run_collective(lanes, insn);
}

ALWAYS_INLINE Words permute(const u32 *values, Words from) {
#if defined(__AVX512F__)
    return (Words)_mm512_permutex2var_epi32((__m512i)chunk_get(values, 0), (__m512i)from,
                                            (__m512i)chunk_get(values, 1));
#else
    Words words;
    for (u32 i = 0; i < CHUNK_LANES; i++) words[i] = values[from[i]];
    return words;
#endif
}

static const Insn *run_shuffle(Lanes *lanes, const Insn *insn) {
    if (!all_here(warp_of(lanes), insn)) return run_collective(lanes, insn);
    const u32 *values = lanes_source(lanes, insn->arg[2]);
    Words moved[CHUNKS];
    u32 valid = 0, absent = 0, active = lanes->active;
    FOR_CHUNKS (c) {
        Words lane = chunk_lane_numbers(c),
              b = chunk_get(lanes_source(lanes, insn->arg[3]), c) & 31;
        Words limits = chunk_get(lanes_source(lanes, insn->arg[4]), c), segment = limits >> 8 & 31;
        Ints bound = (Ints)((lane & segment) | (limits & 31 & ~segment));
        Words from = insn->mode == SHUFFLE_UP     ? lane - b
                     : insn->mode == SHUFFLE_DOWN ? lane + b
                     : insn->mode == SHUFFLE_XOR  ? lane ^ b
                                                  : (lane & segment) | (b & ~segment);
        valid |=
            chunk_mask(insn->mode == SHUFFLE_UP ? (Ints)from >= bound : (Ints)from <= bound, c);
        from = chunk_select(valid, c, from, lane);
        if (active != ALL_LANES) absent |= chunk_mask((((Words){0} + active) >> from & 1) == 0, c);
        moved[c] = permute(values, from);
    }
    if (absent & active) return run_collective(lanes, insn);
    FOR_CHUNKS (c) chunk_put(lanes_result(lanes, insn->arg[0]), c, active, moved[c]);
    lanes_set_predicate(lanes, insn->arg[1], valid);
    return met(warp_of(lanes), insn);
}

static const Insn *run_vote(Lanes *lanes, const Insn *insn) {
    if (!all_here(warp_of(lanes), insn)) return run_collective(lanes, insn);
    u32 active = lanes->active, yes = lanes_predicate(lanes, insn->arg[1]) & active;
    if (insn->mode == VOTE_BALLOT) {
        FOR_CHUNKS (c) chunk_put(lanes_result(lanes, insn->arg[0]), c, active, (Words){0} + yes);
    } else {
        bool truth =
            insn->mode == VOTE_ANY ? yes != 0 : yes == active || (insn->mode == VOTE_SAME && !yes);
        lanes_set_predicate(lanes, insn->arg[0], truth ? ALL_LANES : 0);
    }
    return met(warp_of(lanes), insn);
}

Handler SIMD_NAME(fast_warp)(const Insn *insn) {
    switch (insn->op) {
    case OP_MOVE: return run_move;
    case OP_BARRIER: return insn->mode & BARRIER_PLAIN ? run_block_barrier : NULL;
    case OP_WARP_SYNC: return run_warp_sync;
    case OP_MEET: return run_meet;
    case OP_SHUFFLE: return run_shuffle;
    case OP_VOTE: return run_vote;
    default: return NULL;
    }
}
