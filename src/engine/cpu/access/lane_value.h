// The bytes of one lane of a target, with their definedness, in whatever storage they lie.
#pragma once
#include "engine/cpu/access/target.h"

typedef struct Cell {
    _Alignas(16) u32 words[MOST_ACCESS_WORDS]; // zero beyond the size
    u32 bits[MOST_ACCESS_WORDS];               // undefined ones; valid if `undefined`
    Origin origins[MOST_ACCESS_WORDS];         // likewise; 0 if this is the first read
    bool undefined;
} Cell;

void cell_read(const Warp *warp, const Target *target, u32 lane, u32 size, Cell *cell);
void cell_write(Warp *warp, const Target *target, u32 lane, u32 size, const Cell *cell);
// Writes it if the bytes still hold `old`.
bool cell_swap(Warp *warp, const Target *target, u32 lane, u32 size, const Cell *old,
               const Cell *cell);
