#include "device/runtimes.h"

#include <execinfo.h>

enum { NEWEST = 13, MOST_STATIC = 1024, FRAMES_TO_CALLER = 16 };

// The loader adds one at a time, and calls may read them meanwhile.
static struct {
    Range object;
    u32 major;
} statics[MOST_STATIC];
static _Atomic u32 static_count;
static _Atomic u32 shared_major, majors; // the second has a bit for each

void runtimes_add_shared(u32 major) {
    shared_major = major;
    majors |= 1U << major;
}

void runtimes_add_static(Range object, u32 major) {
    majors |= 1U << major;
    if (static_count == MOST_STATIC) return;
    statics[static_count].object = object;
    statics[static_count].major = major;
    static_count++;
}

u32 runtimes_callers_version(void) {
    u32 all = majors;
    if (count_bits(all) <= 1) return all ? lowest_bit(all) : NEWEST;
    void *frames[FRAMES_TO_CALLER];
    int depth = backtrace(frames, FRAMES_TO_CALLER);
    for (int frame = 0; frame < depth; frame++) {
        u64 address = (uintptr_t)frames[frame];
        // The latest comes first, since it may lie where a closed one lay.
        for (u32 i = static_count; i--;)
            if (address >= statics[i].object.begin && address < statics[i].object.end)
                return statics[i].major;
    }
    return shared_major ? shared_major : highest_bit(all);
}
