// A warp has a table for each depth of calls. Nothing is ever cleared: a call begins at instruction
// 0, so whatever is older than that belongs to an earlier call or block.
#include "engine/cpu/debug/passes.h"

#include <string.h>

typedef struct PassTable {
    u32 clock;
    VEC(struct { Slot lanes; }) times; // by instruction
} PassTable;

static Map tables;

static PassTable *table_of(const Warp *warp, u32 depth) {
    static u64 last_key;
    static PassTable *last;
    u64 key = (uintptr_t)warp ^ (u64)depth << 48;
    if (LIKELY(key == last_key)) return last;
    last_key = key;
    if (!(last = map_get(&tables, key))) map_put(&tables, key, last = xalloc(sizeof *last));
    return last;
}

void passes_note(const Warp *warp, u32 instruction) {
    PassTable *table = table_of(warp, warp->context->depth);
    if (UNLIKELY(instruction >= table->times.count)) {
        VEC_RESERVE(&table->times, instruction + 1);
        memset(table->times.items + table->times.count, 0,
               (instruction + 1 - table->times.count) * sizeof(Slot));
        table->times.count = instruction + 1;
    }
    u32 *times = table->times.items[instruction].lanes, now = ++table->clock;
    if (warp->lanes.active == ALL_LANES)
        FOR_ALL_LANES (lane) times[lane] = now;
    else
        FOR_EACH_LANE (lane, warp->lanes.active) times[lane] = now;
}

u32 passes_age(const Warp *warp, u32 depth, u32 lane, u32 instruction) {
    const PassTable *table = table_of(warp, depth);
    if (instruction >= table->times.count) return NEVER_PASSED;
    u32 age = table->clock - table->times.items[instruction].lanes[lane];
    return age <= table->clock - table->times.items[0].lanes[lane] ? age : NEVER_PASSED;
}
