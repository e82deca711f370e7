// The commands that show values and source.
#include "tool/debug/commands.h"

#include "tool/debug/format.h"
#include "tool/debug/names.h"
#include "tool/debug/show.h"
#include "tool/debug/writers.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <inttypes.h>

enum { LISTED_LINES = 10, MOST_EXAMINED = 1 << 16 };

static bool take_letter(Console *console, const char **rest, char *letter) {
    *letter = 0;
    if (**rest != '/') return true;
    const char *given = *rest + 1;
    if (!*given || !strchr(FORMAT_LETTERS, *given) || (given[1] && given[1] != ' '))
        return console_say(console, "The formats are /x, /z, /d, /u, /o, /t, /c and /f."), false;
    *letter = *given;
    *rest = given + 1 + strspn(given + 1, " ");
    return true;
}

static bool evaluate(Console *console, const char *text, Viewpoint *view, Datum *datum) {
    Error error;
    return console_view(console, view) &&
           (expression_evaluate(view, expression_read(*text ? text : "$"), datum, &error) ||
            (console_say(console, "%s", error.text), false));
}

static void print(Console *console, const char *rest) {
    Viewpoint view;
    Datum datum;
    ValueStyle style = {.typed = true, .elements = console->elements};
    if (take_letter(console, &rest, &style.letter) && evaluate(console, rest, &view, &datum))
        console_say(console, "$%zu = %s", expression_remember(&view, datum),
                    format_value(&view, datum, style));
}

// x/COUNT FORMAT SIZE, where the size is one of b, h, w and g.
static void examine(Console *console, const char *rest) {
    static const char sizes[] = "bhwg";
    u64 count = 1, size = sizeof(u32);
    char letter = 'x', *at = (char *)rest;
    if (*rest == '/') count = strtoull(rest + 1, &at, 10) ?: 1;
    for (; *rest == '/' && *at && *at != ' '; at++) {
        if (!strchr(sizes, *at) && !strchr(FORMAT_LETTERS, *at))
            return console_say(console, "There is no format or size '%c'.", *at);
        if (strchr(sizes, *at) || *at == 'c')
            size = *at == 'c' ? 1 : 1U << (strchr(sizes, *at) - sizes);
        if (!strchr(sizes, *at)) letter = *at;
    }
    Viewpoint view;
    Datum datum;
    if (!evaluate(console, at + strspn(at, " "), &view, &datum)) return;
    Scalar pointer = kind_is_scalar(type_kind(datum.type))
                         ? datum_scalar(&view, datum)
                         : (Scalar){datum.address, .flaw = !datum.in_memory};
    if (pointer.flaw) return console_say(console, "That is no address.");
    const ValueType *type = letter != 'f' || size == 1 ? type_integer(size, false)
                                                       : type_builtin(size == 2   ? "__half"
                                                                      : size == 4 ? "float"
                                                                                  : "double");
    u64 row = size == sizeof(u64) ? 2 : size == sizeof(u32) ? 4 : 8;
    for (u64 i = 0; i < MIN(count, MOST_EXAMINED); i++) {
        if (i % row == 0)
            fprintf(console->out, "%s0x%" PRIx64 ":", i ? "\n" : "", pointer.bits + i * size);
        fprintf(console->out, "  %s",
                format_value(&view, datum_at(type, pointer.bits + i * size),
                             (ValueStyle){.letter = letter == 'x' ? 'z' : letter}));
    }
    fputc('\n', console->out);
}

static const ValueType *type_of(Console *console, const char *text) {
    Viewpoint view;
    Datum datum;
    if (!console_view(console, &view)) return NULL;
    return expression_type(&view, text)
               ?: evaluate(console, text, &view, &datum) ? datum.type
                                                         : NULL;
}

static void whatis(Console *console, const char *rest) {
    const ValueType *type = type_of(console, rest);
    if (type) console_say(console, "type = %s", type_declaration(type, ""));
}

static void ptype(Console *console, const char *rest) {
    const ValueType *type = type_of(console, rest);
    if (!type) return;
    type = type_plain(type);
    if (type->kind != TYPE_STRUCT && type->kind != TYPE_ENUM)
        return console_say(console, "type = %s", type_declaration(type, ""));
    console_say(console, "type = %s %s {", type->kind == TYPE_ENUM ? "enum" : "struct",
                type->name ?: "");
    VEC_EACH (member, &type->members)
        console_say(console, "    %s%s;", type_declaration(member->type, member->is_base ? "" : member->name ?: ""), member->bit_count ? xformat(" : %u", member->bit_count) : "");
    VEC_EACH (one, &type->enumerators)
        console_say(console, "    %s = %" PRId64 ",", one->name, one->value);
    console_say(console, "}");
}

static void display(Console *console, const char *rest) {
    Viewpoint view;
    Datum datum;
    char letter = 0;
    size_t first = *rest ? console->displays.count : 0;
    if (!take_letter(console, &rest, &letter) ||
        (*rest ? !evaluate(console, rest, &view, &datum) : !console_view(console, &view)))
        return;
    if (*rest) VEC_PUSH(&console->displays, (Display){expression_read(rest), letter, false});
    for (size_t i = first; i < console->displays.count; i++) show_display(console, &view, i);
}

static void undisplay(Console *console, const char *rest) {
    u64 number = 0;
    if (!console_number(console, rest, 0, &number)) return;
    if (number > console->displays.count) console_say(console, "There is no display %s.", rest);
    for (size_t i = 0; i < console->displays.count; i++)
        console->displays.items[i].deleted |= !number || number == i + 1;
}

// The names mean what they do in the focus's frame, so each thread is asked in its call of that
// function.
static char *value_in(const Viewpoint *focus, ThreadId who, Expression expression,
                      ValueStyle style) {
    const LaneGroup *group = threads_group(focus->machine, who);
    for (u32 i = 0; group && i < group->frame_count; i++) {
        if (group->frames[i].function != focus->frame->function ||
            group->frames[i].depth != focus->frame->depth)
            continue;
        StackFrame frame = *focus->frame;
        frame.context = group->frames[i].context;
        Viewpoint view = {focus->machine, who, &frame};
        Datum datum;
        Error error;
        bool good = expression_evaluate(&view, expression, &datum, &error);
        if (group->wire.state == LANES_UNSTARTED &&
            (!good || (kind_is_scalar(type_kind(datum.type)) && datum_scalar(&view, datum).flaw)))
            return xformat("<not started>");
        return good ? format_value(&view, datum, style) : xformat("<%s>", error.text);
    }
    return xformat(group && group->wire.state == LANES_EXITED ? "<exited>" : "<not in this call>");
}

static void across(Console *console, const char *rest, bool whole_block) {
    Viewpoint view;
    Datum datum;
    ValueStyle style = {.elements = console->elements};
    if (!take_letter(console, &rest, &style.letter) || !evaluate(console, rest, &view, &datum))
        return;
    Expression expression = expression_read(*rest ? rest : "$");
    const WireLaunch *launch = &view.machine->stretch->launch;
    u64 first = whole_block ? 0 : warp_leader(view.who).thread,
        end = MIN(volume(launch->block), whole_block ? UINT64_MAX : first + WARP_LANES);
    char *value = value_in(&view, (ThreadId){view.who.block, first}, expression, style);
    for (u64 last = first; last < end; last++) {
        char *next = last + 1 < end
                         ? value_in(&view, (ThreadId){view.who.block, last + 1}, expression, style)
                         : NULL;
        if (!same_text(value, next)) {
            char *threads = last > first
                                ? xformat("threads %s-%s:", index_text(first, launch->block),
                                          index_text(last, launch->block))
                                : xformat("thread %s:", index_text(first, launch->block));
            console_say(console, "%c %-18s %s",
                        first <= view.who.thread && view.who.thread <= last ? '*' : ' ', threads,
                        value);
            first = last + 1;
        }
        free(value);
        value = next;
    }
}

static void across_warp(Console *console, const char *rest) { across(console, rest, false); }
static void across_block(Console *console, const char *rest) { across(console, rest, true); }

static void who(Console *console, const char *rest) {
    console_say(console, "%s", writers_find(console->session, rest, false).remark);
}

static bool find_listed(Console *console, const char *rest, SourceLocation *middle) {
    Viewpoint view;
    Error error;
    bool has_view = session_view(console->session, &view, &error);
    if (!*rest)
        *middle = has_view ? (SourceLocation){view.frame->code.file, view.frame->code.line, NULL}
                           : (SourceLocation){console_file(console), 1, NULL};
    if (*rest && !location_read(rest, console_file(console), middle, &error))
        return console_say(console, "%s", error.text), false;
    CodeSites sites = {0};
    if (has_view && *rest) sites = location_starts(view.machine, middle);
    const Place *place =
        sites.count ? code_place(sites.items->function, sites.items->instruction) : NULL;
    if (place && (middle->function || !middle->file || !source_get(middle->file)->lines.count))
        *middle = (SourceLocation){place->file, middle->line ?: place->line, NULL};
    VEC_FREE(&sites);
    return middle->file || (console_say(console, "No source file is known for that."), false);
}

static void list(Console *console, const char *rest) {
    SourceLocation *next = &console->listed;
    if (*rest || !next->line) {
        SourceLocation middle;
        if (!find_listed(console, rest, &middle)) return;
        *next = (SourceLocation){middle.file, middle.line - MIN(middle.line - 1, LISTED_LINES / 2),
                                 NULL};
    }
    u32 first = next->line;
    while (next->line - first < LISTED_LINES && show_source_line(console, next->file, next->line))
        next->line++;
    if (next->line > first) return;
    const Source *source = source_get(next->file);
    console_say(console, source->lines.count ? "%s has no more lines." : "%s cannot be read.",
                source->shown);
}

static void disassemble(Console *console, const char *rest) {
    (void)rest;
    Viewpoint view;
    if (!console_view(console, &view)) return;
    const StackFrame *frame = view.frame;
    u32 first = frame->instruction - MIN(frame->instruction, LISTED_LINES);
    for (u32 i = first;
         i < MIN(frame->instruction + LISTED_LINES, frame->function->instruction_count); i++)
        console_say(console, "%s %-5u %s", i == frame->instruction ? "=>" : "  ",
                    frame->function->instructions[i].ptx_line,
                    code_ptx(view.machine, frame->function, i));
}

static void list_data(Console *console, const Viewpoint *view, NamedData data, bool arguments,
                      const char *none) {
    bool any = false;
    VEC_EACH (one, &data) {
        if (one->is_argument != arguments) continue;
        console_say(console, "%s = %s", one->name,
                    format_value(view, one->datum, (ValueStyle){.elements = console->elements}));
        any = true;
    }
    if (!any)
        console_say(console, "%s%s", none,
                    view->frame->code.scope ? "" : " This code was not compiled with -G.");
    VEC_FREE(&data);
}

void info_locals(Console *console, const char *rest) {
    (void)rest;
    Viewpoint view;
    if (console_view(console, &view))
        list_data(console, &view, names_of_frame(&view), false, "No locals.");
}

void info_arguments(Console *console, const char *rest) {
    (void)rest;
    Viewpoint view;
    if (console_view(console, &view))
        list_data(console, &view, names_of_frame(&view), true, "No arguments.");
}

void info_shared(Console *console, const char *rest) {
    (void)rest;
    Viewpoint view;
    if (console_view(console, &view))
        list_data(console, &view, names_in_space(&view, SPACE_SHARED), false,
                  "No shared variables.");
}

// clang-format off
const ConsoleCommand value_commands[] = {
    {"print", "p inspect", print, "[/FORMAT] EXPRESSION", "show a value; a[i]@n shows n elements", false},
    {"print-warp", "pw", across_warp, "EXPRESSION", "show it in each thread of this warp", false},
    {"print-block", "pb", across_block, "EXPRESSION", "or of this block", false},
    {"who", "", who, "[EXPRESSION]", "say who wrote it last; alone, what is about to be accessed", false},
    {"display", "disp", display, "[EXPRESSION]", "show it at every stop", false},
    {"undisplay", "", undisplay, "[N]", "stop showing it", false},
    {"x", "", examine, "[/COUNT FORMAT SIZE] ADDRESS", "show memory, as in x/8fw pointer", false},
    {"whatis", "", whatis, "EXPRESSION", "show its type", false},
    {"ptype", "", ptype, "EXPRESSION", "likewise, with members", false},
    {"list", "l", list, "[PLACE]", "show source", true},
    {"disassemble", "disas", disassemble, "", "show the PTX around here", false},
    {0},
};
// clang-format on
