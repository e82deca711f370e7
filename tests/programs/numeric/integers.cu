// Divisions by zero and shifts past the width count only where their results are used.
// also: -G
#include "scenario.h"

template <class T> __global__ void share(const T *parts, T *out) {
    out[threadIdx.x] = 90 / parts[threadIdx.x] + 1; // expect quotient, wide: arithmetic error
}

template <class T> void shared_out(bool fixed, int fetched) {
    T *out = unwritten<T>(3);
    share<<<1, 3>>>(uploaded<T>({2, 3, T(fixed)}), out);
    downloaded(out, fetched);
}

// says: thread 2 of block 0 computes 90 / 0
// never says: uninitialized
BUG(quotient) { shared_out<int>(fixed, 3); }
BUG(wide) { shared_out<unsigned long long>(fixed, 3); }
OK(never_fetched) { shared_out<int>(false, 2); }

__global__ void every(int period, int *out) {
    if ((threadIdx.x + 5) % period == 0) *out = 1; // expect branch: arithmetic "5 % 0"
}

// says: decides a branch
BUG(branch) { every<<<1, 1>>>(fixed, filled(1)); }

__global__ void idle_lanes(const int *counts, int *out) {
    int count = counts[threadIdx.x], mean;
    asm volatile("div.s32 %0, 12, %1;" : "=r"(mean) : "r"(count));
    out[threadIdx.x] = (count ? mean : 0) + mean * count;
}

OK(discarded) {
    int *out = unwritten(2);
    idle_lanes<<<1, 2>>>(uploaded<int>({0, 4}), out);
    CHECK(downloaded(out, 2)[1] == 15);
}

__global__ void low_bits(int count, unsigned *out) {
    *out = (1U << count) - 1; // expect full_mask: arithmetic note "<< 32"
}

BUG(full_mask) {
    unsigned *out = unwritten<unsigned>(1);
    low_bits<<<1, 1>>>(fixed ? 31 : 32, out);
    CHECK(first(out) == (fixed ? ~0U >> 1 : ~0U));
}

__global__ void has_bit(long long set, int bit, int *out) {
    if (set >> bit > 0) *out = 1; // expect wide_shift: arithmetic note "64-bit number by 70"
}

BUG(wide_shift) { has_bit<<<1, 1>>>(5, fixed ? 2 : 70, filled(1)); }

__global__ void guarded(int count, unsigned __int128 wide, unsigned *out) {
    out[0] = count < 32 ? (1U << count) - 1 : ~0U;
    out[1] = unsigned((wide << (count + 40)) >> 96);
    out[2] = __funnelshift_l(out[0], out[1], count);
}

// never says: arithmetic]
OK(guarded_shifts) {
    unsigned *out = unwritten<unsigned>(3);
    for (int count : {0, 32, 40}) guarded<<<1, 1>>>(count, 77, out);
    downloaded(out, 3);
}

__global__ void doubled(const unsigned long long *word, unsigned mask, int *out) {
    unsigned long long x = *word, twice;
    unsigned low = x, low_twice;
    asm volatile("add.u64 %0, %1, %1;" : "=l"(twice) : "l"(x));
    asm volatile("add.u32 %0, %1, %1;" : "=r"(low_twice) : "r"(low));
    if ((twice | low_twice) & mask) *out = 1; // expect doubling: uninitialized
}

// The second byte is unwritten, and doubling moves it to bits 9 to 16.
BUG(doubling) {
    auto *word = unwritten<unsigned long long>(1);
    cudaMemset(word, 1, 1);
    cudaMemset((char *)word + 2, 1, 6);
    doubled<<<1, 1>>>(word, fixed ? ~0x1fe00U : 0x10000, filled(1));
}
