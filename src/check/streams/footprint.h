// The bytes that one launch, copy or memset touched, for finding races between such operations.
#pragma once
#include "check/streams/clock.h"
#include "memory/memory.h"

typedef struct Footprint Footprint;

typedef enum Touch {
    TOUCH_READ,
    TOUCH_WRITE,
    TOUCH_ATOMIC, // also a volatile store
    TOUCH_POLL,   // a volatile or atomic load, which expects others to write meanwhile
} Touch;

// Records [begin, end), as offsets. Each of an engine's workers passes its own index, below
// settings()->threads, and needs no lock. `place` is NULL for a copy. Ranges come in any order and
// may overlap; memory stays bounded however many scattered ones there are.
void footprint_add(Footprint *footprint, u32 worker, Allocation *allocation, u64 begin, u64 end,
                   Touch touch, const Place *place);

// Lane i has `size` bytes at base + (offsets[i] - bias), which lie inside the allocation.
typedef struct LaneBytes {
    u64 base;
    const u32 *offsets;
    u32 bias, lanes, size;
} LaneBytes;

// The same for each lane, in a footprint that is not NULL. Returns how many ranges they made.
u32 footprint_add_lanes(Footprint *footprint, u32 worker, Allocation *allocation,
                        const LaneBytes *bytes, Touch touch, const Place *place);

// Like footprint_add, where only the first and the last byte are sure to have been touched. It
// keeps the two outermost bytes of each place.
void footprint_add_ends(Footprint *footprint, u32 worker, Allocation *allocation, u64 begin,
                        u64 end, Touch touch, const Place *place);

// False if nothing that exists now can run beside this operation. For memory that the host cannot
// reach, the engine may then give only the ends of what would be costly to give in full.
bool footprint_wants_exact(const Footprint *footprint);

// The launch wrote host-visible memory with a volatile or system-scope access, or ran a
// system-scope fence: its atomic and volatile stores there are flags for the host. Thread-safe.
void footprint_signals_host(Footprint *footprint);
// The launch ran a device-wide fence, acquire or release. Two such launches that also share an
// atomic word are taken to synchronise through it. Thread-safe.
void footprint_fences(Footprint *footprint);
// The launch was paused while the program went on, so the host may have seen its results.
void footprint_ran_beside_host(Footprint *footprint);
void footprint_triggers(Footprint *footprint); // the kernel may let a dependent launch start
Moment footprint_moment(const Footprint *footprint);
