#include "engine/gpu/batch/maps.h"

#include "check/streams/extents.h"

#include <string.h>

enum { PART_BYTES = 16 << 20 };   // of a map, which the host holds at once
enum { MIXED_BYTES = 256 << 10 }; // of an allocation, whose marks are uploaded at once

// Gives each four of 32 bits a byte of their own.
static u64 spread(u64 bits) {
    bits = (bits | bits << 16) & UINT64_C(0x0000ffff0000ffff);
    bits = (bits | bits << 8) & UINT64_C(0x00ff00ff00ff00ff);
    return (bits | bits << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
}

// The part starts at a line. The driver has taken its copy of pageable memory by the time that it
// returns.
static Status upload_part(u64 map, const Allocation *allocation, Range part, GpuStream *stream) {
    static u64 marks[MIXED_BYTES / MAP_RATIO / sizeof(u64)];
    u64 *next = marks, bytes[2];
    for (u64 line = part.begin / LINE_BYTES; line * LINE_BYTES < part.end; line++) {
        defined_in_line(allocation, line, bytes);
        for (u32 i = 0; i < 4; i++) *next++ = spread((u32)(bytes[i / 2] >> i % 2 * 32));
    }
    return nvidia.cuMemcpyHtoDAsync_v2(map + part.begin / MAP_RATIO, marks,
                                       map_bytes(part.end - part.begin), stream);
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

// A bit for each of the bytes from `begin`, which starts a line, and zeros to the end of the last.
static u64 *read_touched(u64 map, u64 begin, u64 size) {
    u64 *bits = xalloc(map_bytes(align_up(size, LINE_BYTES)));
    gpu_memory_copy((uintptr_t)bits, map + begin / MAP_RATIO, map_bytes(size));
    for (u64 word = 0; word * 64 < align_up(size, LINE_BYTES); word++)
        bits[word] = touched_bits((u8 *)bits + 16 * word);
    return bits;
}

// Reads the map only around the bytes that are unwritten.
void map_define_touched(u64 map, Range hull, Allocation *allocation) {
    enum { LEAST_BYTES = 1 << 20 };
    for (Range gap; !range_is_empty(gap = defined_next_gap(allocation, hull.begin, hull.end));) {
        u64 begin = gap.begin / LINE_BYTES * LINE_BYTES;
        u64 wanted = MIN(MAX(gap.end - begin, (u64)LEAST_BYTES), (u64)PART_BYTES);
        u64 size = MIN(wanted, hull.end - begin), *bits = read_touched(map, begin, size);
        for (u64 line = 0; line * LINE_BYTES < size; line++)
            defined_set_in_line(allocation, begin / LINE_BYTES + line, bits + 2 * line);
        free(bits);
        hull.begin = begin + size;
    }
}

void map_each_run(u64 map, Range hull, void (*visit)(Range run, void *context), void *context) {
    for (u64 begin = hull.begin / LINE_BYTES * LINE_BYTES, size; begin < hull.end; begin += size) {
        size = MIN((u64)PART_BYTES * MAP_RATIO, hull.end - begin);
        u64 *bits = read_touched(map, begin, size);
        for (u64 at = 0, end; (at = bits_find(bits, at, size, true)) < size; at = end) {
            end = bits_find(bits, at, size, false);
            visit((Range){begin + at, begin + end}, context);
        }
        free(bits);
    }
}
