// The commands that run the program, forwards or back.
#include "tool/debug/show.h"
#include "tool/debug/sightings.h"
#include "tool/debug/stepping.h"
#include "tool/debug/travel.h"
#include "tool/debug/writers.h"

#include "base/text.h"

#include <wordexp.h>

// "ARGS < FILE". The words are never freed.
static bool start_with(Console *console, const char *rest) {
    const char *redirection = starts_with(rest, "< ") ? rest : strstr(rest, " < ");
    char *arguments = strndup(rest, redirection ? (size_t)(redirection - rest) : strlen(rest));
    wordexp_t words = {0}, input = {0};
    Error error;
    bool good = (!wordexp(arguments, &words, WRDE_NOCMD) &&
                 (!redirection || (!wordexp(strchr(redirection, '<') + 1, &input, WRDE_NOCMD) &&
                                   input.we_wordc == 1))) ||
                error_set(&error, "Give the program's arguments, and perhaps \"< FILE\". Quote any "
                                  "of | & ; < > ( ) { } `.");
    good = good && session_start(console->session, words.we_wordc ? words.we_wordv : NULL,
                                 redirection ? input.we_wordv[0] : NULL, &error);
    if (!good) console_say(console, "%s", error.text);
    free(arguments);
    return good;
}

static void run(Console *console, const char *rest) {
    if (start_with(console, rest)) show_stop(console, travel_continue(console->session, false));
}

static void start(Console *console, const char *rest) {
    if (start_with(console, rest))
        show_stop(console, stepping_step(console->session, STEP_INTO, false));
}

static void continue_by(Console *console, const char *rest, bool backwards) {
    DebugSession *session = console->session;
    u64 count = 0;
    if (!console_number(console, rest, 1, &count) ||
        (!session->is_running && !backwards && !start_with(console, "")))
        return;
    Stop stop = travel_continue(session, backwards);
    while (stop.kind == STOP_BREAKPOINT && count-- > 1) stop = travel_continue(session, backwards);
    show_stop(console, stop);
}

static void step_by(Console *console, const char *rest, StepManner kind, bool backwards) {
    DebugSession *session = console->session;
    u64 count = 0;
    if (!console_number(console, rest, 1, &count) ||
        (!session->is_running && !backwards && kind != STEP_OUT && !start_with(console, "")))
        return;
    for (bool goes_on = true; goes_on && count; count--) {
        Stop stop = stepping_step(session, kind, backwards);
        Viewpoint view;
        show_stop(console, stop);
        if (kind == STEP_INSTRUCTION && stop.kind != STOP_FAILED &&
            session_view(session, &view, &(Error){0}) && view.frame->code.line)
            console_say(console, "=>      %s",
                        code_ptx(view.machine, view.frame->function, view.frame->instruction));
        goes_on = stop.kind == STOP_STEP && !stop.remark;
    }
}

static void go_on(Console *console, const char *rest) { continue_by(console, rest, false); }
static void go_back(Console *console, const char *rest) { continue_by(console, rest, true); }
static void step(Console *console, const char *rest) { step_by(console, rest, STEP_INTO, false); }
static void next(Console *console, const char *rest) { step_by(console, rest, STEP_OVER, false); }
static void finish(Console *console, const char *rest) { step_by(console, rest, STEP_OUT, false); }
static void stepi(Console *console, const char *rest) {
    step_by(console, rest, STEP_INSTRUCTION, false);
}
static void reverse_step(Console *console, const char *rest) {
    step_by(console, rest, STEP_INTO, true);
}
static void reverse_next(Console *console, const char *rest) {
    step_by(console, rest, STEP_OVER, true);
}
static void reverse_finish(Console *console, const char *rest) {
    step_by(console, rest, STEP_OUT, true);
}
static void reverse_stepi(Console *console, const char *rest) {
    step_by(console, rest, STEP_INSTRUCTION, true);
}

static void advance(Console *console, const char *rest) {
    SourceLocation location;
    Error error;
    show_stop(console, location_read(rest, console_file(console), &location, &error)
                           ? stepping_advance(console->session, &location)
                           : stop_failed(&error));
}

static void last_write(Console *console, const char *rest) {
    show_stop(console, writers_find(console->session, rest, true));
}

static void other(Console *console, const char *rest) {
    (void)rest;
    show_stop(console, sighting_other_side(console->session));
}

static void finding(Console *console, const char *rest) {
    DebugSession *session = console->session;
    u64 number = 0;
    if (!console_number(console, rest, 0, &number)) return;
    FindingSighting *chosen = !*rest ? (FindingSighting *)session->last_sighting
                              : number - 1 < session->sightings.count
                                  ? session->sightings.items[number - 1]
                                  : NULL;
    if (chosen) chosen->is_visited = false; // so that it is shown in full
    show_stop(console, chosen
                           ? sighting_visit(session, chosen)
                           : (Stop){STOP_FAILED,
                                    .remark = "There is no such finding; see \"info findings\"."});
}

static void end_program(Console *console, const char *rest) {
    (void)rest;
    console_say(console, "The program %s.",
                console->session->is_running ? "has been stopped" : "is not being run");
    session_end(console->session);
    console->has_stopped = true;
    console->stop = (Stop){.kind = STOP_EXITED};
}

// clang-format off
const ConsoleCommand moving_commands[] = {
    {"run", "r", run, "[ARGS] [< FILE]", "start the program, or start it again", false},
    {"start", "", start, "[ARGS] [< FILE]", "likewise, and stop at the first kernel's first line", false},
    {"continue", "c", go_on, "[N]", "run to the next finding, breakpoint or watch", true},
    {"next", "n", next, "[N]", "run until this thread is at its next line", true},
    {"step", "s", step, "[N]", "likewise, but enter calls", true},
    {"finish", "fin", finish, "", "run until this call returns", true},
    {"stepi", "si", stepi, "[N]", "run one PTX instruction", true},
    {"advance", "until u", advance, "PLACE", "run until this thread is at a line or a function", false},
    {"reverse-continue", "rc", go_back, "[N]", "as continue, backwards", true},
    {"reverse-next", "rn", reverse_next, "[N]", "as next, backwards", true},
    {"reverse-step", "rs", reverse_step, "[N]", "as step, backwards", true},
    {"reverse-finish", "rf", reverse_finish, "", "go back to where this call was made", true},
    {"reverse-stepi", "rsi", reverse_stepi, "[N]", "as stepi, backwards", true},
    {"last-write", "lw", last_write, "[EXPRESSION]", "go back to where it was last written", false},
    {"other", "race", other, "", "go to a race's other side, or a bad value's source", false},
    {"finding", "", finding, "[N]", "go to the last finding again, or to finding N", false},
    {"kill", "k", end_program, "", "stop the program", false},
    {0},
};
// clang-format on
