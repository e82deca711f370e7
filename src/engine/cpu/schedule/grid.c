// Clusters start in rising order. A worker runs one to its end if it can, and takes on more only
// while those that it has are waiting. A token stands for room on the device, so that no more are
// alive at once than the GPU would hold.
#include "engine/cpu/schedule/grid.h"

#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/schedule/chance.h"
#include "engine/cpu/schedule/cluster.h"
#include "engine/cpu/schedule/helpers.h"
#include "engine/cpu/schedule/sync_report.h"
#include "finding/progress.h"

#include <sched.h>

enum {
    // Or as many as have so many threads, so that workers keep out of each other's cache lines.
    MOST_CLAIMED = 64,
    MOST_CLAIMED_THREADS = 1 << 14,
    MANY_CLUSTERS = 1024,
    ROUNDS_PER_EXTRA = 16, // while its clusters are at work, and none ends
    ROUNDS_BEFORE_SUSPICION = 8,
    STILL_ROUNDS = 3,
    ROUNDS_PER_LOOK = 8,
    ROUNDS_PER_REPORT = 32,
    MOST_SEEDED_CLUSTERS = 48,
    // Turns of clusters that poll without end, before the host gets its turn: at first, so that
    // ordinary kernels end within their call, and later.
    FIRST_PATIENCE = 1 << 18,
    LATER_PATIENCE = 1 << 12,
    TIRING_TURN = 64, // one that used all its fuel counts as this many
    CHURNING_TURN = 4096,
};
#define WORTH_HELP_SECONDS 30e-6

typedef struct Grid {
    double began;
    bool helped;
    bool has_many_blocks;      // that cluster_run_on can take
    bool moved, stalled;       // since it was last advanced; read often and written once
    u64 window, stride, shift; // a seeded run permutes each window of clusters
    u32 seeded_clusters;
    _Alignas(64) u64 next;
    i64 tokens;
    // An epoch ends whenever a worker may have changed what others wait for.
    _Alignas(64) pthread_mutex_t lock;
    u64 epoch;
    u32 working, still;
    LaunchState liveliest; // of the workers that stand still
    u32 patience;
    Hang hang;
} Grid;

static u64 greatest_divisor(u64 a, u64 b) { return b ? greatest_divisor(b, a % b) : a; }

static void choose_permutation(Grid *grid, u64 cluster_count) {
    grid->window = MIN(cluster_count, (u64)grid->tokens);
    do grid->stride = 1 + chance_below(grid->window);
    while (greatest_divisor(grid->stride, grid->window) != 1);
    grid->shift = chance_below(grid->window);
    grid->seeded_clusters = 1 + (u32)chance_below(MOST_SEEDED_CLUSTERS);
}

static u64 permuted(const Run *run, u64 index) {
    const Grid *grid = run->grid;
    u64 start = index - index % grid->window;
    if (start + grid->window > run->cluster_count) return index;
    return start + (index % grid->window * grid->stride + grid->shift) % grid->window;
}

// A cluster that others might wait for is not left claimed and idle.
static bool claim(const Run *run, Worker *worker) {
    u64 next = __atomic_load_n(&run->grid->next, __ATOMIC_RELAXED), count = 1;
    if (next >= run->cluster_count) return false;
    if (!run->prepared->program->polls)
        count = MIN((run->cluster_count - next) / (settings()->threads * 8) + 1,
                    MAX(MOST_CLAIMED, MOST_CLAIMED_THREADS / run->threads));
    worker->next = __atomic_fetch_add(&run->grid->next, count, __ATOMIC_RELAXED);
    worker->end = MIN(worker->next + count, run->cluster_count);
    return worker->next < worker->end;
}

static bool take_token(const Run *run, Worker *worker) {
    i64 left = __atomic_load_n(&run->grid->tokens, __ATOMIC_RELAXED);
    while (left > 0 && !__atomic_compare_exchange_n(&run->grid->tokens, &left, left - 1, true,
                                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    worker->tokens += left > 0;
    return left > 0;
}

static void return_tokens(const Run *run, Worker *worker, u32 kept) {
    if (worker->tokens <= kept) return;
    __atomic_fetch_add(&run->grid->tokens, worker->tokens - kept, __ATOMIC_RELAXED);
    worker->tokens = kept;
}

bool grid_take_cluster(Run *run, Worker *worker, u64 *cluster) {
    if (worker->next >= worker->end && !claim(run, worker)) return false;
    u64 index = run->seeded ? permuted(run, worker->next++) : worker->next++;
    *cluster = run->sample ? run->sample[index] : index;
    return true;
}

static bool admit(Run *run, Worker *worker) {
    if (worker->live.count == worker->tokens && !take_token(run, worker)) return false;
    u64 index;
    if (run_abandoned(run) || !grid_take_cluster(run, worker, &index)) return false;
    VEC_PUSH(&worker->live, cluster_begin(run, worker, index));
    return true;
}

static void give_up(Run *run, Hang hang) {
    pthread_mutex_lock(&run->grid->lock);
    if (!run->grid->hang && !__atomic_load_n(&run->result, __ATOMIC_RELAXED))
        run->grid->hang = hang;
    pthread_mutex_unlock(&run->grid->lock);
    run_fail(run, LAUNCH_HUNG, true);
}

typedef struct Round {
    bool finished, worked, tired;
    u64 turns; // weighted by their length
} Round;

// Small blocks cost more to start than to run. Where there are few, each is worth a round, in which
// the worker tells its progress.
static bool may_run_on(const Run *run, const Worker *worker) {
    return run->grid->has_many_blocks && (worker->index || run->grid->helped) &&
           worker->live.count <= 1;
}

static Round play_round(Run *run, Worker *worker) {
    Round round = {0};
    size_t kept = 0;
    VEC_EACH (cluster, &worker->live) {
        bool skipped =
            run_abandoned(run) || (run->preempts && worker->live.count > 1 &&
                                   chance_starves(&run->temperament, ~(*cluster)->index));
        if (UNLIKELY(run->launch->early_footprint))
            site_cache_follow_cluster(run, worker, *cluster);
        Turn turn = skipped ? TURN_WORKED : cluster_turn(run, *cluster);
        round.finished |= turn == TURN_FINISHED;
        if (turn == TURN_FINISHED && may_run_on(run, worker))
            turn = cluster_run_on(run, worker, *cluster);
        if (turn == TURN_FINISHED) {
            cluster_end(run, worker, *cluster);
            continue;
        }
        if (turn == TURN_BLOCKED) give_up(run, HANG_DEADLOCK);
        round.worked |= (turn == TURN_WORKED || turn == TURN_CHURNED) && !skipped;
        round.turns += turn == TURN_CHURNED                  ? CHURNING_TURN
                       : (*cluster)->tired && !run->preempts ? TIRING_TURN
                                                             : 1;
        round.tired |= (*cluster)->tired;
        worker->live.items[kept++] = *cluster;
    }
    worker->live.count = kept;
    if (round.finished) return_tokens(run, worker, (u32)kept + 1);
    return round;
}

static void new_epoch(Run *run, i32 joining) {
    Grid *grid = run->grid;
    pthread_mutex_lock(&grid->lock);
    grid->epoch++;
    grid->working += (u32)joining;
    grid->still = 0;
    if (!grid->stalled) grid->liveliest = LAUNCH_STALLED;
    pthread_mutex_unlock(&grid->lock);
}

// How long a worker's clusters have stood still.
typedef struct Watch {
    u32 rounds; // since one ended or saw something new
    u32 still_rounds;
    u64 epoch;
    bool counted;
} Watch;

static void note_stillness(Run *run, Watch *watch, LaunchState state) {
    Grid *grid = run->grid;
    if (!watch->still_rounds++) new_epoch(run, 0);
    pthread_mutex_lock(&grid->lock);
    if (watch->epoch != grid->epoch) *watch = (Watch){watch->rounds, 1, grid->epoch, false};
    if (watch->still_rounds > STILL_ROUNDS && !watch->counted) {
        watch->counted = true;
        grid->still++;
    }
    grid->liveliest = MAX(grid->liveliest, state);
    if (grid->still == grid->working) __atomic_store_n(&grid->stalled, true, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&grid->lock);
}

static void end_stillness(Run *run, Watch *watch) {
    if (watch->still_rounds) new_epoch(run, 0);
    watch->still_rounds = 0;
}

static void note_movement(Run *run, Watch *watch) {
    if (!__atomic_load_n(&run->grid->moved, __ATOMIC_RELAXED))
        __atomic_store_n(&run->grid->moved, true, __ATOMIC_RELAXED);
    end_stillness(run, watch);
}

// The worker can start no more clusters, and none of its own has seen anything new for a while.
static void look_for_stall(Run *run, Worker *worker, Watch *watch, bool tired) {
    LaunchState state = LAUNCH_STALLED;
    VEC_EACH (cluster, &worker->live)
        if (!cluster_stands_still(run, *cluster))
            state = MAX(state, (*cluster)->dozed ? LAUNCH_DOZING : LAUNCH_BUSY);
    if (state == LAUNCH_BUSY && tired)
        note_movement(run, watch);
    else if (state == LAUNCH_STALLED ||
             (u64)watch->rounds * worker->live.count > run->grid->patience)
        note_stillness(run, watch, state);
    else
        end_stillness(run, watch);
}

// A kernel that works on while it polls may be waiting for the host or another stream to end it.
static void look_for_endless(Run *run, u64 turns) {
    Grid *grid = run->grid;
    if (turns < grid->patience || !run->prepared->program->polls ||
        !(run->launch->others_pending || __atomic_load_n(&run->polls_host, __ATOMIC_RELAXED)))
        return;
    pthread_mutex_lock(&grid->lock);
    grid->liveliest = LAUNCH_BUSY;
    __atomic_store_n(&grid->stalled, true, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&grid->lock);
}

static void help(void *context, u32 helper);

static void call_for_help(Run *run) {
    u64 count = MIN(settings()->threads, run->cluster_count) - 1;
    run->grid->helped = true;
    if (!count || run->seeded || run->launch->kernel->effects & EFFECT_LAUNCHES) return;
    run->detector.parallel = true;
    helpers_start((u32)count, help, run);
}

// A short step says nothing about whether a cluster waits, so every so often all run in full.
static void prepare_seeded_round(Run *run, Worker *worker, const Watch *watch) {
    enum { LONGEST_PREEMPTION = 4096 };
    while (worker->live.count < run->grid->seeded_clusters && admit(run, worker)) {
    }
    Cluster **a = worker->live.items, **b = a + chance_below(MAX(worker->live.count, 1));
    if (a != b) {
        Cluster *first = *a;
        *a = *b;
        *b = first;
    }
    run->preempts = watch->rounds < LONGEST_PREEMPTION;
}

static bool admit_more(Run *run, Worker *worker, Round round, const Watch *watch) {
    if (round.tired && watch->rounds % (ROUNDS_PER_EXTRA << (run->preempts ? 6 : 0))) return false;
    bool any = false;
    for (size_t more = worker->live.count / 4 + 1; more && admit(run, worker); more--) any = true;
    return any;
}

// An estimate by the first worker, which takes the others to be as far behind their claims.
static void tell_progress(const Run *run, const Worker *worker) {
    u64 claimed = MIN(__atomic_load_n(&run->grid->next, __ATOMIC_RELAXED), run->cluster_count);
    u64 behind = (worker->end - MIN(worker->next, worker->end) + worker->live.count) *
                 grid_worker_count(run);
    progress_blocks_done((claimed - MIN(behind, claimed)) * run->cluster_size);
}

static void work(Run *run, Worker *worker) {
    Watch watch = {0};
    u32 rounds = 0;
    u64 turns = 0; // since a cluster ended
    while (!run_abandoned(run) && !__atomic_load_n(&run->grid->stalled, __ATOMIC_RELAXED) &&
           (worker->live.count || admit(run, worker))) {
        if (UNLIKELY(run->seeded)) prepare_seeded_round(run, worker, &watch);
        Round round = play_round(run, worker);
        // Reading the clock costs as much as a small block.
        rounds++;
        if (!worker->index && !run->grid->helped && rounds % ROUNDS_PER_LOOK == 1 &&
            seconds_now() - run->grid->began > WORTH_HELP_SECONDS)
            call_for_help(run);
        if (!worker->index && (rounds < ROUNDS_PER_REPORT || rounds % ROUNDS_PER_REPORT == 0 ||
                               may_run_on(run, worker)))
            tell_progress(run, worker);
        if (UNLIKELY(progress_stop_requested())) give_up(run, HANG_STOPPED);
        turns = round.finished ? 0 : turns + round.turns;
        if (UNLIKELY(turns > LATER_PATIENCE)) look_for_endless(run, turns);
        watch.rounds = round.finished || round.worked ? 0 : watch.rounds + 1;
        if (!watch.rounds || admit_more(run, worker, round, &watch)) {
            note_movement(run, &watch);
            continue;
        }
        if (watch.rounds > ROUNDS_BEFORE_SUSPICION && !run->preempts &&
            (!round.tired || watch.still_rounds || watch.rounds % ROUNDS_PER_EXTRA <= 1))
            look_for_stall(run, worker, &watch, round.tired);
        if (!round.tired && run->detector.parallel) sched_yield();
    }
    return_tokens(run, worker, (u32)worker->live.count);
    clusters_trim(worker);
    if (run->detector.near_hand_offs) knowledge_forget_joins();
    if (run->detector.parallel) new_epoch(run, -1);
}

static bool is_occupied(const Worker *worker) {
    return worker->live.count || worker->next < worker->end;
}

// One that is occupied has been counted as working since the launch went on.
static void help(void *context, u32 helper) {
    Run *run = context;
    if (!is_occupied(&run->workers[helper])) new_epoch(run, 1);
    work(run, &run->workers[helper]);
}

void grid_begin(Run *run) {
    if (!run->grid) {
        run->grid = xalloc_aligned(sizeof(Grid));
        pthread_mutex_init(&run->grid->lock, NULL);
    }
    Grid *grid = run->grid;
    grid->began = seconds_now();
    grid->next = 0;
    grid->tokens = MAX(run->launch->resident_blocks / run->cluster_size, 1);
    grid->hang = HANG_NONE;
    grid->has_many_blocks = run->cluster_count >= MANY_CLUSTERS && run->cluster_size == 1 &&
                            !run->detector.near_hand_offs && !run->launch->early_footprint &&
                            !run->plain && !run->seeded && !run->sample && !settings()->debugging;
    if (run->seeded) choose_permutation(grid, run->cluster_count);
}

static u32 occupied_workers(const Run *run, u32 from) {
    u32 count = 0;
    for (u32 i = from; i < grid_worker_count(run); i++) count += is_occupied(&run->workers[i]);
    return count;
}

Progress grid_advance(Run *run) {
    Grid *grid = run->grid;
    u32 resuming = occupied_workers(run, 1);
    grid->helped = grid->stalled = false;
    grid->liveliest = LAUNCH_STALLED;
    grid->patience = grid->next ? LATER_PATIENCE : FIRST_PATIENCE;
    grid->moved = !grid->next;
    grid->still = 0;
    grid->working = 1 + resuming;
    if (resuming || (run->prepared->long_running && !grid->next)) call_for_help(run);
    work(run, run->workers);
    if (run->detector.parallel) helpers_join(resuming);
    // Those that still wait may be waiting for clusters that were left out.
    if (run->lacks_values && grid->stalled && !run->polls_host)
        __atomic_store_n(&run->abandoned, true, __ATOMIC_RELAXED);
    bool ended =
        run_abandoned(run) || (!occupied_workers(run, 0) && grid->next >= run->cluster_count);
    return (Progress){ended ? LAUNCH_ENDED : grid->liveliest, grid->moved || ended,
                      !ended && run->polls_host};
}

double grid_thread_seconds(const Run *run) {
    return (seconds_now() - run->grid->began) *
           (run->detector.parallel ? grid_worker_count(run) : 1);
}

void grid_end(Run *run, const Standstill *why) {
    Grid *grid = run->grid;
    Census census = {0};
    if (!run_abandoned(run) && !run->lacks_values && occupied_workers(run, 0))
        give_up(run, HANG_DEADLOCK);
    u64 finished = MIN(grid->next, run->cluster_count);
    for (Worker *worker = run->workers; worker < run->workers + grid_worker_count(run); worker++) {
        finished -= worker->live.count + (worker->end - MIN(worker->next, worker->end));
        VEC_EACH (cluster, &worker->live) {
            census_add_cluster(&census, run, *cluster);
            cluster_end(run, worker, *cluster);
        }
        worker->live.count = worker->tokens = 0;
        worker->next = worker->end = 0;
        clusters_trim(worker);
    }
    run->prepared->long_running = grid->helped && seconds_now() - grid->began > WORTH_HELP_SECONDS;
    if (!run->result && !census.count) return;
    knowledge_forget_joins();
    u64 unstarted = run->cluster_count - MIN(grid->next, run->cluster_count);
    census_report(
        &census,
        &(Stoppage){.launch = &run->launch->info,
                    .hang = grid->hang == HANG_DEADLOCK && run->misled ? HANG_NONE : grid->hang,
                    .finished_blocks = finished * run->cluster_size,
                    .unstarted_blocks = unstarted * run->cluster_size,
                    .resident_blocks = run->launch->resident_blocks,
                    .polls_host = run->polls_host,
                    .why = *why});
}
