#include "tool/debug/travel.h"

#include "tool/debug/sightings.h"
#include "tool/report/words.h"

enum { HOST_LOOK_MS = 10 };

typedef struct Journey {
    DebugSession *session;
    Goal *goal;
    FindingPolicy findings;
    size_t first_sighting; // that may stop it
    bool interrupted;
    Traps traps;
    Hits hits;
    Stop stop;
} Journey;

static bool arrive(Journey *journey, Stop stop) {
    journey->stop = stop;
    return true;
}

static bool arrive_anywhere(Journey *journey, Stop stop) {
    session_focus_anywhere(journey->session);
    return arrive(journey, stop);
}

static bool meets_new_finding(Journey *journey) {
    FindingSighting *sighting =
        journey->findings ? sightings_unannounced(journey->session, journey->first_sighting) : NULL;
    return sighting && arrive(journey, sighting_visit(journey->session, sighting));
}

char *travel_over_write(DebugSession *session, const WatchedPlace *watched, const Hit *hit,
                        bool ends_after) {
    Timeline *timeline = &session->timeline;
    ThreadId who = first_thread_at(&hit->at);
    char *values[2];
    for (u64 after = 0; after < 2; after++)
        values[after] = timeline_seek(timeline, hit->at.tick + after, &(Error){0})
                            ? watched_text(watched, timeline->now, who)
                            : "?";
    session_go_to(session, (ThreadMoment){hit->at.tick + ends_after, who}, &(Error){0});
    if (!watched->variable && !hit->writes) return xformat("Value = %s", values[0]);
    return xformat("Old value = %s\nNew value = %s", values[0], values[1]);
}

static Stop stop_at_breakpoint(DebugSession *session, Breakpoint *point, const Hit *hit,
                               bool forward) {
    Stop stop = {STOP_BREAKPOINT, .breakpoint = point};
    Error error;
    point->deleted |= point->temporary;
    if (breakpoint_is_watch(point))
        stop.remark = travel_over_write(session, &point->watched, hit, forward);
    else if (!session_go_to(session, (ThreadMoment){hit->at.tick, first_thread_at(&hit->at)},
                            &error))
        return stop_failed(&error);
    // A breakpoint inside a library is meant for its frame.
    const LaneGroup *group = breakpoint_is_watch(point) ? NULL : session_group(session);
    if (group && (point->location.function ||
                  (point->location.file && group->frames->code.line == point->location.line)))
        session->frame = 0;
    return stop;
}

static bool meets_breakpoint(Journey *journey) {
    DebugSession *session = journey->session;
    VEC_EACH (hit, &journey->hits) {
        Breakpoint *point = breakpoints_find(&session->breakpoints, hit->tag);
        Error error = {""};
        if (!point || !breakpoint_applies(point, session->timeline.now, hit, &error)) continue;
        point->hits++;
        if (point->ignored && point->ignored--) continue;
        journey->stop = stop_at_breakpoint(session, point, hit, true);
        if (*error.text)
            journey->stop.remark = xformat("Its condition cannot be tested: %s", error.text);
        return true;
    }
    return false;
}

static bool meets_goal(Journey *journey) {
    DebugSession *session = journey->session;
    VEC_EACH (hit, &journey->hits) {
        if (hit->tag || !journey->goal->take(journey->goal, session->timeline.now, hit)) continue;
        journey->goal->found = *hit;
        if (hit->exits) return arrive_anywhere(journey, (Stop){.kind = STOP_STEP});
        session_focus(session, first_thread_at(&hit->at));
        return arrive(journey, (Stop){.kind = STOP_STEP});
    }
    return false;
}

// The nearest that has been stopped at, strictly after the tick or before it.
static FindingSighting *known_finding(const DebugSession *session, FindingPolicy findings, u64 tick,
                                      bool after) {
    FindingSighting *best = NULL;
    VEC_EACH (each, &session->sightings) {
        u64 own = (*each)->sides[0].tick;
        if (findings != FINDINGS_ALL || session->passes_findings || !own ||
            (after ? own <= tick : own >= tick))
            continue;
        if (!best || (after ? own < best->sides[0].tick : own > best->sides[0].tick)) best = *each;
    }
    return best;
}

static bool advance_in_launch(Journey *journey) {
    DebugSession *session = journey->session;
    Timeline *timeline = &session->timeline;
    u64 tick = machine_tick(timeline->now);
    FindingSighting *known = known_finding(session, journey->findings, tick, true);
    Error error;
    journey->hits.count = 0;
    goal_arm(session, journey->goal, timeline->now, true, &journey->traps);
    if (!timeline_run(timeline,
                      journey->interrupted ? tick + 1
                      : known              ? known->sides[0].tick
                                           : UINT64_MAX,
                      &journey->traps, &journey->hits, &error))
        return arrive_anywhere(journey, stop_failed(&error));
    const Machine *now = timeline->now;
    if (now->halt.finding && now == timeline->original)
        sightings_collect(session, MAX(machine_tick(now) - 1, now->stretch->begin + 1));
    if (meets_new_finding(journey)) return true;
    if (meets_breakpoint(journey) || meets_goal(journey)) return true;
    if (known && machine_tick(now) == known->sides[0].tick)
        return arrive(journey, sighting_visit(session, known));
    return journey->interrupted && now->halt.at.lanes &&
           arrive_anywhere(journey, (Stop){.kind = STOP_INTERRUPTED});
}

static bool leave_stretch(Journey *journey) {
    Timeline *timeline = &journey->session->timeline;
    size_t blocks = 0;
    if (journey->goal->stays_in_launch) threads_blocks(timeline->now, &blocks);
    if (journey->goal->stays_in_launch && !blocks)
        return arrive_anywhere(journey, (Stop){STOP_STEP, .remark = "The launch has ended."});
    timeline_next_stretch(timeline);
    return false;
}

// The findings are read after the program's end is seen, so that none is missed.
static bool advance_in_host(Journey *journey) {
    DebugSession *session = journey->session;
    Debuggee *debuggee = session->debuggee;
    debuggee->release(debuggee);
    timeline_await(&session->timeline, debuggee->ending ? 0 : HOST_LOOK_MS);
    sightings_collect(session, 0);
    if (meets_new_finding(journey)) return true;
    if (session->timeline.now) return false;
    if (debuggee->ending)
        return arrive_anywhere(
            journey, (Stop){STOP_EXITED, .remark = xformat("The program %s.", debuggee->ending)});
    return journey->interrupted &&
           arrive_anywhere(
               journey,
               (Stop){STOP_INTERRUPTED,
                      .remark = "The program is in host code, and goes on until its next launch."});
}

// Other launches may run while that of a goal waits.
Stop travel_forward(DebugSession *session, Goal *goal, FindingPolicy findings) {
    Timeline *timeline = &session->timeline;
    if (!session->is_running) return (Stop){STOP_FAILED, .remark = "The program is not being run."};
    Journey journey = {session, goal, findings,
                       .first_sighting = findings == FINDINGS_ALL ? 0 : session->sightings.count};
    Journey beside = journey;
    beside.goal = &(Goal){0};
    u64 launch = goal->stays_in_launch && timeline->now ? timeline->now->stretch->number : 0;
    Journey *current = &journey;
    for (bool done = meets_new_finding(current); !done;) {
        beside.interrupted = journey.interrupted |= session_is_interrupted(session);
        current = launch && timeline->now && timeline->now->stretch->number != launch ? &beside
                                                                                      : &journey;
        done = !timeline->now                  ? advance_in_host(current)
               : timeline_is_between(timeline) ? leave_stretch(current)
                                               : advance_in_launch(current);
    }
    VEC_FREE(&journey.traps), VEC_FREE(&beside.traps);
    VEC_FREE(&journey.hits), VEC_FREE(&beside.hits);
    return current->stop;
}

static Stop go_to_beginning(DebugSession *session) {
    Timeline *timeline = &session->timeline;
    const LaunchStretch *first = NULL;
    Error error;
    VEC_EACH (stretch, &timeline->stretches)
        if (!first && (*stretch)->end > (*stretch)->begin) first = *stretch;
    if (!first) return (Stop){STOP_FAILED, .remark = "No kernel has run yet."};
    if (!session_go_to(session, (ThreadMoment){first->begin + 1, {ANY_INDEX, 0}}, &error))
        return stop_failed(&error);
    return (Stop){STOP_BEGINNING,
                  .remark = timeline->has_forgotten
                                ? "This is the start of the oldest launch that is kept."
                                : "This is the start of the first launch."};
}

Stop travel_back(DebugSession *session, Goal *goal, FindingPolicy findings) {
    if (!session->is_running) return (Stop){STOP_FAILED, .remark = "The program is not being run."};
    u64 limit = search_limit(session);
    FindingSighting *known = known_finding(session, findings, limit, false);
    if (known && !timeline_stretch_at(&session->timeline, known->sides[0].tick)) known = NULL;
    Error error;
    if (!search_back(session, goal, known ? known->sides[0].tick + 1 : 0, limit, &error))
        return stop_failed(&error);
    const Hit *found = &goal->found;
    Breakpoint *point = breakpoints_find(&session->breakpoints, found->tag);
    if (point) return stop_at_breakpoint(session, point, found, false);
    if (found->at.tick)
        return session_go_to(session, (ThreadMoment){found->at.tick, first_thread_at(&found->at)},
                             &error)
                   ? (Stop){.kind = STOP_STEP}
                   : stop_failed(&error);
    if (known) return sighting_visit(session, known);
    return goal->stays_in_launch
               ? (Stop){STOP_BEGINNING, .remark = "This thread has done nothing before this."}
               : go_to_beginning(session);
}

Stop travel_continue(DebugSession *session, bool backwards) {
    return (backwards ? travel_back : travel_forward)(session, &(Goal){.heeds_breakpoints = true},
                                                      FINDINGS_ALL);
}
