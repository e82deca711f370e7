// Tells the checks in check/sync where the lanes are. A block with such a fault reports no races.
#pragma once
#include "check/sync/census.h"
#include "engine/cpu/state.h"

// Two groups completed one whole-block barrier from different instructions.
void report_divergent_barrier(const Warp *warp, const Group *group, const Warp *other_warp,
                              const Group *other);
// These lanes run a collective with a mask that leaves them out.
void report_omitted_lanes(Warp *warp, const Insn *insn, u32 lanes, u32 mask);
// These lanes wait at a collective for others of the mask, which wait elsewhere.
void report_absent_lanes(Warp *warp, const Group *group, u32 lanes, u32 mask);

void census_add_cluster(Census *census, const Run *run, const Cluster *cluster);
