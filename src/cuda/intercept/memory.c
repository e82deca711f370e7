// Allocations get padding, and wait in a quarantine when they are freed.
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/card.h"
#include "memory/remote.h"

enum { QUARANTINE_BYTES = 256 << 20, QUARANTINE_COUNT = 4096 };

typedef struct Freed {
    u64 base, size;
} Freed;

static Freed quarantine[QUARANTINE_COUNT];
static u64 oldest, newest, quarantined_bytes, allocated_bytes;
static u64 placing; // where the allocation that the model is making lies

static u64 place(const Allocation *wanted) {
    return wanted->name              ? kernel_variable_address(wanted->name)
           : wanted->allocated.place ? 0
                                     : placing;
}

static bool discover(u64 address, Allocation *found) {
    u32 type = 0, managed = 0;
    const u32 attributes[] = {POINTER_TYPE, POINTER_MANAGED, POINTER_DEVICE, POINTER_START,
                              POINTER_SIZE};
    void *values[] = {&type, &managed, &found->device, &found->base, &found->size};
    if (nvidia.cuPointerGetAttributes(COUNT_OF(attributes), attributes, values, address) || !type)
        return false;
    found->kind = managed                    ? MEMORY_MANAGED
                  : type == DRIVER_TYPE_HOST ? MEMORY_REGISTERED
                                             : MEMORY_DEVICE;
    return address - found->base < found->size;
}

static void fetch(Allocation *allocation) {
    gpu_memory_copy((uintptr_t)allocation->data, allocation->base, allocation->size);
}

void model_use_gpu_memory(void) {
    static const Remote remote = {place, discover, fetch};
    remote_use(&remote);
}

static void trim_quarantine(u64 bytes) {
    while (oldest < newest && (quarantined_bytes > bytes || newest - oldest == QUARANTINE_COUNT)) {
        const Freed *freed = &quarantine[oldest++ % QUARANTINE_COUNT];
        quarantined_bytes -= freed->size;
        remote_forget(freed->base, freed->size);
        nvidia.cuCtxSynchronize();
        nvidia.cuMemFree_v2(freed->base);
    }
}

Status intercept_allocate(const InterceptedCall *call, u64 *result, size_t *size, bool on_device) {
    u64 wanted = *size;
    if (!wanted || wanted >> 62 || !result || stream_is_capturing(call->stream))
        return call_nvidia(call);
    WITH_MODEL(call);
    *size += remote_padding(wanted);
    if (call_nvidia(call)) {
        trim_quarantine(0);
        card_give_back();
        TRY(call_nvidia(call));
    }
    placing = *result;
    remote_forget(placing, *size);
    *size = wanted;
    // The model does not know NVIDIA's pools.
    if (call->stream)
        api_malloc_async(result, wanted, model_stream(call->stream));
    else
        call_model(call);
    *result = placing;
    placing = 0;
    if (on_device) card_anticipate(allocated_bytes += wanted);
    return STATUS_OK;
}

Status intercept_free(const InterceptedCall *call, u64 address) {
    if (!address || stream_is_capturing(call->stream)) return call_nvidia(call);
    if (!call->stream) nvidia.cuCtxSynchronize(); // as a real free would
    WITH_MODEL(call);
    const Allocation *allocation = memory_near(address);
    bool foreign = allocation && !allocation->allocated.call && allocation->base == address;
    if (!foreign) TRY(call_model(call));
    if (foreign || allocation->kind == MEMORY_PINNED || allocation->kind == MEMORY_REGISTERED) {
        remote_forget(address, allocation->size);
        return call_nvidia(call);
    }
    quarantine[newest++ % QUARANTINE_COUNT] = (Freed){address, allocation->size};
    quarantined_bytes += allocation->size;
    allocated_bytes -= MIN(allocation->size, allocated_bytes);
    trim_quarantine(QUARANTINE_BYTES);
    return STATUS_OK;
}

Status intercept_unmap(const InterceptedCall *call, u64 address, size_t size) {
    WITH_MODEL(call);
    remote_forget(address, size);
    return call_nvidia(call);
}

Status intercept_end_context(const InterceptedCall *call, bool is_reset) {
    WITH_MODEL(call);
    trim_quarantine(0);
    cards_forget();
    allocated_bytes = 0;
    TRY(call_nvidia(call));
    if (is_reset) call_model(call);
    remote_forget(0, UINT64_MAX); // what is left on other contexts is discovered again
    return STATUS_OK;
}

Status intercept_unchecked_write(const InterceptedCall *call) {
    Status status = call_nvidia(call);
    WITH_MODEL(call);
    remote_define_all();
    return status;
}

// The model does not know NVIDIA's arrays.
static Status copy_between(const InterceptedCall *call, DriverMemory from, DriverMemory to) {
    bool has_array = from.type == DRIVER_TYPE_ARRAY || to.type == DRIVER_TYPE_ARRAY;
    return has_array ? intercept_unchecked_write(call) : intercept_mirror(call);
}

Status intercept_copy_2d(const InterceptedCall *call, const DriverCopy2D *copy) {
    return copy ? copy_between(call, copy->from.memory, copy->to.memory) : intercept_mirror(call);
}

Status intercept_copy_3d(const InterceptedCall *call, const DriverCopy3D *copy) {
    return copy ? copy_between(call, copy->from.memory, copy->to.memory) : intercept_mirror(call);
}

// Variables lie side by side, so each is entered with its own size. The program may have asked for
// only one of the address and the size.
Status intercept_get_global(const InterceptedCall *call, void *owner, const char *name,
                            bool in_library) {
    Allocation found = {.kind = MEMORY_VARIABLE};
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    if (in_library)
        nvidia.cuLibraryGetGlobal(&found.base, &found.size, owner, name);
    else
        nvidia.cuModuleGetGlobal_v2(&found.base, &found.size, owner, name);
    found.device = device_current_index();
    if (!remote_knows(found.base, found.size)) remote_adopt(found);
    return STATUS_OK;
}
