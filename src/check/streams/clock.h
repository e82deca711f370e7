// Vector clocks over streams. They share their parts, so a copy is a pointer, and the cost of a
// join does not grow with the number of streams.
#pragma once
#include "check/race/knowledge.h"

// Operations on one track happen in the order of their ticks, which start at 1.
typedef struct Moment {
    u32 track __attribute__((aligned(8))); // so that the two can be read atomically
    u32 tick;
} Moment;

// A set of operations, with all that precedes them: what an event stands for. A zeroed one is
// empty, like an event that was never recorded.
typedef struct Clock {
    Knowledge *ticks; // the latest of each track
} Clock;

static inline bool same_moment(Moment a, Moment b) {
    return a.track == b.track && a.tick == b.tick;
}

static inline bool clock_follows(const Clock *clock, Moment moment) {
    return knowledge_time(clock->ticks, moment.track) >= moment.tick;
}
static inline bool clock_covers(const Clock *outer, const Clock *inner) {
    return knowledge_covers(outer->ticks, inner->ticks);
}
static inline void clock_add(Clock *clock, Moment moment) {
    knowledge_add(&clock->ticks, moment.track, moment.tick);
}
static inline void clock_join(Clock *clock, const Clock *other) {
    knowledge_join(&clock->ticks, other->ticks);
}
static inline void clock_set(Clock *clock, const Clock *other) {
    knowledge_set(&clock->ticks, other->ticks);
}
// Sets `news` to what `clock` has beyond `old` if that is little, and otherwise to all of it.
static inline void clock_set_news(Clock *news, const Clock *clock, const Clock *old) {
    u32 room = 32;
    knowledge_set(&news->ticks, NULL);
    if (!old->ticks || !knowledge_add_news(&news->ticks, clock->ticks, old->ticks, &room))
        clock_set(news, clock);
}
static inline void clock_free(Clock *clock) { knowledge_set(&clock->ticks, NULL); } // to empty
