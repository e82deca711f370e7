// A launch in progress: its workers, and their clusters, blocks and warps. A cluster stays on one
// worker, so nothing in it needs a lock.
#pragma once
#include "base/settings.h"
#include "check/fix/fix.h"
#include "check/observer.h"
#include "check/race/shared.h"
#include "code/ir/sync.h"
#include "device/engine.h"
#include "engine/cpu/lanes.h"
#include "engine/cpu/schedule/call_tree.h"
#include "engine/cpu/schedule/chance.h"

typedef u32 Slot[WARP_SIZE];

enum { MOST_WARPS = 32, MOST_CLUSTER_BLOCKS = 16, REMEMBERED_POLLS = 8 };

typedef enum GroupState {
    GROUP_READY,
    GROUP_YIELDED, // it is polling or has had its turn, so the others go first
    GROUP_AT_COLLECTIVE,
    GROUP_AT_BARRIER,
    GROUP_AT_CLUSTER,
} GroupState;

// Lanes of a warp that are at one instruction with one call stack.
typedef struct Group {
    const Insn *pc;
    const CallContext *context;
    u32 lanes;
    GroupState state;
} Group;

// A warp's frames. Each array has an element for each slot.
typedef struct WarpStack {
    u32 capacity;
    Slot *slots;
    u32 *predicates; // for a word of local memory: the lanes that never wrote it
    u32 *undefined;  // lanes in which a register has undefined bits; all 0 unless tainted
    u32 *spoiled;    // likewise for a word of local memory that was written
    Slot *bits;      // which bits those are; made on demand, like the next
    Slot *origins;
} WarpStack;

typedef struct Warp {
    Lanes lanes;    // of the group that is running
    uintptr_t stop; // it runs while its instructions lie below this
    const CallContext *context;
    struct Run *run;
    struct Worker *worker;
    struct Block *block;
    WarpOrder *order;
    u32 index;
    u32 *undefined;       // the stack's, from the running frame on
    bool tainted;         // some register may be undefined
    bool scans_undefined; // it has shuffled such a register up; see access/scans.h
    bool polling;    // it has read the same values again, and yields at the next backward branch
    bool moved;      // since its fingerprint was taken
    u32 group_count; // of those that are not running
    u32 barrier, barrier_threads, barrier_truth;
    u32 cluster_arrived, cluster_due; // lanes that have arrived in this phase, or in a complete one
    u32 poll_count, clock_reads;
    WarpStack stack;
    u32 stack_used;
    struct Batches *batches; // of asynchronous copies
    u64 serial;              // of the launch that its first frame was opened for
    u64 fingerprint;
    u64 misled_turn; // see warp_misled
    u32 misled;
    u64 polls[REMEMBERED_POLLS];
    Group groups[WARP_SIZE];
} Warp;

static inline Warp *warp_of(Lanes *lanes) { return (Warp *)lanes; }

typedef struct Barrier {
    u32 arrived, waiting; // a bit for each warp
    u32 threads;          // 0 for the whole block
    u8 repeats;           // arrivals of warps that had arrived already, which count again
    bool watched;         // it has lately been given a number of threads; see barrier_rounds.c
    u32 alike;            // those of them whose lanes all wait at `pc` in `context`, and so need
                          // no check for divergence when the barrier completes
    const Insn *pc;
    const CallContext *context;
    View gate;
} Barrier;

typedef struct SharedMemory {
    u8 *data;
    u8 *undefined;   // bit for bit
    Origin *origins; // of words with undefined bits; all 0 unless `has_origins`
    bool has_origins;
    bool calm;                   // until the next barrier, its reads and atomics need no race check
    u32 clean[SHARED_TAG_COUNT]; // so many leading bytes of the variable with a tag are defined
    SharedRaces races;
} SharedMemory;

typedef struct Block {
    _Alignas(SLOT_BYTES) Slot bank[BLOCK_SLOTS];
    struct Cluster *cluster;
    u64 index; // in the grid
    u32 rank;
    u32 live, ready; // a bit for each warp
    u32 busy_barriers;
    Warp *warps;
    BlockOrder order;
    SharedMemory shared;
    Map mbarriers;
    Map visits;                   // see check/sync/visits.h
    struct Tmem *tmem;            // its tensor memory; made on demand
    struct BarrierRounds *rounds; // for each barrier number; made on demand
    Barrier barriers[BARRIER_NUMBERS + MOST_WARPGROUPS];
} Block;

typedef struct Cluster {
    Block *blocks;
    u32 block_capacity, warp_capacity, shared_capacity;
    u32 live_blocks;
    u64 index;
    u32 window;         // the high word of its shared memory's generic addresses
    u32 pending;        // threads that have yet to arrive at its barrier or exit
    u32 mbarrier_count; // so many have been initialised
    u32 cancelled;      // clusters whose work it has taken over
    View arriving, arrived;
    bool has_waited; // for the launch ahead of its own, at griddepcontrol.wait
    bool lost;       // it ends where it is; see sample.h
    // What happened in this turn.
    bool fresh; // a thread exited, or read something new from a flag
    bool tired; // a warp ran out of fuel
    bool dozed; // a warp slept or failed to pass an mbarrier
    u64 fingerprint;
} Cluster;

// What a worker remembers of a site's last global access. Addresses with this high word, and a low
// word in [low, low + limit), are in bounds; `low` is byte `start` of the allocation.
typedef struct CachedSite {
    u32 high, low, limit;
    bool races;
    bool exact; // `first` to `end` has no gaps
    u8 *data;   // at `start`
    u64 start;
    Allocation *allocation;
    const CallContext *context;
    const Site *site;
    Touch touch;
    u32 first, end; // touched since it last told the footprint, from `start`
    u32 last;       // likewise: where a whole warp last began
    // Of an atomic: where it needs no race check, as of that value of Detector.unsettlings, and how
    // often it has.
    u32 settled_first, settled_end, unsettlings, checks;
} CachedSite;

// How far ahead an access by adjacent lanes asks for data.
enum { PREFETCHED_LINES = 6, PREFETCHED_STRIDES = 4 };

typedef struct Worker {
    _Alignas(64) u32 index;
    CachedSite *sites; // by Site.number
    u32 site_capacity;
    VEC(u32) used_sites;
    u32 spare_ranges; // that it may yet give to a footprint that need not be exact
    bool is_early;    // its running cluster has yet to wait for the launch ahead
    Map stored;       // allocations to be looked at when the launch ends
    Spills spills;
    VEC(Cluster *) live;
    VEC(Cluster *) spare;
    u64 next, end; // clusters that it has claimed and not begun
    u32 tokens;
    struct Bench *bench; // for matrices
    void *branch_costs;  // for --perf
    void *observer_states[MOST_OBSERVERS];
} Worker;

typedef struct SharedWindow {
    u32 low; // the variable's tagged address
    u32 offset, size;
    const char *name;
} SharedWindow;

// One launch, with all that it needs to go on after a pause. Finished ones are used again.
typedef struct Run {
    _Alignas(SLOT_BYTES) Slot bank[LAUNCH_PARAMS + LAUNCH_PARAM_WORDS];
    Slot warp_banks[MOST_WARPS][WARP_SLOTS];
    SharedWindow
        windows[SHARED_TAG_COUNT]; // of size 0 where a tag names several variables, or none
    const Launch *launch;
    Prepared *prepared;
    u64 serial;
    u64 journal_used; // when it began
    u32 checks;
    bool races, tracks_defined, reads_defined;
    bool writes_anywhere;
    bool is_solitary; // it has one thread, whose own accesses are all in order
    bool plain, seeded;
    bool preempts;      // warps take turns of a few instructions
    u32 threads, warps; // of a block
    u32 cluster_size, cluster_grid[3];
    u64 cluster_count; // that run
    u64 *sample;       // their indices, if those are not all; see sample.h
    u32 shared_bytes;
    Allocation *workspace; // of a cooperative launch
    Detector detector;
    Observers observers;
    Temperament temperament; // of a seeded launch
    Worker *workers;         // one for each host thread
    SavedMemory saved;       // for trying fixes
    struct Grid *grid;
    struct Run *next_spare;

    // What its threads have asked of their surroundings, which the end of the launch settles.
    _Alignas(64) pthread_mutex_t lock;
    struct Printout *printout;
    struct NestedCalls *nested;
    VEC(Allocation *) freed; // blocks of the device heap
    u32 failed_asserts;
    u32 deepest_bytes; // of stack, that `deepest` needs; 0 while no call has passed the limit
    DeepCall deepest;

    _Alignas(64) LaunchResult result;
    bool abandoned;
    bool lacks_values; // it leaves clusters out, or has read what depends on such
    bool misled;       // a substitute has steered a thread; see engine/cpu/access/substitute.h
    bool lost_stores;  // a store went nowhere, and nothing says where it belonged
    bool some_waited;  // as Cluster.has_waited
    bool polls_host;   // a thread has been waiting on memory that the host can write
} Run;

static inline bool run_abandoned(const Run *run) {
    return __atomic_load_n(&run->abandoned, __ATOMIC_RELAXED);
}

static inline void run_lacks_values(Run *run) {
    if (!__atomic_load_n(&run->lacks_values, __ATOMIC_RELAXED))
        __atomic_store_n(&run->lacks_values, true, __ATOMIC_RELAXED);
}

static inline void run_fail(Run *run, LaunchResult result, bool abandon) {
    LaunchResult none = LAUNCH_DONE;
    __atomic_compare_exchange_n(&run->result, &none, result, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    if (abandon) __atomic_store_n(&run->abandoned, true, __ATOMIC_RELAXED);
}

// Whether findings of a check are wanted from this warp.
static inline bool warp_checks(const Warp *warp, Check check) { return warp->run->checks & check; }
static inline const Place *warp_place(const Warp *warp, const Insn *insn) {
    return context_place(warp->context, insn->place);
}
static inline const Operand *sources_of(const Insn *insn) { return insn->arg + insn->result_count; }
static inline u32 source_word(const Warp *warp, const Insn *insn, u32 word, u32 lane) {
    return lanes_source(&warp->lanes, sources_of(insn)[word])[lane];
}
static inline u64 source_wide(const Warp *warp, const Insn *insn, u32 word, u32 lane) {
    return (u64)source_word(warp, insn, word + 1, lane) << 32 | source_word(warp, insn, word, lane);
}
