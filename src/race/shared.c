// Empties the shadow at barriers, and replays the log.
#include "race/shared.h"

#include <string.h>

void shared_races_init(SharedRaces *races, u32 bytes) {
    *races = (SharedRaces){.line_count = bytes / LINE_BYTES + 1};
    races->shadow.lines = xalloc_aligned(races->line_count * RACE_BYTES_PER_LINE);
    races->shadow.spills = &races->spills;
    races->log = xrealloc(NULL, SHARED_LOG_ENTRIES * sizeof(Logged));
    races->offsets = xrealloc(NULL, SHARED_LOG_ENTRIES * sizeof(*races->offsets));
}

void shared_races_free(SharedRaces *races) {
    spills_free(&races->spills);
    free(races->shadow.lines);
    free(races->log);
    free(races->offsets);
}

static void forget(SharedRaces *races, bool exact) {
    if (!(races->shadow.stamp += 2)) {
        memset(races->shadow.lines, 0, races->line_count * RACE_BYTES_PER_LINE);
        races->shadow.stamp = 2;
    }
    spills_reset(&races->spills);
    races->read = races->updated = races->logged = 0;
    races->exact = exact ? UINT64_MAX : 0;
}

void shared_races_begin(SharedRaces *races, bool lasting, bool plain) {
    races->lasting = lasting;
    forget(races, lasting || plain);
}

void shared_races_barrier(SharedRaces *races, bool plain) {
    if (!races->lasting) forget(races, plain);
}

static void replay(SharedRaces *races, u32 group) {
    for (u32 i = 0; i < races->logged; i++) {
        const Logged *logged = &races->log[i];
        if (logged->group != group) continue;
        u32 *offsets = races->offsets[i];
        if (logged->shape != SHAPE_ANY) {
            u32 step = logged->shape == SHAPE_LINEAR ? logged->size : 0;
            u32 start = logged->first_offset - lowest_bit(logged->lanes) * step;
            for (u32 lane = 0; lane < 32; lane++) offsets[lane] = start + lane * step;
        }
        RaceAccess access = {.actor = logged->actor,
                             .site = logged->site,
                             .flags = logged->flags,
                             .lanes = logged->lanes,
                             .size = logged->size,
                             .shape = logged->shape,
                             .base = logged->base,
                             .offsets = offsets};
        race_record(&races->shadow, &access, logged->time);
    }
}

void shared_races_check(SharedRaces *races, u32 group, RaceAccess *access) {
    u64 bit = UINT64_C(1) << group;
    if ((races->read | races->updated) & ~races->exact & bit) replay(races, group);
    races->exact |= bit;
    race_check(&races->shadow, access);
}
