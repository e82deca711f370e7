// tcgen05.cp and tcgen05.shift, as one lane issues them.
#pragma once
#include "engine/cpu/operations/tmem/memory.h"

void tmem_copy(const TmemJob *job);
void tmem_shift(const TmemJob *job);
// Of 8 columns, each lane takes the words of the next, but for the last of each quarter.
void tmem_shift_rows(const TmemJob *job, Block *block, u32 column);

// Whether an address of work that spans the quarters has one of the lanes that it may have: the
// bits of `allowed`. If not, it is reported.
bool tmem_check_start(const TmemJob *job, u32 address, u32 allowed);
