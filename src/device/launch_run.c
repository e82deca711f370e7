// Takes a launch through its engine, and then through the work that it has launched.
#include "base/filter.h"
#include "base/settings.h"
#include "check/init/history.h"
#include "code/decode/decode.h"
#include "device/background.h"
#include "device/launch_check.h"
#include "device/launch_options.h"
#include "device/ledger.h"
#include "device/nested.h"
#include "device/printout.h"
#include "device/saving/saving.h"
#include <string.h>

struct RunningLaunch {
    Launch launch; // first, so that the engine's pointer to it is one to this
    Work *work;
    Queue *ticket;
    void *in_engine; // NULL once its own threads have ended
    Family *family;  // NULL until it launches something
    bool beside_host;
};

static Status failure_of(LaunchResult result) {
    switch (result) {
    case LAUNCH_ASSERTED: return STATUS_ASSERT;
    case LAUNCH_TRAPPED: return STATUS_LAUNCH_FAILURE;
    case LAUNCH_HUNG: return STATUS_LAUNCH_TIMEOUT;
    default: return STATUS_OK;
    }
}

static void close_entry(Work *work, const Launch *launch, LaunchResult result) {
    u64 threads = launch->blocks_to_run * volume(launch->info.block);
    switch (result) {
    case LAUNCH_DONE:
        if (launch->filtered)
            ledger_close_launch(work, OUTCOME_FILTERED, 0);
        else
            ledger_close_launch(work, OUTCOME_CHECKED, threads);
        break;
    case LAUNCH_PASSED_ON_GPU: ledger_close_launch(work, OUTCOME_PASSED_ON_GPU, threads); break;
    case LAUNCH_ASSERTED:
        ledger_fail_launch(work, OUTCOME_ABANDONED, CHECK_API, "failed an assertion");
        break;
    case LAUNCH_TRAPPED: ledger_fail_launch(work, OUTCOME_ABANDONED, CHECK_API, "trapped"); break;
    case LAUNCH_HUNG:
        ledger_fail_launch(work, OUTCOME_ABANDONED, CHECK_SYNC, "could not end, and was given up");
        break;
    case LAUNCH_UNSUPPORTED: ledger_close_launch(work, OUTCOME_UNCHECKED, 0); break;
    }
}

// A graph may outlive the module that it launches from, or see the device reset.
static Kernel *kernel_of(const Work *work) {
    Device *device = device_at(work->device);
    Context *context = context_current();
    Kernel *kernel = NULL;
    context_set_current(device->primary);
    if (!handle_check(work->launch.function, HANDLE_FUNCTION))
        function_kernel(work->launch.function, &kernel);
    context_set_current(context);
    return kernel;
}

static void take_request(const Launch *launch, const Request *request) {
    RunningLaunch *running = (RunningLaunch *)launch;
    if (!running->family) running->family = family_new(running->work, running->ticket);
    if (running->beside_host) footprint_ran_beside_host(launch->footprint);
    family_take(running->family, request, &running->launch);
}

// The blocks of a cooperative launch all wait for one another, and there are few of them.
static u64 blocks_to_run(const Launch *launch) {
    u64 all = volume(launch->info.grid),
        chosen = align_up(settings()->blocks, volume(launch->cluster));
    return chosen && !launch->cooperative ? MIN(chosen, all) : all;
}

static const u64 *chosen_clusters;
static u64 chosen_count;

void launch_choose_clusters(const u64 *clusters, u64 count) {
    chosen_clusters = clusters, chosen_count = count;
}

static void heed_chosen_clusters(Launch *launch) {
    u64 size = volume(launch->cluster), count = chosen_count;
    while (count && chosen_clusters[count - 1] >= volume(launch->info.grid) / size) count--;
    launch->only_clusters = chosen_clusters;
    launch->only_cluster_count = count;
    if (count) launch->blocks_to_run = count * size;
    chosen_count = 0;
}

void launch_describe(Launch *launch, const Work *work, Kernel *kernel) {
    const Device *device = device_at(work->device);
    const LaunchShape *shape = &work->launch.shape;
    const Function *function = work->launch.function;
    KernelLimits limits = launch_limits_on(function, kernel, device->index);
    *launch = (Launch){
        .kernel = kernel,
        .info = launch_info(function, shape, work->occasion.stack),
        .params = work->data,
        .cooperative = shape->cooperative,
        .device = device->index,
        .peers = device->peers,
        .multiprocessors = profile_current()->multiprocessors,
        .resident_blocks = launch_resident_blocks(&limits, shape),
        .heap_limit = device->limits[DEVICE_LIMIT_HEAP],
        .stack_limit = align_up(MAX(device->limits[DEVICE_LIMIT_STACK], kernel->stack_bytes), 16),
        .conditions = work->launch.conditions,
        .others_pending = streams_were_created(),
    };
    launch->info.place = work->occasion.place;
    launch->info.in_graph = work->occasion.in_graph;
    launch->info.code = kernel;
    launch->info.unloads = module_unloads();
    launch->info.params = &launch->params;
    memcpy(launch->info.first_params, launch->params, MIN(kernel->param_bytes, SHOWN_PARAM_BYTES));
    for (int i = 0; i < 3; i++) launch->cluster[i] = MAX(shape->cluster[i], 1);
    launch->blocks_to_run = blocks_to_run(launch);
}

RunningLaunch *launch_start(Work *work, Queue *ticket, Moment overlaps) {
    Device *device = device_at(work->device);
    Kernel *kernel = device->failure ? NULL : kernel_of(work);
    if (!kernel) {
        launch_refuse(work);
        return NULL;
    }
    const Function *function = work->launch.function;
    RunningLaunch *running = xrealloc(NULL, sizeof *running);
    *running =
        (RunningLaunch){.work = work, .ticket = ticket, .beside_host = background_is_running()};
    Launch *launch = &running->launch;
    launch_describe(launch, work, kernel);
    launch->on_request = take_request;
    launch->filtered = filter_leaves_out(function->name);
    // The driver enlarges the stack for a kernel that needs it, and leaves it so.
    device->limits[DEVICE_LIMIT_STACK] = launch->stack_limit;
    history_pass(launch->params, kernel->param_bytes);
    if (UNLIKELY(chosen_count)) heed_chosen_clusters(launch);
    if (UNLIKELY(settings()->draft_folder) && !launch->filtered)
        launch->saving = saving_begin(work, launch);
    if (settings()->perf && !launch->filtered) {
        KernelLimits limits = launch_limits_on(function, kernel, device->index);
        launch_note_occupancy(&launch->info, &limits);
    }
    launch_heed_options(launch);
    launch->footprint = order_begin_launch(ticket, &launch->info);
    if (kernel->effects & EFFECT_TRIGGERS) footprint_triggers(launch->footprint);
    if (overlaps.tick && !launch->filtered && !(kernel->effects & EFFECT_LAUNCHES))
        launch->early_footprint = order_begin_early(ticket, &launch->info, overlaps);
    running->in_engine = devices_engine()->start(launch);
    return running;
}

void launch_park(RunningLaunch *running, Work *work) {
    running->work = work;
    running->launch.params = work->data;
    running->beside_host = true;
}

static void end_own_threads(RunningLaunch *running, Standstill why) {
    const Launch *launch = &running->launch;
    Device *device = device_at(launch->device);
    LaunchResult result = devices_engine()->finish(running->in_engine, &why);
    running->in_engine = NULL;
    if (UNLIKELY(launch->saving)) saving_end(launch->saving);
    if (!launch_completed(result) || launch->blocks_to_run < volume(launch->info.grid))
        copy_excuse_launch(running->work->data, running->work->data_size);
    if (running->beside_host) footprint_ran_beside_host(launch->early_footprint);
    if (running->beside_host) footprint_ran_beside_host(launch->footprint);
    order_end(launch->early_footprint);
    order_end(launch->footprint);
    if (!device->failure) device->failure = failure_of(result);
    if (device->failure) printout_flush(); // no later wait gets that far
    close_entry(running->work, launch, result);
}

void launch_give_up(RunningLaunch *running, Standstill why) {
    if (running->in_engine)
        end_own_threads(running, why);
    else if (running->family)
        family_give_up(running->family, why);
}

Progress launch_advance(RunningLaunch *running) {
    Progress progress = {.moved = !running->in_engine && !running->family};
    if (running->in_engine && device_at(running->launch.device)->failure) {
        end_own_threads(running, (Standstill){.kind = STANDSTILL_FOLLOWING});
        progress.moved = true;
    }
    while (running->in_engine) {
        progress = progress_of_both(devices_engine()->advance(running->in_engine),
                                    (Progress){.moved = progress.moved});
        if (progress.state == LAUNCH_ENDED) end_own_threads(running, (Standstill){0});
        if (!running->in_engine || !running->family) break;
        // It may be waiting for its children.
        Progress children = family_advance(running->family, false);
        if (!children.moved || children.state == LAUNCH_BUSY)
            return progress_of_both(progress, children);
        progress.moved = true;
    }
    if (running->in_engine) return order_launch_waits(running->launch.footprint), progress;
    if (running->family)
        progress = progress_of_both(progress, family_advance(running->family, true));
    if (progress.state != LAUNCH_ENDED) return progress;
    if (running->family) family_end(running->family, running->ticket);
    free(running);
    return (Progress){.moved = true};
}
