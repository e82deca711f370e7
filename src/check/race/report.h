// Findings about races inside a launch. Private to this layer.
#pragma once
#include "check/race/entry.h"

// Mildest first.
typedef enum RaceVerdict {
    VERDICT_NONE,
    VERDICT_SAME_VALUE,
    VERDICT_VOLATILE_EXCHANGE,
    VERDICT_SHUFFLE_BETWEEN,
    VERDICT_NO_ACQUIRE,
    VERDICT_NO_PROXY_FENCE,
    VERDICT_NARROW_SCOPE,
    VERDICT_UNORDERED,
    VERDICT_LOST_UPDATE,
} RaceVerdict;

typedef struct Race {
    RaceVerdict verdict;
    const Piece *piece;
    const Entry *past;
    u32 lane, past_lane;
} Race;

void race_report(const Race *race, u64 count);
// Counts more races between two sites, if this host thread has reported them as VERDICT_UNORDERED
// in this launch, and between threads as far apart. Otherwise it returns false.
bool race_count_again(const Piece *piece, u32 past_warp, u32 past_site, u64 count);
// The line has forgotten accesses that this one might race with.
void race_report_lost(const Piece *piece);
