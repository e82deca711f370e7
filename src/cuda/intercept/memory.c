// Allocations get padding, so that an overrun meets no neighbour. Pinned ones also get pages of
// their own, so that the host's use of them can be watched.
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/card.h"
#include "engine/gpu/batch/fetch.h"
#include "engine/gpu/batch/heap.h"
#include "engine/gpu/batch/resident.h"
#include "memory/remote.h"

static u64 allocated_bytes;
static u64 placing;      // where the allocation that the model is making lies
static Map pinned_bases; // the driver's address of each, by the program's

static u64 place(const Allocation *wanted) {
    if (wanted->kind == MEMORY_HEAP) return heap_place(wanted->device, wanted->size);
    return wanted->name              ? kernel_variable_address(wanted->name)
           : wanted->allocated.place ? 0
                                     : placing;
}

static bool discover(u64 address, Allocation *found) {
    u32 type = 0, managed = 0;
    const u32 attributes[] = {POINTER_TYPE, POINTER_MANAGED, POINTER_DEVICE, POINTER_START,
                              POINTER_SIZE};
    void *values[] = {&type, &managed, &found->device, &found->base, &found->size};
    if (heap_contains(address) || card_owns(address) ||
        nvidia.cuPointerGetAttributes(COUNT_OF(attributes), attributes, values, address) || !type)
        return false;
    found->kind = managed                    ? MEMORY_MANAGED
                  : type == DRIVER_TYPE_HOST ? MEMORY_REGISTERED
                                             : MEMORY_DEVICE;
    if (address - found->base >= found->size) return false;
    u64 aligned = align_up(found->base, PAGE_BYTES);
    if ((uintptr_t)map_get(&pinned_bases, aligned) == found->base) found->base = aligned;
    return true;
}

void model_use_gpu_memory(void) {
    static const Remote remote = {place, discover, fetch_allocation, fetch_refresh};
    remote_use(&remote);
}

static Status allocate_on_gpu(const InterceptedCall *call) {
    if (!call_nvidia(call)) return STATUS_OK;
    quarantine_empty();
    card_give_back();
    return call_nvidia(call);
}

// To grow the card's stores is to free them, which would wait for any gate.
static void count_allocated(u64 size) {
    allocated_bytes += size;
    if (!residents_exist()) card_anticipate(allocated_bytes);
}

// The model does not know NVIDIA's pools.
Status model_allocate_in_stream(u64 address, u64 size, GpuStream *stream) {
    fetch_prepare(placing = address, size, stream);
    Status status = api_malloc_async(&address, size, model_stream(stream));
    fetch_note_new(remote_holding(placing));
    placing = 0;
    return status;
}

// `result` is the call's own, and holds the address.
static void model_allocate(const InterceptedCall *call, u64 *result) {
    placing = *result;
    call_model(call);
    fetch_note_new(remote_holding(placing));
    *result = placing;
    placing = 0;
}

Status intercept_allocate(const InterceptedCall *call, u64 *result, size_t *size, MemoryKind kind) {
    u64 wanted = *size;
    if (!wanted || wanted >> 62 || !result) return call_nvidia(call);
    WITH_MODEL(call);
    if (stream_is_capturing(call->stream)) return graph_memory_capture(call, result, wanted);
    *size += remote_padding(wanted) + (kind == MEMORY_PINNED ? PAGE_BYTES : 0);
    TRY(allocate_on_gpu(call));
    remote_forget(*result, *size);
    *size = wanted;
    if (kind == MEMORY_PINNED) {
        map_put(&pinned_bases, align_up(*result, PAGE_BYTES), memory_pointer(*result));
        *result = align_up(*result, PAGE_BYTES);
    }
    if (call->stream) {
        model_allocate_in_stream(*result, wanted, call->stream);
    } else {
        if (kind == MEMORY_DEVICE) fetch_prepare(*result, wanted, NULL);
        model_allocate(call, result);
    }
    if (kind != MEMORY_PINNED) count_allocated(wanted);
    return STATUS_OK;
}

Status intercept_allocate_pitched(const InterceptedCall *call, u64 *result, size_t *pitch,
                                  size_t width, size_t *height) {
    u64 rows = *height;
    if (!width || !rows || (width | rows) >> 31 || !result || !pitch) return call_nvidia(call);
    WITH_MODEL(call);
    *height += divide_up(remote_padding(width * rows), width);
    TRY(allocate_on_gpu(call));
    u64 size = *pitch * rows;
    remote_forget(*result, *pitch * *height);
    fetch_prepare(placing = *result, size, NULL);
    if (!api_malloc(result, size) && *pitch > width && rows > 1)
        memory_near(placing)->pitch = (Pitch){*pitch, width};
    *result = placing;
    placing = 0;
    count_allocated(size);
    return STATUS_OK;
}

// The model has freed it, or never saw it being made. The driver's free waits for the device.
static Status free_at_once(const InterceptedCall *call, u64 *address, u64 size) {
    remote_forget(*address, size);
    *address = (uintptr_t)map_remove(&pinned_bases, *address) ?: *address;
    TRY(call_nvidia(call));
    if (!call->stream) order_host_waits_for_device(device_current_index());
    return STATUS_OK;
}

Status intercept_free(const InterceptedCall *call, u64 *address) {
    if (!*address) return call_nvidia(call);
    if (stream_is_capturing(call->stream)) return graph_memory_capture_free(call, *address);
    // As a real free would. But that wait would spoil a capture, which the free itself does not.
    if (!call->stream) host_functions_release();
    if (!call->stream && !any_stream_is_capturing()) nvidia.cuCtxSynchronize();
    WITH_MODEL(call);
    const Allocation *allocation = memory_near(*address);
    bool foreign = allocation && !allocation->allocated.call && allocation->base == *address;
    if (!foreign) TRY(call_model(call));
    if (graph_memory_owns(*address)) return STATUS_OK;
    if (foreign || allocation->kind == MEMORY_REGISTERED)
        return free_at_once(call, address, allocation->size);
    if (allocation->kind == MEMORY_PINNED) {
        quarantine_add_pinned(*address, allocation->size, map_remove(&pinned_bases, *address));
        return STATUS_OK;
    }
    allocated_bytes -= MIN(allocation->size, allocated_bytes);
    quarantine_add(*address, allocation->size, call->stream);
    return STATUS_OK;
}

Status intercept_unmap(const InterceptedCall *call, u64 address, size_t size) {
    WITH_MODEL(call);
    remote_forget(address, size);
    return call_nvidia(call);
}

Status intercept_end_context(const InterceptedCall *call, bool is_reset) {
    WITH_MODEL(call);
    quarantine_empty();
    graph_memory_forget();
    heap_forget(device_current_index());
    cards_forget();
    allocated_bytes = 0;
    TRY(call_nvidia(call));
    if (is_reset) call_model(call);
    remote_forget(0, UINT64_MAX); // what is left on other contexts is discovered again
    return STATUS_OK;
}

// Variables lie side by side, so each is entered with its own size. The program may have asked for
// only one of the address and the size.
Status intercept_get_global(const InterceptedCall *call, void *owner, const char *name,
                            bool in_library) {
    Allocation found = {.kind = MEMORY_VARIABLE};
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    code_place_functions(owner);
    if (in_library)
        nvidia.cuLibraryGetGlobal(&found.base, &found.size, owner, name);
    else
        nvidia.cuModuleGetGlobal_v2(&found.base, &found.size, owner, name);
    found.device = device_current_index();
    if (!remote_knows(found.base, found.size)) remote_adopt(found);
    return STATUS_OK;
}
