// The launcher: prepares the program, runs it with warpgrind's library, and writes the reports.
#include "tool/cli/debug.h"
#include "tool/cli/explore.h"
#include "tool/cli/gpu.h"
#include "tool/cli/output.h"
#include "tool/cli/replay.h"
#include "tool/cli/reproducer.h"
#include "tool/cli/run.h"
#include "tool/report/words.h"

static bool read_inputs(Options *options, Report *report, Error *error) {
    if (options->replay && !replay_prepare(options, report, error)) return false;
    VEC_EACH (path, &options->suppressions)
        if (!suppressions_read(&options->accepted, *path, error)) return false;
    for (char **path = options->command; options->merge && *path; path++)
        if (!json_read(report, *path, error)) return false;
    if (options->merge && options->settings.coverage && !report->coverage.measured)
        return error_set(error, "these reports hold no coverage; give --coverage to each run too");
    // One report alone is only converted. Its mark would serve just to tell it from a shard.
    if (report->merged == 1 && !options->json_name_is_apart) report->merged = 0;
    return true;
}

static bool check(Options *options, Report *report, Ending *ending, Error *error) {
    report->checks = options->settings.checks;
    if (options->settings.debugging) return debug_checked(options, report, ending, error);
    if (options_need_gpu(options) && !gpu_prepare(&options->settings, error)) return false;
    const char *program = run_prepare(options, error);
    if (!program) return false;
    if (options->explore) return explore(options, program, report, ending, error);
    return run_checked(options, program, (Streams){-1, -1, -1}, report, ending, error);
}

static void conclude(const Options *options, Report *report) {
    bool any_ran = report->launches[OUTCOME_CHECKED] || report->launches[OUTCOME_ABANDONED];
    if (report->launches[OUTCOME_FILTERED] && !any_ran)
        report_add_gap(report, "every launch was filtered out",
                       "kernel filters are matched against mangled names, and skip and count apply "
                       "to the launches that pass them.");
    else if (report->launches[OUTCOME_CLOSED] && !any_ran &&
             !report->launches[OUTCOME_BY_ARGUMENTS])
        report_add_gap(
            report, "no kernel had PTX for this GPU",
            "build your kernels with -lineinfo, or with PTX for this GPU or an older one.");
    else if (report->launches[OUTCOME_ON_HOST] && !any_ran && !report->of_tests)
        report_add_gap(report,
                       "no kernel was checked: the program ran only PyTorch's own operators",
                       "those are computed on the host. warpgrind checks kernels from Triton, "
                       "torch.compile and extensions.");
    report_as_chosen(options, report);
    if (!options->banner && report->processes)
        suppressions_report_unused(&options->accepted, report);
    // A refused launch does not run on a GPU either, so a suppression can accept it.
    u64 failed = report->launches[OUTCOME_ABANDONED] +
                 (report->suppressed ? 0 : report->launches[OUTCOME_REFUSED]);
    if (failed && report_verdict(report) == VERDICT_CLEAN)
        report_add_gap(report, xformat("%s did not run to the end", counted(failed, "launch")),
                       "the finding that says why is not shown. Run again with every check on, "
                       "and with no suppressions or kernel filters.");
}

static int status_of(const Options *options, const Report *report, int own) {
    bool errors = report_verdict(report) == VERDICT_ERRORS;
    // Compute Sanitizer prefers the program's own failure to its --error-exitcode.
    if (errors && options->error_status && !(options->banner && own))
        return (int)options->error_status;
    // A crash leaves the check incomplete, but the program's own status says more.
    VEC_EACH (finding, &report->findings)
        if (finding->kind == FINDING_INCOMPLETE && !(own && gap_is_death(finding)))
            return EXIT_INCOMPLETE;
    return report->launches[OUTCOME_UNCHECKED] ? EXIT_INCOMPLETE : own;
}

static bool answered_question(const Options *options) {
    if (options->help)
        options_write_help(stdout, options);
    else if (options->version)
        puts("warpgrind " WARPGRIND_VERSION);
    else if (options->list_options)
        options_write_list(stdout);
    return options->help || options->version || options->list_options;
}

int main(int argc, char **argv) {
    if (argc < 1) return EXIT_INCOMPLETE;
    bool mute = standard_streams_occupy();
    Options options;
    Error error, later;
    bool good = options_parse(&options, argv, &error);
    if (good && answered_question(&options)) return 0;

    Report report = {0};
    Output output;
    Ending ending = {0};
    good = good && read_inputs(&options, &report, &error);
    good &= output_open(&output, &options, good ? &error : &later);
    signals_hold();
    good = good && (options.merge || check(&options, &report, &ending, &error));
    if (!good) {
        report = (Report){.checks = report.checks, .refused = true};
        report_add_gap(&report, error.text, NULL);
    }
    if (mute && output.log.stream == stderr)
        report_remark(&report,
                      "standard error was closed, so the text of this report was not shown");
    conclude(&options, &report);
    bool saved =
        report.refused || reproducer_save(&options, &output.files[FORMAT_REPRODUCER], &report);
    int status = status_of(&options, &report, exit_status_of(ending.wait_status));
    return (output_write(&output, &options, &report) && saved) || status ? status : EXIT_INCOMPLETE;
}
