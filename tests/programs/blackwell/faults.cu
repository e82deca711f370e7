// Each misuse of tensor memory, in one small product or round trip.
// nvcc: -gencode arch=compute_100a,code=compute_100a
#include "tcgen05.h"

enum Fault {
    NONE,
    PAST_END,
    FAR_PAST_END,
    OTHER_LANES,
    LANE_ZERO,
    OWN_ADDRESSES,
    ONE_THREAD,
    NOT_FREED,
    FREED_TWICE,
    WRONG_FREE,
    FREED_EARLY,
    ODD_COUNT,
    RELINQUISHED,
    GROWING,
    FULL,
    UNWRITTEN,
    STORE_PENDING,
    NO_COMMIT_WAIT,
    OTHER_COMMITTER,
    OPERAND_REUSED,
    NO_PROXY_FENCE,
    LOAD_PENDING,
    LOAD_USED,
    NO_FENCE,
    ACCUMULATES,
    ALL_ISSUE,
    BAD_SHAPE,
    BAD_TYPE,
    BAD_SWIZZLE,
    OLD_DESCRIPTOR,
    LONG_STRIDE,
    OVERFLOWS,
    LONE_ALLOCATION,
    MIXED_GROUPS,
    PEER_NOT_READY,
};

__global__ void round_trip(unsigned *out, Fault fault) {
    __shared__ unsigned base, second;
    bool is_first = threadIdx.x < 32;
    unsigned count = fault == ODD_COUNT ? 48 : fault == FULL ? 512 : 64;
    // expect odd_count: api-error "48 columns" // expect not_freed: leak "64 columns"
    if (is_first) allocate(&base, count);
    if (is_first && fault == RELINQUISHED)
        PTX("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
    unsigned more = fault == GROWING ? 128 : 32;
    // expect relinquished: api-error "gave up" // expect growing: api-error warning "after only 64"
    if (is_first) allocate(&second, more); // expect full: deadlock
    if (is_first) release(second, more);
    tensor_sync();
    unsigned lanes = fault == OTHER_LANES ? own_lanes() ^ 32 << 16
                     : fault == LANE_ZERO ? 0
                                          : own_lanes();
    unsigned at = base + lanes + (fault == PAST_END ? 128 : fault == FAR_PAST_END ? 600 : 63);
    if (fault == OWN_ADDRESSES) at -= threadIdx.x % 32;
    if (fault == FREED_EARLY) {
        if (is_first) release(base, 64);
        tensor_sync();
    }
    // expect past_end, far_past_end: out-of-bounds "holds columns 0 to 63"
    // expect other_lanes: out-of-bounds "can reach only" // expect lane_zero: out-of-bounds warning
    // expect own_addresses: warp-sync "different" // expect freed_early: use-after-free
    if (fault != UNWRITTEN) store(at, threadIdx.x); // expect store_pending: race "still be writing"
    if (fault != STORE_PENDING) wait_for_stores();
    // expect past_end, far_past_end, other_lanes: out-of-bounds // expect lane_zero: out-of-bounds warning
    // expect own_addresses: warp-sync // expect freed_early: use-after-free
    out[threadIdx.x] = load(at) + 1; // expect unwritten: uninitialized "column 63 of lane"
    wait_for_loads();
    tensor_sync();
    if (fault == NOT_FREED || fault == FREED_EARLY) return;
    if (fault == ONE_THREAD ? threadIdx.x == 0 : is_first || fault == FREED_TWICE)
        // expect freed_twice: invalid-free "twice" // expect one_thread: warp-sync
        release(base, fault == WRONG_FREE ? 256 : 64); // expect wrong_free: invalid-free "0 to 255"
}

static void trip(bool fixed, Fault fault) {
    unsigned *out = unwritten<unsigned>(128);
    round_trip<<<1, 128>>>(out, fixed ? NONE : fault);
    CHECK(downloaded(out, 128)[127] == 128 || !fixed);
}

BUG(past_end) { trip(fixed, PAST_END); }
BUG(far_past_end) { trip(fixed, FAR_PAST_END); }
BUG(other_lanes) { trip(fixed, OTHER_LANES); }
BUG(lane_zero) { trip(fixed, LANE_ZERO); }
BUG(own_addresses) { trip(fixed, OWN_ADDRESSES); }
BUG(one_thread) { trip(fixed, ONE_THREAD); }
BUG(not_freed) { trip(fixed, NOT_FREED); }
BUG(freed_twice) { trip(fixed, FREED_TWICE); }
BUG(wrong_free) { trip(fixed, WRONG_FREE); }
BUG(freed_early) { trip(fixed, FREED_EARLY); }
BUG(odd_count) { trip(fixed, ODD_COUNT); }
BUG(relinquished) { trip(fixed, RELINQUISHED); }
BUG(growing) { trip(fixed, GROWING); }
// says: its own block holds columns 0 to 511
BUG(full) { trip(fixed, FULL); }
BUG(unwritten) { trip(fixed, UNWRITTEN); }
// says: tcgen05.wait::st
BUG(store_pending) { trip(fixed, STORE_PENDING); }

enum { ROUNDS = 3, ONE = 0x3c003c00, LARGEST = 0x7bff7bff };

// Each round multiplies a tile of ones by itself. The last warp issues that.
template <int GROUP> __global__ void product(float *out, Fault fault) {
    // The tile is not the first variable, and its address goes into the descriptor unmasked.
    __shared__ Barrier done;
    __shared__ unsigned base, spare[2];
    __shared__ alignas(128) unsigned tile[128 * 8];
    spare[0] = spare[1] = 0;
    if (threadIdx.x == 0) done.init(1);
    if (threadIdx.x < 32 && (fault != LONE_ALLOCATION || blockIdx.x == 0))
        // expect lone_allocation: deadlock "only one block" // expect no_cluster: invalid-launch
        allocate<GROUP>(&base, 32);
    if (fault == LONE_ALLOCATION) {
        if (threadIdx.x < 32 && blockIdx.x == 0) release<GROUP>(base, 32);
        return;
    }
    tensor_sync<GROUP>();
    uint64_t matrix = shared_address(tile) / 16 | descriptor(128, fault == LONG_STRIDE ? 512 : 256,
                                                             fault == BAD_SWIZZLE ? 3 : 0);
    if (fault == OLD_DESCRIPTOR) matrix ^= 1ULL << 46;
    unsigned form = instruction(fault == BAD_SHAPE ? 96 : 128 * GROUP, 16) | (fault == BAD_TYPE) * 5
                                                                                 << 7;
    if (fault == OVERFLOWS) form |= 1 << 7 | 1 << 10; // as bfloat16
    float sum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        unsigned value = fault == OVERFLOWS ? LARGEST : ONE;
        // expect operand_reused: race "tcgen05.commit" // expect peer_not_ready: race
        // expect no_proxy_fence: race "no proxy fence"
        for (int i = threadIdx.x; i < 128 * 8; i += 128) tile[i] = value;
        if (fault != NO_PROXY_FENCE) PTX("fence.proxy.async;");
        fault == PEER_NOT_READY ? tensor_sync<1>() : tensor_sync<GROUP>();
        if (blockIdx.x == 0 && (fault == ALL_ISSUE ? threadIdx.x >= 96 : threadIdx.x == 96)) {
            // expect accumulates: uninitialized "enable-input-d" // expect all_issue: race "elect.sync"
            // expect bad_shape: api-error "M = 96" // expect bad_type: api-error "A type 5"
            // expect bad_swizzle: api-error "mode 3" // expect old_descriptor: api-error warning "1ULL << 46"
            // expect long_stride: out-of-bounds // expect overflows: nan
            // expect operand_reused, no_commit_wait, other_committer, peer_not_ready: race
            multiply<GROUP>(base, matrix, matrix, form, fault == ACCUMULATES);
        }
        __syncwarp();
        if (blockIdx.x == 0 && threadIdx.x == (fault == OTHER_COMMITTER ? 97 : 96))
            done.commit<GROUP>();
        if (fault == OPERAND_REUSED && round + 1 < ROUNDS) continue;
        if (fault == NO_COMMIT_WAIT)
            __syncthreads();
        else
            done.wait(round);
        if (fault != NO_FENCE) fence_after();
        // expect load_pending: race "tcgen05.wait::ld"
        unsigned word = load(base + own_lanes() + 15);
        if (fault == LOAD_PENDING) {
            __syncthreads();
            if (threadIdx.x == 96)
                multiply<GROUP>(base, matrix, matrix, form, false), done.commit<GROUP>();
            done.wait(1);
            out[threadIdx.x] = word, round = ROUNDS;
        }
        if (fault != LOAD_USED) wait_for_loads();
        sum += __uint_as_float(word);
    }
    out[blockIdx.x * 128 + threadIdx.x] = sum + spare[0];
    tensor_sync<GROUP>();
    if (threadIdx.x < 32) release<GROUP>(base, 32);
}

template <int GROUP = 1> static void run(bool fixed, Fault fault, unsigned cluster = GROUP) {
    float *out = unwritten<float>(128 * GROUP);
    cudaLaunchAttribute size = {.id = cudaLaunchAttributeClusterDimension,
                                .val = {.clusterDim = {cluster, 1, 1}}};
    cudaLaunchConfig_t config = {GROUP, 128, 0, 0, &size, 1};
    cudaLaunchKernelEx(&config, product<GROUP>, out, fixed ? NONE : fault);
    for (float sum : downloaded(out, 128 * GROUP)) CHECK(sum == ROUNDS * 16 || !fixed);
}

// says: __syncthreads() and mbarrier.arrive do not wait for it
BUG(no_commit_wait) { run(fixed, NO_COMMIT_WAIT); }
BUG(other_committer) { run(fixed, OTHER_COMMITTER); }
BUG(operand_reused) { run(fixed, OPERAND_REUSED); }
BUG(no_proxy_fence) { run(fixed, NO_PROXY_FENCE); }
BUG(load_pending) { run(fixed, LOAD_PENDING); }
BUG(accumulates) { run(fixed, ACCUMULATES); }
BUG(all_issue) { run(fixed, ALL_ISSUE); }
BUG(bad_shape) { run(fixed, BAD_SHAPE); }
BUG(bad_type) { run(fixed, BAD_TYPE); }
BUG(bad_swizzle) { run(fixed, BAD_SWIZZLE); }
BUG(old_descriptor) { run(fixed, OLD_DESCRIPTOR); }
// says: the matrix descriptor gives this address
BUG(long_stride) { run(fixed, LONG_STRIDE); }
BUG(overflows) { run(fixed, OVERFLOWS); }
BUG(lone_allocation) { run<2>(fixed, LONE_ALLOCATION); }
BUG(peer_not_ready) { run<2>(fixed, PEER_NOT_READY); }
BUG(no_cluster) { run<2>(fixed, NONE, fixed ? 2 : 1); }

// What NVIDIA's own code leaves out is only a note.
// says: after a tcgen05.ld that was not waited for
OK(load_used) { run(false, LOAD_USED); }
// says: no tcgen05.fence
OK(no_fence) { run(false, NO_FENCE); }
// never says: note[
// each: --seed=1
// each: --seed=2
OK(pair) { run<2>(true, NONE); }
