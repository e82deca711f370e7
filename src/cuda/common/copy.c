// Copies and memsets of every shape become one kind of work.
#include "check/access/namesake.h"
#include "check/words.h"
#include "cuda/common/array.h"
#include "device/capture.h"
#include "device/printout.h"
#include "device/waiting.h"

static Status check_direction(CopyDirection direction) {
    if ((u32)direction <= COPY_INFERRED) return STATUS_OK;
    return call_misuse(STATUS_INVALID_MEMCPY_DIRECTION, "%d is no cudaMemcpyKind", direction);
}

static Status check_device_side(CopyDirection direction, bool is_target, const char *what) {
    TRY(check_direction(direction));
    if (direction >= COPY_DEVICE_TO_DEVICE ||
        direction == (is_target ? COPY_HOST_TO_DEVICE : COPY_DEVICE_TO_HOST))
        return STATUS_OK;
    return call_misuse(STATUS_INVALID_MEMCPY_DIRECTION,
                       "its direction has the %s on the host, but that is %s",
                       is_target ? "destination" : "source", what);
}

static Status check_not_shadow(u64 address, const char *cure) {
    const char *name = variable_name(memory_pointer(address));
    if (!name) return STATUS_OK;
    Finding *finding = call_finding(
        FINDING_API_ERROR,
        "in host code, the address of " MARK_SYMBOL " is not that of the device's variable", name);
    finding_help(finding, "use %s, or get its address with cudaGetSymbolAddress", cure);
    Allocation *variable;
    if (!variable_find(memory_pointer(address), &variable))
        copy_excuse_launch(&variable->base, sizeof variable->base);
    return call_send(finding, STATUS_INVALID_VALUE);
}

Status work_of_copy(u64 to, u64 from, u64 size, CopyDirection direction, Work *work) {
    TRY(check_direction(direction));
    if (direction == COPY_HOST_TO_DEVICE) TRY(check_not_shadow(to, "cudaMemcpyToSymbol"));
    if (direction == COPY_DEVICE_TO_HOST) TRY(check_not_shadow(from, "cudaMemcpyFromSymbol"));
    *work = work_new(WORK_COPY);
    work->copy.transfer = (Transfer){.asynchronous = true,
                                     .to = {.address = to},
                                     .from = {.address = from},
                                     .width = size,
                                     .height = 1,
                                     .depth = 1,
                                     .direction = direction};
    copy_inspect(&work->copy.transfer, work->occasion);
    return STATUS_OK;
}

Status work_of_symbol_copy(const void *symbol, u64 other, u64 size, u64 offset,
                           CopyDirection direction, bool to_symbol, Work *work) {
    Allocation *variable;
    TRY(variable_find(symbol, &variable));
    TRY(check_device_side(direction, to_symbol, "a device variable"));
    u64 address = variable->base + offset;
    if (other - (uintptr_t)symbol < variable->size) namesake_excuse(variable->name);
    return work_of_copy(to_symbol ? address : other, to_symbol ? other : address, size, direction,
                        work);
}

static Status check_pitch(u64 pitch, u64 width, u64 rows, Status status, const char *side) {
    if (pitch >= width || (rows == 1 && !pitch)) return STATUS_OK;
    return call_misuse(rows > 1 ? status : STATUS_INVALID_VALUE,
                       "rows of %" PRIu64 " bytes do not fit the %s's pitch of %" PRIu64
                       "; both are in bytes",
                       width, side, pitch);
}

// `extent` has its width in bytes, and `unit` is the size of the side's steps along x.
static Status resolve(const CopySide *side, Extent extent, u64 unit, bool is_target,
                      CopyDirection direction, Pitched *where) {
    const char *name = is_target ? "destination" : "source";
    const Array *array = side->array;
    Extent at = {side->position.width * unit, side->position.height, side->position.depth};
    if (array) {
        TRY(check_device_side(direction, is_target, "an array"));
        Extent size = array_bytes(array);
        REQUIRE(at.width + extent.width <= size.width && at.height + extent.height <= size.height &&
                    at.depth + extent.depth <= size.depth,
                "the copy reaches outside the %s array, whose rows have %zu bytes and which has "
                "%zu of them",
                name, size.width, size.height);
        *where = (Pitched){array->address, size.width, size.width * size.height};
    } else {
        TRY(check_pitch(side->memory.pitch, extent.width, extent.height * extent.depth,
                        STATUS_INVALID_PITCH_VALUE, name));
        REQUIRE(extent.depth <= 1 || at.height + extent.height <= side->memory.height,
                "the copy has more rows than a slice of the %s", name);
        *where = (Pitched){side->memory.address, side->memory.pitch,
                           side->memory.pitch * side->memory.height};
    }
    where->address += at.width + at.height * where->row_pitch + at.depth * where->slice_pitch;
    return STATUS_OK;
}

Status work_of_copy_3d(const Copy3D *copy, bool in_bytes, Work *work) {
    REQUIRE_POINTER(copy);
    const CopySide *sides[] = {&copy->from, &copy->to};
    u64 units[] = {1, 1};
    for (int i = 0; i < 2; i++) {
        REQUIRE(in_bytes || !sides[i]->array != !sides[i]->memory.address,
                "each side must be either an array or a pointer");
        if (!sides[i]->array) continue;
        TRY(handle_check(sides[i]->array, HANDLE_ARRAY));
        if (!in_bytes) units[i] = format_bytes(&sides[i]->array->format);
    }
    Extent extent = copy->extent;
    extent.width *= MAX(units[0], units[1]);
    TRY(work_of_copy(0, 0, extent.width, copy->direction, work));
    Transfer *transfer = &work->copy.transfer;
    transfer->height = extent.height;
    transfer->depth = extent.depth;
    if (!extent.width || !extent.height || !extent.depth) return STATUS_OK;
    TRY(resolve(&copy->to, extent, units[1], true, copy->direction, &transfer->to));
    TRY(resolve(&copy->from, extent, units[0], false, copy->direction, &transfer->from));
    copy_inspect(transfer, work->occasion);
    return STATUS_OK;
}

// A value that fits a byte, or that repeats one, means what it does.
void check_fill_byte(u32 value) {
    u32 repeated = (u8)value * 0x01010101U;
    if ((i32)value == (i8)value || value == repeated >> 24 || value == repeated >> 16 ||
        value == repeated)
        return;
    Occasion occasion = call_occasion();
    u64 key = hash_occasion(hash_mix(FINDING_API_ERROR, value), occasion);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(FINDING_API_ERROR, SEVERITY_WARNING,
                                   "%s is given %d, but sets every byte to the lowest one, 0x%02x",
                                   occasion.call, (i32)value, (u8)value);
    finding_at_occasion(
        finding, "call", occasion,
        phrase("each 4 bytes become 0x%08x, which as an int is %d", repeated, (i32)repeated).text);
    finding_help(finding, "a memset fills bytes, not elements. To give elements a value, use a "
                          "kernel, thrust::fill or cuMemsetD32");
    finding_string(finding, "call", occasion.call);
    finding_send(finding, key, 1);
}

Status work_of_fill(Pitched to, u32 pattern, u32 pattern_bytes, Extent extent, Work *work) {
    REQUIRE(pattern_bytes == 1 || pattern_bytes == 2 || pattern_bytes == 4,
            "an element has 1, 2 or 4 bytes, not %u", pattern_bytes);
    REQUIRE(to.address % pattern_bytes == 0, "the address is not a multiple of %u", pattern_bytes);
    TRY(check_not_shadow(to.address, "cudaMemcpyToSymbol"));
    if (pattern_bytes == 1) check_fill_byte(pattern);
    extent.width *= pattern_bytes;
    if (extent.height * extent.depth > 1)
        TRY(check_pitch(to.row_pitch, extent.width, 2, STATUS_INVALID_VALUE, "destination"));
    *work = work_new(WORK_FILL);
    work->copy.transfer = (Transfer){.asynchronous = true,
                                     .to = to,
                                     .width = extent.width,
                                     .height = extent.height,
                                     .depth = extent.depth};
    work->copy.pattern = pattern;
    work->copy.pattern_bytes = pattern_bytes;
    return STATUS_OK;
}

Status transfer_submit(Work *work, Stream *stream, bool asynchronous) {
    enum { ALWAYS_WAITS = 0x80 }; // cudaDeviceSyncMemops
    work->copy.transfer.asynchronous = asynchronous;
    const Transfer *transfer = &work->copy.transfer;
    TRY(stream_find(&stream));
    bool empty = !transfer->width || !transfer->height || !transfer->depth;
    CopyWait wait = empty || stream->capture  ? COPY_RETURNS
                    : work->kind == WORK_COPY ? copy_wait(transfer)
                                              : copy_fill_wait(transfer);
    if (!asynchronous && context_flags() & ALWAYS_WAITS) wait = COPY_WAITS;
    // Waiting first lets it run within this call, which can then give its status.
    TRY(capture_admit(stream));
    if (wait && !stream->capture) wait_for_stream(stream);
    TRY(stream_submit(stream, work));
    if (wait == COPY_WAITS && handle_is(stream, HANDLE_STREAM)) wait_for_stream(stream);
    if (!asynchronous && !empty && work->kind == WORK_COPY) printout_flush();
    return asynchronous ? STATUS_OK : call_fail(device_current()->failure);
}

CopySide side_in_memory(const void *pointer, size_t pitch) {
    return (CopySide){.memory = {(uintptr_t)pointer, pitch, 0, 0}};
}

CopySide side_in_array(Array *array, size_t x, size_t y) {
    return (CopySide){.array = array, .position = {x, y, 0}};
}

Status work_of_rows(CopySide to, CopySide from, size_t width, size_t height,
                    CopyDirection direction, Work *work) {
    return work_of_copy_3d(&(Copy3D){from, to, {width, height, 1}, direction}, true, work);
}

Status work_of_peer_copy(u64 to, int to_device, u64 from, int from_device, size_t size,
                         Work *work) {
    TRY(device_check(to_device));
    TRY(device_check(from_device));
    TRY(work_of_copy(to, from, size, COPY_DEVICE_TO_DEVICE, work));
    work->copy.peers = 1U << work->device | 1U << to_device | 1U << from_device;
    return STATUS_OK;
}

Status work_of_peer_copy_3d(const PeerCopy3D *copy, Work *work) {
    REQUIRE_POINTER(copy);
    TRY(device_check(copy->to_device));
    TRY(device_check(copy->from_device));
    TRY(work_of_copy_3d(&(Copy3D){copy->from, copy->to, copy->extent, COPY_DEVICE_TO_DEVICE}, false,
                        work));
    work->copy.peers = 1U << work->device | 1U << copy->to_device | 1U << copy->from_device;
    return STATUS_OK;
}

// These copies run on through the rows of an array, which lie end to end here.
Status work_of_flat_copy(Array *array, size_t x, size_t y, u64 other, size_t size,
                         CopyDirection direction, bool to_array, Work *work) {
    TRY(handle_check(array, HANDLE_ARRAY));
    TRY(check_device_side(direction, to_array, "an array"));
    u64 address = array->address + y * array_bytes(array).width + x;
    return work_of_copy(to_array ? address : other, to_array ? other : address, size, direction,
                        work);
}
