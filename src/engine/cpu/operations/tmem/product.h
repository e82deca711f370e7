// tcgen05.mma, as one lane issues it.
#pragma once
#include "engine/cpu/operations/tmem/memory.h"

void tmem_product(const TmemJob *job);
