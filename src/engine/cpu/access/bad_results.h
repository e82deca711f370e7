// Gives bad results (check/numeric/result.h) their origins, and keeps that of a NaN or an infinity
// for as long as the value stays one. Moves and memory carry origins as they carry any taint.
#pragma once
#include "engine/cpu/access/lane_value.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/operations/arith/formula.h"

// Fills in who computed it, and where. 0 if it is not to be followed.
Origin bad_result_origin(const Warp *warp, const Place *place, u32 lane, BadResult result);

// After an operation has run, with its sources' taints not yet replaced. `values` are the sources
// as they were, and `results` has the taint that each result gets so far. The lanes of `spared` are
// left as they are.
void bad_results_judge(const Warp *warp, const Insn *insn, const Formula *formula,
                       const Slot *values, u32 spared, Taint *results);

// For older cards, CUDA's headers convert to bfloat16 with integers, and select a constant in place
// of a NaN. After such a selection, this gives the constant the NaN's mark.
void bad_results_keep_bfloat(const Warp *warp, const Insn *insn, const Slot *values, Taint *result);

// Drops the marks of a NaN or an infinity that the value does not bear out.
void bad_results_verify(LaneValue *value, u32 words);
// Marks what an atomic operation leaves in memory.
void bad_results_combine(const Warp *warp, const Site *site, u32 lane, const LaneValue *old,
                         const LaneValue *operand, LaneValue *next);
// Whether it is such a selection, which only the general path can follow.
bool bad_results_select_bfloat_nan(const Warp *warp, const Insn *insn);
