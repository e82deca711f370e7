// Hands out tracks. A queue takes one when it first runs something, and a destroyed queue's track
// passes to one that follows all its work, so clocks stay about as narrow as the program's
// concurrency however many streams and graph nodes come and go. Not thread-safe.
#pragma once
#include "check/streams/clock.h"

// For a queue that follows these two clocks. Its latest tick may be in either.
u32 track_take(const Clock *one, const Clock *other);
void track_give_back(u32 track);
Moment track_tick(u32 track);

bool tracks_all_followed(const Clock *one, const Clock *other);
