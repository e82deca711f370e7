// The descriptors of tcgen05. PTX ISA, "Matrix Descriptors". A function that returns false has
// reported why, and ended the launch.
#pragma once
#include "engine/cpu/operations/matrix/descriptor.h"
#include "engine/cpu/operations/tmem/memory.h"

// What an instruction descriptor says. Each pair is of A and of B.
typedef struct ProductForm {
    u32 m, n, k;
    PtxType types[2], sum_type, scale_type;
    u32 bits; // that an element takes up in memory, with any padding
    bool transposed[2];
    bool negated, saturates;
    u32 selector;       // of the column of sparse metadata
    u32 first_scale[2]; // the byte of a word
} ProductForm;

bool form_read(const TmemJob *job, ProductForm *form);

// A matrix in shared memory, from two sources. `bits` are those of an element.
bool descriptor_read(const TmemJob *job, u32 source, bool transposed, u32 bits,
                     Descriptor *descriptor);

// Loads `outer` rows or columns of it from a block's shared memory, as the tensor cores do.
// Elements that are `padded` have so many bits, where `bits` is 8.
typedef struct MatrixPart {
    u32 first, outer, depth, bits, padded;
    u32 at; // in `dense`
} MatrixPart;
void descriptor_load(const TmemJob *job, const Descriptor *descriptor, const Block *block,
                     MatrixPart part, Dense *dense);

// Whether tcgen05.mma.ws takes zeros in place of a column of B, by the descriptor of its mask.
bool is_zero_column(u64 descriptor, u32 part, u32 column);
static inline u32 zero_columns_shift(u64 descriptor) { return descriptor >> 56 & 63; }
