#include "tool/debug/show.h"

#include "tool/debug/format.h"
#include "tool/debug/names.h"
#include "tool/debug/sightings.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <inttypes.h>

static u32 ptx_line_of(const StackFrame *frame) {
    return frame->instruction < frame->function->instruction_count
               ? frame->function->instructions[frame->instruction].ptx_line
               : 0;
}

char *frame_place_text(const StackFrame *frame) {
    return frame->code.file
               ? xformat("%s:%u", source_get(frame->code.file)->shown, frame->code.line)
               : xformat("PTX line %u", ptx_line_of(frame));
}

void show_call(Console *console, const Viewpoint *view) {
    NamedData variables = names_of_frame(view);
    const char *separator = "";
    fprintf(
        console->out, "%s (",
        instance_name(code_name(view->frame->code.symbol), demangled(view->frame->code.symbol)));
    VEC_EACH (one, &variables) {
        if (!one->is_argument) continue;
        fprintf(console->out, "%s%s=%s", separator, one->name,
                format_value(view, one->datum, (ValueStyle){.brief = true}));
        separator = ", ";
    }
    console_say(console, ") at %s", frame_place_text(view->frame));
    VEC_FREE(&variables);
}

bool show_source_line(Console *console, const char *file, u32 line) {
    size_t length = 0;
    const char *text = source_line(file, line, &length);
    if (text) console_say(console, "%-7u %.*s", line, (int)length, text);
    return text;
}

// Without the source, the PTX stands in for it.
void show_line(Console *console, const Viewpoint *view) {
    const StackFrame *frame = view->frame;
    console->listed = (SourceLocation){0};
    if (show_source_line(console, frame->code.file, frame->code.line)) return;
    console_say(console, "%-7u %s", frame->code.line ?: ptx_line_of(frame),
                code_ptx(view->machine, frame->function, frame->instruction));
}

// One that cannot be evaluated here is left out.
void show_display(Console *console, const Viewpoint *view, size_t index) {
    const Display *display = &console->displays.items[index];
    Datum datum;
    if (!display->deleted && expression_evaluate(view, display->expression, &datum, &(Error){0}))
        console_say(
            console, "%zu: %s = %s", index + 1, display->expression.text,
            format_value(view, datum,
                         (ValueStyle){display->letter, true, .elements = console->elements}));
}

void show_position(Console *console, bool in_full) {
    Viewpoint view;
    ShownPlace before = console->shown;
    console->shown = (ShownPlace){0};
    if (!session_view(console->session, &view, &(Error){0})) return;
    const LaunchStretch *stretch = view.machine->stretch;
    const LaneGroup *group = session_group(console->session);
    const StackFrame *frame = view.frame;
    console->shown = (ShownPlace){stretch->launch.launch, view.who, frame->function,
                                  frame->code.instance, frame->depth};
    in_full |= before.launch != stretch->launch.launch || !same_thread(before.who, view.who);
    if (in_full)
        console_say(console, "[Launch %" PRIu64 ", %s%s%s]", stretch->number,
                    thread_text(&stretch->launch, view.who),
                    group->wire.state > LANES_READY ? ", " : "",
                    group->wire.state > LANES_READY ? threads_state(group) : "");
    if (in_full || before.function != frame->function || before.instance != frame->code.instance ||
        before.depth != frame->depth)
        show_call(console, &view);
    show_line(console, &view);
    for (size_t i = 0; i < console->displays.count; i++) show_display(console, &view, i);
}

static void tell_of_unplaced(Console *console) {
    VEC_EACH (each, &console->session->breakpoints.all) {
        const Breakpoint *point = *each;
        if (!point->deleted && !point->disabled && !breakpoint_is_watch(point) && !point->placed)
            console_say(console,
                        "Breakpoint %u was never placed: no kernel that ran has code at %s. Host "
                        "code cannot be stopped in.",
                        point->number, location_text(&point->location));
    }
}

void show_stop(Console *console, Stop stop) {
    const Breakpoint *point = stop.breakpoint;
    console->has_stopped = true;
    console->stop = stop;
    if (stop.is_again)
        console_say(console, "\n%s: %s", finding_title(&stop.sighting->record),
                    stop.sighting->record.message);
    else if (stop.sighting)
        fprintf(console->out, "\n%s", sighting_text(stop.sighting));
    if (point && breakpoint_is_watch(point))
        console_say(console, "\nWatchpoint %u: %s", point->number, point->watched.text);
    else if (point)
        console_say(console, "\n%s %u", point->temporary ? "Temporary breakpoint" : "Breakpoint",
                    point->number);
    if (stop.kind == STOP_INTERRUPTED) console_say(console, "\nInterrupted.");
    if (stop.remark) console_say(console, "%s", stop.remark);
    if (stop.kind == STOP_EXITED) tell_of_unplaced(console);
    if (stop.sighting && !console->session->has_focus)
        console_say(console, "The program is stopped in host code.");
    if (stop.kind != STOP_FAILED) show_position(console, stop.kind != STOP_STEP);
    if (stop.sighting && !stop.is_again && stop.sighting->sides[1].tick)
        console_say(console, "\"other\" goes to %s.",
                    stop.sighting->record.kind == FINDING_RACE ? "the other side of the race"
                                                               : "where the value comes from");
}
