// The details of the matrix operations.
#pragma once
#include "ir/arithmetic.h"
#include "ir/ir.h"

enum {
    MOST_FRAGMENT_ELEMENTS = 128, // in one lane
    MOST_ROWS = 32,
    MOST_COLUMNS = 256,
    MOST_DEPTH = 256,
};

// A is a matrix of rows by depth, B of columns by depth, and C and D of rows by columns.
typedef struct Cell {
    u16 outer, inner;
} Cell;

// How a matrix is spread over a warp's registers: element e of a lane is at lanes[lane] plus
// elements[e]. Elements are packed into words from the low bits up.
typedef struct Fragment {
    PtxType type;
    u32 element_count; // without the copies that pad some wmma fragments
    Cell lanes[WARP_SIZE];
    const Cell *elements;
} Fragment;

static inline Cell fragment_cell(const Fragment *fragment, u32 lane, u32 element) {
    Cell a = fragment->lanes[lane], b = fragment->elements[element];
    return (Cell){a.outer + b.outer, a.inner + b.inner};
}

// How a dot product of floating-point numbers narrower than f64 is rounded on sm_90.
typedef enum Summation {
    SUM_FUSED,        // all terms and C are aligned to the largest, cut to 25 bits, and added
    SUM_FUSED_FP8,    // the same with 13 bits
    SUM_FUSED_HALVES, // two fused sums, one after the other
    SUM_THROUGH_F16,  // likewise, over alternate pairs of terms; then C is added
    SUM_IN_ORDER,     // a chain of f32 operations; then C is added
} Summation;

// D = A * B + C for one warp. The results are D. The sources are A, B, C and then, if A is sparse,
// its metadata. A matrix in shared memory is given by the two words of its descriptor.
typedef struct Product {
    u32 rows, columns, depth;
    Fragment a, b, c, d;
    u32 a_words, b_words, c_words;
    Summation summation;
    Rounding rounding;  // of f64
    bool four_products; // of 8 rows each, with 8 columns of B each
    bool saturates, counts_xor;
    bool sparse; // A holds half of its depth
    u32 selector;
    // wgmma. A last source is the predicate that says whether to add C.
    bool of_warpgroup, a_in_memory, a_transposed, b_transposed, negated;
} Product;
