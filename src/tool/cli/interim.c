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

// NULL while the launch is not known to be long.
static const char *launch_forecast(const Journal *running, double seconds) {
    u64 blocks = running->blocks, done = running->blocks_done;
    if (seconds < SECONDS_TO_MEASURE || !done || done >= blocks) return NULL;
    double left = seconds / (double)done * (double)(blocks - done);
    if (left < LONG_LAUNCH_SECONDS) return NULL;
    return xformat("this launch of %s has %s, and will take about %s more", journal_kernel(running),
                   counted(blocks, "block"), duration_text(left));
}

void interim_advise(Interim *interim, const Options *options, const Journals *journals,
                    double seconds) {
    const Journal *running = interim->advised ? NULL : journals_running(journals);
    if (!running) return;
    u64 launch = journals_launches(journals) + 1;
    if (launch != interim->launch) interim->launch = launch, interim->launch_seen = seconds;
    const char *forecast = launch_forecast(running, seconds - interim->launch_seen);
    if (!forecast && seconds < LONG_RUN_SECONDS) return;
    if (!forecast)
        forecast = xformat("after %s the program is in launch %s, of %s", duration_text(seconds),
                           grouped(launch), journal_kernel(running));
    interim->advised = true;
    progress_line_clear();
    const Settings *chosen = &options->settings;
    fprintf(stderr, "warpgrind: %s. For a quicker answer use a smaller input%s%s, or --timeout\n",
            forecast,
            chosen->blocks || chosen->driver || running->blocks < MANY_BLOCKS
                ? ""
                : ", --blocks=64 to run a sample of each launch",
            chosen->fail_fast ? "" : ", --fail-fast to stop at the first error");
}
