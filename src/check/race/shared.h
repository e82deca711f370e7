// The race shadow of a block's shared memory. Between two barriers most variables are only read, or
// only updated atomically, and then nothing can race. Such accesses are just logged, and entered in
// the shadow if one of another kind does come.
#pragma once
#include "check/race/race.h"

enum { SHARED_GROUPS = 64, SHARED_LOG_ENTRIES = 8192 };

typedef struct Logged {
    WarpOrder *order;
    u32 site, time, lanes, base;
    u8 group, flags, size, shape;
    u32 first_offset; // all that is kept of a regular shape
    bool exchanges;
} Logged;

typedef struct SharedRaces {
    Shadow shadow;
    Spills spills;
    size_t line_count;
    bool lasting;             // accesses may outlive a barrier: copies, or other blocks'
    u64 read, updated, exact; // a bit for each group of variables
    bool filters;
    u32 logged, scattered; // the latter counts irregular plain accesses that were checked
    Logged *log;
    u32 (*offsets)[32];
    u64 *seen; // for each byte, made on demand: who is on record as having started there
} SharedRaces;

void shared_races_init(SharedRaces *races, u32 bytes);
void shared_races_free(SharedRaces *races);
// With `plain`, or `lasting`, nothing is logged.
void shared_races_begin(SharedRaces *races, bool lasting, bool plain);
void shared_races_barrier(SharedRaces *races, bool plain);

// From here to the next barrier, the group's accesses are in the shadow and not in the log.
void shared_races_replay(SharedRaces *races, u32 group);
static inline void shared_races_make_exact(SharedRaces *races, u32 group) {
    u64 bit = UINT64_C(1) << group;
    if ((races->read | races->updated) & ~races->exact & bit) shared_races_replay(races, group);
    races->exact |= bit;
}

// Checks an access to a variable of that group; a variable is always in the same one.
void shared_races_check(SharedRaces *races, u32 group, RaceAccess *access);

// Empties a full log into the shadow.
void shared_races_fold(SharedRaces *races);

// These are for a plain read, or with `updates` an atomic of block scope or more.
static inline bool shared_races_must_check(const SharedRaces *races, u32 group, bool updates) {
    return (races->exact | (updates ? races->read : races->updated)) >> group & 1;
}

static inline bool shared_races_can_log(const SharedRaces *races, u32 group, bool updates) {
    return !shared_races_must_check(races, group, updates) && races->logged < SHARED_LOG_ENTRIES;
}

// A place in the log that the caller fills in, with races->offsets too if the shape is irregular.
static inline Logged *shared_races_append(SharedRaces *races, u32 group, bool updates) {
    *(updates ? &races->updated : &races->read) |= UINT64_C(1) << group;
    return &races->log[races->logged++];
}

// The same, after making room. NULL if the access must be checked.
static inline Logged *shared_races_log(SharedRaces *races, u32 group, bool updates) {
    if (shared_races_must_check(races, group, updates)) return NULL;
    if (UNLIKELY(races->logged == SHARED_LOG_ENTRIES)) shared_races_fold(races);
    return shared_races_append(races, group, updates);
}
