// Happens-before among the threads of one launch, under the scoped PTX memory model.
//
// Each block has a clock that ticks when its threads synchronise, and an access is stamped with it.
// Whole-block and whole-warp barriers are two numbers. Any other ordering is Knowledge, held at the
// widest level that shares it: block, warp or lane. One host thread at a time uses a cluster.
#pragma once
#include "base/map.h"
#include "check/init/origin.h"
#include "check/race/knowledge.h"

#include <pthread.h>

// How far an atomic or a fence reaches.
typedef enum Level { LEVEL_BLOCK, LEVEL_CLUSTER, LEVEL_DEVICE, LEVEL_COUNT } Level;

// Who makes an access: 0 is the thread itself, any other is a queue of its asynchronous copies.
enum { AGENT_THREAD, AGENT_COUNT = 16 };

enum {
    VIEW_ACQUIRED,
    VIEW_READS, // orders earlier reads only: their values were in hand before a flag was set
    VIEW_SEEN,  // for each level: read from flags, and waiting for an acquiring fence
    VIEW_RELEASED = VIEW_SEEN + LEVEL_COUNT, // for each level: what setting a flag would publish
    VIEW_PARTS = VIEW_RELEASED + LEVEL_COUNT,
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
    // For reports.
    const Place *(*place_of)(const struct Detector *detector, u32 site);
    u64 (*block_index)(const struct Detector *detector, u32 block);
    // This layer's own.
    u32 stamp;
    u32 flag_count;
    u64 spilled_bytes;
    FlagShard shards[FLAG_SHARDS];
} Detector;

typedef struct LaneOrder LaneOrder;
enum { OWN_WRITES = 4 };

// A warp.
typedef struct Actor {
    struct Team *team;
    u32 number;
    u32 members, live;       // lanes that exist, and that have not exited
    u32 sync_time, met_time; // of the last __syncwarp, and shuffle or vote, of the whole warp
    bool detailed;           // `lanes` holds something
    LaneOrder *lanes;
    View view;
    // Lanes that use flags side by side publish and learn the same reads: the last of each.
    Knowledge *reads_published, *reads_learnt;
    const void *own_writes[OWN_WRITES]; // recent words that it stored a single value to
} Actor;

// A block.
typedef struct Team {
    Detector *detector;
    struct Team *leader; // of the cluster
    Actor *actors;
    u32 number, actor_count;
    u32 clock, barrier_time;
    bool informed; // some view in the block may hold something
    bool muted;    // its races would only be consequences of another finding
    bool raced;    // something was reported, if only a note
    bool released; // one of its threads has run a releasing fence, or taken over what others
                   // released
    bool polled, fenced_near;  // clues for advice: it read a flag; it ran a fence of block scope
    const Place *last_barrier; // likewise
    View view;
    Map flags;
} Team;

// An earlier access.
typedef struct Past {
    u32 warp, time, agent;
} Past;

// What orders an earlier access before a thread's next one, weakest first.
typedef enum Bond {
    BOND_NONE,
    BOND_READS, // enough if the earlier access only read
    BOND_MET,   // likewise: a shuffle or a vote lies between them
    BOND_SEEN,  // released, and the flag was read, but nothing acquired it
    BOND_FULL,
} Bond;

// `actors` stay with the team from one block to the next, and start zeroed.
void team_begin(Team *team, Detector *detector, Team *leader, u32 number, u32 threads);
void team_end(Team *team);
void team_free(Team *team);

void team_gather_views(Team *team);
// Every thread of the block that has not exited is at a barrier.
static inline void team_barrier(Team *team, const Place *place) {
    if (team->informed) team_gather_views(team);
    team->barrier_time = ++team->clock;
    team->last_barrier = place;
}

void actor_sync(Actor *actor, u32 lanes); // __syncwarp
void actor_meet(Actor *actor, u32 lanes); // a shuffle or a vote
void actor_fence(Actor *actor, u32 lanes, Level level, bool acquires, bool releases);

// A barrier of some threads is a View that they give to on arriving and take from on leaving.
void actor_give(Actor *actor, u32 lanes, View *gate);
void actor_take(Actor *actor, u32 lanes, const View *gate);
void view_copy(View *to, const View *from);
void view_clear(View *view);

// False if a relaxed write by the actor would publish nothing.
static inline bool actor_has_released(const Actor *actor) { return actor->team->released; }

// Ends a batch of asynchronous copies. Giving the time that it returns stands for their completion.
static inline u32 actor_tick(Actor *actor) { return ++actor->team->clock; }
void actor_give_copies(const Actor *actor, u32 lanes, u32 agent, u32 time, View *gate);
void actor_complete_copies(Actor *actor, u32 lanes, u32 copiers, u32 agent, u32 time);

// Whether every lane of the actor follows what those lanes of another warp did.
bool actor_knows(const Actor *actor, Past past, u32 lanes);
static inline bool actor_follows(const Actor *actor, Past past, u32 lanes) {
    const Team *team = actor->team;
    if (!past.agent && past.warp >> team->detector->warp_shift == team->number &&
        (past.time < team->barrier_time ||
         (past.warp == actor->number && past.time < actor->sync_time)))
        return true;
    return team->informed && actor_knows(actor, past, lanes);
}

// The same for one lane of each.
Bond actor_bond(const Actor *actor, u32 lane, Past past, u32 past_lane);

// The narrowest level that holds both warps.
static inline Level detector_distance(const Detector *detector, u32 warp, u32 other) {
    u32 a = warp >> detector->warp_shift, b = other >> detector->warp_shift;
    if (a == b) return LEVEL_BLOCK;
    u32 size = detector->cluster_size;
    return size > 1 && a / size == b / size ? LEVEL_CLUSTER : LEVEL_DEVICE;
}

// For flags.c: what a lane publishes at a level, with a releasing access or a relaxed one; what it
// publishes with no fence at all; and the other direction.
void actor_publish(Actor *actor, u32 lane, Level level, bool releases, Knowledge **into);
void actor_publish_reads(Actor *actor, Knowledge **into);
void actor_learn_reads(Actor *actor, Knowledge *reads);
void actor_learn(Actor *actor, u32 lanes, u32 part, Knowledge *knowledge);
