#include "tool/cli/replay.h"

#include "base/source_file.h"
#include "tool/cli/paths.h"
#include "tool/report/words.h"

#include <sys/stat.h>

enum { REPLAY_SECONDS = 60, REPLAY_MIB = 4096 };

const char *replay_program(Error *error) {
    static const char place[] = "../lib/warpgrind/warpgrind-replay";
    const char *program = path_beside_launcher(place);
    if (!program)
        error_set(error, "this installation is incomplete: %s/%s is missing",
                  path_beside_launcher("."), place);
    return program;
}

const char *replay_extent(const Reproducer *saved) {
    u64 all = reproducer_grid_clusters(saved) * reproducer_cluster_size(saved);
    const char *kernel = short_name(saved->launch.kernel);
    return saved->clusters.count ? xformat("%s of the %s of %s", grouped(reproducer_blocks(saved)),
                                           counted(all, "block"), kernel)
                                 : xformat("a launch of %s", kernel);
}

// It was shrunk on one thread, where each run is like the last.
static void take_settings(Options *options, const SavedRun *run) {
    Settings *chosen = &options->settings;
    if (!options->checks_given) chosen->checks = (u32)run->checks;
    chosen->checks &= ~CHECK_LEAK; // the program might have freed it all
    if (!chosen->seeded) chosen->seeded = run->seeded, chosen->seed = run->seed;
    if (!options->threads_given) chosen->threads = 1;
    if (!options->timeout_given && !chosen->debugging)
        options->timeout = run->stop_ms ? 1 + (double)run->stop_ms / 100 : REPLAY_SECONDS;
}

bool replay_prepare(Options *options, Report *report, Error *error) {
    static char *command[5];
    struct stat folder;
    Reproducer saved;
    source_files_distrust(options->sources);
    if (options->sources && (stat(options->sources, &folder) || !S_ISDIR(folder.st_mode)))
        return error_set(error, "--sources needs a folder, and %s is none", options->sources);
    if (!(command[0] = (char *)replay_program(error))) return false;
    command[1] = options->explore ? "compare" : "run";
    command[2] = (char *)options->replay;
    command[3] = xformat("%u", options->replay_mib ?: REPLAY_MIB);
    options->command = command;
    bool good = reproducer_load(&saved, REPRODUCER_STORED, options->replay, error);
    if (good) take_settings(options, &saved.run);
    if (good) report_remark(report, xformat("replayed %s", replay_extent(&saved)));
    reproducer_free(&saved);
    return good;
}
