#include "tool/cli/run.h"

#include "tool/cli/journals.h"
#include "tool/cli/paths.h"
#include "tool/cli/program.h"
#include "tool/cli/progress_line.h"
#include "tool/report/words.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 200, QUIET_SECONDS = 2, SECONDS_TO_STOP = 5 };

static void prepend(const char *name, const char *text) {
    const char *old = getenv(name);
    setenv(name, old && *old ? xformat("%s:%s", text, old) : text, 1);
}

bool run_prepare(bool on_gpu, Error *error) {
    const char *place =
        on_gpu ? "../lib/warpgrind/libwarpgrind-forward.so" : "../lib/warpgrind/libwarpgrind.so";
    const char *library = path_beside_launcher(place), *scratch = scratch_folder(error);
    if (!scratch) return false;
    if (!library)
        return error_set(error, "this installation is incomplete: %s/%s is missing",
                         path_beside_launcher("."), place);
    // The loader splits LD_PRELOAD at these, and has no quoting.
    if (strpbrk(library, " :")) {
        const char *link = xformat("%s/lib", scratch);
        if (strpbrk(link, " :") || symlink(path_beside_launcher("../lib/warpgrind"), link))
            return error_set(error,
                             "cannot preload %s: set TMPDIR to a path without spaces and colons",
                             library);
        library = xformat("%s/%s", link, file_name(place));
    }
    prepend("LD_PRELOAD", library);
    setenv("NVTX_INJECTION64_PATH", library, 0);
    prepend("ASAN_OPTIONS",
            "verify_asan_link_order=0"); // AddressSanitizer wants to be loaded first
    return true;
}

// Lets each running launch say where its threads are, then ends every process.
static void stop(Child *child, Journals *journals) {
    journals_refresh(journals);
    VEC_EACH (one, &journals->all) (*one)->stop = SIGKILL;
    for (double end = seconds_now() + SECONDS_TO_STOP;
         journals_running(journals) && seconds_now() < end;)
        child_wait(child, 5);
    descendants_kill(child);
}

// A first interrupt is the program's to handle. A second one ends it.
static void supervise(const Options *options, Child *child, Journals *journals, Ending *ending) {
    double start = seconds_now();
    int ticks_interrupted = 0;
    while (!child->ended) {
        child_wait(child, TICK_MS);
        if (child->ended) break;
        double seconds = seconds_now() - start;
        ending->timed_out = options->timeout > 0 && seconds >= options->timeout;
        if (ending->timed_out || child->interrupts > 1) {
            stop(child, journals);
        } else if (child->interrupt == SIGINT && ++ticks_interrupted == 1000 / TICK_MS &&
                   isatty(STDERR_FILENO)) {
            progress_line_clear();
            fputs("\nwarpgrind: the program is still running; Ctrl-C again stops it\n", stderr);
        } else if (seconds > QUIET_SECONDS && !options->style.quiet && isatty(STDERR_FILENO)) {
            journals_refresh(journals);
            progress_line_show(journals, seconds);
        }
    }
    progress_line_clear();
    journals_refresh(journals);
    // A script may die of the interrupt before the program that it started has said its piece.
    if (child->interrupts && journals_running(journals)) stop(child, journals);
    ending->wait_status = child->wait_status;
    ending->interrupted = child->interrupts > 0;
}

static void describe_ending(const Options *options, const Ending *ending, Report *report) {
    int number = WIFSIGNALED(ending->wait_status) ? WTERMSIG(ending->wait_status) : 0;
    if (ending->timed_out)
        report_add_gap(report,
                       xformat("the program was stopped after %g s by --timeout", options->timeout),
                       NULL);
    else if (options->banner && ending->wait_status && !options->ignore_exit_status)
        report_remark(report, number ? "Error: process didn't terminate successfully"
                                     : "Target application returned an error");
    else if (!options->banner && number)
        report_remark(report, xformat("the program was ended by signal %d (%s), so only what it "
                                      "did before that was checked",
                                      number, strsignal(number)));
}

static void collect(const Options *options, const char *program, const Journals *journals,
                    Report *report, Ending *ending) {
    u32 processes = report->processes;
    size_t findings = report->findings.count;
    VEC_EACH (one, &journals->all) {
        const Journal *from = *one;
        report_add_journal(report, from);
        ending->float_atomics |= from->float_atomics;
        if (from->cuda_used && journal_is_alive(from))
            report_add_gap(report,
                           xformat("%.*s was still running when the program ended",
                                   (int)sizeof from->program, from->program),
                           "let the program wait for the processes that it starts.");
    }
    if (report->processes == processes && report->findings.count == findings &&
        !options->cuda_optional)
        report_add_gap(report, xformat("%s never used CUDA", options->command[0]),
                       program_explain_silence(program));
    describe_ending(options, ending, report);
}

bool run_checked(const Options *options, const char *program, Streams streams, Report *report,
                 Ending *ending, Error *error) {
    Journals journals = {.folder = mkdtemp(xformat("%s/run-XXXXXX", scratch_folder(error)))};
    if (!journals.folder)
        return error_set(error, "cannot make a folder in %s: %m", scratch_folder(error));
    Settings chosen = options->settings;
    chosen.record_folder = journals.folder;
    settings_export(&chosen);

    Child child;
    *ending = (Ending){0};
    if (!child_start(&child, program, options->command, streams, error)) return false;
    supervise(options, &child, &journals, ending);
    collect(options, program, &journals, report, ending);
    return true;
}
