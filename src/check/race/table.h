// A line that many threads use, each in a small part of it, as a table. Private to this layer.
//
// Entries suit a warp whose lanes lie side by side. Where each lane has an entry to itself, every
// access would have to search them all. A table cuts the line into cells of 1, 2 or 4 bytes, and
// keeps for each cell the few accesses that a later one could race with, as imprints.
//
// Before anything that an imprint cannot describe, and anything that may be a race not yet
// reported, the table is turned into entries, which judge.c then judges.
#pragma once
#include "check/race/line.h"

// One thread's access, or 0. From the lowest bit: its ImprintKind, the lane, the warp, the
// logarithm of its size, the site and the time.
typedef u64 Imprint;

typedef enum ImprintKind {
    IMPRINT_READ = 1,
    IMPRINT_WRITE,
    IMPRINT_ATOMIC,    // an update, of device scope
    IMPRINT_READ_ONLY, // the only kind with this bit
} ImprintKind;

enum {
    IMPRINT_KIND = 7,
    IMPRINT_LANE_SHIFT = 3,
    IMPRINT_WARP_SHIFT = 8,
    IMPRINT_SIZE_SHIFT = 32,
    IMPRINT_SITE_SHIFT = 35,
    IMPRINT_TIME_SHIFT = 47,
};
#define IMPRINT_THREAD (UINT32_MAX & ~(u32)IMPRINT_KIND)

static inline ImprintKind imprint_kind(Imprint imprint) {
    return (ImprintKind)(imprint & IMPRINT_KIND);
}
static inline u32 imprint_lane(Imprint imprint) { return imprint >> IMPRINT_LANE_SHIFT & 31; }
static inline u32 imprint_warp(Imprint imprint) { return (u32)imprint >> IMPRINT_WARP_SHIFT; }
static inline u32 imprint_size(Imprint imprint) {
    return 1U << (imprint >> IMPRINT_SIZE_SHIFT & 7);
}
static inline u32 imprint_time(Imprint imprint) { return (u32)(imprint >> IMPRINT_TIME_SHIFT); }
static inline u32 imprint_site(Imprint imprint) {
    return imprint >> IMPRINT_SITE_SHIFT & low_bits(IMPRINT_TIME_SHIFT - IMPRINT_SITE_SHIFT);
}

static inline u32 imprint_flags(Imprint imprint) {
    static const u8 flags[] = {[IMPRINT_WRITE] = ACCESS_WRITES,
                               [IMPRINT_ATOMIC] = ATOMIC_UPDATE,
                               [IMPRINT_READ_ONLY] = ACCESS_READ_ONLY};
    return flags[imprint_kind(imprint)];
}

// That of an access by lane 0, or 0 if an imprint cannot describe it.
static inline Imprint imprint_of(u32 warp, u32 time, u32 site, u32 flags, u32 size) {
    Imprint kind = !flags                      ? IMPRINT_READ
                   : flags == ACCESS_WRITES    ? IMPRINT_WRITE
                   : flags == ATOMIC_UPDATE    ? IMPRINT_ATOMIC
                   : flags == ACCESS_READ_ONLY ? IMPRINT_READ_ONLY
                                               : 0;
    if (!kind || warp >> (IMPRINT_SIZE_SHIFT - IMPRINT_WARP_SHIFT) ||
        site >> (IMPRINT_TIME_SHIFT - IMPRINT_SITE_SHIFT) || time >> (64 - IMPRINT_TIME_SHIFT))
        return 0;
    return kind | warp << IMPRINT_WARP_SHIFT | (Imprint)lowest_bit(size) << IMPRINT_SIZE_SHIFT |
           (Imprint)site << IMPRINT_SITE_SHIFT | (Imprint)time << IMPRINT_TIME_SHIFT;
}

static inline Imprint imprint_of_entry(const Entry *entry) {
    return imprint_of(entry->warp, entry->time, entry->site,
                      entry->flags & low_bits(ENTRY_SIZE_SHIFT), entry_size(entry));
}

// Gives a line a table in place of its entries, for accesses of this size. False if it keeps its
// entries.
bool table_make(Line *line, Spills *spills, Detector *detector, u32 size);
// Turns the table into entries.
void table_unmake(Line *line, Spills *spills, Detector *detector);

// Enters one lane's access at that byte of the line. False if the line needs entries for it; part
// of it may have been entered even so. Of the piece, only the access and `late` are used.
bool table_add(Line *line, Spills *spills, const Piece *piece, Imprint imprint, u32 at);

// Whether a further access of that kind, to the bytes of `unit` shifted by `at`, would change
// nothing.
static inline bool table_has_settled(const Line *line, ImprintKind kind, u32 at, u64 unit) {
    return line->settled_kind == kind && !(unit & ~(line->settled_bytes[at / 64] >> at % 64));
}

// The same for any line, with no lock: the bits are true for as long as the line has its table.
// Only a line with a race on it ever gets a table again after losing one.
static inline __attribute__((no_sanitize("thread"))) bool
table_is_settled(const Line *line, u32 stamp, ImprintKind kind, u32 at, u64 unit) {
    bool has_table = __atomic_load_n(&line->stamp, __ATOMIC_ACQUIRE) == stamp;
    has_table &= __atomic_load_n(&line->capacity, __ATOMIC_ACQUIRE) == IN_TABLE;
    u64 bytes = __atomic_load_n(&line->settled_bytes[at / 64], __ATOMIC_ACQUIRE);
    has_table &= __atomic_load_n(&line->settled_kind, __ATOMIC_ACQUIRE) == kind;
    has_table &= __atomic_load_n(&line->capacity, __ATOMIC_RELAXED) == IN_TABLE;
    return has_table & !(unit & ~(bytes >> at % 64));
}
