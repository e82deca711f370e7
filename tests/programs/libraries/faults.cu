// Faults in the use of cuBLAS's solvers, cuBLASLt, cuFFT, cuSOLVER and cuSPARSE.
// nvcc: -lcublas -lcublasLt -lcufft -lcusolver -lcusparse
#include "scenario.h"

#include <cublasLt.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <cusparse.h>

#include <complex>

static const float one = 1, zero = 0;
static const auto LOWER = CUBLAS_FILL_MODE_LOWER, UPPER = CUBLAS_FILL_MODE_UPPER;
static const auto N = CUBLAS_OP_N;

template <class Handle, class Result> static Handle made(Result (*create)(Handle *)) {
    Handle handle;
    CHECK(create(&handle) == 0);
    return handle;
}

// Of a 2 by 2 matrix.
static float *lower_triangle() {
    float *a = unwritten<float>(4);
    const float values[] = {4, 2, 0, 5};
    cudaMemcpy(a, values, 2 * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpy(a + 3, values + 3, sizeof(float), cudaMemcpyHostToDevice);
    return a;
}

BUG(wrong_triangle) {
    float *x = filled<float>(2, 4);
    auto h = made(cublasCreate);
    // expect wrong_triangle: uninitialized "reads A"
    cublasStrsv(h, fixed ? LOWER : UPPER, N, CUBLAS_DIAG_NON_UNIT, 2, lower_triangle(), 2, x, 1);
    CHECK(!fixed || downloaded(x, 2) == std::vector<float>({1, 0.4f}));
}

BUG(other_triangle_of_result) {
    float *c = unwritten<float>(4), sum;
    auto h = made(cublasCreate);
    cublasSsyrk(h, LOWER, N, 2, 1, &one, filled<float>(2, 3), 2, &zero, c, 2);
    cublasSasum(h, fixed ? 2 : 4, c, 1, &sum); // expect other_triangle_of_result: uninitialized
    CHECK(!fixed || sum == 18);
}

// says: takes Aarray in device memory
BUG(pointers_on_the_host) {
    std::vector<float *> batch = {counting<float>(4)};
    auto h = made(cublasCreate);
    float **given = fixed ? uploaded(batch) : batch.data();
    // expect pointers_on_the_host: host-pointer|api-error "Aarray"
    cublasSgetrfBatched(h, 2, given, 2, unwritten(2), unwritten(1), 1);
}

BUG(pivots_from_zero) {
    float *a = filled<float>(1, 2), *b = filled<float>(1, 6);
    auto h = made(cusolverDnCreate);
    // expect pivots_from_zero: api-error "ipiv[0] is 0"
    cusolverDnSgetrs(h, N, 1, 1, a, 1, filled(1, fixed ? 1 : 0), b, 1, unwritten(1));
    CHECK(!fixed || first(b) == 3);
}

BUG(workspace_in_bytes) {
    float *a = lower_triangle();
    auto h = made(cusolverDnCreate);
    int size;
    cusolverDnSpotrf_bufferSize(h, LOWER, 2, a, 2, &size);
    float *work = (float *)unwritten<char>(fixed ? size * sizeof(float) : size);
    // expect workspace_in_bytes: out-of-bounds "the workspace"
    cusolverDnSpotrf(h, LOWER, 2, a, 2, work, size, unwritten(1));
    CHECK(first(a) == 2);
}

BUG(short_bias) {
    auto h = made(cublasLtCreate);
    cublasLtMatmulDescOpaque_t how;
    cublasLtMatrixLayoutOpaque_t square;
    cublasLtMatmulDescInit(&how, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatrixLayoutInit(&square, CUDA_R_32F, 2, 2, 2);
    const auto epilogue = CUBLASLT_EPILOGUE_BIAS;
    float *a = filled<float>(4, 1), *d = unwritten<float>(4), *bias = filled<float>(1 + fixed, 5);
    cublasLtMatmulDescSetAttribute(&how, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4);
    cublasLtMatmulDescSetAttribute(&how, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, 8);
    auto *s = &square;
    // expect short_bias: out-of-bounds "the bias"
    cublasLtMatmul(h, &how, &one, a, s, a, s, &zero, d, s, d, s, nullptr, nullptr, 0, 0);
    CHECK(first(d + 3) == 7 || !fixed);
}

// says: works out the extent of A from the dimensions
// never says: in bytes
BUG(leading_dimension_too_large) {
    float *a = filled<float>(6, 1), *x = filled<float>(3, 2), *y = unwritten<float>(2);
    auto h = made(cublasCreate);
    // expect leading_dimension_too_large: out-of-bounds "A starts at byte 0"
    cublasSgemv(h, N, 2, 3, &one, a, fixed ? 2 : 3, x, 1, &zero, y, 1);
    CHECK(!fixed || first(y) == 6);
}

// never says: in bytes
BUG(spectrum_without_nyquist) {
    cufftHandle plan;
    cufftPlan1d(&plan, 8, CUFFT_R2C, 1);
    auto *out = unwritten<cufftComplex>(8 / 2 + fixed);
    // expect spectrum_without_nyquist: out-of-bounds "odata"
    cufftExecR2C(plan, counting<float>(8), out);
    CHECK(!fixed || first(out + 4).x == -4);
}

__global__ void put(float *out) { out[threadIdx.x] = 2; }

// says: Call cufftSetStream first
BUG(plan_on_another_stream) {
    cufftHandle plan;
    cufftPlan1d(&plan, 4, CUFFT_C2C, 1);
    auto *data = (cufftComplex *)filled<float>(8);
    cudaStream_t stream;
    cudaDeviceSynchronize();
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    put<<<1, 8, 0, stream>>>((float *)data);
    if (fixed) cufftSetStream(plan, stream);
    cufftExecC2C(plan, data, data, CUFFT_FORWARD); // expect plan_on_another_stream: stream-race
    cudaDeviceSynchronize();
    CHECK(!fixed || first(data).x == 8);
}

// Neither the padding of a transform in place nor the gaps of a strided one are read.
OK(gaps_of_a_layout) {
    cufftHandle plan;
    int n = 4;
    float *data = unwritten<float>(2 * 6);
    put<<<1, 4>>>(data), put<<<1, 4>>>(data + 6);
    cufftPlan1d(&plan, 4, CUFFT_R2C, 2);
    cufftExecR2C(plan, data, (cufftComplex *)data);
    CHECK(first(data + 6) == 8);
    float *strided = unwritten<float>(7);
    for (int i = 0; i < 4; i++) put<<<1, 1>>>(strided + 2 * i);
    cufftPlanMany(&plan, 1, &n, &n, 2, 8, &n, 1, 3, CUFFT_R2C, 1);
    cufftExecR2C(plan, strided, (cufftComplex *)data);
    CHECK(first(data) == 8);
}

// The lengths take several steps, a prime one, and a convolution.
OK(transforms_equal_plain_sums) {
    for (int n : {360, 17 * 19, 2 * 131, 4 * 127}) {
        std::vector<std::complex<double>> x(n);
        for (int i = 0; i < n; i++) x[i] = {sin(i * i), cos(3 * i)};
        cufftHandle plan;
        cufftPlan1d(&plan, n, CUFFT_Z2Z, 1);
        auto *data = uploaded(x);
        cufftExecZ2Z(plan, (double2 *)data, (double2 *)data, CUFFT_FORWARD);
        auto spectrum = downloaded(data, n);
        for (int k = 0; k < n; k++) {
            for (int i = 0; i < n; i++)
                spectrum[k] -= x[i] * std::polar(1.0, -2 * M_PI * i * k / n);
            CHECK(abs(spectrum[k]) < 1e-9);
        }
    }
}

static const auto F = CUDA_R_32F;
static const auto AS_IS = CUSPARSE_OPERATION_NON_TRANSPOSE;

static cusparseSpMatDescr_t csr(std::vector<int> offsets, std::vector<int> columns) {
    cusparseSpMatDescr_t a;
    cusparseCreateCsr(&a, 2, 2, columns.size(), uploaded(offsets), uploaded(columns),
                      filled<float>(columns.size(), 2), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                      CUSPARSE_INDEX_BASE_ZERO, F);
    return a;
}

static cusparseDnVecDescr_t pair(float *values) {
    cusparseDnVecDescr_t x;
    cusparseCreateDnVec(&x, 2, values, F);
    return x;
}

static float multiply(cusparseSpMatDescr_t a, float *x, float *y = unwritten<float>(2)) {
    auto h = made(cusparseCreate);
    const auto how = CUSPARSE_SPMV_ALG_DEFAULT;
    // expect column_past_the_end: out-of-bounds "csrColInd[1] is 2, outside the 2 columns"
    // expect last_offset: api-error "csrRowOffsets[2] is 1, but the matrix has 2 entries"
    // expect product_in_place: api-error "vecY overlaps the input vecX"
    // expect unwritten_offsets: uninitialized "csrRowOffsets"
    // expect unwritten_element: uninitialized "reads vecX"
    cusparseSpMV(h, AS_IS, &one, a, pair(x), &zero, pair(y), F, how, unwritten(16));
    return first(y + 1);
}

BUG(column_past_the_end) {
    CHECK(multiply(csr({0, 1, 2}, {0, fixed ? 1 : 2}), counting<float>(2)) == 2 || !fixed);
}

BUG(last_offset) { multiply(csr({0, 1, fixed ? 2 : 1}, {0, 1}), counting<float>(2)); }

// never says: but the matrix has
BUG(unwritten_offsets) {
    auto a = csr({0, 1, 2}, {0, 1});
    if (!fixed) cusparseCsrSetPointers(a, unwritten(3), counting(2), counting<float>(2));
    multiply(a, counting<float>(2));
}

BUG(product_in_place) {
    float *x = counting<float>(2);
    multiply(csr({0, 1, 2}, {1, 0}), x, fixed ? unwritten<float>(2) : x);
}

// An element that no entry refers to may be unwritten.
BUG(unwritten_element) {
    float *x = unwritten<float>(2);
    put<<<1, 1>>>(x);
    CHECK(multiply(csr({0, 1, 2}, {0, fixed ? 0 : 1}), x) == 4 || !fixed);
}

BUG(one_buffer_for_two_analyses) {
    auto h = made(cusparseCreate);
    auto a = csr({0, 1, 2}, {0, 1});
    float *y = unwritten<float>(2);
    auto in = pair(counting<float>(2)), out = pair(y);
    auto lower = made(cusparseSpSV_createDescr), upper = made(cusparseSpSV_createDescr);
    const auto how = CUSPARSE_SPSV_ALG_DEFAULT;
    size_t size;
    cusparseSpSV_bufferSize(h, AS_IS, &one, a, in, out, F, how, lower, &size);
    char *buffer = unwritten<char>(size);
    cusparseSpSV_analysis(h, AS_IS, &one, a, in, out, F, how, lower, buffer);
    if (fixed) buffer = unwritten<char>(size);
    cusparseSpSV_analysis(h, AS_IS, &one, a, in, out, F, how, upper, buffer);
    // expect one_buffer_for_two_analyses: api-error "has been overwritten"
    cusparseSpSV_solve(h, AS_IS, &one, a, in, out, F, how, lower);
    CHECK(!fixed || first(y + 1) == 0.5);
}

// Neither the descriptor that it was to make nor the missing product is reported.
BUG(refused_format) {
    if (fixed) return (void)filled(1);
    cusparseSpMatDescr_t a = nullptr;
    const auto I = CUSPARSE_INDEX_32I;
    for (int i = 0; i < 2; i++)
        // expect refused_format: incomplete "cusparseCreateBlockedEll"
        cusparseCreateBlockedEll(&a, 2, 2, 1, 1, filled(2), filled(2), I, {}, F);
    multiply(a, counting<float>(2));
}
