// Findings about barriers, lane masks and launches that cannot end.
#pragma once
#include "engine/cpu/state.h"

// Two groups completed one whole-block barrier from different instructions.
void sync_report_divergence(const Warp *warp, const Group *group, const Warp *other_warp,
                            const Group *other);
// These lanes run a collective with a mask that leaves them out.
void sync_report_omitted(Warp *warp, const Insn *insn, u32 lanes, u32 mask);
// These lanes wait at a collective for others of the mask, which wait elsewhere.
void sync_report_absent(Warp *warp, const Group *group, u32 lanes, u32 mask);

// Where the threads of the clusters that are given up are. Thread-safe.
void census_add(const Run *run, const Cluster *cluster);

typedef enum Hang { HANG_NONE, HANG_DEADLOCK, HANG_STOPPED } Hang;
// Reports the census and empties it. `unstarted` blocks never ran.
void census_report(const Run *run, Hang hang, u64 unstarted);
