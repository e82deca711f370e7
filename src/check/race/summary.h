// The races of one launch, as far as is needed to look for a fix.
#pragma once
#include "base/vec.h"
#include "check/race/agent.h"
#include "finding/fix.h"

// All the races between two lines, described by the pair of threads that is farthest apart.
typedef struct RaceSummary {
    u64 cause;
    RaceSpread spread;
    Severity severity;
    // Of the two sides, in the order in which they ran.
    const Place *places[2];
    const struct PtxInstruction *instructions[2]; // of plain accesses; else NULL
    AgentKind agents[2];
    u64 clusters[2];
    u64 object; // equal for races in one array
    bool in_shared;
    bool lacks_proxy_fence;
    bool near_flag;      // the later thread's block has read a flag
    bool is_wrong_index; // ordering the threads would only hide the fault
} RaceSummary;

typedef VEC(RaceSummary) RaceSummaries;

// The key of a race's finding. The launcher keeps the one with the widest spread.
static inline u64 race_key(u64 cause, RaceSpread spread) { return hash_mix(cause, spread); }

// Whether they are in one array and have a line in common.
static inline bool races_are_entwined(const RaceSummary *a, const RaceSummary *b) {
    bool meet = false;
    for (u32 i = 0; i < 4; i++)
        meet |= a->places[i / 2]->line == b->places[i % 2]->line &&
                a->places[i / 2]->file == b->places[i % 2]->file;
    return meet && a->object == b->object;
}
