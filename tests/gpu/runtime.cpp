// Enough of the CUDA runtime, on top of the driver API, for the test programs. NVIDIA's runtime
// needs NVIDIA's driver, so this takes its place where the CPU engine plays the GPU.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <map>
#include <string>

namespace {

struct Symbol {
    CUlibrary *library;
    std::string name;
};

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
} configuration;

cudaError_t last_error;

std::map<const void *, Symbol> &symbols() {
    static auto *all = new std::map<const void *, Symbol>;
    return *all;
}

cudaError_t pass(CUresult result) {
    if (result && result != CUDA_ERROR_NOT_READY) last_error = cudaError_t(result);
    return cudaError_t(result);
}

CUfunction function_of(const void *stub) {
    CUkernel kernel = nullptr;
    CUfunction function = nullptr;
    cuLibraryGetKernel(&kernel, *symbols().at(stub).library, symbols().at(stub).name.c_str());
    cuKernelGetFunction(&function, kernel);
    return function;
}

CUdeviceptr address_of(const void *shadow) {
    CUdeviceptr address = 0;
    cuLibraryGetGlobal(&address, nullptr, *symbols().at(shadow).library,
                       symbols().at(shadow).name.c_str());
    return address;
}

CUcontext context() {
    CUcontext current = nullptr;
    cuCtxGetCurrent(&current);
    return current;
}

CUdeviceptr word(const void *pointer) { return CUdeviceptr(pointer); }

// Writes a map as NVIDIA's driver does, since instrumented kernels read that. The stand-in's own
// encoder has another layout.
CUresult encode_tiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                      const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                      const cuuint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle swizzle,
                      CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
    auto *words = (unsigned *)&(*map = {});
    map->opaque[0] = word(address);
    words[2] = (rank - 1) << 4 | type << 7 | swizzle << 13;
    for (unsigned d = 0; d < rank; d++) {
        if (d) words[2 + d] = strides[d - 1] / 16;
        words[8 + d] = sizes[d] - 1;
        ((unsigned char *)map)[55 + d] = box[d] - 1;
    }
    return CUDA_SUCCESS;
}

CUDA_RESOURCE_DESC resource_of(const cudaResourceDesc *given) {
    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
    resource.res.array.hArray = CUarray(given->res.array.array);
    return resource;
}

} // namespace

#define CALL(name, parameters, call)                                                               \
    cudaError_t name parameters { return pass(call); }

extern "C" {

CUresult old_reset(CUdevice) __asm__("cuDevicePrimaryCtxReset"); // the form that NVIDIA's calls

void **__cudaRegisterFatBinary(void *fatbin) {
    CUcontext context;
    auto *library = new CUlibrary;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuLibraryLoadData(library, fatbin, nullptr, nullptr, 0, nullptr, nullptr, 0);
    return (void **)library;
}

void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }

void __cudaRegisterFunction(CUlibrary *library, const void *stub, char *, const char *name) {
    symbols()[stub] = {library, name};
}

void __cudaRegisterVar(CUlibrary *library, const void *shadow, char *, const char *name) {
    symbols()[shadow] = {library, name};
}

void __cudaRegisterManagedVar(CUlibrary *library, void **pointer, char *, const char *name) {
    cuLibraryGetManaged((CUdeviceptr *)pointer, nullptr, *library, name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configuration = {grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream) {
    *grid = configuration.grid;
    *block = configuration.block;
    *shared = configuration.shared;
    *stream = configuration.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *stub) {
    *kernel = stub;
    return cudaSuccess;
}

CALL(cudaLaunchKernel,
     (const void *stub, dim3 g, dim3 b, void **arguments, size_t shared, cudaStream_t s),
     cuLaunchKernel(function_of(stub), g.x, g.y, g.z, b.x, b.y, b.z, shared, s, arguments, nullptr))

cudaError_t __cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream) {
    return cudaLaunchKernel(stub, grid, block, arguments, shared, stream);
}

cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetLastError() {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t) { return "an error"; }
const char *cudaGetErrorString(cudaError_t) { return "an error"; }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *all, const void *stub) {
    *all = {};
    cuFuncGetAttribute(&all->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                       function_of(stub));
    return pass(
        cuFuncGetAttribute(&all->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function_of(stub)));
}

CALL(cudaFuncSetAttribute, (const void *stub, cudaFuncAttribute name, int value),
     cuFuncSetAttribute(function_of(stub), CUfunction_attribute(name), value))
CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
     (int *blocks, const void *stub, int threads, size_t shared, unsigned),
     cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function_of(stub), threads, shared))
CALL(cudaGetDevice, (int *device), cuCtxGetDevice(device))
CALL(cudaGetDeviceCount, (int *count), cuDeviceGetCount(count))
CALL(cudaDeviceGetAttribute, (int *value, cudaDeviceAttr name, int device),
     cuDeviceGetAttribute(value, CUdevice_attribute(name), device))
CALL(cudaDeviceSynchronize, (), cuCtxSynchronize())
CALL(cudaMemGetInfo, (size_t * available, size_t *total), cuMemGetInfo(available, total))
CALL(cudaDeviceReset, (), old_reset(0))
CALL(cudaMalloc, (void **result, size_t size), cuMemAlloc((CUdeviceptr *)result, size))
CALL(cudaMallocManaged, (void **result, size_t size, unsigned flags),
     cuMemAllocManaged((CUdeviceptr *)result, size, flags))
CALL(cudaMallocHost, (void **result, size_t size), cuMemAllocHost(result, size))
CALL(cudaHostAlloc, (void **result, size_t size, unsigned flags),
     cuMemHostAlloc(result, size, flags))
CALL(cudaHostRegister, (void *pointer, size_t size, unsigned flags),
     cuMemHostRegister(pointer, size, flags))
CALL(cudaHostUnregister, (void *pointer), cuMemHostUnregister(pointer))
CALL(cudaMallocAsync, (void **result, size_t size, cudaStream_t s),
     cuMemAllocAsync((CUdeviceptr *)result, size, s))
CALL(cudaMallocPitch, (void **result, size_t *pitch, size_t width, size_t height),
     cuMemAllocPitch((CUdeviceptr *)result, pitch, width, height, 4))
CALL(cudaFreeAsync, (void *pointer, cudaStream_t s), cuMemFreeAsync(word(pointer), s))
CALL(cudaStreamQuery, (cudaStream_t s), cuStreamQuery(s))
CALL(cudaEventQuery, (cudaEvent_t e), cuEventQuery(e))
CALL(cudaLaunchCooperativeKernel,
     (const void *stub, dim3 g, dim3 b, void **arguments, size_t shared, cudaStream_t s),
     cuLaunchCooperativeKernel(function_of(stub), g.x, g.y, g.z, b.x, b.y, b.z, shared, s,
                               arguments))
CALL(cudaFree, (void *pointer), cuMemFree(word(pointer)))
CALL(cudaFreeHost, (void *pointer), cuMemFreeHost(pointer))
CALL(cudaMemcpy, (void *to, const void *from, size_t size, cudaMemcpyKind),
     cuMemcpy(word(to), word(from), size))
CALL(cudaMemcpyAsync, (void *to, const void *from, size_t size, cudaMemcpyKind, cudaStream_t s),
     cuMemcpyAsync(word(to), word(from), size, s))
CALL(cudaMemcpyToSymbol, (const void *to, const void *from, size_t size, size_t at, cudaMemcpyKind),
     cuMemcpy(address_of(to) + at, word(from), size))
CALL(cudaMemcpyFromSymbol, (void *to, const void *from, size_t size, size_t at, cudaMemcpyKind),
     cuMemcpy(word(to), address_of(from) + at, size))
CALL(cudaMemset, (void *to, int value, size_t size), cuMemsetD8(word(to), value, size))
CALL(cudaMemsetAsync, (void *to, int value, size_t size, cudaStream_t s),
     cuMemsetD8Async(word(to), value, size, s))
CALL(cudaStreamCreate, (cudaStream_t * s), cuStreamCreate(s, 0))
CALL(cudaStreamCreateWithFlags, (cudaStream_t * s, unsigned flags), cuStreamCreate(s, flags))
CALL(cudaStreamDestroy, (cudaStream_t s), cuStreamDestroy(s))
CALL(cudaStreamSynchronize, (cudaStream_t s), cuStreamSynchronize(s))
CALL(cudaStreamWaitEvent, (cudaStream_t s, cudaEvent_t e, unsigned flags),
     cuStreamWaitEvent(s, e, flags))
CALL(cudaEventCreate, (cudaEvent_t * e), cuEventCreate(e, 0))
CALL(cudaEventCreateWithFlags, (cudaEvent_t * e, unsigned flags), cuEventCreate(e, flags))
CALL(cudaEventRecord, (cudaEvent_t e, cudaStream_t s), cuEventRecord(e, s))
CALL(cudaEventSynchronize, (cudaEvent_t e), cuEventSynchronize(e))
CALL(cudaEventDestroy, (cudaEvent_t e), cuEventDestroy(e))
CALL(cudaLaunchHostFunc, (cudaStream_t s, cudaHostFn_t function, void *argument),
     cuLaunchHostFunc(s, function, argument))
CALL(cudaStreamBeginCapture, (cudaStream_t s, cudaStreamCaptureMode mode),
     cuStreamBeginCapture(s, CUstreamCaptureMode(mode)))
CALL(cudaStreamBeginCaptureToGraph,
     (cudaStream_t s, cudaGraph_t graph, const cudaGraphNode_t *after, const cudaGraphEdgeData *,
      size_t count, cudaStreamCaptureMode mode),
     cuStreamBeginCaptureToGraph(s, graph, after, nullptr, count, CUstreamCaptureMode(mode)))
CALL(cudaStreamEndCapture, (cudaStream_t s, cudaGraph_t *graph), cuStreamEndCapture(s, graph))
CALL(cudaGraphCreate, (cudaGraph_t * graph, unsigned flags), cuGraphCreate(graph, flags))
CALL(cudaGraphDestroy, (cudaGraph_t graph), cuGraphDestroy(graph))
CALL(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
     cuGraphGetNodes(graph, nodes, count))
CALL(cudaGraphInstantiate, (cudaGraphExec_t * made, cudaGraph_t graph, unsigned long long flags),
     cuGraphInstantiate(made, graph, flags))
CALL(cudaGraphLaunch, (cudaGraphExec_t graph, cudaStream_t s), cuGraphLaunch(graph, s))
CALL(cudaGraphExecDestroy, (cudaGraphExec_t graph), cuGraphExecDestroy(graph))
CALL(cudaGraphConditionalHandleCreate,
     (cudaGraphConditionalHandle * handle, cudaGraph_t graph, unsigned value, unsigned flags),
     cuGraphConditionalHandleCreate((CUgraphConditionalHandle *)handle, graph, context(), value,
                                    flags))

// For conditional nodes only.
cudaError_t cudaGraphAddNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                             const cudaGraphEdgeData *, size_t count, cudaGraphNodeParams *given) {
    CUgraphNodeParams params = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
    cudaConditionalNodeParams &wanted = given->conditional;
    params.conditional = {wanted.handle, CUgraphConditionalNodeType(wanted.type), wanted.size,
                          nullptr, context()};
    CUresult result = cuGraphAddNode(node, graph, after, nullptr, count, &params);
    wanted.phGraph_out = params.conditional.phGraph_out;
    return pass(result);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *, void **function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult *) {
    *function = (void *)encode_tiled;
    return cudaSuccess;
}

// Arrays hold ints here, and textures sample them by points.
cudaError_t cudaMallocArray(cudaArray_t *array, const cudaChannelFormatDesc *, size_t width,
                            size_t height, unsigned flags) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {width, height, 0, CU_AD_FORMAT_SIGNED_INT32, 1, flags};
    return pass(cuArray3DCreate((CUarray *)array, &shape));
}

cudaError_t cudaMemcpy2DToArray(cudaArray_t array, size_t x, size_t y, const void *from,
                                size_t pitch, size_t width, size_t height, cudaMemcpyKind) {
    CUDA_MEMCPY2D copy = {
        0,     0,     CU_MEMORYTYPE_UNIFIED, nullptr, word(from), nullptr,        pitch,
        x,     y,     CU_MEMORYTYPE_ARRAY,   nullptr, 0,          CUarray(array), 0,
        width, height};
    return pass(cuMemcpy2D(&copy));
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t *texture, const cudaResourceDesc *given,
                                    const cudaTextureDesc *, const cudaResourceViewDesc *) {
    CUDA_RESOURCE_DESC resource = resource_of(given);
    CUDA_TEXTURE_DESC sampling = {};
    return pass(cuTexObjectCreate(texture, &resource, &sampling, nullptr));
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t *surface, const cudaResourceDesc *given) {
    CUDA_RESOURCE_DESC resource = resource_of(given);
    return pass(cuSurfObjectCreate(surface, &resource));
}

CALL(cudaDestroyTextureObject, (cudaTextureObject_t texture), cuTexObjectDestroy(texture))
}
