// Rewrites a kernel's PTX into an instrumented kernel, which computes the same and watches itself
// for faults. It only says "suspect", and may say so of a correct launch; a launch that it passes
// would have no finding on the CPU engine. It touches nothing outside the regions that it is given,
// and it has no variables of its own, so it is loaded beside the program's module.
#pragma once
#include "check/streams/footprint.h"
#include "code/module/module.h"

#include <stdio.h>

// How a kernel uses a region. The lowest bits are 1 << Touch.
typedef enum Use {
    USE_READS = 1 << TOUCH_READ,
    USE_WRITES = 1 << TOUCH_WRITE,
    USE_UPDATES = 1 << TOUCH_ATOMIC,
    USE_POLLS = 1 << TOUCH_POLL,
    USE_DELICATE = 1 << 4,  // an access of volatile data or of block scope, which may race
    USE_SYSTEM = 1 << 5,    // an access that the host may synchronise with
    USE_UNWRITTEN = 1 << 6, // set by the host: loads must look at the written map
    USE_READ_ONLY = 1 << 7, // a load by the read-only path
    USE_SIZE_SHIFT = 8,     // the sizes of its accesses, which are powers of two
} Use;

// A pointer that accesses start from.
typedef struct Root {
    const PtxVariable *variable; // or NULL for a parameter
    u32 param_offset;
    u32 uses;
    const Place *loaded_at, *stored_at; // the first such access
} Root;

// A map has a byte for each four bytes of a region: a low bit for each that is defined, and a high
// bit for each that was touched.
enum { MAP_DEFINED = 0x0f, MAP_TOUCHED = 0xf0, MAP_RATIO = 4 };

// An allocation as the instrumented kernel sees it. A zeroed one allows no access.
typedef struct Window {
    u64 base, size;
    u64 written, read; // maps; `read` may be 0
    u64 cells;         // 0 unless races are checked: RACE_CELL_BYTES for each 1 << shift bytes
    u32 uses, shift;
} Window;

enum { RACE_CELL_BYTES = 8, MOST_STAMPS = 1 << 29, MOST_ROOTS = 40, MOST_WINDOWS = 64 };

// The instrumented kernel's second parameter. The first holds all those of the original.
typedef struct Table {
    u64 verdict; // of a word that a suspect launch raises to `number`
    u32 number;
    u32 first_stamp; // blocks are numbered from here; cells with a lower stamp count as empty
    u32 all_reads;   // else only the first and the last block fill in the read maps
    u32 window_count;
    u32 dynamic_shared, control_at, defined_at, cells_at, shared_end, unused;
    Window windows[MOST_WINDOWS]; // one for each root, then any others
} Table;

// What the host must know to launch an instrumented kernel.
typedef struct InstrumentedKernel {
    Root roots[MOST_ROOTS];
    u32 root_count;
    Root anywhere; // accesses through pointers of unknown origin
    u32 max_threads;

    bool fences; // for the whole device
    // Shared memory.
    u32 dynamic_offset, least_shared, shared_shift;
    bool has_control, has_defined, has_cells;
} InstrumentedKernel;

// A module of two kernels:
//
//   survey(map, bytes, MapSurvey *), in blocks of SURVEY_THREADS, one for each SURVEY_BYTES of the
//   map restore(map, bytes, to, from), a thread for each byte of the map: copies what was touched
extern const char instrument_map_kernels[];

enum { SURVEY_THREADS = 256, SURVEY_BYTES = 16 << 10 };

// Of the touched bytes in a map. It starts zeroed.
typedef struct MapSurvey {
    u64 not_begin, end, count;
} MapSurvey;

// Begins a module of instrumented kernels, with the version and target of the original one.
void instrument_write_preamble(FILE *out, const PtxModule *like);
// Appends the instrumented kernel, under that name, for these Checks and blocks of up to so many
// threads. False, with nothing written, if it does something that only the CPU engine can check.
bool instrument_write_kernel(FILE *out, const Kernel *kernel, const char *name, u32 checks,
                             u32 max_threads, InstrumentedKernel *instrumented, Error *error);

// Fills in the table's layout of shared memory. The launch needs `shared_end` dynamic bytes.
void instrument_lay_out_shared(const InstrumentedKernel *instrumented, u32 threads,
                               u32 dynamic_shared, Table *table);
