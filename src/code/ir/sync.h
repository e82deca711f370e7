// The modes and details of calls, barriers, warp operations and asynchronous copies.
#pragma once
#include "code/ir/site.h"

typedef enum Builtin {
    BUILTIN_PRINTF,
    BUILTIN_ASSERT,
    BUILTIN_MALLOC,
    BUILTIN_FREE,
    BUILTIN_CONDITION, // the address of the value that a conditional node's handle stands for
    // The device runtime, for dynamic parallelism.
    NESTED_PREPARE,
    NESTED_LAUNCH,
    NESTED_CREATE, // a stream or an event
    NESTED_DESTROY,
    NESTED_RECORD,
    NESTED_WAIT,
    NESTED_COPY,
    NESTED_FILL,
    NESTED_MALLOC,
    NESTED_FREE,
    NESTED_GET_ERROR,
    NESTED_PEEK_ERROR,
    NESTED_GET_DEVICE,
} Builtin;

// Something that runs, though perhaps not as it would on a GPU. Both are phrases for the user.
typedef struct Unmodelled {
    const char *what, *why;
} Unmodelled;

// The mode of a fence that should order only shared memory, where ordering global memory too, as
// the engine does, may hide a race: anywhere, or only between the blocks of a cluster.
enum { FENCE_TOO_STRONG = 1, FENCE_TOO_STRONG_FOR_CLUSTER };

// A fence that orders one kind of access after what its thread follows.
typedef enum SpecialFence {
    FENCE_ASYNC_SHARED,
    FENCE_ASYNC_GLOBAL,
    FENCE_MAP_RELEASE,
    FENCE_MAP_ACQUIRE,
    FENCE_MBARRIER_INIT,
} SpecialFence;

// The mode of OP_BARRIER is a BarrierKind and these flags.
enum {
    BARRIER_KIND_MASK = 7,
    BARRIER_ALIGNED = 8,
    BARRIER_COUNTED = 16,
    BARRIER_PLAIN = 32,     // number 0, of the whole block, with no result
    BARRIER_WARPGROUP = 64, // each four warps have their own, after the numbered ones
    BARRIER_CALM = 128,     // shared memory cannot race before the next; see stretches.c
    BARRIER_NUMBERS = 16,
    WARPGROUP_WARPS = 4,
    MOST_WARPGROUPS = 8
};

typedef enum VoteKind { VOTE_ALL, VOTE_ANY, VOTE_SAME, VOTE_BALLOT } VoteKind;
typedef enum MatchKind { MATCH_ANY, MATCH_ALL } MatchKind;
// The mode of OP_REDUCE is a Combine and these flags. With REDUCE_NAN, a NaN is not passed over.
enum { REDUCE_SIGNED = 16, REDUCE_FLOAT = 32, REDUCE_NAN = 64 };

// What OP_MBARRIER does with its two value sources.
typedef enum MbarrierStep {
    MBARRIER_INIT, // count
    MBARRIER_INVALIDATE,
    MBARRIER_EXPECT,       // bytes
    MBARRIER_COMPLETE,     // bytes
    MBARRIER_ARRIVE,       // count, bytes to expect
    MBARRIER_DROP,         // likewise
    MBARRIER_TEST,         // state
    MBARRIER_TEST_PARITY,  // parity
    MBARRIER_AFTER_COPIES, // count: 1 if this arrival is among those expected, else 0
} MbarrierStep;

// The mode of OP_MBARRIER is a step, and this flag for an arrival that must not end the phase.
enum { MBARRIER_STEP_MASK = 15, MBARRIER_NO_COMPLETE = 16 };

// An arrival's state has the phase in its low word and the arrivals still pending in its high one.

// What a thread can wait for in groups. The reads of bulk copies can be waited for without their
// writes, but both are in the same groups.
typedef enum AsyncKind {
    ASYNC_PLAIN,
    ASYNC_BULK,
    ASYNC_BULK_READS,
    ASYNC_MATRIX,
    ASYNC_KIND_COUNT,
} AsyncKind;

typedef struct AsyncCopy {
    const Site *to, *from; // st.async has no source
    const Site *mbarrier;  // NULL if a group wait completes it
    u8 rank;               // of a tensor, whose map is the global address; 0 for plain bytes
    bool four_rows;        // the coordinates are a column and four rows
    bool pair;             // the mbarrier may be that of the other block of the destination's pair
    bool masks_bytes;      // the mask chooses the bytes of each 16, and not blocks
} AsyncCopy;
