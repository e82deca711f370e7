#include "tool/cli/run.h"

#include "finding/test_log.h"
#include "tool/cli/descendants.h"
#include "tool/cli/interim.h"
#include "tool/cli/journals.h"
#include "tool/cli/paths.h"
#include "tool/cli/program.h"
#include "tool/cli/progress_line.h"
#include "tool/cli/reproducer.h"
#include "tool/cli/tests.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TICK_MS = 200,
    FAIL_FAST_TICK_MS = 20,
    QUIET_SECONDS = 2,
    SECONDS_TO_END_LAUNCH = 2,
    SECONDS_TO_STOP = 5,
    ORPHAN_TICK_MS = 20,
    ORPHAN_IDLE_SECONDS = 5
};

static void prepend(const char *name, const char *text) {
    const char *old = getenv(name);
    setenv(name, old && *old ? xformat("%s:%s", text, old) : text, 1);
}

// The preloaded library is known to the loader as libcuda.so.1, but Triton and tinygrad look for a
// file of that name. The links are made at each run, since a wheel cannot hold any.
static bool name_as_driver(const char *library, const char *scratch, bool on_gpu, Error *error) {
    static const char *const names[] = {"libcuda.so", "libcuda.so.1", "libnvidia-ml.so",
                                        "libnvidia-ml.so.1"};
    enum { DRIVER_NAMES = 2 };
    const char *folder = xformat("%s/driver", scratch);
    if (strpbrk(folder, ":;"))
        return error_set(error, "set TMPDIR to a path without colons and semicolons");
    bool made = !mkdir(folder, 0755);
    for (size_t i = 0; made && i < (on_gpu ? DRIVER_NAMES : COUNT_OF(names)); i++)
        made = !symlink(library, xformat("%s/%s", folder, names[i]));
    if (!made) return error_set(error, "cannot write to %s: %m; set TMPDIR to another", scratch);
    prepend("LD_LIBRARY_PATH", folder);
    return true;
}

static bool preload(bool on_gpu, Error *error) {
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
    // The GPU engine itself takes the place of some of the C library's functions.
    if (on_gpu)
        prepend("LD_PRELOAD",
                xformat("%.*slibwarpgrind-gpu.so", (int)(file_name(library) - library), library));
    prepend("LD_PRELOAD", library);
    setenv("NVTX_INJECTION64_PATH", library, 0);
    // Kokkos refuses to start if its old name for this variable has another value.
    if (!getenv("KOKKOS_PROFILE_LIBRARY")) setenv("KOKKOS_TOOLS_LIBS", library, 0);
    if (getenv("PYTEST_CURRENT_TEST"))
        setenv(TEST_AROUND_LAUNCHER, getenv("PYTEST_CURRENT_TEST"), 1);
    prepend("ASAN_OPTIONS", ASAN_ANY_ORDER);
    return name_as_driver(library, scratch, on_gpu, error);
}

const char *run_prepare(Options *options, Error *error) {
    if (options->replay) return options->command[0];
    if (options->files[FORMAT_REPRODUCER] && !reproducer_prepare(options, error)) return NULL;
    const char *program = program_prepare(options, error);
    return program && preload(options->settings.driver, error) ? program : NULL;
}

// Lets each running launch say where its threads are, then ends every process.
static void stop(Child *child, Journals *journals) {
    journals_refresh(journals);
    VEC_EACH (one, &journals->live) (*one)->stop = SIGKILL;
    // A program that is between two short launches begins the next in a moment.
    for (double end = seconds_now() + TICK_MS / 1000.0; !child->ended && seconds_now() < end;)
        child_wait(child, 5);
    for (double end = seconds_now() + SECONDS_TO_STOP;
         journals_running(journals) && seconds_now() < end;)
        child_wait(child, 5);
    child_kill_all(child);
}

// The first of the processes that outlive the program which might still use CUDA, or 0.
static pid_t find_orphan(void) {
    Pids left = descendants();
    pid_t found = 0;
    VEC_EACH (pid, &left)
        if (!found && process_may_use_cuda(*pid)) found = *pid;
    VEC_FREE(&left);
    return found;
}

// A number that changes whenever any process gets on with CUDA work.
static u64 activity_of(const Journals *journals) {
    return journals->live.count + journals_launches(journals) + journals_calls(journals);
}

static bool is_late(const Options *options, double start) {
    return options->timeout > 0 && seconds_now() - start >= options->timeout;
}

// The launch that has the error gets a little time to end, so that its other findings are in.
static bool fails_fast(const Options *options, Interim *interim, Child *child, Journals *journals) {
    if (!options->settings.fail_fast) return false;
    journals_refresh(journals);
    interim_judge(interim, options, journals, false);
    if (!interim->has_error) return false;
    for (double end = seconds_now() + SECONDS_TO_END_LAUNCH;
         !journals_await_verdict(journals) && !child->ended && seconds_now() < end;)
        child_wait(child, FAIL_FAST_TICK_MS);
    child_kill_all(child);
    return true;
}

// A short run is left to its report.
static void show_progress(const Options *options, Interim *interim, Journals *journals,
                          double seconds) {
    if (seconds < QUIET_SECONDS) return;
    bool may_tell = !options->banner && !options->explore && !options->log_file;
    journals_refresh(journals);
    if (may_tell && !options->settings.fail_fast) interim_judge(interim, options, journals, true);
    if (options->style.quiet) return;
    if (may_tell) interim_advise(interim, options, journals, seconds);
    if (isatty(STDERR_FILENO)) progress_line_show(journals, seconds);
}

// Processes that outlive the program are followed for as long as they use CUDA. One that is idle
// may be a daemon, and is left running.
static void follow_orphans(const Options *options, double start, Interim *interim, Child *child,
                           Journals *journals, Ending *ending) {
    u64 activity = activity_of(journals);
    double active_at = seconds_now();
    for (pid_t orphan = 0; (orphan = find_orphan());) {
        ending->timed_out = is_late(options, start);
        if (ending->timed_out || child->interrupts) {
            ending->stopped = true;
            stop(child, journals);
            return;
        }
        if ((ending->failed_fast = fails_fast(options, interim, child, journals))) return;
        if (seconds_now() - active_at > ORPHAN_IDLE_SECONDS) {
            ending->survivor = process_name(orphan);
            return;
        }
        child_wait(child, ORPHAN_TICK_MS);
        journals_refresh(journals);
        if (activity_of(journals) != activity || journals_running(journals))
            active_at = seconds_now();
        activity = activity_of(journals);
    }
}

// A first interrupt is the program's to handle. A second one ends it.
static void supervise(const Options *options, Child *child, Journals *journals, Ending *ending) {
    double start = seconds_now();
    double interrupted_at = 0;
    Interim interim = {0};
    while (!child->ended) {
        child_wait(child, options->settings.fail_fast ? FAIL_FAST_TICK_MS : TICK_MS);
        if (child->ended) break;
        tests_answer(options, journals);
        double seconds = seconds_now() - start;
        if (child->interrupt == SIGINT && !interrupted_at) interrupted_at = seconds;
        ending->timed_out = is_late(options, start);
        if (ending->timed_out || child->interrupts > 1) {
            stop(child, journals);
        } else if (fails_fast(options, &interim, child, journals)) {
            ending->failed_fast = true;
        } else if (interrupted_at && seconds > interrupted_at + 1 && isatty(STDERR_FILENO)) {
            interrupted_at = INFINITY; // so that this is said once
            progress_line_clear();
            fputs("\nwarpgrind: the program is still running; Ctrl-C again stops it\n", stderr);
        } else {
            show_progress(options, &interim, journals, seconds);
        }
    }
    progress_line_clear();
    journals_refresh(journals);
    if (!ending->timed_out && !ending->failed_fast)
        follow_orphans(options, start, &interim, child, journals, ending);
    ending->pid = child->pid;
    ending->wait_status = child->wait_status;
    ending->interrupted = child->interrupts > 0;
}

bool run_open(const Options *options, Journals *journals, Error *error) {
    if (!journals_begin(journals, error)) return false;
    source_find_kept_in(journals->folder);
    Settings chosen = options->settings;
    chosen.record_folder = journals->folder;
    settings_export(&chosen);
    return true;
}

bool run_checked(const Options *options, const char *program, Streams streams, Report *report,
                 Ending *ending, Error *error) {
    Journals journals;
    if (!run_open(options, &journals, error)) return false;
    Child child;
    *ending = (Ending){0};
    if (!child_start(&child, program, options->command, streams, error)) return false;
    supervise(options, &child, &journals, ending);
    report->of_tests = tests_are_running(&journals);
    ending_report(options, program, &journals, report, ending);
    return true;
}
