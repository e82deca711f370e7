#include "check/access/region.h"

#include "check/access/pieces.h"
#include "check/words.h"

u64 region_span(const Region *region) {
    unsigned __int128 span = (unsigned __int128)(region->depth - 1) * region->where.slice_pitch;
    span += (unsigned __int128)(region->height - 1) * region->where.row_pitch + region->width;
    return (u64)MIN(span, (unsigned __int128)UINT64_MAX);
}

void region_help_with_size(Finding *finding, const Region *region, u64 size, u64 room) {
    u64 span = region_span(region), ratio = room && span % room == 0 ? span / room : 0;
    if (region_rows(region) > 1 && !region->is_operand) {
        finding_help(finding,
                     "check the pitch and the number of rows. Width and pitch are in bytes");
    } else if (span > INT64_MAX) {
        finding_string(finding, "cause", "negative-size");
        finding_help(finding,
                     "the size is %" PRId64 " taken as unsigned: an int overflowed, or a "
                     "difference is the wrong way round",
                     (i64)span);
    } else if (ratio == 2 && region->is_operand) {
        finding_help(finding,
                     "the call takes %s to be twice the size of its buffer. Check the type and the "
                     "length that it is told",
                     region->name);
    } else if (ratio == 2 || ratio == 4 || ratio == 8 || ratio == 16) {
        finding_string(finding, "cause", "scaled-size");
        finding_help(finding,
                     "the size is exactly %" PRIu64 " times that of the buffer. Either "
                     "the buffer was allocated with a count of elements where bytes were "
                     "meant, or this size was multiplied by sizeof twice",
                     ratio);
    } else if (span == size) {
        finding_help(finding, "the size is that of the whole buffer, but the pointer is not at its "
                              "start. Subtract the offset");
    } else if (region->is_operand) {
        finding_help(finding,
                     "the call works out the extent of %s from the dimensions, strides and type "
                     "that it is told. Compare those with the allocation",
                     region->name);
    } else {
        finding_help(finding, "sizes are in bytes, and adding to a pointer counts in elements. "
                              "Compare this call with the allocation");
    }
}

static Finding *describe_bounds(const Region *region, Occasion occasion) {
    const Allocation *allocation = region->allocation;
    i64 offset = (i64)(region->where.address - allocation->base);
    u64 span = region_span(region),
        room = offset < 0 ? 0 : allocation->size - MIN((u64)offset, allocation->size);
    Phrase object = words_sized(allocation->size, 0, words_memory_kind(allocation->kind));
    if (allocation->name)
        object = phrase("%s, %s", words_symbol(allocation->name).text, object.text);
    Finding *finding =
        finding_new(FINDING_OUT_OF_BOUNDS, SEVERITY_ERROR, "%s %s %s, %s of %s", occasion.call,
                    words_verb(region->touch), words_count(span, "byte").text,
                    offset < 0 ? "before the start" : "past the end", object.text);
    Phrase label =
        offset < 0
            ? phrase("%s starts %s before it", region->name, words_count(-(u64)offset, "byte").text)
            : phrase("%s starts at byte %s and has room for %s", region->name,
                     words_number((u64)offset).text, words_count(room, "byte").text);
    finding_at_occasion(finding, words_role(region->touch), occasion, label.text);
    finding_at_allocation(finding, allocation);
    region_help_with_size(finding, region, allocation->size, room);
    finding_string(finding, "space", "global");
    finding_string(finding, "access", words_role(region->touch));
    finding_number(finding, "access_size", (i64)span);
    finding_number(finding, "object_size", (i64)allocation->size);
    finding_number(finding, "offset", offset);
    return finding;
}

static Finding *describe_freed(const Region *region, Occasion occasion) {
    Finding *finding = finding_new(
        FINDING_USE_AFTER_FREE, SEVERITY_ERROR, "%s %s a %s after it was freed", occasion.call,
        words_verb(region->touch), words_memory_kind(region->allocation->kind));
    finding_at_occasion(finding, words_role(region->touch), occasion,
                        phrase("%s is freed memory", region->name).text);
    finding_at_allocation(finding, region->allocation);
    finding_help(finding, "%s",
                 words_freed_for_graph(region->allocation, occasion.in_graph)
                     ?: "free the buffer after its last use");
    return finding;
}

static Finding *describe_outside(const Region *region, Occasion occasion) {
    u64 address = region->where.address;
    bool host = memory_is_host(address), misplaced = host && region->needs_device;
    const char *what = misplaced ? "is host memory, where device memory is needed"
                       : host    ? "runs past the end of the host's memory there"
                       : address ? "points to no memory at all"
                                 : "is a null pointer";
    Finding *finding =
        finding_new(host && !misplaced ? FINDING_OUT_OF_BOUNDS : FINDING_API_ERROR, SEVERITY_ERROR,
                    "%s fails: %s %s", occasion.call, region->name, what);
    finding_at_occasion(
        finding, "call", occasion,
        phrase("%s at 0x%" PRIx64, words_count(region_span(region), "byte").text, address).text);
    if (misplaced && region->is_operand)
        finding_help(finding, "this call takes %s in device memory: allocate it with cudaMalloc",
                     region->name);
    else if (misplaced)
        finding_help(finding, "a copy takes the destination first, then the source, and its "
                              "direction must match them. Pass the pointer from cudaMalloc itself, "
                              "not its address; a __device__ variable needs the ...Symbol calls");
    else if (!host)
        finding_help(finding, "allocate the memory first, and test that the allocation succeeded");
    return finding;
}

bool region_resolve(Region *region, Occasion occasion) {
    u64 address = region->where.address, span = region_span(region);
    Allocation *allocation = memory_near(address);
    // Beside a registered range lies the program's other memory.
    if (allocation && allocation->kind == MEMORY_REGISTERED && !region->needs_device &&
        address - allocation->base >= allocation->size)
        allocation = NULL;
    Allocation piece;
    if (allocation && memory_holds(allocation, address, span) && !pieces_have_payload(allocation) &&
        !pieces_allow(allocation, address - allocation->base, span)) {
        piece = pieces_nearest(allocation, address - allocation->base);
        allocation = &piece;
    }
    region->allocation = allocation;
    if (allocation
            ? memory_holds(allocation, address, span)
            : !region->needs_device && (span == region->excess ||
                                        memory_range_is_host(address, span - region->excess))) {
        region->data =
            allocation ? allocation->data + (address - allocation->base) : memory_pointer(address);
        return true;
    }
    u64 key = hash_occasion(hash_mix(FINDING_OUT_OF_BOUNDS, (uintptr_t)region->name), occasion);
    if (!finding_repeat(key, 1)) {
        Finding *finding = !allocation        ? describe_outside(region, occasion)
                           : allocation->live ? describe_bounds(region, occasion)
                                              : describe_freed(region, occasion);
        finding_string(finding, "call", occasion.call);
        finding_send(finding, key, 1);
    }
    region->allocation = NULL;
    return false;
}

Extents region_bytes(const Region *region) {
    Extents bytes = {.limit = region->allocation->size};
    for (u64 row = 0; row < region_rows(region); row++) {
        u64 offset = region_offset(region, row);
        extents_add(&bytes, (Range){offset, offset + region->width});
    }
    extents_settle(&bytes);
    return bytes;
}
