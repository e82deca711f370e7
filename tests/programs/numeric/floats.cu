// NaNs and infinities: where they are made, how they travel, and which are no fault.
// also: -G
// also: --use_fast_math
#include "scenario.h"

#include <cmath>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

template <class T> __global__ void divide(const T *a, const T *b, T *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    // expect by_zero, double_by_zero, through_kernels, copied, pinned: nan warning
    out[i] = a[i] / b[i];
}

template <class T> T *quotients(bool fixed, T *out = unwritten<T>(128)) {
    std::vector<T> divisors(128, 4);
    divisors[70] = fixed;
    divide<<<2, 64>>>(filled<T>(128, 3), uploaded(divisors), out);
    return out;
}

// says: divides by zero, and the infinity reaches the host
// says: thread 6 of block 1 computes 3 / 0 = inf
// each: --simd=portable
// each: --simd=avx2
// each: --checks=numeric
// each: --seed=1
BUG(by_zero) { downloaded(quotients<float>(fixed), 128); }

// says: 3 / 0 = inf
BUG(double_by_zero) { downloaded(quotients<double>(fixed), 128); }

// options: --checks=memory,init,race,sync,api
OK(check_is_off) { downloaded(quotients<float>(false), 128); }

OK(never_fetched) { downloaded(quotients<float>(false), 70); }

OK(overwritten) {
    float *out = quotients<float>(false);
    downloaded(quotients<float>(true, out), 128);
}

__device__ __noinline__ float negated(float x) { return -x; }

__global__ void total(const float *in, __nv_bfloat16 *out) {
    __shared__ double parts[4];
    float sum = negated(in[threadIdx.x]);
    for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) *out = float(fabs(parts[0] + parts[1] + parts[2] + parts[3]));
}

BUG(through_kernels) {
    auto *sum = unwritten<__nv_bfloat16>(1);
    float *terms = quotients<float>(fixed);
    total<<<1, 128>>>(terms, sum);
    first(sum);
}

BUG(copied) {
    float *copy = unwritten<float>(128);
    cudaMemcpy(copy, quotients<float>(fixed), 128 * sizeof(float), cudaMemcpyDeviceToDevice);
    downloaded(copy, 128);
}

// says: it is stored here
BUG(pinned) {
    float *out;
    CHECK(cudaMallocHost(&out, 128 * sizeof(float)) == cudaSuccess);
    quotients<float>(fixed, out);
    cudaDeviceSynchronize();
}

__global__ void mend(float *values) {
    if (!isfinite(values[threadIdx.x])) values[threadIdx.x] = 0;
}

OK(mended_by_a_later_kernel) {
    float *out = quotients<float>(false), *pinned;
    mend<<<1, 128>>>(out);
    CHECK(downloaded(out, 128)[70] == 0);
    CHECK(cudaMallocHost(&pinned, 128 * sizeof(float)) == cudaSuccess);
    mend<<<1, 128>>>(quotients<float>(false, pinned));
    cudaDeviceSynchronize();
    CHECK(pinned[70] == 0);
}

// Every thread divides by zero, and only one keeps the result.
__global__ void keep_one(const float *zeros, float *out, int keeper) {
    float ratio = (threadIdx.x + 1) / zeros[threadIdx.x]; // expect the_right_thread: nan
    out[threadIdx.x] = threadIdx.x == keeper ? ratio : 0;
}

// says: thread 41 of block 0 computes 42 / 0
BUG(the_right_thread) {
    float *out = unwritten<float>(64);
    keep_one<<<1, 64>>>(filled<float>(64), out, fixed ? -1 : 41);
    downloaded(out, 64);
}

// The division is the same in every block, so a warp does it once.
__global__ void last_block_keeps(float *out, float start) {
    float term = 1 / (threadIdx.x + start); // expect same_in_every_block: nan
    if (blockIdx.x == gridDim.x - 1) out[threadIdx.x] = term;
}

// options: --threads=1
BUG(same_in_every_block) {
    float *out = unwritten<float>(32);
    last_block_keeps<<<9, 32>>>(out, fixed);
    downloaded(out, 32);
}

__global__ void softmax(const float *in, float *out, float top) {
    float sum = 0;
    for (int i = 0; i < blockDim.x; i++) sum += expf(in[i] - top);
    float own = expf(in[threadIdx.x] - top); // expect no_maximum: nan "overflows a float in an exp"
    out[threadIdx.x] = own / sum;            // expect no_maximum: nan "from that infinity"
}

// says: subtract the largest value first
BUG(no_maximum) {
    float *out = unwritten<float>(4);
    softmax<<<1, 4>>>(uploaded<float>({1, 2, 300, 4}), out, fixed ? 300 : 0);
    downloaded(out, 4);
}

OK(masked_scores) {
    float *out = unwritten<float>(4);
    softmax<<<1, 4>>>(uploaded<float>({-INFINITY, 2, -3.4e38f, 2}), out, 2);
    CHECK(downloaded(out, 4)[1] == 0.5f);
}

enum Function { LOG, LOG2, EXP, ROOT, POWER, GAMMA, ARC, TIMES, MINUS };

template <class T> __global__ void apply(Function function, T x, T y, T *out) {
    // expect log_zero, log_negative, double_log, double_log_negative: nan "logarithm"
    if (function == LOG) *out = log(x);
    if (function == LOG2) *out = log2(x); // expect log2_zero: nan "logarithm of zero"
    // expect exp_large, exp_huge, double_exp: nan "exponential"
    if (function == EXP) *out = exp(x);
    if (function == ROOT) *out = sqrt(x);         // expect root: nan "sqrt(-0.25) = NaN"
    if (function == POWER) *out = pow(x, y);      // expect power, power_large, double_power: nan
    if (function == GAMMA) *out = pow(x, T(0.4)); // expect fixed_power, double_fixed_power: nan
    if (function == ARC) *out = acos(x);          // expect arc, double_arc: nan
    if (function == TIMES) *out = x * y;          // expect times_zero, too_large: nan
    if (function == MINUS) *out = x - y;          // expect both_infinite: nan "-inf - -inf = NaN"
}

template <class T> T applied(Function function, T x, T y = 0) {
    T *out = unwritten<T>(1);
    apply<<<1, 1>>>(function, x, y, out);
    return first(out);
}

BUG(log_zero) { applied<float>(LOG, fixed); }
// says: (-2) = NaN
BUG(log_negative) { applied<float>(LOG, fixed ? 1 : -2); }
// says: (-2) = NaN
BUG(double_log_negative) { applied<double>(LOG, fixed ? 1 : -2); }
BUG(log2_zero) { applied<float>(LOG2, fixed); }
BUG(double_log) { applied<double>(LOG, fixed); }
BUG(exp_large) { applied<float>(EXP, fixed ? 88 : 100); }
// says: exp(3e+38) = inf
BUG(exp_huge) { applied<float>(EXP, fixed ? -3e38 : 3e38); }
BUG(double_exp) { applied<double>(EXP, fixed ? 700 : 800); }
BUG(root) { applied<float>(ROOT, fixed ? 0 : -0.25); }
BUG(power) { applied<float>(POWER, fixed ? 2 : -2, 1.5); }
BUG(power_large) { applied<float>(POWER, 10, fixed ? 30 : 60); }
BUG(double_power) { applied<double>(POWER, -2, fixed ? 2 : 1.5); }
BUG(fixed_power) { applied<float>(GAMMA, fixed ? 0 : -2); }
BUG(double_fixed_power) { applied<double>(GAMMA, fixed ? 0 : -2); }
BUG(arc) { applied<float>(ARC, fixed ? 1 : 1.001); }
BUG(double_arc) { applied<double>(ARC, fixed ? 1 : 1.001); }
// says: multiplies an infinity by zero
BUG(times_zero) { applied<float>(TIMES, INFINITY, fixed); }
// says: overflows a double
BUG(too_large) { applied<double>(TIMES, 1e200, fixed ? 1 : 1e200); }
BUG(both_infinite) { applied<float>(MINUS, -INFINITY, fixed ? 0 : -INFINITY); }

template <class T> void pass_inputs_on() {
    for (Function function : {LOG, LOG2, EXP, ROOT, POWER, GAMMA, TIMES, MINUS}) {
        applied<T>(function, NAN, 1.5);
        applied<T>(function, INFINITY, 1.5);
    }
    applied<T>(ARC, NAN);
    CHECK(applied<T>(EXP, -INFINITY) == 0);
}

OK(inputs_that_were_so) {
    pass_inputs_on<float>();
    pass_inputs_on<double>();
}

__global__ void harmless(const float *in, float *out) {
    float x = in[0], zero = in[1];
    out[0] = zero == 0 ? -INFINITY : logf(zero);
    out[1] = 1 / (1 + expf(x));
    out[2] = fminf(x / zero, 6);
    out[3] = fmaxf(zero / zero, 0);
    out[4] = x / zero > 1;
    out[5] = in[2] + logf(zero);
    out[6] = __float_as_int(x / zero) >> 23;
    out[7] = tanhf(x * 1e37f);
    out[8] = x > 100 ? NAN : x;
    ((int *)out)[9] = __float_as_uint(x / zero) >> 23;
}

OK(constants_and_values_that_vanish) {
    float *out = unwritten<float>(10);
    harmless<<<1, 1>>>(uploaded<float>({200, 0, -INFINITY}), out);
    CHECK(downloaded(out, 10)[2] == 6);
}

__global__ void show(float x) {
    printf("%f\n", rsqrtf(x)); // expect printed: nan "is printed"
}

BUG(printed) {
    show<<<1, 1>>>(fixed);
    cudaDeviceSynchronize();
}

template <class T> __global__ void add_up(T *sum, T term, T divisor) {
    if (blockIdx.x == gridDim.x / 2 && threadIdx.x == 3)
        term = term / divisor; // expect summed: nan
    atomicAdd(sum, term);      // expect half_atomics, float_atomics: nan "overflows"
}

template <class T> void added_up(float term, float divisor) {
    T *sum = filled<T>(1, T(0.0f));
    add_up<T><<<200, 64>>>(sum, T(term), T(divisor));
    first(sum);
}

// options: --threads=4
BUG(summed) { added_up<float>(1, fixed); }
BUG(float_atomics) { added_up<float>(fixed ? 1 : 1e36, 1); }
BUG(half_atomics) { added_up<__half>(fixed ? 1 : 100, 1); }

__global__ void squares(const __half2 *in, __half2 *out, float *scales) {
    // expect half_pair: nan warning "300 * 300 = inf"
    // expect half_vanishes: nan note
    __half2 square = in[0] * in[0];
    out[0] = __low2half2(square);
    out[1] = square;
    *scales = rsqrtf(__high2float(square));
}

void squared(float high, int count) {
    __half2 *out = unwritten<__half2>(2);
    squares<<<1, 1>>>(filled(1, __floats2half2_rn(3, high)), out, unwritten<float>(1));
    downloaded(out, count);
}

// says: a half holds at most 65,504
// never says: note[nan]
BUG(half_pair) { squared(fixed ? 200 : 300, 2); }
BUG(half_vanishes) { squared(fixed ? 200 : 300, 1); }

__global__ void narrow(float x, __half *out) {
    out[0] = x; // expect to_half: nan "70000 as a half"
}

// never says: uninitialized
BUG(to_half) {
    __half *out = unwritten<__half>(2);
    narrow<<<1, 1>>>(fixed ? 65000 : 70000, out);
    first(out);
}

__global__ void store_bfloat(float x, __nv_bfloat16 *out) {
    *out = sqrtf(x); // expect to_bfloat: nan
}

BUG(to_bfloat) {
    auto *out = unwritten<__nv_bfloat16>(1);
    store_bfloat<<<1, 1>>>(fixed ? 1 : -1, out);
    first(out);
}

__global__ void multiply(const __half *a, const __half *b, __half *out) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, __half, row_major> left;
    fragment<matrix_b, 16, 16, 16, __half, col_major> right;
    fragment<accumulator, 16, 16, 16, __half> sums;
    fill_fragment(sums, 0);
    load_matrix_sync(left, a, 16);
    load_matrix_sync(right, b, 16);
    mma_sync(sums, left, right, sums); // expect matrix_overflows, matrix_masked: nan
    store_matrix_sync(out, sums, 16, mem_row_major);
}

void multiplied(float a, float b) {
    __half *out = unwritten<__half>(256);
    multiply<<<1, 32>>>(filled<__half>(256, a), filled<__half>(256, b), out);
    downloaded(out, 256);
}

// says: overflows a half
BUG(matrix_overflows) { multiplied(100, fixed ? 10 : 100); }
// says: an infinity times 0 is NaN
BUG(matrix_masked) { multiplied(-INFINITY, fixed); }

__global__ void choose(const float *unset, float zero, int take_unset, float *out) {
    // expect beside_unwritten: nan
    // expect unwritten_stays: uninitialized
    float a = unset[0] * 2, b = 1 / zero;
    asm("slct.f32.s32 %0, %1, %2, %3;" : "=f"(*out) : "f"(a), "f"(b), "r"(take_unset - 1));
}

void chosen(float divisor, bool take_unset) {
    float *out = unwritten<float>(1);
    choose<<<1, 1>>>(unwritten<float>(1), divisor, take_unset, out);
    first(out);
}

BUG(beside_unwritten) { chosen(fixed, false); }
BUG(unwritten_stays) { chosen(fixed, !fixed); }

__global__ void invert(const float *in, float *out) {
    out[threadIdx.x] = 1 / in[threadIdx.x]; // expect after_an_overrun: out-of-bounds
}

// never says: [nan]
BUG(after_an_overrun) {
    float *out = unwritten<float>(32);
    invert<<<1, 32>>>(filled<float>(fixed ? 32 : 31, 1), out);
    downloaded(out, 32);
}
