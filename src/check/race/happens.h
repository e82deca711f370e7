// Happens-before among the threads of one launch, under the scoped PTX memory model.
//
// Each block has a clock that ticks when its threads synchronise, and an access is stamped with it.
// Whole-block and whole-warp barriers are two numbers. Any other ordering is Knowledge, held at the
// widest level that shares it: block, warp or lane. One host thread at a time uses a cluster.
#pragma once
#include "base/map.h"
#include "check/init/origin.h"
#include "check/race/agent.h"
#include "check/race/knowledge.h"
#include "check/race/summary.h"

#include <pthread.h>
#include <string.h>

// How far an atomic or a fence reaches.
typedef enum Level { LEVEL_BLOCK, LEVEL_CLUSTER, LEVEL_DEVICE, LEVEL_COUNT } Level;

enum {
    VIEW_ACQUIRED,
    VIEW_READS, // orders earlier reads only: their values were in hand before a flag was set
    // The accesses that lie before a fence of a special kind, which the threads in turn follow.
    // Every barrier and flag passes these on, relaxed or not.
    VIEW_ASYNC_SHARED, // fence.proxy.async, for each space
    VIEW_ASYNC_GLOBAL,
    VIEW_MAP_RELEASED, // fence.proxy.tensormap
    VIEW_MAP_ACQUIRED,
    VIEW_MBARRIER_INIT, // fence.mbarrier_init
    VIEW_SEEN,          // for each level: read from flags, and waiting for an acquiring fence
    VIEW_RELEASED = VIEW_SEEN + LEVEL_COUNT, // for each level: what setting a flag would publish
    VIEW_PARTS = VIEW_RELEASED + LEVEL_COUNT,
    VIEW_FENCED = VIEW_ASYNC_SHARED,
    FENCED_PARTS = VIEW_SEEN - VIEW_FENCED,
};

// What some threads follow. A zeroed one is empty.
typedef struct View {
    Knowledge *parts[VIEW_PARTS];
} View;

enum { FLAG_SHARDS = 16 };

typedef struct FlagShard {
    _Alignas(64) pthread_mutex_t lock;
    Map flags;
} FlagShard;

// One launch. Blocks are numbered so that those of a cluster are adjacent.
typedef struct Detector {
    const LaunchInfo *launch;
    u32 warp_shift; // a warp's number is its block's, shifted by this, plus its index
    u32 cluster_size;
    bool parallel;       // more than one host thread is at work
    bool plain;          // take no short cuts
    bool near_hand_offs; // warps may be ordered by something other than whole-block barriers
    bool far_hand_offs;  // clusters may be ordered
    bool far_releases;   // given that: some fence or access releases beyond its block
    bool
        lanes_stay_apart; // nothing, such as __syncwarp, orders some lanes of a warp and not others
    bool warps_are_threads; // of OpenMP; see code/flow/openmp.h
    // For reports.
    const Place *(*place_of)(const struct Detector *detector, u32 site);
    const struct Site *(*site_of)(const struct Detector *detector, u32 site);
    u64 (*block_index)(const struct Detector *detector, u32 block);
    RaceSummaries races; // found so far
    // This layer's own.
    u32 stamp;
    u32 flag_count;
    u32 unsettlings; // see race_updates_are_settled
    u64 spilled_bytes;
    FlagShard shards[FLAG_SHARDS];
} Detector;

typedef struct LaneOrder LaneOrder;
enum { OWN_WRITES = 4, RECENT_ANSWERS = 16 };

// A part of a warp's view holds what all lanes of another warp did as an agent, before a time.
typedef struct HeldPast {
    u64 key;
    u32 time;
} HeldPast;

// A warp.
typedef struct WarpOrder {
    struct BlockOrder *block;
    u32 number;
    u32 members, live;       // lanes that exist, and that have not exited
    u32 issuers;             // for reports: lanes that have issued a bulk copy
    u32 sync_time, met_time; // of the last __syncwarp, and shuffle or vote, of the whole warp
    bool detailed;           // `lanes` holds something
    LaneOrder *lanes;
    View view;
    // Lanes that use flags side by side publish and learn the same reads: the last of each.
    Knowledge *reads_published, *reads_learnt;
    const void *own_writes[OWN_WRITES]; // recent words that it stored a single value to
    HeldPast answers[RECENT_ANSWERS];   // of warp_order_holds; a view only grows
} WarpOrder;

// A block.
typedef struct BlockOrder {
    Detector *detector;
    struct BlockOrder *leader; // of the cluster
    WarpOrder *warps;
    u32 number, warp_count;
    u32 clock, barrier_time;
    bool informed; // some view in the block may hold something
    bool muted;    // its races would only be consequences of another finding
    bool raced;    // something was reported, if only a note
    bool released; // one of its threads has run a releasing fence, or taken over what others
                   // released
    bool polled, fenced_near;  // clues for advice: it read a flag; it ran a fence of block scope
    const Place *last_barrier; // likewise
    const Place *relaxed_arrival, *relaxed_wait; // likewise, for the whole cluster, in its leader
    View view;
    Map flags;
} BlockOrder;

// An earlier access.
typedef struct Past {
    u32 warp, time;
    Agent agent;
} Past;

// What orders an earlier access before a thread's next one, weakest first.
typedef enum Bond {
    BOND_NONE,
    BOND_READS, // enough if the earlier access only read
    BOND_MET,   // likewise: a shuffle or a vote lies between them
    BOND_SEEN,  // released, and the flag was read, but nothing acquired it
    BOND_FULL,
} Bond;

// `warps` stay with the block from one block to the next, and start zeroed.
static inline void block_order_begin(BlockOrder *block_order, Detector *detector,
                                     BlockOrder *leader, u32 number, u32 threads) {
    block_order->detector = detector;
    block_order->leader = leader;
    block_order->number = number;
    block_order->warp_count = (threads + 32 - 1) / 32;
    block_order->clock = block_order->barrier_time = 0;
    block_order->informed = block_order->released = block_order->raced = block_order->muted =
        block_order->polled = block_order->fenced_near = false;
    block_order->last_barrier = block_order->relaxed_arrival = block_order->relaxed_wait = NULL;
    for (u32 i = 0; i < block_order->warp_count; i++) {
        WarpOrder *warp_order = &block_order->warps[i];
        warp_order->block = block_order;
        warp_order->number = number << detector->warp_shift | i;
        warp_order->members = warp_order->live = low_bits(MIN(threads - i * 32, 32));
        warp_order->issuers = 0;
        warp_order->sync_time = warp_order->met_time = 0;
        memset((void *)warp_order->own_writes, 0, sizeof warp_order->own_writes);
    }
}

void block_order_end(BlockOrder *block_order);
void block_order_free(BlockOrder *block_order);

void block_order_gather_views(BlockOrder *block_order);
// Every thread of the block that has not exited is at a barrier.
static inline void block_order_barrier(BlockOrder *block_order, const Place *place) {
    if (block_order->informed) block_order_gather_views(block_order);
    block_order->barrier_time = ++block_order->clock;
    block_order->last_barrier = place;
}

void warp_order_sync(WarpOrder *warp_order, u32 lanes); // __syncwarp
void warp_order_meet(WarpOrder *warp_order, u32 lanes); // a shuffle or a vote
void warp_order_fence(WarpOrder *warp_order, u32 lanes, Level level, bool acquires, bool releases);

// A barrier of some threads is a View that they give to on arriving and take from on leaving.
void warp_order_give(WarpOrder *warp_order, u32 lanes, View *gate);
void warp_order_take(WarpOrder *warp_order, u32 lanes, const View *gate);
// With .relaxed on either side, writes are passed on only by way of fences.
void warp_order_give_relaxed(WarpOrder *warp_order, u32 lanes, View *gate);
void warp_order_take_relaxed(WarpOrder *warp_order, u32 lanes, const View *gate);
void view_copy(View *to, const View *from);
void view_clear(View *view);

// These ask only what has run first, whether or not its writes are visible.
bool view_is_after(const View *view, const Detector *detector, Past past, u32 past_lane);
bool view_is_after_start(const View *view, const BlockOrder *other);

// A fence of a special kind. What the lanes hold in one part of their view, they then hold in
// another. VIEW_ACQUIRED stands for all that they follow, their own accesses included.
void warp_order_fence_into(WarpOrder *warp_order, u32 lanes, u32 from_part, u32 to_part);
// Whether every lane of the warp holds in that part what those lanes of a warp did.
bool warp_order_holds(const WarpOrder *warp_order, u32 part, Past past, u32 lanes);
bool warp_order_lane_holds(const WarpOrder *warp_order, u32 lane, u32 part, Past past,
                           u32 past_lane);

// False if a relaxed write by the warp would publish nothing.
static inline bool warp_order_has_released(const WarpOrder *warp_order) {
    return warp_order->block->released;
}

// Ends a batch of asynchronous copies. Giving the time that it returns stands for their completion.
static inline u32 warp_order_tick(WarpOrder *warp_order) { return ++warp_order->block->clock; }
void warp_order_give_copies(const WarpOrder *warp_order, u32 lanes, Agent agent, u32 time,
                            View *gate);
void warp_order_complete_copies(WarpOrder *warp_order, u32 lanes, u32 copiers, Agent agent,
                                u32 time);

// Whether every lane of the warp follows what those lanes of another warp did.
static inline bool warp_order_follows(const WarpOrder *warp_order, Past past, u32 lanes) {
    const BlockOrder *block_order = warp_order->block;
    if (!past.agent && past.warp >> block_order->detector->warp_shift == block_order->number &&
        (past.time < block_order->barrier_time ||
         (past.warp == warp_order->number && past.time < warp_order->sync_time)))
        return true;
    return block_order->informed && warp_order_holds(warp_order, VIEW_ACQUIRED, past, lanes);
}

// The same for one lane of each.
Bond warp_order_bond(const WarpOrder *warp_order, u32 lane, Past past, u32 past_lane);

// The narrowest level that holds both warps.
static inline Level detector_distance(const Detector *detector, u32 warp, u32 other) {
    u32 a = warp >> detector->warp_shift, b = other >> detector->warp_shift;
    if (a == b) return LEVEL_BLOCK;
    u32 size = detector->cluster_size;
    return size > 1 && a / size == b / size ? LEVEL_CLUSTER : LEVEL_DEVICE;
}

// For flags.c: what a lane publishes at a level, with a releasing access or a relaxed one; what it
// publishes with no fence at all; and the other direction.
void warp_order_publish(WarpOrder *warp_order, u32 lane, Level level, bool releases,
                        Knowledge **into);
void warp_order_publish_reads(WarpOrder *warp_order, Knowledge **into);
void warp_order_publish_fenced(const WarpOrder *warp_order, u32 lane,
                               Knowledge *into[FENCED_PARTS]);
void warp_order_learn_fenced(WarpOrder *warp_order, u32 lanes, Knowledge *const from[FENCED_PARTS]);
void warp_order_learn_reads(WarpOrder *warp_order, Knowledge *reads);
void warp_order_learn(WarpOrder *warp_order, u32 lanes, u32 part, Knowledge *knowledge);
