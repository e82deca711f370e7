// Launches, and what can be asked or set about a kernel.
#include "cuda/common/api.h"

#include <string.h>

Status api_launch_configured(const LaunchConfig *config, const void *function, void **arguments,
                             void **extra) {
    REQUIRE_POINTER(config);
    LaunchShape shape = shape_of(config->grid, config->block, config->dynamic_shared);
    Status status = attributes_apply(function, &shape, config->attributes, config->attribute_count);
    if (!status) return launch_submit(function, &shape, arguments, extra, config->stream);
    // The ledger must know that a launch never ran.
    Work work;
    if (launch_prepare(function, &shape, arguments, extra, &work)) return call_fail(status);
    launch_refuse(&work);
    work_free(&work);
    return status;
}

Status api_get_kernel(Function **kernel, const void *stub) {
    REQUIRE_POINTER(kernel);
    return function_find(stub, kernel);
}

Status api_func_get_name(const char **name, const void *pointer) {
    Function *function;
    TRY(function_find(pointer, &function));
    GIVE(name, function->name);
}

Status api_func_get_param_info(const void *pointer, size_t index, size_t *offset, size_t *size) {
    Function *function;
    Kernel *kernel;
    TRY(function_find(pointer, &function));
    TRY(function_kernel(function, &kernel));
    // Asking until it fails is the only way to count them.
    if (index >= kernel->function->param_count) return call_fail(STATUS_INVALID_VALUE);
    if (size) *size = kernel->function->params[index]->size;
    GIVE(offset, kernel->param_offsets[index]);
}

Status function_limits(const void *pointer, Function **function, KernelLimits *limits) {
    TRY(function_find(pointer, function));
    return launch_limits(*function, limits);
}

Status api_func_get_attributes(FunctionAttributes *attributes, const void *pointer) {
    Function *function;
    KernelLimits limits;
    Kernel *kernel;
    REQUIRE_POINTER(attributes);
    TRY(function_limits(pointer, &function, &limits));
    TRY(function_kernel(function, &kernel));
    const FunctionSettings *chosen = &function->settings[device_current_index()];
    FunctionAttributes all = {
        .shared_bytes = limits.static_shared,
        .local_bytes = kernel->local_bytes,
        .max_threads = (int)limits.max_threads,
        .registers = (int)limits.registers,
        .ptx_version = (int)kernel->function->module->target,
        .binary_version = (int)profile_current()->arch,
        .max_dynamic_shared = (int)limits.max_dynamic_shared,
        .carveout = chosen->has_carveout ? chosen->carveout : -1,
        .needs_cluster = kernel->function->explicit_cluster,
        .cluster = {(int)limits.cluster[0], (int)limits.cluster[1], (int)limits.cluster[2]},
        .cluster_policy = (int)chosen->cluster_policy,
        .large_clusters = chosen->large_clusters};
    memcpy(attributes, &all,
           call_runtime_version() < 12 ? offsetof(FunctionAttributes, needs_cluster) : sizeof all);
    return STATUS_OK;
}

static Status set_dynamic_shared(FunctionSettings *chosen, const KernelLimits *limits, int value) {
    REQUIRE(value >= 0, "%d bytes of shared memory is a negative size", value);
    // A program may try for more than this GPU has, and fall back.
    if (limits->static_shared + (u32)value > profile_block_shared(profile_current()))
        return call_fail(STATUS_INVALID_VALUE);
    chosen->has_dynamic_shared = true;
    chosen->max_dynamic_shared = (u32)value;
    return STATUS_OK;
}

Status api_func_set_attribute(const void *pointer, int attribute, int value) {
    enum { DYNAMIC_SHARED = 8, CARVEOUT, CLUSTER_X = 11, LARGE_CLUSTERS = 14, CLUSTER_POLICY };
    Function *function;
    KernelLimits limits;
    TRY(function_limits(pointer, &function, &limits));
    FunctionSettings *chosen = &function->settings[device_current_index()];
    // This is from a later CUDA. Triton sets it to learn whether the driver has it.
    enum { SHARED_MEMORY_MODE = 17 };
    if (attribute == SHARED_MEMORY_MODE) return call_fail(STATUS_INVALID_VALUE);
    TRY(option_check(OPTIONS_FUNCTION_ATTRIBUTES, (u32)attribute));
    switch (attribute) {
    case DYNAMIC_SHARED: return set_dynamic_shared(chosen, &limits, value);
    case CARVEOUT:
        REQUIRE(value >= -1 && value <= 100, "the carveout is %d, and must be a percentage or -1",
                value);
        chosen->has_carveout = true;
        chosen->carveout = value;
        break;
    case LARGE_CLUSTERS: chosen->large_clusters = value; break;
    case CLUSTER_POLICY:
        TRY(attribute_check_cluster_policy((u32)value));
        chosen->cluster_policy = (u32)value;
        break;
    default:
        for (int i = 0; i < 3; i++) chosen->cluster[i] = MAX(chosen->cluster[i], 1);
        chosen->cluster[attribute - CLUSTER_X] = (u32)value;
    }
    return STATUS_OK;
}

Status api_kernel_set_attribute_for_device(const void *kernel, int attribute, int value,
                                           int device) {
    TRY(device_check(device));
    Context *context = context_current();
    context_set_current(device_at(device)->primary);
    Status status = api_func_set_attribute(kernel, attribute, value);
    context_set_current(context);
    return status;
}

Status api_func_set_hint(const void *pointer, OptionSet set, u32 value) {
    Function *function;
    TRY(function_find(pointer, &function));
    return option_check(set, value);
}

Status api_occupancy_blocks(int *blocks, const void *pointer, int threads, size_t dynamic_shared) {
    Function *function;
    KernelLimits limits;
    TRY(function_limits(pointer, &function, &limits));
    REQUIRE(threads > 0, "a block of %d threads is too small", threads);
    GIVE(blocks, (int)launch_occupancy(&limits, (u32)threads, dynamic_shared).blocks);
}

Status api_occupancy_dynamic_shared(size_t *bytes, const void *pointer, int blocks, int threads) {
    enum { GRANULE = 128 };
    Function *function;
    KernelLimits limits;
    TRY(function_limits(pointer, &function, &limits));
    REQUIRE(blocks > 0 && threads > 0, "the numbers of blocks and threads must be positive");
    u32 share = profile_current()->shared_bytes / (u32)blocks / GRANULE * GRANULE;
    GIVE(bytes, MIN(share - MIN(share, limits.static_shared), limits.max_dynamic_shared));
}

Status api_occupancy_best_cluster_size(int *size, const void *pointer) {
    Function *function;
    KernelLimits limits;
    TRY(function_limits(pointer, &function, &limits));
    u32 most = profile_current()->max_cluster;
    if (!function->settings[device_current_index()].large_clusters)
        most = MIN(most, LIMIT_PORTABLE_CLUSTER);
    GIVE(size, (int)(limits.cluster[0] ? limits.cluster[0] * limits.cluster[1] * limits.cluster[2]
                                       : most));
}

Status api_occupancy_max_active_clusters(int *clusters, const void *pointer,
                                         const LaunchConfig *config) {
    Function *function;
    KernelLimits limits;
    TRY(function_limits(pointer, &function, &limits));
    REQUIRE_POINTER(config);
    LaunchShape shape = shape_of(config->grid, config->block, config->dynamic_shared);
    TRY(attributes_apply(pointer, &shape, config->attributes, config->attribute_count));
    const u32 *cluster = shape.cluster[0] ? shape.cluster : limits.cluster;
    u32 size = cluster[0] * cluster[1] * cluster[2],
        threads = shape.block[0] * shape.block[1] * shape.block[2];
    REQUIRE(size && threads, "the size of the cluster or of the block is not given");
    GIVE(clusters, (int)(launch_occupancy(&limits, threads, shape.dynamic_shared).blocks *
                         profile_current()->multiprocessors / size));
}
