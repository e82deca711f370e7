// Relaxed atomics on one allocation whose results are not used, in a kernel that orders nothing by
// fences: sums into bins and counters.
#include "engine/cpu/access/combine.h"
#include "engine/cpu/access/fast_global.h"
#include "finding/progress.h"

// From the first lane that may make a float that is not finite, all are left to the general path.
typedef struct Reduction {
    Update update;
    u32 left;
} Reduction;

static void perform_reduction(const RaceAccess *access, u32 lanes) {
    Reduction *reduction = access->context;
    reduction->left |= reduction->left ? lanes : combine_lanes(&reduction->update, lanes);
}

static const Insn *finish_generally(Lanes *lanes, const Insn *insn, u32 left) {
    u32 active = lanes->active;
    lanes->active = left;
    const Insn *next = run_access(lanes, insn);
    lanes->active = active;
    return next;
}

ALWAYS_INLINE bool is_settled(const Run *run, const CachedSite *state, const LaneAddresses *where) {
    u32 outside = lanes_from(where->offsets, state->settled_end) |
                  ~lanes_from(where->offsets, state->settled_first);
    return !(outside & where->lanes) &&
           state->unsettlings == __atomic_load_n(&run->detector.unsettlings, __ATOMIC_RELAXED);
}

// Now and then, looks whether all between the lanes has become settled, as a few busy bins soon do.
static void look_for_settled(const Run *run, CachedSite *state, const Shadow *shadow,
                             const RaceAccess *access) {
    enum { CHECKS_PER_LOOK = 8, WIDEST = 64 * LINE_BYTES };
    if (!shadow->spills->has_settled || ++state->checks % CHECKS_PER_LOOK) return;
    u32 first = UINT32_MAX, end = 0,
        unsettlings = __atomic_load_n(&run->detector.unsettlings, __ATOMIC_ACQUIRE);
    FOR_EACH_LANE (lane, access->lanes) {
        first = MIN(first, access->offsets[lane]);
        end = MAX(end, access->offsets[lane] + access->size);
    }
    if (end - first > WIDEST ||
        !race_updates_are_settled(shadow, access->base + first, access->base + end))
        return;
    bool joins = unsettlings == state->unsettlings && first < state->settled_end &&
                 end > state->settled_first;
    state->settled_first = joins ? MIN(first, state->settled_first) : first;
    state->settled_end = joins ? MAX(end, state->settled_end) : end;
    state->unsettlings = unsettlings;
}

ALWAYS_INLINE const Insn *reduce(Lanes *lanes, const Insn *insn, u32 size) {
    Warp *warp = warp_of(lanes);
    const Site *site = insn->detail;
    const Run *run = warp->run;
    const u32 *lows = lanes_source(lanes, insn->arg[0]), *highs = lanes_source(lanes, insn->arg[1]);
    u32 leader = lowest_bit(lanes->active), high = highs[leader];
    CachedSite *state = &warp->worker->sites[site->number];
    if (run->detector.far_hand_offs || run->workspace || high > WINDOW_NAME_MASK ||
        lanes_unlike(highs, high) & lanes->active)
        return run_access(lanes, insn);
    if (UNLIKELY(high != state->high || lows[leader] - state->low >= state->limit ||
                 state->context != warp->context)) {
        if (!site_cache_open(warp, site, TOUCH_ATOMIC, (u64)high << 32 | lows[leader]))
            return run_access(lanes, insn);
        if (site->combine == COMBINE_ADD && ptx_type_is_float(site->type))
            progress_float_atomics_used();
    }
    Allocation *allocation = state->allocation;
    LaneAddresses where;
    if (UNLIKELY(!lane_addresses_of(&where, lows, state->low, lanes->active, size) ||
                 where.first % size || !lane_addresses_below(&where, state->limit, size) ||
                 (!__atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) &&
                  !global_defined(state, &where, size, false))))
        return run_access(lanes, insn);
    touch(warp, state, &where, size);
    Reduction reduction = {{.site = site,
                            .global = true,
                            .contended = allocation_is_contended(run, allocation),
                            .data = state->data,
                            .offsets = where.offsets},
                           0};
    FOR_WORDS (i, size) reduction.update.operands[i] = lanes_source(lanes, insn->arg[2 + i]);
    if (state->races && !is_settled(run, state, &where)) {
        Shadow shadow = allocation_shadow(warp, allocation);
        RaceAccess access =
            race_access(warp, site, &where, ACTION_ADD, size, ATOMIC_UPDATE, NULL, NULL);
        access.perform = perform_reduction;
        access.context = &reduction;
        place_access(&access, state);
        race_check(&shadow, &access);
        look_for_settled(run, state, &shadow, &access);
    } else {
        reduction.left = combine_lanes(&reduction.update, where.lanes);
    }
    return UNLIKELY(reduction.left) ? finish_generally(lanes, insn, reduction.left)
                                    : lanes_go(lanes, insn + 1);
}

static const Insn *reduce_2(Lanes *lanes, const Insn *insn) { return reduce(lanes, insn, 2); }
static const Insn *reduce_4(Lanes *lanes, const Insn *insn) { return reduce(lanes, insn, 4); }
static const Insn *reduce_8(Lanes *lanes, const Insn *insn) { return reduce(lanes, insn, 8); }

Handler SIMD_NAME(fast_atomic)(const Insn *insn) {
    const Site *site = insn->detail;
    if (insn->result_count || site->combine >= COMBINE_EXCHANGE || site->scope != SCOPE_DEVICE ||
        site->semantics != SEMANTICS_RELAXED || site->proxy != PROXY_GENERIC)
        return NULL;
    return site->size == 2   ? reduce_2
           : site->size == 4 ? reduce_4
           : site->size == 8 ? reduce_8
                             : NULL;
}
