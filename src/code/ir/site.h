// Memory accesses in lowered code, and the layout of the addresses that they use.
#pragma once
#include "code/decode/decode.h"
#include "code/flow/roles.h"
#include "code/ir/ir.h"

enum { MOST_ACCESS_WORDS = 4 };

// One place in the code that touches memory, or that orders accesses to it.
typedef struct Site {
    i64 offset;      // added to the address operand
    u32 number;      // among the sites of the kernel's functions
    u32 index;       // among those of its own function: this one, or one at the same place
    u32 ptx_index;   // as in Insn
    u8 size;         // bytes for each lane: a power of two, at most 16
    u8 element_size; // of one element of a vector
    u8 space;        // PTX_SHARED for a 32-bit shared address; any other is a generic address
    u8 semantics, scope, proxy;
    u8 combine, type; // a Combine, and the PtxType that it works on
    bool in_struct;   // a load that copies a member of a struct, or the padding beside one
    bool allocates;   // tcgen05.alloc's store, which is done before any copy can be issued
    bool frees;       // a call of free, which races as an atomic update of its whole block would
    u8 role;          // an AccessRole
    u8 extern_array;  // 0 unless the kernel has several; else extern_array_of_access, plus one
    const PtxInstruction *instruction; // of a load, store or atomic, else NULL
    const Place *place;
} Site;

// A shared address holds the offset, a tag that names the variable it was derived from (0 for
// none), and a field that names a block of the cluster: 0 for the thread's own, else its rank plus
// SHARED_RANK_BIAS. As on a GPU, the field's lowest bit tells the two blocks of a pair apart, and
// programs set and clear it. So in a kernel that uses pairs an odd block's addresses always name
// it, and in an even block a field of 1 names the next.
enum {
    SHARED_OFFSET_BITS = 18,
    SHARED_OFFSET_MASK = (1 << SHARED_OFFSET_BITS) - 1,
    SHARED_RANK_SHIFT = 24,
    SHARED_RANK_MASK = 63 << SHARED_RANK_SHIFT,
    SHARED_RANK_BIAS = 2,
    SHARED_TAG_COUNT = 1 << (SHARED_RANK_SHIFT - SHARED_OFFSET_BITS),
    SHARED_TAG_DYNAMIC = 3,
};

// These take a shared address or a generic one.
static inline u64 shared_in_block(u64 address, u32 rank) {
    return (address & ~(u64)SHARED_RANK_MASK) | (rank + SHARED_RANK_BIAS) << SHARED_RANK_SHIFT;
}

static inline u32 shared_rank_of(u64 address, u32 own) {
    u32 field = (address & SHARED_RANK_MASK) >> SHARED_RANK_SHIFT;
    return field < SHARED_RANK_BIAS ? own | field : field - SHARED_RANK_BIAS;
}

// A program may put an address in a matrix descriptor without masking it, which does no harm on a
// GPU. The two low bits of a tag then land in spare bits, and are never both 0, so that the rest of
// it can be found and taken out. Dynamic shared memory's has no more.
static inline u32 shared_tag_of(u32 variable) {
    u32 index = variable % (SHARED_TAG_COUNT / 4 * 3 - 1);
    index += index >= SHARED_TAG_DYNAMIC - 1;
    return index + index / 3 + 1;
}

// The top byte of a generic address is 0 for global memory. In the other windows the rest of the
// high word names an object, and the low word is WINDOW_MIDDLE plus an offset, so that an overrun
// in either direction keeps the name.
enum {
    WINDOW_SHARED = 1 << 24, // named by a stamp of the cluster
    WINDOW_PARAM = 2 << 24,
    WINDOW_LOCAL = 3 << 24,
    WINDOW_NAME_MASK = (1 << 24) - 1,
    WINDOW_MIDDLE = 1 << 30,
};
