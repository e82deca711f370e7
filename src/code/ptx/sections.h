// PTX spells the sections of DWARF as lists of numbers and names. This makes bytes of them.
#pragma once
#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

typedef struct DebugSection {
    VEC(u8) bytes;
    Map symbols; // the names whose addresses stand in it, by their position
} DebugSection;

// Reading past the end gives zeros.
typedef struct DebugCursor {
    const u8 *at, *end;
} DebugCursor;

// `text` is at the section's `{`, or NULL. The names are put in the arena.
void debug_section_assemble(DebugSection *section, const char *text, Arena *arena);
void debug_section_free(DebugSection *section);

DebugCursor debug_cursor(const DebugSection *section, u64 position);
u64 debug_take(DebugCursor *cursor, u32 size); // a number of so many bytes
u64 debug_take_leb128(DebugCursor *cursor);

// Enters where the tag of each abbreviation is, by its code.
void debug_index_layouts(Map *layouts, const DebugSection *abbreviations);
