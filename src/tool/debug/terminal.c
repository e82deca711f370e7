#include "tool/debug/terminal.h"

#include "tool/debug/console.h"
#include "tool/report/words.h"

#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <wchar.h>

#define PROMPT "(warpgrind) "
enum { REMEMBERED_LINES = 1000 };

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

static int read_key(EditLine *editor, wchar_t *key) {
    (void)editor;
    mbstate_t state = {0};
    for (char byte; read_byte(&byte);) {
        size_t outcome = mbrtowc(key, &byte, 1, &state);
        if (outcome <= 1) return 1;
        if (outcome == (size_t)-1) state = (mbstate_t){0};
    }
    return -1;
}

static const char *prompt(EditLine *editor) {
    (void)editor;
    return PROMPT;
}

// Tab completes a command's name as far as that is sure.
static unsigned char complete(EditLine *editor, int key) {
    (void)key;
    const LineInfo *line = el_line(editor);
    size_t typed = (size_t)(line->cursor - line->buffer), common = 0, matches = 0;
    const char *first = NULL, *name = NULL;
    for (size_t i = 0; (name = console_command_name(i)); i++) {
        if (strncmp(name, line->buffer, typed) != 0) continue;
        if (!matches++) common = strlen(first = name);
        while (strncmp(first, name, common) != 0) common--;
    }
    char *rest =
        first ? xformat("%.*s%s", (int)(common - typed), first + typed, matches == 1 ? " " : "")
              : NULL;
    bool inserted = rest && !el_insertstr(editor, rest);
    free(rest);
    return inserted ? CC_REFRESH : CC_ERROR;
}

static EditLine *open_editor(History *lines) {
    setlocale(LC_CTYPE, "");
    history(lines, &(HistEvent){0}, H_SETSIZE, REMEMBERED_LINES);
    history(lines, &(HistEvent){0}, H_SETUNIQUE, 1);
    EditLine *editor = el_init("warpgrind", stdin, stderr, stderr);
    if (!editor) out_of_memory();
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_PROMPT, prompt);
    el_set(editor, EL_GETCFN, read_key);
    el_set(editor, EL_HIST, history, lines);
    el_set(editor, EL_ADDFN, "complete", "Complete a command", complete);
    el_set(editor, EL_BIND, "^I", "complete", NULL);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_source(editor, NULL);
    return editor;
}

static void say(const char *text) {
    char *shown = printable(text);
    fputs(shown, stderr);
    free(shown);
}

// These give a line on the heap, or NULL at the end of the input. Ctrl-C drops what has been typed.
static char *read_edited(EditLine *editor) {
    const char *typed = NULL;
    do {
        woken_by = 0;
        el_resize(editor);
        if ((typed = el_gets(editor, &(int){0})) && !woken_by)
            return strndup(typed, strcspn(typed, "\n"));
        say("\n");
        el_reset(editor);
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
    History *lines = history_init();
    EditLine *editor =
        debuggee->shares_terminal && isatty(STDERR_FILENO) ? open_editor(lines) : NULL;
    DebugSession session = {.debuggee = debuggee};
    Console console = {.session = &session};
    if (editor)
        say("\"run\" starts the program, which stops at its first finding. \"help\" lists the "
            "commands.\n");
    const char *again = "";
    for (char *line; !console.wants_quit && !debuggee->terminated &&
                     (line = editor ? read_edited(editor) : read_plain());) {
        bool is_empty = !line[strspn(line, " \t")];
        if (!is_empty) history(lines, &(HistEvent){0}, H_ENTER, line);
        char *answer = console_run(&console, is_empty && editor ? again : line);
        if (!is_empty) again = console_repeat(line);
        say(answer);
        free(answer);
    }
    session_end(&session);
    if (editor) el_end(editor);
    history_end(lines);
    return true;
}
