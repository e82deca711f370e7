// The work behind the calls of the runtime and of the driver, whose statuses and handles are the
// same. A function that is named after a call takes that call's parameters. All run under the API
// lock, check their arguments, and report misuse.
#pragma once
#include "check/access/lifetime.h"
#include "cuda/common/options.h"
#include "cuda/table/row.h"
#include "device/launch.h"

#include <string.h>

#define DIM3(x, y, z) ((Dim3){{x, y, z}})

// For the rows of the table. `make` is a call of a work_of_ function, which fills in `work`.
#define WITH_WORK(make, use)                                                                       \
    ({                                                                                             \
        Work work[1];                                                                              \
        (make) ?: (use);                                                                           \
    })
#define TRANSFER(stream, make) WITH_WORK(make, transfer_submit(work, stream, order == IN_STREAM))
#define ADD_NODE(node, graph, dependencies, count, make)                                           \
    WITH_WORK(make, api_add_node(node, graph, dependencies, count, work))
#define SET_NODE(node, make) WITH_WORK(make, api_set_node(node, work))

// conditional.c
Status api_graph_conditional_handle_create(u64 *handle, Graph *graph, u32 value, u32 flags);
Status graph_add_conditional(Node **node, Graph *graph, Node *const *dependencies, size_t count,
                             ConditionalNode *wanted);
Status graph_check_runnable(Graph *graph);

// sharing.c
Status api_ipc_get_mem_handle(IpcHandle *handle, u64 address);
Status api_ipc_open_mem_handle(u64 *address, IpcHandle handle, u32 flags);
Status api_ipc_close_mem_handle(u64 address);
Status api_ipc_get_event_handle(IpcHandle *handle, Event *event);
Status api_ipc_open_event_handle(Event **event, IpcHandle handle);
Status api_mem_pool_export(int *descriptor, Pool *pool, u32 type, u64 flags);
Status api_mem_pool_import(Pool **pool, u64 descriptor, u32 type, u64 flags);
Status api_mem_pool_export_pointer(IpcHandle *handle, u64 address);
Status api_mem_pool_import_pointer(u64 *address, Pool *pool, const IpcHandle *handle);
// For a call that exports or imports a descriptor. `offered` has the types that the object allows.
Status sharing_check_type(u32 type, u32 offered, u64 flags);
void sharing_announce(void); // on an import: notes what goes unchecked

// array.c
Status api_malloc_3d_array(Array **result, const ChannelFormat *format, Extent extent, u32 flags);
Status api_free_array(Array *array);
Status api_array_get_info(ChannelFormat *format, Extent *extent, u32 *flags, const Array *array);
Status api_get_channel_desc(ChannelFormat *format, const Array *array);
Status api_free_mipmapped_array(Mipmap *mipmap);
Status api_malloc_mipmapped_array(Mipmap **result, const ChannelFormat *format, Extent extent,
                                  u32 levels, u32 flags);
Status api_get_mipmapped_array_level(Array **array, const Mipmap *mipmap, u32 level);

// attributes.c
// cudaLaunchAttributeID.
enum {
    ATTRIBUTE_NONE,
    ATTRIBUTE_WINDOW,
    ATTRIBUTE_COOPERATIVE,
    ATTRIBUTE_WAIT_POLICY,
    ATTRIBUTE_CLUSTER,
    ATTRIBUTE_CLUSTER_POLICY,
    ATTRIBUTE_EARLY_START,
    ATTRIBUTE_PROGRAMMATIC_EVENT,
    ATTRIBUTE_PRIORITY,
    ATTRIBUTE_DOMAIN_MAP,
    ATTRIBUTE_DOMAIN,
    ATTRIBUTE_PREFERRED_CLUSTER,
    ATTRIBUTE_COMPLETION_EVENT,
    ATTRIBUTE_CARVEOUT = 14,
    ATTRIBUTE_NVLINK = 16,
    ATTRIBUTE_LAST = ATTRIBUTE_NVLINK,
};
enum { LARGEST_ACCESS_WINDOW = 1 << 27 };
void attribute_apply(LaunchShape *shape, u32 id, const AttributeValue *value); // checks nothing
Status attributes_apply(const void *function, LaunchShape *shape, const LaunchAttribute *attributes,
                        u32 count);
Status attribute_set_on_launch(Work *launch, u32 id, const AttributeValue *value); // of a node
Status attribute_check_cluster_policy(u32 policy);
Status api_stream_set_attribute(Stream *stream, u32 id, const AttributeValue *value);
Status api_stream_get_attribute(Stream *stream, u32 id, AttributeValue *value);
Status api_stream_copy_attributes(Stream *to, Stream *from);

// capture.c
Status api_stream_begin_capture(Stream *stream, CaptureMode mode);
Status api_stream_begin_capture_to_graph(Stream *stream, Graph *graph, Node *const *dependencies,
                                         const EdgeData *edges, size_t count, CaptureMode mode);
Status api_stream_end_capture(Stream *stream, Graph **graph);
Status api_thread_exchange_stream_capture_mode(CaptureMode *mode);
Status api_stream_is_capturing(Stream *stream, int *status);
Status api_stream_get_capture_info_v3(Stream *stream, int *status, u64 *id, Graph **graph,
                                      Node ***frontier, const EdgeData **edges, size_t *count);
Status api_stream_get_capture_info_v2(Stream *stream, int *status, u64 *id, Graph **graph,
                                      Node ***frontier, size_t *count);
Status api_stream_get_capture_info(Stream *stream, int *status, u64 *id, Graph **graph,
                                   Node ***frontier, const EdgeData **edges, size_t *count);
Status api_stream_update_capture_dependencies_v2(Stream *stream, Node *const *nodes,
                                                 const EdgeData *edges, size_t count, u32 replace);
Status api_stream_update_capture_dependencies(Stream *stream, Node *const *nodes,
                                              const EdgeData *edges, size_t count, u32 replace);

// copy.c. With `in_bytes`, positions and widths in an array count bytes rather than elements.
Status work_of_copy(u64 to, u64 from, u64 size, CopyDirection direction, Work *work);
Status work_of_symbol_copy(const void *symbol, u64 other, u64 size, u64 offset,
                           CopyDirection direction, bool to_symbol, Work *work);
Status work_of_copy_3d(const Copy3D *copy, bool in_bytes, Work *work);
void check_fill_byte(u32 value); // warns of a value that a memset would cut short
Status work_of_fill(Pitched to, u32 pattern, u32 pattern_bytes, Extent extent, Work *work);
Status transfer_submit(Work *work, Stream *stream, bool asynchronous);
CopySide side_in_memory(const void *pointer, size_t pitch);
CopySide side_in_array(Array *array, size_t x, size_t y);
Status work_of_rows(CopySide to, CopySide from, size_t width, size_t height,
                    CopyDirection direction, Work *work);
Status work_of_peer_copy(u64 to, int to_device, u64 from, int from_device, size_t size, Work *work);
Status work_of_peer_copy_3d(const PeerCopy3D *copy, Work *work);
Status work_of_flat_copy(Array *array, size_t x, size_t y, u64 other, size_t size,
                         CopyDirection direction, bool to_array, Work *work);

// device.c
Status api_driver_get_version(int *version);
Status api_runtime_get_version(int *version);
Status api_get_device_count(int *count);
Status api_get_device(int *device);
Status api_choose_device(int *device, const void *properties);
Status api_set_device(int device);
Status api_init_device(int device, u32 device_flags, u32 flags);
Status device_check_flags(u32 flags);
u32 context_flags(void); // of the current one
Status api_set_device_flags(int device, u32 flags);
Status api_get_device_flags(u32 *flags);
Status api_device_synchronize(void);
Status api_device_reset(void);
Status api_device_get_limit(size_t *value, u32 limit);
Status api_device_set_limit(u32 limit, size_t value);
Status api_device_get_cache_config(u32 *config);
Status api_device_set_cache_config(u32 config);
Status api_device_get_shared_mem_config(u32 *config);
Status api_device_get_stream_priority_range(int *least, int *greatest);
Status api_device_can_access_peer(int *can, int device, int peer);
Status api_device_get_peer_attribute(int *value, int attribute, int device, int peer);
Status api_device_enable_peer_access(int peer, u32 flags);
Status api_device_disable_peer_access(int peer);

// graph.c
// That the graph is one, and that the nodes are its own.
Status graph_check_members(const Graph *graph, Node *const *nodes, size_t count);
// The executable's own copy of a node of the graph that it was made from.
Status executable_find_node(const Graph *executable, const Node *node, Node **copy);
bool edge_is_full(const EdgeData *edge);
Status edge_apply(const EdgeData *edge, const Node *from, Work *to);
Status api_destroy_graph(Graph *graph, HandleKind kind);
Status api_graph_create(Graph **graph, u32 flags);
Status api_graph_clone(Graph **clone, const Graph *graph);
Status api_graph_node_find_in_clone(Node **copy, const Node *node, const Graph *clone);
Status api_graph_destroy_node(Node *node);
Status api_graph_get_nodes(const Graph *graph, Node **list, size_t *count);
Status api_graph_get_root_nodes(const Graph *graph, Node **list, size_t *count);
Status api_graph_node_get_dependencies(const Node *node, Node **list, EdgeData *data,
                                       size_t *count);
Status api_graph_node_get_dependent_nodes(const Node *node, Node **list, EdgeData *data,
                                          size_t *count);
Status api_graph_get_edges(const Graph *graph, Node **from, Node **to, EdgeData *data,
                           size_t *last);
Status api_graph_add_dependencies(Graph *graph, Node *const *from, Node *const *to,
                                  const EdgeData *data, size_t count);
Status api_graph_remove_dependencies(Graph *graph, Node *const *from, Node *const *to,
                                     const EdgeData *data, size_t count);
Status api_graph_instantiate_with_flags(Graph **executable, Graph *graph, u64 flags);
Status api_graph_instantiate(Graph **executable, Graph *graph, u64 flags);
Status api_graph_instantiate_with_params(Graph **executable, Graph *graph, Instantiation *how);
Status api_graph_exec_get_flags(const Graph *executable, u64 *flags);
Status api_graph_upload(const Graph *executable, Stream *stream);
Status api_graph_launch(Graph *executable, Stream *stream);
Status api_graph_exec_update(Graph *executable, Graph *graph, UpdateInfo *info);
Status api_user_object_create(UserObject **object, void *data, HostFunction *destroy,
                              u32 references, u32 flags);
Status api_user_object_retain(UserObject *object, u32 count);
Status api_user_object_release(UserObject *object, u32 count);
Status api_graph_retain_user_object(Graph *graph, UserObject *object, u32 count, u32 move);
Status api_graph_release_user_object(Graph *graph, UserObject *object, u32 count);

// launch.c
static inline LaunchShape shape_of(Dim3 grid, Dim3 block, u64 dynamic_shared) {
    LaunchShape shape = {.dynamic_shared = dynamic_shared};
    memcpy(shape.grid, grid.sizes, sizeof shape.grid);
    memcpy(shape.block, block.sizes, sizeof shape.block);
    return shape;
}

// Inline, since each frame adds to the cost of capturing a launch's stack.
ALWAYS_INLINE Status api_launch(const void *function, Dim3 grid, Dim3 block, size_t dynamic_shared,
                                bool cooperative, void **arguments, void **extra, Stream *stream) {
    LaunchShape shape = shape_of(grid, block, dynamic_shared);
    shape.cooperative = cooperative;
    return launch_submit(function, &shape, arguments, extra, stream);
}

Status api_launch_configured(const LaunchConfig *config, const void *function, void **arguments,
                             void **extra);
// `pointer` is as for function_find.
Status function_limits(const void *pointer, Function **function, KernelLimits *limits);
Status api_get_kernel(Function **kernel, const void *stub);
Status api_func_get_name(const char **name, const void *pointer);
Status api_func_get_param_info(const void *pointer, size_t index, size_t *offset, size_t *size);
Status api_func_get_attributes(FunctionAttributes *attributes, const void *pointer);
Status api_func_set_attribute(const void *pointer, int attribute, int value);
Status api_kernel_set_attribute_for_device(const void *kernel, int attribute, int value,
                                           int device);
Status api_func_set_hint(const void *pointer, OptionSet set, u32 value);
Status api_occupancy_blocks(int *blocks, const void *pointer, int threads, size_t dynamic_shared);
Status api_occupancy_dynamic_shared(size_t *bytes, const void *pointer, int blocks, int threads);
Status api_occupancy_best_cluster_size(int *size, const void *pointer);
Status api_occupancy_max_active_clusters(int *clusters, const void *pointer,
                                         const LaunchConfig *config);

// logs.c
Status api_logs_current(u32 *position, u32 flags);
Status api_logs_dump_to_file(const char *path, u32 flags);
Status api_logs_dump_to_memory(char *buffer, size_t *size, u32 flags);
Status api_logs_register_callback(LogCallback *function, Handle **callback);
Status api_logs_unregister_callback(Handle *callback);

// lookup.c
// The form of a driver's call that cuGetProcAddress would give, or NULL.
const char *lookup_symbol(const char *name, int version, u64 flags);
Status lookup_address(const char *name, void **address, int version, u64 flags,
                      LookupResult *result);
Status api_get_driver_entry_point_by_version(const char *name, void **address, u32 version,
                                             u64 flags, LookupResult *result);

// memory.c
Status api_malloc(u64 *result, size_t size);
Status api_malloc_pitch(u64 *result, size_t *pitch, size_t width, size_t height);
Status api_malloc_3d(PitchedPointer *result, Extent extent);
Status api_malloc_managed(u64 *result, size_t size, u32 flags);
Status api_host_alloc(u64 *result, size_t size, u32 flags);
Status api_free(u64 address);
Allocation *allocation_at(u64 address); // the live one that holds it, or NULL
Status api_host_register(u64 address, size_t size, u32 flags);
Status api_host_unregister(u64 address);
MemoryType memory_type_of(const Allocation *allocation);
Status api_host_get_device_pointer(u64 *result, u64 address, u32 flags);
Status api_host_get_flags(u32 *flags, u64 address);
Status api_pointer_get_attributes(PointerAttributes *attributes, u64 address);
Status api_mem_get_info(size_t *free_bytes, size_t *total);
Status api_mem_prefetch_async_v2(u64 address, size_t size, MemoryLocation where, u32 flags,
                                 Stream *stream);
Status api_mem_prefetch_async(u64 address, size_t size, MemoryLocation where, u64 fourth,
                              Stream *stream);
Status api_mem_advise_v2(u64 address, size_t size, int advice, MemoryLocation where);
Status api_mem_advise(u64 address, size_t size, int advice, MemoryLocation where);
Status api_stream_attach_mem_async(Stream *stream, u64 address, size_t size, u32 flags);
Status api_get_symbol_address(u64 *address, const void *symbol);
Status api_get_symbol_size(size_t *size, const void *symbol);

// module.c
// One of `image` and `path` is set.
Status api_load_library(Library **result, const void *image, const char *path);
Status jit_take_options(u32 count, const u32 *options, void **values); // leaves its logs empty
Status library_check_options(u32 count, const u32 *options);
Status api_load_module(Library **result, const void *image, const char *path);
Status api_module_load_data_ex(Library **result, const void *image, u32 count, const u32 *options,
                               void **values);
Status api_unload_library(Library *library);
Status api_unload_module(Library *module);
Status api_get_function(Function **function, Library *library, const char *name);
Status api_get_global(u64 *address, size_t *size, Library *library, const char *name);
Status api_count_functions(u32 *count, Library *library);
Status api_list_functions(Function **functions, u32 room, Library *library);
Status api_library_get_module(Library **module, Library *library);
Status api_module_get_loading_mode(int *mode);
Status api_link_create(u32 count, const u32 *options, void **values, Linker **link);
Status api_link_add_data(Linker *link, u32 type, const void *data, size_t size);
Status api_link_add_file(Linker *link, u32 type, const char *path);
Status api_link_complete(Linker *link, void **cubin, size_t *size);
Status api_link_destroy(Linker *link);

// node.c
Status work_of_kernel(const KernelNode *kernel, Work *work);
Status work_of_fill_node(const FillNode *fill, Work *work);
Status work_of_host(const HostNode *host, Work *work);
Status work_of_event(WorkKind kind, Event *event, Work *work);
Status work_of_child(Graph *child, Work *work);
Status work_of_allocation(AllocationNode *allocation, Work *work);
Status work_of_address(WorkKind kind, u64 address, Work *work);
Status work_of_any(AnyNode *any, Work *work);
// These two free the work.
Status api_add_node(Node **node, Graph *graph, Node *const *dependencies, size_t count, Work *work);
Status api_set_node(Node *node, Work *work);
Status graph_add_any(Node **node, Graph *graph, Node *const *dependencies, const EdgeData *edges,
                     size_t count, AnyNode *any, Status (*work_of)(AnyNode *any, Work *work));
Status api_graph_add_node(Node **node, Graph *graph, Node *const *dependencies,
                          const EdgeData *edges, size_t count, AnyNode *any);
Status api_graph_node_get_type(const Node *node, NodeType *type);
Status api_graph_kernel_node_get_params(Node *node, KernelNode *result);
Status api_graph_memcpy_node_get_params(const Node *node, Copy3D *result);
Status api_graph_memset_node_get_params(const Node *node, FillNode *result);
Status api_graph_host_node_get_params(const Node *node, HostNode *result);
Status api_graph_child_graph_node_get_graph(const Node *node, Graph **result);
Status api_graph_event_record_node_get_event(const Node *node, Event **result);
Status api_graph_event_wait_node_get_event(const Node *node, Event **result);
Status api_graph_mem_alloc_node_get_params(const Node *node, AllocationNode *result);
Status api_graph_mem_free_node_get_params(const Node *node, u64 *result);
Status api_graph_kernel_node_set_attribute(Node *node, u32 id, const AttributeValue *value);
Status api_graph_node_set_enabled(Graph *executable, Node *node, u32 enabled);
Status api_graph_node_get_enabled(Graph *executable, Node *node, u32 *enabled);

// pool.c
Status api_malloc_from_pool_async(u64 *result, size_t size, Pool *pool, Stream *stream);
Status api_malloc_async(u64 *result, size_t size, Stream *stream);
Status api_free_async(u64 address, Stream *stream);
Status api_device_get_default_mem_pool(Pool **pool, int device);
Status api_device_get_mem_pool(Pool **pool, int device);
Status api_device_set_mem_pool(int device, Pool *pool);
Status api_mem_pool_create(Pool **pool, const PoolProperties *properties);
Status api_mem_pool_destroy(Pool *pool);
Status api_mem_pool_get_attribute(Pool *pool, u32 attribute, void *value);
Status api_mem_pool_set_attribute(Pool *pool, u32 attribute, const void *value);
Status api_mem_pool_set_access(Pool *pool, const AccessGrant *grants, size_t count);
Status api_mem_pool_get_access(u32 *flags, Pool *pool, const MemoryLocation *location);
Status api_device_get_graph_mem_attribute(int device, u32 attribute, u64 *value);
Status api_device_set_graph_mem_attribute(int device, u32 attribute, const u64 *value);

// properties.c
Status api_device_get_attribute(int *value, int attribute, int device);
void device_uuid(int device, Uuid *uuid);
Status api_get_device_properties(PropertiesHead *properties, int device);
Status api_get_device_properties_v2(PropertiesHead *properties, int device);
Status api_device_get_pci_bus_id(char *text, int size, int device);
int device_on_bus(const char *text); // not yet checked to be one
Status api_device_get_by_pci_bus_id(int *device, const char *text);

// stream.c
Status api_stream_create_with_priority(Stream **stream, u32 flags, int priority);
Status api_stream_destroy(Stream *stream);
Status api_stream_get_flags(Stream *stream, u32 *result);
Status api_stream_get_priority(Stream *stream, int *result);
Status api_stream_get_id(Stream *stream, u64 *result);
Status api_stream_get_device(Stream *stream, int *result);
Status api_stream_synchronize(Stream *stream);
Status api_stream_query(Stream *stream);
Status api_event_query(Event *event);
Status api_launch_host_func(Stream *stream, HostFunction *function, void *argument);
Status api_stream_add_callback(Stream *stream, StreamCallback *function, void *argument, u32 flags);
Status api_event_create_with_flags(Event **event, u32 flags);
Status api_event_destroy(Event *event);
Status api_event_record_with_flags(Event *event, Stream *stream, u32 flags);
Status api_stream_wait_event(Stream *stream, Event *event, u32 flags);
Status api_event_synchronize(Event *event);
Status api_event_elapsed_time(float *milliseconds, Event *start, Event *end);

// texture.c
Status api_create_texture_object(u64 *object, const Resource *resource, const Sampling *sampling,
                                 const void *view);
Status api_create_surface_object(u64 *object, const Resource *resource);
Status api_destroy_texture(u64 object);
Status api_get_texture_object_resource_desc(Resource *result, u64 object);
Status api_get_surface_object_resource_desc(Resource *result, u64 object);
Status api_get_texture_object_texture_desc(Sampling *result, u64 object);
