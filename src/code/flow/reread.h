// Finds reads that the compiler has moved above a store, trusting __restrict__.
#pragma once
#include "code/module/module.h"

// The store has overwritten what the same thread read by the load. If the source reads those bytes
// after the store, this gives that place; else NULL. It needs line information.
const Place *reread_after_store(const Kernel *kernel, const PtxInstruction *load,
                                const PtxInstruction *store);
