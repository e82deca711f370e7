// One recorded access by some lanes of a warp to one 128-byte line. Private to this layer.
#pragma once
#include "check/race/race.h"

enum {
    ENTRY_KIND = ACCESS_WRITES | ACCESS_STRONG | ACCESS_VOLATILE | 3 << ACCESS_LEVEL_SHIFT |
                 AGENT_KIND_MASK << ACCESS_AGENT_SHIFT,
    ENTRY_SAME_VALUE = 1 << 9, // an unordered write of the value that was there
    ENTRY_SIZE_SHIFT = 10,     // its logarithm
    ENTRY_SIZE = 7 << ENTRY_SIZE_SHIFT,
    ENTRY_PART_SHIFT = 13,
    PART_BYTES = 32,
    NEAR_ENTRIES = 64,
};

// In part 0 the mask has a bit for each word of the line. Accesses smaller than a word are in parts
// 1 to 4, where it has a bit for each byte of that quarter. Lane i starts at offset + i * stride,
// modulo the line. Later writes may clear bits of the mask. An entry of one lane may gather several
// accesses; its size is then that of the whole line or part, and only the mask tells its bytes.
typedef struct Entry {
    u32 mask, lanes;
    u32 warp, time, site;
    u16 flags;
    u8 offset, stride;
} Entry;

static inline u32 entry_part(const Entry *entry) { return entry->flags >> ENTRY_PART_SHIFT; }
static inline u32 entry_size(const Entry *entry) {
    return 1U << (entry->flags >> ENTRY_SIZE_SHIFT & 7);
}
static inline Level entry_level(const Entry *entry) {
    return (Level)(entry->flags >> ACCESS_LEVEL_SHIFT & 3);
}
static inline AgentKind entry_agent(const Entry *entry) {
    return (AgentKind)(entry->flags >> ACCESS_AGENT_SHIFT & AGENT_KIND_MASK);
}
static inline u32 entry_queue(const Entry *entry) {
    return entry_agent(entry) ? entry->site >> SITE_QUEUE_SHIFT : 0;
}
static inline u32 entry_site(const Entry *entry) {
    return entry->site ^ entry_queue(entry) << SITE_QUEUE_SHIFT;
}
static inline Past entry_past(const Entry *entry) {
    return (Past){entry->warp, entry->time, agent_of(entry_agent(entry), entry_queue(entry))};
}
// Whether it is not strong, and has ACCESS_UPDATES or ACCESS_READ_ONLY.
static inline bool entry_is(const Entry *entry, u32 flag) {
    return (entry->flags & (ACCESS_STRONG | flag)) == flag;
}
static inline bool entry_is_atomic(const Entry *entry) {
    return (entry->flags & (ACCESS_STRONG | ACCESS_VOLATILE)) == ACCESS_STRONG;
}
// The block's index in the grid, and the lane's in the block.
static inline u64 entry_block(const Detector *detector, const Entry *entry) {
    return detector->block_index(detector, entry->warp >> detector->warp_shift);
}
static inline u32 entry_thread(const Detector *detector, const Entry *entry, u32 lane) {
    return (entry->warp & low_bits(detector->warp_shift)) * 32 + lane;
}
static inline u32 entry_offset(const Entry *entry, u32 lane) {
    return (entry->offset + lane * entry->stride) % LINE_BYTES;
}

// Whether each lane that is in both touches the same bytes in both.
static inline bool entry_same_shape(const Entry *a, const Entry *b) {
    return a->warp == b->warp && a->offset == b->offset && a->stride == b->stride &&
           !((a->flags ^ b->flags) >> ENTRY_SIZE_SHIFT);
}

static inline bool entry_same_thread(const Entry *a, const Entry *b) {
    return a->warp == b->warp && a->lanes == b->lanes && !(a->lanes & (a->lanes - 1));
}

// The entry's mask in the units of another part: those it touches, or with `whole` those it fills.
static inline u32 entry_project(const Entry *entry, u32 part, bool whole) {
    u32 own = entry_part(entry), mask = entry->mask;
    if (LIKELY(!own == !part)) return mask & -(u32)(own == part);
    if (part) {
        mask = mask >> (part - 1) * 8 & 0xff;
        mask = (mask | mask << 12) & 0x000f000f;
        mask = (mask | mask << 6) & 0x03030303;
        return ((mask | mask << 3) & 0x11111111) * 15;
    }
    mask = whole ? mask & mask >> 1 : mask | mask >> 1;
    mask = (whole ? mask & mask >> 2 : mask | mask >> 2) & 0x11111111;
    mask = (mask | mask >> 3) & 0x03030303;
    mask = (mask | mask >> 6) & 0x000f000f;
    return ((mask | mask >> 12) & 0xff) << (own - 1) * 8;
}

static inline bool entries_overlap(const Entry *a, const Entry *b) {
    return a->mask & entry_project(b, entry_part(a), false);
}

// A bit for each of at most NEAR_ENTRIES, `step` apart, that may overlap `now`. Which ones do is
// hard to predict, so this takes no branch on it.
static inline u64 entries_near(const Entry *entries, u32 count, i32 step, const Entry *now) {
    u64 near = 0;
    u32 words = entry_part(now) ? UINT32_MAX : now->mask;
    for (u32 i = count; i-- > 0;) {
        const Entry *entry = entries + (ptrdiff_t)i * step;
        near = near * 2 + (((entry->mask & words) | entry_part(entry)) != 0);
    }
    return near;
}

// The part of an access that is being checked against one line.
typedef struct Piece {
    RaceAccess *access;
    Entry entry;
    u64 line;            // its index in the shadow
    bool late;           // from the log: the warp has moved on, so its present order says nothing
    bool lies_apart;     // its access goes by scatter.h where it can
    bool races_outright; // it has been found to, in the sense of the function below
} Piece;

// Whether a plain access by another thread, which the warp does not follow, has no bond of any kind
// with the warp's lanes. A plain access that conflicts with it is then a race in every lane alike.
static inline bool is_unordered_outright(const WarpOrder *warp_order, u32 past_warp,
                                         u32 past_time) {
    return !warp_order->block->informed && !warp_order->block->detector->plain &&
           (past_warp != warp_order->number ||
            (!warp_order->detailed && past_time >= warp_order->met_time));
}

// The lane of the thread on whose behalf a lane of the piece acts.
static inline u32 piece_thread(const Piece *piece, u32 lane) {
    return piece->access->issuer ? piece->access->issuer - 1U : lane;
}

// Whether it takes a proxy fence, too, to order the entry before the piece. A read needs none: its
// value is in hand, and CUTLASS's pipelines refill their buffers without one.
static inline bool piece_crosses_proxy(const Piece *piece, const Entry *past) {
    return UNLIKELY(piece->access->fenced_part) && past->flags & ACCESS_WRITES &&
           agent_is_generic(entry_agent(past));
}

// Tells apart the words of every object. `at` is a byte of the shadow.
static inline const void *word_name(const Allocation *allocation, u64 at) {
    return memory_pointer((allocation ? allocation->base : 1) + at);
}

static inline const void **own_write(WarpOrder *warp_order, const void *word) {
    return &warp_order->own_writes[(uintptr_t)word / 4 % OWN_WRITES];
}

// For a store that is the warp's only one to its line, or whose lanes all have one address.
static inline void note_own_write(WarpOrder *warp_order, const Allocation *allocation, u64 at) {
    const void *word = word_name(allocation, at);
    *own_write(warp_order, word) = word;
}

// The lanes whose stores would outlast the others' in own_writes.
static inline u32 last_own_writes(u32 lanes) {
    return lanes ? lanes & ~((UINT32_MAX >> OWN_WRITES) >> __builtin_clz(lanes)) : 0;
}

// Calls `perform` for the lanes that have been checked and not yet performed.
static inline void access_catch_up(RaceAccess *access) {
    if (access->checked && access->perform) access->perform(access, access->checked);
    access->checked = 0;
}
