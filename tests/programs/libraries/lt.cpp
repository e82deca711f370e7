// cuBLASLt's products, with their layouts, scales and epilogues.
#include "record.h"

#include <cublasLt.h>
#include <cuda_fp8.h>

static const float two = 2, one = 1, zero = 0;

static cublasLtMatrixLayout_t layout(cudaDataType type, int rows, int columns, int step) {
    cublasLtMatrixLayout_t made;
    cublasLtMatrixLayoutCreate(&made, type, rows, columns, step);
    return made;
}

template <class V> int put(cublasLtMatrixLayout_t layout, int attribute, V value) {
    return cublasLtMatrixLayoutSetAttribute(layout, (cublasLtMatrixLayoutAttribute_t)attribute,
                                            &value, sizeof value);
}

// D = alpha A B + beta C, of 16 by 2 elements with 16 terms in each. A is stored transposed.
struct Product {
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t how;
    cublasLtMatrixLayout_t a, b, c, d;
    cudaStream_t stream = nullptr;
    void *workspace = scratch(1 << 20);

    Product(cudaDataType in = CUDA_R_32F, cudaDataType out = CUDA_R_32F,
            cublasComputeType_t compute = CUBLAS_COMPUTE_32F, cudaDataType scale = CUDA_R_32F)
        : a(layout(in, 16, 16, 16)), b(layout(in, 16, 2, 16)), c(layout(out, 16, 2, 16)), d(c) {
        cublasLtCreate(&handle);
        cublasLtMatmulDescCreate(&how, compute, scale);
        set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    }
    template <class V> int set(cublasLtMatmulDescAttributes_t attribute, V value) {
        return cublasLtMatmulDescSetAttribute(how, attribute, &value, sizeof value);
    }
    int run(const void *alpha, const void *A, const void *B, const void *beta, const void *C,
            void *D) {
        return cublasLtMatmul(handle, how, alpha, A, a, B, b, beta, C, c, D, d, nullptr, workspace,
                              1 << 20, stream);
    }
    int choose(cublasLtMatmulHeuristicResult_t *result, int *count) {
        cublasLtMatmulPreference_t preference;
        cublasLtMatmulPreferenceCreate(&preference);
        return cublasLtMatmulAlgoGetHeuristic(handle, how, a, b, c, d, preference, 1, result,
                                              count);
    }
};

PART(layouts) {
    auto a = numbers<float>(256, 1), b = numbers<float>(64, 2), c = numbers<float>(32, 3),
         d = sevens<float>(32);
    Product p;
    RUN(p.run(&two, a, b, &one, c, d), d);
    RUN(p.run(&two, a, b, &one, c, c), c);
    RUN(p.run(&two, a, b, &zero, nullptr, d), d);
    cublasLtMatmulHeuristicResult_t result;
    int count = 7;
    RUN(p.choose(&result, &count));
    VALUE(count), VALUE(result.state);
    RUN(cublasLtMatmul(p.handle, p.how, &two, a, p.a, b, p.b, &zero, d, p.d, d, p.d, &result.algo,
                       nullptr, 0, 0),
        d);
    p.stream = new_stream();
    CAPTURE(p.stream, p.run(&two, a, b, &one, c, d), d);
    put(p.b, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW),
        put(p.b, CUBLASLT_MATRIX_LAYOUT_LD, 3L);
    RUN(p.run(&two, a, b, &one, c, d), d);
    put(p.c, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW),
        put(p.c, CUBLASLT_MATRIX_LAYOUT_LD, 2L);
    RUN(p.run(&two, a, b, &one, c, d), d);
    p.a = layout(CUDA_R_32F, 3, 2, 4), p.b = layout(CUDA_R_32F, 3, 2, 3),
    p.c = p.d = layout(CUDA_R_32F, 2, 2, 2);
    for (auto each : {p.a, p.b, p.c})
        put(each, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 3),
            put(each, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 8L);
    RUN(p.run(&two, a, b, &one, c, d), d);
    put(p.b, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1);
    RUN(p.run(&two, a, b, &one, c, d), d);

    cublasLtMatrixTransformDesc_t transform;
    cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F);
    const auto transposed = CUBLAS_OP_T;
    cublasLtMatrixTransformDescSetAttribute(transform, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA,
                                            &transposed, 4);
    auto wide = layout(CUDA_R_32F, 2, 3, 2), tall = layout(CUDA_R_32F, 3, 2, 3),
         rows = layout(CUDA_R_32F, 3, 2, 3);
    put(rows, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
    RUN(cublasLtMatrixTransform(p.handle, transform, &two, a, wide, &one, b, tall, d, rows, 0), d);
    RUN(cublasLtMatrixTransform(p.handle, transform, &two, a, wide, &zero, nullptr, nullptr, d,
                                tall, 0),
        d);
}

PART(epilogues) {
    auto a = numbers<float>(256, 1), b = numbers<float>(32, 2), c = numbers<float>(32, 3),
         d = sevens<float>(32);
    auto bias = numbers<float>(16, 4), aux = numbers<float>(32, 5);
    auto mask = sevens<uint8_t>(32);
    Product p;
    auto with = [&](cublasLtEpilogue_t epilogue) {
        bool has_bias = epilogue & (CUBLASLT_EPILOGUE_BIAS | 16 | 256 | 512);
        p.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
        p.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, has_bias ? bias.data : nullptr);
        return p.run(&two, a, b, &one, c, d);
    };
    RUN(with(CUBLASLT_EPILOGUE_BIAS), d);
    RUN(with(CUBLASLT_EPILOGUE_RELU), d);
    RUN(with(CUBLASLT_EPILOGUE_RELU_BIAS), d);
    RUN(with(CUBLASLT_EPILOGUE_GELU_BIAS), d);
    p.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, aux.data),
        p.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, 16L);
    RUN(with(CUBLASLT_EPILOGUE_GELU_AUX_BIAS), d, aux);
    RUN(with(CUBLASLT_EPILOGUE_DGELU), d);
    RUN(with(CUBLASLT_EPILOGUE_DGELU_BGRAD), d, bias);
    p.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, mask.data),
        p.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, 128L);
    RUN(with(CUBLASLT_EPILOGUE_RELU_AUX_BIAS), d, mask);
    RUN(with(CUBLASLT_EPILOGUE_DRELU_BGRAD), d, bias);
    p.set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N);
    RUN(with(CUBLASLT_EPILOGUE_BGRADA), d, bias);
    p.set(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_T), p.b = layout(CUDA_R_32F, 2, 16, 2);
    RUN(with(CUBLASLT_EPILOGUE_BGRADB), d, bias);
    RUN(with(CUBLASLT_EPILOGUE_DEFAULT));
    p.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE);
    RUN(p.run(bias, a, b, aux, c, d), d);
    p.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
    RUN(p.run(bias, a, b, &two, c, d), d);
    p.set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO);
    RUN(p.run(bias, a, b, nullptr, c, d), d);
}

PART(types) {
    auto ha = numbers<__nv_bfloat16>(256, 1), hb = numbers<__nv_bfloat16>(32, 2),
         hc = numbers<__nv_bfloat16>(32, 3);
    auto bias = numbers<__nv_bfloat16>(16, 4);
    Product h(CUDA_R_16BF, CUDA_R_16BF);
    h.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS),
        h.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
    RUN(h.run(&two, ha, hb, &one, hc, hc), hc);

    auto ia = numbers<int8_t>(256, 1), ib = numbers<int8_t>(32, 2), id = sevens<int8_t>(32);
    auto ic = sevens<int>(32);
    const int unit = 1;
    const float large = 60.25;
    RUN(Product(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, CUDA_R_32I)
            .run(&unit, ia, ib, &unit, ic, ic),
        ic);
    RUN(Product(CUDA_R_8I, CUDA_R_8I, CUBLAS_COMPUTE_32I).run(&large, ia, ib, &zero, id, id), id);

    auto fa = numbers<__nv_fp8_e4m3>(256, 1), fb = numbers<__nv_fp8_e4m3>(32, 2),
         fd = sevens<__nv_fp8_e4m3>(32);
    auto a_scale = given<float>({2}), b_scale = given<float>({0.25}), d_scale = given<float>({200}),
         largest = given<float>({0});
    Product f(CUDA_R_8F_E4M3, CUDA_R_16BF);
    f.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, a_scale.data),
        f.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, b_scale.data);
    RUN(f.run(&two, fa, fb, &one, hc, hc), hc);
    f.d = layout(CUDA_R_8F_E4M3, 16, 2, 16);
    f.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, d_scale.data),
        f.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, largest.data);
    f.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS),
        f.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.data);
    RUN(f.run(&two, fa, fb, &one, hc, fd), fd, largest);
}

// For each compute type, scale type and type of A and B, the types of C and D that have an
// algorithm.
PART(combinations) {
    const cudaDataType types[] = {CUDA_R_32F,     CUDA_R_64F,    CUDA_R_16F, CUDA_R_16BF,
                                  CUDA_R_8I,      CUDA_R_32I,    CUDA_C_32F, CUDA_C_64F,
                                  CUDA_R_8F_E4M3, CUDA_R_8F_E5M2};
    Product p;
    for (int compute : {64, 68, 70, 72})
        for (auto scale : {CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_32I, CUDA_C_32F, CUDA_C_64F})
            for (auto in : types)
                for (auto out : types) {
                    cublasLtMatmulHeuristicResult_t result;
                    int count = 0;
                    p.set(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute),
                        p.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale);
                    put(p.a, 0, in), put(p.b, 0, in), put(p.c, 0, out);
                    if (!p.choose(&result, &count) && count)
                        printf("(%d %d %d %d)\n", compute, scale, in, out);
                }
}

PART(misuse) {
    auto a = numbers<float>(512, 1), b = numbers<float>(64, 2), c = numbers<float>(64, 3),
         d = sevens<float>(64);
    auto run = [&](auto change) {
        Product p;
        change(p);
        return p.run(&two, a, b, &one, c, d);
    };
    const auto F = CUDA_R_32F;
    const auto EPILOGUE = CUBLASLT_MATMUL_DESC_EPILOGUE;
    RUN(run([&](Product &p) { p.b = layout(F, 8, 2, 16); }));
    RUN(run([&](Product &p) { p.d = layout(F, 16, 3, 16); }));
    RUN(run([&](Product &p) { p.a = layout(F, 16, 16, 8); }));
    RUN(run([&](Product &p) { p.b = layout(CUDA_R_16F, 16, 2, 16); }));
    RUN(run([&](Product &p) { p.a = nullptr; }));
    RUN(run([&](Product &p) { p.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUDA_R_64F); }));
    RUN(run([&](Product &p) { p.set(CUBLASLT_MATMUL_DESC_TRANSC, CUBLAS_OP_T); }));
    RUN(run([&](Product &p) { p.set(EPILOGUE, CUBLASLT_EPILOGUE_BIAS); }));
    RUN(run([&](Product &p) { p.set(EPILOGUE, CUBLASLT_EPILOGUE_GELU_AUX); }));

    RUN(run([&](Product &p) { p.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, b.data); }));
    RUN(run([&](Product &p) { put(p.a, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2); }));
    RUN(run([&](Product &p) { p.workspace = nullptr; }));
    RUN(run([&](Product &p) { p.workspace = (char *)scratch(2 << 20) + 4; }));
    RUN(run([&](Product &p) { p.workspace = (char *)scratch(2 << 20) + 16; }));
    Product p, f(CUDA_R_8F_E4M3, CUDA_R_16BF);
    RUN(p.set(CUBLASLT_MATMUL_DESC_TRANSA, 1L));
    RUN(p.set((cublasLtMatmulDescAttributes_t)99, 1));
    RUN(put(p.a, CUBLASLT_MATRIX_LAYOUT_LD, 16));
    cublasLtMatmulHeuristicResult_t chosen;
    int count;
    Product stray;
    stray.choose(&chosen, &count), stray.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, b.data);
    RUN(stray.run(&two, a, b, &one, c, d));
    RUN(cublasLtMatmul(p.handle, stray.how, &two, a, p.a, b, p.b, &one, c, p.c, d, p.d,
                       &chosen.algo, nullptr, 0, 0));
    RUN(stray.choose(&chosen, &count));
    stray.set(EPILOGUE, CUBLASLT_EPILOGUE_BIAS),
        stray.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, nullptr);
    RUN(stray.choose(&chosen, &count));
    stray.set(EPILOGUE, CUBLASLT_EPILOGUE_GELU_AUX),
        stray.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, 16L);
    RUN(stray.run(&two, a, b, &one, c, d));
    f.set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N);
    RUN(f.run(&two, a, b, &one, c, d));
    size_t written = 7;
    int value = 7;
    RUN(cublasLtMatmulDescGetAttribute(p.how, EPILOGUE, nullptr, 0, &written));
    RUN(cublasLtMatmulDescGetAttribute(p.how, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, &value, 4,
                                       nullptr));
    VALUE(written), VALUE(value);
    cublasLtMatmulHeuristicResult_t result;
    p.b = layout(F, 8, 2, 16);
    RUN(p.choose(&result, &value));
}
