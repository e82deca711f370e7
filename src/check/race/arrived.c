#include "check/race/arrived.h"

#include "check/race/line.h"

// A bit for each.
typedef enum ArrivalState { HAS_ARRIVED = 1, WAS_READ = 2 } ArrivalState;

void arrivals_begin(Arrivals *arrivals, size_t line_count) {
    memset(arrivals->lines, 0, line_count);
    arrivals->anyone = (WarpOrder){.number = UINT32_MAX};
}

static bool block_follows_writes(Arrivals *arrivals, const Shadow *shadow, u64 index) {
    Line *line = (Line *)shadow->lines + index;
    if (line->stamp != shadow->stamp) return true;
    if (line_has_table(line) || line_has_slices(line) || (line_spilled(line) && line->lost))
        return false;
    const Entry *writes = line_entries(line);
    for (u32 i = 0; i < line->writes; i++)
        if (!warp_order_follows(&arrivals->anyone, entry_past(&writes[i]), writes[i].lanes))
            return false;
    return true;
}

static u64 line_of(const RaceAccess *access, u32 lane) {
    return (access->base + access->offsets[lane]) / LINE_BYTES;
}

bool arrivals_read(Arrivals *arrivals, const Shadow *shadow, const RaceAccess *access) {
    arrivals->anyone.block = access->order->block;
    FOR_EACH_BIT (lane, access->lanes) {
        u64 line = line_of(access, lane);
        if (!(arrivals->lines[line] & HAS_ARRIVED) && !block_follows_writes(arrivals, shadow, line))
            return false;
        arrivals->lines[line] = HAS_ARRIVED | WAS_READ;
    }
    return true;
}

bool arrivals_write(Arrivals *arrivals, const RaceAccess *access) {
    u32 states = 0;
    FOR_EACH_BIT (lane, access->lanes) {
        u8 *state = &arrivals->lines[line_of(access, lane)];
        states |= *state;
        *state = 0;
    }
    return states & WAS_READ;
}

void arrivals_forget_reads(Arrivals *arrivals, size_t line_count) {
    for (size_t i = 0; i < line_count; i++) arrivals->lines[i] &= HAS_ARRIVED;
}
