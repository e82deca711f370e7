// Qualifiers and special registers that are modelled, are harmless, or make the check incomplete.
// nvcc: -arch=sm_90
#include "scenario.h"

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__device__ unsigned shared_address(const void *pointer) {
    return __cvta_generic_to_shared(pointer);
}

// Modelled.

enum Arrival { RELAXED, RELEASING, FENCED, FENCED_FOR_SHARED };

__global__ void __cluster_dims__(2, 1, 1) swap_global(int *data, int *out, Arrival arrival) {
    data[blockIdx.x] = 7; // expect relaxed_cluster_arrival: race
    if (arrival == FENCED) PTX("fence.acq_rel.cluster;");
    if (arrival == FENCED_FOR_SHARED)
        PTX("fence.release.sync_restrict::shared::cta.cluster;"); // expect restricted: incomplete
    if (arrival == RELEASING)
        PTX("barrier.cluster.arrive;");
    else
        PTX("barrier.cluster.arrive.relaxed;");
    PTX("barrier.cluster.wait;");
    out[blockIdx.x] = data[blockIdx.x ^ 1];
}

BUG(relaxed_cluster_arrival) {
    swap_global<<<2, 1>>>(filled(2), filled(2), fixed ? RELEASING : RELAXED);
}

OK(relaxed_cluster_arrival_after_fence) { swap_global<<<2, 1>>>(filled(2), filled(2), FENCED); }

// The start of CUTLASS's pipelines: each block signals an mbarrier of the other.
__global__ void __cluster_dims__(2, 1, 1) publish_mbarrier(bool fence) {
    __shared__ long long mbarrier;
    unsigned at = shared_address(&mbarrier);
    if (!threadIdx.x) PTX("mbarrier.init.shared.b64 [%0], 64;", "r"(at)); // expect init_fence: race
    if (fence) PTX("fence.mbarrier_init.release.cluster;");
    PTX("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;");
    PTX("{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1;"
        "mbarrier.arrive.shared::cluster.b64 _, [far]; }",
        "r"(at), "r"(blockIdx.x ^ 1));
    PTX("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;");
}

BUG(init_fence) { publish_mbarrier<<<2, 64>>>(fixed); }

enum Side { RELAXED_ARRIVAL, RELAXED_WAIT, BOTH_WITH_FENCES, NEITHER };

__global__ void hand_over(int *out, Side relaxed) {
    __shared__ long long mbarrier;
    __shared__ int value;
    unsigned at = shared_address(&mbarrier);
    if (!threadIdx.x) PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(at));
    __syncthreads();
    if (threadIdx.x == 32) {
        value = blockIdx.x + 7; // expect relaxed_mbarrier_arrival, relaxed_mbarrier_wait: race
        if (relaxed == BOTH_WITH_FENCES) PTX("fence.release.sync_restrict::shared::cta.cluster;");
        if (relaxed == RELAXED_ARRIVAL || relaxed == BOTH_WITH_FENCES)
            PTX("mbarrier.arrive.relaxed.cta.shared.b64 _, [%0];", "r"(at));
        else
            PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(at));
    }
    if (threadIdx.x) return;
#define WAIT(semantics)                                                                            \
    PTX("{ .reg .pred done; again: mbarrier.try_wait.parity" semantics                             \
        ".cta.shared.b64 done, [%0], 0; @!done bra again; }",                                      \
        "r"(at))
    if (relaxed == RELAXED_WAIT || relaxed == BOTH_WITH_FENCES)
        WAIT(".relaxed");
    else
        WAIT(".acquire");
    if (relaxed == BOTH_WITH_FENCES) PTX("fence.acquire.sync_restrict::shared::cluster.cluster;");
    *out = value;
}

static void run_hand_over(Side relaxed) {
    int *out = filled(1);
    hand_over<<<1, 64>>>(out, relaxed);
    CHECK(first(out) == 7);
}

BUG(relaxed_mbarrier_arrival) { run_hand_over(fixed ? NEITHER : RELAXED_ARRIVAL); }
BUG(relaxed_mbarrier_wait) { run_hand_over(fixed ? NEITHER : RELAXED_WAIT); }
OK(restricted_fences_hand_over_shared_data) { run_hand_over(BOTH_WITH_FENCES); }

__global__ void arrive_early(int expected) {
    __shared__ long long mbarrier;
    unsigned at = shared_address(&mbarrier);
    PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(at), "r"(expected));
#define ARRIVE_EARLY "mbarrier.arrive.noComplete.shared.b64 _, [%0], 1;"
    PTX(ARRIVE_EARLY, "r"(at)); // expect no_complete: barrier-divergence
}

BUG(no_complete) { arrive_early<<<1, 1>>>(fixed ? 2 : 1); }

__global__ void bulk_store(int *out, int *result, bool waits_for_writes) {
    __shared__ alignas(16) int tile[4];
    for (int &word : tile) word = 7;
    PTX("fence.proxy.async;"
        "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16; cp.async.bulk.commit_group;"
        "cp.async.bulk.wait_group.read 0;",
        "l"(out), "r"(shared_address(tile)));
    tile[0] = 8; // the source is free again
    if (waits_for_writes) PTX("cp.async.bulk.wait_group 0;");
    *result = out[3]; // expect wait_for_reads: race
}

BUG(wait_for_reads) { bulk_store<<<1, 1>>>(filled(4), filled(1), fixed); }

__global__ void read_after_discard(int *data, int index) {
    PTX("discard.global.L2 [%0], 128;", "l"(data));
    if (data[index] == 5) printf("five\n"); // expect discarded: uninitialized
}

BUG(discarded) { read_after_discard<<<1, 1>>>(filled(64), fixed ? 32 : 31); }

// Harmless.

__global__ void hinted(const int *in, int *out) {
    int a, b, c;
    asm volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_last.b64 policy, 0.5;"
                 "prefetch.global.L2::evict_last [%3+4096];" // a prefetch cannot fault
                 "applypriority.global.L2::evict_normal [%3], 128;"
                 "ld.global.nc.L1::no_allocate.L2::cache_hint.L2::256B.u32 %0, [%3], policy;"
                 "ld.global.cv.u32 %1, [%3+4]; ld.mmio.relaxed.sys.global.u32 %2, [%3+8];"
                 "pmevent 1; griddepcontrol.wait; fence.proxy.alias; }"
                 : "=r"(a), "=r"(b), "=r"(c)
                 : "l"(in));
    PTX("st.global.wt.u32 [%0], %1;", "l"(out), "r"(a + b + c));
}

OK(hints) {
    int *out = unwritten(1);
    hinted<<<1, 1>>>(counting(3), out);
    CHECK(first(out) == 3);
}

// Incomplete.

BUG(restricted) { swap_global<<<2, 1>>>(filled(2), filled(2), fixed ? FENCED : FENCED_FOR_SHARED); }

// options: --checks=memory
OK(restricted_without_race_check) {
    swap_global<<<2, 1>>>(filled(2), filled(2), FENCED_FOR_SHARED);
}

template <bool used> __global__ void count_events(unsigned *out) {
    unsigned count;
    asm volatile("mov.u32 %0, %%pm0;" : "=r"(count)); // expect counter: incomplete "%pm0"
    *out = used ? count + 1 : 1;
}

// prints: went on
BUG(counter) {
    unsigned *out = unwritten<unsigned>(1);
    (fixed ? count_events<false> : count_events<true>)<<<1, 1>>>(out);
    if (first(out) == 1) puts("went on");
}
