#include "check/race/ladder.h"

#include "check/race/scatter.h"

// The line's only entry becomes the first rung, if the new store can be the second.
static bool begin(Line *line, Imprint imprint, u32 at) {
    const Entry *entry = line->few;
    u32 size = imprint_size(imprint);
    if (line_spilled(line) || line->writes != 1 || line->reads || size < 4 || at < size ||
        entry->warp >= imprint_warp(imprint) || entry->lanes != 1U << imprint_lane(imprint) ||
        entry->mask != low_bits(size / 4) << (at - size) / 4)
        return false;
    Imprint first = imprint_of_entry(entry) | imprint_lane(imprint) << IMPRINT_LANE_SHIFT;
    u32 step = (imprint_warp(imprint) - entry->warp) << IMPRINT_WARP_SHIFT;
    if (first + step != imprint) return false;
    line->capacity = IN_LADDER;
    line->ladder = (Ladder){first, step, at - size, 1};
    return true;
}

bool ladder_climb(Line *line, Imprint imprint, u32 at) {
    if (!line_has_ladder(line) && !begin(line, imprint, at)) return false;
    Ladder *ladder = &line->ladder;
    if (imprint != ladder->first + (u64)ladder->count * ladder->step ||
        at != ladder->start + ladder->count * imprint_size(imprint))
        return false;
    ladder->count++;
    return true;
}

void ladder_release(const Shadow *shadow, Line *line, WarpOrder *running) {
    Piece late = {.access = &(RaceAccess){.order = running}, .late = true};
    Ladder ladder = line->ladder;
    u32 lane = imprint_lane(ladder.first);
    Imprint imprint = ladder.first ^ lane << IMPRINT_LANE_SHIFT;
    line_empty(line);
    for (u32 i = 0; i < ladder.count; i++, imprint += ladder.step)
        scatter_record(shadow, line, &late, imprint, lane,
                       ladder.start + i * imprint_size(imprint));
}
