// The driver's launches, and questions about kernels and streams.
#include "cuda/common/api.h"
#include "cuda/driver/driver.h"

Status driver_launch_kernel_ex(const DriverConfig *config, const void *function, void **arguments,
                               void **extra) {
    REQUIRE_POINTER(config);
    LaunchConfig same = {config->grid,   config->block,      config->dynamic_shared,
                         config->stream, config->attributes, config->attribute_count};
    return api_launch_configured(&same, function, arguments, extra);
}

Status driver_func_get_attribute(int *value, u32 attribute, const void *function) {
    FunctionAttributes a;
    TRY(api_func_get_attributes(&a, function));
    const int values[] = {
        a.max_threads,        (int)a.shared_bytes, (int)a.constant_bytes, (int)a.local_bytes,
        a.registers,          a.ptx_version,       a.binary_version,      a.cache_mode,
        a.max_dynamic_shared, a.carveout,          a.needs_cluster,       a.cluster[0],
        a.cluster[1],         a.cluster[2],        a.large_clusters,      a.cluster_policy};
    // A program may ask for an attribute of a newer driver, to learn whether this one has it.
    if (attribute >= COUNT_OF(values)) return call_fail(STATUS_INVALID_VALUE);
    GIVE(value, values[attribute]);
}

Status driver_kernel_get_attribute(int *value, u32 attribute, const void *kernel, int device) {
    TRY(device_check(device));
    Context *context = context_current();
    context_set_current(device_at(device)->primary);
    Status status = driver_func_get_attribute(value, attribute, kernel);
    context_set_current(context);
    return status;
}

Status driver_func_get_module(Library **module, const Function *function) {
    TRY(handle_check(function, HANDLE_FUNCTION));
    GIVE(module, function->library);
}

// Of the sizes that keep the most threads resident, the largest.
Status driver_occupancy_best_block_size(int *grid, int *block, const void *function,
                                        SharedBytesOfBlock *shared_for, size_t dynamic_shared,
                                        int limit) {
    FunctionAttributes attributes;
    REQUIRE(grid && block, "it has nowhere to put its results");
    TRY(api_func_get_attributes(&attributes, function));
    limit = limit > 0 ? MIN(limit, attributes.max_threads) : attributes.max_threads;
    int best = *grid = *block = 0;
    for (int threads = limit, blocks; threads > 0; threads = (threads - 1) / 32 * 32) {
        TRY(api_occupancy_blocks(&blocks, function, threads,
                                 shared_for ? shared_for(threads) : dynamic_shared));
        if (blocks * threads <= best) continue;
        best = blocks * threads;
        *grid = blocks * (int)profile_current()->multiprocessors;
        *block = threads;
    }
    return STATUS_OK;
}

Status driver_stream_get_context(Stream *stream, Context **context) {
    TRY(stream_find(&stream));
    bool current = context_current() && stream->handle.device == device_current_index();
    GIVE(context, current ? context_current() : device_at(stream->handle.device)->primary);
}

// A node runs on the device that is current when it is added.
Status driver_check_node_context(const Context *context) {
    if (!context) return STATUS_OK;
    TRY(handle_check(context, HANDLE_CONTEXT));
    if (context->handle.device == device_current_index()) return STATUS_OK;
    return call_unsupported("a graph's node for another device than the current one");
}

Status work_of_driver_kernel(const DriverKernelNode *kernel, Work *work) {
    REQUIRE_POINTER(kernel);
    KernelNode launch = kernel->launch;
    if (!launch.function) {
        TRY(driver_check_node_context(kernel->context));
        launch.function = kernel->kernel;
    }
    return work_of_kernel(&launch, work);
}

Status driver_kernel_node_get_params(Node *node, DriverKernelNode *result) {
    KernelNode launch;
    TRY(api_graph_kernel_node_get_params(node, &launch));
    launch.function = node->work.launch.function;
    GIVE(result, (DriverKernelNode){.launch = launch});
}

Status driver_kernel_node_get_attribute(const Node *node, u32 id, AttributeValue *value) {
    NodeType type;
    TRY(api_graph_node_get_type(node, &type));
    REQUIRE(type == NODE_KERNEL, "the node is not a kernel's");
    const LaunchShape *shape = &node->work.launch.shape;
    const u32 *cluster = shape->cluster;
    if (id == ATTRIBUTE_COOPERATIVE) GIVE(value, (AttributeValue){.sizes = {shape->cooperative}});
    if (id != ATTRIBUTE_CLUSTER) return call_unsupported("reading attribute %u of a node", id);
    GIVE(value, ((AttributeValue){.sizes = {cluster[0], cluster[1], cluster[2]}}));
}

// A kernel and a copy have other layouts than the runtime's.
Status work_of_driver_node(AnyNode *any, Work *work) {
    REQUIRE_POINTER(any);
    if (any->type == NODE_KERNEL) return work_of_driver_kernel((void *)&any->kernel, work);
    if (any->type == NODE_COPY) return work_of_driver_3d((void *)&any->copy.copy, work);
    return work_of_any(any, work);
}
