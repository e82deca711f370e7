#include "check/streams/tracks.h"

#include "base/vec.h"

#include <string.h>

static VEC(u32) last_ticks;
static VEC(u32) spare; // in the order in which they were given back, from `spare_start` on
static size_t spare_start;

static bool is_followed(u32 track, const Clock *one, const Clock *other) {
    Moment last = {track, last_ticks.items[track]};
    return clock_follows(one, last) || clock_follows(other, last);
}

static u32 take_oldest(void) {
    u32 track = spare.items[spare_start++];
    if (spare_start > spare.count / 2) {
        spare.count -= spare_start;
        memmove(spare.items, spare.items + spare_start, spare.count * sizeof(u32));
        spare_start = 0;
    }
    return track;
}

// A chain of nodes can use the newest spare track, and a graph's next launch the oldest ones.
u32 track_take(const Clock *one, const Clock *other) {
    if (spare.count > spare_start) {
        if (is_followed(VEC_LAST(&spare), one, other)) return spare.items[--spare.count];
        u32 oldest = take_oldest();
        if (is_followed(oldest, one, other)) return oldest;
        VEC_PUSH(&spare, oldest);
    }
    VEC_PUSH(&last_ticks, 0);
    return (u32)last_ticks.count - 1;
}

void track_give_back(u32 track) {
    if (last_ticks.items[track] < UINT32_MAX) VEC_PUSH(&spare, track);
}

Moment track_tick(u32 track) { return (Moment){track, ++last_ticks.items[track]}; }

// The search starts where the last one failed, since it is likely to fail there again.
bool tracks_all_followed(const Clock *one, const Clock *other) {
    static u32 stray;
    for (size_t left = last_ticks.count; left; left--) {
        if (!is_followed(stray, one, other)) return false;
        stray = stray ? stray - 1 : (u32)last_ticks.count - 1;
    }
    return true;
}
