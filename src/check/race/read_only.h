// Judges the read-only path (ld.global.nc, which __restrict__ and __ldg give) on data that the
// launch writes. Its cache does not see stores, so no barrier or fence helps. Private to this
// layer.
#pragma once
#include "check/race/entry.h"

// One of the two entries is a read by that path, and the other a write. The lanes touch the same
// bytes, and something orders them; if nothing does, that is a race.
void read_only_report(const Piece *piece, u32 lane, const Entry *past, u32 past_lane);

// Whether this host thread has already reported the pair's two sites.
bool read_only_is_reported(const Piece *piece, const Entry *past);
