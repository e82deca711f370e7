// Pools that a program carves out of an allocation, and announces. Inside a pool only its live
// pieces may be touched. Changes must not overlap a launch or a copy.
#pragma once
#include "memory/bits.h"
#include "memory/memory.h"

// Ranges are offsets in the allocation.
void pieces_add_pool(Allocation *allocation, Range pool);
// Frees the pieces of the pool that starts there; with `keep` it stays a pool.
void pieces_clear_pool(Allocation *allocation, u64 start, bool keep, Occasion occasion);
void pieces_add(Allocation *allocation, Range piece, Occasion occasion);
// The allocation has only one piece, and a header or padding that copies may touch but kernels may
// not. That piece is no leak of its own.
void pieces_set_payload(Allocation *allocation, Range payload, Occasion occasion);
bool pieces_have_payload(const Allocation *allocation);
// Gives a label to the live piece that starts there. False if there is none.
bool pieces_name(Allocation *allocation, u64 start, const char *name);
// False if no live piece starts there.
bool pieces_resize(Allocation *allocation, Range piece);
bool pieces_free(Allocation *allocation, u64 start, Occasion occasion);
void pieces_forget(Allocation *allocation);
// Visits each live piece, as an allocation.
void pieces_each(const Allocation *allocation, void (*visit)(Allocation *piece, void *context),
                 void *context);

// The bytes around an offset that one access may touch; empty if the offset itself is forbidden.
Range pieces_room(const Allocation *allocation, u64 offset);

static inline bool pieces_allow(const Allocation *allocation, u64 offset, u64 size) {
    return LIKELY(!allocation->pieces) || offset + size <= pieces_room(allocation, offset).end;
}

// For a report: the piece that a forbidden offset was most likely meant for, as an allocation.
Allocation pieces_nearest(const Allocation *allocation, u64 offset);

typedef enum PieceKind { PIECE_POOL, PIECE_LIVE, PIECE_FREED } PieceKind;
// Visits the pools, and then all their pieces in order.
void pieces_describe(const Allocation *allocation,
                     void (*visit)(void *context, PieceKind kind, Range addresses), void *context);
