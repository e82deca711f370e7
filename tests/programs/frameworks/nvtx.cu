#include "scenario.h"
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtMem.h>

__global__ void fill(int *out) {
    out[threadIdx.x] = 1; // expect: out-of-bounds
}

// says: launched here as <<<1, 33>>>, in the range "solver > étape 读 > inner"
// says: 128 bytes allocated here, in the range "solver"
BUG(ranges) {
    CHECK(nvtxRangePushA("solver") == 0);
    int *out = unwritten(32);
    CHECK(nvtxRangePushW(L"étape 读") == 1);
    nvtxDomainHandle_t domain = nvtxDomainCreateA("mine");
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(domain, "inner");
    CHECK(nvtxDomainRangePushEx(domain, &event) == 0);
    nvtxRangePushA("ended");
    CHECK(nvtxRangePop() == 2);
    fill<<<1, fixed ? 32 : 33>>>(out);
    CHECK(nvtxDomainRangePop(domain) == 0 && nvtxDomainRangePop(domain) < 0);
}

// says: 2,000 times
// says: in the range "step 0"
BUG(endless_names) {
    int *out = unwritten(32);
    for (int step = 0; step < 2000; step++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", step);
        nvtxRangePushA(name);
        fill<<<1, fixed ? 32 : 33>>>(out);
        nvtxRangePop();
    }
}

// says: allocated here, and named "weights"
BUG(named_memory) {
    int *out = unwritten(32);
    nvtxMemRegionNameDesc_t name = {NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_ASCII};
    name.region.pointer = out;
    name.name.ascii = "weights";
    nvtxMemRegionsNameBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, 0, 1,
                                       sizeof name,           &name};
    nvtxMemRegionsName(nullptr, &batch);
    fill<<<1, fixed ? 32 : 33>>>(out);
}
