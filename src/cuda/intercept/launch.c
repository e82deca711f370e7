// A launch with PTX runs as its twin if it can, and is otherwise checked on the CPU.
#include "device/ledger.h"
#include "engine/gpu/batch/batch.h"
#include "engine/gpu/batch/cpu_recheck.h"
#include "memory/remote.h"

#include <string.h>

enum { ATTRIBUTE_DYNAMIC_SHARED = 8, ATTRIBUTE_LARGE_CLUSTERS = 14 };

typedef struct Issue {
    u64 function, stream;
    LaunchShape shape;
    void **arguments, **extra;
    bool signals; // it has an attribute that is more than a hint
} Issue;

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
                       cooperative ? NULL : RELAY_POINTER(void *, relay, 10),
                       false};
    }
    const Config *config = RELAY_POINTER(const Config, relay, 0);
    Issue issue = {w[1],
                   relay_stream(relay, config->stream),
                   {.dynamic_shared = config->dynamic_shared},
                   RELAY_POINTER(void *, relay, 2),
                   RELAY_POINTER(void *, relay, 3),
                   false};
    memcpy(issue.shape.grid, config->grid, sizeof config->grid);
    memcpy(issue.shape.block, config->block, sizeof config->block);
    for (u32 i = 0; i < config->attribute_count; i++) {
        u32 id = config->attributes[i].id;
        if (id == ATTRIBUTE_COOPERATIVE || id == ATTRIBUTE_CLUSTER)
            launch_apply_attributes(&issue.shape, &config->attributes[i], 1);
        issue.signals |= id == ATTRIBUTE_PROGRAMMATIC_EVENT || id == ATTRIBUTE_COMPLETION_EVENT ||
                         id > ATTRIBUTE_LAST;
    }
    return issue;
}

static Status launch_closed(const Relay *relay, const RealKernel *kernel) {
    bool own = kernel && kernel->in_program;
    batch_settle();
    if (own)
        report_unchecked(kernel->function->name, call_occasion().stack, "has no PTX for this GPU",
                         "rebuild with -lineinfo, which keeps the PTX");
    Work work = work_new(WORK_LAUNCH);
    ledger_close_launch(&work, own ? OUTCOME_UNCHECKED : OUTCOME_CLOSED, 0);
    remote_define_all();
    return relay_real(relay);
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

    if (issue.shape.dynamic_shared || issue.shape.cluster[0]) copy_settings(kernel, issue.function);
    Work work;
    Status status =
        launch_prepare(kernel->function, &issue.shape, issue.arguments, issue.extra, &work);
    bool refused = status;
    if (!refused) ledger_open(&work);
    if (!refused && !destroyed && !issue.signals &&
        batch_take(kernel, issue.function, issue.stream, &work))
        return STATUS_OK;
    batch_settle();
    if (!refused) status = replay(relay, &work, issue.stream, stream, &refused);
    work_free(&work);
    if (!refused || destroyed) return status;
    status = relay_real(relay);
    if (!status) remote_define_all();
    return status;
}
