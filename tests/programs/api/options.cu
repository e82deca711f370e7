// Prints how calls answer to unusual and unknown flags, attributes and options. The argument names
// a part. options.h100.txt has each part's output on a real H100, without cuBLAS's own complaints.
#include <cublas_v2.h>
#include <cuda.h>
#include <curand.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#define SHOW(...) (printf("%s = %d\n", #__VA_ARGS__, (int)(__VA_ARGS__)), cudaGetLastError())

__global__ void idle() {}
__global__ void __cluster_dims__(2, 1, 1) in_pairs() {}
static void nothing(void *) {}

static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n.entry k() { ret; }\n";
static char host[4096], *d;
static cudaStream_t s;
static int n;

static void devices() {
    unsigned flags;
    CUcontext context;
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield));
    SHOW(cudaSetDeviceFlags(cudaDeviceSyncMemops | cudaDeviceLmemResizeToMax));
    SHOW((cudaGetDeviceFlags(&flags), flags));
    SHOW(cudaSetDeviceFlags(0));
    SHOW(cudaInitDevice(0, 0, 2));
    SHOW(cudaInitDevice(0, 0x7000, cudaInitDeviceFlagsAreValid));
    SHOW(cudaInitDevice(0, 0x7000, 0));
    SHOW(cuDevicePrimaryCtxSetFlags(0, 0x7000));
    SHOW(cuCtxCreate(&context, nullptr, 3, 0));
    SHOW(cudaDeviceSetCacheConfig((cudaFuncCache)9));
    SHOW(cudaDeviceSetSharedMemConfig((cudaSharedMemConfig)9));
    SHOW(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte));
    SHOW(cudaFuncSetCacheConfig(idle, (cudaFuncCache)9));
    SHOW(cudaFuncSetSharedMemConfig(idle, (cudaSharedMemConfig)9));
    SHOW(cudaFuncSetAttribute(idle, cudaFuncAttributeClusterDimMustBeSet, 1));
    SHOW(cudaFuncSetAttribute(idle, cudaFuncAttributeClusterSchedulingPolicyPreference, 9));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&n, idle, 32, 0, 8));
    SHOW(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 256));
}

static cudaLaunchAttribute attribute(int id, unsigned value) {
    cudaLaunchAttribute made = {(cudaLaunchAttributeID)id};
    made.val.clusterDim.x = value;
    return made;
}

static cudaError_t launch_with(cudaLaunchAttribute given) {
    cudaLaunchConfig_t config = {4, 32, 0, s, &given, 1};
    return cudaLaunchKernelEx(&config, idle);
}

static cudaError_t set_on_stream(cudaLaunchAttribute given) {
    return cudaStreamSetAttribute(s, given.id, &given.val);
}

static cudaGraph_t graph;
static cudaGraphNode_t node;
static cudaGraphExec_t exec;

static cudaError_t set_on_node(cudaLaunchAttribute given) {
    cudaKernelNodeParams kernel = {(void *)idle, 4, 32};
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel);
    return cudaGraphKernelNodeSetAttribute(node, given.id, &given.val);
}

static void attributes() {
    for (int id : {0, 1, 2, 3, 5, 6, 8, 9, 10, 11, 14, 16}) {
        cudaLaunchAttribute given = attribute(id, id == 3);
        printf("attribute %d\n", id);
        SHOW(launch_with(given));
        SHOW(set_on_stream(given));
        SHOW(cudaStreamGetAttribute(s, given.id, &given.val));
        SHOW(set_on_node(attribute(id, id == 3)));
    }
    SHOW(set_on_stream(attribute(cudaLaunchAttributeSynchronizationPolicy, 9)));
    SHOW(launch_with(attribute(cudaLaunchAttributeClusterSchedulingPolicyPreference, 9)));
    SHOW(launch_with(attribute(cudaLaunchAttributeMemSyncDomain, 9)));
    SHOW(launch_with(attribute(cudaLaunchAttributePreferredSharedMemoryCarveout, 101)));
    SHOW(launch_with(attribute(cudaLaunchAttributeNvlinkUtilCentricScheduling, 9)));
    SHOW(set_on_stream(attribute(cudaLaunchAttributePriority, -2)));
    SHOW((cudaStreamGetPriority(s, &n), n));
    cudaLaunchAttribute cluster = attribute(cudaLaunchAttributeClusterDimension, 3);
    cluster.val.clusterDim = {3, 1, 1};
    SHOW(set_on_node(cluster));
    SHOW(cudaGraphInstantiate(&exec, graph));
    SHOW(cudaDeviceSynchronize());
}

static void events() {
    cudaEvent_t e;
    cudaEventCreate(&e);
    SHOW(cudaEventRecordWithFlags(e, s, cudaEventRecordExternal));
    SHOW(cudaStreamWaitEvent(s, e, cudaEventWaitExternal));
    SHOW(cudaEventRecordWithFlags(e, s, 8));
    cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
    SHOW(cudaStreamUpdateCaptureDependencies(s, nullptr, nullptr, 0, 8));
    SHOW(cudaStreamEndCapture(s, &graph));
}

static void graphs() {
    cudaUserObject_t object;
    cudaGraphNode_t empty, other;
    cudaGraphCreate(&graph, 0);
    cudaGraphAddEmptyNode(&empty, graph, nullptr, 0);
    cudaGraphAddEmptyNode(&other, graph, nullptr, 0);
    SHOW(cudaGraphInstantiate(&exec, graph, 0x100));
    SHOW(cudaGraphInstantiate(&exec, graph, cudaGraphInstantiateFlagUpload));
    SHOW(cudaGraphInstantiate(&exec, graph, cudaGraphInstantiateFlagUseNodePriority));
    cudaGraphInstantiateParams how = {cudaGraphInstantiateFlagUpload, s};
    SHOW(cudaGraphInstantiateWithParams(&exec, graph, &how));
    unsigned long long flags;
    SHOW((cudaGraphExecGetFlags(exec, &flags), flags));
    SHOW(cudaGraphNodeSetEnabled(exec, empty, 0));
    SHOW(cudaUserObjectCreate(&object, host, nothing, 1, 0));
    SHOW(cudaUserObjectCreate(&object, host, nothing, 1, 3));
    SHOW(cudaUserObjectCreate(&object, host, nothing, 1, cudaUserObjectNoDestructorSync));
    SHOW(cudaGraphRetainUserObject(graph, object, 1, 2));
    cudaGraphEdgeData edge = {cudaGraphKernelNodePortProgrammatic, 0, 1};
    SHOW(cudaGraphAddDependencies(graph, &empty, &other, &edge, 1));
    edge = {0, 1};
    SHOW(cudaGraphAddDependencies(graph, &empty, &other, &edge, 1));
    edge = {0, 0, 0, {1}};
    SHOW(cudaGraphAddDependencies(graph, &empty, &other, &edge, 1));
    cudaGraphNodeParams any = {cudaGraphNodeTypeEmpty, {1}};
    SHOW(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &any));
    cudaGraphNodeParams copy = {cudaGraphNodeTypeMemcpy};
    copy.memcpy.copyParams.srcPtr = {host, 16, 16, 1};
    copy.memcpy.copyParams.dstPtr = {d, 16, 16, 1};
    copy.memcpy.copyParams.extent = {16, 1, 1};
    copy.memcpy.copyParams.kind = cudaMemcpyHostToDevice;
    SHOW(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &copy));
    copy.memcpy.flags = 1;
    SHOW(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &copy));
    cudaGraphNodeParams child = {cudaGraphNodeTypeGraph};
    cudaGraphCreate(&child.graph.graph, 0);
    child.graph.ownership = (cudaGraphChildGraphNodeOwnership)9;
    SHOW(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &child));
}

static cudaError_t join_kernels(cudaGraphEdgeData edge) {
    cudaGraphNode_t nodes[2];
    cudaKernelNodeParams kernel = {(void *)idle, 4, 32};
    cudaGraphCreate(&graph, 0);
    for (cudaGraphNode_t &each : nodes) cudaGraphAddKernelNode(&each, graph, nullptr, 0, &kernel);
    return cudaGraphAddDependencies(graph, &nodes[0], &nodes[1], &edge, 1);
}

static void edges() {
    SHOW(join_kernels({cudaGraphKernelNodePortProgrammatic, 0, 1}));
    SHOW(join_kernels({cudaGraphKernelNodePortProgrammatic, 0, 0}));
    SHOW(join_kernels({cudaGraphKernelNodePortDefault, 0, 1}));
    SHOW(join_kernels({3, 0, 1}));
    SHOW(join_kernels({cudaGraphKernelNodePortProgrammatic, 0, 2}));
}

static void pools() {
    cudaMemPool_t pool;
    cudaMemPoolProps wanted = {cudaMemAllocationTypeInvalid};
    wanted.location = {cudaMemLocationTypeDevice, 0};
    SHOW(cudaMemPoolCreate(&pool, &wanted));
    wanted.allocType = cudaMemAllocationTypePinned;
    wanted.handleTypes = (cudaMemAllocationHandleType)0x100;
    SHOW(cudaMemPoolCreate(&pool, &wanted));
    wanted.handleTypes = cudaMemHandleTypePosixFileDescriptor;
    wanted.usage = 0x100;
    SHOW(cudaMemPoolCreate(&pool, &wanted));
    wanted.usage = 0;
    wanted.location.type = cudaMemLocationTypeInvalid;
    SHOW(cudaMemPoolCreate(&pool, &wanted));
    wanted.location.type = cudaMemLocationTypeDevice;
    SHOW(cudaMemPoolCreate(&pool, &wanted));
    unsigned long long value = 5;
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &value));
    SHOW(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &value));
    cudaMemAccessDesc grant = {wanted.location, cudaMemAccessFlagsProtReadWrite};
    SHOW(cudaMemPoolSetAccess(pool, &grant, 1));
    grant.flags = (cudaMemAccessFlags)2;
    SHOW(cudaMemPoolSetAccess(pool, &grant, 1));
    grant.flags = cudaMemAccessFlagsProtNone;
    SHOW(cudaMemPoolSetAccess(pool, &grant, 1));
    grant.flags = cudaMemAccessFlagsProtRead;
    SHOW(cudaMemPoolSetAccess(pool, &grant, 1));
    SHOW(cudaHostRegister(host, sizeof host, 0x100));
}

static void textures() {
    cudaArray_t array;
    cudaTextureObject_t texture;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    SHOW(cudaMallocArray(&array, &format, 4, 4, 0x1000));
    SHOW(cudaMallocArray(&array, &format, 4, 0, cudaArrayTextureGather));
    SHOW(
        cudaMallocArray(&array, &format, 4, 4, cudaArrayTextureGather | cudaArraySurfaceLoadStore));
    cudaResourceDesc resource = {};
    resource.res.array.array = array;
    cudaTextureDesc sampling = {{(cudaTextureAddressMode)9}};
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling = {{cudaAddressModeWrap, cudaAddressModeWrap, (cudaTextureAddressMode)9}};
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling = {{}, (cudaTextureFilterMode)9};
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling = {{}, {}, (cudaTextureReadMode)9};
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling = {};
    sampling.mipmapFilterMode = (cudaTextureFilterMode)9;
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling = {};
    resource.flags = 1;
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));

    CUarray made;
    CUDA_ARRAY_DESCRIPTOR shape = {4, 4, CU_AD_FORMAT_FLOAT, 5};
    SHOW(cuArrayCreate(&made, &shape));
    shape = {4, 4, (CUarray_format)0, 1};
    SHOW(cuArrayCreate(&made, &shape));
    CUDA_RESOURCE_DESC given = {CU_RESOURCE_TYPE_ARRAY};
    given.res.array.hArray = (CUarray)array;
    CUDA_TEXTURE_DESC how = {{}, {}, 0x1000};
    SHOW(cuTexObjectCreate(&texture, &given, &how, nullptr));
    how.flags = 0;
    given.flags = 1;
    SHOW(cuTexObjectCreate(&texture, &given, &how, nullptr));
}

static CUresult copy_between(int from_type, void *from, int to_type, void *to, int level = 0) {
    CUDA_MEMCPY3D copy = {};
    copy.srcMemoryType = (CUmemorytype)from_type, copy.dstMemoryType = (CUmemorytype)to_type;
    copy.srcHost = from, copy.srcDevice = (CUdeviceptr)from, copy.srcLOD = level;
    copy.dstHost = to, copy.dstDevice = (CUdeviceptr)to;
    copy.WidthInBytes = 16, copy.Height = copy.Depth = 1;
    return cuMemcpy3D(&copy);
}

static void driver() {
    const int on_host = CU_MEMORYTYPE_HOST, on_device = CU_MEMORYTYPE_DEVICE;
    SHOW(copy_between(on_host, host, on_device, d));
    SHOW(copy_between(CU_MEMORYTYPE_UNIFIED, host, CU_MEMORYTYPE_UNIFIED, d));
    SHOW(copy_between(on_device, host, on_device, d));
    SHOW(copy_between(on_device, d, on_device, host));
    SHOW(copy_between(0, host, on_device, d));
    SHOW(copy_between(on_host, host, 9, d));
    SHOW(copy_between(on_host, host, on_device, d, 1));
    CUlinkState link;
    CUmodule module;
    CUfunction function;
    cuLinkCreate(0, nullptr, nullptr, &link);
    SHOW(cuLinkAddData(link, (CUjitInputType)9, (void *)ptx, sizeof ptx, "k", 0, 0, 0));
    CUjit_option option = CU_JIT_MAX_REGISTERS;
    void *value = (void *)32;
    SHOW(cuModuleLoadDataEx(&module, ptx, 1, &option, &value));
    cuModuleGetFunction(&function, module, "k");
    SHOW(cuFuncGetAttribute(&n, (CUfunction_attribute)17, function));
    SHOW(copy_between(on_host, d + 64, on_device, d));
}

static void values() {
    cudaLaunchAttribute policy = {cudaLaunchAttributeSynchronizationPolicy};
    SHOW((cudaStreamGetAttribute(s, policy.id, &policy.val), policy.val.syncPolicy));
    SHOW(set_on_stream(policy));
    cudaLaunchAttribute window = {cudaLaunchAttributeAccessPolicyWindow};
    window.val.accessPolicyWindow = {d, 1024, 0.5f, cudaAccessPropertyPersisting};
    SHOW(set_on_stream(window));
    window.val.accessPolicyWindow.hitRatio = 2;
    SHOW(set_on_stream(window));
    SHOW(launch_with(window));
    window.val.accessPolicyWindow = {d, 1ull << 30, 0.5f};
    SHOW(set_on_stream(window));
    SHOW(launch_with(window));
    window.val.accessPolicyWindow = {d, 1024, 0.5f, (cudaAccessProperty)9};
    SHOW(set_on_stream(window));
    window.val.accessPolicyWindow = {d, 1024, 0.5f, {}, cudaAccessPropertyPersisting};
    SHOW(set_on_stream(window));
    SHOW(launch_with(attribute(15, 0)));
    SHOW(launch_with(attribute(17, 0)));
    SHOW(launch_with(attribute(cudaLaunchAttributeMemSyncDomainMap, 0x909)));
    SHOW(set_on_stream(attribute(cudaLaunchAttributeSynchronizationPolicy, 0)));
    SHOW(set_on_stream(attribute(cudaLaunchAttributeMemSyncDomain, 9)));
    SHOW(set_on_node(attribute(cudaLaunchAttributePreferredSharedMemoryCarveout, 101)));
    SHOW(launch_with(attribute(cudaLaunchAttributePreferredSharedMemoryCarveout, -1)));
    cudaLaunchAttribute preferred = {cudaLaunchAttributePreferredClusterDimension};
    preferred.val.clusterDim = {2, 1, 1};
    SHOW(launch_with(preferred));
    cudaLaunchAttribute both[] = {preferred, attribute(cudaLaunchAttributeClusterDimension, 1)};
    both[1].val.clusterDim = {1, 1, 1};
    cudaLaunchConfig_t config = {4, 32, 0, s, both, 2};
    SHOW(cudaLaunchKernelEx(&config, idle));
    both[0].val.clusterDim = {4, 1, 1};
    config.numAttrs = 1;
    SHOW(cudaLaunchKernelEx(&config, in_pairs));
    SHOW(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 128));
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
    SHOW(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 1 << 30));
    SHOW(cudaSetDeviceFlags(0x20));
    SHOW(cudaSetDeviceFlags(0x40));
    SHOW(cudaSetDeviceFlags(0x100));
    SHOW(cudaDeviceSynchronize());
}

static void arrays() {
    cudaArray_t array;
    cudaSurfaceObject_t surface;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {};
    SHOW(cudaMallocArray(&resource.res.array.array, &format, 4, 4));
    SHOW(cudaCreateSurfaceObject(&surface, &resource));
    SHOW(cudaMallocArray(&array, &format, 4, 4, 0x10));
    SHOW(cudaMallocArray(&array, &format, 4, 4, cudaArrayColorAttachment));
    SHOW(cudaMallocArray(&array, &format, 4, 4, cudaArrayLayered));
    SHOW(cudaMalloc3DArray(&array, &format, {4, 4, 4}, cudaArrayTextureGather));
    SHOW(cudaMalloc3DArray(&array, &format, {4, 4, 4}, cudaArrayTextureGather | cudaArrayLayered));
    SHOW(cudaMalloc3DArray(&array, &format, {4, 4, 6}, cudaArrayTextureGather | cudaArrayCubemap));
}

static CUresult load_with(int option, size_t value) {
    CUmodule module;
    return cuModuleLoadDataEx(&module, ptx, 1, (CUjit_option *)&option, (void **)&value);
}

static void modules() {
    CUlibrary library;
    CUkernel kernel;
    CUfunction function;
    CUlibraryOption option = (CUlibraryOption)9;
    CUcontext context;
    void *value = nullptr;
    SHOW(load_with(99, 0));
    SHOW(load_with(CU_JIT_OPTIMIZATION_LEVEL, 9));
    SHOW(load_with(CU_JIT_TARGET, 90));
    SHOW(load_with(CU_JIT_TARGET, 80));
    SHOW(load_with(CU_JIT_TARGET, CU_TARGET_COMPUTE_90A));
    SHOW(cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, &option, &value, 1));
    SHOW(cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    SHOW(cuLibraryGetKernel(&kernel, library, "k"));
    SHOW(cuKernelSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_L1, 9));
    SHOW(cuKernelGetFunction(&function, kernel));
    SHOW(cuFuncSetCacheConfig(function, (CUfunc_cache)9));
    SHOW(cuOccupancyMaxPotentialBlockSizeWithFlags(&n, &n, function, nullptr, 0, 0, 8));
    SHOW(cuCtxCreate(&context, nullptr, 0x100, 0));
    SHOW(cuCtxCreate(&context, nullptr, CU_CTX_SYNC_MEMOPS | CU_CTX_SCHED_YIELD, 0));
    unsigned flags;
    SHOW(cuCtxSetFlags(0x100));
    SHOW(cuCtxSetFlags(CU_CTX_SCHED_SPIN | CU_CTX_SYNC_MEMOPS));
    SHOW((cuCtxGetFlags(&flags), flags & (CU_CTX_SCHED_MASK | CU_CTX_SYNC_MEMOPS)));
}

static cublasHandle_t blas;
static const cudaDataType types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_8I,
                                     CUDA_C_32F, CUDA_C_64F, CUDA_R_32I, CUDA_R_16BF};

static cublasStatus_t gemm(cudaDataType in, cudaDataType out, int compute, int algorithm = -1) {
    return cublasGemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, 4, 4, 4, host, d, in, 4, d + 1024, in, 4,
                        host, d + 2048, out, 4, (cublasComputeType_t)compute,
                        (cublasGemmAlgo_t)algorithm);
}

static void blas_modes() {
    cublasCreate(&blas);
    for (int mode : {1, 2, 3, 4, 5, 8, 12, 16, 19, 32}) {
        printf("math mode %d\n", mode);
        SHOW(cublasSetMathMode(blas, (cublasMath_t)mode));
    }
    cublasSetMathMode(blas, CUBLAS_DEFAULT_MATH);
    SHOW(cublasSetAtomicsMode(blas, (cublasAtomicsMode_t)2));
    SHOW(cublasSetPointerMode(blas, (cublasPointerMode_t)2));
    SHOW(cublasSetWorkspace(blas, d + 4, 1024));
    for (int algorithm : {-2, 0, 23, 24, 99, 115, 116}) {
        printf("algorithm %d\n", algorithm);
        SHOW(gemm(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, algorithm));
    }
    SHOW(gemm(CUDA_R_32F, CUDA_R_32F, 90));
}

// Each line has the statuses of all the combinations that its loops make.
static void blas_types() {
    cublasCreate(&blas);
    for (int compute : {0, 1, 2, 4, 5, 10, 64, 65, 68, 69, 70, 71, 72, 73, 74, 75, 77, 78, 79}) {
        printf("gemm %2d:", compute);
        for (cudaDataType in : types)
            for (cudaDataType out : types) printf("%s%x", out ? "" : " ", gemm(in, out, compute));
        puts("");
    }
    printf("sgemm:");
    for (cudaDataType in : types)
        for (cudaDataType out : types)
            printf("%s%x", out ? "" : " ",
                   cublasSgemmEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, 4, 4, 4, (float *)host, d, in, 4,
                                 d + 1024, in, 4, (float *)host, d + 2048, out, 4));
    puts("");
    for (int routine = 0; routine < 4; routine++)
        for (cudaDataType compute : types) {
            printf("routine %d in %2d:", routine, compute);
            for (cudaDataType x : types)
                for (cudaDataType one : types) {
                    char *y = d + 1024, *result = host + 64;
                    printf("%s%x", one ? "" : " ",
                           routine == 0
                               ? cublasAxpyEx(blas, 4, host, one, d, x, 1, y, x, 1, compute)
                           : routine == 1 ? cublasScalEx(blas, 4, host, one, d, x, 1, compute)
                           : routine == 2
                               ? cublasDotEx(blas, 4, d, x, 1, y, x, 1, result, one, compute)
                               : cublasNrm2Ex(blas, 4, d, x, 1, result, one, compute));
                }
            puts("");
        }
}

static void random_numbers() {
    for (curandRngType_t type :
         {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_MRG32K3A, CURAND_RNG_PSEUDO_MTGP32,
          CURAND_RNG_PSEUDO_MT19937, CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_RNG_QUASI_SOBOL32}) {
        printf("generator %d:", type);
        for (int ordering : {100, 101, 102, 103, 104, 201, 9}) {
            curandGenerator_t generator;
            curandCreateGenerator(&generator, type);
            printf(" %d", curandSetGeneratorOrdering(generator, (curandOrdering_t)ordering));
            curandDestroyGenerator(generator);
        }
        puts("");
    }
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)();
    } parts[] = {{"devices", devices},       {"attributes", attributes}, {"events", events},
                 {"graphs", graphs},         {"edges", edges},           {"pools", pools},
                 {"textures", textures},     {"values", values},         {"arrays", arrays},
                 {"modules", modules},       {"driver", driver},         {"blas_modes", blas_modes},
                 {"blas_types", blas_types}, {"random", random_numbers}};
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cudaMalloc(&d, 4096), cudaMemset(d, 0, 4096);
    cudaStreamCreate(&s);
    for (auto part : parts)
        if (argc > 1 && !strcmp(argv[1], part.name)) return part.run(), 0;
    return 2;
}
