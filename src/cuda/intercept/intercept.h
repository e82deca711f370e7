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
    CallOrder order;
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
#include "cuda/table/row.h"
#undef DRIVER
#undef DRIVER_NAME
Status intercept_get_address(const InterceptedCall *call, const char *name, void **address,
                             int version, u64 flags);

// streams.c. The model's objects for NVIDIA's are made if need be, and need WITH_MODEL.
Stream *model_stream(const void *stream);
Event *model_event(const void *event);
// While this is set, every stream of this thread's calls is that one to the model.
void model_stream_override(Stream *stream);
// The driver may crash on a destroyed handle, so then only the model is called, and fails.
Status refuse_destroyed(const InterceptedCall *call);
Status intercept_create_stream(const InterceptedCall *call, Stream **stream);
Status intercept_create_event(const InterceptedCall *call, Event **event);
Status intercept_destroy(const InterceptedCall *call);

// capture.c
bool stream_is_capturing(GpuStream *stream); // false for NULL
bool any_stream_is_capturing(void);
Status intercept_begin_capture(const InterceptedCall *call, bool makes_graph);
Status intercept_end_capture(const InterceptedCall *call);

// mirror.c: NVIDIA's driver, and then the model.
typedef Status ModelStep(const InterceptedCall *call, const void *context);
Status intercept_mirror_by(const InterceptedCall *call, ModelStep *step, const void *context);
Status intercept_mirror(const InterceptedCall *call);
Status intercept_set_limit(const InterceptedCall *call, u32 limit);
Status intercept_wait(const InterceptedCall *call); // the model only if the work is done
Status intercept_wait_for_context(const InterceptedCall *call, const Context *context);
Status intercept_context_record(const InterceptedCall *call, const Context *context);
Status intercept_context_wait(const InterceptedCall *call, const Context *context);
Status intercept_unknown_order(const InterceptedCall *call);
void model_orders_all(void); // as if the host had waited for every device

// beside_residents.c: these bracket each call that is not AT_ONCE.
void call_meets_residents(const InterceptedCall *call);
void call_leaves_residents(const InterceptedCall *call);

// host_function.c
Status intercept_host_function(const InterceptedCall *call);
void host_functions_release(void); // the program is about to wait
bool host_functions_were_queued(void);

// memory.c. `size`, `height` and `address` point at the call's own parameters.
void model_use_gpu_memory(void);
Status intercept_allocate(const InterceptedCall *call, u64 *result, size_t *size, MemoryKind kind);
Status intercept_allocate_pitched(const InterceptedCall *call, u64 *result, size_t *pitch,
                                  size_t width, size_t *height);
// Tells the model of memory that a stream gets. It needs WITH_MODEL.
Status model_allocate_in_stream(u64 address, u64 size, GpuStream *stream);
Status intercept_free(const InterceptedCall *call, u64 *address);
Status intercept_unmap(const InterceptedCall *call, u64 address, size_t size);
Status intercept_end_context(const InterceptedCall *call, bool is_reset);
Status intercept_get_global(const InterceptedCall *call, void *owner, const char *name,
                            bool in_library);

// quarantine.c: freed memory is held back, so that a stale pointer meets no new owner.
void quarantine_add(u64 address, u64 size, GpuStream *stream); // NULL unless it is freed in one
void quarantine_add_pinned(u64 address, u64 size, void *drivers_address);
void quarantine_empty(void);

// copies.c
Status intercept_copy_2d(const InterceptedCall *call, const DriverCopy2D *copy);
Status intercept_copy_3d(const InterceptedCall *call, const DriverCopy3D *copy, bool between_peers);
Status intercept_array_copy(const InterceptedCall *call, const Array *array);
Status intercept_peer_copy(const InterceptedCall *call, u64 to, u64 from, size_t size);
Status intercept_copy_batch(const InterceptedCall *call, const u64 *to, const u64 *from,
                            const size_t *sizes, size_t count);
Status intercept_write_value(const InterceptedCall *call, u64 address, u64 size);
Status intercept_unchecked_write(const InterceptedCall *call); // all memory then counts as written

// arrays.c. `given` points at the call's own parameter.
Array *model_array(const void *array); // NULL if it does not know it
void model_use_gpu_arrays(void);
void arrays_may_have_changed(void); // by a closed kernel
Status intercept_create_array(const InterceptedCall *call, Array **array);
Status intercept_destroy_array(const InterceptedCall *call, const Array *array);
Status intercept_create_mipmap(const InterceptedCall *call, Mipmap **mipmap);
Status intercept_destroy_mipmap(const InterceptedCall *call, const Mipmap *mipmap);
Status intercept_create_texture(const InterceptedCall *call, u64 *object,
                                const DriverResource **given, const void *view, bool is_surface);
Status intercept_destroy_texture(const InterceptedCall *call, u64 object);

// code.c
const GpuKernel *kernel_of_handle(const GpuFunction *handle); // NULL if unknown
// Before the program can change a variable: reads the addresses of functions from them.
void code_place_functions(GpuModule *owner);
bool kernel_has_ptx(const GpuKernel *kernel);
// In the module of the kernel that was last looked up; 0 if it has no such variable.
u64 kernel_variable_address(const char *name);
Status intercept_load(const InterceptedCall *call, Library **result, const void *image,
                      const char *path, bool is_library);
Status intercept_unload(const InterceptedCall *call, const Library *owner);
Status intercept_get_module(const InterceptedCall *call, Library **module, const Library *library);
Status intercept_get_kernel(const InterceptedCall *call, Function **result, const Library *owner,
                            const char *name, bool is_kernel);
Status intercept_list_kernels(const InterceptedCall *call, Function **functions, u32 room,
                              const Library *owner, bool are_kernels);
Status intercept_get_function(const InterceptedCall *call, Function **result, const void *kernel);
Status intercept_link_data(const InterceptedCall *call, const Linker *link, const void *data,
                           size_t size);
Status intercept_link_file(const InterceptedCall *call, const Linker *link, const char *path);
Status intercept_link_complete(const InterceptedCall *call, const Linker *link, void **cubin,
                               const size_t *size);

// closed.c. `kernel` may be NULL.
Status launch_closed(const InterceptedCall *call, const GpuKernel *kernel,
                     const GpuFunction *handle, GpuStream *stream, void **arguments, void **extra);
Status intercept_old_launch(const InterceptedCall *call, const Function *function);

// operators.c: the PyTorch operator that this thread is in.
const char *operator_name(void); // NULL if there is none
// A closed kernel is given a pointer into the allocation. Returns whether that holds operands.
bool operator_explains(const Allocation *allocation);
void operator_record(GpuStream *stream); // tells the model of those, once the kernel is launched

// launch.c
Status intercept_launch(const InterceptedCall *call, const void *function, Dim3 grid, Dim3 block,
                        u32 dynamic_shared, bool cooperative, void **arguments, void **extra);
Status intercept_launch_configured(const InterceptedCall *call, const DriverConfig *config,
                                   const void *function, void **arguments, void **extra);

// graph.c. `setter` is the driver's call that makes the same change to a node of a plain graph.
Status intercept_instantiate(const InterceptedCall *call, Graph **executable, Graph *graph,
                             u64 flags);
Status intercept_update_graph(const InterceptedCall *call, const Graph *executable,
                              const Graph *graph);
Status intercept_change_node(const InterceptedCall *call, const Graph *executable, const Node *node,
                             const char *setter, const void *value);
Status intercept_change_child(const InterceptedCall *call, const Graph *executable,
                              const Node *node, Graph *child);
Status intercept_enable_node(const InterceptedCall *call, const Graph *executable, const Node *node,
                             bool enabled);
Status intercept_destroy_graph(const InterceptedCall *call, const Graph *executable);

// graph_notes.c
Status intercept_add_node(const InterceptedCall *call, Node **node, Graph *graph);
Status intercept_add_any(const InterceptedCall *call, Node **node, Graph *graph, Node *const *needs,
                         size_t count, AnyNode *any);
Status intercept_create_condition(const InterceptedCall *call, const u64 *handle, Graph *graph,
                                  u32 value, u32 flags);
Status intercept_set_node(const InterceptedCall *call, const Node *node);
Status intercept_forget(const InterceptedCall *call, const Graph *graph,
                        const Node *node); // either

// graph_run.c
void model_use_gpu_graphs(void);
Status intercept_launch_graph(const InterceptedCall *call, const Graph *executable);

// graph_memory.c. The first two are for a stream that is being captured.
Status graph_memory_capture(const InterceptedCall *call, u64 *result, u64 size);
Status graph_memory_capture_free(const InterceptedCall *call, u64 address);
bool graph_memory_owns(u64 address);
void graph_memory_forget(void); // a context is gone
// If the host node stands for an allocation or a free, issues that to the stream and sets `status`.
bool graph_memory_issue(const HostNode *node, GpuStream *stream, bool frees_on_launch,
                        Status *status);
Status intercept_add_allocation(const InterceptedCall *call, Node **node, Graph *graph,
                                Node *const *needs, size_t count, AllocationNode *allocation);
Status intercept_add_free(const InterceptedCall *call, Node **node, Graph *graph,
                          Node *const *needs, size_t count, u64 address);
Status intercept_node_type(const InterceptedCall *call, const Node *node, NodeType *type);
Status intercept_get_allocation(const InterceptedCall *call, const Node *node,
                                AllocationNode *allocation);
Status intercept_get_free(const InterceptedCall *call, const Node *node, u64 *address);

// The stream that a call's handle stands for.
static inline GpuStream *stream_named(const InterceptedCall *call, const void *stream) {
    if (stream) return (GpuStream *)stream;
    return call->per_thread ? GPU_STREAM_PER_THREAD : GPU_STREAM_LEGACY;
}
