// Which bytes of global memory kernels touch, for making a saved launch smaller. One thread only.
#pragma once
#include "check/streams/extents.h"

void touched_watch(void); // before the first launch
// Since then: addresses, apart and in rising order.
const Ranges *touched_ranges(void);
