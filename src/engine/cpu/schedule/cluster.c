// Sets blocks up, reusing the memory of finished ones, and gives their warps turns.
#include "engine/cpu/schedule/cluster.h"

#include "check/race/renumber.h"
#include "engine/cpu/access/visit.h"
#include "engine/cpu/operations/mbarrier.h"
#include "engine/cpu/operations/tmem/memory.h"
#include "engine/cpu/schedule/barrier_rounds.h"
#include "engine/cpu/schedule/chance.h"
#include "engine/cpu/schedule/warp.h"

#include <string.h>

enum { SHARED_SLACK = 256, MOST_PASSES = 1024, STALE_PASSES = 2, KEPT_CLUSTERS = 4 };
enum { MOST_IN_A_ROW = 63 };

static void block_init(Block *block, Cluster *cluster) {
    SharedMemory *shared = &block->shared;
    u32 bytes = cluster->shared_capacity + SHARED_SLACK;
    block->cluster = cluster;
    block->warps = xalloc_aligned(cluster->warp_capacity * sizeof(Warp));
    block->order.warps = xalloc(cluster->warp_capacity * sizeof(WarpOrder));
    shared->data = xalloc_aligned(bytes);
    shared->undefined = xalloc_aligned(bytes);
    shared->origins = xalloc(bytes);
    shared_races_init(&shared->races, bytes);
}

static void cluster_free(Cluster *cluster) {
    for (Block *block = cluster->blocks; block < cluster->blocks + cluster->block_capacity;
         block++) {
        for (u32 i = 0; i < cluster->warp_capacity; i++) warp_free(&block->warps[i]);
        block->order.warp_count = cluster->warp_capacity;
        block_order_free(&block->order);
        shared_races_free(&block->shared.races);
        void *parts[] = {block->warps,          block->order.warps,
                         block->shared.data,    block->shared.undefined,
                         block->shared.origins, block->tmem};
        for (u32 i = 0; i < COUNT_OF(parts); i++) free(parts[i]);
    }
    free(cluster->blocks);
    free(cluster);
}

void clusters_trim(Worker *worker) {
    while (worker->spare.count > KEPT_CLUSTERS)
        cluster_free(worker->spare.items[--worker->spare.count]);
}

static Cluster *cluster_take(const Run *run, Worker *worker) {
    u32 warps = run->warps, shared = run->shared_bytes;
    if (worker->spare.count) {
        Cluster *spare = worker->spare.items[--worker->spare.count];
        if (spare->block_capacity >= run->cluster_size && spare->warp_capacity >= warps &&
            spare->shared_capacity >= shared)
            return spare;
        warps = MAX(warps, spare->warp_capacity);
        shared = MAX(shared, spare->shared_capacity);
        cluster_free(spare);
    }
    Cluster *cluster = xalloc(sizeof *cluster);
    *cluster = (Cluster){.blocks = xalloc_aligned(run->cluster_size * sizeof(Block)),
                         .block_capacity = run->cluster_size,
                         .warp_capacity = warps,
                         .shared_capacity = shared};
    for (u32 i = 0; i < run->cluster_size; i++) block_init(&cluster->blocks[i], cluster);
    return cluster;
}

static void split_index(u64 index, const u32 shape[3], u32 axes[3]) {
    axes[0] = (u32)index;
    axes[1] = axes[2] = 0;
    if (index < shape[0]) return;
    axes[0] = (u32)(index % shape[0]);
    axes[1] = (u32)(index / shape[0] % shape[1]);
    axes[2] = (u32)(index / shape[0] / shape[1]);
}

// Fills in the values of the block's bank, and returns its index.
static u64 locate(const Run *run, u64 cluster, u32 rank, u32 values[BLOCK_SLOTS]) {
    const Launch *launch = run->launch;
    u32 *at = values + BLOCK_CTAID_X;
    split_index(cluster, run->cluster_grid, values + BLOCK_CLUSTERID_X);
    split_index(rank, launch->cluster, values + BLOCK_CLUSTER_CTAID_X);
    for (u32 axis = 0; axis < 3; axis++)
        at[axis] = values[BLOCK_CLUSTERID_X + axis] * launch->cluster[axis] +
                   values[BLOCK_CLUSTER_CTAID_X + axis];
    values[BLOCK_CLUSTER_RANK] = rank;
    values[BLOCK_PAIR_FIELD] = rank % 2 ? (u32)shared_in_block(0, rank) : 0;
    return at[0] + (u64)launch->info.grid[0] * (at[1] + (u64)launch->info.grid[1] * at[2]);
}

u64 cluster_block_index(const Run *run, u64 cluster, u32 rank) {
    u32 values[BLOCK_SLOTS];
    return locate(run, cluster, rank, values);
}

static void fill_bank(const Run *run, Block *block) {
    const Program *program = run->prepared->program;
    u32 values[BLOCK_SLOTS], count = BLOCK_SLOTS;
    if (program->kernel->reachable_count == 1)
        count = MAX(run->prepared->root->code->block_slots, BLOCK_SHARED_WINDOW + 1);
    block->index = locate(run, block->cluster->index, block->rank, values);
    values[BLOCK_SHARED_WINDOW] = block->cluster->window;
    if (count > BLOCK_MULTIPROCESSOR)
        values[BLOCK_MULTIPROCESSOR] = (u32)block->index % run->launch->multiprocessors;

    for (u32 i = 0; i < count; i++)
        if (block->bank[i][0] != values[i])
            FOR_ALL_LANES (lane) block->bank[i][lane] = values[i];
}

// The bytes that the system reserves start as zeros.
static void clear_shared(const Run *run, SharedMemory *shared) {
    u32 bytes = run->shared_bytes - SHARED_RESERVED_BYTES;
    memset(shared->data, 0, run->shared_bytes);
    if (run->seeded) chance_fill(shared->data + SHARED_RESERVED_BYTES, bytes);
    memset(shared->undefined, 0, SHARED_RESERVED_BYTES);
    memset(shared->undefined + SHARED_RESERVED_BYTES, run->reads_defined ? 0xff : 0, bytes);
    shared->calm = !run->races;
    memset(shared->clean, run->reads_defined ? 0 : 0xff, sizeof shared->clean);
    shared_races_begin(&shared->races, run->cluster_size > 1 || run->prepared->program->copies,
                       run->plain);
}

// Leaves out its bank and its warps.
static inline void block_begin(Run *run, Block *block) {
    Cluster *cluster = block->cluster;
    if (run->shared_bytes) clear_shared(run, &block->shared);
    block_order_begin(&block->order, &run->detector, &cluster->blocks->order,
                      (u32)cluster->index * run->cluster_size + block->rank, run->threads);
    block->live = block->ready = low_bits(run->warps);
}

static inline void cluster_reset(const Run *run, Cluster *cluster, u64 index) {
    cluster->index = index;
    cluster->window =
        WINDOW_SHARED |
        (run->shared_bytes ? (hash_mix(0, run->serial) + index) & WINDOW_NAME_MASK : 0);
    cluster->live_blocks = run->cluster_size;
    cluster->pending = run->cluster_size * run->threads;
    cluster->fingerprint = cluster->mbarrier_count = cluster->cancelled = 0;
    cluster->has_waited = cluster->lost = false;
}

Cluster *cluster_begin(Run *run, Worker *worker, u64 index) {
    Cluster *cluster = cluster_take(run, worker);
    cluster_reset(run, cluster, index);
    for (u32 rank = 0; rank < run->cluster_size; rank++) {
        cluster->blocks[rank].rank = rank;
        fill_bank(run, &cluster->blocks[rank]);
        block_begin(run, &cluster->blocks[rank]);
        warps_begin(&cluster->blocks[rank], run, worker);
    }
    return cluster;
}

ALWAYS_INLINE void block_end(Run *run, Block *block) {
    if (block->visits.capacity) visits_end(run, block);
    if (block->tmem) tmem_end(run, block);
    if (block->rounds) barrier_rounds_end(block);
    block_order_end(&block->order);
    if (block->mbarriers.capacity) mbarriers_free(&block->mbarriers);
    FOR_EACH_BIT (number, block->busy_barriers) {
        view_clear(&block->barriers[number].gate);
        block->barriers[number] = (Barrier){0};
    }
    block->busy_barriers = 0;
    if (block->shared.has_origins) memset(block->shared.origins, 0, run->shared_bytes);
    block->shared.has_origins = false;
}

void cluster_end(Run *run, Worker *worker, Cluster *cluster) {
    for (Block *block = cluster->blocks; block < cluster->blocks + run->cluster_size; block++)
        block_end(run, block);
    if (run->detector.near_hand_offs) {
        view_clear(&cluster->arriving);
        view_clear(&cluster->arrived);
    }
    VEC_PUSH(&worker->spare, cluster);
}

// One short step of one warp. A preempted warp counts as having had its time.
static void seeded_step(const Run *run, Block *block) {
    u32 ready = block->ready, index;
    do {
        u32 rest = ready;
        for (u64 skip = chance_below(count_bits(ready)); skip; skip--) rest &= rest - 1;
        index = lowest_bit(rest);
    } while (ready & (ready - 1) && chance_starves(&run->temperament, block->index << 5 | index));
    if (!warp_step(&block->warps[index])) block->cluster->tired = true;
}

static bool any_ready(const Run *run, const Cluster *cluster) {
    for (u32 rank = 0; rank < run->cluster_size; rank++)
        if (cluster->blocks[rank].ready) return true;
    return false;
}

Turn cluster_turn(Run *run, Cluster *cluster) {
    bool worked = false;
    cluster->tired = cluster->dozed = false;
    for (u32 pass = 0, stale = 0; pass < MOST_PASSES && stale < STALE_PASSES && !cluster->tired;
         pass++) {
        cluster->fresh = false;
        for (Block *block = cluster->blocks; block < cluster->blocks + run->cluster_size; block++) {
            if (!block->ready) continue;
            if (UNLIKELY(run->preempts))
                seeded_step(run, block);
            else
                warps_run(block);
        }
        if (!cluster->live_blocks || cluster->lost) return TURN_FINISHED;
        if (!any_ready(run, cluster)) return TURN_BLOCKED;
        stale = cluster->fresh ? 0 : stale + 1;
        worked |= cluster->fresh;
        if (pass == MOST_PASSES - 1) return TURN_CHURNED;
    }
    return worked ? TURN_WORKED : TURN_POLLED;
}

// Puts the next cluster in the place of a finished one of one block, apart from its warps.
static __attribute__((noinline)) void begin_next(Run *run, Cluster *cluster) {
    Block *block = cluster->blocks;
    block_end(run, block);
    // Advice on a race asks whether any warp has polled, also one that has yet to begin.
    for (u32 i = 1; i < run->warps; i++) block->warps[i].poll_count = 0;
    cluster_reset(run, cluster, cluster->index + 1);
    fill_bank(run, block);
    block_begin(run, block);
}

// The same for the next in x, where the block has had no shared memory and has never synchronised.
static inline void renumber(Cluster *cluster, u32 all_warps) {
    Block *block = cluster->blocks;
    u32 *x = block->bank[BLOCK_CTAID_X], next_x = *x + 1;
#pragma GCC unroll 32
    FOR_ALL_LANES (lane) x[lane] = next_x;
    cluster->index++;
    cluster->live_blocks = 1;
    block->index++;
    block->live = block->ready = all_warps;
    block_order_renumber(&block->order, block->order.number + 1);
}

Turn cluster_run_on(Run *run, Worker *worker, Cluster *cluster) {
    Block *block = cluster->blocks;
    const Program *program = run->prepared->program;
    bool only_x_changes = !run->shared_bytes && program->kernel->reachable_count == 1 &&
                          run->prepared->root->code->block_slots <= BLOCK_SHARED_WINDOW + 1;
    const u32 *x = block->bank[BLOCK_CTAID_X], all_warps = low_bits(run->warps);
    u64 end = worker->next == cluster->index + 1 ? worker->next + MOST_IN_A_ROW : 0;
    while (worker->next < MIN(end, worker->end) && !run_abandoned(run)) {
        if (only_x_changes && *x + 1 < run->cluster_grid[0] &&
            block_order_is_blank(&block->order) && !cluster->lost)
            renumber(cluster, all_warps);
        else
            begin_next(run, cluster);
        worker->next++;
        cluster->tired = cluster->dozed = false;
        warps_begin_and_run(block, run, worker);
        if (cluster->live_blocks && !cluster->lost) return TURN_WORKED;
    }
    return TURN_FINISHED;
}

bool cluster_stands_still(const Run *run, Cluster *cluster) {
    u64 hash = 0, before = cluster->fingerprint;
    for (Block *block = cluster->blocks; block < cluster->blocks + run->cluster_size; block++)
        FOR_EACH_BIT (i, block->live) hash = hash_mix(hash, warp_fingerprint(&block->warps[i]));
    cluster->fingerprint = hash;
    return hash == before;
}
