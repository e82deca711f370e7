// A launch is first run and checked on the CPU, from the GPU's memory as it is then. The GPU runs
// it next, unless it would fault or hang there; then the GPU is given the CPU's results instead.
#include "engine/gpu/batch/cpu_recheck.h"

#include "base/settings.h"
#include "base/text.h"
#include "check/words.h"
#include "code/decode/decode.h"
#include "device/launch_check.h"
#include "engine/cpu/cpu.h"
#include "engine/gpu/batch/compare.h"
#include "engine/gpu/batch/shadows.h"
#include "memory/remote.h"

#include <string.h>

enum {
    HARMFUL = 1 << FINDING_OUT_OF_BOUNDS | 1 << FINDING_MISALIGNED | 1 << FINDING_USE_AFTER_FREE |
              1 << FINDING_HOST_POINTER | 1 << FINDING_BARRIER_DIVERGENCE | 1 << FINDING_WARP_SYNC |
              1 << FINDING_DEADLOCK | 1 << FINDING_STACK_OVERFLOW,
};

// The launch in progress, under the API lock.
static struct {
    GpuStream *stream;
    const Spans *touched; // NULL unless the CPU has run it
    bool harmful;
    bool passed, fences; // its instrumented kernel found nothing
    u32 number;          // in its batch
} now;

static Map modules_with_heap;

static void wait_for(GpuStream *stream) {
    // Unlike waiting for the stream itself, this includes what it waits for implicitly.
    GpuEvent *event = NULL;
    nvidia.cuEventCreate(&event, EVENT_UNTIMED);
    nvidia.cuEventRecord(event, stream);
    nvidia.cuEventSynchronize(event);
    nvidia.cuEventDestroy_v2(event);
    if (settings()->compare) nvidia.cuCtxSynchronize();
}

// What the kernel does with things of the GPU's that the CPU cannot read; else NULL.
static const char *obstacle_of(const Kernel *kernel) {
    if (kernel->effects & EFFECT_HEAP)
        map_put(&modules_with_heap, (uintptr_t)kernel->module, kernel->module);
    if (kernel->effects & EFFECT_TEXTURES) return "uses textures or surfaces";
    if (kernel->effects & EFFECT_TENSOR_MAPS) return "uses tensor maps";
    if (kernel->effects & EFFECT_CALLS_POINTER) return "calls through pointers";
    if (kernel->effects & EFFECT_LAUNCHES) return "launches kernels";
    return map_get(&modules_with_heap, (uintptr_t)kernel->module) ? "may use the device heap"
                                                                  : NULL;
}

void report_unchecked(const char *kernel, StackId stack, const char *why, const char *help) {
    Finding *finding = finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                                   MARK_SYMBOL " ran on the GPU unchecked: it %s", kernel, why);
    finding_at_host(finding, "launch", stack, "launched here");
    finding_help(finding, "%s", help);
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, hash_text(kernel)), 1);
}

static LaunchResult record_passed(const Launch *launch) {
    if (now.fences) footprint_fences(launch->footprint);
    shadows_record(launch, now.number);
    return LAUNCH_PASSED_ON_GPU;
}

// It runs on a copy of the GPU's memory, where nothing else can release it.
static LaunchResult run_alone(const Launch *launch) {
    void *running = cpu_engine()->start(launch);
    Progress progress;
    double since = 0;
    do {
        progress = cpu_engine()->advance(running);
        if (progress.moved) since = seconds_now();
    } while (progress.state >= LAUNCH_DOZING && seconds_now() - since < DOZING_SECONDS);
    bool isolated =
        progress.watches_host || launch->others_pending || progress.state == LAUNCH_BUSY;
    return cpu_engine()->finish(
        running, &(Standstill){.kind = isolated ? STANDSTILL_ISOLATED : STANDSTILL_DEADLOCK});
}

static LaunchResult judge(const Launch *launch) {
    if (now.passed) return record_passed(launch);
    const char *obstacle = launch->filtered ? NULL : obstacle_of(launch->kernel);
    if (obstacle)
        report_unchecked(launch->info.kernel, launch->info.stack, obstacle,
                         "check it with --engine=cpu");
    if (obstacle || launch->filtered) return obstacle ? LAUNCH_UNSUPPORTED : LAUNCH_DONE;
    Launch watched = *launch;
    watched.silent = true;
    if (settings()->compare) compare_begin(&watched);
    u64 before = finding_total(HARMFUL);
    wait_for(now.stream);
    gpu_memory_use_context();
    remote_begin_fetching();
    LaunchResult result = run_alone(&watched);
    now.touched = remote_end_fetching();
    now.harmful = finding_total(HARMFUL) > before;
    if (result != LAUNCH_DONE && !now.harmful) now.touched = NULL;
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

static Status submit(GpuLaunch *launch) {
    now.stream = launch->stream;
    now.touched = NULL;
    now.harmful = false;
    return launch_submit_prepared(&launch->work, launch->modelled);
}

void cpu_recheck_skip(GpuLaunch *launch, bool fences, u32 number) {
    now.passed = true;
    now.fences = fences;
    now.number = number;
    submit(launch);
    now.passed = false;
}

// `status` is the GPU's answer to the launch.
static Status after_issuing(const GpuLaunch *launch, Status status) {
    if (status == STATUS_INVALID_VALUE || status == STATUS_LAUNCH_OUT_OF_RESOURCES ||
        status == STATUS_COOPERATIVE_LAUNCH_TOO_LARGE)
        call_send(call_finding(FINDING_INVALID_LAUNCH, "the GPU refuses " MARK_SYMBOL " with %s",
                               launch->work.launch.function->name, status_name(status)),
                  status);
    if (!now.touched) remote_define_all();
    if (status || !now.touched || !settings()->compare) return status;
    wait_for(launch->stream);
    compare_end(now.touched);
    return STATUS_OK;
}

Status cpu_recheck(GpuLaunch *launch, GpuIssuer *issue, const void *context, bool *refused) {
    Status refusal = submit(launch);
    if ((*refused = refusal)) return refusal;
    if (!now.harmful) return after_issuing(launch, issue(context));
    VEC_EACH (allocation, now.touched)
        if ((*allocation)->live && (*allocation)->kind != MEMORY_CONSTANT)
            gpu_memory_copy((*allocation)->base, (uintptr_t)(*allocation)->data,
                            (*allocation)->size);
    return STATUS_OK;
}

typedef struct DeferredLaunch {
    const GpuLaunch *launch;
    const Kernel *kernel;
} DeferredLaunch;

static Status issue_deferred(const void *context) {
    const GpuLaunch *launch = ((const DeferredLaunch *)context)->launch;
    void **arguments = work_arguments(&launch->work, ((const DeferredLaunch *)context)->kernel);
    Status status =
        gpu_launch(launch->function, &launch->work.launch.shape, launch->stream, arguments);
    free((void *)arguments);
    return status;
}

void cpu_recheck_deferred(GpuLaunch *launch, const Kernel *kernel) {
    bool refused;
    cpu_recheck(launch, issue_deferred, &(DeferredLaunch){launch, kernel}, &refused);
}
