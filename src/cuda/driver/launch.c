// The driver's launches, kernels, streams, events and graphs.
#include "cuda/driver/driver.h"
#include "cuda/runtime/runtime.h"

#define SHAPE_PARAMETERS                                                                           \
    u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x, u32 block_y, u32 block_z, u32 dynamic_shared
#define SHAPE                                                                                      \
    shape_of((Dim3){{grid_x, grid_y, grid_z}}, (Dim3){{block_x, block_y, block_z}}, dynamic_shared)

EXPORT Status cuLaunchKernel(const void *function, SHAPE_PARAMETERS, Stream *stream,
                             void **arguments, void **extra) {
    DRIVER_CALL(NEEDS_CONTEXT);
    LaunchShape shape = SHAPE;
    TRY(handle_check(function, HANDLE_FUNCTION));
    return launch_submit(function, &shape, arguments, extra, stream);
}

EXPORT Status cuLaunchCooperativeKernel(const void *function, SHAPE_PARAMETERS, Stream *stream,
                                        void **arguments) {
    DRIVER_CALL(NEEDS_CONTEXT);
    LaunchShape shape = SHAPE;
    shape.cooperative = true;
    return launch_submit(function, &shape, arguments, NULL, stream);
}

typedef struct DriverConfig {
    Dim3 grid, block;
    u32 dynamic_shared;
    Stream *stream;
    const LaunchAttribute *attributes;
    u32 attribute_count;
} DriverConfig;

EXPORT Status cuLaunchKernelEx(const DriverConfig *config, const void *function, void **arguments,
                               void **extra) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE_POINTER(config);
    LaunchShape shape = shape_of(config->grid, config->block, config->dynamic_shared);
    TRY(launch_apply_attributes(&shape, config->attributes, config->attribute_count));
    return launch_submit(function, &shape, arguments, extra, config->stream);
}

EXPORT Status cuFuncGetAttribute(int *value, u32 attribute, const void *function) {
    DRIVER_CALL(NEEDS_INIT);
    FunctionAttributes a;
    TRY(cudaFuncGetAttributes(&a, function));
    const int values[] = {
        a.max_threads,        (int)a.shared_bytes, (int)a.constant_bytes, (int)a.local_bytes,
        a.registers,          a.ptx_version,       a.binary_version,      a.cache_mode,
        a.max_dynamic_shared, a.carveout,          a.needs_cluster,       a.cluster[0],
        a.cluster[1],         a.cluster[2],        a.large_clusters,      a.cluster_policy};
    REQUIRE(attribute < COUNT_OF(values), "%u is no CUfunction_attribute", attribute);
    GIVE(value, values[attribute]);
}

EXPORT Status cuKernelGetAttribute(int *value, u32 attribute, const void *kernel, int device) {
    DRIVER_CALL(NEEDS_INIT);
    TRY(device_check(device));
    Context *context = context_current();
    context_set_current(device_at(device)->primary);
    Status status = cuFuncGetAttribute(value, attribute, kernel);
    context_set_current(context);
    return status;
}

EXPORT Status cuKernelSetAttribute(int attribute, int value, const void *kernel, int device) {
    DRIVER_CALL(NEEDS_INIT);
    return cudaKernelSetAttributeForDevice(kernel, attribute, value, device);
}

EXPORT Status cuFuncGetModule(Library **module, const Function *function) {
    DRIVER_CALL(NEEDS_INIT);
    TRY(handle_check(function, HANDLE_FUNCTION));
    GIVE(module, function->library);
}

EXPORT Status cuKernelGetLibrary(Library **library, const Function *kernel) {
    DRIVER_CALL(NEEDS_INIT);
    return cuFuncGetModule(library, kernel);
}

// Of the sizes that keep the most threads resident, the largest.
EXPORT Status cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, const void *function,
                                                        size_t (*shared_for)(int threads),
                                                        size_t dynamic_shared, int limit) {
    DRIVER_CALL(NEEDS_CONTEXT);
    FunctionAttributes attributes;
    REQUIRE(grid && block, "it has nowhere to put its results");
    TRY(cudaFuncGetAttributes(&attributes, function));
    limit = limit > 0 ? MIN(limit, attributes.max_threads) : attributes.max_threads;
    int best = *grid = *block = 0;
    for (int threads = limit, blocks; threads > 0; threads = (threads - 1) / 32 * 32) {
        TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, function, threads, shared_for ? shared_for(threads) : dynamic_shared));
        if (blocks * threads <= best) continue;
        best = blocks * threads;
        *grid = blocks * (int)profile_current()->multiprocessors;
        *block = threads;
    }
    return STATUS_OK;
}

EXPORT Status cuOccupancyMaxPotentialBlockSize(int *grid, int *block, const void *function,
                                               size_t (*shared_for)(int threads),
                                               size_t dynamic_shared, int limit) {
    DRIVER_CALL(NEEDS_CONTEXT);
    return cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function, shared_for,
                                                     dynamic_shared, limit);
}

EXPORT Status cuStreamGetCtx(Stream *stream, Context **context) {
    DRIVER_CALL(NEEDS_INIT);
    TRY(stream_find(&stream));
    bool current = context_current() && stream->handle.device == device_current_index();
    GIVE(context, current ? context_current() : device_at(stream->handle.device)->primary);
}

SAME_AS_RUNTIME(cuKernelGetFunction, cudaGetKernel, NEEDS_INIT)
SAME_AS_RUNTIME(cuFuncGetName, cudaFuncGetName, NEEDS_INIT)
SAME_AS_RUNTIME(cuKernelGetName, cudaFuncGetName, NEEDS_INIT)
SAME_AS_RUNTIME(cuFuncGetParamInfo, cudaFuncGetParamInfo, NEEDS_INIT)
SAME_AS_RUNTIME(cuKernelGetParamInfo, cudaFuncGetParamInfo, NEEDS_INIT)
SAME_AS_RUNTIME(cuFuncSetAttribute, cudaFuncSetAttribute, NEEDS_INIT)
SAME_AS_RUNTIME(cuFuncSetCacheConfig, cudaFuncSetCacheConfig, NEEDS_INIT)
SAME_AS_RUNTIME(cuKernelSetCacheConfig, cudaFuncSetCacheConfig, NEEDS_INIT)
SAME_AS_RUNTIME(cuFuncSetSharedMemConfig, cudaFuncSetSharedMemConfig, NEEDS_INIT)
SAME_AS_RUNTIME(cuOccupancyMaxActiveBlocksPerMultiprocessor,
                cudaOccupancyMaxActiveBlocksPerMultiprocessor, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
                cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuOccupancyAvailableDynamicSMemPerBlock, cudaOccupancyAvailableDynamicSMemPerBlock,
                NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuOccupancyMaxPotentialClusterSize, cudaOccupancyMaxPotentialClusterSize,
                NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuLaunchHostFunc, cudaLaunchHostFunc, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamCreate, cudaStreamCreateWithFlags, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuStreamCreateWithPriority, cudaStreamCreateWithPriority, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuStreamDestroy_v2, cudaStreamDestroy, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamGetFlags, cudaStreamGetFlags, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamGetPriority, cudaStreamGetPriority, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamGetId, cudaStreamGetId, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamGetDevice, cudaStreamGetDevice, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamGetAttribute, cudaStreamGetAttribute, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamSetAttribute, cudaStreamSetAttribute, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamSynchronize, cudaStreamSynchronize, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamQuery, cudaStreamQuery, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamWaitEvent, cudaStreamWaitEvent, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamAddCallback, cudaStreamAddCallback, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamAttachMemAsync, cudaStreamAttachMemAsync, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamBeginCapture_v2, cudaStreamBeginCapture, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamEndCapture, cudaStreamEndCapture, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamIsCapturing, cudaStreamIsCapturing, NEEDS_INIT)
SAME_AS_RUNTIME(cuStreamGetCaptureInfo_v2, cudaStreamGetCaptureInfo_v2, NEEDS_INIT)
SAME_AS_RUNTIME(cuThreadExchangeStreamCaptureMode, cudaThreadExchangeStreamCaptureMode, NEEDS_INIT)
SAME_AS_RUNTIME(cuEventCreate, cudaEventCreateWithFlags, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuEventDestroy_v2, cudaEventDestroy, NEEDS_INIT)
SAME_AS_RUNTIME(cuEventRecord, cudaEventRecord, NEEDS_INIT)
SAME_AS_RUNTIME(cuEventRecordWithFlags, cudaEventRecordWithFlags, NEEDS_INIT)
SAME_AS_RUNTIME(cuEventQuery, cudaEventQuery, NEEDS_INIT)
SAME_AS_RUNTIME(cuEventSynchronize, cudaEventSynchronize, NEEDS_INIT)
SAME_AS_RUNTIME(cuEventElapsedTime, cudaEventElapsedTime, NEEDS_INIT)
SAME_AS_RUNTIME(cuEventElapsedTime_v2, cudaEventElapsedTime, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphCreate, cudaGraphCreate, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphDestroy, cudaGraphDestroy, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphClone, cudaGraphClone, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphGetNodes, cudaGraphGetNodes, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphGetRootNodes, cudaGraphGetRootNodes, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphAddEmptyNode, cudaGraphAddEmptyNode, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphAddChildGraphNode, cudaGraphAddChildGraphNode, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphAddHostNode, cudaGraphAddHostNode, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphAddKernelNode, cudaGraphAddKernelNode, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphNodeGetType, cudaGraphNodeGetType, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphInstantiateWithFlags, cudaGraphInstantiateWithFlags, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphInstantiateWithParams, cudaGraphInstantiateWithParams, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphUpload, cudaGraphUpload, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphLaunch, cudaGraphLaunch, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphExecUpdate_v2, cudaGraphExecUpdate, NEEDS_INIT)
SAME_AS_RUNTIME(cuGraphExecDestroy, cudaGraphExecDestroy, NEEDS_INIT)
