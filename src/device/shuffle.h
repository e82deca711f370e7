// The choices that --seed makes among streams, a graph's nodes and the host's threads. Every order
// that it chooses is one that CUDA allows, and the race checks see the same one as without a seed.
// Without a seed, none of these does anything.
#pragma once
#include "device/stream.h"

u64 shuffle_pick(u64 count); // below `count`

// Whether to hold the work back, so that later work of other streams runs first.
bool shuffle_holds(const Stream *stream, const Work *work);
// Runs what was held of the work before the stream's next, and some of the rest.
void shuffle_release_before(const Stream *stream);
// Delays the first calls of each thread, so that those of several come in another order.
void shuffle_host_threads(void);
