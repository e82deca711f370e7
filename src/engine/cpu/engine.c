// Prepares a launch, and clears up after it.
#include "engine/cpu/cpu.h"

#include "check/race/flags.h"
#include "check/words.h"
#include "engine/cpu/access/cost.h"
#include "engine/cpu/access/site_cache.h"
#include "engine/cpu/operations/builtin.h"
#include "engine/cpu/operations/handlers.h"
#include "engine/cpu/schedule/chance.h"
#include "engine/cpu/schedule/cluster.h"
#include "engine/cpu/schedule/grid.h"
#include "finding/progress.h"

#include <fenv.h>
#include <string.h>

enum { WORKSPACE_BYTES = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Run *current;
static Worker *workers;

static const Place *place_of_site(const Detector *detector, u32 site) {
    (void)detector;
    return context_place_of_site(current->prepared, site);
}

static u64 block_index(const Detector *detector, u32 block) {
    return cluster_block_index(current, block / detector->cluster_size,
                               block % detector->cluster_size);
}

static void set_up(void) {
    handlers_set_up();
    current = xalloc_aligned(sizeof *current);
    current->detector.place_of = place_of_site;
    current->detector.block_index = block_index;
    for (u32 i = 0; i < FLAG_SHARDS; i++)
        pthread_mutex_init(&current->detector.shards[i].lock, NULL);
    workers = xalloc_aligned(settings()->threads * sizeof(Worker));
    for (u32 i = 0; i < settings()->threads; i++) workers[i].index = i;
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

// Reads of the other allocations cannot race.
static void mark_writable(Run *run, const Launch *launch) {
    Reach reach = run->prepared->root->code->reach;
    run->writes_anywhere = reach.anywhere || run->plain;
    for (u64 rest = reach.params; rest; rest &= rest - 1) {
        u64 address = 0, at = (u64)__builtin_ctzll(rest) * 8;
        if (at + 8 <= launch->kernel->param_bytes) memcpy(&address, launch->params + at, 8);
        Allocation *allocation = memory_near(address);
        if (allocation) allocation->written_by_launch = run->serial;
        // It may be an integer that is the distance to any allocation.
        run->writes_anywhere |= !allocation && address >> 36 && -address >> 36;
    }
}

static Allocation *new_workspace(const Launch *launch) {
    Occasion occasion = {"a cooperative launch", launch->info.stack, NULL};
    return memory_allocate(MEMORY_VARIABLE, launch->device, WORKSPACE_BYTES, "grid barrier",
                           occasion);
}

static void begin(Run *run, const Launch *launch) {
    const Settings *chosen = settings();
    run->launch = launch;
    run->prepared = prepared_of(launch->kernel, handler_for);
    run->serial++;
    run->checks = launch->filtered ? 0 : chosen->checks;
    run->races = run->checks & CHECK_RACE;
    run->tracks_defined = chosen->checks & CHECK_INIT;
    run->reads_defined = run->checks & CHECK_INIT;
    run->plain = chosen->plain_paths;
    run->seeded = run->preempts = chosen->seeded;
    run->perf = chosen->perf && !launch->filtered;
    run->threads = (u32)volume(launch->info.block);
    run->warps = (run->threads + WARP_SIZE - 1) / WARP_SIZE;
    run->cluster_size = (u32)volume(launch->cluster);
    for (u32 axis = 0; axis < 3; axis++)
        run->cluster_grid[axis] = launch->info.grid[axis] / launch->cluster[axis];
    run->cluster_count = volume(run->cluster_grid);
    run->workspace = launch->cooperative ? new_workspace(launch) : NULL;
    run->result = LAUNCH_DONE;
    run->abandoned = run->polls_host = false;
    fill_banks(run, launch);
    lay_out_shared(run, launch);
    mark_writable(run, launch);
    if (run->seeded) chance_begin_launch();

    Detector *detector = &run->detector;
    const Program *program = run->prepared->program;
    detector->launch = &launch->info;
    detector->warp_shift = run->warps > 1 ? highest_bit(run->warps - 1) + 1 : 0;
    detector->cluster_size = run->cluster_size;
    detector->parallel = false;
    detector->plain = run->plain;
    detector->far_hand_offs = program->orders;
    detector->near_hand_offs = program->orders || program->gates;
    detector_begin(detector);
}

static void end(Run *run) {
    for (u32 i = 0; i < (run->detector.parallel ? settings()->threads : 1); i++) {
        windows_close(run, &workers[i]);
        spills_reset(&workers[i].spills);
    }
    if (run->perf) cost_end_launch(run, workers);
    builtin_end_launch();
    detector_end(&run->detector);
    if (run->workspace) memory_free(run->workspace, run->workspace->allocated);
}

static LaunchResult launch_on_cpu(const Launch *launch) {
    pthread_mutex_lock(&lock);
    femode_t program_mode;
    fegetmode(&program_mode);
    fesetmode(FE_DFL_MODE);
    if (!current) set_up();
    u64 blocks = volume(launch->info.grid);
    progress_launch_runs(launch->info.kernel, blocks);
    begin(current, launch);
    grid_run(current, workers);
    end(current);
    LaunchResult result = current->result;
    progress_launch_rests();
    fesetmode(&program_mode);
    pthread_mutex_unlock(&lock);
    return result;
}

const Engine *cpu_engine(void) {
    static const Engine engine = {launch_on_cpu, cost_send_notes};
    return &engine;
}
