// Barriers, fences and the views that they pass on.
#include "check/race/happens.h"

#include "check/race/flags.h"

#include <stdlib.h>
#include <string.h>

enum { LANES = 32, WHOLE_WARP = LANES, WHOLE_BLOCK };

// What the lanes of a warp do not have in common.
struct LaneOrder {
    u32 viewing;     // lanes whose view may hold something
    u32 synced, met; // lanes whose rows below are in use
    View views[LANES];
    u32 fence_times[LEVEL_COUNT][LANES]; // a lane's own accesses before this are released
    u32 sync_times[LANES][LANES];        // [a][b]: lane a follows lane b up to this time
    u32 met_times[LANES], met_lanes[LANES];
};

enum { KEY_AGENT_SHIFT = 8, KEY_WARP_SHIFT = 24 };

static u64 key_of(u32 warp, Agent agent, u32 lane) {
    return (u64)warp << KEY_WARP_SHIFT | (u32)agent << KEY_AGENT_SHIFT | lane;
}

static u64 block_key(const Detector *detector, u32 warp) {
    return key_of(warp >> detector->warp_shift << detector->warp_shift, AGENT_THREAD, WHOLE_BLOCK);
}

static bool is_whole(const WarpOrder *warp_order, u32 lanes) {
    return !(warp_order->live & ~lanes);
}

static void view_join(View *into, const View *other) {
    for (u32 i = 0; i < VIEW_PARTS; i++)
        if (other->parts[i]) knowledge_join(&into->parts[i], other->parts[i]);
}

void view_copy(View *to, const View *from) {
    for (u32 i = 0; i < VIEW_PARTS; i++) knowledge_set(&to->parts[i], from->parts[i]);
}

void view_clear(View *view) {
    for (u32 i = 0; i < VIEW_PARTS; i++)
        if (view->parts[i]) knowledge_set(&view->parts[i], NULL);
}

static LaneOrder *lanes_of(WarpOrder *warp_order) {
    if (!warp_order->lanes) warp_order->lanes = xalloc(sizeof(LaneOrder));
    warp_order->detailed = true;
    return warp_order->lanes;
}

static View *lane_view(WarpOrder *warp_order, u32 lane) {
    warp_order->block->informed = true;
    lanes_of(warp_order)->viewing |= 1U << lane;
    return &warp_order->lanes->views[lane];
}

static u32 viewing(const WarpOrder *warp_order, u32 lanes) {
    return warp_order->detailed ? warp_order->lanes->viewing & lanes : 0;
}

static void clear_lanes(WarpOrder *warp_order) {
    LaneOrder *order = warp_order->lanes;
    if (!warp_order->detailed) return;
    FOR_EACH_BIT (lane, order->viewing) view_clear(&order->views[lane]);
    if (order->viewing) memset(order->fence_times, 0, sizeof order->fence_times);
    order->viewing = order->synced = order->met = 0;
    warp_order->detailed = false;
}

void block_order_end(BlockOrder *block_order) {
    for (u32 i = 0; i < block_order->warp_count; i++)
        if (UNLIKELY(block_order->warps[i].detailed)) clear_lanes(&block_order->warps[i]);
    if (!block_order->informed) return;
    for (u32 i = 0; i < block_order->warp_count; i++) {
        view_clear(&block_order->warps[i].view);
        memset(block_order->warps[i].answers, 0, sizeof block_order->warps[i].answers);
        knowledge_set(&block_order->warps[i].reads_published, NULL);
        knowledge_set(&block_order->warps[i].reads_learnt, NULL);
    }
    view_clear(&block_order->view);
    flags_free(&block_order->flags);
}

void block_order_free(BlockOrder *block_order) {
    for (u32 i = 0; i < block_order->warp_count; i++) free(block_order->warps[i].lanes);
}

static void add_lanes(Knowledge **into, const WarpOrder *warp_order, u32 lanes, Agent agent,
                      u32 time) {
    if (lanes == warp_order->members)
        knowledge_add(into, key_of(warp_order->number, agent, WHOLE_WARP), time);
    else
        FOR_EACH_BIT (lane, lanes)
            knowledge_add(into, key_of(warp_order->number, agent, lane), time);
}

// Lanes that fenced together are entered together.
static void add_fenced(Knowledge **into, const WarpOrder *warp_order, u32 lanes, Level level) {
    const u32 *times = warp_order->lanes->fence_times[level];
    while (lanes) {
        u32 time = times[lowest_bit(lanes)], together = 0;
        FOR_EACH_BIT (lane, lanes) together |= (u32)(times[lane] == time) << lane;
        if (time) add_lanes(into, warp_order, together, AGENT_THREAD, time);
        lanes &= ~together;
    }
}

static void gather_lanes(View *into, const WarpOrder *warp_order, u32 lanes) {
    if (!(lanes = viewing(warp_order, lanes))) return;
    const View *views = warp_order->lanes->views, *previous = NULL;
    FOR_EACH_BIT (lane, lanes) {
        if (!previous || memcmp(previous, &views[lane], sizeof(View)) != 0)
            view_join(into, &views[lane]);
        previous = &views[lane];
    }
    for (Level level = 0; level < LEVEL_COUNT; level++)
        add_fenced(&into->parts[VIEW_RELEASED + level], warp_order, lanes, level);
}

void block_order_gather_views(BlockOrder *block_order) {
    for (WarpOrder *warp_order = block_order->warps;
         warp_order < block_order->warps + block_order->warp_count; warp_order++) {
        view_join(&block_order->view, &warp_order->view);
        gather_lanes(&block_order->view, warp_order, warp_order->members);
        view_clear(&warp_order->view);
        clear_lanes(warp_order);
    }
}

static void sync_some(WarpOrder *warp_order, u32 lanes, u32 now) {
    LaneOrder *order = lanes_of(warp_order);
    u32 row[LANES] = {0};
    FOR_EACH_BIT (lane, lanes & order->synced)
        for (u32 i = 0; i < LANES; i++) row[i] = MAX(row[i], order->sync_times[lane][i]);
    FOR_EACH_BIT (lane, lanes) row[lane] = now;
    FOR_EACH_BIT (lane, lanes) memcpy(order->sync_times[lane], row, sizeof row);
    order->synced |= lanes;
    if (!viewing(warp_order, lanes)) return;
    View common = {0};
    gather_lanes(&common, warp_order, lanes);
    FOR_EACH_BIT (lane, lanes) view_copy(lane_view(warp_order, lane), &common);
    view_clear(&common);
}

void warp_order_sync(WarpOrder *warp_order, u32 lanes) {
    u32 now = warp_order_tick(warp_order);
    if (!is_whole(warp_order, lanes)) {
        sync_some(warp_order, lanes, now);
        return;
    }
    warp_order->sync_time = now;
    gather_lanes(&warp_order->view, warp_order, warp_order->members);
    clear_lanes(warp_order);
}

void warp_order_meet(WarpOrder *warp_order, u32 lanes) {
    u32 now = warp_order_tick(warp_order);
    if (is_whole(warp_order, lanes)) {
        warp_order->met_time = now;
        return;
    }
    LaneOrder *order = lanes_of(warp_order);
    order->met |= lanes;
    FOR_EACH_BIT (lane, lanes) {
        order->met_times[lane] = now;
        order->met_lanes[lane] = lanes;
    }
}

// What every lane of the warp follows.
static void add_common(Knowledge **into, const WarpOrder *warp_order) {
    const BlockOrder *block_order = warp_order->block;
    knowledge_join(into, block_order->view.parts[VIEW_ACQUIRED]);
    knowledge_join(into, warp_order->view.parts[VIEW_ACQUIRED]);
    knowledge_add(into, block_key(block_order->detector, warp_order->number),
                  block_order->barrier_time);
    if (warp_order->sync_time > block_order->barrier_time)
        add_lanes(into, warp_order, warp_order->members, AGENT_THREAD, warp_order->sync_time);
}

// What one lane follows beyond that, its own accesses aside.
static void add_private(Knowledge **into, const WarpOrder *warp_order, u32 lane) {
    if (!warp_order->detailed) return;
    knowledge_join(into, warp_order->lanes->views[lane].parts[VIEW_ACQUIRED]);
    if (!(warp_order->lanes->synced >> lane & 1)) return;
    for (u32 other = 0; other < LANES; other++) {
        u32 time = warp_order->lanes->sync_times[lane][other];
        if (time > warp_order->block->barrier_time)
            add_lanes(into, warp_order, 1U << other, AGENT_THREAD, time);
    }
}

void warp_order_learn(WarpOrder *warp_order, u32 lanes, u32 part, Knowledge *knowledge) {
    if (!knowledge) return;
    warp_order->block->informed = true;
    warp_order->block->released |= part >= VIEW_RELEASED;
    if (is_whole(warp_order, lanes))
        knowledge_join(&warp_order->view.parts[part], knowledge);
    else
        FOR_EACH_BIT (lane, lanes)
            knowledge_join(&lane_view(warp_order, lane)->parts[part], knowledge);
}

static void acquire_seen(WarpOrder *warp_order, u32 lanes, Level level) {
    for (u32 part = VIEW_SEEN; part <= VIEW_SEEN + level; part++) {
        warp_order_learn(warp_order, lanes, VIEW_ACQUIRED, warp_order->block->view.parts[part]);
        warp_order_learn(warp_order, lanes, VIEW_ACQUIRED, warp_order->view.parts[part]);
        FOR_EACH_BIT (lane, viewing(warp_order, lanes)) {
            View *view = &warp_order->lanes->views[lane];
            knowledge_join(&view->parts[VIEW_ACQUIRED], view->parts[part]);
            knowledge_set(&view->parts[part], NULL);
        }
    }
}

static bool level_is_used(const WarpOrder *warp_order, Level level) {
    return level != LEVEL_CLUSTER || warp_order->block->detector->cluster_size > 1;
}

void warp_order_fence(WarpOrder *warp_order, u32 lanes, Level level, bool acquires, bool releases) {
    warp_order->block->fenced_near |= level < LEVEL_DEVICE;
    if (acquires) acquire_seen(warp_order, lanes, level);
    if (!releases) return;
    warp_order->block->released = true;
    Knowledge *common = NULL, *own = NULL;
    u32 now = warp_order_tick(warp_order);
    add_common(&common, warp_order);
    FOR_EACH_BIT (lane, lanes) {
        View *view = lane_view(warp_order, lane);
        knowledge_set(&own, common);
        add_private(&own, warp_order, lane);
        for (Level at = 0; at <= level; at++) {
            if (!level_is_used(warp_order, at)) continue;
            knowledge_join(&view->parts[VIEW_RELEASED + at], own);
            warp_order->lanes->fence_times[at][lane] = now;
        }
    }
    knowledge_set(&own, NULL);
    knowledge_set(&common, NULL);
}

void warp_order_publish(WarpOrder *warp_order, u32 lane, Level level, bool releases,
                        Knowledge **into) {
    u32 part = VIEW_RELEASED + level;
    if (releases) {
        add_common(into, warp_order);
        add_private(into, warp_order, lane);
        add_lanes(into, warp_order, 1U << lane, AGENT_THREAD, warp_order_tick(warp_order));
        return;
    }
    knowledge_join(into, warp_order->block->view.parts[part]);
    knowledge_join(into, warp_order->view.parts[part]);
    if (!viewing(warp_order, 1U << lane)) return;
    knowledge_join(into, warp_order->lanes->views[lane].parts[part]);
    add_fenced(into, warp_order, 1U << lane, level);
}

void warp_order_publish_reads(WarpOrder *warp_order, Knowledge **into) {
    BlockOrder *block_order = warp_order->block;
    Knowledge **own = &warp_order->reads_published;
    knowledge_join(own, block_order->view.parts[VIEW_READS]);
    knowledge_join(own, warp_order->view.parts[VIEW_READS]);
    knowledge_add(own, block_key(block_order->detector, warp_order->number),
                  block_order->barrier_time);
    block_order->informed |= *own != NULL;
    knowledge_join(into, *own);
}

void warp_order_publish_fenced(const WarpOrder *warp_order, u32 lane,
                               Knowledge *into[FENCED_PARTS]) {
    const View *views[] = {&warp_order->block->view, &warp_order->view,
                           viewing(warp_order, 1U << lane) ? &warp_order->lanes->views[lane]
                                                           : NULL};
    for (u32 v = 0; v < COUNT_OF(views) && views[v]; v++)
        for (u32 i = 0; i < FENCED_PARTS; i++)
            if (views[v]->parts[VIEW_FENCED + i])
                knowledge_join(&into[i], views[v]->parts[VIEW_FENCED + i]);
}

void warp_order_learn_fenced(WarpOrder *warp_order, u32 lanes,
                             Knowledge *const from[FENCED_PARTS]) {
    for (u32 i = 0; i < FENCED_PARTS; i++)
        warp_order_learn(warp_order, lanes, VIEW_FENCED + i, from[i]);
}

void warp_order_learn_reads(WarpOrder *warp_order, Knowledge *reads) {
    if (!reads || reads == warp_order->reads_learnt) return;
    knowledge_set(&warp_order->reads_learnt, reads);
    warp_order_learn(warp_order, warp_order->live, VIEW_READS, reads);
}

void warp_order_give(WarpOrder *warp_order, u32 lanes, View *gate) {
    Knowledge **acquired = &gate->parts[VIEW_ACQUIRED];
    view_join(gate, &warp_order->block->view);
    view_join(gate, &warp_order->view);
    gather_lanes(gate, warp_order, lanes);
    add_common(acquired, warp_order);
    if (lanes != warp_order->members)
        FOR_EACH_BIT (lane, lanes) add_private(acquired, warp_order, lane);
    add_lanes(acquired, warp_order, lanes, AGENT_THREAD, warp_order_tick(warp_order));
}

void warp_order_take(WarpOrder *warp_order, u32 lanes, const View *gate) {
    for (u32 part = 0; part < VIEW_PARTS; part++)
        warp_order_learn(warp_order, lanes, part, gate->parts[part]);
}

// Like a relaxed store to a flag, it passes on what an earlier fence released, and that the lanes'
// reads are over. PTX ISA, "Release and Acquire Patterns".
void warp_order_give_relaxed(WarpOrder *warp_order, u32 lanes, View *gate) {
    Level level = warp_order->block->detector->cluster_size > 1 ? LEVEL_CLUSTER : LEVEL_BLOCK;
    FOR_EACH_BIT (lane, warp_order_has_released(warp_order) ? lanes : 0)
        warp_order_publish(warp_order, lane, level, false, &gate->parts[VIEW_ACQUIRED]);
    View done = {0};
    warp_order_give(warp_order, lanes, &done);
    for (u32 part = 0; part < VIEW_RELEASED; part++) {
        bool fenced = part >= VIEW_FENCED && part < VIEW_SEEN;
        knowledge_join(&gate->parts[fenced ? part : VIEW_READS], done.parts[part]);
    }
    view_clear(&done);
}

// It then takes an acquiring fence to follow the others' writes.
void warp_order_take_relaxed(WarpOrder *warp_order, u32 lanes, const View *gate) {
    warp_order_learn(warp_order, lanes, VIEW_SEEN + LEVEL_BLOCK, gate->parts[VIEW_ACQUIRED]);
    for (u32 part = VIEW_READS; part < VIEW_RELEASED; part++)
        warp_order_learn(warp_order, lanes, part, gate->parts[part]);
}

void warp_order_fence_into(WarpOrder *warp_order, u32 lanes, u32 from_part, u32 to_part) {
    View own = {0};
    warp_order_give(warp_order, lanes, &own);
    warp_order_learn(warp_order, lanes, to_part, own.parts[from_part]);
    view_clear(&own);
}

void warp_order_give_copies(const WarpOrder *warp_order, u32 lanes, Agent agent, u32 time,
                            View *gate) {
    add_lanes(&gate->parts[VIEW_ACQUIRED], warp_order, lanes, agent, time);
}

// Those of `lanes` whose past access the knowledge does not hold.
static u32 unknown(const Detector *detector, const Knowledge *knowledge, Past past, u32 lanes) {
    if (!knowledge || !lanes) return lanes;
    if (knowledge_time(knowledge, key_of(past.warp, past.agent, WHOLE_WARP)) > past.time) return 0;
    if (!past.agent && knowledge_time(knowledge, block_key(detector, past.warp)) > past.time)
        return 0;
    FOR_EACH_BIT (lane, lanes) {
        if (knowledge_time(knowledge, key_of(past.warp, past.agent, lane)) <= past.time) break;
        lanes &= lanes - 1;
    }
    return lanes;
}

bool view_is_after(const View *view, const Detector *detector, Past past, u32 past_lane) {
    for (u32 part = 0; part < VIEW_PARTS; part++)
        if (!unknown(detector, view->parts[part], past, 1U << past_lane)) return true;
    return false;
}

bool view_is_after_start(const View *view, const BlockOrder *other) {
    u64 key = key_of(other->warps->number, AGENT_THREAD, 0);
    for (u32 part = 0; part < VIEW_PARTS; part++)
        if (knowledge_has_prefix(view->parts[part], key,
                                 KEY_WARP_SHIFT + other->detector->warp_shift))
            return true;
    return false;
}

static u32 unknown_to_warp(const WarpOrder *warp_order, u32 part, Past past, u32 lanes) {
    const BlockOrder *block_order = warp_order->block;
    lanes = unknown(block_order->detector, block_order->view.parts[part], past, lanes);
    return unknown(block_order->detector, warp_order->view.parts[part], past, lanes);
}

bool warp_order_holds(const WarpOrder *warp_order, u32 part, Past past, u32 lanes) {
    if (part >= VIEW_SEEN || warp_order->block->detector->plain)
        return !unknown_to_warp(warp_order, part, past, lanes);
    u64 key = key_of(past.warp, past.agent, part);
    // Remembering an answer changes no later one, so it is allowed where the warp is const.
    HeldPast *held =
        (HeldPast *)&warp_order->answers[(key * 0x9e3779b97f4a7c15U >> 32) % RECENT_ANSWERS];
    if (held->key == key && past.time < held->time) return true;
    u32 unknown_lanes = unknown_to_warp(warp_order, part, past, UINT32_MAX);
    if (!unknown_lanes) *held = (HeldPast){key, past.time + 1};
    return !(unknown_lanes & lanes) || (~lanes && !unknown_to_warp(warp_order, part, past, lanes));
}

bool warp_order_lane_holds(const WarpOrder *warp_order, u32 lane, u32 part, Past past,
                           u32 past_lane) {
    u32 rest = unknown_to_warp(warp_order, part, past, 1U << past_lane);
    if (viewing(warp_order, 1U << lane))
        rest = unknown(warp_order->block->detector, warp_order->lanes->views[lane].parts[part],
                       past, rest);
    return !rest;
}

static Bond bond_in_warp(const WarpOrder *warp_order, u32 lane, Past past, u32 past_lane) {
    const LaneOrder *order = warp_order->detailed ? warp_order->lanes : NULL;
    if (past.warp != warp_order->number || past.agent) return BOND_NONE;
    if (lane == past_lane) return BOND_FULL;
    if (order && order->synced >> lane & 1 && past.time < order->sync_times[lane][past_lane])
        return BOND_FULL;
    if (past.time < warp_order->met_time) return BOND_MET;
    bool met = order && order->met >> lane & 1 && order->met_lanes[lane] >> past_lane & 1;
    return met && past.time < order->met_times[lane] ? BOND_MET : BOND_NONE;
}

Bond warp_order_bond(const WarpOrder *warp_order, u32 lane, Past past, u32 past_lane) {
    Bond near = bond_in_warp(warp_order, lane, past, past_lane);
    if (near == BOND_FULL || warp_order_follows(warp_order, past, 1U << past_lane))
        return BOND_FULL;
    if (!warp_order->block->informed) return near;
    if (warp_order_lane_holds(warp_order, lane, VIEW_ACQUIRED, past, past_lane)) return BOND_FULL;
    if (near) return near;
    for (Level level = 0; level < LEVEL_COUNT; level++)
        if (warp_order_lane_holds(warp_order, lane, VIEW_SEEN + level, past, past_lane))
            return BOND_SEEN;
    return warp_order_lane_holds(warp_order, lane, VIEW_READS, past, past_lane) ? BOND_READS
                                                                                : BOND_NONE;
}

void warp_order_complete_copies(WarpOrder *warp_order, u32 lanes, u32 copiers, Agent agent,
                                u32 time) {
    // Each lane of a warp that waits together is taken to follow the copies of the others too.
    View done = {0};
    warp_order_give_copies(warp_order, copiers, agent, time, &done);
    warp_order_take(warp_order, lanes, &done);
    view_clear(&done);
}
