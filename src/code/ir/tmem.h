// The details and operands of the tcgen05 instructions. Tensor memory ("tmem") is 128 lanes of 512
// words for each block. An address has the lane in its high half, and the column in its low one.
#pragma once
#include "code/ir/matrix.h"

// How tcgen05.ld and tcgen05.st spread a warp's registers: lanes, by the bits of one repetition.
typedef enum TmemShape { TMEM_32X32, TMEM_16X64, TMEM_16X128, TMEM_16X256, TMEM_16X32X2 } TmemShape;

// Which quarters of the lanes get the same rows from tcgen05.cp.
typedef enum TmemMulticast {
    TMEM_TO_ONE,
    TMEM_TO_02_13,
    TMEM_TO_01_23,
    TMEM_TO_ALL,
} TmemMulticast;

//   OP_TMEM_ALLOCATE   the address of a shared word, low and high; columns
//   OP_TMEM_FREE       address, columns
//   OP_TMEM_LOAD       words = address
//   OP_TMEM_STORE      address, words
//   OP_TMEM_COPY       address, the two words of a descriptor
//   OP_TMEM_SHIFT      address
//   OP_TMEM_COMMIT     an mbarrier's address, low and high; a mask of blocks
//   OP_TMEM_PRODUCT    see TmemSource
typedef struct TmemOp {
    const Site *site; // of its access to shared memory, if it makes one
    bool pair;        // .cta_group::2

    // Loads and stores.
    TmemShape shape;
    bool halves; // a register holds the low halves of two columns
    u32 split;   // of TMEM_16X32X2: what the second half of the warp adds to the address

    // Copies and commits.
    u32 rows, row_bytes, element_bits;
    TmemMulticast multicast; // of a commit, TMEM_TO_ALL says that it has a mask

    // Products.
    ProductKind kind;
    bool sparse, weight_stationary, a_in_tmem, shifts_a;
    u32 scale_count;
    u32 sums_shift; // the sums are first divided by 2 to this power
} TmemOp;

// The sources of a product. Those that it does not have are 0.
typedef enum TmemSource {
    SOURCE_D,
    SOURCE_A, // an address, or a descriptor of two words
    SOURCE_B = SOURCE_A + 2,
    SOURCE_INSTRUCTION = SOURCE_B + 2, // its descriptor
    SOURCE_METADATA,
    SOURCE_SCALES, // of A, then of B
    SOURCE_ZERO_COLUMNS = SOURCE_SCALES + 2,
    SOURCE_KEPT_LANES = SOURCE_ZERO_COLUMNS + 2, // a bit for each lane of each block
    SOURCE_ADDS = SOURCE_KEPT_LANES + 8,         // a predicate
    TMEM_SOURCES,
} TmemSource;
