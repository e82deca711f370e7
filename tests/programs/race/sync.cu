// Barriers, lane masks and waits that never end. The bugs may hang a real GPU.
// also: -G
#include "scenario.h"

__global__ void two_barriers(int *out, int split) {
    __shared__ int tile[64];
    tile[threadIdx.x] = threadIdx.x;
    if (threadIdx.x < split) {
        __syncthreads(); // expect warps_diverge, lanes_diverge: barrier-divergence
        out[threadIdx.x] = tile[63 - threadIdx.x];
    } else {
        atomicAdd(out + 64, 1);
        __syncthreads(); // expect warps_diverge, lanes_diverge: barrier-divergence
        atomicAdd(out + 65, tile[0]);
    }
}

BUG(warps_diverge) { two_barriers<<<1, 64>>>(filled(66), fixed ? 64 : 32); }
BUG(lanes_diverge) { two_barriers<<<1, 64>>>(filled(66), fixed ? 64 : 5); }

__global__ void uneven(int *out, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        out[i] = i;
        __syncthreads(); // expect uneven_loop: barrier-divergence
    }
    atomicAdd(out + 128, 1);
    __syncthreads();
}

BUG(uneven_loop) { uneven<<<1, 64>>>(filled(129), fixed ? 128 : 100); }

__global__ void leave_early(int *out) {
    if (threadIdx.x >= 40) return;
    out[threadIdx.x] = 1;
    __syncthreads();
    out[64 + threadIdx.x] = out[39 - threadIdx.x];
}

OK(exit_before_barrier) { leave_early<<<1, 64>>>(filled(128)); }

__global__ void vote(int *out, unsigned mask) {
    out[threadIdx.x] = __ballot_sync(mask, 1); // expect mask_omits_caller: warp-sync
}

BUG(mask_omits_caller) { vote<<<1, 32>>>(filled(32), fixed ? ~0u : 0xffff); }

__global__ void half_shuffle(int *out, unsigned mask) {
    int value = threadIdx.x;
    if (threadIdx.x < 16) value = __shfl_xor_sync(mask, value, 1); // expect absent_lanes: warp-sync
    __syncthreads();
    out[threadIdx.x] = value;
}

BUG(absent_lanes) { half_shuffle<<<1, 32>>>(filled(32), fixed ? 0xffff : ~0u); }

__global__ void from_lane(int *out, int source) {
    out[threadIdx.x] =
        __shfl_sync(0xffff, threadIdx.x, source); // expect inactive_source: warp-sync
}

BUG(inactive_source) {
    int *out = filled(16);
    from_lane<<<1, 16>>>(out, fixed ? 15 : 20);
    first(out);
}

__global__ void await(volatile int *flag, int setter) {
    if (blockIdx.x == setter) *flag = 1;
    while (!*flag) { // expect flag_never_set, setter_not_resident: deadlock
    }
}

BUG(flag_never_set) { await<<<2, 32>>>(filled(1), fixed ? 1 : 2); }

// options: --device=t4
// says: 60 cannot start
BUG(setter_not_resident) { await<<<100, 1024>>>(filled(1), fixed ? 39 : 99); }

__global__ void two_locks(int *locks, int other) {
    int own = blockIdx.x ? other : 0;
    atomicAdd(locks + 2, 1);
    while (atomicCAS(locks + own, 0, 1)) {
    }
    while (other && atomicAdd(locks + !own, 0) == 0) {
    }
    while (atomicCAS(locks + !own, 0, 1)) { // expect lock_order: deadlock
    }
    atomicExch(locks + !own, 0);
    atomicExch(locks + own, 0);
}

BUG(lock_order) { two_locks<<<2, 1>>>(filled(3), !fixed); }

__global__ void counted(int threads) {
    asm volatile("bar.sync 1, %0;" ::"r"(threads)); // expect count_too_high: deadlock
}

BUG(count_too_high) { counted<<<1, 64>>>(fixed ? 64 : 96); }

__global__ void count_up(unsigned *out, unsigned step) {
    for (unsigned i = 0; i != 101; i += step) atomicAdd(out, i); // expect endless: incomplete
}

// options: --timeout=1
BUG(endless) { count_up<<<1, 1>>>(filled<unsigned>(1), fixed ? 1 : 2); }

__global__ void relay(int *out) {
    __shared__ volatile int turn;
    if (threadIdx.x == 0) turn = blockDim.x - 1;
    __syncthreads();
    while (turn != threadIdx.x) {
    }
    atomicAdd(out, 1);
    turn = threadIdx.x - 1;
}

OK(lanes_wait_for_later_lanes) {
    int *out = filled(1);
    relay<<<2, 96>>>(out);
    CHECK(first(out) == 192);
}
