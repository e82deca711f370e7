// A launch is first run and checked on the CPU, from the GPU's memory as it is then. The GPU runs
// it next, unless it would fault or hang there; then the GPU is given the CPU's results instead.
//
// One that turns out to wait for the host or for another stream starts again as a resident; see
// resident.h. Those that only the CPU can run are resident from the start.
#include "engine/gpu/batch/cpu_recheck.h"

#include "base/settings.h"
#include "base/text.h"
#include "check/words.h"
#include "code/decode/decode.h"
#include "device/launch_check.h"
#include "device/ledger.h"
#include "engine/cpu/cpu.h"
#include "engine/gpu/batch/compare.h"
#include "engine/gpu/batch/fetch.h"
#include "engine/gpu/batch/heap.h"
#include "engine/gpu/batch/resident.h"
#include "engine/gpu/batch/shadows.h"
#include "memory/remote.h"

#include <string.h>

// The launch in progress, under the API lock.
static struct Recheck {
    GpuStream *stream;
    bool fetches, is_resident;
    bool complete; // the CPU has run all of it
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
    return now.result;
}

// What a launch that runs on a copy of the GPU's memory may be waiting for, beside itself.
typedef enum Outsiders {
    OUTSIDERS_NONE,
    OUTSIDERS_CLUSTERS, // those that were left out
    OUTSIDERS_PROGRAM,  // the host, or another stream
} Outsiders;

// A launch that is busy on device memory mostly ends by itself, so it is given some time.
static bool needs_program(const Launch *launch, Progress progress, double began) {
    const double BUSY_SECONDS = 1;
    return progress.state != LAUNCH_ENDED &&
           (progress.watches_host ||
            (launch->others_pending &&
             (progress.state == LAUNCH_STALLED || seconds_now() - began > BUSY_SECONDS)));
}

// False if it was given up, in silence, because it waits for the program.
static bool run_on_copy(const Launch *launch, Outsiders outsiders, LaunchResult *result) {
    void *running = cpu_engine()->start(launch);
    Progress progress;
    double began = seconds_now(), since = 0;
    double patience = outsiders == OUTSIDERS_CLUSTERS ? 0 : DOZING_SECONDS;
    bool waits;
    do {
        progress = cpu_engine()->advance(running);
        if (progress.moved) since = seconds_now();
        waits = outsiders == OUTSIDERS_PROGRAM && needs_program(launch, progress, began);
    } while (!waits && progress.state >= LAUNCH_DOZING && seconds_now() - since < patience);
    bool isolated =
        progress.watches_host || launch->others_pending || progress.state == LAUNCH_BUSY;
    StandstillKind kind = waits || outsiders == OUTSIDERS_CLUSTERS ? STANDSTILL_FOLLOWING
                          : isolated                               ? STANDSTILL_ISOLATED
                                                                   : STANDSTILL_DEADLOCK;
    *result = cpu_engine()->finish(running, &(Standstill){.kind = kind});
    return !waits;
}

LaunchResult cpu_recheck_clusters(const Launch *whole, const u64 *clusters, u64 count,
                                  const Map *saved, bool may_wait_for_others) {
    if (prepare(whole)) return LAUNCH_UNSUPPORTED;
    Launch launch = *whole;
    launch.silent = true;
    launch.only_clusters = clusters;
    launch.only_cluster_count = count;
    launch.blocks_to_run = count * volume(launch.cluster);
    fetch_begin(saved);
    heap_begin_rehearsal();
    LaunchResult result;
    run_on_copy(&launch, may_wait_for_others ? OUTSIDERS_CLUSTERS : OUTSIDERS_NONE, &result);
    heap_end_rehearsal();
    fetch_end();
    return result;
}

// cudaGraphSetConditional faults in a graph's node that is launched on its own. The GPU does not
// tell the address of a function that is in no table, so checked kernels use one of their own.
bool original_may_run(const Kernel *kernel) {
    if (kernel->effects & (EFFECT_CALLS_POINTER | EFFECT_NAMES_FUNCTION) &&
        !module_targets_are_placed(kernel->module))
        return false;
    return !(kernel->effects & (EFFECT_HEAP | EFFECT_LAUNCHES | EFFECT_SETS_CONDITION));
}

static bool prepare_or_report(const Launch *launch) {
    const char *obstacle = prepare(launch);
    if (obstacle)
        report_unchecked(launch->info.kernel, launch->info.stack, obstacle,
                         "check it with --engine=cpu");
    return !obstacle;
}

// False if the launch has to be resident.
static bool judge(const Launch *launch, LaunchResult *result) {
    if (now.settled) return *result = now.instrumented ? record_passed(launch) : now.result, true;
    if (launch->filtered && original_may_run(launch->kernel)) return *result = LAUNCH_DONE, true;
    wait_for(now.stream);
    if (!prepare_or_report(launch)) return *result = LAUNCH_UNSUPPORTED, true;
    if (!original_may_run(launch->kernel)) return false;
    u64 before = finding_total(HARMFUL);
    Launch watched = *launch;
    watched.silent = true;
    fetch_begin(NULL);
    if (settings()->compare) compare_begin(&watched);
    if (!run_on_copy(&watched, OUTSIDERS_PROGRAM, result)) return fetch_end(), false;
    now.fetches = true;
    now.harmful = finding_total(HARMFUL) > before;
    now.complete = *result == LAUNCH_DONE || now.harmful;
    return true;
}

typedef struct JudgedLaunch {
    void *resident;      // in the CPU engine
    LaunchResult result; // of any other, which is judged as it starts
} JudgedLaunch;

static void *start(const Launch *launch) {
    JudgedLaunch *judged = xalloc(sizeof *judged);
    if (residents_exist())
        prepare(launch); // textures may have changed while it waited for its turn
    else if (judge(launch, &judged->result))
        return judged;
    now.is_resident = true;
    residents_begin();
    judged->resident = cpu_engine()->start(launch);
    return judged;
}

static Progress advance(void *running) {
    const JudgedLaunch *judged = running;
    return judged->resident ? cpu_engine()->advance(judged->resident) : (Progress){.moved = true};
}

static LaunchResult finish(void *running, const Standstill *why) {
    JudgedLaunch judged = *(JudgedLaunch *)running;
    free(running);
    return judged.resident ? cpu_engine()->finish(judged.resident, why) : judged.result;
}

const Engine *gpu_engine(void) {
    static const Engine engine = {start, advance, finish};
    return &engine;
}

static Status submit(GpuLaunch *launch, struct Recheck recheck) {
    now = recheck;
    now.stream = launch->stream;
    Status status = launch_submit_prepared(&launch->work, launch->modelled);
    if (now.fetches) fetch_end();
    return status;
}

void cpu_recheck_skip(GpuLaunch *launch, const InstrumentedKernel *instrumented, u32 number,
                      bool had_finding) {
    submit(launch, (struct Recheck){.settled = true,
                                    .result = had_finding ? LAUNCH_DONE : LAUNCH_PASSED_ON_GPU,
                                    .instrumented = instrumented,
                                    .number = number});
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
    compare_end(remote_fetched());
    return STATUS_OK;
}

static Status join_residents(GpuLaunch *launch, GpuIssuer *issue, const void *context,
                             bool *refused) {
    Kernel *kernel = NULL;
    Launch described;
    function_kernel(launch->work.launch.function, &kernel);
    launch_describe(&described, &launch->work, kernel);
    if (prepare_or_report(&described)) {
        residents_after_work(launch->stream, launch->modelled); // of before there were any
        Status status = launch_submit_prepared(&launch->work, launch->modelled);
        *refused = status;
        return status;
    }
    ledger_close_launch(&launch->work, OUTCOME_UNCHECKED, 0);
    residents_before_work(launch->stream, launch->modelled);
    Status status = issue(context);
    residents_after_work(launch->stream, launch->modelled);
    remote_define_all();
    return status;
}

Status cpu_recheck(GpuLaunch *launch, GpuIssuer *issue, const void *context, bool *refused) {
    *refused = false;
    if (residents_exist()) return join_residents(launch, issue, context, refused);
    Status refusal = submit(launch, (struct Recheck){0});
    if ((*refused = refusal)) return refusal;
    if (now.is_resident)
        residents_settle();
    else if (now.harmful)
        fetch_store_changes();
    else
        return after_issuing(launch, issue(context));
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
