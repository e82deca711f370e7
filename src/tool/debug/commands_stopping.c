// The commands for breakpoints and watches.
#include "tool/debug/commands.h"

#include "tool/debug/writers.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <inttypes.h>

// Whether "block 1", "thread 2" or "if ..." begins here.
static bool begins_clause(const char *text) {
    if (take_word(&text, "if")) return true;
    return (take_word(&text, "block") || take_word(&text, "thread")) &&
           (isdigit((u8)*text) || *text == '(');
}

// Reads "SUBJECT [block B] [thread T] [if CONDITION]", and returns the subject or NULL.
static char *read_clauses(const char *text, Breakpoint *point, Error *error) {
    const char *rest = text;
    while (*rest && !((rest == text || rest[-1] == ' ') && begins_clause(rest))) rest++;
    size_t length = (size_t)(rest - text);
    while (length && text[length - 1] == ' ') length--;
    if (!take_coordinates(&rest, &point->block, &point->thread, error)) return NULL;
    if (!*rest) return strndup(text, length);
    if (!take_word(&rest, "if") || !*rest)
        return error_set(error, "A condition is written \"if EXPRESSION\"."), NULL;
    point->condition = expression_read(rest);
    return strndup(text, length);
}

static bool read_place(Console *console, const char *text, SourceLocation *location, Error *error) {
    Viewpoint view;
    if (*text) return location_read(text, console_file(console), location, error);
    if (!session_view(console->session, &view, error)) return false;
    *location = (SourceLocation){view.frame->code.file, view.frame->code.line, NULL};
    return location->file || error_set(error, "This code has no lines. Name a function.");
}

static void add_breakpoint(Console *console, const char *rest, bool temporary) {
    DebugSession *session = console->session;
    Breakpoint wanted = {.temporary = temporary};
    Error error;
    const char *place = read_clauses(rest, &wanted, &error);
    if (!place || !read_place(console, place, &wanted.location, &error))
        return console_say(console, "%s", error.text);
    const Breakpoint *point = breakpoints_add(&session->breakpoints, wanted);
    if (session->timeline.now) breakpoints_place(&session->breakpoints, session->timeline.now);
    console_say(console, "%s %u at %s%s.", temporary ? "Temporary breakpoint" : "Breakpoint",
                point->number, location_text(&point->location),
                session->timeline.now && !point->placed ? ", where this kernel has no code" : "");
}

static void set_break(Console *console, const char *rest) { add_breakpoint(console, rest, false); }
static void set_tbreak(Console *console, const char *rest) { add_breakpoint(console, rest, true); }

// The address is taken once, which gdb does only under -location.
static void add_watch(Console *console, const char *rest, bool reads, bool writes) {
    Breakpoint wanted = {.reads = reads, .writes = writes};
    Error error;
    if (!take_word(&rest, "-l")) take_word(&rest, "-location");
    const char *subject = read_clauses(rest, &wanted, &error);
    if (!subject || !writers_subject(console->session, subject, &wanted.watched, &error))
        return console_say(console, "%s", error.text);
    if (reads && wanted.watched.variable)
        return console_say(console, "%s is in a register, so only its assignments can be watched.",
                           subject);
    console_say(console, "Watchpoint %u: %s",
                breakpoints_add(&console->session->breakpoints, wanted)->number,
                wanted.watched.text);
}

static void watch(Console *console, const char *rest) { add_watch(console, rest, false, true); }
static void watch_reads(Console *console, const char *rest) {
    add_watch(console, rest, true, false);
}
static void watch_all(Console *console, const char *rest) { add_watch(console, rest, true, true); }

static Breakpoint *take_breakpoint(Console *console, const char **rest) {
    char *end = NULL;
    Breakpoint *point = breakpoints_find(&console->session->breakpoints, strtoull(*rest, &end, 10));
    if (!point || (*end && *end != ' '))
        return console_say(console, "There is no breakpoint \"%.*s\".", (int)strcspn(*rest, " "),
                           *rest),
               NULL;
    *rest = end + strspn(end, " ");
    return point;
}

// For those that are listed, or else all.
static void set_flag_of(Console *console, const char *rest, size_t field, bool value) {
    if (!*rest)
        VEC_EACH (point, &console->session->breakpoints.all)
            *(bool *)((u8 *)*point + field) = value;
    for (Breakpoint *point; *rest && (point = take_breakpoint(console, &rest));)
        *(bool *)((u8 *)point + field) = value;
}

static void remove_points(Console *console, const char *rest) {
    set_flag_of(console, rest, offsetof(Breakpoint, deleted), true);
}
static void disable(Console *console, const char *rest) {
    set_flag_of(console, rest, offsetof(Breakpoint, disabled), true);
}
static void enable(Console *console, const char *rest) {
    set_flag_of(console, rest, offsetof(Breakpoint, disabled), false);
}

static void condition(Console *console, const char *rest) {
    Breakpoint *point = take_breakpoint(console, &rest);
    if (point) point->condition = *rest ? expression_read(rest) : (Expression){0};
}

static void ignore(Console *console, const char *rest) {
    Breakpoint *point = take_breakpoint(console, &rest);
    u64 count = 0;
    if (point && console_number(console, rest, 0, &count)) point->ignored = count;
}

static void catch_findings(Console *console, const char *rest) {
    if (!same_text(rest, "on") && !same_text(rest, "off"))
        return console_say(console, "Say \"catch on\" or \"catch off\".");
    console->session->passes_findings = same_text(rest, "off");
}

static void list_coordinates(Console *console, const char *name, Coordinates at) {
    if (at.given) fprintf(console->out, " %s (%u,%u,%u)", name, at.axes[0], at.axes[1], at.axes[2]);
}

void info_breakpoints(Console *console, const char *rest) {
    (void)rest;
    bool any = false;
    VEC_EACH (each, &console->session->breakpoints.all) {
        const Breakpoint *point = *each;
        if (point->deleted) continue;
        any = true;
        const char *kind = point->reads       ? (point->writes ? "awatch" : "rwatch")
                           : point->writes    ? "watch"
                           : point->temporary ? "tbreak"
                                              : "break";
        fprintf(console->out, "%-3u %s %s", point->number, kind,
                breakpoint_is_watch(point) ? point->watched.text : location_text(&point->location));
        list_coordinates(console, "block", point->block);
        list_coordinates(console, "thread", point->thread);
        if (point->condition.text) fprintf(console->out, " if %s", point->condition.text);
        console_say(console, "; hit %s%s", counted(point->hits, "time"),
                    point->disabled ? "; disabled" : "");
    }
    if (!any) console_say(console, "No breakpoints or watchpoints.");
}

// clang-format off
const ConsoleCommand stopping_commands[] = {
    {"break", "b br", set_break, "PLACE [block B] [thread T] [if CONDITION]", "stop at LINE, FILE:LINE or a function", false},
    {"tbreak", "tb", set_tbreak, "...", "likewise, once", false},
    {"watch", "", watch, "[EXPRESSION] [block B] [thread T] [if CONDITION]", "stop when any thread writes it", false},
    {"rwatch", "", watch_reads, "...", "likewise, for reads", false},
    {"awatch", "", watch_all, "...", "likewise, for both", false},
    {"delete", "d", remove_points, "[N...]", "remove those breakpoints, or all", false},
    {"disable", "dis", disable, "[N...]", "turn them off", false},
    {"enable", "", enable, "[N...]", "turn them on", false},
    {"condition", "", condition, "N [CONDITION]", "change a condition", false},
    {"ignore", "", ignore, "N COUNT", "pass its next COUNT hits", false},
    {"catch", "", catch_findings, "on|off", "whether findings stop the program", false},
    {0},
};
// clang-format on
