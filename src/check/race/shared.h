// The race shadow of a block's shared memory. Between two barriers most variables are only read, or
// only updated atomically, or stored to only where no other thread goes, and then nothing can race.
// Such accesses are just logged, and entered in the shadow if one of another kind does come.
#pragma once
#include "check/race/arrived.h"
#include "check/race/race.h"
#include "check/race/territory.h"

enum { SHARED_GROUPS = 64, SHARED_LOG_ENTRIES = 8192, MOST_CLAIMS = 6 };

typedef struct Logged {
    WarpOrder *order;
    u32 site, time, lanes, base;
    u8 group, flags, size, shape;
    u32 first_offset; // all that is kept of a regular shape
    bool exchanges;
} Logged;

// Bytes [begin, end) of a variable, which plain accesses of one pattern have touched. In all of
// them thread t had `size` bytes at origin + t * size, modulo a length in which all the block's
// threads have room. So they cannot race with one another.
// With a size of 0 there is no such pattern, and they are all reads.
typedef struct Claim {
    u32 origin, size;
    u32 begin, end;
    bool writes;
} Claim;

typedef struct Claims {
    u32 count;
    Claim all[MOST_CLAIMS];
} Claims;

typedef struct SharedRaces {
    Shadow shadow;
    Spills spills;
    size_t line_count;
    bool lasting; // accesses may outlive a barrier: copies, or other blocks'
    // A bit for each group of variables. `claimed` and `written` are for logged plain accesses.
    u64 claimed, written, updated, exact;
    u64 parted; // the one group that goes by `territories`, and counts as all but exact
    bool has_folded;
    bool filters;
    u32 logged, scattered; // the latter counts irregular plain accesses that were checked
    Logged *log;
    u32 (*offsets)[32];
    u64 *seen; // for each place, made on demand: who is on record as having started there
    Claims claims[SHARED_GROUPS]; // valid for those that are `claimed`
    Territories territories;
    Arrivals arrivals; // if `lasting`
} SharedRaces;

void shared_races_init(SharedRaces *races, u32 bytes);
void shared_races_free(SharedRaces *races);
// With `plain` nothing is logged, and with `lasting` only what arrived.h says.
void shared_races_begin(SharedRaces *races, bool lasting, bool plain);
void shared_races_barrier(SharedRaces *races, bool plain);

// From here to the next barrier, the group's accesses are in the shadow and not in the log.
void shared_races_replay(SharedRaces *races, u32 group);
static inline void shared_races_make_exact(SharedRaces *races, u32 group) {
    u64 bit = UINT64_C(1) << group;
    if ((races->claimed | races->updated) & ~races->exact & bit) shared_races_replay(races, group);
    races->exact |= bit;
}

// Checks an access to a variable of that group; a variable is always in the same one.
void shared_races_check(SharedRaces *races, u32 group, RaceAccess *access);

// Empties a full log into the shadow.
void shared_races_fold(SharedRaces *races);

// These two give a place in the log, which the caller fills in, with races->offsets too if the
// shape is irregular. NULL if the access must be checked. The first is for an atomic of block scope
// or more.
static inline Logged *shared_races_log_update(SharedRaces *races, u32 group) {
    if ((races->exact | races->claimed) >> group & 1) return NULL;
    if (UNLIKELY(races->logged == SHARED_LOG_ENTRIES)) shared_races_fold(races);
    races->updated |= UINT64_C(1) << group;
    return &races->log[races->logged++];
}

// That of a read or a plain store. `first` is the offset of its first lane.
ALWAYS_INLINE Claim claim_of(const WarpOrder *warp_order, u32 lanes, Shape shape, u32 first,
                             u32 size, u32 flags) {
    if (shape == SHAPE_ANY) return (Claim){.end = UINT32_MAX, .writes = flags & ACCESS_WRITES};
    u32 steps = shape == SHAPE_LINEAR ? highest_bit(lanes) - lowest_bit(lanes) : 0;
    bool own = shape == SHAPE_LINEAR && !(flags & ~ACCESS_WRITES);
    u32 period = 32 * size << warp_order->block->detector->warp_shift;
    u32 origin = (first - (warp_order->number * 32 + lowest_bit(lanes)) * size) & (period - 1);
    return (Claim){own ? origin : 0, own ? size : 0, first, first + (steps + 1) * size,
                   flags & ACCESS_WRITES};
}

// Adds a claim. False if its access might then race with a logged one, or if there are too many.
ALWAYS_INLINE bool claims_add(Claims *claims, Claim claim, bool any_writes) {
    Claim *own = claims->all, *end = own + claims->count;
    while (own < end && (own->origin != claim.origin || own->size != claim.size)) own++;
    if (own == end && claims->count == MOST_CLAIMS) {
        if (any_writes) return false;
        // Reads alone can always give up their patterns.
        claims->count = 1;
        claims->all[0] = (Claim){.end = UINT32_MAX};
        return true;
    }
    for (const Claim *other = claims->all; any_writes && other < end; other++)
        if (other != own && (claim.writes | other->writes) && claim.begin < other->end &&
            other->begin < claim.end)
            return false;
    if (own == end) {
        claims->all[claims->count++] = claim;
        return true;
    }
    own->begin = MIN(own->begin, claim.begin);
    own->end = MAX(own->end, claim.end);
    own->writes |= claim.writes;
    return true;
}

ALWAYS_INLINE Logged *shared_races_log(SharedRaces *races, u32 group, Claim claim) {
    u64 bit = UINT64_C(1) << group;
    if (UNLIKELY(races->logged == SHARED_LOG_ENTRIES)) shared_races_fold(races);
    if ((races->exact | races->updated) & bit || (claim.writes && !claim.size)) return NULL;
    if (!(races->claimed & bit)) races->claims[group].count = 0;
    if (!claims_add(&races->claims[group], claim, claim.writes || races->written & bit))
        return NULL;
    races->claimed |= bit;
    if (claim.writes) races->written |= bit;
    return &races->log[races->logged++];
}
