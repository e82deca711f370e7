// The entries of one line. Private to this layer.
#pragma once
#include "check/race/entry.h"

// An entry's class is its flags & 3.
enum { WEAK_READ, STRONG_READ, WEAK_WRITE, STRONG_WRITE, CLASS_COUNT, INLINE_ENTRIES = 2 };

// The capacities of lines that have something else in place of entries; see table.h, slices.h and
// ladder.h.
enum { IN_TABLE = 1 << 30, IN_SLICES = 1 << 29, IN_LADDER = 1 << 28 };

// Rung i has the imprint first + i * step, and lies i elements after byte `start`.
typedef struct Ladder {
    u64 first;
    u32 step, start, count;
} Ladder;

// Writes fill the entries from the front and reads from the back.
typedef struct Line {
    u32 stamp; // odd while locked
    u32 writes, reads, capacity;
    union {
        Entry few[INLINE_ENTRIES];
        struct {
            Entry *many;
            u32 touched[CLASS_COUNT]; // words that the class may hold
            u32 settled[CLASS_COUNT]; // words whose entries stand for any further one of the class
            u32 lost;                 // words of entries that there was no room for
            bool delicate;            // strong entries may race with strong accesses
        };
        struct {
            u64 *imprints;        // `depth` rows, each with a place for every cell
            u64 settled_bytes[2]; // whose imprints stand for any further one of `settled_kind`
            u8 settled_kind;
            u8 cell_shift; // the logarithm of a cell's size
            u8 depth;
        };
        struct Slices *slices;
        Ladder ladder;
    };
} Line;

_Static_assert(sizeof(Line) == RACE_BYTES_PER_LINE, "the memory layer makes room for lines");

static inline bool line_has_table(const Line *line) { return line->capacity == IN_TABLE; }
static inline bool line_has_slices(const Line *line) { return line->capacity == IN_SLICES; }
static inline bool line_has_ladder(const Line *line) { return line->capacity == IN_LADDER; }
static inline bool line_spilled(const Line *line) { return line->capacity > INLINE_ENTRIES; }
static inline Entry *line_entries(Line *line) {
    return line_spilled(line) ? line->many : line->few;
}
static inline Entry *line_reads(Line *line) {
    return line_entries(line) + line->capacity - line->reads;
}
static inline u32 entry_class(const Entry *entry) { return entry->flags % CLASS_COUNT; }

static inline bool entry_is_delicate(const Entry *entry) {
    return entry->flags & ACCESS_STRONG && entry_level(entry) < LEVEL_DEVICE;
}

// Whether the line is as its type says. A debug build asserts this after each access.
bool line_is_sound(Line *line);

u32 line_lock_contended(Line *line);
// Returns the stamp that the line had. Storing a stamp unlocks it.
static inline u32 line_lock(Line *line) {
    u32 stamp = __atomic_exchange_n(&line->stamp, 1, __ATOMIC_ACQUIRE);
    return UNLIKELY(stamp & 1) ? line_lock_contended(line) : stamp;
}

static inline void line_empty(Line *line) {
    line->writes = line->reads = 0;
    line->capacity = INLINE_ENTRIES;
}

// For spills_take.
static inline u32 list_class(u32 capacity) { return lowest_bit(capacity) - 1; }
// Moves the entries to a longer list.
void line_grow(Line *line, Spills *spills, Detector *detector);
// Makes room for one more entry. False if that would pass the limits on memory.
bool line_make_room(Line *line, Spills *spills, Detector *detector, bool needed);

static inline void line_summarise(Line *line, const Entry *entry) {
    line->touched[entry_class(entry)] |= entry_project(entry, 0, false);
    line->delicate |= entry_is_delicate(entry);
}

// There must be room.
static inline void line_append(Line *line, const Entry *entry) {
    u32 place = entry->flags & ACCESS_WRITES ? line->writes++ : line->capacity - ++line->reads;
    line_entries(line)[place] = *entry;
    if (line_spilled(line)) line_summarise(line, entry);
}

// These two move another entry of the same side into the gap.
static inline void line_remove_write(Line *line, Entry *entry) {
    *entry = line_entries(line)[--line->writes];
}
static inline void line_remove_read(Line *line, Entry *entry) {
    *entry = *line_reads(line);
    line->reads--;
}

// Enters a plain access that lies in this line, was made at `time`, and races with nothing in it.
// The line has entries, and the caller holds its lock.
void line_record(const Shadow *shadow, Line *line, RaceAccess *access, u32 time);

// Reports what races between the piece and the line's writes, and with `reads_too` its reads.
void line_judge(Line *line, Piece *piece, bool reads_too);
// The same among the piece's own lanes, which all store to one address.
void piece_judge_itself(Piece *piece);
