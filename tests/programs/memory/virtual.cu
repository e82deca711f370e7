// Virtual memory management, and what else frameworks ask of the driver before they allocate.
// nvcc: -lcuda
#include "scenario.h"

#include <cuda.h>
#include <dlfcn.h>

enum { GRANULE = 2 << 20, INTS = GRANULE / sizeof(int) };

static CUmemGenericAllocationHandle create() {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    size_t granule;
    CUmemGenericAllocationHandle handle;
    cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    CHECK(granule == GRANULE && !cuMemCreate(&handle, granule, &properties, 0));
    return handle;
}

static int *reserve(size_t size) {
    CUdeviceptr range;
    cudaSetDevice(0);
    CHECK(!cuMemAddressReserve(&range, size, 0, 0, 0));
    return (int *)range;
}

static void open(int *at, int device = 0) {
    CUmemAccessDesc grant = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                             CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CHECK(!cuMemSetAccess((CUdeviceptr)at, GRANULE, &grant, 1));
}

static void map(int *at, CUmemGenericAllocationHandle handle) {
    CHECK(!cuMemMap((CUdeviceptr)at, GRANULE, 0, handle, 0));
    open(at);
}

__global__ void put(int *out) {
    // clang-format off
    out[threadIdx.x] = 7; // expect past_the_mapping, not_opened, other_device: out-of-bounds // expect after_unmap: use-after-free
    // clang-format on
}

__global__ void test(int *in) {
    if (*in) in[1] = 0; // expect new_memory_is_unwritten: uninitialized
}

BUG(past_the_mapping) {
    int *range = reserve(size_t(96) << 30);
    map(range, create());
    if (fixed) map(range + INTS, create());
    put<<<1, 2>>>(range + INTS - 1);
    CHECK(!fixed || downloaded(range + INTS - 1, 2) == std::vector<int>({7, 7}));
}

// says: cuMemSetAccess
BUG(not_opened) {
    int *range = reserve(GRANULE);
    cuMemMap((CUdeviceptr)range, GRANULE, 0, create(), 0);
    if (fixed) open(range);
    put<<<1, 1>>>(range);
}

// options: --devices=2
// says: cuMemSetAccess
BUG(other_device) {
    int *range = reserve(GRANULE);
    map(range, create());
    if (fixed) open(range, 1);
    cudaSetDevice(1);
    put<<<1, 1>>>(range);
}

BUG(after_unmap) {
    int *range = reserve(3 * GRANULE);
    for (int i = 0; i < 3; i++) map(range + i * INTS, create());
    cuMemUnmap((CUdeviceptr)(range + INTS), GRANULE);
    put<<<1, 1>>>(range + INTS - 1);
    put<<<1, 1>>>(range + 2 * INTS - !fixed);
}

BUG(new_memory_is_unwritten) {
    int *range = reserve(GRANULE);
    auto old = create();
    map(range, old);
    put<<<1, 1>>>(range);
    cuMemUnmap((CUdeviceptr)range, GRANULE);
    map(range, fixed ? old : create());
    test<<<1, 1>>>(range);
}

BUG(freed_while_mapped) {
    int *range = reserve(GRANULE);
    map(range, create());
    if (fixed) cuMemUnmap((CUdeviceptr)range, GRANULE);
    cuMemAddressFree((CUdeviceptr)range, GRANULE); // expect freed_while_mapped: api-error
}

BUG(mapped_twice) {
    int *range = reserve(2 * GRANULE);
    auto handle = create();
    map(range, handle);
    if (fixed) handle = create();
    cuMemMap((CUdeviceptr)(range + INTS), GRANULE, 0, handle, 0); // expect mapped_twice: incomplete
}

// options: --checks=all
OK(memory_moves_with_its_handle) {
    size_t before, during, after, total;
    int *range = reserve(2 * GRANULE);
    cudaMemGetInfo(&before, &total);
    auto handle = create();
    map(range, handle);
    put<<<1, 1>>>(range + 5);
    cuMemUnmap((CUdeviceptr)range, GRANULE);
    map(range + INTS, handle);
    cuMemRelease(handle);
    cudaMemGetInfo(&during, &total);
    CHECK(first(range + INTS + 5) == 7);
    cuMemUnmap((CUdeviceptr)(range + INTS), GRANULE);
    cuMemAddressFree((CUdeviceptr)range, 2 * GRANULE);
    cudaMemGetInfo(&after, &total);
    CHECK(before == total && during == total - GRANULE && after == total);
}

OK(management_library_agrees) {
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW), *device;
    auto find = (int (*)(const char *, void **))dlsym(nvml, "nvmlDeviceGetHandleByPciBusId_v2");
    auto get_name = (int (*)(void *, char *, unsigned))dlsym(nvml, "nvmlDeviceGetName");
    char bus[32], name[96];
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 0);
    cudaDeviceGetPCIBusId(bus, sizeof bus, 0);
    CHECK(nvml && !find(bus, &device) && !get_name(device, name, sizeof name));
    CHECK(!strcmp(name, properties.name) && find("0000:09:00.0", &device));
}

OK(log_is_empty) {
    CUlogsCallbackHandle callback;
    char text[8] = "old";
    size_t size = sizeof text;
    CHECK(!cuLogsRegisterCallback([](void *, CUlogLevel, char *, size_t) {}, nullptr, &callback));
    CHECK(!cudaLogsDumpToMemory(nullptr, text, &size, 0) && !size && !*text);
    CHECK(!cuLogsUnregisterCallback(callback));
}
