// The layouts of matrices in registers. PTX ISA, "Warp Level Matrix Multiply-Accumulate
// Instructions"; those of wmma, which it leaves open, are an H100's.
#pragma once
#include "code/ir/lower.h"
#include "code/ir/matrix.h"

typedef enum Role { ROLE_A, ROLE_B, ROLE_SUMS } Role;

// `outer` and `inner` are the matrix's sizes. The result lasts as the code does.
const Fragment *fragment_of(Lower *lower, Role role, PtxType type, u32 outer, u32 inner, bool wmma);
// Of mma.m8n8k4 on halves, where each quarter of the warp has a product of its own.
const Fragment *fragment_of_quarters(Lower *lower, Role role, PtxType type, bool along_depth);
// Of ldmatrix and stmatrix: `count` matrices, each so many rows of 16 bytes in memory.
const Fragment *fragment_of_bytes(Lower *lower, u32 rows, u32 count, bool transposed);

static inline u32 fragment_words(const Fragment *fragment) {
    return fragment->element_count * ptx_type_bits(fragment->type) / 32;
}

// lower_matrix.c, for tcgen05 too.
u32 lower_take_padding(Lower *lower); // the bits of an element that .b8x16 widens; 8 without it
u32 lower_take_scale_count(Lower *lower, ProductKind kind);
