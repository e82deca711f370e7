#include "tool/debug/stepping.h"

#include "base/text.h"
#include "tool/debug/format.h"
#include "tool/debug/travel.h"

// Where a thread is, as far as a step cares.
typedef struct StepPlace {
    const DeviceFunction *function;
    u32 depth, inlining;
    const void *instance;
    const char *file;
    u32 line;
    bool starts_line, is_passed;
} StepPlace;

typedef struct Stepper {
    Goal goal;
    StepManner kind;
    Machine *reader; // for the kernel's code
    ThreadId who;
    StepPlace from, target; // going back, `target` is the place of what has been found
    bool in_library;
    const ValueType *result_type; // of the function that is being finished, or NULL
    char *result;
} Stepper;

static StepPlace place_in(const DeviceFunction *function, u32 depth, u32 inlining,
                          const CodeFrame *frame) {
    return (StepPlace){function,        depth,       inlining,
                       frame->instance, frame->file, .line = frame->line};
}

// Calls that the step passes over count as the line that makes them.
static StepPlace place_of(const Stepper *step, Machine *machine, const WirePoint *at) {
    DeviceFunction *function = code_function(machine, at->function);
    CodeFrames frames;
    code_frames(machine, function, at->instruction, &frames);
    u32 inlining = frames.count - 1;
    while (inlining && !step->in_library && code_is_library(&frames.all[inlining])) inlining--;
    if (step->kind != STEP_INTO && at->depth == step->from.depth &&
        inlining >= step->from.inlining) {
        inlining = step->from.inlining;
        inlining -= inlining && frames.all[inlining].instance != step->from.instance;
    }
    StepPlace place = place_in(function, at->depth, inlining, &frames.all[inlining]);
    place.starts_line = code_starts_line(function, at->instruction) &&
                        (at->depth < step->from.depth || step->from.inlining <= inlining);
    place.is_passed = at->instruction < function->body_start ||
                      (!step->in_library && code_is_library(&frames.all[inlining])) ||
                      (step->kind != STEP_INTO && at->depth > step->from.depth);
    return place;
}

static bool same_line(const StepPlace *a, const StepPlace *b) {
    return a->function == b->function && a->depth == b->depth && a->instance == b->instance &&
           a->line == b->line && same_text(a->file, b->file);
}

static bool is_outside(const StepPlace *place, const StepPlace *inner) {
    return place->depth < inner->depth ||
           (place->depth == inner->depth && place->inlining < inner->inlining);
}

static void arm_step(Goal *goal, Machine *machine, Traps *traps) {
    Stepper *step = (Stepper *)goal;
    Trap trap = trap_for(TRAP_LINES, step->who);
    trap.each_instruction = step->kind == STEP_INSTRUCTION;
    if (step->kind == STEP_OVER || step->kind == STEP_OUT) trap.most_depth = step->from.depth;
    if (step->kind == STEP_OUT && !step->from.inlining) trap.most_depth--;
    step->reader = machine;
    VEC_PUSH(traps, trap);
    for (u32 i = 0; step->result_type && i < step->from.function->instruction_count; i++) {
        if (!step->from.function->instructions[i].returns) continue;
        VEC_PUSH(traps, (Trap){TRAP_CODE, .who = step->who, .most_depth = step->from.depth,
                               .instruction = i, .function = step->from.function->id});
    }
}

static void keep_result(Stepper *step, Machine *machine) {
    Unpacker answer = machine_ask(machine, (WireRequest){ASK_RESULT, .who = step->who}, NULL, 0);
    Datum datum = {step->result_type,
                   .bytes = UNPACK(&answer, WireByte, type_size(step->result_type))};
    const LaneGroup *group = threads_group(machine, step->who);
    if (!datum.bytes || !group) return;
    Viewpoint view = {machine, step->who, group->frames};
    step->result = xformat("Value returned is $%zu = %s", expression_remember(&view, datum),
                           format_value(&view, datum, (ValueStyle){.typed = true}));
}

// After a return in the middle of a line, the step goes on to the next line, as in gdb.
static bool take_forward(Goal *goal, Machine *machine, const Hit *hit) {
    Stepper *step = (Stepper *)goal;
    if (hit->exits || step->kind == STEP_INSTRUCTION) return true;
    if (step->result_type && hit->at.depth == step->from.depth)
        return keep_result(step, machine), false;
    StepPlace place = step->target = place_of(step, machine, &hit->at);
    if (place.is_passed) return false;
    if (step->kind == STEP_OUT) return is_outside(&place, &step->from);
    if (same_line(&place, &step->from)) return false;
    if (!is_outside(&place, &step->from) || place.starts_line) return true;
    step->from = place;
    return false;
}

// The target is the start of the line that the thread ran last, which may be the present one.
static bool take_back(Goal *goal, Machine *machine, const Hit *hit) {
    Stepper *step = (Stepper *)goal;
    (void)machine;
    if (hit->exits) return false;
    if (step->kind == STEP_INSTRUCTION) return goal->found = *hit, true;
    StepPlace place = place_of(step, step->reader, &hit->at);
    if (place.is_passed || (step->kind == STEP_OUT && !is_outside(&place, &step->from)))
        return false;
    if (goal->found.at.tick && (!same_line(&place, &step->target) || step->who.block == ANY_INDEX))
        return true;
    goal->found = *hit;
    step->target = place;
    if (step->kind == STEP_OVER) step->from = place;
    return step->kind == STEP_OUT;
}

static void select_frame(DebugSession *session, const StepPlace *place) {
    const LaneGroup *group = session_group(session);
    for (u32 i = 0; group && i < group->frame_count; i++)
        if (group->frames[i].depth == place->depth && group->frames[i].inlining == place->inlining)
            session->frame = i;
}

static Stop run_stepper(DebugSession *session, Stepper *step, bool backwards) {
    char *thread = step->goal.is_of_focus
                       ? thread_text(&session->timeline.now->stretch->launch, step->who)
                       : NULL;
    step->goal.arm = arm_step;
    step->goal.take = backwards ? take_back : take_forward;
    step->goal.heeds_breakpoints = true;
    Stop stop = backwards ? travel_back(session, &step->goal, FINDINGS_PASSED)
                          : travel_forward(session, &step->goal, FINDINGS_NEW);
    if (stop.kind != STOP_STEP || !step->goal.found.at.tick) return stop;
    if (step->goal.found.exits) {
        const LaneGroup *next = session_group(session);
        if (next && next->frames->instruction < next->frames->function->body_start)
            stop = stepping_step(session, STEP_INTO, false);
        if (stop.kind == STOP_STEP) stop.remark = xformat("The end of %s.", thread ?: "a thread");
        return stop;
    }
    if (step->kind == STEP_INSTRUCTION)
        session->frame = 0;
    else
        select_frame(session, &step->target);
    stop.remark = step->result;
    return stop;
}

static const ValueType *result_type_of(const Viewpoint *view) {
    const SourceScope *scope =
        view->frame->inlining ? NULL : code_scope(view->machine, view->frame->function);
    return scope && type_kind(scope->result) != TYPE_VOID ? scope->result : NULL;
}

// Code without lines is stepped by instructions.
Stop stepping_step(DebugSession *session, StepManner kind, bool backwards) {
    Viewpoint view;
    Error error;
    if (!session_view(session, &view, &error)) {
        Stepper any = {.kind = STEP_INTO, .who = {ANY_INDEX, ANY_INDEX}, .in_library = true};
        return kind == STEP_OUT ? stop_failed(&error) : run_stepper(session, &any, backwards);
    }
    const StackFrame *frame = view.frame;
    if (kind == STEP_OUT && !frame->depth && !frame->inlining)
        return (Stop){STOP_FAILED, .remark = "\"finish\" not meaningful in the outermost frame."};
    if (!backwards && session_group(session)->wire.state == LANES_EXITED)
        return (Stop){STOP_FAILED, .remark = "This thread has exited."};
    Stepper step = {.goal = {.stays_in_launch = true, .is_of_focus = true},
                    .kind = frame->code.line || kind == STEP_OUT ? kind : STEP_INSTRUCTION,
                    .who = view.who,
                    .from = place_in(frame->function, frame->depth, frame->inlining, &frame->code),
                    .in_library = code_is_library(&frame->code),
                    .result_type = kind == STEP_OUT && !backwards ? result_type_of(&view) : NULL};
    if (step.result_type && !session->frame && session_group(session)->wire.state == LANES_RUNNING)
        keep_result(&step, view.machine);
    return run_stepper(session, &step, backwards);
}

// For one thread to come to one of some instructions, or to exit.
typedef struct Errand {
    Goal goal;
    ThreadId who;
    CodeSites sites;
} Errand;

static void arm_errand(Goal *goal, Machine *machine, Traps *traps) {
    const Errand *errand = (Errand *)goal;
    (void)machine;
    VEC_EACH (site, &errand->sites) {
        Trap trap = trap_for(TRAP_CODE, errand->who);
        trap.function = site->function->id;
        trap.instruction = site->instruction;
        VEC_PUSH(traps, trap);
    }
    Trap exit = trap_for(TRAP_EXIT, errand->who);
    VEC_PUSH(traps, exit);
}

static bool take_errand(Goal *goal, Machine *machine, const Hit *hit) {
    if (machine || !hit->exits) goal->found = *hit;
    return machine || !hit->exits;
}

static Errand errand_of(ThreadId who, CodeSites sites) {
    return (Errand){{arm_errand, take_errand, .stays_in_launch = true}, who, sites};
}

Stop stepping_advance(DebugSession *session, const SourceLocation *location) {
    Viewpoint view;
    Error error;
    if (!session_view(session, &view, &error)) return stop_failed(&error);
    Errand errand = errand_of(view.who, location_starts(view.machine, location));
    if (!errand.sites.count)
        return (Stop){STOP_FAILED,
                      .remark = xformat("This kernel has no code at %s.", location_text(location))};
    errand.goal.heeds_breakpoints = errand.goal.is_of_focus = true;
    Stop stop = travel_forward(session, &errand.goal, FINDINGS_NEW);
    if (errand.goal.found.exits) stop.remark = "The thread has exited without coming there.";
    VEC_FREE(&errand.sites);
    return stop;
}

static Stop run_errand(DebugSession *session, ThreadId who, CodeSite site, bool backwards,
                       bool *reached) {
    Errand errand = errand_of(who, (CodeSites){&site, 1, 1});
    Stop stop = (backwards ? travel_back : travel_forward)(session, &errand.goal, FINDINGS_PASSED);
    *reached = stop.kind == STOP_STEP && errand.goal.found.at.tick && !errand.goal.found.exits;
    return stop;
}

Stop stepping_switch(DebugSession *session, ThreadId who) {
    Viewpoint view;
    Error error;
    if (!session_view(session, &view, &error)) return stop_failed(&error);
    const LaneGroup *group = threads_group(view.machine, who);
    if (group && group->wire.state != LANES_UNSTARTED && group->wire.state != LANES_EXITED)
        return session_focus(session, who), (Stop){.kind = STOP_STEP};

    DeviceFunction *kernel = code_of(view.machine)->functions.items;
    CodeSite here = {view.frame->function, view.frame->instruction},
             entry = {kernel, kernel->body_start};
    char *thread = thread_text(&view.machine->stretch->launch, who);
    ThreadMoment origin = session_moment(session);
    bool is_earlier = false, reached = false;
    Stop stop = run_errand(session, who, entry, true, &is_earlier);
    if (!is_earlier && stop.kind != STOP_FAILED)
        stop = run_errand(session, who, entry, false, &reached);
    if (!is_earlier && !reached) {
        if (stop.kind == STOP_INTERRUPTED || stop.kind == STOP_FAILED) return stop;
        session_return_to(session, origin, 0);
        return (Stop){STOP_FAILED, .remark = xformat("This launch never runs %s.", thread)};
    }
    ThreadMoment start = session_moment(session);
    reached = here.function == kernel && here.instruction <= entry.instruction;
    if (!reached &&
        (stop = run_errand(session, who, here, false, &reached)).kind == STOP_INTERRUPTED)
        return stop;
    if (!reached) session_return_to(session, start, 0);
    return (Stop){
        STOP_STEP,
        .remark =
            xformat("That thread %s, so the run has gone %s to where it %s.",
                    is_earlier ? "had exited" : "had not started", is_earlier ? "back" : "on",
                    reached ? "first comes to this line" : "starts. It never comes to this line")};
}
