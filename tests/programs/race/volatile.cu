// Volatile data needs ordering as any other does. Volatile flags, peeks and seeds do not.
// also: -G
#include "scenario.h"

__global__ void tally(volatile int *bins, int spread, bool atomic) {
    int bin = threadIdx.x * 7 % spread;
    if (atomic)
        atomicAdd((int *)bins + bin, 1);
    else
        bins[bin] += 1; // expect lost_update, lost_in_one_warp, lost_in_bins: race error
}

// says: updates are lost
// says: atomicAdd
BUG(lost_update) { tally<<<4, 64>>>(filled(1), 1, fixed); }
BUG(lost_in_one_warp) { tally<<<1, 32>>>(filled(1), 1, fixed); }
BUG(lost_in_bins) { tally<<<2, 32>>>(filled(32), 32, fixed); }

__global__ void largest(volatile int *best, const int *in) {
    int value = in[blockIdx.x];
    if (value <= *best) return; // expect compare_then_store: race error
    *best = value;
}

__global__ void peek(volatile int *best, const int *in) {
    int value = in[blockIdx.x] + threadIdx.x;
    if (value > *best) atomicMax((int *)best, value);
}

BUG(compare_then_store) {
    if (fixed)
        peek<<<64, 64>>>(filled(1), counting(64));
    else
        largest<<<64, 1>>>(filled(1), counting(64));
}

// More warps peek than the race check could remember.
OK(many_peeks) { peek<<<20000, 128>>>(filled(1), counting(20000)); }

__global__ void trade(float *out, bool barrier) {
    __shared__ volatile float tile[64];
    tile[threadIdx.x] = threadIdx.x; // expect between_warps: race error
    if (barrier) __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x ^ 32];
}

// says: __syncthreads()
BUG(between_warps) { trade<<<1, 64>>>(unwritten<float>(64), fixed); }

__global__ void fold_largest(const int *in, int *out, bool barrier) {
    __shared__ volatile int tile[128];
    int t = threadIdx.x;
    tile[t] = in[t];
    __syncthreads();
    for (int step = 64; step >= 32; step /= 2) {
        if (t < step && tile[t + step] > tile[t]) tile[t] = tile[t + step]; // expect maximum: race
        if (barrier) __syncthreads();
    }
    if (t < 32) out[t] = tile[t];
}

BUG(maximum) { fold_largest<<<1, 128>>>(counting(128), unwritten(32), fixed); }

__global__ void clear_and_add(volatile int *sum, bool barrier) {
    if (threadIdx.x == 0) *sum = 0; // expect store_against_atomic: race error
    if (barrier) __syncthreads();
    if (threadIdx.x >= 32) atomicAdd((int *)sum, 1);
}

BUG(store_against_atomic) { clear_and_add<<<1, 64>>>(filled(1), fixed); }

__global__ void hand_over(volatile int *data, volatile int *ready, int *out, bool fence) {
    if (blockIdx.x == 1) {
        *data = 42; // expect no_release: race error
        if (fence) __threadfence();
        *ready = 1;
    } else {
        while (!*ready) {
        }
        *out = *data;
    }
}

// A volatile read needs no fence after the flag.
BUG(no_release) { hand_over<<<2, 1>>>(filled(1), filled(1), filled(1), fixed); }

__global__ void locked(int *lock, volatile int *total, bool fence) {
    while (atomicCAS(lock, 0, 1)) {
    }
    *total += 1; // expect lock_without_fence: race error
    if (fence) __threadfence();
    *(volatile int *)lock = 0;
}

BUG(lock_without_fence) { locked<<<8, 1>>>(filled(1), filled(1), fixed); }

__device__ __noinline__ unsigned fetch(volatile unsigned *word) { return *word; }

__global__ void look_back(volatile unsigned *status, unsigned *out) {
    enum : unsigned { PARTIAL = 1u << 30, WHOLE = 1u << 31 };
    unsigned sum = 0;
    status[blockIdx.x] = PARTIAL | 3;
    for (int i = (int)blockIdx.x - 1; i >= 0; i--) {
        unsigned word = fetch(status + i);
        while (!word) word = fetch(status + i);
        sum += word & (PARTIAL - 1);
        if (word & WHOLE) break;
    }
    status[blockIdx.x] = WHOLE | (sum + 3);
    out[blockIdx.x] = sum;
}

// each: --threads=1
// each: --seed=2
OK(words_with_their_own_flag) {
    unsigned *out = unwritten<unsigned>(64);
    look_back<<<64, 1>>>(filled<unsigned>(64), out);
    CHECK(first(out + 63) == 189);
}

__global__ void read_again(volatile long long *slots, int *out) {
    slots[blockIdx.x] = 1LL << 32 | blockIdx.x;
    if (!blockIdx.x) return;
    while (slots[blockIdx.x - 1] >> 32 != 1) {
    }
    out[blockIdx.x] = (int)slots[blockIdx.x - 1];
    slots[blockIdx.x] = 1LL << 32;
}

OK(polled_word_read_again) { read_again<<<8, 1>>>(filled<long long>(8), filled(8)); }

__global__ void search(const int *in, volatile int *found) {
    __shared__ int stop;
    for (int round = 0; round < 4; round++) {
        if (threadIdx.x == 0) stop = *found;
        __syncthreads();
        if (stop) break;
        int i = (round * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
        if (in[i] % 100 == 99) *found = i;
        __syncthreads();
    }
}

OK(early_exit) { search<<<4, 64>>>(counting(1024), filled(1)); }

__global__ void raise(volatile int *flag) { *flag = 1; }

// never says: same value
OK(one_value) { raise<<<4, 64>>>(filled(1)); }

struct Ring {
    unsigned head, tail;
    int items[4];
};

__global__ void stream(volatile Ring *ring, int *out) {
    for (int i = 0; i < 20; i++) {
        if (blockIdx.x) {
            while (ring->head - ring->tail == 4) {
            }
            ring->items[ring->head % 4] = i;
            __threadfence();
            ring->head = ring->head + 1;
        } else {
            while (ring->head == ring->tail) {
            }
            out[i] = ring->items[ring->tail % 4];
            __threadfence();
            ring->tail = ring->tail + 1;
        }
    }
}

OK(queue) {
    int *out = unwritten(20);
    stream<<<2, 1>>>(filled<Ring>(1), out);
    CHECK(first(out + 19) == 19);
}

__global__ void tickets(int *next, volatile int *serving, int *total) {
    int mine = atomicAdd(next, 1);
    while (*serving != mine) {
    }
    __threadfence();
    *total += 1;
    __threadfence();
    *serving += 1;
}

OK(ticket_lock) { tickets<<<8, 1>>>(filled(1), filled(1), filled(1)); }

__global__ void last_block_sums(volatile float *parts, unsigned *done, float *out) {
    __shared__ bool last;
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = 2;
        __threadfence();
        last = atomicInc(done, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (last) atomicAdd(out, parts[threadIdx.x]);
}

OK(last_block) {
    last_block_sums<<<32, 32>>>(unwritten<float>(32), filled<unsigned>(1), filled<float>(1));
}

__global__ void insert(volatile int *table, int *slots) {
    int key = threadIdx.x % 40 + 1;
    for (int slot = key * 5 % 64;; slot = (slot + 1) % 64) {
        int held = table[slot];
        if (!held) held = atomicCAS((int *)table + slot, 0, key);
        if (held && held != key) continue;
        slots[blockIdx.x * blockDim.x + threadIdx.x] = slot;
        return;
    }
}

OK(hash_table) { insert<<<2, 64>>>(filled(64), unwritten(128)); }

__global__ void relax(volatile int *distance) {
    int from = threadIdx.x, to = (from * 3 + blockIdx.x) % 64, through = distance[from] + 1;
    if (through < distance[to]) atomicMin((int *)distance + to, through);
}

OK(shortest_paths) { relax<<<4, 64>>>(counting(64)); }

// Seeds of a compare-and-swap, which are plain reads.

__global__ void claim(int *word, int *out) {
    int seen = *word; // expect seed_is_a_result: race error
    out[blockIdx.x] = seen;
    atomicCAS(word, seen, seen + 1);
}

__global__ void take_slot(int *count, int *out) {
    int seen = *count, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(count, assumed, assumed + 1);
    } while (seen != assumed);
    out[assumed] = blockIdx.x;
}

BUG(seed_is_a_result) { (fixed ? take_slot : claim)<<<8, 1>>>(filled(1), filled(8)); }

__global__ void guess_elsewhere(int *data, int *lock, bool writes) {
    if (blockIdx.x == 0 && writes) *data = 1; // expect seed_of_another_word: race error
    if (blockIdx.x == 1) atomicCAS(lock, *data, 2);
}

BUG(seed_of_another_word) { guess_elsewhere<<<2, 1>>>(filled(1), filled(1), !fixed); }

__device__ double add(double *sum, double term) {
    auto *word = (unsigned long long *)sum;
    unsigned long long old = *word, assumed;
    do {
        assumed = old;
        old = atomicCAS(word, assumed, __double_as_longlong(term + __longlong_as_double(assumed)));
    } while (assumed != old);
    return __longlong_as_double(old);
}

__global__ void push(int *top, int *next, double *sum, double *before) {
    int own = blockIdx.x, old = *top;
    for (;;) {
        next[own] = old;
        int seen = atomicCAS(top, old, own);
        if (seen == old) break;
        old = seen;
    }
    before[own] = add(sum, 1);
}

OK(confirmed_seeds) {
    push<<<8, 1>>>(filled(1, -1), unwritten(8), filled<double>(1), unwritten<double>(8));
}
