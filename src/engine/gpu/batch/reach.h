// The allocations that one launch of an instrumented kernel may touch, and how.
#pragma once
#include "engine/gpu/batch/compiled.h"

typedef struct Reached {
    Allocation *allocation;
    u32 uses;
    const Place *loaded_at, *stored_at;
    u64 marks_at; // if not 0, its stores are counted; see tally.h
} Reached;

// See launch_heap.h.
typedef struct LaunchHeap {
    u64 room;  // 0 if it has none
    u64 limit; // of its live blocks
    u32 uses;
} LaunchHeap;

typedef struct Reaches {
    Reached items[MOST_WINDOWS];
    u32 count;
    const Reached *windows[MOST_WINDOWS]; // NULL where the kernel may touch nothing
    u32 window_count;
    u32 grid_barrier; // the index of its window, or MOST_WINDOWS
    bool is_alone;    // the launch has one thread, which cannot race
    bool meets_host;  // the host can reach one of them
    bool is_aliased;  // it needs the variant of its kernel for that
    u64 tally_bytes;  // see tally.h
    LaunchHeap heap;
} Reaches;

u64 racing_units(const Reaches *reaches, const Reached *reached); // 0 if it cannot have a race

// `exact` says that other work may run beside it. Returns NULL, or else why the launch is for the
// CPU to check, such as "may write constant memory".
const char *reaches_find(Reaches *reaches, const CompiledKernel *loaded, const Work *work,
                         bool exact);

// Whether two of its arguments point into one allocation.
bool arguments_overlap(const Work *work);

// The launch has sampled the textures among its arguments.
void reaches_note_textures(const InstrumentedKernel *instrumented, const Launch *launch);
