// The commonest check, inline: all 32 lanes make a plain access to the words of one line, in order,
// and no thread but each word's own has been there.
#pragma once
#include "check/race/line.h"

#include <assert.h>

ALWAYS_INLINE bool entry_is_own_words(const Entry *entry, const WarpOrder *warp_order,
                                      u32 ignored) {
    return entry->warp == warp_order->number &&
           (entry->flags & ~ignored) == 2 << ENTRY_SIZE_SHIFT && !entry->offset &&
           entry->stride == 4;
}

// Records the access and returns its line, which the caller gives to full_line_end after making
// the access. NULL if it needs race_check instead.
ALWAYS_INLINE Line *full_line_begin(const Shadow *shadow, u64 offset, const WarpOrder *warp_order,
                                    u32 site, u32 flags) {
    bool writes = flags & ACCESS_WRITES;
    Line *line = (Line *)shadow->lines + offset / LINE_BYTES;
    u32 stamp = shadow->locked ? line_lock(line) : line->stamp, written = 0;
    if (stamp == shadow->stamp) {
        written = line->writes;
        if (line_spilled(line) || (written | line->reads) > 1 ||
            (written && (flags & ACCESS_READ_ONLY ||
                         !entry_is_own_words(&line->few[0], warp_order, ACCESS_WRITES))) ||
            (line->reads &&
             !entry_is_own_words(&line->few[1], warp_order, writes ? 0 : ACCESS_READ_ONLY))) {
            __atomic_store_n(&line->stamp, stamp, __ATOMIC_RELEASE);
            return NULL;
        }
    }
    line->writes = written | writes;
    line->reads = !writes;
    line->capacity = INLINE_ENTRIES;
    line->few[!writes] = (Entry){UINT32_MAX,
                                 UINT32_MAX,
                                 warp_order->number,
                                 warp_order->block->clock,
                                 site,
                                 (u16)(2 << ENTRY_SIZE_SHIFT | flags),
                                 0,
                                 4};
    return line;
}

ALWAYS_INLINE void full_line_end(const Shadow *shadow, Line *line) {
    assert(line_is_sound(line));
    __atomic_store_n(&line->stamp, shadow->stamp, __ATOMIC_RELEASE);
}
