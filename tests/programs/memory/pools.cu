// Pieces of a pool that the program announces through NVTX.
#include "scenario.h"

#include <nvtx3/nvToolsExtMem.h>

struct Pool {
    int *memory = filled(1024);
    nvtxMemHeapHandle_t heap;

    Pool() {
        nvtxMemVirtualRangeDesc_t range = {512 * sizeof(int), memory};
        nvtxMemHeapDesc_t about = {NVTX_EXT_COMPATID_MEM,
                                   sizeof about,
                                   0,
                                   NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                                   NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                   sizeof range,
                                   &range};
        heap = nvtxMemHeapRegister(nullptr, &about);
    }

    int *take(int at, int count) {
        nvtxMemVirtualRangeDesc_t range = {count * sizeof(int), memory + at};
        nvtxMemRegionsRegisterBatch_t batch = {
            NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, 1,
            sizeof range,          &range};
        nvtxMemRegionsRegister(nullptr, &batch); // expect leaked: leak
        return memory + at;
    }

    void resize(int *piece, int count) {
        nvtxMemVirtualRangeDesc_t range = {count * sizeof(int), piece};
        nvtxMemRegionsResizeBatch_t batch = {
            NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1,
            sizeof range,          &range};
        nvtxMemRegionsResize(nullptr, &batch);
    }

    void give(int *piece) {
        nvtxMemRegionRef_t name = {piece};
        nvtxMemRegionsUnregisterBatch_t batch = {
            NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1,
            sizeof name,           &name};
        nvtxMemRegionsUnregister(nullptr, &batch); // expect freed_twice: invalid-free
    }
};

__global__ void put(int *out) {
    // clang-format off
    out[threadIdx.x] = 1; // expect overrun, before, shrunk: out-of-bounds // expect freed, reset: use-after-free
    // clang-format on
}

// says: out[20], past the end of a 20-element buffer
BUG(overrun) {
    Pool pool;
    pool.take(0, 8), pool.take(128, 8);
    put<<<1, fixed ? 20 : 21>>>(pool.take(64, 20));
}

BUG(before) { put<<<1, 4>>>(Pool().take(64, 20) - !fixed); }

BUG(shrunk) {
    Pool pool;
    int *piece = pool.take(64, 20);
    pool.resize(piece, fixed ? 32 : 10);
    put<<<1, fixed ? 32 : 11>>>(piece);
}

BUG(freed) {
    Pool pool;
    int *piece = pool.take(64, 20);
    pool.give(piece);
    if (fixed) pool.take(60, 30);
    put<<<1, 20>>>(piece);
}

BUG(reset) {
    Pool pool;
    int *piece = pool.take(64, 20);
    (fixed ? nvtxMemHeapUnregister : nvtxMemHeapReset)(nullptr, pool.heap);
    put<<<1, 20>>>(piece);
}

BUG(freed_twice) {
    Pool pool;
    int *piece = pool.take(64, 20);
    pool.give(piece);
    if (!fixed) pool.give(piece);
}

BUG(memset_overrun) {
    cudaMemset(Pool().take(64, 20), 0, fixed ? 80 : 84); // expect memset_overrun: out-of-bounds
}

OK(beside_the_pool) { put<<<1, 512>>>(Pool().memory + 512); }

__global__ void test(const int *in, int *out) {
    if (*in) atomicAdd(out, 1); // expect born_unwritten: uninitialized
}

BUG(born_unwritten) {
    int *piece = Pool().take(64, 20);
    if (fixed) put<<<1, 1>>>(piece);
    test<<<1, 1>>>(piece, filled(1));
}

// options: --checks=leak
// says: 80 bytes from nvtxMemRegionsRegister
BUG(leaked) {
    Pool pool;
    int *piece = pool.take(64, 20);
    if (fixed) pool.give(piece);
    cudaFree(pool.memory);
}
