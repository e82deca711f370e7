// cuSPARSE's generic products and solvers, and its conversions.
#include "record.h"

#include <cusparse.h>

static const auto N = CUSPARSE_OPERATION_NON_TRANSPOSE, T = CUSPARSE_OPERATION_TRANSPOSE,
                  H = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
static const auto I32 = CUSPARSE_INDEX_32I, I64 = CUSPARSE_INDEX_64I;
static const auto ZERO = CUSPARSE_INDEX_BASE_ZERO, ONE = CUSPARSE_INDEX_BASE_ONE;
static const auto F = CUDA_R_32F;
static const auto MV = CUSPARSE_SPMV_ALG_DEFAULT;
static const auto MM = CUSPARSE_SPMM_ALG_DEFAULT;
static const float two = 2, one = 1, zero = 0;

static cusparseDnVecDescr_t vector(int size, void *values, cudaDataType type = F) {
    cusparseDnVecDescr_t made;
    cusparseCreateDnVec(&made, size, values, type);
    return made;
}

static cusparseDnMatDescr_t dense(int rows, int columns, int step, void *values,
                                  cusparseOrder_t order = CUSPARSE_ORDER_COL) {
    cusparseDnMatDescr_t made;
    cusparseCreateDnMat(&made, rows, columns, step, values, F, order);
    return made;
}

static cusparseSpMatDescr_t csr(int rows, int columns, int count, int *offsets, int *indices,
                                void *values, cudaDataType type = F) {
    cusparseSpMatDescr_t made;
    cusparseCreateCsr(&made, rows, columns, count, offsets, indices, values, I32, I32, ZERO, type);
    return made;
}

// A is 3 by 4, and S is 3 by 3.
#define START                                                                                      \
    cusparseHandle_t h;                                                                            \
    cusparseMatDescr_t general;                                                                    \
    cusparseCreate(&h), cusparseCreateMatDescr(&general);                                          \
    [[maybe_unused]] size_t size = 7;                                                              \
    [[maybe_unused]] void *work = scratch(1 << 22);                                                \
    auto offsets = given<int>({0, 2, 2, 5}), columns = given<int>({0, 3, 0, 1, 2});                \
    auto s_offsets = given<int>({0, 2, 4, 7}), s_columns = given<int>({0, 2, 1, 2, 0, 1, 2});      \
    auto values = given<float>({1, 2, 3, 4, 5}), s_values = given<float>({4, 1, 5, 2, 1, 2, 8});   \
    auto x = numbers<float>(16, 1), y = numbers<float>(12, 2);                                     \
    [[maybe_unused]] auto a = csr(3, 4, 5, offsets, columns, values),                              \
                          s = csr(3, 3, 7, s_offsets, s_columns, s_values)

PART(products) {
    START;
    auto x4 = vector(4, x), y3 = vector(3, y);
    RUN(cusparseSpMV_bufferSize(h, N, &two, a, x4, &one, y3, F, MV, &size));
    RUN(cusparseSpMV_preprocess(h, N, &two, a, x4, &one, y3, F, MV, work));
    RUN(cusparseSpMV(h, N, &two, a, x4, &one, y3, F, MV, work), y);
    a = csr(3, 4, 5, offsets, columns, values);
    RUN(cusparseSpMV(h, T, &two, a, vector(3, x), &zero, vector(4, y), F, MV, work), y);
    cusparseSpMatDescr_t coo, csc;
    cusparseCreateCoo(&coo, 3, 4, 5, given<int64_t>({1, 1, 3, 3, 3}),
                      given<int64_t>({1, 4, 1, 2, 3}), values, I64, ONE, F);
    cusparseSpMV_bufferSize(h, N, &two, coo, x4, &one, y3, F, MV, &size);
    RUN(cusparseSpMV(h, N, &two, coo, x4, &one, y3, F, MV, work), y);
    cusparseCreateCsc(&csc, 4, 3, 5, offsets, columns, values, I32, I32, ZERO, F);
    RUN(cusparseSpMV(h, T, &two, csc, x4, &one, y3, F, MV, work), y);
    auto zv = numbers<Z>(5, 3), zx = numbers<Z>(3, 4), zy = numbers<Z>(4, 5);
    const Z alpha = {1, 2};
    const auto W = CUDA_C_64F;
    RUN(cusparseSpMV(h, H, &alpha, csr(3, 4, 5, offsets, columns, zv, W), vector(3, zx, W), &alpha,
                     vector(4, zy, W), W, MV, work),
        zy);
    cusparseSpMM_bufferSize(h, N, N, &two, a, dense(4, 2, 5, x), &one, dense(3, 2, 4, y), F, MM,
                            &size);
    RUN(cusparseSpMM(h, N, N, &two, a, dense(4, 2, 5, x), &one, dense(3, 2, 4, y), F, MM, work), y);
    const auto ROW = CUSPARSE_ORDER_ROW;
    RUN(cusparseSpMM(h, T, T, &two, coo, dense(2, 3, 4, x, ROW), &zero, dense(4, 2, 3, y, ROW), F,
                     MM, work),
        y);
    auto b = dense(4, 2, 4, x), c = dense(3, 2, 3, y);
    cusparseDnMatSetStridedBatch(b, 2, 8), cusparseDnMatSetStridedBatch(c, 2, 6);
    RUN(cusparseSpMM(h, N, N, &two, a, b, &one, c, F, MM, work), y);
    auto repeated = csr(3, 4, 5, offsets, columns, values);
    cusparseCsrSetStridedBatch(repeated, 2, 0, 0);
    RUN(cusparseSpMM(h, N, N, &two, repeated, b, &one, c, F, MM, work), y);
    RUN(cusparseSpMM(h, N, N, &two, repeated, dense(4, 2, 4, x), &one, c, F, MM, work), y);
    RUN(cusparseSDDMM(h, N, T, &two, dense(3, 2, 3, y), dense(4, 2, 2, x, ROW), &one, a, F,
                      CUSPARSE_SDDMM_ALG_DEFAULT, work),
        values);

    cusparseSpVecDescr_t v;
    float dot = 7;
    cusparseCreateSpVec(&v, 4, 2, given<int>({1, 3}), values, I32, ZERO, F);
    RUN(cusparseAxpby(h, &two, v, &two, x4), x);
    RUN(cusparseGather(h, x4, v), values);
    RUN(cusparseScatter(h, v, x4), x);
    RUN(cusparseSpVV(h, N, v, x4, &dot, F, work));
    VALUE(dot);
    auto stream = new_stream();
    cusparseSetStream(h, stream), cusparseSetPointerMode(h, CUSPARSE_POINTER_MODE_DEVICE);
    CAPTURE(stream, cusparseSpMV(h, N, s_values, a, x4, values, y3, F, MV, work), y);
}

PART(sparse_results) {
    START;
    cusparseSpGEMMDescr_t plan;
    const auto G = CUSPARSE_SPGEMM_DEFAULT;
    auto c_offsets = sevens<int>(4), c_columns = sevens<int>(12);
    auto c = csr(3, 4, 0, nullptr, nullptr, nullptr);
    int64_t rows, width, count;
    cusparseSpGEMM_createDescr(&plan);
    RUN(cusparseSpGEMM_workEstimation(h, N, N, &two, s, a, &zero, c, F, G, plan, &size, nullptr));
    RUN(cusparseSpGEMM_workEstimation(h, N, N, &two, s, a, &zero, c, F, G, plan, &size,
                                      scratch(size)));
    RUN(cusparseSpGEMM_compute(h, N, N, &two, s, a, &zero, c, F, G, plan, &size, nullptr));
    RUN(cusparseSpGEMM_compute(h, N, N, &two, s, a, &zero, c, F, G, plan, &size, scratch(size)));
    cusparseSpMatGetSize(c, &rows, &width, &count), VALUE(count);
    cusparseCsrSetPointers(c, c_offsets, c_columns, y);
    RUN(cusparseSpGEMM_copy(h, N, N, &two, s, a, &zero, c, F, G, plan), c_offsets, c_columns, y);

    int total = 7;
    cusparseScsrgeam2_bufferSizeExt(h, 3, 4, &two, general, 5, values, offsets, columns, &one,
                                    general, 7, s_values, s_offsets, s_columns, general, y,
                                    c_offsets, c_columns, &size);
    STEP(cusparseXcsrgeam2Nnz(h, 3, 4, general, 5, offsets, columns, general, 7, s_offsets,
                              s_columns, general, c_offsets, &total, work),
         c_offsets);
    VALUE(total);
    RUN(cusparseScsrgeam2(h, 3, 4, &two, general, 5, values, offsets, columns, &one, general, 7,
                          s_values, s_offsets, s_columns, general, y, c_offsets, c_columns, work),
        c_offsets, c_columns, y);
}

PART(conversions) {
    START;
    auto out = sevens<int>(5), indices = sevens<int>(6), order = sevens<int>(5);
    auto full = given<float>({0, 1, 0, 2, 0, 3, 0, 0, 0, 4, 5, 0});
    const auto TO_SPARSE = CUSPARSE_DENSETOSPARSE_ALG_DEFAULT;
    int64_t rows, width, count;
    cusparseSparseToDense_bufferSize(h, a, dense(3, 4, 4, x), CUSPARSE_SPARSETODENSE_ALG_DEFAULT,
                                     &size);
    RUN(cusparseSparseToDense(h, a, dense(3, 4, 4, x), CUSPARSE_SPARSETODENSE_ALG_DEFAULT, work),
        x);
    cusparseSpMatDescr_t b = csr(3, 4, 0, out, nullptr, nullptr);
    auto from = dense(3, 4, 3, full);
    cusparseDenseToSparse_bufferSize(h, from, b, TO_SPARSE, &size);
    STEP(cusparseDenseToSparse_analysis(h, from, b, TO_SPARSE, work), out);
    cusparseSpMatGetSize(b, &rows, &width, &count), VALUE(count);
    cusparseCsrSetPointers(b, out, indices, y);
    RUN(cusparseDenseToSparse_convert(h, from, b, TO_SPARSE, work), out, indices, y);
    cusparseCreateCsc(&b, 3, 4, 0, out, nullptr, nullptr, I32, I32, ONE, F);
    STEP(cusparseDenseToSparse_analysis(h, from, b, TO_SPARSE, work));
    cusparseCscSetPointers(b, out, indices, y);
    RUN(cusparseDenseToSparse_convert(h, from, b, TO_SPARSE, work), out, indices, y);
    cusparseCreateCoo(&b, 3, 4, 0, nullptr, nullptr, nullptr, I32, ZERO, F);
    STEP(cusparseDenseToSparse_analysis(h, from, b, TO_SPARSE, work));
    cusparseCooSetPointers(b, out, indices, y);
    RUN(cusparseDenseToSparse_convert(h, from, b, TO_SPARSE, work), out, indices, y);
    cusparseCsr2cscEx2_bufferSize(h, 3, 4, 5, values, offsets, columns, y, out, indices, F,
                                  CUSPARSE_ACTION_NUMERIC, ZERO, CUSPARSE_CSR2CSC_ALG1, &size);
    RUN(cusparseCsr2cscEx2(h, 3, 4, 5, values, offsets, columns, y, out, indices, F,
                           CUSPARSE_ACTION_NUMERIC, ZERO, CUSPARSE_CSR2CSC_ALG1, work),
        out, indices, y);
    RUN(cusparseXcsr2coo(h, offsets, 5, 3, out, ZERO), out);
    RUN(cusparseXcoo2csr(h, given<int>({1, 1, 3, 3, 3}), 5, 4, out, ONE), out);
    int total = 7;
    RUN(cusparseSnnz(h, CUSPARSE_DIRECTION_COLUMN, 3, 4, general, full, 3, out, &total), out);
    VALUE(total);
    auto row = given<int>({2, 0, 2, 0, 2}), column = given<int>({2, 3, 0, 0, 1});
    STEP(cusparseCreateIdentityPermutation(h, 5, order), order);
    cusparseXcoosort_bufferSizeExt(h, 3, 4, 5, row, column, &size);
    STEP(cusparseXcoosortByRow(h, 3, 4, 5, row, column, order, work), row, column, order);
    RUN(cusparseXcoosortByColumn(h, 3, 4, 5, row, column, order, work), row, column, order);
    order = given<int>({4, 3, 2, 1, 0}), column = given<int>({3, 0, 2, 0, 1});
    cusparseXcsrsort_bufferSizeExt(h, 3, 4, 5, offsets, column, &size);
    RUN(cusparseXcsrsort(h, 3, 4, 5, general, offsets, column, order, work), column, order);
}

PART(solvers) {
    START;
    const auto SV = CUSPARSE_SPSV_ALG_DEFAULT;
    const auto SM = CUSPARSE_SPSM_ALG_DEFAULT;
    auto x3 = vector(3, x), y3 = vector(3, y);
    auto solve = [&](cusparseOperation_t use, int fill, int diagonal) {
        cusparseSpSVDescr_t plan;
        cusparseSpSV_createDescr(&plan);
        cusparseSpMatSetAttribute(s, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill);
        cusparseSpMatSetAttribute(s, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal);
        cusparseSpSV_bufferSize(h, use, &two, s, x3, y3, F, SV, plan, &size);
        cusparseSpSV_analysis(h, use, &two, s, x3, y3, F, SV, plan, scratch(size));
        return cusparseSpSV_solve(h, use, &two, s, x3, y3, F, SV, plan);
    };
    RUN(solve(N, 0, 0), y);
    RUN(solve(T, 0, 1), y);
    RUN(solve(N, 1, 0), y);
    cusparseSpSMDescr_t plan;
    cusparseSpSM_createDescr(&plan);
    auto b = dense(2, 3, 2, x), c = dense(3, 2, 4, y);
    cusparseSpSM_bufferSize(h, T, T, &two, s, b, c, F, SM, plan, &size);
    RUN(cusparseSpSM_analysis(h, T, T, &two, s, b, c, F, SM, plan, work));
    RUN(cusparseSpSM_solve(h, T, T, &two, s, b, c, F, SM, plan), y);
    // Whether a solve sees values that have changed since the analysis.
    cudaMemcpy(s_values, given<float>({2, 2, 2, 2, 2, 2, 2}), 28, cudaMemcpyDeviceToDevice);
    RUN(cusparseSpSM_solve(h, T, T, &two, s, b, c, F, SM, plan), y, spoiled(s_values));
    cusparseSpSVDescr_t single;
    cusparseSpSV_createDescr(&single);
    cusparseSpSV_bufferSize(h, N, &two, s, x3, y3, F, SV, single, &size);
    cusparseSpSV_analysis(h, N, &two, s, x3, y3, F, SV, single, scratch(size));
    cudaMemcpy(s_values, given<float>({2, 2, 2, 2, 2, 2, 2}), 28, cudaMemcpyDeviceToDevice);
    RUN(cusparseSpSV_solve(h, N, &two, s, x3, y3, F, SV, single), y, spoiled(s_values));

    RUN(cusparseSpSV_updateMatrix(h, single, given<float>({1, 2, 4}),
                                  CUSPARSE_SPSV_UPDATE_DIAGONAL));
    RUN(cusparseSpSV_solve(h, N, &two, s, x3, y3, F, SV, single), y);
    RUN(cusparseSpSV_updateMatrix(h, single, given<float>({2, 2, 2, 2, 2, 2, 2}),
                                  CUSPARSE_SPSV_UPDATE_GENERAL));
    RUN(cusparseSpSV_solve(h, N, &two, s, x3, x3, F, SV, single), x);

    const auto LEVELS = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
    csrilu02Info_t lu;
    csric02Info_t cholesky;
    int bytes, position = 7;
    cusparseCreateCsrilu02Info(&lu), cusparseCreateCsric02Info(&cholesky);
    cusparseScsrilu02_bufferSize(h, 3, 7, general, s_values, s_offsets, s_columns, lu, &bytes);
    RUN(cusparseScsrilu02_analysis(h, 3, 7, general, s_values, s_offsets, s_columns, lu, LEVELS,
                                   work));
    RUN(cusparseScsrilu02(h, 3, 7, general, s_values, s_offsets, s_columns, lu, LEVELS, work),
        s_values);
    VALUE(cusparseXcsrilu02_zeroPivot(h, lu, &position)), VALUE(position);
    RUN(cusparseScsrilu02(h, 3, 7, general, given<float>({4, 1, 0, 2, 1, 2, 8}), s_offsets,
                          s_columns, lu, LEVELS, work));
    VALUE(cusparseXcsrilu02_zeroPivot(h, lu, &position)), VALUE(position);
    cusparseScsric02_bufferSize(h, 3, 7, general, s_values, s_offsets, s_columns, cholesky, &bytes);
    RUN(cusparseScsric02_analysis(h, 3, 7, general, s_values, s_offsets, s_columns, cholesky,
                                  LEVELS, work));
    RUN(cusparseScsric02(h, 3, 7, general, s_values, s_offsets, s_columns, cholesky, LEVELS, work),
        s_values);
}

PART(misuse) {
    START;
    cusparseSpMatDescr_t m;
    cusparseDnMatDescr_t d;
    cusparseDnVecDescr_t v;
    auto x4 = vector(4, x), x3 = vector(3, x), y3 = vector(3, y);
    RUN(cusparseCreateCsr(&m, -1, 4, 5, offsets, columns, values, I32, I32, ZERO, F));
    RUN(cusparseCreateCsr(&m, 2, 2, 5, offsets, columns, values, I32, I32, ZERO, F));
    RUN(cusparseCreateCsr(&m, 3, 4, 5, offsets, nullptr, values, I32, I32, ZERO, F));
    RUN(cusparseCreateCsr(&m, 3, 4, 5, nullptr, columns, values, I32, I32, ZERO, F));
    RUN(cusparseCreateCsr(&m, 3, 4, 5, offsets, columns, nullptr, I32, I32, ZERO, F));
    RUN(cusparseCreateCsr(&m, 3, 4, 5, offsets, columns, values, I32, I64, ZERO, F));
    RUN(cusparseCreateCsr(&m, 3, 4, 5, offsets, columns, values, I64, I32, ZERO, F));
    RUN(cusparseCreateCsr(&m, 3, 4, 5, offsets, columns, values, I32, I32, (cusparseIndexBase_t)2,
                          F));
    RUN(cusparseCreateDnMat(&d, 3, 2, 2, x, F, CUSPARSE_ORDER_COL));
    RUN(cusparseCreateDnMat(&d, 3, 2, 3, nullptr, F, CUSPARSE_ORDER_COL));
    RUN(cusparseCreateDnVec(&v, 3, nullptr, F));
    RUN(cusparseCreateDnVec(&v, -3, x, F));
    RUN(cusparseSpMV(h, N, &two, a, x3, &one, y3, F, MV, work));
    RUN(cusparseSpMV_bufferSize(h, N, &two, a, x3, &one, y3, F, MV, &size));
    RUN(cusparseSpMV(h, N, &two, a, x4, &one, y3, CUDA_R_64F, MV, work));
    RUN(cusparseSpMV(h, N, &two, a, vector(4, x, CUDA_R_64F), &one, y3, F, MV, work));
    RUN(cusparseSpMV(h, H, &two, s, x3, &one, y3, F, MV, work));
    RUN(cusparseSpMV(h, N, nullptr, a, x4, &one, y3, F, MV, work));
    RUN(cusparseSpMV(nullptr, N, &two, a, x4, &one, y3, F, MV, work));
    RUN(cusparseSpMV(h, N, &two, nullptr, x4, &one, y3, F, MV, work));
    RUN(cusparseSpMM(h, N, N, &two, a, dense(3, 2, 3, x), &one, dense(3, 2, 3, y), F, MM, work));
    RUN(cusparseDestroySpMat(nullptr));
    RUN(cusparseDestroyMatDescr(nullptr));
    cusparseSpSVDescr_t plan;
    cusparseSpSV_createDescr(&plan);
    RUN(cusparseSpSV_solve(h, N, &two, s, x3, y3, F, CUSPARSE_SPSV_ALG_DEFAULT, plan));
    RUN(cusparseSpMV(h, N, &two, a, x4, &one, y3, F, MV, nullptr));
    RUN(cusparseSpMV(h, T, &two, s, x3, &one, y3, F, MV, nullptr));
    RUN(cusparseSpMM(h, N, N, &two, a, dense(4, 2, 4, x), &one, dense(3, 2, 3, y), F, MM, nullptr));
    RUN(cusparseSpMM(h, H, N, &two, s, dense(3, 2, 4, x), &one, dense(3, 2, 3, y), F, MM, work));
    RUN(cusparseSparseToDense(h, a, dense(3, 4, 4, x), CUSPARSE_SPARSETODENSE_ALG_DEFAULT,
                              nullptr));
    RUN(cusparseDestroy(nullptr));
    VALUE(cudaDeviceSynchronize());
}
