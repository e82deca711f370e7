// Allocations get padding, and wait in a quarantine when they are freed.
#include "engine/gpu/batch/card.h"
#include "memory/remote.h"

#include <string.h>

enum { QUARANTINE_BYTES = 256 << 20, QUARANTINE_COUNT = 4096 };
enum {
    POINTER_CONTEXT = 1,
    POINTER_TYPE,
    POINTER_MANAGED = 8,
    POINTER_DEVICE,
    POINTER_START = 11,
    POINTER_SIZE
};
enum { TYPE_HOST = 1, TYPE_ARRAY = 3, CAPTURE_RELAXED = 2 };

Status cuMemAllocAsync(u64 *address, size_t size, Stream *stream);
Status cuMemFreeAsync(u64 address, Stream *stream);

typedef struct Freed {
    u64 base, size;
} Freed;

static Freed quarantine[QUARANTINE_COUNT];
static u64 oldest, newest, quarantined_bytes, allocated_bytes;
static u64 placing; // where the allocation that the model is making lies

static u64 place(const Allocation *wanted) {
    return wanted->name ? real_variable(wanted->name) : wanted->allocated.place ? 0 : placing;
}

static bool discover(u64 address, Allocation *found) {
    u32 type = 0, managed = 0;
    const u32 attributes[] = {POINTER_TYPE, POINTER_MANAGED, POINTER_DEVICE, POINTER_START,
                              POINTER_SIZE};
    void *values[] = {&type, &managed, &found->device, &found->base, &found->size};
    if (REAL(cuPointerGetAttributes, COUNT_OF(attributes), WORD(attributes), WORD(values),
             address) ||
        !type)
        return false;
    found->kind = managed ? MEMORY_MANAGED : type == TYPE_HOST ? MEMORY_REGISTERED : MEMORY_DEVICE;
    return address - found->base < found->size;
}

static u64 context; // of the launch that is being checked

void gpu_memory_use_context(void) { REAL(cuCtxGetCurrent, WORD(&context)); }

u64 capture_relax(void) {
    u64 mode = CAPTURE_RELAXED;
    REAL(cuThreadExchangeStreamCaptureMode, WORD(&mode));
    return mode;
}

void capture_restore(const u64 *mode) {
    u64 former = *mode;
    REAL(cuThreadExchangeStreamCaptureMode, WORD(&former));
}

// These have a stream of their own, so that they wait for nothing else and spoil no capture.
static Status copy_or_clear(u64 to, u64 from, u64 size) {
    u64 stream = 0;
    BESIDE_CAPTURE();
    TRY(REAL(cuStreamCreate, WORD(&stream), STREAM_NON_BLOCKING));
    Status status = from ? REAL(cuMemcpyAsync, to, from, size, stream)
                         : REAL(cuMemsetD8Async, to, 0, size, stream);
    if (!status) status = REAL(cuStreamSynchronize, stream);
    REAL(cuStreamDestroy_v2, stream);
    return status;
}

Status gpu_memory_clear(u64 address, u64 size) { return copy_or_clear(address, 0, size); }

void gpu_memory_copy(u64 to, u64 from, u64 size) {
    u64 popped = 0;
    REAL(cuCtxPushCurrent_v2, context);
    Status status = copy_or_clear(to, from, size);
    REAL(cuCtxPopCurrent_v2, WORD(&popped));
    if (!status) return;
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                    "the GPU's memory could not be copied for checking: %s", status_name(status));
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, status), 1);
}

static void fetch(Allocation *allocation) {
    gpu_memory_copy(WORD(allocation->data), allocation->base, allocation->size);
}

void gpu_memory_start(void) {
    static const Remote remote = {place, discover, fetch};
    remote_use(&remote);
}

static void trim_quarantine(u64 bytes) {
    while (oldest < newest && (quarantined_bytes > bytes || newest - oldest == QUARANTINE_COUNT)) {
        const Freed *freed = &quarantine[oldest++ % QUARANTINE_COUNT];
        quarantined_bytes -= freed->size;
        remote_forget(freed->base, freed->size);
        REAL(cuCtxSynchronize, 0);
        REAL(cuMemFree_v2, freed->base);
    }
}

// The real stream of a stream-ordered call, else 0.
static u64 stream_of(const Relay *relay) {
    const char *at = strchr(relay->form, 's');
    return at ? relay_stream(relay, relay->words[at - relay->form]) : 0;
}

Status wrap_allocate(Relay *relay) {
    u64 size = relay->words[1], stream = stream_of(relay), *result = RELAY_POINTER(u64, relay, 0);
    if (!size || size >> 62 || !result || (stream && stream_is_capturing(stream)))
        return relay_real(relay);
    WITH_MODEL(relay);
    relay->words[1] += remote_padding(size);
    if (relay_real(relay)) {
        trim_quarantine(0);
        card_give_back();
        TRY(relay_real(relay));
    }
    u64 modelled = 0;
    placing = *result;
    remote_forget(placing, relay->words[1]);
    if (stream)
        cuMemAllocAsync(&modelled, size, model_stream(stream));
    else
        forward(relay->model, (u64[RELAY_WORDS]){WORD(&modelled), size, relay->words[2]});
    placing = 0;
    if (!strstr(relay->name, "Host")) card_anticipate(allocated_bytes += size);
    return STATUS_OK;
}

Status wrap_free(Relay *relay) {
    u64 address = relay->words[0], stream = stream_of(relay);
    if (!address || (stream && stream_is_capturing(stream))) return relay_real(relay);
    if (!stream) REAL(cuCtxSynchronize, 0); // as a real free would
    WITH_MODEL(relay);
    const Allocation *allocation = memory_near(address);
    bool foreign = allocation && !allocation->allocated.call && allocation->base == address;
    if (!foreign)
        TRY(stream ? cuMemFreeAsync(address, model_stream(stream))
                   : forward(relay->model, relay->words));
    if (foreign || allocation->kind == MEMORY_PINNED || allocation->kind == MEMORY_REGISTERED) {
        remote_forget(address, allocation->size);
        return relay_real(relay);
    }
    quarantine[newest++ % QUARANTINE_COUNT] = (Freed){address, allocation->size};
    quarantined_bytes += allocation->size;
    allocated_bytes -= MIN(allocation->size, allocated_bytes);
    trim_quarantine(QUARANTINE_BYTES);
    return STATUS_OK;
}

Status wrap_unmap(Relay *relay) {
    WITH_MODEL(relay);
    remote_forget(relay->words[0], relay->form[0] ? relay->words[1] : 1);
    return relay_real(relay);
}

Status wrap_reset(Relay *relay) {
    WITH_MODEL(relay);
    trim_quarantine(0);
    cards_forget();
    allocated_bytes = 0;
    TRY(relay_real(relay));
    if (strstr(relay->name, "Reset")) forward(relay->model, relay->words);
    remote_forget(0, UINT64_MAX); // what is left on other contexts is discovered again
    return STATUS_OK;
}

Status wrap_unchecked(Relay *relay) {
    Status status = relay_real(relay);
    WITH_MODEL(relay);
    remote_define_all();
    return status;
}

// The model does not know the GPU's arrays.
Status wrap_pitched_copy(Relay *relay) {
    const u32 *copy = RELAY_POINTER(const u32, relay, 0);
    bool deep = strstr(relay->name, "3D");
    bool has_array =
        copy && (copy[deep ? 8 : 4] == TYPE_ARRAY || copy[deep ? 30 : 18] == TYPE_ARRAY);
    return has_array ? wrap_unchecked(relay) : wrap_alike(relay);
}

// (address, size, module, name). Variables lie side by side, so each is entered with its own size.
Status wrap_global(Relay *relay) {
    Allocation found = {.kind = MEMORY_VARIABLE};
    TRY(relay_real(relay));
    WITH_MODEL(relay);
    forward(relay->real, (u64[RELAY_WORDS]){WORD(&found.base), WORD(&found.size), relay->words[2],
                                            relay->words[3]});
    found.device = device_current_index();
    if (!remote_knows(found.base, found.size)) remote_adopt(found);
    return STATUS_OK;
}
