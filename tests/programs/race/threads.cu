// Races within a launch that need no flags: lanes, warps and blocks, in shared and global memory.
// also: -G
#include "scenario.h"

#include <cooperative_groups.h>

namespace cg = cooperative_groups;

__global__ void reverse(int *out, bool barrier) {
    __shared__ int tile[128];
    tile[threadIdx.x] = threadIdx.x; // expect read_after_write: race
    if (barrier) __syncthreads();
    out[threadIdx.x] = tile[127 - threadIdx.x]; // expect read_after_write: race
}

// says: __syncthreads()
// each: --threads=1
// each: --plain-paths
// each: --seed=3
BUG(read_after_write) { reverse<<<1, 128>>>(unwritten(128), fixed); }

__global__ void refill(int *out, bool barrier) {
    __shared__ int tile[64];
    for (int round = 0; round < 2; round++) {
        tile[threadIdx.x] = round; // expect write_after_read: race
        __syncthreads();
        out[threadIdx.x] += tile[threadIdx.x ^ 32]; // expect write_after_read: race
        if (barrier) __syncthreads();
    }
}

BUG(write_after_read) { refill<<<1, 64>>>(filled(64), fixed); }

__global__ void neighbours(int *out, unsigned mask) {
    __shared__ int tile[32];
    tile[threadIdx.x] = threadIdx.x; // expect lanes, partial_syncwarp: race
    if (mask) __syncwarp(mask == ~0u || threadIdx.x < 16 ? mask : ~mask);
    out[threadIdx.x] = tile[(threadIdx.x + 1) % 32]; // expect lanes, partial_syncwarp: race
}

// says: __syncwarp()
BUG(lanes) { neighbours<<<1, 32>>>(unwritten(32), fixed ? ~0u : 0); }
BUG(partial_syncwarp) { neighbours<<<1, 32>>>(unwritten(32), fixed ? ~0u : 0xffff); }

__global__ void number(int *out, int blocks) {
    out[blocks * blockIdx.x * blockDim.x + threadIdx.x] = blockIdx.x; // expect blocks: race
}

// says: blockIdx
// each: --threads=1
// each: --threads=8
BUG(blocks) { number<<<4, 64>>>(unwritten(256), fixed); }

__global__ void count(int *total, bool atomic) {
    if (atomic)
        atomicAdd(total, 1);
    else
        *total += 1; // expect lost_update: race
}

// says: atomic
BUG(lost_update) { count<<<64, 64>>>(filled(1), fixed); }

__global__ void peek(int *total, int *out, bool barrier) {
    atomicAdd(total, 1); // expect plain_against_atomic: race
    if (barrier) __syncthreads();
    if (threadIdx.x == 0) *out = *total; // expect plain_against_atomic: race
}

BUG(plain_against_atomic) { peek<<<1, 64>>>(filled(1), filled(1), fixed); }

__global__ void count_nearby(int *total) {
    atomicAdd_block(total, 1); // expect narrow_scope: race
}

// says: scope
BUG(narrow_scope) { count_nearby<<<fixed ? 1 : 2, 32>>>(filled(1)); }

__global__ void bytes(char *out, bool wide) {
    out[threadIdx.x] = threadIdx.x;                         // expect byte_against_word: race
    if (wide && threadIdx.x == 0) *(int *)out = 0x7f7f7f7f; // expect byte_against_word: race
}

BUG(byte_against_word) { bytes<<<1, 64>>>(unwritten<char>(64), !fixed); }

struct Bits {
    unsigned a : 4, b : 4;
};

__global__ void fields(Bits *bits, int other) {
    if (threadIdx.x == 0) bits[0].a = 1;      // expect bit_fields: race
    if (threadIdx.x == 32) bits[other].b = 2; // expect bit_fields: race
}

BUG(bit_fields) { fields<<<1, 64>>>(filled<Bits>(2), fixed); }

__global__ void many_readers(int *data, int *out, int written) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = data[0];                                       // expect one_writer_of_many: race
    if (i == gridDim.x * blockDim.x - 1) data[written] = 5; // expect one_writer_of_many: race
}

// each: --threads=1
// each: --threads=8
BUG(one_writer_of_many) { many_readers<<<4096, 256>>>(filled(2), unwritten(1 << 20), fixed); }

__device__ int global_slot[2];

__global__ void variable(int stride) {
    global_slot[blockIdx.x * stride] = blockIdx.x + 1; // expect variable: race "global_slot"
}

BUG(variable) { variable<<<2, 1>>>(fixed); }

__global__ void shift(const int *in, int *out) {
    out[threadIdx.x] = in[threadIdx.x + 1]; // expect aliased_arguments: race
}

BUG(aliased_arguments) {
    int *in = counting(65);
    shift<<<1, 64>>>(in, fixed ? unwritten(64) : in);
}

__global__ void through_table(int **table, const int *in, int *out) {
    if (blockIdx.x == 0) *out = *in;      // expect pointer_from_memory: race
    if (blockIdx.x == 1) table[0][0] = 3; // expect pointer_from_memory: race
}

BUG(pointer_from_memory) {
    int *in = filled(1);
    through_table<<<2, 1>>>(filled<int *>(1, fixed ? filled(1) : in), in, filled(1));
}

__global__ void tiles(int *out, bool whole) {
    __shared__ int tile[64];
    auto block = cg::this_thread_block();
    tile[threadIdx.x] = threadIdx.x; // expect tile_too_small: race
    if (whole)
        cg::tiled_partition<16>(block).sync();
    else
        cg::tiled_partition<8>(block).sync();
    out[threadIdx.x] = tile[threadIdx.x ^ 8]; // expect tile_too_small: race
}

BUG(tile_too_small) { tiles<<<1, 64>>>(unwritten(64), fixed); }

__global__ void volatile_sum(int *out, bool sync) {
    __shared__ volatile int tile[64];
    tile[threadIdx.x] = 1, tile[threadIdx.x + 32] = 0;
    __syncthreads();
    for (int step = 16; step; step /= 2) {
        int sum = tile[threadIdx.x] + tile[threadIdx.x + step];
        if (sync) __syncwarp();
        tile[threadIdx.x] = sum; // expect volatile_exchange: race warning
        if (sync) __syncwarp();
    }
    if (threadIdx.x == 0) *out = tile[0];
}

BUG(volatile_exchange) { volatile_sum<<<1, 32>>>(filled(1), fixed); }

__global__ void raise_flag(int *flag) { *flag = 1; } // expect same_value: race note

OK(same_value) { raise_flag<<<4, 64>>>(filled(1)); }

__global__ void raise_to(float *most) {
    int old = *(int *)most, seen;
    do {
        seen = old;
        float next = fmaxf(__int_as_float(seen), blockIdx.x * 64 + threadIdx.x);
        old = atomicCAS((int *)most, seen, __float_as_int(next));
    } while (old != seen);
}

OK(read_seeds_cas_loop) {
    float *most = filled<float>(1);
    raise_to<<<4, 64>>>(most);
    CHECK(first(most) == 255);
}
