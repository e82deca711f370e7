// One operation of a stream or a graph.
#pragma once
#include "check/access/copy.h"
#include "device/library.h"

typedef enum WorkKind {
    WORK_NOTHING,
    WORK_LAUNCH,
    WORK_COPY,
    WORK_FILL,
    WORK_CALLBACK, // the program's own host function
    WORK_ROUTINE,  // a library call that warpgrind computes on the host
    WORK_ALLOCATE,
    WORK_FREE,
    WORK_RECORD,
    WORK_WAIT,
    WORK_GRAPH,
    WORK_CONDITIONAL,
} WorkKind;

typedef struct LaunchShape {
    u32 grid[3], block[3];
    u32 cluster[3]; // zero where the launch does not say
    u64 dynamic_shared;
    bool cooperative;
    bool starts_early; // a GPU may start it before the previous kernel of its stream has ended
} LaunchShape;

struct Stream;

typedef struct Work {
    WorkKind kind;
    Occasion occasion;
    int device;
    bool in_ledger; // it has been issued, and has no outcome yet
    CaptureMark mark;
    // A launch's parameters or a routine's arguments. They are copied if the work is kept.
    void *data;
    size_t data_size;
    union {
        struct {
            Function *function;
            LaunchShape shape;
            u64 conditions; // as in Launch
        } launch;
        struct {
            Transfer transfer; // but for its occasion and queue
            u32 pattern, pattern_bytes;
            u32 peers; // a bit for each device whose work a cudaMemcpyPeer is ordered with
        } copy;        // and fill
        struct {
            void (*function)(void *);
            void *argument;
            // For cudaStreamAddCallback, in place of `function`.
            void (*with_status)(struct Stream *stream, Status status, void *argument);
            struct Stream *stream;
        } callback;
        // Returns false after reporting a bad operand. See copy_operand for the footprint.
        bool (*routine)(const void *data, Footprint *footprint, Occasion occasion);
        struct {
            u64 address;       // allocate and free
            bool if_allocated; // a free that may find nothing to do
        };
        struct Event *event;
        struct Graph *graph;
        struct Conditional *conditional;
    };
} Work;

// With the current call's occasion and the current device.
Work work_new(WorkKind kind);
// From now on, `describe` may add to each new one what only a real driver's graphs know of it.
void work_describe_with(void (*describe)(Work *work));
Work work_copy(const Work *work); // with data of its own
void work_free(Work *work);       // of such a copy

// A launch's parameters as an array of pointers into its data. The caller frees the array.
void **work_arguments(const Work *work, const Kernel *kernel);

// Does a copy, a fill, a routine, an allocation or a free, and closes its entry in the ledger.
Status work_perform(Work *work, Queue *ticket);
