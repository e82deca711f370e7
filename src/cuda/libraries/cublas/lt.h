// cuBLASLt's descriptors. A program may keep one in its own memory and copy it, so each fits the
// opaque structure of NVIDIA's header and starts with a mark that tells its kind.
#pragma once
#include "cuda/libraries/cublas/cublas.h"

typedef struct LtLayout {
    u32 mark;
    Element type;
    i64 rows, columns, step, batch_step, plane_offset;
    int order, batch, batch_mode;
} LtLayout;

// The operands that may have a scale.
enum { LT_A, LT_B, LT_C, LT_D, LT_AUX, LT_D_OUT, LT_SCALES };

typedef struct LtProduct {
    u32 mark;
    int compute, pointer_mode, fill, epilogue, multiprocessors;
    Element scale_type, aux_type, bias_type; // the last two are -1 by default
    Transposition use_a, use_b, use_c;
    void *bias, *aux, *d_largest, *aux_largest;
    i64 bias_batch_step, aux_step, aux_batch_step, alpha_batch_step;
    void *scales[LT_SCALES];
    int scale_modes[LT_SCALES];
    i8 fast_sums;
} LtProduct;

typedef struct LtTransform {
    u32 mark;
    Element scale_type;
    int pointer_mode;
    Transposition use_a, use_b;
} LtTransform;

// Each reports a descriptor that is not one.
Status lt_check(const void *descriptor, HandleKind kind);
// The operand that a layout describes, with its shape.
Status lt_operand(const char *name, const void *address, const LtLayout *layout, Matrix *matrix);
