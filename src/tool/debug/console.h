// The commands that a user types, in the terminal or in an editor's debug console.
#pragma once
#include "tool/debug/session.h"

typedef struct Display {
    Expression expression;
    char letter;
    bool deleted;
} Display;

// What was last shown, so that a step within it need only show its line.
typedef struct ShownPlace {
    u64 launch;
    ThreadId who;
    const void *function, *instance;
    u32 depth;
} ShownPlace;

typedef struct Console {
    DebugSession *session;
    FILE *out; // during a command
    VEC(Display) displays;
    ShownPlace shown;
    SourceLocation listed; // where `list` goes on; line 0 for around the present one
    u32 elements;          // of an array that are printed; 0 for the usual number
    bool wants_quit;
    bool has_stopped; // the last command has ended with `stop`
    Stop stop;
} Console;

// Gives what it has to say, on the heap. That may hold any bytes of the user's.
char *console_run(Console *console, const char *line);
bool console_knows(const char *line);           // whether it begins with a command
const char *console_repeat(const char *line);   // what an empty line does after it; "" for nothing
const char *console_command_name(size_t index); // NULL past the last

// The rest is for the files of commands.

typedef void CommandHandler(Console *console, const char *rest);

typedef struct ConsoleCommand {
    const char *name, *aliases;
    CommandHandler *run;
    const char *arguments, *help;
    bool repeats;
} ConsoleCommand;

// Each ends with an empty row.
extern const ConsoleCommand moving_commands[], stopping_commands[], value_commands[],
    thread_commands[];
extern const ConsoleCommand info_subjects[];

void console_say(Console *console, const char *format, ...) PRINTF_LIKE(2, 3);       // a line
bool console_view(Console *console, Viewpoint *view);                                // says why not
bool console_number(Console *console, const char *text, u64 otherwise, u64 *number); // likewise
bool take_word(const char **text, const char *word); // and the spaces after it
// "thread 3", "block 1,2" or both, in any order.
bool take_coordinates(const char **text, Coordinates *block, Coordinates *thread, Error *error);
const char *console_file(Console *console); // that of a line number with none; or NULL
