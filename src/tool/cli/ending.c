#include "tool/cli/ending.h"

#include "base/limits.h"
#include "tool/cli/coverage_files.h"
#include "tool/cli/paths.h"
#include "tool/cli/process.h"
#include "tool/cli/program.h"
#include "tool/cli/test_names.h"
#include "tool/report/fixes.h"
#include "tool/report/frameworks.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <errno.h>
#include <sys/wait.h>

#define NAME_IN(record) strndup((record)->program, sizeof(record)->program)

// NULL without such a limit.
static const char *address_limit_help(void) {
    u64 limit = resource_limit(RLIMIT_AS);
    char option = limit == UINT64_MAX ? 'd' : 'v';
    if (limit == UINT64_MAX) limit = resource_limit(RLIMIT_DATA);
    if (limit == UINT64_MAX) return NULL;
    return xformat("ulimit -%c is %s KiB, and warpgrind needs far more addresses than memory, as "
                   "CUDA itself does. Remove that limit.",
                   option, grouped(limit >> 10));
}

static const char *storage_help(int error) {
    switch (error) {
    case EFBIG: return "raise ulimit -f.";
    case ENOMEM: return address_limit_help();
    case EACCES: return "it has changed its user. Set TMPDIR to a folder that this user may enter.";
    default:
        return xformat("make room in %s, or set TMPDIR to another folder.", temporary_folder());
    }
}

static void add_death(Report *report, const char *message) {
    report_add_gap(report, xformat("%s, so only what it did before that was checked", message),
                   address_limit_help());
    VEC_PUSH(&VEC_LAST(&report->findings).facts, (Fact){"cause", "killed", 0});
}

bool gap_is_death(const Record *gap) {
    return same_text(record_string(gap, "cause", ""), "killed");
}

static void add_notice(Report *report, const Notice *notice) {
    const char *name = NAME_IN(notice), *why = NULL, *help = NULL;
    switch ((NoticeCause)notice->cause) {
    case NOTICE_NO_JOURNAL:
        why = xformat("its findings cannot be kept in %s: %s", temporary_folder(),
                      strerror(notice->error));
        help = storage_help(notice->error);
        break;
    case NOTICE_OUT_OF_MEMORY:
        why = "warpgrind could get no more memory from the host, and ended it";
        help = address_limit_help() ?: "check it with a smaller input.";
        break;
    case NOTICE_OTHER_USER:
        why = "it was started where warpgrind's library or folder is out of reach, as for another "
              "user";
        help = "run warpgrind as that user, or put warpgrind and TMPDIR where that user may go.";
        break;
    case NOTICE_SET_USER_ID:
        why = "it runs with the rights of another user or group, so warpgrind cannot enter it";
        help = "start warpgrind with those rights, or check a copy that is not set-user-ID.";
        break;
    case NOTICE_STATIC_PROGRAM:
        why = "it is linked with -static, so warpgrind cannot enter it";
        help = "link it without that flag.";
        break;
    default: name = "a process", why = "it ended while it was saying why"; break;
    }
    report_add_gap(report, xformat("%s was not checked in full: %s", name, why), help);
}

// What the ledger still has open.
static void add_open_work(Report *report, const Journal *from, bool timed_out) {
    u64 launches = from->open_launches;
    report->launches[OUTCOME_UNCHECKED] += launches;
    if (from->running) {
        const char *kernel = short_name(strndup(from->kernel, sizeof from->kernel));
        report_add_gap(report, xformat("the run ended in the middle of a launch of %s", kernel),
                       NULL);
    } else if (!timed_out && (launches || from->open_others)) {
        report_add_gap(report,
                       xformat("%s ended before %s that it had issued could be checked",
                               NAME_IN(from), launches ? counted(launches, "launch") : "some work"),
                       "call cudaDeviceSynchronize() before the process ends.");
    }
}

static bool stopped_a_launch(const Report *report, size_t first_finding) {
    for (size_t i = first_finding; i < report->findings.count; i++)
        if (record_fact(&report->findings.items[i], "blocks_finished")) return true;
    return false;
}

static void remark_on_host(Report *report, const Journal *from) {
    if (!from->kernel[0] || from->running || from->departure) return;
    report_remark(report,
                  xformat("%s was in host code when it was stopped; its last launch was of %s",
                          NAME_IN(from), short_name(strndup(from->kernel, sizeof from->kernel))));
}

static void add_lost_findings(Report *report, const Journal *from) {
    if (from->lost_error)
        report_add_gap(report,
                       xformat("%s could not be kept in %s: %s", counted(from->lost, "finding"),
                               temporary_folder(), strerror(from->lost_error)),
                       storage_help(from->lost_error));
    else if (from->lost)
        report_add_gap(report, xformat("%s had more findings than can be kept", NAME_IN(from)),
                       "fix these first, or narrow the run with --kernel or --checks.");
}

// The program's own end is known from its status, and the launcher knows whom it has stopped.
static void add_departure(Report *report, const Journal *from, const Ending *ending) {
    if (!from->cuda_used) return;
    if (from->departure == DEPARTURE_HASTY && report->checks & CHECK_LEAK)
        report_add_gap(
            report,
            xformat("%s ended by _exit or exec, so its leaks were not looked for", NAME_IN(from)),
            NULL);
    if (from->departure || from->pid == ending->pid || ending->timed_out || ending->stopped ||
        ending->failed_fast || ending->quit)
        return;
    if (!journal_is_alive(from)) {
        add_death(report, xformat("%s crashed or was killed", NAME_IN(from)));
        if (from->stop == SIGTERM)
            VEC_PUSH(&VEC_LAST(&report->findings).helps,
                     "if the program ends its workers so, let them exit instead. In Python, call a "
                     "pool's close() and join() before its `with` block ends.");
    } else if (!ending->survivor)
        report_add_gap(report,
                       xformat("%s was still running when the program ended", NAME_IN(from)), NULL);
}

static void add_program_ending(const Options *options, const Ending *ending, Report *report) {
    int number = WIFSIGNALED(ending->wait_status) ? WTERMSIG(ending->wait_status) : 0;
    if (ending->survivor)
        report_add_gap(report,
                       xformat("%s outlives the program, and any use of CUDA that it makes from "
                               "now on is not checked",
                               ending->survivor),
                       "let the program wait for the processes that it starts, or stop them. Start "
                       "a daemon before warpgrind.");
    if (ending->quit) {
        report_add_gap(report, "the debugger stopped the program before its end", NULL);
        return;
    }
    if (ending->failed_fast) {
        report_add_gap(report, "the program was stopped at its first error by --fail-fast", NULL);
        return;
    }
    if (ending->timed_out) {
        report_add_gap(report,
                       xformat("the program was stopped after %g s by --timeout", options->timeout),
                       NULL);
        return;
    }
    if (number)
        add_death(report,
                  xformat("the program was ended by signal %d (%s)", number, strsignal(number)));
    else if (ending->stopped || ending->interrupted)
        add_death(report, "the program was interrupted");
    if (options->banner && ending->wait_status && !options->ignore_exit_status)
        report_remark(report, number ? "Error: process didn't terminate successfully"
                                     : "Target application returned an error");
}

void ending_report(const Options *options, const char *program, const Journals *journals,
                   Report *report, Ending *ending) {
    u32 processes = report->processes, posted = journals->board->posted;
    size_t findings = report->findings.count;
    JournalList all = journals_read(journals);
    TestNames names = test_names_begin(journals);
    const Journal *own = NULL;
    VEC_EACH (one, &all) {
        if (!*one) {
            report_add_gap(
                report,
                xformat("the findings of a process are missing from %s", temporary_folder()),
                "if the program empties that folder, set TMPDIR to another.");
            continue;
        }
        size_t first = report->findings.count;
        report_add_journal(report, *one);
        add_open_work(report, *one, ending->timed_out);
        if (ending->timed_out && !stopped_a_launch(report, findings)) remark_on_host(report, *one);
        add_lost_findings(report, *one);
        add_departure(report, *one, ending);
        test_names_attach(&names, *one, report, first);
        if ((*one)->pid == ending->pid) own = *one;
        ending->float_atomics |= (*one)->float_atomics;
    }
    test_names_end(&names, report);
    if (options->settings.coverage) coverage_files_read(journals, report);
    if (options->settings.coverage && options->settings.blocks)
        report_remark(report, "the coverage is that of the blocks that --blocks chose");
    for (u32 i = 0; i < MIN(posted, COUNT_OF(journals->board->notices)); i++)
        add_notice(report, &journals->board->notices[i]);
    if (report->processes == processes && report->findings.count == findings &&
        !options->cuda_optional && !report->of_tests)
        report_add_gap(report, xformat("%s never used CUDA", options->command[0]),
                       address_limit_help() ?: program_explain_silence(program));
    findings = report->findings.count;
    add_program_ending(options, ending, report);
    if (own) test_names_attach_last(&names, own, report, findings);
    report->program =
        source_shown_path(ends_with(options->command[0], ".cu") ? options->command[0] : program);
    if (!report->status) report->status = exit_status_of(ending->wait_status);
}

void report_as_chosen(const Options *options, Report *report) {
    if (!options->check_frameworks) frameworks_excuse(report);
    report_merge(report);
    suppressions_apply(&options->accepted, report);
    fixes_join(report);
    VEC_EACH (finding, &report->findings)
        if (options->warnings_as_errors && finding->severity == SEVERITY_WARNING)
            finding->severity = SEVERITY_ERROR;
}

Report report_so_far(const Options *options, const Journals *journals) {
    Report report = {.checks = options->settings.checks};
    JournalList all = journals_read(journals);
    VEC_EACH (one, &all)
        if (*one) report_add_journal(&report, *one);
    report_as_chosen(options, &report);
    return report;
}
