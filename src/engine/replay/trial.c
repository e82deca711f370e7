#include "engine/replay/trial.h"

#include "base/sandbox.h"
#include "base/settings.h"
#include "check/access/touched.h"
#include "device/device.h"
#include "engine/replay/replay.h"
#include "finding/journal.h"

#include <string.h>
#include <sys/prctl.h>

static ReplayTrial *result;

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
    if (!replay_run(saved, &(Error){0})) return;
    devices_finish();
    const Ranges *touched = touched_ranges();
    result->touched_count = touched->count;
    if (touched->count && touched->count <= MOST_TOUCHED_RANGES)
        memcpy(result->touched, touched->items, touched->count * sizeof(Range));
    Records findings = records_read(journal());
    VEC_EACH (finding, &findings) {
        bool is_gap = finding->kind == FINDING_INCOMPLETE;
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
