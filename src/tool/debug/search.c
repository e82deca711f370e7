#include "tool/debug/search.h"

typedef struct BackSearch {
    DebugSession *session;
    Goal *goal;
    Error *error;
    u64 least, limit;
    Hit breakpoint; // the latest; tick 0 if there is none yet
    bool is_over;
} BackSearch;

void goal_arm(DebugSession *session, Goal *goal, Machine *machine, bool forward, Traps *traps) {
    traps->count = 0;
    if (goal->arm) goal->arm(goal, machine, traps);
    VEC_EACH (trap, traps) trap->halts = forward;
    if (goal->heeds_breakpoints)
        breakpoints_arm(&session->breakpoints, machine,
                        goal->is_of_focus ? session->focus : (ThreadId){ANY_INDEX, ANY_INDEX},
                        forward, traps);
}

u64 search_limit(const DebugSession *session) {
    return session->timeline.now ? machine_tick(session->timeline.now)
                                 : session->timeline.next_tick;
}

// A condition is tested while the copy is halted at its hit.
static bool repeat(BackSearch *search, Machine *checkpoint, u64 end, const Traps *traps,
                   Hits *hits) {
    Machine *copy = copy_of(checkpoint, search->error);
    bool good = copy;
    while (good && machine_tick(copy) < end) {
        size_t kept = hits->count;
        good = copy_run(copy, end, traps, hits, search->error);
        for (Hit *hit = hits->items + kept; hit < hits->items + hits->count; hit++) {
            const Breakpoint *point = breakpoints_find(&search->session->breakpoints, hit->tag);
            if (!hit->tag || (point && breakpoint_applies(point, copy, hit, &(Error){0})))
                hits->items[kept++] = *hit;
        }
        hits->count = kept;
        if (good && session_is_interrupted(search->session))
            good = error_set(search->error, "Interrupted.");
    }
    if (copy) machine_close(copy);
    return good;
}

// A goal may need hits from before a breakpoint's to be sure of what it has found after that.
static void weigh(BackSearch *search, const Hit *hit) {
    Goal *goal = search->goal;
    if (hit->at.tick >= search->limit || hit->at.tick < search->least) return;
    if (!hit->tag)
        search->is_over = goal->take(goal, NULL, hit);
    else if (!search->breakpoint.at.tick)
        search->breakpoint = *hit;
    search->is_over |=
        search->breakpoint.at.tick && search->breakpoint.at.tick >= goal->found.at.tick;
}

static bool search_stretch(BackSearch *search, const LaunchStretch *stretch) {
    Traps traps = {0};
    Hits hits = {0};
    bool good = true;
    u64 end = MIN(stretch->end, search->limit);
    for (size_t i = stretch->checkpoints.count;
         i-- > 0 && good && !search->is_over && end >= search->least;) {
        Machine *checkpoint = stretch->checkpoints.items[i];
        if (machine_tick(checkpoint) >= end) continue;
        hits.count = 0;
        goal_arm(search->session, search->goal, checkpoint, false, &traps);
        good = !traps.count || repeat(search, checkpoint, end, &traps, &hits);
        for (size_t j = hits.count; j-- > 0 && good && !search->is_over;)
            weigh(search, &hits.items[j]);
        end = machine_tick(checkpoint);
    }
    VEC_FREE(&traps);
    VEC_FREE(&hits);
    return good;
}

bool search_back(DebugSession *session, Goal *goal, u64 least, u64 limit, Error *error) {
    BackSearch search = {session, goal, error, least, .limit = limit};
    const Timeline *timeline = &session->timeline;
    const LaunchStretch *own = timeline_stretch_at(timeline, limit);
    u64 launch = goal->stays_in_launch && own ? own->number : 0;
    goal->found = (Hit){0};
    for (size_t i = timeline->stretches.count; i-- > 0 && !search.is_over;) {
        const LaunchStretch *stretch = timeline->stretches.items[i];
        if (launch && stretch->number != launch) continue;
        if (!search_stretch(&search, stretch)) return false;
        if (goal->found.at.tick) launch = stretch->number;
    }
    if (search.breakpoint.at.tick && search.breakpoint.at.tick >= goal->found.at.tick)
        goal->found = search.breakpoint;
    return true;
}
