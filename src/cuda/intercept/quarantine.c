// Freed memory is really freed only when more has followed it. Under the API lock.
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/resident.h"
#include "memory/remote.h"

enum { QUARANTINE_BYTES = 256 << 20, QUARANTINE_COUNT = 4096 };

typedef struct Freed {
    u64 base, size;
    GpuContext *context;
    GpuEvent *unused; // from when on, if it was freed in a stream
    void *pinned;     // if it is: the address that the driver gave it
} Freed;

static Freed quarantine[QUARANTINE_COUNT];
static u64 oldest, newest, held_bytes;

// The stream that freed it may be gone by now.
static void free_after(u64 base, GpuEvent *unused) {
    GpuStream *stream = NULL;
    nvidia.cuStreamCreate(&stream, STREAM_NON_BLOCKING);
    nvidia.cuStreamWaitEvent(stream, unused, 0);
    nvidia.cuMemFreeAsync(base, stream);
    nvidia.cuStreamDestroy_v2(stream);
}

static void release_oldest(bool at_once) {
    const Freed *freed = &quarantine[oldest++ % QUARANTINE_COUNT];
    GpuContext *popped;
    BESIDE_CAPTURE();
    held_bytes -= freed->size;
    remote_forget(freed->base, freed->size);
    nvidia.cuCtxPushCurrent_v2(freed->context);
    if (freed->unused && at_once) nvidia.cuEventSynchronize(freed->unused);
    if (freed->unused && !at_once)
        free_after(freed->base, freed->unused);
    else if (freed->pinned)
        nvidia.cuMemFreeHost(freed->pinned);
    else
        nvidia.cuMemFree_v2(freed->base);
    if (freed->unused) nvidia.cuEventDestroy_v2(freed->unused);
    nvidia.cuCtxPopCurrent_v2(&popped);
}

static void hold(Freed wanted, GpuStream *stream) {
    Freed *freed = &quarantine[newest++ % QUARANTINE_COUNT];
    *freed = wanted;
    nvidia.cuCtxGetCurrent(&freed->context);
    if (stream && !nvidia.cuEventCreate(&freed->unused, EVENT_UNTIMED))
        nvidia.cuEventRecord(freed->unused, stream);
    held_bytes += wanted.size;
    // The driver's free would wait for any gate.
    while ((held_bytes > QUARANTINE_BYTES && !residents_exist()) ||
           newest - oldest == QUARANTINE_COUNT)
        release_oldest(false);
}

void quarantine_add(u64 address, u64 size, GpuStream *stream) {
    hold((Freed){.base = address, .size = size}, stream);
}

void quarantine_add_pinned(u64 address, u64 size, void *drivers_address) {
    hold((Freed){.base = address, .size = size, .pinned = drivers_address}, NULL);
}

void quarantine_empty(void) {
    while (oldest < newest) release_oldest(true);
}
