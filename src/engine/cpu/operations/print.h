// A kernel's printf.
#pragma once
#include "code/ir/print_call.h"
#include "engine/cpu/state.h"

// Returns the number of arguments, as CUDA's does. The text is kept until print_flush.
i32 print_formatted(Warp *warp, const PrintSite *passed, u32 lane, u64 format, u64 arguments);
// Hands it to the device block after block, so that the output does not depend on the number of
// workers.
void print_flush(Run *run);

char *print_read_text(Warp *warp, const Site *site, u32 lane, u64 address); // to be freed
