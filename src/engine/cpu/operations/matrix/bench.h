// The matrices of one product, and the steps that are the same wherever they came from.
#pragma once
#include "engine/cpu/operations/matrix/dense.h"

// A is by rows, B by depth, and the sums by rows.
typedef struct Bench {
    Dense a, b, sums;
    Dense packed; // a sparse A before it is expanded; later, the sums as they were
    ElementRun units[MOST_UNITS];
    u8 codes[MOST_ROWS * MOST_DEPTH / 2]; // of a sparse A: where the elements of each chunk go
    u8 scales[2][MOST_COLUMNS * MOST_SCALES];
} Bench;

typedef struct HeldWord {
    u32 value, undefined;
    Origin origin;
} HeldWord;

void bench_set_up(Simd simd);
Bench *bench_of(Warp *warp);

// For a Product whose matrix is in no registers: a fragment that has only a type.
const Fragment *elements_of(PtxType type);

// Half of each chunk of a sparse A is absent. This is its length, for elements of so many bits.
static inline u32 sparse_chunk(u32 bits) { return bits == 32 ? 2 : bits == 4 ? 8 : 4; }
// Makes A from the packed elements and the codes.
void bench_expand(Bench *bench, const Product *p, u32 bits);

// Takes the scales of a row of A or, if `side` is 1, a column of B from the low bytes of a word.
// The matrix must be there already: an undefined scale spoils the elements of its block.
void bench_scale(Bench *bench, const Product *p, u32 side, u32 outer, HeldWord word);

// Adds A times B to the sums, which become undefined where a term is.
void bench_multiply(Bench *bench, const Product *p, bool plain);
