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

static u64 key_of(u32 warp, u32 agent, u32 lane) { return (u64)warp << 16 | agent << 8 | lane; }

static u64 block_key(const Detector *detector, u32 warp) {
    return key_of(warp >> detector->warp_shift << detector->warp_shift, AGENT_THREAD, WHOLE_BLOCK);
}

static bool is_whole(const Actor *actor, u32 lanes) { return !(actor->live & ~lanes); }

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

static LaneOrder *lanes_of(Actor *actor) {
    if (!actor->lanes) actor->lanes = xalloc(sizeof(LaneOrder));
    actor->detailed = true;
    return actor->lanes;
}

static View *lane_view(Actor *actor, u32 lane) {
    actor->team->informed = true;
    lanes_of(actor)->viewing |= 1U << lane;
    return &actor->lanes->views[lane];
}

static u32 viewing(const Actor *actor, u32 lanes) {
    return actor->detailed ? actor->lanes->viewing & lanes : 0;
}

static void clear_lanes(Actor *actor) {
    LaneOrder *order = actor->lanes;
    if (!actor->detailed) return;
    FOR_EACH_BIT (lane, order->viewing) view_clear(&order->views[lane]);
    if (order->viewing) memset(order->fence_times, 0, sizeof order->fence_times);
    order->viewing = order->synced = order->met = 0;
    actor->detailed = false;
}

void team_begin(Team *team, Detector *detector, Team *leader, u32 number, u32 threads) {
    team->detector = detector;
    team->leader = leader;
    team->number = number;
    team->actor_count = (threads + LANES - 1) / LANES;
    team->clock = team->barrier_time = 0;
    team->informed = team->released = team->raced = team->muted = team->polled = team->fenced_near =
        false;
    team->last_barrier = NULL;
    for (u32 i = 0; i < team->actor_count; i++) {
        Actor *actor = &team->actors[i];
        actor->team = team;
        actor->number = number << detector->warp_shift | i;
        actor->members = actor->live = low_bits(MIN(threads - i * LANES, LANES));
        actor->sync_time = actor->met_time = 0;
        memset((void *)actor->own_writes, 0, sizeof actor->own_writes);
    }
}

void team_end(Team *team) {
    for (u32 i = 0; i < team->actor_count; i++)
        if (UNLIKELY(team->actors[i].detailed)) clear_lanes(&team->actors[i]);
    if (!team->informed) return;
    for (u32 i = 0; i < team->actor_count; i++) {
        view_clear(&team->actors[i].view);
        knowledge_set(&team->actors[i].reads_published, NULL);
        knowledge_set(&team->actors[i].reads_learnt, NULL);
    }
    view_clear(&team->view);
    flags_free(&team->flags);
}

void team_free(Team *team) {
    for (u32 i = 0; i < team->actor_count; i++) free(team->actors[i].lanes);
}

static void add_lanes(Knowledge **into, const Actor *actor, u32 lanes, u32 agent, u32 time) {
    if (lanes == actor->members)
        knowledge_add(into, key_of(actor->number, agent, WHOLE_WARP), time);
    else
        FOR_EACH_BIT (lane, lanes) knowledge_add(into, key_of(actor->number, agent, lane), time);
}

// Lanes that fenced together are entered together.
static void add_fenced(Knowledge **into, const Actor *actor, u32 lanes, Level level) {
    const u32 *times = actor->lanes->fence_times[level];
    while (lanes) {
        u32 time = times[lowest_bit(lanes)], together = 0;
        FOR_EACH_BIT (lane, lanes) together |= (u32)(times[lane] == time) << lane;
        if (time) add_lanes(into, actor, together, AGENT_THREAD, time);
        lanes &= ~together;
    }
}

static void gather_lanes(View *into, const Actor *actor, u32 lanes) {
    if (!(lanes = viewing(actor, lanes))) return;
    const View *views = actor->lanes->views, *previous = NULL;
    FOR_EACH_BIT (lane, lanes) {
        if (!previous || memcmp(previous, &views[lane], sizeof(View)) != 0)
            view_join(into, &views[lane]);
        previous = &views[lane];
    }
    for (Level level = 0; level < LEVEL_COUNT; level++)
        add_fenced(&into->parts[VIEW_RELEASED + level], actor, lanes, level);
}

void team_gather_views(Team *team) {
    for (Actor *actor = team->actors; actor < team->actors + team->actor_count; actor++) {
        view_join(&team->view, &actor->view);
        gather_lanes(&team->view, actor, actor->members);
        view_clear(&actor->view);
        clear_lanes(actor);
    }
}

static void sync_some(Actor *actor, u32 lanes, u32 now) {
    LaneOrder *order = lanes_of(actor);
    u32 row[LANES] = {0};
    FOR_EACH_BIT (lane, lanes & order->synced)
        for (u32 i = 0; i < LANES; i++) row[i] = MAX(row[i], order->sync_times[lane][i]);
    FOR_EACH_BIT (lane, lanes) row[lane] = now;
    FOR_EACH_BIT (lane, lanes) memcpy(order->sync_times[lane], row, sizeof row);
    order->synced |= lanes;
    if (!viewing(actor, lanes)) return;
    View common = {0};
    gather_lanes(&common, actor, lanes);
    FOR_EACH_BIT (lane, lanes) view_copy(lane_view(actor, lane), &common);
    view_clear(&common);
}

void actor_sync(Actor *actor, u32 lanes) {
    u32 now = actor_tick(actor);
    if (!is_whole(actor, lanes)) {
        sync_some(actor, lanes, now);
        return;
    }
    actor->sync_time = now;
    gather_lanes(&actor->view, actor, actor->members);
    clear_lanes(actor);
}

void actor_meet(Actor *actor, u32 lanes) {
    u32 now = actor_tick(actor);
    if (is_whole(actor, lanes)) {
        actor->met_time = now;
        return;
    }
    LaneOrder *order = lanes_of(actor);
    order->met |= lanes;
    FOR_EACH_BIT (lane, lanes) {
        order->met_times[lane] = now;
        order->met_lanes[lane] = lanes;
    }
}

// What every lane of the warp follows.
static void add_common(Knowledge **into, const Actor *actor) {
    const Team *team = actor->team;
    knowledge_join(into, team->view.parts[VIEW_ACQUIRED]);
    knowledge_join(into, actor->view.parts[VIEW_ACQUIRED]);
    knowledge_add(into, block_key(team->detector, actor->number), team->barrier_time);
    if (actor->sync_time > team->barrier_time)
        add_lanes(into, actor, actor->members, AGENT_THREAD, actor->sync_time);
}

// What one lane follows beyond that, its own accesses aside.
static void add_private(Knowledge **into, const Actor *actor, u32 lane) {
    if (!actor->detailed) return;
    knowledge_join(into, actor->lanes->views[lane].parts[VIEW_ACQUIRED]);
    if (!(actor->lanes->synced >> lane & 1)) return;
    for (u32 other = 0; other < LANES; other++) {
        u32 time = actor->lanes->sync_times[lane][other];
        if (time > actor->team->barrier_time)
            add_lanes(into, actor, 1U << other, AGENT_THREAD, time);
    }
}

void actor_learn(Actor *actor, u32 lanes, u32 part, Knowledge *knowledge) {
    if (!knowledge) return;
    actor->team->informed = true;
    actor->team->released |= part >= VIEW_RELEASED;
    if (is_whole(actor, lanes))
        knowledge_join(&actor->view.parts[part], knowledge);
    else
        FOR_EACH_BIT (lane, lanes) knowledge_join(&lane_view(actor, lane)->parts[part], knowledge);
}

static void acquire_seen(Actor *actor, u32 lanes, Level level) {
    for (u32 part = VIEW_SEEN; part <= VIEW_SEEN + level; part++) {
        actor_learn(actor, lanes, VIEW_ACQUIRED, actor->team->view.parts[part]);
        actor_learn(actor, lanes, VIEW_ACQUIRED, actor->view.parts[part]);
        FOR_EACH_BIT (lane, viewing(actor, lanes)) {
            View *view = &actor->lanes->views[lane];
            knowledge_join(&view->parts[VIEW_ACQUIRED], view->parts[part]);
            knowledge_set(&view->parts[part], NULL);
        }
    }
}

static bool level_is_used(const Actor *actor, Level level) {
    return level != LEVEL_CLUSTER || actor->team->detector->cluster_size > 1;
}

void actor_fence(Actor *actor, u32 lanes, Level level, bool acquires, bool releases) {
    actor->team->fenced_near |= level < LEVEL_DEVICE;
    if (acquires) acquire_seen(actor, lanes, level);
    if (!releases) return;
    actor->team->released = true;
    Knowledge *common = NULL, *own = NULL;
    u32 now = actor_tick(actor);
    add_common(&common, actor);
    FOR_EACH_BIT (lane, lanes) {
        View *view = lane_view(actor, lane);
        knowledge_set(&own, common);
        add_private(&own, actor, lane);
        for (Level at = 0; at <= level; at++) {
            if (!level_is_used(actor, at)) continue;
            knowledge_join(&view->parts[VIEW_RELEASED + at], own);
            actor->lanes->fence_times[at][lane] = now;
        }
    }
    knowledge_set(&own, NULL);
    knowledge_set(&common, NULL);
}

void actor_publish(Actor *actor, u32 lane, Level level, bool releases, Knowledge **into) {
    u32 part = VIEW_RELEASED + level;
    if (releases) {
        add_common(into, actor);
        add_private(into, actor, lane);
        add_lanes(into, actor, 1U << lane, AGENT_THREAD, actor_tick(actor));
        return;
    }
    knowledge_join(into, actor->team->view.parts[part]);
    knowledge_join(into, actor->view.parts[part]);
    if (!viewing(actor, 1U << lane)) return;
    knowledge_join(into, actor->lanes->views[lane].parts[part]);
    add_fenced(into, actor, 1U << lane, level);
}

void actor_publish_reads(Actor *actor, Knowledge **into) {
    Team *team = actor->team;
    Knowledge **own = &actor->reads_published;
    knowledge_join(own, team->view.parts[VIEW_READS]);
    knowledge_join(own, actor->view.parts[VIEW_READS]);
    knowledge_add(own, block_key(team->detector, actor->number), team->barrier_time);
    team->informed |= *own != NULL;
    knowledge_join(into, *own);
}

void actor_learn_reads(Actor *actor, Knowledge *reads) {
    if (!reads || reads == actor->reads_learnt) return;
    knowledge_set(&actor->reads_learnt, reads);
    actor_learn(actor, actor->live, VIEW_READS, reads);
}

void actor_give(Actor *actor, u32 lanes, View *gate) {
    Knowledge **acquired = &gate->parts[VIEW_ACQUIRED];
    view_join(gate, &actor->team->view);
    view_join(gate, &actor->view);
    gather_lanes(gate, actor, lanes);
    add_common(acquired, actor);
    if (lanes != actor->members)
        FOR_EACH_BIT (lane, lanes) add_private(acquired, actor, lane);
    add_lanes(acquired, actor, lanes, AGENT_THREAD, actor_tick(actor));
}

void actor_take(Actor *actor, u32 lanes, const View *gate) {
    for (u32 part = 0; part < VIEW_PARTS; part++)
        actor_learn(actor, lanes, part, gate->parts[part]);
}

void actor_give_copies(const Actor *actor, u32 lanes, u32 agent, u32 time, View *gate) {
    add_lanes(&gate->parts[VIEW_ACQUIRED], actor, lanes, agent, time);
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

static u32 unknown_to_warp(const Actor *actor, u32 part, Past past, u32 lanes) {
    const Team *team = actor->team;
    lanes = unknown(team->detector, team->view.parts[part], past, lanes);
    return unknown(team->detector, actor->view.parts[part], past, lanes);
}

bool actor_knows(const Actor *actor, Past past, u32 lanes) {
    return !unknown_to_warp(actor, VIEW_ACQUIRED, past, lanes);
}

static bool lane_knows(const Actor *actor, u32 lane, u32 part, Past past, u32 past_lane) {
    u32 rest = unknown_to_warp(actor, part, past, 1U << past_lane);
    if (viewing(actor, 1U << lane))
        rest = unknown(actor->team->detector, actor->lanes->views[lane].parts[part], past, rest);
    return !rest;
}

static Bond bond_in_warp(const Actor *actor, u32 lane, Past past, u32 past_lane) {
    const LaneOrder *order = actor->detailed ? actor->lanes : NULL;
    if (past.warp != actor->number || past.agent) return BOND_NONE;
    if (lane == past_lane) return BOND_FULL;
    if (order && order->synced >> lane & 1 && past.time < order->sync_times[lane][past_lane])
        return BOND_FULL;
    if (past.time < actor->met_time) return BOND_MET;
    bool met = order && order->met >> lane & 1 && order->met_lanes[lane] >> past_lane & 1;
    return met && past.time < order->met_times[lane] ? BOND_MET : BOND_NONE;
}

Bond actor_bond(const Actor *actor, u32 lane, Past past, u32 past_lane) {
    Bond near = bond_in_warp(actor, lane, past, past_lane);
    if (near == BOND_FULL || actor_follows(actor, past, 1U << past_lane)) return BOND_FULL;
    if (!actor->team->informed) return near;
    if (lane_knows(actor, lane, VIEW_ACQUIRED, past, past_lane)) return BOND_FULL;
    if (near) return near;
    for (Level level = 0; level < LEVEL_COUNT; level++)
        if (lane_knows(actor, lane, VIEW_SEEN + level, past, past_lane)) return BOND_SEEN;
    return lane_knows(actor, lane, VIEW_READS, past, past_lane) ? BOND_READS : BOND_NONE;
}

void actor_complete_copies(Actor *actor, u32 lanes, u32 copiers, u32 agent, u32 time) {
    // Each lane of a warp that waits together is taken to follow the copies of the others too.
    View done = {0};
    actor_give_copies(actor, copiers, agent, time, &done);
    actor_take(actor, lanes, &done);
    view_clear(&done);
}
