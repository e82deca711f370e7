#include "tool/cli/interim.h"

#include "tool/cli/ending.h"
#include "tool/cli/progress_line.h"
#include "tool/report/words.h"

#include <math.h>

enum {
    MOST_SHOWN = 10,
    SECONDS_TO_MEASURE = 2, // a launch's pace
    LONG_LAUNCH_SECONDS = 15,
    LONG_RUN_SECONDS = 30,
    MANY_BLOCKS = 256,
};

static void tell(Interim *interim, const Record *finding) {
    const char *place = frame_place(finding_lead(finding));
    u64 key = hash_mix(finding->kind, hash_text(place ?: finding->message));
    if (map_get(&interim->shown, key) || interim->shown.count == MOST_SHOWN) return;
    map_put(&interim->shown, key, interim);
    progress_line_clear();
    fprintf(stderr, "warpgrind: found an error%s: %s\n",
            place ? printable(xformat(" at %s", place)) : "", printable(finding->message));
    if (interim->shown.count == 1)
        fputs("warpgrind: the full report follows when the program ends, or at Ctrl-C\n", stderr);
}

void interim_judge(Interim *interim, const Options *options, const Journals *journals, bool tells) {
    VEC(u64) counts = {0};
    u64 grave = 0;
    VEC_EACH (one, &journals->live) {
        VEC_PUSH(&counts, (*one)->grave);
        grave += VEC_LAST(&counts);
    }
    if (grave != interim->grave && interim->shown.count < MOST_SHOWN) {
        Report report = report_so_far(options, journals);
        interim->grave = grave;
        interim->has_error |= report_count(&report, SEVERITY_ERROR) > 0;
        VEC_EACH (finding, &report.findings)
            if (tells && finding->severity == SEVERITY_ERROR && finding->kind != FINDING_INCOMPLETE)
                tell(interim, finding);
    }
    for (size_t i = 0; i < counts.count && !interim->has_error; i++)
        journals->live.items[i]->grave_passed = counts.items[i];
    VEC_FREE(&counts);
}

static const char *duration_text(double seconds) {
    if (seconds < 100) return xformat("%.0f seconds", 5 * round(seconds / 5));
    return seconds < 6000 ? xformat("%.0f minutes", seconds / 60)
                          : xformat("%.0f hours", seconds / 3600);
}

static const char *launch_text(const Journal *running) {
    if (journal_runs_part(running))
        return xformat("the CPU is checking %s of the %s of a launch of %s",
                       grouped(running->blocks), counted(running->grid_blocks, "block"),
                       journal_kernel(running));
    return xformat("this launch of %s has %s", journal_kernel(running),
                   counted(running->blocks, "block"));
}

// NULL while the launch is not known to be long.
static const char *launch_forecast(const Journal *running, double seconds) {
    u64 blocks = running->blocks, done = running->blocks_done;
    if (seconds < SECONDS_TO_MEASURE || !done || done >= blocks) return NULL;
    double left = seconds / (double)done * (double)(blocks - done);
    if (left < LONG_LAUNCH_SECONDS) return NULL;
    return xformat("%s, and will take about %s more", launch_text(running), duration_text(left));
}

// Where only some blocks run, a smaller grid would take just as long.
static const char *ways_to_shorten(const Settings *chosen, const Journal *running, bool is_long) {
    if (is_long && journal_runs_part(running))
        return chosen->blocks > 1 ? "an input that gives each block less work, fewer --blocks"
                                  : "an input that gives each block less work";
    return chosen->blocks || chosen->driver || running->blocks < MANY_BLOCKS
               ? "a smaller input"
               : "a smaller input, --blocks=64 to run a sample of each launch";
}

void interim_advise(Interim *interim, const Options *options, const Journals *journals,
                    double seconds) {
    const Journal *running = interim->advised ? NULL : journals_running(journals);
    if (!running) return;
    u64 launch = journals_launches(journals) + 1;
    if (launch != interim->launch) interim->launch = launch, interim->launch_seen = seconds;
    double in_launch = seconds - interim->launch_seen;
    const char *forecast = launch_forecast(running, in_launch);
    if (!forecast && seconds < LONG_RUN_SECONDS) return;
    const Settings *chosen = &options->settings;
    const char *ways = ways_to_shorten(chosen, running, in_launch >= SECONDS_TO_MEASURE);
    if (!forecast && journal_runs_part(running))
        forecast = xformat("after %s %s", duration_text(seconds), launch_text(running));
    if (!forecast)
        forecast = xformat("after %s the program is in launch %s, of %s", duration_text(seconds),
                           grouped(launch), journal_kernel(running));
    interim->advised = true;
    progress_line_clear();
    fprintf(stderr, "warpgrind: %s. For a quicker answer use %s%s, or --timeout\n", forecast, ways,
            chosen->fail_fast ? "" : ", --fail-fast to stop at the first error");
}
