// A matrix with its elements side by side, on its way between registers, memory and arithmetic.
#pragma once
#include "code/ir/matrix.h"
#include "engine/cpu/access/transfer.h"

enum { DENSE_ELEMENTS = MOST_COLUMNS * MOST_DEPTH, MOST_UNITS = 1024, UNIT_BYTES = 16 };

// Element (outer, inner) is at outer * outer_step + inner * inner_step.
typedef struct Dense {
    u32 outer_step, inner_step, count;
    bool undefined; // some element is; then `origins` is 0 for the others
    u64 bits[DENSE_ELEMENTS];
    Origin origins[DENSE_ELEMENTS];
} Dense;

static inline void dense_begin(Dense *dense, u32 outer, u32 inner, bool inner_adjacent) {
    dense->outer_step = inner_adjacent ? inner : 1;
    dense->inner_step = inner_adjacent ? 1 : outer;
    dense->count = outer * inner;
    dense->undefined = false;
}

static inline u32 dense_at(const Dense *dense, Spot spot) {
    return spot.outer * dense->outer_step + spot.inner * dense->inner_step;
}

void dense_spoil(Dense *dense, u32 at, Origin origin);

void dense_from_registers(Dense *dense, const Warp *warp, const Fragment *fragment,
                          const Operand *words);
void dense_to_registers(const Dense *dense, Warp *warp, const Fragment *fragment,
                        const Operand *words, u32 word_count);

// A run of adjacent elements in memory, as long as the site's access.
typedef struct ElementRun {
    u64 address;
    u32 at, step; // in the matrix
} ElementRun;

// These deal the units out to the lanes of as many accesses as it takes.
void dense_load(Dense *dense, Warp *warp, const Site *site, Agent agent, u32 bits,
                const ElementRun *units, u32 count);
void dense_store(const Dense *dense, Warp *warp, const Site *site, u32 bits,
                 const ElementRun *units, u32 count);

// After all of it was loaded as bytes: each unit holds 16 elements of so many bits, and then
// padding.
void dense_unpad(Dense *dense, u32 bits, const ElementRun *units, u32 count);
// Every number of 4 or 6 bits is an e4m3 too. Where a byte holds one of 4, that is `in_middle`.
void dense_to_e4m3(Dense *dense, PtxType type, bool in_middle);
