// A launch is first run and checked on the CPU, from the GPU's memory as it is then. The GPU runs
// it next, unless it would fault or hang there; then the GPU is given the CPU's results instead. So
// it is with a kernel that uses the device heap or launches others, which only the CPU runs.
#include "engine/gpu/batch/cpu_recheck.h"

#include "base/settings.h"
#include "base/text.h"
#include "check/words.h"
#include "code/decode/decode.h"
#include "device/launch_check.h"
#include "engine/cpu/cpu.h"
#include "engine/gpu/batch/compare.h"
#include "engine/gpu/batch/fetch.h"
#include "engine/gpu/batch/heap.h"
#include "engine/gpu/batch/shadows.h"
#include "memory/remote.h"

#include <string.h>

// The launch in progress, under the API lock.
static struct Recheck {
    GpuStream *stream;
    bool fetches, alone;
    bool complete; // the CPU has run all of it
    const Spans *touched;
    bool harmful;
    // If its result is known beforehand. `instrumented` is set if that found nothing.
    bool settled;
    LaunchResult result;
    const InstrumentedKernel *instrumented;
    u32 number; // in its batch
} now;

static void wait_for(GpuStream *stream) {
    gpu_wait_for(stream);
    if (settings()->compare) nvidia.cuCtxSynchronize();
}

// Gets what the CPU needs beside memory. Returns what the kernel does that it cannot follow, or
// NULL.
static const char *prepare(const Launch *launch) {
    const Kernel *kernel = launch->kernel;
    if (kernel->effects & EFFECT_CALLS_POINTER && !module_targets_are_placed(kernel->module))
        return "calls through pointers, and a function's address is not known";
    if (kernel->effects & (EFFECT_HEAP | EFFECT_LAUNCHES) &&
        !heap_prepare(launch->device, launch->heap_limit))
        return "may use the device heap, for which there is no room";
    return kernel->effects & (EFFECT_TEXTURES | EFFECT_LAUNCHES) ? fetch_textures() : NULL;
}

void report_unchecked(const char *kernel, StackId stack, const char *why, const char *help) {
    Finding *finding = finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                                   MARK_SYMBOL " ran on the GPU unchecked: it %s", kernel, why);
    finding_at_host(finding, "launch", stack, "launched here");
    finding_help(finding, "%s", help);
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, hash_text(kernel)), 1);
}

static LaunchResult record_passed(const Launch *launch) {
    if (now.instrumented->fences) footprint_fences(launch->footprint);
    shadows_record(launch, now.number);
    reaches_note_textures(now.instrumented, launch);
    return LAUNCH_PASSED_ON_GPU;
}

// It runs on a copy of the GPU's memory, where nothing else can release it.
static LaunchResult run_alone(const Launch *launch, bool may_wait_for_others) {
    void *running = cpu_engine()->start(launch);
    Progress progress;
    double since = 0, patience = may_wait_for_others ? 0 : DOZING_SECONDS;
    do {
        progress = cpu_engine()->advance(running);
        if (progress.moved) since = seconds_now();
    } while (progress.state >= LAUNCH_DOZING && seconds_now() - since < patience);
    bool isolated =
        progress.watches_host || launch->others_pending || progress.state == LAUNCH_BUSY;
    StandstillKind kind = may_wait_for_others ? STANDSTILL_FOLLOWING
                          : isolated          ? STANDSTILL_ISOLATED
                                              : STANDSTILL_DEADLOCK;
    return cpu_engine()->finish(running, &(Standstill){.kind = kind});
}

LaunchResult cpu_recheck_clusters(const Launch *whole, const u64 *clusters, u64 count,
                                  const Map *saved, bool may_wait_for_others) {
    if (prepare(whole)) return LAUNCH_UNSUPPORTED;
    Launch launch = *whole;
    launch.silent = true;
    launch.only_clusters = clusters;
    launch.only_cluster_count = count;
    launch.blocks_to_run = count * volume(launch.cluster);
    fetch_begin(saved, false);
    LaunchResult result = run_alone(&launch, may_wait_for_others);
    fetch_end();
    return result;
}

// The grids that a kernel launches go on with its copy of memory.
static LaunchResult judge(const Launch *launch) {
    if (now.settled) return now.instrumented ? record_passed(launch) : now.result;
    if (now.fetches) return run_alone(launch, false);
    bool alone = launch->kernel->effects & (EFFECT_HEAP | EFFECT_LAUNCHES);
    if (launch->filtered && !alone) return LAUNCH_DONE;
    wait_for(now.stream);
    const char *obstacle = prepare(launch);
    if (obstacle) {
        report_unchecked(launch->info.kernel, launch->info.stack, obstacle,
                         "check it with --engine=cpu");
        return LAUNCH_UNSUPPORTED;
    }
    u64 before = finding_total(HARMFUL);
    now.fetches = true;
    now.alone = alone;
    fetch_begin(NULL, alone);
    // The device layer finds the launch of a request by its address.
    if (alone) return run_alone(launch, false);
    Launch watched = *launch;
    watched.silent = true;
    if (settings()->compare) compare_begin(&watched);
    LaunchResult result = run_alone(&watched, false);
    now.harmful = finding_total(HARMFUL) > before;
    now.complete = result == LAUNCH_DONE || now.harmful;
    return result;
}

// The GPU itself does the waiting, so each launch is judged in one step.
static void *start(const Launch *launch) {
    LaunchResult *result = xalloc(sizeof *result);
    *result = judge(launch);
    return result;
}

static Progress advance(void *running) { return (void)running, (Progress){.moved = true}; }

static LaunchResult finish(void *running, const Standstill *why) {
    (void)why;
    LaunchResult result = *(LaunchResult *)running;
    free(running);
    return result;
}

const Engine *gpu_engine(void) {
    static const Engine engine = {start, advance, finish};
    return &engine;
}

static Status submit(GpuLaunch *launch, struct Recheck recheck) {
    now = recheck;
    now.stream = launch->stream;
    Status status = launch_submit_prepared(&launch->work, launch->modelled);
    if (now.fetches) now.touched = fetch_end();
    return status;
}

void cpu_recheck_skip(GpuLaunch *launch, const InstrumentedKernel *instrumented, u32 number) {
    submit(launch,
           (struct Recheck){.settled = true, .instrumented = instrumented, .number = number});
}

void cpu_recheck_abandon(GpuLaunch *launch, const Kernel *kernel, LaunchResult result,
                         bool harmful) {
    submit(launch, (struct Recheck){.settled = true, .result = result});
    if (!harmful) gpu_launch_original(launch, kernel);
    remote_define_all();
}

// `status` is the GPU's answer to the launch.
static Status after_issuing(const GpuLaunch *launch, Status status) {
    if (status == STATUS_INVALID_VALUE || status == STATUS_LAUNCH_OUT_OF_RESOURCES ||
        status == STATUS_COOPERATIVE_LAUNCH_TOO_LARGE)
        call_send(call_finding(FINDING_INVALID_LAUNCH, "the GPU refuses " MARK_SYMBOL " with %s",
                               launch->work.launch.function->name, status_name(status)),
                  status);
    if (!now.complete) remote_define_all();
    if (status || !now.complete || !settings()->compare) return status;
    wait_for(launch->stream);
    compare_end(now.touched);
    return STATUS_OK;
}

Status cpu_recheck(GpuLaunch *launch, GpuIssuer *issue, const void *context, bool *refused) {
    Status refusal = submit(launch, (struct Recheck){0});
    if ((*refused = refusal)) return refusal;
    if (!now.harmful && !now.alone) return after_issuing(launch, issue(context));
    fetch_store_changes(now.touched);
    return STATUS_OK;
}

Status gpu_launch_original(const GpuLaunch *launch, const Kernel *kernel) {
    void **arguments = work_arguments(&launch->work, kernel);
    Status status =
        gpu_launch(launch->function, &launch->work.launch.shape, launch->stream, arguments);
    free((void *)arguments);
    return status;
}

typedef struct DeferredLaunch {
    const GpuLaunch *launch;
    const Kernel *kernel;
} DeferredLaunch;

static Status issue_deferred(const void *context) {
    const DeferredLaunch *deferred = context;
    return gpu_launch_original(deferred->launch, deferred->kernel);
}

void cpu_recheck_deferred(GpuLaunch *launch, const Kernel *kernel) {
    bool refused;
    cpu_recheck(launch, issue_deferred, &(DeferredLaunch){launch, kernel}, &refused);
}
