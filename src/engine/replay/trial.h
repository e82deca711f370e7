// Replays a reproducer in a sandbox, and tells what it showed. The calling process must itself
// never have run a launch.
#pragma once
#include "engine/replay/cuts.h"

enum { MOST_SHOWN_FINDINGS = 256, MOST_TOUCHED_RANGES = 1 << 22 };

typedef struct ShownFinding {
    Likeness likeness;
    bool is_note, is_gap;
} ShownFinding;

typedef struct ReplayTrial {
    double seconds; // of processor time, that it took
    u32 count;      // of findings; none if it did not come to its end
    ShownFinding shown[MOST_SHOWN_FINDINGS];
    u64 touched_count; // more than fit if they are not known
    Range touched[MOST_TOUCHED_RANGES];
} ReplayTrial;

typedef struct TrialRequest {
    const Reproducer *saved;
    const Cut *cut; // to try it with, or NULL
    bool notes_touched;
    double seconds; // at most
} TrialRequest;

// The result lasts until the next.
const ReplayTrial *trial_replay(TrialRequest request);
