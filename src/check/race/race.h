// The shadow that remembers accesses, and the check of each new one against it.
#pragma once
#include "check/race/happens.h"
#include "check/race/spills.h"
#include "code/ir/site.h"

// The lines of one allocation, or of a block's shared memory.
typedef struct Shadow {
    u8 *lines;   // RACE_BYTES_PER_LINE each; zeroed at first
    u32 stamp;   // even; a line with any other is empty
    bool locked; // other host threads use it
    Spills *spills;
} Shadow;

enum {
    ACCESS_STRONG = 1 << 0, // atomic, or volatile with ROLE_FLAG
    ACCESS_WRITES = 1 << 1,
    ACCESS_VOLATILE = 1 << 2,
    ACCESS_LEVEL_SHIFT = 3,                     // of a strong access; any other has these two there
    ACCESS_UPDATES = 1 << ACCESS_LEVEL_SHIFT,   // volatile with ROLE_UPDATE
    ACCESS_READ_ONLY = 2 << ACCESS_LEVEL_SHIFT, // a load by the read-only path
    ACCESS_AGENT_SHIFT = 5,
    ATOMIC_UPDATE = ACCESS_WRITES | ACCESS_STRONG | LEVEL_DEVICE << ACCESS_LEVEL_SHIFT,
};

// The flags of a volatile access, apart from its direction.
static inline u32 volatile_flags(const Site *site) {
    if (site->role == ROLE_DATA) return ACCESS_VOLATILE;
    if (site->role == ROLE_UPDATE) return ACCESS_VOLATILE | ACCESS_UPDATES;
    return ACCESS_VOLATILE | ACCESS_STRONG | LEVEL_DEVICE << ACCESS_LEVEL_SHIFT;
}

// Those of a plain access to global memory.
static inline u32 plain_flags(const Site *site) {
    return site->proxy == PROXY_READ_ONLY ? ACCESS_READ_ONLY : 0;
}

typedef enum Shape {
    SHAPE_ANY,
    SHAPE_UNIFORM,
    SHAPE_LINEAR, // adjacent lanes, adjacent elements
} Shape;

// What an access lies in, for reports.
typedef struct RaceObject {
    const Allocation *allocation; // NULL for shared memory
    const char *variable;         // mangled, or NULL
    u64 start, size;              // in the shadow's bytes
} RaceObject;

// An aligned access of at most 16 bytes a lane.
typedef struct RaceAccess {
    WarpOrder *order;
    u32 site, flags;
    u32 lanes, size, element_size;
    Shape shape;
    u32 issuer;     // of a bulk copy, whose lanes are no threads: the real lane plus one
    bool exchanges; // an atomic update whose result is used, so it has seen the earlier ones
    u8 fenced_part; // if not 0, earlier writes of the generic proxy must be in this part of the
                    // view
    u64 base;       // lane i touches byte base + offsets[i] of the shadow
    const u32 *offsets;
    RaceObject object;
    // Of a store that is not strong: the memory at `base`, and for each word the values of the
    // lanes. Or NULL.
    const u8 *data;
    const u32 *const *values;
    // Called, if set, for each lane once, while no other host thread can touch those bytes.
    void (*perform)(const struct RaceAccess *access, u32 lanes);
    void *context;
    u32 checked; // the layer's own; starts 0
} RaceAccess;

// An entry has no room of its own for an agent's queue, which therefore lies above its site.
enum { SITE_QUEUE_SHIFT = 32 - AGENT_QUEUE_BITS };

static inline void race_access_set_agent(RaceAccess *access, Agent agent) {
    access->flags |= (u32)agent_kind(agent) << ACCESS_AGENT_SHIFT;
    access->site = (access->site & low_bits(SITE_QUEUE_SHIFT)) | agent_queue(agent)
                                                                     << SITE_QUEUE_SHIFT;
}

void race_check(const Shadow *shadow, RaceAccess *access);
// Whether atomic updates of these bytes, whose results are not used, would change nothing in the
// shadow and race with nothing. A yes holds until the detector's `unsettlings` changes.
bool race_updates_are_settled(const Shadow *shadow, u64 begin, u64 end);
// Remembers an access that was made at `time` and can race with nothing recorded so far.
void race_record(const Shadow *shadow, RaceAccess *access, u32 time);
