// The details of the matrix operations.
#pragma once
#include "code/ir/arithmetic.h"
#include "code/ir/site.h"

enum { MOST_FRAGMENT_ELEMENTS = 128, MOST_ROWS = 32, MOST_COLUMNS = 256, MOST_DEPTH = 256 };

// A is a matrix of rows by depth, B of columns by depth, and C and D of rows by columns.
typedef struct Spot {
    u16 outer, inner;
} Spot;

// How a matrix is spread over a warp's registers: element e of a lane is at lanes[lane] plus
// elements[e]. Elements are packed into words from the low bits up. Words beyond the last element
// repeat the earlier ones.
typedef struct Fragment {
    PtxType type;
    u32 element_count;
    Spot lanes[WARP_SIZE];
    Spot elements[MOST_FRAGMENT_ELEMENTS];
} Fragment;

static inline Spot fragment_spot(const Fragment *fragment, u32 lane, u32 element) {
    Spot a = fragment->lanes[lane], b = fragment->elements[element];
    return (Spot){(u16)(a.outer + b.outer), (u16)(a.inner + b.inner)};
}

// wmma.load and wmma.store. The sources are the address, the stride in elements, and the words.
typedef struct FragmentAccess {
    const Site *site;
    const Fragment *fragment;
    u32 outer, inner;
    bool transposed; // neighbours along `outer` are adjacent in memory
} FragmentAccess;

// ldmatrix and stmatrix on bytes. The operands are those of OP_ROWS_LOAD or OP_ROWS_STORE.
typedef struct ByteRows {
    const Site *site;
    const Fragment *fragment;
    u32 rows;
    u32 bits; // of an element in memory, where 16 lie side by side at the start of each row
} ByteRows;

// How a dot product of floating-point numbers narrower than f64 is rounded.
typedef enum Summation {
    SUM_FUSED,        // all terms and C are aligned to the largest, cut to 25 bits, and added
    SUM_FUSED_FP8,    // the same with 13 bits
    SUM_FUSED_HALVES, // two fused sums, one after the other
    SUM_THROUGH_F16,  // likewise, over alternate pairs of terms; then C is added
    SUM_IN_ORDER,     // a chain of f32 operations; then C is added
    SUM_OF_BLOCKS, // each quarter of the terms is summed exactly; those and C are fused, at 35 bits
} Summation;

enum { MOST_SCALES = 4 }; // of a row of A, or of a column of B

// What .kind says of the factors. The last three have scales.
typedef enum ProductKind {
    KIND_F16,
    KIND_TF32,
    KIND_I8,
    KIND_F8F6F4,
    KIND_MXF8F6F4,
    KIND_MXF4,
    KIND_MXF4NVF4,
} ProductKind;

// The mode of a wgmma whose registers other operations may have written since the last wgmma.fence.
enum { PRODUCT_AFTER_WRITE = 1 };

// D = A * B + C for one warp. The results are D. The sources are A, B, C and then, if A is sparse,
// its metadata. A matrix in shared memory is given by the two words of its descriptor. Scales come
// last: the word, the byte's selector and the lane's of A, and then those of B.
typedef struct Product {
    u32 rows, columns, depth;
    const Fragment *a, *b, *c, *d;
    u32 a_words, b_words, c_words;
    Summation summation;
    Rounding rounding;  // of f64
    bool four_products; // of 8 rows each, with 8 columns of B each
    bool saturates, counts_xor;
    bool sparse; // A holds half of its depth
    u32 selector;
    // Of A and B, where an element is a number of 4 or 6 bits; else PTX_NO_TYPE.
    PtxType narrow[2];
    u32 scale_count; // the depth is cut into so many blocks, each with its scale; or 0
    PtxType scale_type;
    const u8 *scales[2]; // for the arithmetic: MOST_SCALES for each row of A, and each column of B
    // wgmma. A last source is the predicate that says whether to add C.
    const Site *site;
    bool a_in_memory, a_transposed, b_transposed, negated;
} Product;
