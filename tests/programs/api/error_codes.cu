// Prints the status of many calls. error_codes.h100.txt is the output on a real H100.
// A MISUSE line must get a finding, and no other line may.
#include <cstdio>
#include <cstdlib>
#include <cstring>

static void show(const char *text, cudaError_t status) {
    printf("%s = %s, then %s\n", text, cudaGetErrorName(status),
           cudaGetErrorName(cudaGetLastError()));
}
#define MISUSE(...) show(#__VA_ARGS__, (__VA_ARGS__))
#define FINE(...) show(#__VA_ARGS__, (__VA_ARGS__))
#define LAUNCH(...) (__VA_ARGS__, cudaPeekAtLastError())
#define VALUE(...) printf("%s is %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

__device__ int table[4];
__global__ void idle() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void staged(int *out) {
    __shared__ int fixed[256];
    fixed[threadIdx.x] = 1;
    __syncthreads();
    if (out) *out = fixed[0];
}
__global__ void __cluster_dims__(2, 1, 1) paired() {}
static void nothing(void *) {}

const auto H2D = cudaMemcpyHostToDevice, D2H = cudaMemcpyDeviceToHost;
const auto D2D = cudaMemcpyDeviceToDevice, H2H = cudaMemcpyHostToHost;
static char host[4096];
static char *d, *d2, *pinned, *managed, *p;
static int n, m;
static size_t bytes;
static cudaStream_t s, s2, unused;
static cudaEvent_t e, e2;

static void devices() {
    cudaDeviceProp prop;
    MISUSE(cudaSetDevice(-1));
    MISUSE(cudaSetDevice(64));
    MISUSE(cudaGetDevice(nullptr));
    MISUSE(cudaGetDeviceCount(nullptr));
    MISUSE(cudaGetDeviceProperties(&prop, 64));
    MISUSE(cudaGetDeviceProperties(nullptr, 0));
    MISUSE(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 64));
    MISUSE(cudaDeviceGetAttribute(&n, (cudaDeviceAttr)0, 0));
    MISUSE(cudaDeviceGetLimit(&bytes, (cudaLimit)77));
    MISUSE(cudaSetDeviceFlags(0x7000));
    FINE(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    unsigned flags;
    VALUE((cudaGetDeviceFlags(&flags), flags));
    MISUSE(cudaDeviceEnablePeerAccess(0, 0));
    MISUSE(cudaDeviceEnablePeerAccess(64, 0));
    VALUE((cudaDeviceCanAccessPeer(&n, 0, 0), n));
    VALUE((cudaDeviceGetLimit(&bytes, cudaLimitStackSize), bytes));
    VALUE((cudaDeviceGetLimit(&bytes, cudaLimitPrintfFifoSize), bytes));
    VALUE((cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize), bytes));
    VALUE((cudaDeviceGetLimit(&bytes, cudaLimitDevRuntimePendingLaunchCount), bytes));
    VALUE((cudaDeviceGetLimit(&bytes, cudaLimitMaxL2FetchGranularity), bytes));
    FINE(cudaDeviceGetLimit(&bytes, cudaLimitDevRuntimeSyncDepth));
    VALUE((cudaDeviceGetStreamPriorityRange(&n, &m), n * 100 + m));
}

static void allocations() {
    FINE(cudaMalloc(&p, size_t(1) << 46));
    VALUE(p == nullptr);
    MISUSE(cudaMalloc(&p, (size_t)-4));
    MISUSE(cudaMalloc((void **)nullptr, 4));
    FINE(cudaMalloc(&p, 0));
    VALUE(p == nullptr);
    FINE(cudaMallocHost(&p, 0));
    FINE(cudaMallocManaged(&p, 0));
    FINE(cudaMallocAsync(&p, 0, s));
    MISUSE(cudaMallocManaged(&p, 4, 0));
    MISUSE(cudaHostAlloc(&p, 4, 0x80));
    FINE(cudaFree(nullptr));
    FINE(cudaFreeHost(nullptr));
    FINE(cudaFreeAsync(nullptr, s));
    MISUSE(cudaFree(host));
    MISUSE(cudaFree(d + 4));
    MISUSE(cudaFree(pinned));
    MISUSE(cudaFreeHost(d));
    MISUSE(cudaFreeHost(host));
    MISUSE(cudaFreeHost(managed));
    MISUSE(cudaFreeAsync(host, s));
    FINE(cudaMalloc(&p, 4));
    FINE(cudaFree(p));
    MISUSE(cudaFree(p));
    FINE(cudaMalloc(&p, 4));
    FINE(cudaFreeAsync(p, s));
    FINE(cudaMallocAsync(&p, 4, s));
    FINE(cudaStreamSynchronize(s));
    FINE(cudaFree(p));
    VALUE((cudaMallocPitch(&p, &bytes, 100, 3), cudaFree(p), bytes));
    VALUE((cudaMallocPitch(&p, &bytes, 513, 3), cudaFree(p), bytes));
    FINE(cudaHostRegister(host, sizeof host, 0));
    FINE(cudaHostRegister(host + 16, 16, 0));
    FINE(cudaHostRegister(pinned, 16, 0));
    MISUSE(cudaHostUnregister(host + 16));
    FINE(cudaHostUnregister(host));
    MISUSE(cudaHostUnregister(host));
    MISUSE(cudaHostRegister(nullptr, 16, 0));
    MISUSE(cudaHostRegister(host, 0, 0));
    MISUSE(cudaHostRegister(d, 16, 0));
    FINE(cudaHostGetDevicePointer((void **)&p, host, 0));
    unsigned flags;
    FINE(cudaHostGetFlags(&flags, host));
    VALUE((cudaHostGetFlags(&flags, pinned), flags));
    cudaPointerAttributes about;
    FINE(cudaPointerGetAttributes(&about, host));
    VALUE(about.type * 100 + about.device);
    VALUE(about.hostPointer == host);
    VALUE(about.devicePointer == nullptr);
    FINE(cudaPointerGetAttributes(&about, nullptr));
    VALUE((cudaPointerGetAttributes(&about, d + 1), about.type));
    VALUE((cudaPointerGetAttributes(&about, pinned), about.type));
    VALUE((cudaPointerGetAttributes(&about, managed), about.type));
    cudaMemLocation here{cudaMemLocationTypeDevice, 0}, nowhere{cudaMemLocationTypeDevice, 64};
    FINE(cudaMemPrefetchAsync(managed, 1024, here, 0, s));
    MISUSE(cudaMemPrefetchAsync(d, 1024, here, 0, s));
    MISUSE(cudaMemPrefetchAsync(managed, 1024, nowhere, 0, s));
    MISUSE(cudaMemAdvise(d, 1024, cudaMemAdviseSetReadMostly, here));
    MISUSE(cudaStreamAttachMemAsync(s, d, 0, cudaMemAttachSingle));
    FINE(cudaStreamSynchronize(s));
}

static void copies() {
    MISUSE(cudaMemcpy(d, host, 1025, H2D));
    MISUSE(cudaMemcpy(host, d + 1000, 100, D2H));
    MISUSE(cudaMemcpy(nullptr, host, 4, H2D));
    MISUSE(cudaMemcpy(d, nullptr, 4, H2D));
    FINE(cudaMemcpy(nullptr, nullptr, 0, H2D));
    MISUSE(cudaMemcpy(d, host, 4, (cudaMemcpyKind)9));
    MISUSE(cudaMemcpy(host, d, 4, H2D));
    MISUSE(cudaMemcpy(d, host, 4, D2H));
    MISUSE(cudaMemcpy(d, host, 4, D2D));
    MISUSE(cudaMemcpy(host, d, 4, D2D));
    FINE(cudaMemcpy(d, host, 4, H2H));
    FINE(cudaMemcpy(d, d2, 4, H2D));
    FINE(cudaMemcpy(d, d2, 4, D2H));
    MISUSE(cudaMemcpy(host, host + 8, 4, H2D));
    MISUSE(cudaMemcpy(host, host + 8, 4, D2H));
    FINE(cudaMemcpy(d, pinned, 4, D2D));
    FINE(cudaMemcpy(managed, host, 4, H2H));
    MISUSE(cudaMemcpy(pinned, d, 1025, D2H));
    MISUSE(cudaMemset(d, 0, 1025));
    MISUSE(cudaMemset(host, 0, 4));
    MISUSE(cudaMemset(nullptr, 0, 4));
    FINE(cudaMemset(nullptr, 0, 0));
    FINE(cudaMemset(pinned, 0, 4));
    MISUSE(cudaMemcpy2D(d, 8, host, 16, 16, 2, H2D));
    MISUSE(cudaMemcpy2D(d, 16, host, 8, 16, 2, H2D));
    MISUSE(cudaMemcpy2D(d, 8, host, 8, 16, 1, H2D));
    MISUSE(cudaMemcpy2D(d, 512, host, 16, 16, 3, H2D));
    MISUSE(cudaMemset2D(d, 8, 0, 16, 2));
    MISUSE(cudaMemcpyToSymbol(host, host, 4));
    MISUSE(cudaMemcpyToSymbol("table", host, 4));
    MISUSE(cudaMemcpyToSymbol(table, host, 20));
    MISUSE(cudaMemcpyToSymbol(table, host, 4, 16));
    MISUSE(cudaMemcpyToSymbol(table, host, 4, 0, D2H));
    MISUSE(cudaMemcpyFromSymbol(host, table, 4, 0, H2D));
    MISUSE(cudaMemcpy(table, host, 4, H2D));
    MISUSE(cudaGetSymbolAddress((void **)&p, host));
    MISUSE(cudaMemcpyPeer(d, 64, d2, 0, 4));
}

static void arrays() {
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaChannelFormatDesc three = {32, 32, 32, 0, cudaChannelFormatKindFloat};
    MISUSE(cudaMallocArray(&array, &three, 4, 4));
    MISUSE(cudaMallocArray(&array, &format, 1 << 20, 4));
    MISUSE(cudaMalloc3DArray(&array, &format, {4, 5, 6}, cudaArrayCubemap));
    FINE(cudaMallocArray(&array, &format, 4, 4));
    MISUSE(cudaMemcpy2DToArray(array, 0, 0, host, 32, 32, 4, H2D));
    MISUSE(cudaMemcpy2DToArray(array, 0, 1, host, 16, 16, 4, H2D));
    MISUSE(cudaMemcpy2DToArray(array, 0, 0, host, 8, 16, 4, H2D));
    MISUSE(cudaMemcpy2DToArray(array, 0, 0, host, 16, 16, 4, D2H));
    cudaMemcpy3DParms neither = {};
    neither.extent = {1, 1, 1};
    MISUSE(cudaMemcpy3D(&neither));
    cudaResourceDesc resource = {};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    resource.res.array.array = array;
    sampling.readMode = cudaReadModeNormalizedFloat;
    MISUSE(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    FINE(cudaCreateSurfaceObject(&texture, &resource));
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {d + 4, format, 64};
    sampling = {};
    MISUSE(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D = {d, cudaCreateChannelDesc<int>(), 4, 4, 20};
    MISUSE(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    resource.res.pitch2D.pitchInBytes = 32;
    sampling.filterMode = cudaFilterModeLinear;
    MISUSE(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    FINE(cudaDestroyTextureObject(0));
    FINE(cudaFreeArray(nullptr));
    FINE(cudaFreeArray(array));
}

static void streams() {
    float ms;
    cudaEvent_t untimed;
    MISUSE(cudaStreamCreateWithFlags(&unused, 8));
    MISUSE(cudaStreamDestroy(0));
    MISUSE(cudaStreamDestroy(cudaStreamPerThread));
    MISUSE(cudaEventCreateWithFlags(&untimed, 0x80));
    MISUSE(cudaEventCreateWithFlags(&untimed, cudaEventInterprocess));
    MISUSE(cudaEventRecord(nullptr));
    MISUSE(cudaEventDestroy(nullptr));
    MISUSE(cudaStreamWaitEvent(s, nullptr));
    MISUSE(cudaStreamWaitEvent(s, e, 8));
    FINE(cudaEventQuery(e));
    FINE(cudaEventSynchronize(e));
    MISUSE(cudaEventElapsedTime(&ms, e, e2));
    FINE(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    FINE(cudaEventRecord(e));
    FINE(cudaEventRecord(untimed));
    FINE(cudaDeviceSynchronize());
    MISUSE(cudaEventElapsedTime(&ms, e, untimed));
    MISUSE(cudaLaunchHostFunc(s, nullptr, nullptr));
    VALUE((cudaStreamCreateWithPriority(&unused, 0, -99), cudaStreamGetPriority(unused, &n), n));
}

static cudaError_t launch_cluster(void (*kernel)(), unsigned blocks, unsigned size) {
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {size, 1, 1};
    cudaLaunchConfig_t config = {blocks, 32, 0, s, &cluster, 1};
    return cudaLaunchKernelEx(&config, kernel); // MISUSE
}

static void launches() {
    const auto most_shared = cudaFuncAttributeMaxDynamicSharedMemorySize;
    cudaFuncAttributes about;
    MISUSE(LAUNCH(idle<<<1, 1025>>>()));
    MISUSE(LAUNCH(idle<<<1, dim3(32, 33)>>>()));
    MISUSE(LAUNCH(idle<<<1, dim3(1, 1, 65)>>>()));
    MISUSE(LAUNCH(idle<<<0, 1>>>()));
    MISUSE(LAUNCH(idle<<<1, 0>>>()));
    MISUSE(LAUNCH(idle<<<dim3(1, 65536), 1>>>()));
    MISUSE(LAUNCH(idle<<<1u << 31, 1>>>()));
    MISUSE(LAUNCH(idle<<<1, 1, 49153>>>()));
    MISUSE(LAUNCH(bounded<<<1, 129>>>()));
    FINE(LAUNCH(bounded<<<1, dim3(8, 16)>>>()));
    MISUSE(LAUNCH(staged<<<1, 1, 49152>>>(nullptr)));
    FINE(cudaFuncSetAttribute(staged, most_shared, 49152));
    FINE(LAUNCH(staged<<<1, 1, 49152>>>(nullptr)));
    FINE(cudaFuncSetAttribute(staged, most_shared, 227 * 1024));
    MISUSE(cudaFuncSetAttribute(staged, most_shared, -1));
    FINE(cudaFuncSetAttribute(staged, most_shared, 16));
    MISUSE(LAUNCH(staged<<<1, 1, 32>>>(nullptr)));
    MISUSE(cudaFuncSetAttribute(staged, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    MISUSE(cudaLaunchKernel((void *)nothing, 1, 1, nullptr, 0, s));
    MISUSE(cudaLaunchKernel((void *)nullptr, 1, 1, nullptr, 0, s));
    MISUSE(cudaLaunchKernel((void *)staged, 1, 1, nullptr, 0, s));
    MISUSE(cudaFuncGetAttributes(&about, (void *)nothing));
    MISUSE(cudaLaunchCooperativeKernel((void *)idle, 265, 1024, nullptr, 0, s));
    FINE(cudaLaunchCooperativeKernel((void *)idle, 264, 1024, nullptr, 0, s));
    MISUSE(LAUNCH(paired<<<3, 32>>>()));
    FINE(launch_cluster(idle, 3, 2));
    FINE(launch_cluster(idle, 16, 16));
    FINE(launch_cluster(paired, 4, 4));
    FINE(launch_cluster(idle, 16, 8));
    VALUE((cudaFuncGetAttributes(&about, bounded), about.maxThreadsPerBlock));
    VALUE((cudaFuncGetAttributes(&about, staged), about.sharedSizeBytes));
    VALUE(about.numRegs);
    VALUE(about.ptxVersion * 100 + about.binaryVersion);
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, idle, 32, 0), n));
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, idle, 200, 0), n));
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, idle, 64, 20000), n));
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, idle, 64, 60000), n));
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, idle, 2000, 0), n));
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, bounded, 256, 0), n));
    MISUSE(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, idle, 0, 0));
    VALUE((cudaOccupancyAvailableDynamicSMemPerBlock(&bytes, idle, 8, 64), bytes));
    VALUE((cudaOccupancyMaxPotentialBlockSize(&n, &m, idle), n * 10000 + m));
    FINE(cudaDeviceSynchronize());
}

static void captures() {
    const auto global = cudaStreamCaptureModeGlobal;
    cudaGraph_t graph;
    MISUSE(cudaStreamBeginCapture(0, global));
    MISUSE(cudaStreamEndCapture(s, &graph));
    FINE(cudaStreamBeginCapture(s, global));
    MISUSE(cudaStreamBeginCapture(s, global));
    FINE(cudaStreamEndCapture(s, &graph));
#define DURING_CAPTURE(...) (cudaStreamBeginCapture(s, global), __VA_ARGS__, end_capture())
    auto end_capture = [&] { FINE(cudaStreamEndCapture(s, &graph)); };
    DURING_CAPTURE(MISUSE(cudaStreamSynchronize(s)), FINE(LAUNCH(idle<<<1, 1, 0, s>>>())));
    DURING_CAPTURE(MISUSE(cudaStreamQuery(s)));
    DURING_CAPTURE(MISUSE(cudaDeviceSynchronize()));
    DURING_CAPTURE(MISUSE(cudaMalloc(&p, 4)));
    DURING_CAPTURE(MISUSE(cudaMallocHost(&p, 4)));
    DURING_CAPTURE(MISUSE(cudaFree(d2)));
    DURING_CAPTURE(MISUSE(cudaMemcpy(d, host, 4, H2D)));
    DURING_CAPTURE(MISUSE(LAUNCH(idle<<<1, 1>>>())));
    DURING_CAPTURE(MISUSE(LAUNCH(idle<<<1, 2000, 0, s>>>())));
    DURING_CAPTURE(MISUSE(cudaStreamSynchronize(s2)));
    DURING_CAPTURE(FINE(cudaMemcpyAsync(d, host, 4, H2D, s)));
    DURING_CAPTURE(FINE(cudaMemsetAsync(d, 0, 4, s2)));
    DURING_CAPTURE(cudaEventRecord(e, s), MISUSE(cudaEventSynchronize(e)));
    DURING_CAPTURE(cudaEventRecord(e, s), MISUSE(cudaEventQuery(e)));
    MISUSE(cudaEventSynchronize(e));
    MISUSE(cudaStreamWaitEvent(s2, e));
    DURING_CAPTURE(cudaEventRecord(e, s2), MISUSE(cudaStreamWaitEvent(s, e)));
    cudaStreamBeginCapture(s, global), cudaEventRecord(e, s), cudaStreamWaitEvent(s2, e);
    idle<<<1, 1, 0, s2>>>();
    MISUSE(cudaStreamEndCapture(s, &graph));
    cudaStreamBeginCapture(s, global), cudaEventRecord(e, s), cudaStreamWaitEvent(s2, e);
    MISUSE(cudaStreamEndCapture(s2, &graph));
    end_capture();
}

static void graphs() {
    cudaGraph_t graph, other;
    cudaGraphNode_t a, b, c;
    cudaGraphExec_t exec;
    cudaGraphExecUpdateResultInfo info;
    MISUSE(cudaGraphCreate(&graph, 1));
    cudaGraphCreate(&graph, 0), cudaGraphCreate(&other, 0);
    cudaGraphAddEmptyNode(&a, graph, nullptr, 0), cudaGraphAddEmptyNode(&b, graph, &a, 1);
    MISUSE(cudaGraphAddEmptyNode(&c, other, &a, 1));
    MISUSE(cudaGraphAddDependencies(graph, &a, &b, nullptr, 1));
    MISUSE(cudaGraphRemoveDependencies(graph, &b, &a, nullptr, 1));
    cudaKernelNodeParams too_wide = {(void *)idle, 1, 2000};
    MISUSE(cudaGraphAddKernelNode(&c, graph, nullptr, 0, &too_wide));
    MISUSE(cudaGraphAddMemcpyNode1D(&c, graph, nullptr, 0, d, host, 1025, H2D));
    cudaMemsetParams odd = {d, 0, 0, 3, 4, 1};
    MISUSE(cudaGraphAddMemsetNode(&c, graph, nullptr, 0, &odd));
    MISUSE(cudaGraphKernelNodeGetParams(a, &too_wide));
    FINE(cudaGraphInstantiate(&exec, graph));
    FINE(cudaGraphExecUpdate(exec, other, &info));
    VALUE(info.result);
    FINE(cudaGraphAddDependencies(graph, &b, &a, nullptr, 1));
    MISUSE(cudaGraphInstantiate(&exec, graph));
    MISUSE(cudaGraphLaunch(nullptr, s));
    MISUSE(cudaGraphDestroy(nullptr));
    cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal), cudaMallocAsync(&p, 4, s);
    cudaStreamEndCapture(s, &graph), cudaGraphInstantiate(&exec, graph);
    MISUSE(cudaGraphClone(&other, graph));
    FINE(cudaGraphLaunch(exec, s));
    MISUSE(cudaGraphLaunch(exec, s));
    FINE(cudaFreeAsync(p, s));
    FINE(cudaGraphLaunch(exec, s));
    FINE(cudaDeviceSynchronize());
}

static void call_from_callback(void *) { MISUSE(cudaMalloc(&p, 4)); }
__global__ void fail() { __trap(); } // MISUSE

static void sticky() {
    FINE(cudaLaunchHostFunc(s, call_from_callback, nullptr) ?: cudaStreamSynchronize(s));
    fail<<<1, 1>>>();
    FINE(cudaDeviceSynchronize());
    FINE(cudaMalloc(&p, 4));
    FINE(cudaFree(d));
    FINE(cudaGetDevice(&n));
    FINE(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 0));
    FINE(LAUNCH(idle<<<1, 1>>>()));
    FINE(cudaDeviceReset());
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cudaMalloc(&d, 1024), cudaMalloc(&d2, 1024);
    cudaMallocHost(&pinned, 1024), cudaMallocManaged(&managed, 1024);
    cudaMemset(d, 0, 1024), cudaMemset(d2, 0, 1024);
    memset(pinned, 0, 1024), memset(managed, 0, 1024);
    cudaStreamCreate(&s), cudaStreamCreate(&s2), cudaEventCreate(&e), cudaEventCreate(&e2);
    const char *only = getenv("ONLY");
    void (*parts[])() = {devices,  allocations, copies, arrays, streams,
                         launches, captures,    graphs, sticky};
    for (int i = 0; i < 9; i++)
        if (!only || atoi(only) == i) parts[i]();
}
