#include "engine/replay/trial.h"

#include "base/sandbox.h"
#include "base/settings.h"
#include "base/threads.h"
#include "check/access/touched.h"
#include "device/device.h"
#include "engine/replay/replay.h"
#include "finding/journal.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static ReplayTrial *result;

static void *stop_in_time(void *argument) {
    const Reproducer *saved = argument;
    while (!journal()->running) usleep(100);
    for (clock_t end = clock() + (clock_t)saved->run.stop_ms * (CLOCKS_PER_SEC / 1000);
         clock() < end;)
        usleep(1000);
    journal()->stop = SIGKILL;
    return NULL;
}

// It changes only the sandbox's copy of the reproducer.
static void run_inside(void *argument) {
    const TrialRequest *request = argument;
    Reproducer *saved = (Reproducer *)request->saved;
    *settings() = (Settings){.checks = (u32)saved->run.checks,
                             .threads = 1,
                             .seeded = saved->run.seeded,
                             .seed = saved->run.seed};
    if (request->cut) cut_apply(saved, *request->cut);
    // A few blocks touch little of their large buffers.
    if (saved->clusters.count) prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    if (request->notes_touched) touched_watch();
    if (saved->run.stop_ms) thread_start(stop_in_time, saved);
    if (!replay_run(saved, &(Error){0})) return;
    devices_finish();
    const Ranges *touched = touched_ranges();
    result->touched_count = touched->count;
    if (touched->count && touched->count <= MOST_TOUCHED_RANGES)
        memcpy(result->touched, touched->items, touched->count * sizeof(Range));
    Records findings = records_read(journal());
    VEC_EACH (finding, &findings) {
        bool is_gap = finding->kind == FINDING_INCOMPLETE;
        if (is_gap && saved->run.stop_ms) continue; // it says where the threads happened to be
        if (result->count < MOST_SHOWN_FINDINGS)
            result->shown[result->count++] = (ShownFinding){
                likeness_of(finding), !is_gap && finding->severity == SEVERITY_NOTE, is_gap};
    }
}

const ReplayTrial *trial_replay(TrialRequest request) {
    if (!result && !(result = sandbox_open(sizeof *result))) out_of_memory();
    result->count = 0;
    result->seconds = 0;
    double seconds = 0;
    if (!sandbox_run(run_inside, &request, request.seconds, &seconds)) result->count = 0;
    result->seconds = seconds;
    return result;
}
