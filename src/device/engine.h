// What the CUDA API asks of an engine.
#pragma once
#include "base/vec.h"
#include "check/init/origin.h"
#include "check/streams/footprint.h"
#include "check/sync/census.h"
#include "code/module/module.h"

typedef enum RequestKind {
    REQUEST_LAUNCH,
    REQUEST_COPY,
    REQUEST_FILL,
    REQUEST_RECORD,
    REQUEST_WAIT,
} RequestKind;

// cudaStreamTailLaunch and cudaStreamFireAndForget. Any other number just names a stream.
enum { STREAM_TAIL = 3, STREAM_FIRE_AND_FORGET = 4 };

// Work that a kernel has queued, for the device layer to issue.
typedef struct Request {
    RequestKind kind;
    u64 stream, event;
    const Place *place;
    const Kernel *kernel;
    u32 grid[3], block[3], dynamic_shared;
    u8 *params;         // the request's own
    Clock after;        // what the kernel had done by then
    u64 to, from, size; // `from` is a fill's value
} Request;

// A launch that the API has found valid.
typedef struct Launch {
    Kernel *kernel;
    LaunchInfo info;
    const u8 *params; // kernel->param_bytes of them
    u32 cluster[3];   // 1, 1, 1 without clusters
    bool cooperative;
    int device;
    u32 peers; // a bit for each other device whose memory it may reach
    u32 multiprocessors;
    u32 resident_blocks;         // how many the whole device holds at once
    u64 blocks_to_run;           // fewer than the grid has, under --blocks
    u64 heap_limit;              // cudaLimitMallocHeapSize
    u64 stack_limit;             // cudaLimitStackSize
    u64 conditions;              // the table of code/module/condition.h, if its graph has one
    bool filtered;               // run it without reporting; its writes still define memory
    bool others_pending;         // the program has other streams, whose work it might wait for
    bool silent;                 // a real GPU runs it too, and prints what it has to say
    bool is_trial;               // of a fix, in a sandbox
    Footprint *footprint;        // or NULL
    struct SavingLaunch *saving; // under --reproducer; see device/saving/saving.h
    // If any are given, only these clusters run. They are in rising order.
    const u64 *only_clusters;
    u64 only_cluster_count;
    // If set, it is told of ranges that hold all that each store wrote to global memory.
    void (*on_store)(Allocation *allocation, u64 begin, u64 end, u32 element_size,
                     const Place *place);
    // Of a programmatic dependent launch: for what a cluster does before it waits. Else NULL.
    Footprint *early_footprint;
    // Takes a request. It begins a new `footprint`, so the engine must have filled in the old one,
    // and must run such a kernel on one thread.
    void (*on_request)(const struct Launch *launch, const Request *request);
} Launch;

bool pool_admits(const Allocation *allocation, int device); // for one that is from a pool

// Peer access does not cover a pool, which has its own rules.
static inline bool launch_reaches(const Launch *launch, const Allocation *allocation) {
    if (allocation->device == launch->device || allocation->kind != MEMORY_DEVICE) return true;
    if (allocation->reserved) return allocation->api_flags >> launch->device & 1;
    return allocation->api_owner ? pool_admits(allocation, launch->device)
                                 : launch->peers >> allocation->device & 1;
}

typedef enum LaunchResult {
    LAUNCH_DONE,          // bad accesses are reported and skipped, so they too end here
    LAUNCH_PASSED_ON_GPU, // its instrumented form found nothing
    LAUNCH_ASSERTED,      // cudaErrorAssert
    LAUNCH_TRAPPED,       // cudaErrorLaunchFailure
    LAUNCH_HUNG,          // deadlocked, and abandoned
    LAUNCH_UNSUPPORTED,   // not checked to its end, after a FINDING_INCOMPLETE
} LaunchResult;

static inline bool launch_completed(LaunchResult result) {
    return result == LAUNCH_DONE || result == LAUNCH_PASSED_ON_GPU;
}

// From the least lively on.
typedef enum LaunchState {
    LAUNCH_ENDED,
    LAUNCH_STALLED, // every thread waits, and only something outside the launch can change that
    LAUNCH_DOZING,  // likewise, but some sleep or read the clock, so time alone may change it
    LAUNCH_BUSY,    // it keeps polling while it does other things, which may or may not end
} LaunchState;

// A launch that has only dozed for this long, with nothing else to change its lot, is deadlocked.
#define DOZING_SECONDS 5.0

// What came of advancing one launch, or several.
typedef struct Progress {
    LaunchState state;
    bool moved;        // some thread got further
    bool watches_host; // some thread has polled memory that the host can write
} Progress;

static inline Progress progress_of_both(Progress a, Progress b) {
    return (Progress){MAX(a.state, b.state), a.moved || b.moved, a.watches_host || b.watches_host};
}

// A launch is started, advanced any number of times and finished. Several may be under way at once.
// These are thread-safe, and run one at a time.
typedef struct Engine {
    void *(*start)(const Launch *launch); // which must outlive it
    Progress (*advance)(void *running);
    // Sends the last of its findings. One that has not ended is given up, for the reason given.
    LaunchResult (*finish)(void *running, const Standstill *why);
} Engine;
