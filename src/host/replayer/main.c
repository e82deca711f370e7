// warpgrind-replay, which only the launcher starts:
//
//     warpgrind-replay run FILE MIB      in the place of a program, with so much memory
//     warpgrind-replay compare FILE MIB  likewise, and prints the results for --explore
//     warpgrind-replay shrink DRAFT OUT SECONDS     makes a reproducer, and prints remarks on it
//     warpgrind-replay anonymize DRAFT OUT SECONDS  likewise
#include "base/settings.h"
#include "base/source_file.h"
#include "base/text.h"
#include "device/device.h"
#include "engine/replay/replay.h"
#include "engine/replay/shrink.h"
#include "finding/journal.h"
#include "finding/kind.h"
#include "host/replayer/confine.h"

#include <inttypes.h>

enum { LONG_REPLAY_SECONDS = 10 };

static void report_gap(const char *what, const char *why) {
    finding_send(finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR, "%s: %s", what, why),
                 hash_mix(FINDING_INCOMPLETE, hash_text(what)), 1);
}

// A replay has only a part of a launch, so its silence shows nothing about the kernel.
static void report_if_silent(const Reproducer *saved) {
    const Settings *chosen = settings();
    FindingKind kind = kind_named(saved->findings.items->kind);
    if (!(chosen->checks & finding_kinds[kind].check) || !journal()->launches[OUTCOME_CHECKED] ||
        finding_total(UINT64_MAX))
        return;
    bool as_saved =
        chosen->seeded == saved->run.seeded && chosen->seed == saved->run.seed && !chosen->device;
    report_gap(xformat("the saved %s finding did not show", finding_kinds[kind].name),
               as_saved ? "the file holds only what that needed, in the warpgrind that saved it"
                        : "the file holds only what that needed, with its own seed and card");
}

static int run(const char *path, u32 memory_mib, bool prints_results) {
    Reproducer saved;
    Error error;
    source_files_distrust(NULL);
    if (reproducer_load(&saved, REPRODUCER_STORED, path, &error) && confine(memory_mib, &error) &&
        replay_run(&saved, &error)) {
        if (prints_results)
            replay_print_results(&saved, stdout);
        else
            report_if_silent(&saved);
    } else {
        report_gap("the launch cannot be replayed", error.text);
    }
    devices_finish();
    return EXIT_SUCCESS;
}

static bool write_file(const char *path, const ShrinkResult *result, Error *error) {
    FILE *file = fopen(path, "we");
    bool whole = file && fwrite(result->text, 1, result->size, file) == result->size;
    return (file && !fclose(file) && whole) || error_set(error, "cannot write %s: %m", path);
}

static int make(const char *draft_path, const char *path, ShrinkOptions options) {
    Reproducer draft;
    ShrinkResult result;
    Error error;
    if (!reproducer_load(&draft, REPRODUCER_DRAFT, draft_path, &error) ||
        !shrink(&draft, options, &result, &error) || !write_file(path, &result, &error)) {
        puts(error.text);
        return EXIT_FAILURE;
    }
    if (result.ran_out_of_time)
        puts("the time for shrinking ran out, so it may hold more than the fault needs; "
             "--shrink-time gives more");
    if (result.replay_seconds > LONG_REPLAY_SECONDS)
        printf("its replay takes %.0f seconds here, so a slower machine may need --timeout\n",
               result.replay_seconds);
    if (result.further_findings)
        puts("its replay has further findings, which may come of running without the rest of the "
             "program");
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc == 4 && (same_text(argv[1], "run") || same_text(argv[1], "compare")))
        return run(argv[2], (u32)strtoul(argv[3], NULL, 10), same_text(argv[1], "compare"));
    if (argc == 5 && (same_text(argv[1], "shrink") || same_text(argv[1], "anonymize")))
        return make(argv[2], argv[3],
                    (ShrinkOptions){strtod(argv[4], NULL), same_text(argv[1], "anonymize")});
    fputs("warpgrind-replay is started by warpgrind --replay FILE\n", stderr);
    return EXIT_INCOMPLETE;
}
