// Clusters start in rising order. A worker runs one to its end if it can, and takes on more only
// while those that it has are waiting. A token stands for room on the device, so that no more are
// alive at once than the GPU would hold.
#include "engine/cpu/schedule/grid.h"

#include "engine/cpu/schedule/chance.h"
#include "engine/cpu/schedule/cluster.h"
#include "engine/cpu/schedule/helpers.h"
#include "engine/cpu/schedule/sync_report.h"
#include "finding/progress.h"

#include <sched.h>
#include <time.h>

enum {
    MOST_CLAIMED = 64,
    ROUNDS_PER_EXTRA = 16, // while its clusters are at work, and none ends
    ROUNDS_BEFORE_SUSPICION = 8,
    STILL_ROUNDS = 3,
    ROUNDS_PER_LOOK = 8,
    MOST_SEEDED_CLUSTERS = 48,
};
#define WORTH_HELP_SECONDS 30e-6
#define PATIENCE_SECONDS 5.0 // with threads that sleep, or wait for the host

static struct Grid {
    Run *run;
    Worker *workers;
    double began;
    bool helped;
    u64 window, stride, shift; // a seeded run permutes each window of clusters
    u32 seeded_clusters;
    _Alignas(64) u64 next;
    i64 tokens;
    // An epoch ends whenever a worker may have changed what others wait for.
    _Alignas(64) pthread_mutex_t lock;
    u64 epoch;
    double epoch_began;
    u32 working, still;
    bool dozing;
    Hang hang;
} grid = {.lock = PTHREAD_MUTEX_INITIALIZER};

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static u64 greatest_divisor(u64 a, u64 b) { return b ? greatest_divisor(b, a % b) : a; }

static void choose_permutation(const Run *run) {
    grid.window = MIN(run->cluster_count, (u64)grid.tokens);
    do grid.stride = 1 + chance_below(grid.window);
    while (greatest_divisor(grid.stride, grid.window) != 1);
    grid.shift = chance_below(grid.window);
    grid.seeded_clusters = 1 + (u32)chance_below(MOST_SEEDED_CLUSTERS);
}

static u64 permuted(const Run *run, u64 index) {
    u64 start = index - index % grid.window;
    if (start + grid.window > run->cluster_count) return index;
    return start + (index % grid.window * grid.stride + grid.shift) % grid.window;
}

// A cluster that others might wait for is not left claimed and idle.
static bool claim(const Run *run, Worker *worker) {
    u64 next = __atomic_load_n(&grid.next, __ATOMIC_RELAXED), count = 1;
    if (next >= run->cluster_count) return false;
    if (!run->prepared->program->polls)
        count = MIN((run->cluster_count - next) / (settings()->threads * 8) + 1, MOST_CLAIMED);
    worker->next = __atomic_fetch_add(&grid.next, count, __ATOMIC_RELAXED);
    worker->end = MIN(worker->next + count, run->cluster_count);
    if (!worker->index) progress_blocks_done(next * run->cluster_size);
    return worker->next < worker->end;
}

static bool take_token(Worker *worker) {
    i64 left = __atomic_load_n(&grid.tokens, __ATOMIC_RELAXED);
    while (left > 0 && !__atomic_compare_exchange_n(&grid.tokens, &left, left - 1, true,
                                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    worker->tokens += left > 0;
    return left > 0;
}

static void return_tokens(Worker *worker, u32 kept) {
    if (worker->tokens <= kept) return;
    __atomic_fetch_add(&grid.tokens, worker->tokens - kept, __ATOMIC_RELAXED);
    worker->tokens = kept;
}

static bool admit(Run *run, Worker *worker) {
    if (worker->live.count == worker->tokens && !take_token(worker)) return false;
    if (run_abandoned(run)) return false;
    if (worker->next >= worker->end && !claim(run, worker)) return false;
    u64 index = run->seeded ? permuted(run, worker->next++) : worker->next++;
    VEC_PUSH(&worker->live, cluster_begin(run, worker, index));
    return true;
}

static void give_up(Run *run, Hang hang) {
    pthread_mutex_lock(&grid.lock);
    if (!grid.hang && !__atomic_load_n(&run->result, __ATOMIC_RELAXED)) grid.hang = hang;
    pthread_mutex_unlock(&grid.lock);
    run_fail(run, LAUNCH_HUNG, true);
}

typedef struct Round {
    bool finished, worked, tired;
} Round;

static Round play_round(Run *run, Worker *worker) {
    Round round = {0};
    size_t kept = 0;
    VEC_EACH (cluster, &worker->live) {
        bool skipped = run_abandoned(run) || (run->preempts && worker->live.count > 1 &&
                                              chance_starves(~(*cluster)->index));
        Turn turn = skipped ? TURN_WORKED : cluster_turn(run, *cluster);
        if (turn == TURN_FINISHED) {
            cluster_end(run, worker, *cluster);
            round.finished = true;
            continue;
        }
        if (turn == TURN_BLOCKED) give_up(run, HANG_DEADLOCK);
        round.worked |= turn == TURN_WORKED && !skipped;
        round.tired |= (*cluster)->tired;
        worker->live.items[kept++] = *cluster;
    }
    worker->live.count = kept;
    if (round.finished) return_tokens(worker, (u32)kept + 1);
    return round;
}

static void new_epoch(i32 joining) {
    pthread_mutex_lock(&grid.lock);
    grid.epoch++;
    grid.epoch_began = 0;
    grid.working += (u32)joining;
    grid.still = 0;
    grid.dozing = false;
    pthread_mutex_unlock(&grid.lock);
}

// How long a worker's clusters have stood still.
typedef struct Watch {
    u32 rounds; // since one ended or saw something new
    u32 still_rounds;
    u64 epoch;
    bool counted;
} Watch;

static void note_stillness(Run *run, Watch *watch, bool dozing) {
    if (!watch->still_rounds++) new_epoch(0);
    pthread_mutex_lock(&grid.lock);
    if (watch->epoch != grid.epoch) *watch = (Watch){watch->rounds, 1, grid.epoch, false};
    if (!grid.epoch_began) grid.epoch_began = seconds();
    if (watch->still_rounds > STILL_ROUNDS && !watch->counted) {
        watch->counted = true;
        grid.still++;
    }
    grid.dozing |= dozing || __atomic_load_n(&run->polls_host, __ATOMIC_RELAXED);
    bool hung = grid.still == grid.working &&
                (!grid.dozing || seconds() - grid.epoch_began > PATIENCE_SECONDS);
    pthread_mutex_unlock(&grid.lock);
    if (hung) give_up(run, HANG_DEADLOCK);
}

static void note_movement(Watch *watch) {
    if (watch->still_rounds) new_epoch(0);
    watch->still_rounds = 0;
}

// The worker can start no more clusters, and none of its own has seen anything new for a while.
static void look_for_deadlock(Run *run, Worker *worker, Watch *watch) {
    bool still = true, dozing = false;
    VEC_EACH (cluster, &worker->live) {
        if (cluster_stands_still(run, *cluster)) continue;
        dozing |= (*cluster)->dozed;
        still &= (*cluster)->dozed;
    }
    if (still)
        note_stillness(run, watch, dozing);
    else
        note_movement(watch);
}

static void help(u32 helper);

static void call_for_help(Run *run) {
    u64 count = MIN(settings()->threads, run->cluster_count) - 1;
    grid.helped = true;
    if (!count || run->seeded) return;
    run->detector.parallel = true;
    pool_start((u32)count, help);
}

// A short step says nothing about whether a cluster waits, so every so often all run in full.
static void prepare_seeded_round(Run *run, Worker *worker, const Watch *watch) {
    enum { LONGEST_PREEMPTION = 4096 };
    while (worker->live.count < grid.seeded_clusters && admit(run, worker)) {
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

static void work(Run *run, Worker *worker) {
    Watch watch = {0};
    u32 rounds = 0;
    worker->next = worker->end = 0;
    while (!run_abandoned(run) && (worker->live.count || admit(run, worker))) {
        if (UNLIKELY(run->seeded)) prepare_seeded_round(run, worker, &watch);
        Round round = play_round(run, worker);
        // Reading the clock costs as much as a small block.
        rounds++;
        if (!worker->index && !grid.helped && rounds % ROUNDS_PER_LOOK == 1 &&
            seconds() - grid.began > WORTH_HELP_SECONDS)
            call_for_help(run);
        if (UNLIKELY(progress_stop_requested())) give_up(run, HANG_STOPPED);
        watch.rounds = round.finished || round.worked ? 0 : watch.rounds + 1;
        if (!watch.rounds || admit_more(run, worker, round, &watch)) {
            note_movement(&watch);
            continue;
        }
        if (watch.rounds > ROUNDS_BEFORE_SUSPICION && !run->preempts &&
            (!round.tired || watch.still_rounds || watch.rounds % ROUNDS_PER_EXTRA <= 1))
            look_for_deadlock(run, worker, &watch);
        if (!round.tired && run->detector.parallel) sched_yield();
    }
    VEC_EACH (cluster, &worker->live) {
        census_add(run, *cluster);
        cluster_end(run, worker, *cluster);
    }
    worker->live.count = 0;
    return_tokens(worker, 0);
    clusters_trim(worker);
    knowledge_forget_joins();
    if (run->detector.parallel) new_epoch(-1);
}

static void help(u32 helper) {
    new_epoch(1);
    work(grid.run, &grid.workers[helper]);
}

void grid_run(Run *run, Worker *workers) {
    grid.run = run;
    grid.workers = workers;
    grid.began = seconds();
    grid.helped = grid.dozing = false;
    grid.next = grid.still = 0;
    grid.tokens = MAX(run->launch->resident_blocks / run->cluster_size, 1);
    grid.working = 1;
    grid.hang = HANG_NONE;
    if (run->seeded) choose_permutation(run);
    if (run->prepared->long_running) call_for_help(run);
    work(run, workers);
    if (run->detector.parallel) pool_join();
    run->prepared->long_running = grid.helped && seconds() - grid.began > WORTH_HELP_SECONDS;
    u64 unstarted = run->cluster_count - MIN(grid.next, run->cluster_count);
    if (run->result) census_report(run, grid.hang, unstarted * run->cluster_size);
}
