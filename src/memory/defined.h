// Which bits of an allocation have been written. Many threads may use one allocation at once,
// provided that they change different bytes. Offsets are from the allocation's base. The host's
// stores are found when somebody asks about their bytes; see pattern.h. Memory that it reaches and
// that has no pattern always counts as defined.
#pragma once
#include "memory/bits.h"
#include "memory/memory.h"

// Where an undefined value came from; see check/init/origin.h. 0 means never written, and not yet
// read.
typedef u32 Origin;

// Set in an Origin once the value has been through arithmetic, rather than only moved or masked.
#define ORIGIN_COMPUTED (UINT32_C(1) << 31)

// That of all that is read from a partial allocation. Such a value is no fault, but nothing can be
// concluded from it.
#define ORIGIN_LEFT_OUT (ORIGIN_COMPUTED | ((UINT32_C(1) << 28) - 1))
// Of the zero that stands in for a refused read: see engine/cpu/access/substitute.h.
#define ORIGIN_SUBSTITUTE (ORIGIN_LEFT_OUT - 1)

// If line_defined[i] is this, the whole line is defined, and a defined store to it changes nothing.
// Any other value means: ask. An engine that overwrites a whole line with defined bytes may store
// this value itself.
enum { LINE_DEFINED = 1 };
// If it is this, and the host cannot reach the memory, no byte of the line was ever written.
enum { LINE_UNWRITTEN = 0 };

// Fills undefined[0..size) with a 1 for each undefined bit and, if there is any, sets *origin from
// the first such byte. Returns whether there is any.
bool defined_read(const Allocation *allocation, u64 offset, u32 size, u8 *undefined,
                  Origin *origin);
// The reverse. Origins are kept for each 4-byte word.
void defined_write(Allocation *allocation, u64 offset, u32 size, const u8 *undefined,
                   Origin origin);

// The same for an aligned word of each of some lanes, in memory that the host cannot reach.
typedef struct LaneWords {
    u64 base; // lane i has the word at base + offsets[i]
    const u32 *offsets;
    u32 lanes;
} LaneWords;
// Returns the lanes that have undefined bits, and fills in theirs.
u32 defined_read_words(const Allocation *allocation, const LaneWords *words, u32 *undefined,
                       Origin *origins);
// Every word has undefined bits, and an origin.
void defined_write_words(Allocation *allocation, const LaneWords *words, const u32 *undefined,
                         const Origin *origins);

// Marks a range as wholly defined.
void defined_set(Allocation *allocation, u64 offset, u64 size);
// For memory with very many gaps: a bit for each byte of a line, which is set if that is wholly
// defined, or is to be marked so.
void defined_in_line(const Allocation *allocation, u64 line, u64 bytes[2]);
void defined_set_in_line(Allocation *allocation, u64 line, const u64 bytes[2]);
// Makes it partial. What it lacks is then no fault, so all of it counts as defined.
void defined_set_partial(Allocation *allocation);
// Marks a range as never written.
void defined_clear(Allocation *allocation, u64 offset, u64 size);
// Sets all_defined if that has become true. For use between launches; amortised constant time.
void defined_refresh(Allocation *allocation);

// Gives a range the definedness of another, which it does not overlap.
void defined_copy(Allocation *to, u64 to_offset, const Allocation *from, u64 from_offset, u64 size);

// The first run of bytes in [offset, end) that are not wholly defined; empty if there is none.
Range defined_next_gap(const Allocation *allocation, u64 offset, u64 end);
// The first byte in [offset, end) whose undefined value was computed, or `end`.
u64 defined_find_computed(const Allocation *allocation, u64 offset, u64 end);

void defined_release(Allocation *allocation); // for memory_free
