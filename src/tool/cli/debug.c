#include "tool/cli/debug.h"

#include "tool/cli/descendants.h"
#include "tool/cli/process.h"
#include "tool/cli/run.h"
#include "tool/debug/dap.h"
#include "tool/debug/terminal.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COPIES_END_MS = 2000, COPIES_LOOK_MS = 2 };

typedef struct DebuggedProgram {
    Debuggee debuggee;
    Options *options;
    const char *program;
    Journals journals;
    Child child;
    // When the findings were last read: each journal's count of grave ones, and the sum of their
    // sizes. The launcher may make an error of a note.
    VEC(u64) graves;
    u64 used;
    Report blank, *report;
    Ending *ending;
    bool has_run;
} DebuggedProgram;

static bool prepare(Debuggee *debuggee, DebugLaunch launch, Error *error) {
    DebuggedProgram *self = (DebuggedProgram *)debuggee;
    Options *options = self->options;
    if (launch.command && options->replay)
        return error_set(error,
                         "--replay runs no program, so the launch configuration can name none");
    if (launch.command) options->command = launch.command;
    if (launch.nvcc_flags)
        options->nvcc_flags = xformat("%s %s", options->nvcc_flags ?: "", launch.nvcc_flags);
    if (!options->command[0])
        return error_set(error, "the launch configuration needs a \"program\"");
    debuggee->source = ends_with(options->command[0], ".cu") ? options->command[0] : NULL;
    if (options->nvcc_flags && !debuggee->source)
        return error_set(error, "nvcc's flags are for a .cu file, and %s is not one",
                         options->command[0]);
    return (self->program = run_prepare(options, error));
}

static const char *open_run(Debuggee *debuggee, Error *error) {
    DebuggedProgram *self = (DebuggedProgram *)debuggee;
    self->graves.count = 0;
    return run_open(self->options, &self->journals, error) ? self->journals.folder : NULL;
}

// Ctrl-C is the debugger's, so the program ignores it.
static bool start(Debuggee *debuggee, char **arguments, const char *input, Error *error) {
    DebuggedProgram *self = (DebuggedProgram *)debuggee;
    if (arguments && self->options->replay) return error_set(error, "a replay takes no arguments");
    if (arguments) {
        VEC(char *) words = {0};
        VEC_PUSH(&words, self->options->command[0]);
        do VEC_PUSH(&words, *arguments);
        while (*arguments++);
        self->options->command = words.items;
    }
    if (!input && !debuggee->shares_terminal) input = "/dev/null";
    int file = input ? open(input, O_RDONLY | O_CLOEXEC) : -1;
    if (input && file < 0) return error_set(error, "cannot read %s: %m", input);
    sighandler_t before = signal(SIGINT, SIG_IGN);
    bool started = child_start(&self->child, self->program, self->options->command,
                               (Streams){file, -1, -1}, error);
    signal(SIGINT, before);
    if (file >= 0) close(file);
    debuggee->ending = NULL;
    return started;
}

static void look(Debuggee *debuggee) {
    DebuggedProgram *self = (DebuggedProgram *)debuggee;
    Child *child = &self->child;
    child->interrupt = 0;
    child_wait(child, 0);
    debuggee->interrupted |= child->interrupt == SIGINT;
    debuggee->terminated |= child->interrupt && child->interrupt != SIGINT;
    if (!child->ended || debuggee->ending) return;
    debuggee->status = exit_status_of(child->wait_status);
    debuggee->ending = WIFSIGNALED(child->wait_status)
                           ? xformat("was ended by signal %d (%s)", WTERMSIG(child->wait_status),
                                     strsignal(WTERMSIG(child->wait_status)))
                           : xformat("has exited with status %d", WEXITSTATUS(child->wait_status));
}

static bool findings(Debuggee *debuggee, Records *all) {
    DebuggedProgram *self = (DebuggedProgram *)debuggee;
    u64 used = 0;
    bool changed = false;
    journals_refresh(&self->journals);
    for (size_t i = 0; i < self->journals.live.count; i++) {
        if (i == self->graves.count) VEC_PUSH(&self->graves, 0);
        u64 grave = self->journals.live.items[i]->grave;
        changed |= grave != self->graves.items[i];
        self->graves.items[i] = grave;
        used += self->journals.live.items[i]->used;
    }
    changed |= used != self->used;
    self->used = used;
    if (changed) *all = report_so_far(self->options, &self->journals).findings;
    return changed;
}

static void release(Debuggee *debuggee) {
    DebuggedProgram *self = (DebuggedProgram *)debuggee;
    for (size_t i = 0; i < self->graves.count; i++)
        self->journals.live.items[i]->grave_passed = self->graves.items[i];
}

// The copies have been told to end, and take a moment over it.
static bool leaves_processes(Child *child) {
    bool any = true;
    for (int waited = 0; any && waited < COPIES_END_MS; waited += COPIES_LOOK_MS) {
        Pids left = descendants();
        if ((any = left.count)) child_wait(child, COPIES_LOOK_MS);
        VEC_FREE(&left);
    }
    return any;
}

static void end(Debuggee *debuggee) {
    DebuggedProgram *self = (DebuggedProgram *)debuggee;
    Child *child = &self->child;
    child_wait(child, 0);
    *self->ending = (Ending){.pid = child->pid,
                             .wait_status = child->ended ? child->wait_status : 0,
                             .quit = !child->ended || leaves_processes(child)};
    child_kill_all(child);
    journals_refresh(&self->journals);
    *self->report = self->blank;
    ending_report(self->options, self->program, &self->journals, self->report, self->ending);
    self->has_run = true;
}

bool debug_checked(Options *options, Report *report, Ending *ending, Error *error) {
    DebuggedProgram self = {{.prepare = prepare,
                             .open = open_run,
                             .start = start,
                             .end = end,
                             .look = look,
                             .findings = findings,
                             .release = release},
                            options,
                            .child.ended = true,
                            .blank = *report,
                            .report = report,
                            .ending = ending};
    options->settings.threads = 1; // on more, no run would be quite like the last
    if (!(options->dap ? dap_serve : terminal_debug)(&self.debuggee, error)) return false;
    if (!self.has_run) report_add_gap(report, "the program was not run", NULL);
    return true;
}
