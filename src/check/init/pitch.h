// Tells whether a fault in a buffer from cudaMallocPitch comes from ignoring its pitch. The
// functions that explain add the cause and help, and return false if they have nothing to say.
#pragma once
#include "check/init/history.h"
#include "check/streams/extents.h"
#include "code/ptx/ptx.h"

bool pitch_explain_read(Finding *finding, Pitch pitch, const History *history,
                        const FirstRead *read);

// These two are for a download of these bytes, of which some are unwritten.
bool pitch_spoils_download(const Allocation *allocation, const History *history,
                           const Extents *bytes);
void pitch_explain_download(Finding *finding, const Allocation *allocation, const History *history);

// For a kernel's accesses past the end, from `offset` to `farthest`.
bool pitch_explain_overrun(Finding *finding, const Allocation *allocation, const LaunchInfo *launch,
                           const PtxInstruction *access, u32 element_size, u64 offset,
                           u64 farthest);
