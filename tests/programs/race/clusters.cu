// The lives of a cluster's blocks, relaxed barriers, and the rounds of numbered barriers.
// nvcc: -arch=sm_90
// also: -G
#include "scenario.h"

// clang-format off
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define SYNC() PTX("barrier.cluster.arrive; barrier.cluster.wait;")
#define RELAXED_SYNC() PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;")
#define PAIR __global__ void __cluster_dims__(2, 1, 1)

__device__ unsigned at(const void *pointer) { return __cvta_generic_to_shared(pointer); }
template <class T> __device__ T *across(T *own) { return (T *)__cluster_map_shared_rank(own, blockIdx.x % 2 ^ 1); }
__device__ unsigned far(const void *own) {
    unsigned address;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(at(own)), "r"(blockIdx.x % 2 ^ 1));
    return address;
}
__device__ void init(long long *mbarrier) { PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(at(mbarrier))); }
__device__ void wait(long long *mbarrier) {
    PTX("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra again; }", "r"(at(mbarrier)));
}

// Starts and ends. Each fault is tried with either block as the visitor.

PAIR send_early(int *out, int sender, bool sync) {
    __shared__ int box;
    if (sync) RELAXED_SYNC();
    if (blockIdx.x == sender) *across(&box) = 7; // expect first_sends_early, second_sends_early: race error "not have started"
    SYNC();
    if (blockIdx.x != sender) *out = box;
}

BUG(first_sends_early) { send_early<<<2, 1>>>(filled(1), 0, fixed); }
BUG(second_sends_early) { send_early<<<2, 1>>>(filled(1), 1, fixed); }

enum Farewell { NONE, BARRIER, RELAXED_BARRIER, FLAG };

PAIR read_late(int *out, int reader, Farewell farewell) {
    __shared__ int box, done;
    box = 7, done = 0;
    SYNC();
    if (blockIdx.x == reader) *out = *across(&box); // expect first_reads_late, second_reads_late: use-after-free error "cluster.sync()"
    if (farewell == BARRIER) SYNC();
    if (farewell == RELAXED_BARRIER) RELAXED_SYNC();
    if (farewell != FLAG) return;
    __threadfence();
    if (blockIdx.x == reader) atomicExch(across(&done), 1);
    else while (!atomicAdd(&done, 0)) {}
}

BUG(first_reads_late) { read_late<<<2, 1>>>(filled(1), 0, fixed ? BARRIER : NONE); }
BUG(second_reads_late) { read_late<<<2, 1>>>(filled(1), 1, fixed ? RELAXED_BARRIER : NONE); }
OK(kept_alive_by_flag) { read_late<<<2, 1>>>(filled(1), 1, FLAG); }

PAIR signal(bool waits) {
    __shared__ long long mbarrier;
    init(&mbarrier);
    SYNC();
    PTX("mbarrier.arrive.shared::cluster.b64 _, [%0];", "r"(far(&mbarrier))); // expect arrival_not_awaited: use-after-free error
    if (waits) wait(&mbarrier);
}

BUG(arrival_not_awaited) { signal<<<2, 1>>>(fixed); }

PAIR multicast(const int *in, int waiters) {
    __shared__ alignas(16) int tile[4];
    __shared__ long long mbarrier;
    init(&mbarrier);
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 16;", "r"(at(&mbarrier)));
    SYNC();
#define MULTICAST "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 16, [%2], 3;"
    if (!blockIdx.x) PTX(MULTICAST, "r"(at(tile)), "l"(in), "r"(at(&mbarrier))); // expect multicast_not_awaited: use-after-free error
    if (blockIdx.x < waiters) wait(&mbarrier);
    SYNC(); // which does not wait for copies
}

BUG(multicast_not_awaited) { multicast<<<2, 1>>>(filled(4), fixed ? 2 : 1); }

PAIR store_across(int *out, bool waits_first) {
    __shared__ int box[32];
    __shared__ long long mbarrier;
    if (!threadIdx.x) {
        init(&mbarrier);
        PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;", "r"(at(&mbarrier)));
    }
    SYNC();
    PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], 7, [%1];", "r"(far(box + threadIdx.x)), "r"(far(&mbarrier)));
    if (waits_first) wait(&mbarrier);
    else SYNC();
    out[blockIdx.x * 32 + threadIdx.x] = box[31 - threadIdx.x]; // expect store_and_other_barrier: race "st.async"
    wait(&mbarrier);
}

BUG(store_and_other_barrier) {
    int *out = filled(64);
    store_across<<<2, 32>>>(out, fixed);
    CHECK(!fixed || first(out) == 7);
}

PAIR data_with_init_fence(int *out, bool releases) {
    __shared__ int box;
    box = 7; // expect init_fence_for_data: race error "remove .relaxed from the arrival"
    PTX("fence.mbarrier_init.release.cluster;");
    if (releases) SYNC();
    else RELAXED_SYNC();
    out[blockIdx.x] = *across(&box);
    SYNC();
}

BUG(init_fence_for_data) { data_with_init_fence<<<2, 1>>>(filled(2), fixed); }

__global__ void init_with(int count) {
    __shared__ long long mbarrier;
    PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(at(&mbarrier)), "r"(count)); // expect count_of_zero: barrier-divergence
}

BUG(count_of_zero) { init_with<<<1, 1>>>(fixed); }

// Numbered barriers.

#define MEET(number, threads) PTX("bar.sync %0, %1;", "r"(number), "r"(threads))
#define ARRIVE(number, threads) PTX("bar.arrive %0, %1;", "r"(number), "r"(threads))

__global__ void groups(int size, int step, bool in_turn) {
    int group = threadIdx.x / size;
    if (in_turn && group) MEET(7, 2 * size);
    for (int round = 0; round < 3; round++) MEET(1 + group * step, size); // expect one_number_for_two_groups: barrier-divergence "barrier 1"
    if (in_turn && !group) ARRIVE(7, 2 * size);
}

// each: --threads=1
// each: --seed=2
BUG(one_number_for_two_groups) { groups<<<2, 128>>>(64, fixed, false); }
OK(one_number_in_turn) { groups<<<2, 128>>>(64, 0, true); }
OK(one_number_for_single_warps) { groups<<<2, 128>>>(32, 0, false); }

__global__ void beside_syncthreads(int group, int number) {
    __syncthreads();
    if (threadIdx.x / 64 == group) MEET(number, 64); // expect first_group_takes_zero: barrier-divergence
    __syncthreads();
    MEET(0, 128);
    __syncthreads();
    __syncthreads();
}

BUG(first_group_takes_zero) { beside_syncthreads<<<2, 128>>>(0, fixed); }
OK(last_group_has_its_own) { beside_syncthreads<<<2, 128>>>(1, 1); }

__global__ void run_ahead(int producer, bool waits) {
    for (int round = 0; round < 2; round++) {
        if (threadIdx.x / 32 == producer) ARRIVE(1, 64); // expect producer_runs_ahead: barrier-divergence
        else MEET(1, 64); // expect producer_runs_ahead: barrier-divergence
        if (waits) MEET(2, 64);
    }
}

BUG(producer_runs_ahead) { run_ahead<<<1, 64>>>(1, fixed); }

// Two groups take turns. The first gives itself the first turn, so it arrives twice in one round.
__global__ void take_turns(int *total) {
    int group = threadIdx.x / 64;
    if (!group) ARRIVE(1, 128);
    for (int round = 0; round < 3; round++) {
        MEET(1 + group, 128);
        if (threadIdx.x % 64 == 0) ++*total;
        ARRIVE(2 - group, 128);
    }
}

OK(groups_take_turns) {
    int *total = filled(1);
    take_turns<<<1, 128>>>(total);
    CHECK(first(total) == 6);
}
