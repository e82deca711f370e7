// Rewrites a kernel's PTX into an instrumented kernel, which computes the same and watches itself
// for faults. It only says "suspect", and may say so of a correct launch. A launch that it passes
// would have no finding on the CPU engine, but for the checks that a sampled kernel leaves to the
// CPU. It touches nothing outside the regions that it is given, and it has no variables of its own,
// so it is loaded beside the program's module.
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

static inline bool uses_store(u32 uses) { return uses & (USE_WRITES | USE_UPDATES); }
static inline bool uses_load(u32 uses) { return uses & (USE_READS | USE_POLLS); }
// Races are looked for in units of the smallest access.
static inline u32 uses_unit_shift(u32 uses) { return lowest_bit(uses >> USE_SIZE_SHIFT); }
static inline bool uses_may_race(u32 uses) {
    return uses & USE_WRITES || (uses & USE_UPDATES && uses & (USE_READS | USE_DELICATE));
}

// The offsets of the roots that are the barrier of a cooperative launch, and the launch's own heap.
#define ROOT_GRID_BARRIER UINT32_MAX
#define ROOT_HEAP (UINT32_MAX - 1)

// Stands for the table of code/module/condition.h among the roots.
extern const PtxVariable condition_table;

// A pointer that accesses start from, or the handle of a texture.
typedef struct Root {
    const PtxVariable *variable; // or NULL for a parameter
    u32 param_offset;
    u32 uses;
    const Place *loaded_at, *stored_at; // the first such access
    const Place *sampled_at;            // NULL unless it is a texture
} Root;

static inline bool root_is_argument(const Root *root) {
    return !root->variable && root->param_offset < ROOT_HEAP;
}

// A map has a byte for each four bytes of a region: a low bit for each that is defined, and a high
// bit for each that was touched.
enum { MAP_DEFINED = 0x0f, MAP_TOUCHED = 0xf0, MAP_RATIO = 4 };

// An allocation as the instrumented kernel sees it. A zeroed one allows no access.
typedef struct Window {
    u64 base, size;
    u64 written, read; // maps; `read` may be 0
    u64 cells;         // 0 unless races are checked: RACE_CELL_BYTES for each 1 << shift bytes
    u16 uses, shift;
    // If not 0, its stores are counted instead, and mark a byte for each 1 << shift bytes. The
    // marks begin so many TALLY_BYTES after Table.counters.
    u32 marks_at;
} Window;

enum { RACE_CELL_BYTES = 8, MOST_STAMPS = 1 << 29, MOST_ROOTS = 40, MOST_WINDOWS = 64 };
enum { CLAIM_BITS = 14 };

typedef enum Suspicion {
    SUSPECT_STOP, // the thread cannot go on: it traps, waits for ever, or does what only the CPU
                  // can
    SUSPECT_BOUNDS,
    SUSPECT_UNWRITTEN,
    SUSPECT_RACE,
    SUSPECT_SYNC,
    SUSPECT_NUMBER,     // a division by zero, or a NaN or an infinity that is stored
    SUSPECT_ODD_NUMBER, // what is a note at most: a shift past the width, or a half that overflows
    SUSPECT_PRINT,      // a printf, which is left out
    SUSPICION_COUNT,
} Suspicion;

// A check is one kind of suspicion at one place in the source. The first SUSPICION_COUNT checks
// have no place, and also stand for those beyond MOST_CHECKS.
enum { MOST_CHECKS = 128 };
typedef unsigned __int128 CheckSet;

// One of the threads that failed a check.
typedef struct SuspectBlock {
    u64 block;          // its index plus one; 0 if none failed
    u32 cell_low, cell; // the race cell that it last clashed with; see routines.ptx
} SuspectBlock;

// See write_heap.c.
enum { HEAP_GRAIN = 16 };
enum { HEAP_WINDOW = 0 }; // in a kernel that uses the heap, that is the first root

typedef struct HeapUse {
    u64 taken; // bytes of its window, which may be more than that has
    u64 live;  // the sizes of the blocks that are allocated, each plus one
    u64 is_unfit;
} HeapUse;

// What the launches of a batch say. It starts zeroed.
typedef struct BatchVerdict {
    u32 launch; // the highest `number` of a suspect launch
    u32 alarm;  // threads that loop or wait are to give up
    u64 unused;
    SuspectBlock suspects[MOST_CHECKS]; // of that launch
    HeapUse heap;                       // a launch with a heap has a batch to itself
} BatchVerdict;

// The instrumented kernel's second parameter. The first holds all those of the original.
typedef struct Table {
    CheckSet muted; // these may fail without making the launch suspect
    CheckSet quiet; // these raise no alarm
    u64 verdict;    // the address of a BatchVerdict
    // Many blocks copy the same tile, and only the first to claim it marks it as read. A claim is a
    // hash of the tile and of the serial, which no other launch has, in one of 1 << CLAIM_BITS
    // words.
    u64 claims, serial;
    // The stores that leave marks are added up in TALLY_THREADS words, TALLY_COUNTER_BYTES apart.
    u64 counters;
    u64 heap_sizes, heap_limit;
    u32 number;
    u32 first_stamp; // blocks are numbered from here; cells with a lower stamp count as empty
    u32 most_rounds; // after each grid barrier they are numbered anew, up to so many times
    u32 all_reads;   // else only the first and the last block fill in the read maps
    u32 window_count;
    u32 dynamic_shared, control_at, defined_at, cells_at, shared_end;
    Window windows[MOST_WINDOWS]; // one for each root, then any others
} Table;

// Slower forms of a kernel, which suspect fewer harmless things.
typedef enum Leniency {
    LENIENT_ON_VALUES = 1 << 0, // it follows unwritten values to their uses; see no_value.c
    LENIENT_ON_STORES = 1 << 1, // threads may store one value to one place; see write_race.c
} Leniency;

// What a kernel is instrumented for.
typedef struct InstrumentOptions {
    u32 checks;      // of Check
    u32 max_threads; // of a block
    u32 min_blocks;  // that a multiprocessor must hold at once, or 0
    bool aliased;    // roots that the kernel only reads may share an allocation with others
    u32 leniency;    // of Leniency
} InstrumentOptions;

// What the host must know to launch an instrumented kernel.
typedef struct InstrumentedKernel {
    Root roots[MOST_ROOTS];
    u32 root_count;
    Root anywhere;     // accesses through pointers of unknown origin
    u64 tallied_roots; // a bit for each whose stores may be counted; see write_tally.c
    CheckSet checks_of[SUSPICION_COUNT];
    CheckSet checks_of_stores; // those that LENIENT_ON_STORES changes
    const Place *check_places[MOST_CHECKS];

    // If set, it uses this way of ordering, such as "mbarriers", which the GPU does not follow. It
    // then checks nothing within a cluster but bounds, and the CPU must judge a sample.
    const char *sampled_for;
    bool is_aliased;            // as its options said
    bool fences, fences_system; // for the whole device; for the host too
    // Shared memory.
    u32 dynamic_offset, least_shared, shared_shift;
    u32 control_bytes_per_thread;
    bool has_control, has_defined, has_cells;
} InstrumentedKernel;

// A module of four kernels:
// - survey(map, bytes, MapSurvey *) runs in blocks of SURVEY_THREADS, one for each SURVEY_BYTES.
// - restore(map, bytes, to, from) copies what was touched, with a thread for each byte of the map.
// - tally(counters, marks, StoreTally *) adds both up and clears them. It runs in blocks of
//   TALLY_THREADS, one for each TALLY_BYTES of marks.
// - gate(u32 *) is one thread, which waits until the word is not zero.
extern const char instrument_map_kernels[];

enum { SURVEY_THREADS = 256, SURVEY_BYTES = 16 << 10 };

enum { TALLY_THREADS = 256, TALLY_BYTES = 16 << 10, TALLY_COUNTER_BYTES = 128 };

// Of one launch, in units. It starts zeroed.
typedef struct StoreTally {
    u64 stores, marks;
} StoreTally;

// Of the touched bytes in a map. It starts zeroed.
typedef struct MapSurvey {
    u64 not_begin, end, count;
} MapSurvey;

// Begins a module of instrumented kernels, with the version and target of the original one. `arch`
// is that of the GPU, whose own instructions they may then use.
void instrument_write_preamble(FILE *out, const PtxModule *like, u32 arch);
// Appends the instrumented kernel, under that name. False, with nothing written, if it does
// something that only the CPU engine can check.
bool instrument_write_kernel(FILE *out, const Kernel *kernel, const char *name,
                             InstrumentOptions options, InstrumentedKernel *instrumented,
                             Error *error);

// Fills in the table's layout of shared memory. The launch needs `shared_end` dynamic bytes.
void instrument_lay_out_shared(const InstrumentedKernel *instrumented, u32 threads,
                               u32 dynamic_shared, Table *table);
