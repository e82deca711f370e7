// When the host waits for a copy follows "API synchronization behavior" in the CUDA Runtime API.
#include "check/access/copy.h"

#include "base/settings.h"
#include "check/access/pieces.h"
#include "check/access/region.h"
#include "check/fix/spoiled.h"
#include "check/init/history.h"
#include "check/init/unwritten.h"
#include "check/numeric/report.h"
#include "check/perf/traffic.h"
#include "check/streams/operation.h"
#include "check/words.h"
#include "code/module/arguments.h"
#include "memory/shared.h"
#include "memory/zeroed.h"

#include <string.h>

static bool is_empty(const Transfer *transfer) {
    return !transfer->width || !transfer->height || !transfer->depth;
}

static Region side_of(const Transfer *transfer, Touch touch) {
    bool is_target = touch == TOUCH_WRITE;
    CopyDirection across = is_target ? COPY_HOST_TO_DEVICE : COPY_DEVICE_TO_HOST;
    return (Region){.name = is_target ? "the destination" : "the source",
                    .touch = touch,
                    .where = is_target ? transfer->to : transfer->from,
                    .width = transfer->width,
                    .height = transfer->height,
                    .depth = transfer->depth,
                    .needs_device = transfer->direction == across ||
                                    transfer->direction == COPY_DEVICE_TO_DEVICE,
                    .excess = (is_target ? transfer->to_host : transfer->from_host).excess};
}

void copy_inspect(Transfer *transfer, Occasion occasion) {
    if (is_empty(transfer)) return;
    Region to = side_of(transfer, TOUCH_WRITE), from = side_of(transfer, TOUCH_READ);
    transfer->to_host = host_buffer_inspect(&to, occasion);
    transfer->from_host = host_buffer_inspect(&from, occasion);
}

void copy_keep(Transfer *transfer) {
    host_buffer_keep(&transfer->to_host, transfer->to.address);
    host_buffer_keep(&transfer->from_host, transfer->from.address);
}

void copy_take_as_written(Allocation *allocation) {
    defined_set(allocation, 0, allocation->size);
    defined_refresh(allocation);
}

// What should have been written there will be missed, and that is no new fault. A kernel that reads
// it gets a substitute, of which a GPU knows nothing.
static void excuse(u64 address) {
    Allocation *allocation = memory_near(address);
    if (!allocation || !memory_holds(allocation, address, 0)) return;
    allocation->excused = true;
    history_excuse(allocation);
    if (!memory_holds_bytes()) copy_take_as_written(allocation);
}

void copy_excuse_launch(const void *params, size_t size) {
    for (u64 i = 0; i < argument_word_count(size); i++) {
        ArgumentWord word = argument_word(params, i);
        const Allocation *allocation = word.allocation;
        excuse(word.value);
        if (!allocation || !allocation->live || !settings()->perf) continue;
        Extents whole = {.limit = allocation->size};
        extents_add(&whole, (Range){0, allocation->size});
        traffic_read(allocation, &whole);
        extents_free(&whole);
    }
}

static void excuse_if_untouched(Allocation *allocation, void *context) {
    (void)context;
    History history = history_of(allocation);
    if (!history.fills && !history.store) excuse(allocation->base);
}

void copy_excuse_untouched(void) { memory_each(excuse_if_untouched, NULL); }

static void record(Footprint *footprint, const Region *region) {
    for (u64 row = 0; footprint && region->allocation && row < region_rows(region); row++) {
        u64 offset = region_offset(region, row);
        footprint_add(footprint, 0, region->allocation, offset, offset + region->width,
                      region->touch, NULL);
    }
}

static void note_fill(const Region *to, Occasion occasion) {
    u64 end = region_offset(to, region_rows(to) - 1) + to->width;
    bool is_header =
        pieces_have_payload(to->allocation) && !pieces_allow(to->allocation, end - 1, 1);
    if (!is_header) history_fill(to->allocation, occasion, (Range){region_offset(to, 0), end});
    defined_refresh(to->allocation);
}

// A debugger may ask about any copy.
static void define(const Region *to, Occasion occasion) {
    if (!to->allocation || (to->allocation->all_defined && !settings()->debugging)) return;
    for (u64 row = 0; row < region_rows(to); row++)
        defined_set(to->allocation, region_offset(to, row), to->width);
    note_fill(to, occasion);
}

// Where the bytes that it has been given are partial, or were.
static void carry_partial(const Region *to, bool partial) {
    if (!to->allocation) return;
    if (partial)
        defined_set_partial(to->allocation);
    else if (to->width * region_rows(to) >= to->allocation->size)
        to->allocation->partial = false;
}

static bool is_spoiled(const Region *region) {
    return region->allocation && region->allocation->raced_in;
}

// It has been given values that owe nothing to a race.
static void replace_race_results(const Region *to) {
    for (u64 row = 0; is_spoiled(to) && row < region_rows(to); row++) {
        u64 offset = region_offset(to, row);
        spoiled_refill(to->allocation, (Range){offset, offset + to->width});
    }
}

static bool rows_overlap(const Region *to, const Region *from) {
    if (!to->allocation || to->allocation != from->allocation) return false;
    Extents written = region_bytes(to), read = region_bytes(from);
    bool overlap = !range_is_empty(extents_first_common(&written, &read));
    extents_free(&written);
    extents_free(&read);
    return overlap;
}

static void report_overlap(const Region *to, Occasion occasion) {
    u64 key = hash_occasion(FINDING_API_ERROR, occasion);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_API_ERROR, SEVERITY_ERROR,
                                   "the source and destination of %s overlap", occasion.call);
    finding_at_occasion(finding, "call", occasion, "the result is undefined");
    finding_at_allocation(finding, to->allocation);
    finding_help(finding, "copy through a second buffer");
    finding_send(finding, key, 1);
}

// On a GPU, a closed kernel may have written them.
static void refresh_if_unwritten(Allocation *allocation, const Extents *bytes) {
    if (!range_is_empty(defined_next_gap(allocation, bytes->hull.begin, bytes->hull.end)))
        memory_refresh(allocation);
}

// Pinned memory stands in for the host's own, where copying unwritten bytes is no fault.
static void carry_definedness(const Region *to, const Region *from, Occasion occasion) {
    bool from_pinned = from->allocation && from->allocation->kind == MEMORY_PINNED;
    if (!from->allocation || from->allocation->all_defined) {
        define(to, occasion);
    } else if (region_on_device(to) || (to->allocation && !region_on_device(from))) {
        for (u64 row = 0; row < region_rows(to); row++)
            defined_copy(to->allocation, region_offset(to, row), from->allocation,
                         region_offset(from, row), to->width);
        note_fill(to, occasion);
        defined_refresh(from->allocation);
        if (from->allocation->excused) excuse(to->allocation->base);
        if (from_pinned && !range_is_empty(defined_next_gap(to->allocation, region_offset(to, 0),
                                                            region_offset(to, 0) + to->width)))
            history_excuse(to->allocation);
    } else {
        Extents bytes = region_bytes(from);
        refresh_if_unwritten(from->allocation, &bytes);
        numeric_check_bytes(from->allocation, &bytes, occasion, "the host");
        if (!from_pinned) unwritten_check_download(from->allocation, &bytes, occasion);
        extents_free(&bytes);
        define(to, occasion);
    }
}

static void note_traffic(const Region *to, const Region *from, Occasion occasion) {
    const Region *device = region_on_device(to) ? to : from;
    Extents bytes = region_bytes(device);
    Crossing crossing = {.occasion = occasion,
                         .upload = device == to,
                         .pageable = !to->allocation || !from->allocation,
                         .unchanged = memory_holds_bytes() && !to->excess && !from->excess,
                         .allocation = device->allocation,
                         .bytes = &bytes};
    for (u64 row = 0; crossing.unchanged && row < region_rows(to); row++)
        crossing.unchanged =
            !memcmp(to->data + region_row(to, row), from->data + region_row(from, row), to->width);
    traffic_copy(&crossing);
    extents_free(&bytes);
}

// A real GPU moves the bytes itself, but not for a kernel that runs here.
static u64 rows_to_move(const Transfer *transfer, const Region *to) {
    return memory_holds_bytes() || transfer->occasion.place ? region_rows(to) : 0;
}

// The bytes of a row that are there.
static u64 room_in_row(const Region *region, u64 row) {
    if (LIKELY(!region->excess)) return region->width;
    u64 room = region_span(region) - region->excess;
    return MIN(region->width, room - MIN(room, region_row(region, row)));
}

// False after reporting memory that the call refuses although it exists.
static bool check_permission(const Region *region, Occasion occasion, bool is_copy) {
    const Allocation *allocation = region->allocation;
    bool in_heap = allocation && is_copy && allocation->kind == MEMORY_HEAP && !occasion.place;
    if (!in_heap &&
        !(allocation && region->touch == TOUCH_WRITE && memory_is_read_only(allocation)))
        return true;
    u64 key = hash_occasion(hash_mix(FINDING_API_ERROR, allocation->kind), occasion);
    if (finding_repeat(key, 1)) return false;
    Finding *finding = finding_new(
        FINDING_API_ERROR, SEVERITY_ERROR, "%s fails: %s %s", occasion.call, region->name,
        in_heap ? "is from malloc or new in a kernel" : "was registered as read-only");
    finding_at_occasion(finding, "call", occasion, "called here");
    finding_at_allocation(finding, allocation);
    finding_help(finding, in_heap
                              ? "only kernels can use the device heap. Let one move the data to a "
                                "buffer from cudaMalloc"
                              : "register it without cudaHostRegisterReadOnly, or write elsewhere");
    finding_string(finding, "call", occasion.call);
    finding_send(finding, key, 1);
    return false;
}

static bool resolve_side(Region *region, const HostBuffer *buffer, Occasion occasion) {
    if (!host_buffer_check_alive(buffer, region, occasion)) region->excess = region_span(region);
    return region_resolve(region, occasion) && check_permission(region, occasion, true);
}

bool copy_run(const Transfer *transfer) {
    if (is_empty(transfer)) return true;
    Occasion occasion = transfer->occasion;
    Region to = side_of(transfer, TOUCH_WRITE), from = side_of(transfer, TOUCH_READ);
    if (!resolve_side(&to, &transfer->to_host, occasion) ||
        !resolve_side(&from, &transfer->from_host, occasion)) {
        // With its arguments swapped, the source is what was to be filled.
        excuse(memory_near(to.where.address) ? to.where.address : from.where.address);
        return false;
    }

    CopyWait wait = queue_is_stream(transfer->queue) ? copy_wait(transfer) : COPY_RETURNS;
    bool staged = wait == COPY_WAITS_BEFORE;
    Footprint *footprint =
        order_begin(transfer->queue, staged ? OPERATION_STAGED_UPLOAD : OPERATION_CALL, occasion);
    record(footprint, &from);
    record(footprint, &to);
    if (settings()->perf && region_on_device(&to) != region_on_device(&from))
        note_traffic(&to, &from, occasion);
    if (region_on_device(&from) && !region_on_device(&to) && region_rows(&from) == 1 &&
        from.where.address == from.allocation->base)
        unwritten_check_size(from.allocation, from.width, occasion);
    if (!rows_overlap(&to, &from)) {
        carry_definedness(&to, &from, occasion);
    } else if (to.where.address != from.where.address) {
        report_overlap(&to, occasion);
        define(&to, occasion);
    }
    carry_partial(&to, from.allocation && from.allocation->partial);
    if (!is_spoiled(&from)) replace_race_results(&to);
    for (u64 row = 0; row < rows_to_move(transfer, &to); row++)
        memmove(to.data + region_row(&to, row), from.data + region_row(&from, row),
                MIN(room_in_row(&to, row), room_in_row(&from, row)));
    if (footprint) footprint->host_waits = wait == COPY_WAITS;
    order_end(footprint);
    return true;
}

static void fill_row(u8 *row, u64 size, u32 pattern, u32 pattern_bytes) {
    if (pattern_bytes == 1) {
        memset(row, (u8)pattern, size);
        return;
    }
    u64 done = MIN(size, pattern_bytes);
    memcpy(row, &pattern, done);
    for (; done < size; done *= 2) memcpy(row + done, row, MIN(done, size - done));
}

bool copy_fill(const Transfer *transfer, u32 pattern, u32 pattern_bytes) {
    if (is_empty(transfer)) return true;
    Region to = side_of(transfer, TOUCH_WRITE);
    to.needs_device = true;
    if (!region_resolve(&to, transfer->occasion) ||
        !check_permission(&to, transfer->occasion, false)) {
        excuse(to.where.address);
        return false;
    }
    Footprint *footprint = order_begin_call(transfer->queue, transfer->occasion);
    record(footprint, &to);
    for (u64 row = 0; row < rows_to_move(transfer, &to); row++)
        if (!pattern && to.allocation && !memory_host_visible(to.allocation) && !shared_in_use())
            zeroed_clear(to.data + region_row(&to, row), to.width);
        else
            fill_row(to.data + region_row(&to, row), to.width, pattern, pattern_bytes);
    carry_partial(&to, false);
    replace_race_results(&to);
    define(&to, transfer->occasion);
    if (footprint) footprint->host_waits = copy_fill_wait(transfer) == COPY_WAITS;
    order_end(footprint);
    return true;
}

static _Thread_local bool read_partial_operand, read_spoiled_operand;

void copy_operands_begin(void) { read_partial_operand = read_spoiled_operand = false; }

u8 *copy_operand(Footprint *footprint, Occasion occasion, const char *operand, Pitched where,
                 u64 width, u64 height, Touch touch) {
    static u8 nothing[1];
    if (!width || !height) return nothing;
    Region region = {.name = operand,
                     .touch = touch,
                     .where = where,
                     .width = width,
                     .height = height,
                     .depth = 1,
                     .needs_device = true,
                     .is_operand = true};
    if (!region_resolve(&region, occasion)) return copy_excuse_untouched(), NULL;
    record(footprint, &region);
    if (touch != TOUCH_WRITE && !region.allocation->all_defined && !region.allocation->excused) {
        Extents bytes = region_bytes(&region);
        refresh_if_unwritten(region.allocation, &bytes);
        numeric_check_bytes(region.allocation, &bytes, occasion, occasion.call);
        unwritten_check_operand(region.allocation, &bytes, occasion, operand);
        extents_free(&bytes);
    }
    read_partial_operand |= touch != TOUCH_WRITE && region.allocation->partial;
    if (touch_stores(touch)) define(&region, occasion);
    if (touch_stores(touch) && read_partial_operand) carry_partial(&region, true);
    read_spoiled_operand |= touch != TOUCH_WRITE && is_spoiled(&region);
    if (touch == TOUCH_WRITE && !read_spoiled_operand) replace_race_results(&region);
    return region.data;
}
