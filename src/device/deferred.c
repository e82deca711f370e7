// Only work that neither the host nor another stream can be waiting for is deferred: whatever
// learns of a stream's progress first makes it catch up. So every order chosen here is one that
// CUDA allows, and the race checks see the same dependencies as without a seed.
#include "device/deferred.h"
#include "device/shuffle.h"

#include <stdatomic.h>
#include <string.h>

enum { MAX_DEFERRED = 64 };

typedef struct Deferred {
    Stream *stream;
    Work work;
} Deferred;

static Deferred deferred[MAX_DEFERRED]; // in the order of issue
static _Atomic u32 count;

bool streams_have_deferred_work(void) { return count; }

static bool device_only(Pitched where, const Transfer *transfer) {
    const Allocation *allocation = memory_near(where.address);
    return allocation && !memory_host_visible(allocation) && transfer->height == 1 &&
           transfer->depth == 1 && memory_holds(allocation, where.address, transfer->width);
}

static bool points_at_host(const Work *work) {
    for (size_t at = 0; at + sizeof(u64) <= work->data_size; at += sizeof(u64)) {
        u64 address;
        memcpy(&address, (u8 *)work->data + at, sizeof address);
        const Allocation *allocation = memory_near(address);
        if (allocation && memory_host_visible(allocation)) return true;
    }
    return false;
}

// The host's races with work are caught only once it has run, so work on host memory is not
// deferred.
static bool may_wait(const Work *work) {
    if (work->kind == WORK_LAUNCH) return !points_at_host(work);
    if (work->kind != WORK_COPY && work->kind != WORK_FILL) return false;
    const Transfer *transfer = &work->copy.transfer;
    return transfer->asynchronous && device_only(transfer->to, transfer) &&
           (work->kind == WORK_FILL || device_only(transfer->from, transfer));
}

static u32 oldest_of(const Stream *stream) {
    u32 index = 0;
    while (index < count && deferred[index].stream != stream) index++;
    return index;
}

static void run_oldest_of(const Stream *stream) {
    u32 index = oldest_of(stream);
    Deferred taken = deferred[index];
    memmove(&deferred[index], &deferred[index + 1], (--count - index) * sizeof *deferred);
    work_run(&taken.work, taken.stream->queue);
    work_free(&taken.work);
}

bool deferred_take(Stream *stream, const Work *work) {
    if (!settings()->seeded || stream->legacy || !may_wait(work)) return false;
    if (count == MAX_DEFERRED) run_oldest_of(deferred[0].stream);
    deferred[count++] = (Deferred){stream, work_copy(work)};
    return true;
}

void stream_catch_up(Stream *stream) {
    bool all = !stream || stream->legacy;
    // Before a stream goes on, any number of others may.
    while (count && (all || oldest_of(stream) < count || shuffle_pick(2)))
        run_oldest_of(deferred[shuffle_pick(count)].stream);
}
