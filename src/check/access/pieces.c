#include "check/access/pieces.h"

#include "base/vec.h"
#include "check/streams/extents.h"
#include "finding/labels.h"
#include "finding/stack.h"

#include <string.h>

typedef struct PoolPiece {
    Range bytes;
    bool live;
    Occasion made, freed;
} PoolPiece;

typedef struct Pieces {
    bool has_payload;
    VEC(Range) pools;
    VEC(PoolPiece) all; // apart, and in order; a freed one stays until another takes its place
} Pieces;

static Pieces *pieces_of(Allocation *allocation) {
    if (!allocation->pieces) allocation->pieces = xalloc(sizeof(Pieces));
    return allocation->pieces;
}

// How many start at or before the offset.
static size_t count_up_to(const Pieces *pieces, u64 offset) {
    size_t low = 0, high = pieces->all.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (pieces->all.items[middle].bytes.begin <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static PoolPiece *live_piece_at(Allocation *allocation, u64 start) {
    size_t count = allocation->pieces ? count_up_to(allocation->pieces, start) : 0;
    PoolPiece *piece = count ? &allocation->pieces->all.items[count - 1] : NULL;
    return piece && piece->live && piece->bytes.begin == start ? piece : NULL;
}

void pieces_add_pool(Allocation *allocation, Range pool) {
    VEC_PUSH(&pieces_of(allocation)->pools, pool);
}

void pieces_clear_pool(Allocation *allocation, u64 start, bool keep, Occasion occasion) {
    Pieces *pieces = pieces_of(allocation);
    VEC_EACH (pool, &pieces->pools) {
        if (pool->begin != start) continue;
        VEC_EACH (piece, &pieces->all) {
            if (!piece->live || !range_covers(*pool, piece->bytes)) continue;
            piece->live = false;
            piece->freed = occasion;
        }
        if (!keep) *pool = pieces->pools.items[--pieces->pools.count];
        return;
    }
}

void pieces_add(Allocation *allocation, Range piece, Occasion occasion) {
    Pieces *pieces = pieces_of(allocation);
    if (range_is_empty(piece)) return;
    size_t first = count_up_to(pieces, piece.begin), end = count_up_to(pieces, piece.end - 1);
    if (first && pieces->all.items[first - 1].bytes.end > piece.begin) first--;
    VEC_RESERVE(&pieces->all, pieces->all.count + 1);
    PoolPiece *items = pieces->all.items;
    memmove(items + first + 1, items + end, (pieces->all.count - end) * sizeof(PoolPiece));
    items[first] = (PoolPiece){.bytes = piece, .live = true, .made = occasion};
    pieces->all.count += first + 1 - end;
}

void pieces_set_payload(Allocation *allocation, Range payload, Occasion occasion) {
    pieces_add_pool(allocation, (Range){0, allocation->size});
    pieces_add(allocation, payload, occasion);
    allocation->pieces->has_payload = true;
}

bool pieces_have_payload(const Allocation *allocation) {
    return allocation->pieces && allocation->pieces->has_payload;
}

bool pieces_name(Allocation *allocation, u64 start, const char *name) {
    PoolPiece *piece = live_piece_at(allocation, start);
    if (piece) piece->made.stack = stack_with_label(piece->made.stack, LABEL_MEMORY, name, 0);
    return piece;
}

bool pieces_resize(Allocation *allocation, Range piece) {
    const PoolPiece *old = live_piece_at(allocation, piece.begin);
    if (old) pieces_add(allocation, piece, old->made);
    return old;
}

bool pieces_free(Allocation *allocation, u64 start, Occasion occasion) {
    PoolPiece *piece = live_piece_at(allocation, start);
    if (!piece) return false;
    piece->live = false;
    piece->freed = occasion;
    return true;
}

void pieces_forget(Allocation *allocation) {
    if (!allocation->pieces) return;
    VEC_FREE(&allocation->pieces->pools);
    VEC_FREE(&allocation->pieces->all);
    free(allocation->pieces);
    allocation->pieces = NULL;
}

Range pieces_room(const Allocation *allocation, u64 offset) {
    const Pieces *pieces = allocation->pieces;
    Range room = {0, allocation->size};
    if (!pieces) return room;
    VEC_EACH (pool, &pieces->pools) {
        if (pool->end <= offset) {
            room.begin = MAX(room.begin, pool->end);
        } else if (pool->begin > offset) {
            room.end = MIN(room.end, pool->begin);
        } else {
            size_t count = count_up_to(pieces, offset);
            const PoolPiece *piece = count ? &pieces->all.items[count - 1] : NULL;
            return piece && piece->live && offset < piece->bytes.end ? piece->bytes
                                                                     : (Range){offset, offset};
        }
    }
    return room;
}

static Allocation view_of(const Allocation *allocation, const PoolPiece *piece) {
    Allocation view = *allocation;
    view.pieces = NULL;
    view.base += piece->bytes.begin;
    view.size = piece->bytes.end - piece->bytes.begin;
    view.live = piece->live;
    view.allocated = piece->made;
    view.freed = piece->freed;
    return view;
}

Allocation pieces_nearest(const Allocation *allocation, u64 offset) {
    const Pieces *pieces = allocation->pieces;
    size_t count = count_up_to(pieces, offset);
    const PoolPiece *piece = count ? &pieces->all.items[count - 1] : NULL;
    const PoolPiece *next = count < pieces->all.count ? &pieces->all.items[count] : NULL;
    if (!piece || (next && offset >= piece->bytes.end &&
                   next->bytes.begin - offset <= offset - piece->bytes.end))
        piece = next;
    return view_of(allocation,
                   piece ? piece : &(PoolPiece){.live = true, .made = allocation->allocated});
}

void pieces_each(const Allocation *allocation, void (*visit)(Allocation *piece, void *context),
                 void *context) {
    if (!allocation->pieces || pieces_have_payload(allocation)) return;
    VEC_EACH (piece, &allocation->pieces->all) {
        Allocation view = view_of(allocation, piece);
        if (piece->live) visit(&view, context);
    }
}

void pieces_describe(const Allocation *allocation,
                     void (*visit)(void *context, PieceKind kind, Range addresses), void *context) {
    u64 base = allocation->base;
    if (!allocation->pieces) return;
    VEC_EACH (pool, &allocation->pieces->pools)
        visit(context, PIECE_POOL, (Range){base + pool->begin, base + pool->end});
    VEC_EACH (piece, &allocation->pieces->all)
        visit(context, piece->live ? PIECE_LIVE : PIECE_FREED,
              (Range){base + piece->bytes.begin, base + piece->bytes.end});
}
