#include "tool/debug/session.h"

bool session_start(DebugSession *session, char **arguments, const char *input, Error *error) {
    Debuggee *debuggee = session->debuggee;
    session_end(session);
    const char *folder = debuggee->open(debuggee, error);
    if (!folder) return false;
    session->is_running = timeline_open(&session->timeline, folder, error) &&
                          debuggee->start(debuggee, arguments, input, error);
    if (!session->is_running) timeline_close(&session->timeline);
    return session->is_running;
}

// The process is ended while it is still halted, or it would run on unchecked.
void session_end(DebugSession *session) {
    if (!session->is_running) return;
    Timeline *timeline = &session->timeline;
    Machine *original = timeline->original;
    timeline_go_to_host(timeline);
    timeline->original = NULL;
    timeline_forget(timeline);
    session->debuggee->end(session->debuggee);
    if (original) machine_close(original);
    timeline_close(timeline);
    session->is_running = session->has_focus = false;
    session->sightings.count = 0;
    session->last_sighting = NULL;
    map_free(&session->sighted);
    // Another run has other launches, and may have other addresses.
    VEC_EACH (point, &session->breakpoints.all) {
        (*point)->deleted |= breakpoint_is_watch(*point);
        (*point)->hits = 0;
    }
}

bool session_is_interrupted(DebugSession *session) {
    Debuggee *debuggee = session->debuggee;
    debuggee->look(debuggee);
    bool interrupted = debuggee->interrupted || debuggee->terminated;
    debuggee->interrupted = false;
    return (session->wants_pause && session->wants_pause(session)) || interrupted;
}

const LaneGroup *session_group(const DebugSession *session) {
    return session->has_focus && session->timeline.now
               ? threads_group(session->timeline.now, session->focus)
               : NULL;
}

bool session_view(const DebugSession *session, Viewpoint *view, Error *error) {
    const LaneGroup *group = session_group(session);
    if (!session->is_running) return error_set(error, "The program is not being run.");
    if (!group)
        return error_set(error, "No kernel is running here.%s",
                         session->timeline.stretches.count
                             ? " reverse-step goes back into the last launch."
                             : "");
    *view = (Viewpoint){session->timeline.now, session->focus,
                        &group->frames[MIN(session->frame, group->frame_count - 1)]};
    return true;
}

void session_focus(DebugSession *session, ThreadId who) {
    session->has_focus = true;
    session->focus = who;
    const LaneGroup *group = session_group(session);
    session->has_focus = group;
    session->frame = group ? threads_user_frame(group) : 0;
}

void session_focus_anywhere(DebugSession *session) {
    Machine *now = session->timeline.now;
    size_t count = 0;
    session->has_focus = false;
    if (now && now->halt.at.lanes) return session_focus(session, first_thread_at(&now->halt.at));
    const u64 *blocks = now ? threads_blocks(now, &count) : NULL;
    for (int pass = 0; pass < 2; pass++) { // one that loops says most about a deadlock
        for (size_t i = 0; i < count; i++) {
            for (ThreadId who = {blocks[i], 0}; who.thread < volume(now->stretch->launch.block);
                 who.thread++) {
                const LaneGroup *group = threads_group(now, who);
                if (group &&
                    (pass ? group->wire.state != LANES_EXITED : group->wire.state == LANES_YIELDED))
                    return session_focus(session, who);
            }
        }
    }
}

bool session_go_to(DebugSession *session, ThreadMoment moment, Error *error) {
    bool good = timeline_seek(&session->timeline, moment.tick, error);
    session_focus(session, moment.who);
    if (!session->has_focus) session_focus_anywhere(session);
    return good;
}

ThreadMoment session_moment(const DebugSession *session) {
    const Machine *now = session->timeline.now;
    return (ThreadMoment){now ? machine_tick(now) : 0,
                          session->has_focus ? session->focus : (ThreadId){ANY_INDEX, 0}};
}

void session_return_to(DebugSession *session, ThreadMoment moment, u32 frame) {
    if (moment.tick)
        session_go_to(session, moment, &(Error){0});
    else
        timeline_go_to_host(&session->timeline);
    session->has_focus &= moment.tick != 0;
    if (same_thread(session->focus, moment.who)) session->frame = frame;
}
