// On the GPU engine the program's calls go to NVIDIA's driver. Some are intercepted on the way, and
// also given to the model: warpgrind's own driver, which moves no data here, but keeps the records
// and makes the findings. The on_gpu column of table/driver.def names a function below for each.
// Until they are translated, the handles among a call's parameters are NVIDIA's.
#pragma once
#include "cuda/common/api.h"
#include "engine/gpu/batch/nvidia.h"

typedef struct InterceptedCall InterceptedCall;

struct InterceptedCall {
    const char *name; // without its version
    bool per_thread;
    GpuStream *stream; // if it has such a parameter, else NULL. A default stream is named outright
    GpuEvent *event;   // likewise
    // For call_nvidia and call_model.
    void *function;
    const void *arguments;
    Status (*to_nvidia)(const InterceptedCall *call), (*to_model)(const InterceptedCall *call);
};

// These make the call with the present values of its parameters. The second needs WITH_MODEL, and
// translates streams and events.
static inline Status call_nvidia(const InterceptedCall *call) { return call->to_nvidia(call); }
static inline Status call_model(const InterceptedCall *call) { return call->to_model(call); }

// Until the end of the scope: holds the API lock, and puts the model on the thread's device.
Status model_begin(const InterceptedCall *call);
#define WITH_MODEL(call) CALL_SCOPE(model_begin(call))

// entry.c. For each row of the table, intercepted_NAME is the call as the program would make it.
#define DRIVER(name, version, form, needs, order, parameters, on_cpu, on_gpu)                      \
    Status intercepted_##name PARAMETERS parameters;
#define DRIVER_NAME(name, version, form)
#include "cuda/table/driver.def"
#undef DRIVER
#undef DRIVER_NAME
Status intercept_get_address(const InterceptedCall *call, const char *name, void **address,
                             int version, u64 flags);

// streams.c
bool stream_is_capturing(GpuStream *stream); // false for NULL
// The model's objects for NVIDIA's, made if need be. They need WITH_MODEL.
Stream *model_stream(const void *stream);
Event *model_event(const void *event);
// While this is set, every stream of this thread's calls is that one to the model.
void model_stream_override(Stream *stream);
Status intercept_mirror(const InterceptedCall *call); // NVIDIA's driver, and then the model
Status intercept_wait(const InterceptedCall *call);   // the model only if the work is done
Status intercept_unknown_order(const InterceptedCall *call);
Status intercept_create_stream(const InterceptedCall *call, Stream **stream);
Status intercept_create_event(const InterceptedCall *call, Event **event);
Status intercept_destroy(const InterceptedCall *call);
Status intercept_begin_capture(const InterceptedCall *call);

// memory.c
void model_use_gpu_memory(void);
// `size` points at the call's own parameter.
Status intercept_allocate(const InterceptedCall *call, u64 *result, size_t *size, bool on_device);
Status intercept_free(const InterceptedCall *call, u64 address);
Status intercept_unmap(const InterceptedCall *call, u64 address, size_t size);
Status intercept_end_context(const InterceptedCall *call, bool is_reset);
Status intercept_copy_2d(const InterceptedCall *call, const DriverCopy2D *copy);
Status intercept_copy_3d(const InterceptedCall *call, const DriverCopy3D *copy);
Status intercept_unchecked_write(const InterceptedCall *call); // all memory then counts as written
Status intercept_get_global(const InterceptedCall *call, void *owner, const char *name,
                            bool in_library);

// code.c
const GpuKernel *kernel_of_handle(const GpuFunction *handle); // NULL if unknown
bool kernel_has_ptx(const GpuKernel *kernel);
// In the module of the kernel that was last looked up; 0 if it has no such variable.
u64 kernel_variable_address(const char *name);
Status intercept_load(const InterceptedCall *call, Library **result, const void *image,
                      const char *path, bool is_library);
Status intercept_unload(const InterceptedCall *call, const Library *owner);
Status intercept_get_module(const InterceptedCall *call, Library **module, const Library *library);
Status intercept_get_kernel(const InterceptedCall *call, Function **result, const Library *owner,
                            const char *name, bool is_kernel);
Status intercept_get_function(const InterceptedCall *call, Function **result, const void *kernel);
Status intercept_link_data(const InterceptedCall *call, const Linker *link, const void *data,
                           size_t size);
Status intercept_link_file(const InterceptedCall *call, const Linker *link, const char *path);
Status intercept_link_complete(const InterceptedCall *call, const Linker *link, void **cubin,
                               const size_t *size);

// launch.c
Status intercept_launch(const InterceptedCall *call, const void *function, Dim3 grid, Dim3 block,
                        u32 dynamic_shared, bool cooperative, void **arguments, void **extra);
Status intercept_launch_configured(const InterceptedCall *call, const DriverConfig *config,
                                   const void *function, void **arguments, void **extra);

// graph.c
Status intercept_instantiate(const InterceptedCall *call, Graph **executable, Graph *graph);
Status intercept_change_graph(const InterceptedCall *call, const Graph *executable);
Status intercept_launch_graph(const InterceptedCall *call, const Graph *executable);

// The stream that a call's handle stands for.
static inline GpuStream *stream_named(const InterceptedCall *call, const void *stream) {
    if (stream) return (GpuStream *)stream;
    return call->per_thread ? GPU_STREAM_PER_THREAD : GPU_STREAM_LEGACY;
}
