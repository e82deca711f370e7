// A launch with PTX runs as its instrumented kernel if it can, and is otherwise checked on the CPU.
#include "base/settings.h"
#include "cuda/intercept/graph_notes.h"
#include "cuda/intercept/intercept.h"
#include "device/launch_options.h"
#include "device/ledger.h"
#include "engine/gpu/batch/batch.h"
#include "engine/gpu/batch/resident.h"
#include "memory/remote.h"

// A launch as the program has asked for it.
typedef struct AskedLaunch {
    const GpuFunction *function;
    GpuStream *stream;
    LaunchShape shape;
    void **arguments, **extra;
    bool only_as_asked; // it has an attribute that an instrumented kernel's launch would lose
} AskedLaunch;

// The model does not see cuFuncSetAttribute.
static void copy_settings(const GpuKernel *kernel, const GpuFunction *handle) {
    FunctionSettings *chosen = &kernel->function->settings[device_current_index()];
    u32 large_clusters = 0;
    chosen->has_dynamic_shared = !gpu_kernel_attribute(&chosen->max_dynamic_shared,
                                                       GPU_KERNEL_DYNAMIC_SHARED, kernel, handle);
    gpu_kernel_attribute(&large_clusters, GPU_KERNEL_LARGE_CLUSTERS, kernel, handle);
    chosen->large_clusters = large_clusters;
}

static Status issue_as_asked(const void *call) { return call_nvidia(call); }

// Only the CPU tells what a dependent launch touches before its wait.
static bool may_touch_early(const Work *work) {
    Kernel *kernel = NULL;
    return work->launch.shape.starts_early && settings()->checks & CHECK_RACE &&
           !function_kernel(work->launch.function, &kernel) && kernel_may_touch_early(kernel);
}

static Status check_and_launch(const InterceptedCall *call, const AskedLaunch *asked) {
    if (!asked->function) return call_nvidia(call);
    WITH_MODEL(call);
    Stream *stream = model_stream(asked->stream);
    bool destroyed = stream > STREAM_PER_THREAD && stream->handle.destroyed.call;
    if (!destroyed && stream_is_capturing(asked->stream)) {
        TRY(call_nvidia(call));
        note_captured(asked->stream);
        return STATUS_OK;
    }
    residents_settle();
    const GpuKernel *kernel = kernel_of_handle(asked->function);
    if (!kernel || !kernel_has_ptx(kernel))
        return launch_closed(call, kernel, asked->function, asked->stream, asked->arguments,
                             asked->extra);
    code_place_functions(kernel->owner);

    if (asked->shape.dynamic_shared || asked->shape.cluster[0])
        copy_settings(kernel, asked->function);
    GpuLaunch launch = {.function = asked->function, .stream = asked->stream, .modelled = stream};
    Status status = launch_prepare(kernel->function, &asked->shape, asked->arguments, asked->extra,
                                   &launch.work);
    bool refused = status;
    if (!refused) ledger_open(&launch.work);
    if (!refused && !destroyed && !asked->only_as_asked && !may_touch_early(&launch.work) &&
        batch_take(kernel, &launch))
        return STATUS_OK;
    batch_settle();
    if (!refused) status = cpu_recheck(&launch, issue_as_asked, call, &refused);
    work_free(&launch.work);
    if (!refused || destroyed) return status;
    // What the model refuses is for the GPU to answer.
    status = call_nvidia(call);
    if (!status) remote_define_all();
    return status;
}

Status intercept_launch(const InterceptedCall *call, const void *function, Dim3 grid, Dim3 block,
                        u32 dynamic_shared, bool cooperative, void **arguments, void **extra) {
    AskedLaunch asked = {function,  call->stream, shape_of(grid, block, dynamic_shared),
                         arguments, extra,        false};
    asked.shape.cooperative = cooperative;
    return check_and_launch(call, &asked);
}

Status intercept_launch_configured(const InterceptedCall *call, const DriverConfig *config,
                                   const void *function, void **arguments, void **extra) {
    if (!config || (config->attribute_count && !config->attributes)) return call_nvidia(call);
    AskedLaunch asked = {function,
                         stream_named(call, config->stream),
                         shape_of(config->grid, config->block, config->dynamic_shared),
                         arguments,
                         extra,
                         false};
    for (u32 i = 0; i < config->attribute_count; i++) {
        u32 id = config->attributes[i].id;
        attribute_apply(&asked.shape, id, &config->attributes[i].value);
        asked.only_as_asked |= id == ATTRIBUTE_PROGRAMMATIC_EVENT ||
                               id == ATTRIBUTE_COMPLETION_EVENT || id > ATTRIBUTE_LAST;
    }
    return check_and_launch(call, &asked);
}
