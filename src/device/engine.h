// What the CUDA API asks of an engine.
#pragma once
#include "base/vec.h"
#include "check/init/origin.h"
#include "check/streams/footprint.h"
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

// Work that a kernel has queued, to be run once it has ended.
typedef struct Request {
    RequestKind kind;
    u64 stream, event;
    const Place *place;
    const Kernel *kernel;
    u32 grid[3], block[3], dynamic_shared;
    u8 *params;         // the request's own
    u64 to, from, size; // `from` is a fill's value
} Request;

typedef VEC(Request) Requests;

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
    u32 resident_blocks;  // how many the whole device holds at once
    u64 heap_limit;       // cudaLimitMallocHeapSize
    u64 stack_limit;      // cudaLimitStackSize
    bool filtered;        // run it without reporting; its writes still define memory
    bool others_pending;  // the program has other streams, whose work it might wait for
    bool silent;          // a real GPU runs it too, and prints what it has to say
    Footprint *footprint; // or NULL
    // If set, it is told of ranges that hold all that each store wrote to global memory.
    void (*on_store)(Allocation *allocation, u64 begin, u64 end, u32 element_size,
                     const Place *place);
    Requests *requests; // the engine appends to these
} Launch;

// A pool has its own rules of access, which are not checked.
static inline bool launch_reaches(const Launch *launch, const Allocation *allocation) {
    return allocation->device == launch->device || allocation->kind != MEMORY_DEVICE ||
           allocation->api_owner || launch->peers >> allocation->device & 1;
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

typedef enum LaunchState {
    LAUNCH_ENDED,
    LAUNCH_STALLED, // every thread waits, and only something outside the launch can change that
    LAUNCH_DOZING,  // likewise, but some sleep or watch host memory, so time alone may change it
} LaunchState;

// A launch is started, advanced any number of times and finished. Several may be under way at once.
// These are thread-safe, and run one at a time.
typedef struct Engine {
    void *(*start)(const Launch *launch);               // which must outlive it
    LaunchState (*advance)(void *running, bool *moved); // sets that if any thread got further
    // Sends the last of its findings. A launch that has not ended is reported as hung.
    LaunchResult (*finish)(void *running);
} Engine;

// All three steps. It has some seconds' patience with a launch that dozes.
LaunchResult engine_run(const Engine *engine, const Launch *launch);
