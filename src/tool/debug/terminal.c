#include "tool/debug/terminal.h"

#include "tool/debug/console.h"
#include "tool/line_editor/line_editor.h"
#include "tool/report/words.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define PROMPT "(warpgrind) "

static int signals;  // the launcher holds these back, and they end a wait for input
static int woken_by; // the last of them since a line was begun, or 0

static void open_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) sigaddset(&set, numbers[i]);
    signals = signalfd(-1, &set, SFD_CLOEXEC);
}

// One at a time, so that what is typed for the program is left to it. False at a signal or the end.
static bool read_byte(char *byte) {
    struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
    struct signalfd_siginfo signal;
    while (poll(sources, COUNT_OF(sources), -1) < 0) continue;
    if (sources[1].revents && read(signals, &signal, sizeof signal) > 0)
        woken_by = (int)signal.ssi_signo;
    return !woken_by && read(STDIN_FILENO, byte, 1) == 1;
}

static void say(const char *text) {
    char *shown = printable(text);
    fputs(shown, stderr);
    free(shown);
}

// These give a line on the heap, or NULL at the end of the input. Ctrl-C drops what has been typed.
static char *read_edited(LineReader *editor) {
    static const LineHost host = {PROMPT, read_byte, console_command_name};
    do {
        woken_by = 0;
        const char *typed = editor(&host);
        if (typed && !woken_by) return xformat("%s", typed);
        say("\n");
    } while (woken_by == SIGINT);
    return NULL;
}

// It is echoed, so that a script's output reads as a session.
static char *read_plain(void) {
    Writer text;
    FILE *out = writer_open(&text);
    char byte = 0;
    bool more = false;
    while ((more = read_byte(&byte)) && byte != '\n')
        if (byte != '\r') fputc(byte, out);
    char *line = writer_close(&text);
    if (woken_by || (!more && !*line)) return NULL;
    say(xformat(PROMPT "%s\n", line));
    return line;
}

bool terminal_debug(Debuggee *debuggee, Error *error) {
    debuggee->shares_terminal = isatty(STDIN_FILENO);
    if (!debuggee->prepare(debuggee, (DebugLaunch){0}, error)) return false;
    open_signals();
    LineReader *editor = NULL;
    if (debuggee->shares_terminal && isatty(STDERR_FILENO)) {
        void *library = dlopen(LINE_EDITOR_LIBRARY, RTLD_NOW);
        if (!library || !(editor = (LineReader *)dlsym(library, "line_editor_read")))
            return error_set(error, "this installation is incomplete: %s", dlerror());
    }
    DebugSession session = {.debuggee = debuggee};
    Console console = {.session = &session};
    if (editor)
        say("\"run\" starts the program, which stops at its first finding. \"help\" lists the "
            "commands.\n");
    const char *again = "";
    for (char *line; !console.wants_quit && !debuggee->terminated &&
                     (line = editor ? read_edited(editor) : read_plain());) {
        bool is_empty = !line[strspn(line, " \t")];
        char *answer = console_run(&console, is_empty && editor ? again : line);
        if (!is_empty) again = console_repeat(line);
        say(answer);
        free(answer);
    }
    session_end(&session);
    return true;
}
