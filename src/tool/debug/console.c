// Finds a line's command, by its name, an alias or any start that no other has.
#include "tool/debug/console.h"

#include "tool/report/words.h"

#include <ctype.h>
#include <stdarg.h>

static CommandHandler help, info, quit, set;

static const ConsoleCommand other_commands[] = {
    {"info", "i", info, "SUBJECT",
     .help = "threads, barriers, locals, breakpoints and more; see `info`"},
    {"set", "", set, "print elements N", .help = "how much of an array is printed"},
    {"help", "h", help, "[COMMAND]", .help = "list the commands"},
    {"quit", "q exit", quit, "", .help = "stop the program, and write the report"},
    {0},
};

static const ConsoleCommand *const tables[] = {moving_commands, stopping_commands, value_commands,
                                               thread_commands, other_commands};

void console_say(Console *console, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(console->out, format, arguments);
    va_end(arguments);
    fputc('\n', console->out);
}

bool console_view(Console *console, Viewpoint *view) {
    Error error;
    return session_view(console->session, view, &error) ||
           (console_say(console, "%s", error.text), false);
}

bool console_number(Console *console, const char *text, u64 otherwise, u64 *number) {
    char *end = NULL;
    *number = *text ? strtoull(text, &end, 10) : otherwise;
    return !*text || (isdigit((u8)*text) && !*end) ||
           (console_say(console, "\"%s\" is not a whole number.", text), false);
}

const char *console_file(Console *console) {
    Viewpoint view;
    bool has_file = session_view(console->session, &view, &(Error){0}) && view.frame->code.file;
    return has_file ? view.frame->code.file : console->session->debuggee->source;
}

bool take_word(const char **text, const char *word) {
    const char *after = starts_with(*text, word) ? *text + strlen(word) : NULL;
    if (!after || (*after && !strchr(" (", *after))) return false;
    *text = after + strspn(after, " ");
    return true;
}

bool take_coordinates(const char **text, Coordinates *block, Coordinates *thread, Error *error) {
    for (Coordinates *which; (which = take_word(text, "block")    ? block
                                      : take_word(text, "thread") ? thread
                                                                  : NULL);)
        if (!coordinates_read(text, which))
            return error_set(error, "Give a thread or a block as 5, or as (2,3) or (2,3,1).");
    return true;
}

static size_t name_length(const char *line) {
    size_t length = 0;
    while (isalpha((u8)line[length]) ||
           (length && line[length] == '-' && isalpha((u8)line[length + 1])))
        length++;
    return length;
}

// `matches` counts those that the word could be.
static const ConsoleCommand *find_in(const ConsoleCommand *const *among, size_t count,
                                     const char *line, u32 *matches) {
    const ConsoleCommand *found = NULL;
    size_t length = name_length(line);
    *matches = 0;
    for (size_t i = 0; i < count && length; i++) {
        for (const ConsoleCommand *command = among[i]; command->name; command++) {
            if (is_one_of(line, length, command->name) || is_one_of(line, length, command->aliases))
                return command;
            if (!strncmp(command->name, line, length)) found = command, ++*matches;
        }
    }
    return *matches == 1 ? found : NULL;
}

static const ConsoleCommand *find_command(const char *line) {
    return find_in(tables, COUNT_OF(tables), line, &(u32){0});
}

static void run_among(Console *console, const ConsoleCommand *const *among, size_t count,
                      const char *line, const char *hint) {
    u32 matches = 0;
    const ConsoleCommand *command = find_in(among, count, line, &matches);
    const char *rest = line + name_length(line);
    if (!command)
        return console_say(console, "%s command: \"%.*s\". Try \"%s\".",
                           matches ? "Ambiguous" : "Undefined", (int)strcspn(line, " "), line,
                           hint);
    rest += strspn(rest, " ");
    if (*rest && !*command->arguments)
        return console_say(console, "\"%s\" takes no argument.", command->name);
    command->run(console, rest);
}

static void explain(Console *console, const ConsoleCommand *command) {
    enum { COLUMN = 30 };
    int width = fprintf(console->out, "  %s %s", command->name, command->arguments);
    if (width >= COLUMN) width = 0, fputc('\n', console->out);
    console_say(console, "%*s%s%s%s%s", COLUMN - width, "", command->help,
                *command->aliases ? " (" : "", command->aliases, *command->aliases ? ")" : "");
}

static void explain_all(Console *console, const ConsoleCommand *table) {
    for (const ConsoleCommand *command = table; command->name; command++) explain(console, command);
}

static void help(Console *console, const char *rest) {
    static const char *const headings[] = {"Running", "Stopping", "Values", "Threads and calls",
                                           "Other"};
    const ConsoleCommand *command = find_command(rest);
    if (command) return explain(console, command);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        console_say(console, "%s:", headings[i]);
        explain_all(console, tables[i]);
    }
}

static void info(Console *console, const char *rest) {
    take_word(&rest, "cuda");
    if (!*rest) return explain_all(console, info_subjects);
    run_among(console, &(const ConsoleCommand *){info_subjects}, 1, rest, "info");
}

static void quit(Console *console, const char *rest) {
    (void)rest;
    console->wants_quit = true;
}

// Scripts for gdb begin by turning off things that are never on here.
static void set(Console *console, const char *rest) {
    u64 count = 0;
    if (is_one_of(rest, strcspn(rest, " "), "pagination confirm height width") ||
        same_text(rest, "breakpoint pending on"))
        return;
    if (take_word(&rest, "print") && take_word(&rest, "elements")) {
        if (same_text(rest, "unlimited") || console_number(console, rest, 0, &count))
            console->elements = count && count < UINT32_MAX ? (u32)count : UINT32_MAX;
    } else {
        console_say(
            console, "%s",
            strchr(rest, '=')
                ? "Values cannot be changed, since going back relies on the run repeating exactly."
                : "The only setting is \"set print elements N\".");
    }
}

char *console_run(Console *console, const char *line) {
    char *own = xformat("%s", starts_with(line, "\xef\xbb\xbf") ? line + 3 : line),
         *end = own + strlen(own);
    for (char *at = own; at < end; at++)
        if (isspace((u8)*at)) *at = ' ';
    while (end > own && end[-1] == ' ') *--end = '\0';
    const char *start = own + strspn(own, " ");
    Writer text;
    console->out = writer_open(&text);
    console->has_stopped = false;
    if (*start && *start != '#') run_among(console, tables, COUNT_OF(tables), start, "help");
    free(own);
    return writer_close(&text);
}

bool console_knows(const char *line) { return find_command(line + strspn(line, " ")); }

const char *console_repeat(const char *line) {
    const ConsoleCommand *command = find_command(line + strspn(line, " "));
    return !command || !command->repeats      ? ""
           : same_text(command->name, "list") ? command->name
                                              : line;
}

const char *console_command_name(size_t index) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const ConsoleCommand *command = tables[i]; command->name; command++)
            if (!index--) return command->name;
    return NULL;
}
