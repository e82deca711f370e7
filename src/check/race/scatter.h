// The check of an access whose lanes lie apart, one lane at a time.
#pragma once
#include "check/race/table.h"

// Lanes that are closer than this make pieces that are worth an entry each.
enum { WIDE_STRIDE = 32 };

// For looking at the offsets of four lanes at once.
typedef u32 FourWords __attribute__((vector_size(16), aligned(4), may_alias));
static inline u32 any_of_four(FourWords bits) { return bits[0] | bits[1] | bits[2] | bits[3]; }

// Takes the leading lanes of `rest`, for as long as they can race with nothing, and returns the
// others. The piece's entry has the warp, the time, the site and the flags; `imprint` is its
// imprint.
u32 scatter_check(const Shadow *shadow, const Piece *piece, Imprint imprint, u32 rest);

// Enters one lane's access in a line that holds no other thread's to those bytes. The caller holds
// the line's lock. `late` is a late piece of any plain access by the running warp.
void scatter_record(const Shadow *shadow, Line *line, const Piece *late, Imprint imprint, u32 lane,
                    u32 at);

// The whole check of a plain access by one lane, at that byte of the shadow, as full_line_begin is
// for all of them.
Line *lone_lane_begin(const Shadow *shadow, u64 offset, WarpOrder *warp_order, u32 lane, u32 site,
                      u32 flags, u32 size, const Allocation *allocation);
