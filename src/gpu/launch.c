// A launch is first run and checked on the CPU, from the GPU's memory as it is then. The GPU runs
// it next, unless it would fault or hang there; then the GPU is given the CPU's results instead.
#include "base/settings.h"
#include "check/words.h"
#include "cpu/cpu.h"
#include "gpu/compare.h"
#include "gpu/relay.h"
#include "memory/remote.h"

#include <string.h>

enum { ATTRIBUTE_DYNAMIC_SHARED = 8, ATTRIBUTE_LARGE_CLUSTERS = 14 };
enum {
    HARMFUL = 1 << FINDING_OUT_OF_BOUNDS | 1 << FINDING_MISALIGNED | 1 << FINDING_USE_AFTER_FREE |
              1 << FINDING_HOST_POINTER | 1 << FINDING_BARRIER_DIVERGENCE | 1 << FINDING_WARP_SYNC |
              1 << FINDING_DEADLOCK,
};

typedef struct Issue {
    u64 function, stream;
    LaunchShape shape;
    void **arguments, **extra;
} Issue;

// The launch in progress, under the API lock.
static struct {
    u64 stream;
    const Spans *touched; // NULL unless the CPU has run it
    bool harmful;
} now;

static Map modules_with_heap;

static void wait_for(u64 stream) {
    // Unlike waiting for the stream itself, this includes what it waits for implicitly.
    u64 event = 0;
    REAL(cuEventCreate, WORD(&event), EVENT_UNTIMED);
    REAL(cuEventRecord, event, stream);
    REAL(cuEventSynchronize, event);
    REAL(cuEventDestroy_v2, event);
    if (settings()->compare) REAL(cuCtxSynchronize, 0);
}

static const char *obstacle_in(const PtxInstruction *instruction, Module *module) {
    const char *opcode = instruction->opcode;
    if (strstr(" tex tld4 txq suld sust sured suq ", phrase(" %s ", opcode).text))
        return "uses textures or surfaces";
    if (strstr(instruction->spelling, ".tensor")) return "uses tensor maps";
    for (u32 i = 0; !strcmp(opcode, "call") && i < instruction->operand_count; i++) {
        const PtxOperand *callee = &instruction->operands[i];
        if (callee->kind == PTX_OPERAND_REG) return "calls through pointers";
        if (callee->kind != PTX_OPERAND_FUNCTION) continue;
        if (strstr(callee->function->name, "__cudaCDP")) return "launches kernels";
        if (!strcmp(callee->function->name, "malloc"))
            map_put(&modules_with_heap, WORD(module), module);
    }
    return NULL;
}

// What the kernel does with things of the GPU's that the CPU cannot read; else NULL.
static const char *obstacle_of(const Kernel *kernel) {
    for (u32 i = 0; !kernel->code && i < kernel->reachable_count; i++) {
        Error error;
        const PtxBody *body = ptx_body(kernel->reachable[i], &error);
        for (u32 j = 0; j < body->instruction_count; j++) {
            const char *obstacle = obstacle_in(&body->instructions[j], kernel->module);
            if (obstacle) return obstacle;
        }
    }
    return map_get(&modules_with_heap, WORD(kernel->module)) ? "may use the device heap" : NULL;
}

static void report_unchecked(const char *kernel, const char *why, const char *help) {
    Finding *finding = finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                                   MARK_SYMBOL " ran on the GPU unchecked: it %s", kernel, why);
    finding_at_host(finding, "launch", call_occasion().stack, "launched here");
    finding_help(finding, "%s", help);
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, hash_bytes(kernel, strlen(kernel))), 1);
}

static LaunchResult judge(const Launch *launch) {
    const char *obstacle = launch->filtered ? NULL : obstacle_of(launch->kernel);
    if (obstacle) report_unchecked(launch->info.kernel, obstacle, "check it with --engine=cpu");
    if (obstacle || launch->filtered) {
        progress_launch_ends(obstacle ? LAUNCH_UNCHECKED : LAUNCH_FILTERED, 0);
        return LAUNCH_DONE;
    }
    Launch watched = *launch;
    if (settings()->compare) compare_begin(&watched);
    u64 before = finding_total(HARMFUL);
    wait_for(now.stream);
    gpu_memory_use_context();
    remote_begin_fetching();
    LaunchResult result = cpu_engine()->launch(&watched);
    now.touched = remote_end_fetching();
    now.harmful = finding_total(HARMFUL) > before;
    if (result != LAUNCH_DONE && !now.harmful) now.touched = NULL;
    return result;
}

static void finish(void) { cpu_engine()->finish(); }

const Engine *gpu_engine(void) {
    static const Engine engine = {judge, finish};
    return &engine;
}

static void copy_settings(const RealKernel *kernel, u64 handle) {
    FunctionSettings *chosen = &kernel->function->settings[device_current_index()];
    u32 large_clusters = 0;
    if (kernel->is_kernel) REAL(cuKernelGetFunction, WORD(&handle), handle);
    chosen->has_dynamic_shared = !REAL(cuFuncGetAttribute, WORD(&chosen->max_dynamic_shared),
                                       ATTRIBUTE_DYNAMIC_SHARED, handle);
    REAL(cuFuncGetAttribute, WORD(&large_clusters), ATTRIBUTE_LARGE_CLUSTERS, handle);
    chosen->large_clusters = large_clusters;
}

// CUlaunchConfig.
typedef struct Config {
    u32 grid[3], block[3], dynamic_shared;
    u64 stream;
    const LaunchAttribute *attributes;
    u32 attribute_count;
} Config;

static Issue issue_of(const Relay *relay) {
    const u64 *w = relay->words;
    if (strcmp(relay->name, "cuLaunchKernelEx") != 0) {
        bool cooperative = strstr(relay->name, "Cooperative");
        return (Issue){w[0],
                       relay_stream(relay, w[8]),
                       {{w[1], w[2], w[3]}, {w[4], w[5], w[6]}, {0}, (u32)w[7], cooperative},
                       RELAY_POINTER(void *, relay, 9),
                       cooperative ? NULL : RELAY_POINTER(void *, relay, 10)};
    }
    const Config *config = RELAY_POINTER(const Config, relay, 0);
    Issue issue = {w[1],
                   relay_stream(relay, config->stream),
                   {.dynamic_shared = config->dynamic_shared},
                   RELAY_POINTER(void *, relay, 2),
                   RELAY_POINTER(void *, relay, 3)};
    memcpy(issue.shape.grid, config->grid, sizeof config->grid);
    memcpy(issue.shape.block, config->block, sizeof config->block);
    for (u32 i = 0; i < config->attribute_count; i++)
        if (config->attributes[i].id == ATTRIBUTE_COOPERATIVE ||
            config->attributes[i].id == ATTRIBUTE_CLUSTER)
            launch_apply_attributes(&issue.shape, &config->attributes[i], 1);
    return issue;
}

static Status launch_closed(const Relay *relay, const RealKernel *kernel) {
    bool own = kernel && kernel->in_program;
    if (own)
        report_unchecked(kernel->function->name, "has no PTX for this GPU",
                         "rebuild with -lineinfo, which keeps the PTX");
    progress_launch_ends(own ? LAUNCH_UNCHECKED : LAUNCH_CLOSED, 0);
    remote_define_all();
    return relay_real(relay);
}

static Status launch_real(const Relay *relay, const Issue *issue, const RealKernel *kernel) {
    Status status = relay_real(relay);
    if (status == STATUS_INVALID_VALUE || status == STATUS_LAUNCH_OUT_OF_RESOURCES ||
        status == STATUS_COOPERATIVE_LAUNCH_TOO_LARGE)
        call_send(call_finding(FINDING_INVALID_LAUNCH, "the GPU refuses " MARK_SYMBOL " with %s",
                               kernel->function->name, status_name(status)),
                  status);
    if (!now.touched) remote_define_all();
    if (status || !now.touched || !settings()->compare) return status;
    wait_for(issue->stream);
    compare_end(now.touched);
    return STATUS_OK;
}

Status wrap_launch(Relay *relay) {
    if (!relay->words[0]) return relay_real(relay);
    WITH_MODEL(relay);
    Issue issue = issue_of(relay);
    Stream *stream = model_stream(issue.stream);
    bool destroyed = stream > STREAM_PER_THREAD && stream->handle.destroyed.call;
    if (!destroyed && stream_is_capturing(issue.stream)) return relay_real(relay);
    const RealKernel *kernel = real_kernel(issue.function);
    if (!kernel || !real_kernel_has_ptx(kernel)) return launch_closed(relay, kernel);

    copy_settings(kernel, issue.function);
    now.stream = issue.stream;
    now.touched = NULL;
    now.harmful = false;
    Status refusal =
        launch_submit(kernel->function, &issue.shape, issue.arguments, issue.extra, stream);
    if (refusal && destroyed) return refusal;
    if (refusal) {
        Status status = relay_real(relay);
        if (!status) remote_define_all();
        return status;
    }
    if (!now.harmful) return launch_real(relay, &issue, kernel);
    VEC_EACH (allocation, now.touched)
        if ((*allocation)->live && (*allocation)->kind != MEMORY_CONSTANT)
            gpu_memory_transfer(*allocation, (*allocation)->data, true);
    return STATUS_OK;
}
