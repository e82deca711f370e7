#include "engine/gpu/batch/maps.h"

#include <string.h>

enum { PART_BYTES = 16 << 20 };   // of a map, which the host holds at once
enum { MIXED_BYTES = 256 << 10 }; // of an allocation, whose marks are uploaded at once

static void mark_defined(u8 *marks, Range run) {
    for (; run.begin < run.end && run.begin % MAP_RATIO; run.begin++)
        marks[run.begin / MAP_RATIO] |= 1U << run.begin % MAP_RATIO;
    if (run.begin == run.end) return;
    memset(marks + run.begin / MAP_RATIO, MAP_DEFINED, (run.end - run.begin) / MAP_RATIO);
    if (run.end % MAP_RATIO) marks[run.end / MAP_RATIO] |= low_bits(run.end % MAP_RATIO);
}

// The driver has taken its copy of pageable memory by the time that it returns.
static Status upload_part(u64 map, const Allocation *allocation, Range part, GpuStream *stream) {
    u64 bytes = map_bytes(part.end - part.begin);
    u8 *marks = xalloc(bytes);
    for (u64 at = part.begin; at < part.end;) {
        Range gap = defined_next_gap(allocation, at, part.end);
        mark_defined(marks, (Range){at - part.begin, gap.begin - part.begin});
        at = gap.end;
    }
    Status status = nvidia.cuMemcpyHtoDAsync_v2(map + part.begin / MAP_RATIO, marks, bytes, stream);
    free(marks);
    return status;
}

// Long runs of defined bytes are filled on the GPU, and long gaps passed over.
Status map_begin(u64 map, const Allocation *allocation, bool defined, GpuStream *stream) {
    u64 size = allocation->size;
    TRY(nvidia.cuMemsetD8Async(map, 0, map_bytes(size), stream));
    for (u64 at = 0, end; defined && at < size; at = end) {
        Range gap = defined_next_gap(allocation, at, size);
        bool in_gap = gap.begin == at;
        end = (in_gap ? gap.end : gap.begin) / LINE_BYTES * LINE_BYTES;
        if (in_gap && gap.end == size) break;
        if (end - at < MIXED_BYTES) {
            end = MIN(at + MIXED_BYTES, size);
            TRY(upload_part(map, allocation, (Range){at, end}, stream));
        } else if (!in_gap) {
            TRY(nvidia.cuMemsetD8Async(map + at / MAP_RATIO, MAP_DEFINED, (end - at) / MAP_RATIO,
                                       stream));
        }
    }
    return STATUS_OK;
}

// The high bits of sixteen marks, side by side.
static u64 touched_bits(const u8 *marks) {
    u64 halves[2];
    memcpy(halves, marks, sizeof halves);
    for (u64 *bits = halves; bits < halves + 2; bits++) {
        *bits = *bits >> 4 & UINT64_C(0x0f0f0f0f0f0f0f0f);
        *bits = (*bits | *bits >> 4) & UINT64_C(0x00ff00ff00ff00ff);
        *bits = (*bits | *bits >> 8) & UINT64_C(0x0000ffff0000ffff);
        *bits = (u32)(*bits | *bits >> 16);
    }
    return halves[0] | halves[1] << 32;
}

void map_each_run(u64 map, Range hull, void (*visit)(Range run, void *context), void *context) {
    for (u64 begin = hull.begin / 64 * 64, size; begin < hull.end; begin += size) {
        size = MIN((u64)PART_BYTES * MAP_RATIO, hull.end - begin);
        u64 *bits = xalloc(align_up(map_bytes(size), 16));
        gpu_memory_copy((uintptr_t)bits, map + begin / MAP_RATIO, map_bytes(size));
        for (u64 word = 0; word * 64 < size; word++)
            bits[word] = touched_bits((u8 *)bits + 16 * word);
        for (u64 at = 0, end; (at = bits_find(bits, at, size, true)) < size; at = end) {
            end = bits_find(bits, at, size, false);
            visit((Range){begin + at, begin + end}, context);
        }
        free(bits);
    }
}
