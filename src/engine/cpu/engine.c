// Prepares a launch, and clears up after it.
#include "engine/cpu/cpu.h"

#include "base/spare_stack.h"
#include "check/access/report.h"
#include "check/fix/aftermath.h"
#include "check/perf/cost.h"
#include "check/race/flags.h"
#include "check/words.h"
#include "code/flow/openmp.h"
#include "code/module/arguments.h"
#include "device/printout.h"
#include "device/saving/saving.h"
#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/access/substitute.h"
#include "engine/cpu/debug/stub.h"
#include "engine/cpu/operations/builtin.h"
#include "engine/cpu/operations/handlers.h"
#include "engine/cpu/operations/print.h"
#include "engine/cpu/retry.h"
#include "engine/cpu/schedule/chance.h"
#include "engine/cpu/schedule/cluster.h"
#include "engine/cpu/schedule/grid.h"
#include "engine/cpu/schedule/sample.h"
#include "finding/journal.h"
#include "finding/progress.h"

#include <fenv.h>
#include <string.h>

enum { WORKSPACE_BYTES = 32 };

// The host's threads serve one launch at a time.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Run *spare_runs;
static u64 launches;

static const Run *run_of(const Detector *detector) {
    return (const Run *)((const u8 *)detector - offsetof(Run, detector));
}

static const Place *place_of_site(const Detector *detector, u32 site) {
    return context_place_of_site(run_of(detector)->prepared, site);
}

static const Site *site_of(const Detector *detector, u32 site) {
    return context_site(run_of(detector)->prepared, site);
}

static u64 block_index(const Detector *detector, u32 block) {
    return cluster_block_index(run_of(detector), block / detector->cluster_size,
                               block % detector->cluster_size);
}

static Run *new_run(void) {
    Run *run = xalloc_aligned(sizeof *run);
    run->detector.place_of = place_of_site;
    run->detector.site_of = site_of;
    run->detector.block_index = block_index;
    pthread_mutex_init(&run->lock, NULL);
    for (u32 i = 0; i < FLAG_SHARDS; i++) pthread_mutex_init(&run->detector.shards[i].lock, NULL);
    run->workers = xalloc_aligned(settings()->threads * sizeof(Worker));
    for (u32 i = 0; i < settings()->threads; i++)
        run->workers[i] = (Worker){.index = i, .spare_ranges = FIRST_SPARE_RANGES};
    return run;
}

static void set_slot(Run *run, u32 slot, u32 value) {
    if (run->bank[slot][0] != value)
        FOR_ALL_LANES (lane) run->bank[slot][lane] = value;
}

static void fill_warp_banks(Run *run, const u32 shape[3]) {
    for (u32 thread = 0; thread < run->warps * WARP_SIZE; thread++) {
        Slot *bank = run->warp_banks[thread / WARP_SIZE];
        u32 lane = thread % WARP_SIZE;
        bank[WARP_TID_X][lane] = thread % shape[0];
        bank[WARP_TID_X + 1][lane] = thread / shape[0] % shape[1];
        bank[WARP_TID_X + 2][lane] = thread / shape[0] / shape[1];
        bank[WARP_NUMBER][lane] = thread / WARP_SIZE;
    }
}

static void fill_banks(Run *run, const Launch *launch) {
    const LaunchInfo *info = &launch->info;
    bool reshaped = false;
    for (u32 axis = 0; axis < 3; axis++) {
        reshaped |= run->bank[LAUNCH_NTID_X + axis][0] != info->block[axis];
        set_slot(run, LAUNCH_NTID_X + axis, info->block[axis]);
        set_slot(run, LAUNCH_NCTAID_X + axis, info->grid[axis]);
        set_slot(run, LAUNCH_CLUSTER_NCTAID_X + axis, launch->cluster[axis]);
        set_slot(run, LAUNCH_NCLUSTERID_X + axis, run->cluster_grid[axis]);
    }
    if (reshaped) fill_warp_banks(run, info->block);
    u64 workspace = run->workspace ? run->workspace->base : 0;
    set_slot(run, LAUNCH_CLUSTER_SIZE, run->cluster_size);
    set_slot(run, LAUNCH_DYNAMIC_SHARED, info->dynamic_shared);
    set_slot(run, LAUNCH_MULTIPROCESSORS, launch->multiprocessors);
    set_slot(run, LAUNCH_GRID_ID, (u32)run->serial);
    set_slot(run, LAUNCH_WORKSPACE_LOW, (u32)workspace);
    set_slot(run, LAUNCH_WORKSPACE_HIGH, (u32)(workspace >> 32));
    u32 bytes = MIN(launch->kernel->param_bytes, LAUNCH_PARAM_WORDS * 4);
    for (u32 at = 0; at < bytes; at += 4) {
        u32 word = 0;
        memcpy(&word, launch->params + at, MIN(4, bytes - at));
        set_slot(run, LAUNCH_PARAMS + at / 4, word);
    }
}

static void lay_out_shared(Run *run, const Launch *launch) {
    const Kernel *kernel = launch->kernel;
    if (run->shared_bytes) memset(run->windows, 0, sizeof run->windows);
    run->shared_bytes = 0;
    if (!run->prepared->program->shares && !kernel->shared_count && !launch->info.dynamic_shared)
        return;
    run->shared_bytes = kernel->dynamic_shared_offset + launch->info.dynamic_shared;
    for (u32 i = 0; i < kernel->shared_count; i++) {
        const SharedVariable *variable = &kernel->shared[i];
        SharedWindow *window = &run->windows[shared_tag_of(i)];
        *window =
            (SharedWindow){shared_tag_of(i) << SHARED_OFFSET_BITS | variable->offset,
                           variable->offset, window->low ? 0 : variable->size, variable->name};
    }
    run->windows[SHARED_TAG_DYNAMIC] =
        (SharedWindow){SHARED_TAG_DYNAMIC << SHARED_OFFSET_BITS | kernel->dynamic_shared_offset,
                       kernel->dynamic_shared_offset, launch->info.dynamic_shared, NULL};
}

// Reads of the other allocations cannot race. Another launch may take the marks during a pause.
static void mark_writable(Run *run, const Launch *launch) {
    Reach reach = run->prepared->root->code->reach;
    run->writes_anywhere = reach.anywhere;
    for (u64 rest = reach.params; rest; rest &= rest - 1) {
        u64 index = (u64)__builtin_ctzll(rest);
        if (index >= argument_word_count(launch->kernel->param_bytes)) break;
        ArgumentWord word = argument_word(launch->params, index);
        if (word.allocation) word.allocation->written_by_launch = run->serial;
        // It may be an integer that is the distance to any allocation.
        run->writes_anywhere |= !word.allocation && word.value >> 36 && -word.value >> 36;
    }
}

static Allocation *new_workspace(const Launch *launch) {
    Occasion occasion = {"a cooperative launch", .stack = launch->info.stack};
    return memory_allocate(MEMORY_VARIABLE, launch->device, WORKSPACE_BYTES, "grid barrier",
                           occasion);
}

static bool is_solitary(const Run *run) {
    enum { OTHER_PATHS = EFFECT_ASYNC | EFFECT_TEXTURES | EFFECT_TENSOR_MAPS };
    const Kernel *kernel = run->launch->kernel;
    const Code *code = run->prepared->root->code;
    if (run->threads > 1 || run->cluster_size > 1 || run->cluster_count > 1 ||
        kernel->effects & OTHER_PATHS || kernel->reachable_count > 1)
        return false;
    for (u32 i = 0; i < code->site_count; i++)
        if (code->sites[i]->proxy != PROXY_GENERIC) return false;
    return true;
}

static bool releases_far(const Run *run) {
    const Code *code = run->prepared->root->code;
    if (run->plain || run->launch->kernel->reachable_count > 1) return true;
    for (u32 i = 0; i < code->site_count; i++)
        if (releases(code->sites[i]->semantics) && code->sites[i]->scope >= SCOPE_CLUSTER)
            return true;
    return false;
}

static void begin(Run *run, const Launch *launch) {
    const Settings *chosen = settings();
    run->launch = launch;
    run->prepared = prepared_of(launch->kernel, handler_for);
    run->serial = ++launches;
    run->journal_used = journal()->used;
    run->checks = launch->filtered ? 0 : chosen->checks;
    run->races = run->checks & CHECK_RACE;
    run->tracks_defined = chosen->checks & (CHECK_INIT | CHECK_NUMERIC) || chosen->blocks;
    run->reads_defined = run->checks & (CHECK_INIT | CHECK_NUMERIC) || chosen->blocks;
    run->plain = chosen->plain_paths;
    run->seeded = run->preempts = chosen->seeded;
    run->observers = launch->filtered ? (Observers){0} : observers_in_use();
    run->threads = (u32)volume(launch->info.block);
    run->warps = (run->threads + WARP_SIZE - 1) / WARP_SIZE;
    run->cluster_size = (u32)volume(launch->cluster);
    for (u32 axis = 0; axis < 3; axis++)
        run->cluster_grid[axis] = launch->info.grid[axis] / launch->cluster[axis];
    run->cluster_count = volume(run->cluster_grid);
    run->is_solitary = is_solitary(run);
    sample_begin(run);
    run->workspace = launch->cooperative ? new_workspace(launch) : NULL;
    run->result = LAUNCH_DONE;
    run->abandoned = run->misled = run->lost_stores = run->polls_host = run->some_waited = false;
    fill_banks(run, launch);
    lay_out_shared(run, launch);
    if (run->seeded) run->temperament = chance_temperament();

    Detector *detector = &run->detector;
    const Program *program = run->prepared->program;
    detector->launch = &launch->info;
    detector->warp_shift = run->warps > 1 ? highest_bit(run->warps - 1) + 1 : 0;
    detector->cluster_size = run->cluster_size;
    detector->parallel = false;
    detector->plain = run->plain;
    detector->far_hand_offs = program->orders;
    detector->far_releases = program->orders && releases_far(run);
    detector->near_hand_offs = program->orders || program->gates;
    detector->lanes_stay_apart = !(launch->kernel->effects & EFFECT_JOINS_LANES);
    detector->warps_are_threads = kernel_is_openmp(launch->kernel);
    detector_begin(detector);
}

static void end_observing(const Run *run, Worker *worker) {
    for (u32 i = 0; i < run->observers.count; i++) {
        const Observer *observer = run->observers.all[i];
        if (worker->observer_states[i] && observer->end_launch)
            observer->end_launch(worker->observer_states[i]);
        worker->observer_states[i] = NULL;
    }
    if (worker->branch_costs) cost_observer()->end_launch(worker->branch_costs);
    worker->branch_costs = NULL;
}

static femode_t use_default_rounding(void) {
    femode_t before;
    fegetmode(&before);
    fesetmode(FE_DFL_MODE);
    return before;
}

static void *start(const Launch *launch) {
    pthread_mutex_lock(&lock);
    if (!launches) handlers_set_up();
    Run *run = spare_runs ? spare_runs : new_run();
    spare_runs = run->next_spare;
    femode_t program_mode = use_default_rounding();
    progress_launch_runs(launch->info.kernel, volume(launch->info.grid), launch->blocks_to_run);
    if (UNLIKELY(launch->saving)) saving_resume(launch->saving, chance_draws());
    begin(run, launch);
    if (run->races && !launch->is_trial)
        fix_save_memory(&run->saved, launch->kernel, launch->params);
    grid_begin(run);
    if (UNLIKELY(launch->saving)) saving_pause(launch->saving, false);
    fesetmode(&program_mode);
    pthread_mutex_unlock(&lock);
    return run;
}

// It holds on to no allocation when it returns, for the host may free one before it goes on.
static Progress advance(void *running) {
    Run *run = running;
    pthread_mutex_lock(&lock);
    femode_t program_mode = use_default_rounding();
    if (UNLIKELY(run->launch->saving)) saving_resume(run->launch->saving, chance_draws());
    mark_writable(run, run->launch);
    Progress progress = UNLIKELY(settings()->debugging) ? stub_advance(run) : grid_advance(run);
    if (progress.state != LAUNCH_ENDED) print_flush(run);
    for (u32 i = 0; i < grid_worker_count(run); i++) site_cache_close(run, &run->workers[i]);
    sample_mark_results(run);
    if (UNLIKELY(run->launch->saving)) saving_pause(run->launch->saving, false);
    fesetmode(&program_mode);
    pthread_mutex_unlock(&lock);
    return progress;
}

static LaunchResult finish(void *running, const Standstill *why) {
    Run *run = running;
    pthread_mutex_lock(&lock);
    if (UNLIKELY(run->launch->saving)) saving_resume(run->launch->saving, chance_draws());
    grid_end(run, why);
    for (u32 i = 0; i < grid_worker_count(run); i++) {
        spills_reset(&run->workers[i].spills);
        end_observing(run, &run->workers[i]);
    }
    access_end_launch(&run->launch->info);
    substitute_end_launch(run);
    builtin_end_launch(run);
    sample_end(run);
    detector_end(&run->detector);
    if (run->workspace) memory_free(run->workspace, run->workspace->allocated);
    if (UNLIKELY(run->launch->saving)) saving_pause(run->launch->saving, true);
    LaunchResult result = run->result;
    if (progress_stop_requested() || progress_needs_verdict()) printout_flush();
    progress_launch_rests(result != LAUNCH_DONE);
    if (UNLIKELY(run->detector.races.count || aftermath_has_begun)) retry_with_fixes(run, &lock);
    if (UNLIKELY(run->saved.allocations.count)) fix_drop_memory(&run->saved);
    run->next_spare = spare_runs;
    spare_runs = run;
    pthread_mutex_unlock(&lock);
    return result;
}

// Lowering, running and reporting need more stack than a thread of the program may have.
typedef struct EngineStep {
    const Launch *launch;
    void *running;
    const Standstill *why;
    Progress progress;
    LaunchResult result;
} EngineStep;

static void start_step(void *argument) {
    EngineStep *step = argument;
    step->running = start(step->launch);
}

static void advance_step(void *argument) {
    EngineStep *step = argument;
    step->progress = advance(step->running);
}

static void finish_step(void *argument) {
    EngineStep *step = argument;
    step->result = finish(step->running, step->why);
}

static void *start_with_room(const Launch *launch) {
    EngineStep step = {.launch = launch};
    spare_stack_run_if_short(start_step, &step);
    return step.running;
}

static Progress advance_with_room(void *running) {
    EngineStep step = {.running = running};
    spare_stack_run_if_short(advance_step, &step);
    return step.progress;
}

static LaunchResult finish_with_room(void *running, const Standstill *why) {
    EngineStep step = {.running = running, .why = why};
    spare_stack_run_if_short(finish_step, &step);
    return step.result;
}

const Engine *cpu_engine(void) {
    static const Engine engine = {start_with_room, advance_with_room, finish_with_room};
    return &engine;
}
