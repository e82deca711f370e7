// What cublasLtMatmul computes: d = epilogue(alpha op(a) op(b) + beta c), with scales.
#pragma once
#include "cuda/libraries/cublas/lt.h"

// The bits of a cublasLtEpilogue_t.
enum {
    EPILOGUE_NONE = 1,
    EPILOGUE_RELU = 2,
    EPILOGUE_BIAS = 4,
    EPILOGUE_RELU_GRADIENT = 8,
    EPILOGUE_SUM_D = 16, // the sums of its rows are the gradient of the bias
    EPILOGUE_GELU = 32,
    EPILOGUE_GELU_GRADIENT = 64,
    EPILOGUE_AUX = 128, // the input of GELU, or a bit for each element that ReLU has kept
    EPILOGUE_SUM_A = 256,
    EPILOGUE_SUM_B = 512,
};

typedef struct FusedProduct {
    Routine routine; // a factor's cell may be a vector, with an element for each row
    int epilogue;
    Matrix d, bias, aux, d_largest, aux_largest;
    Matrix scales[LT_SCALES]; // those of a and b may have an element for each row or column
} FusedProduct;

RoutineFunction fused_product;
