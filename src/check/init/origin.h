// The history of an undefined value, and the report of its use. Thread-safe.
#pragma once
#include "check/witness.h"
#include "memory/defined.h"

typedef enum Storage {
    STORAGE_GLOBAL,
    STORAGE_SHARED,
    STORAGE_LOCAL,
    STORAGE_REGISTER, // a scalar variable that was never assigned
    STORAGE_PARAM,
    STORAGE_LANE, // a shuffle from an inactive lane: `offset` is that lane, `object_size` the mask
    STORAGE_TENSOR,   // tensor memory: `offset` is the column, `object_size` the lane
    STORAGE_SUMS,     // likewise, read by a product as the sums that it adds to
    STORAGE_RESPONSE, // the index of a cluster that could not be cancelled
} Storage;

enum { SHOWN_PARAM_BYTES = 160 };

// The launch that a device-side finding belongs to.
typedef struct LaunchInfo {
    const char *kernel; // mangled; never freed
    StackId stack;
    u32 grid[3], block[3];
    u32 dynamic_shared;
    bool in_graph;
    const Place *place;        // of a launch in a kernel, else NULL
    const struct Kernel *code; // NULL if it never ran; once it has ended, ask launch_code
    u64 unloads;               // module_unloads when it began
    const u8 *const *params;   // valid until it has ended; they move if it is parked
    u8 first_params[SHOWN_PARAM_BYTES];
} LaunchInfo;

// A framework's operator that was computed on the host has only a name and a stack.
static inline bool launch_is_operator(const LaunchInfo *launch) {
    return !(launch->block[0] | launch->block[2] | launch->grid[2]);
}
const struct Kernel *launch_code(const LaunchInfo *launch); // NULL if it may have been unloaded

// The first read of memory that was never written.
typedef struct FirstRead {
    const Place *place; // with its callers; never freed
    Storage storage;
    const Allocation *allocation; // STORAGE_GLOBAL
    const char *variable;         // mangled name of a shared variable, else NULL
    u64 offset, object_size;      // in the allocation or variable
    u32 element_size;
    u32 access_size; // of the whole load; 0 if that is unknown, or only part of a struct
    u64 block;       // linear indices of the reader
    u32 thread;
    const LaunchInfo *launch;                 // copied
    const struct PtxInstruction *instruction; // of a load; it lasts as the launch's code does
    Witness witness;                          // valid only during the call
} FirstRead;

// One Origin for each place and object; the first example is kept. Fast when repeated.
Origin origin_of_read(const FirstRead *read);
u64 origin_count(void); // so far

typedef enum UndefinedUse {
    USE_BRANCH,
    USE_ADDRESS,
    USE_PRINT,
    USE_SYNC,        // a barrier's number or count, or a lane mask
    USE_HOST_RESULT, // a computed value was stored where the host reads it directly
    USE_STORE,       // it was stored anywhere, which is a use only of a shift past the width
} UndefinedUse;

// Reports that `count` threads used an undefined value at `place`.
void origin_report_use(Origin origin, UndefinedUse use, const Place *place,
                       const LaunchInfo *launch, u64 count);

// Reports that a copy or a library call on the host consumed `count` bytes with this origin.
void origin_report_host_use(Origin origin, Occasion occasion, const char *what, u64 count);
// Reports a computed value that was stored and never used, unless its origin has a finding.
void origin_report_unused(Origin origin);
bool origin_is_operators(Origin origin); // its first read was a framework's operator
u32 origin_access_size(Origin origin);   // of its first read
// Adds the first read behind an origin as a further location, with its cause. False if it has none.
bool origin_add_first_read(Finding *finding, Origin origin);

// Adds the "launched here as <<<...>>>" location.
void finding_at_launch(Finding *finding, const LaunchInfo *launch);
