#include "device/shuffle.h"

#include "base/settings.h"
#include "device/background.h"

#include <string.h>
#include <sys/single_threaded.h>

enum { MOST_HELD = 64, DELAYED_CALLS = 4 };
#define LONGEST_DELAY 8e-3

u64 shuffle_pick(u64 count) {
    static u64 picks;
    if (count < 2 || !settings()->seeded) return 0;
    return hash_mix(hash_mix(0, settings()->seed), ++picks) % count;
}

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

// The host's races with work are caught only once it has run, so work on host memory is not held.
static bool may_wait(const Work *work) {
    if (work->kind == WORK_LAUNCH) return !points_at_host(work);
    if (work->kind != WORK_COPY && work->kind != WORK_FILL) return false;
    const Transfer *transfer = &work->copy.transfer;
    return transfer->asynchronous && device_only(transfer->to, transfer) &&
           (work->kind == WORK_FILL || device_only(transfer->from, transfer));
}

bool shuffle_holds(const Stream *stream, const Work *work) {
    if (!settings()->seeded || stream->legacy || !may_wait(work)) return false;
    u32 held = 0;
    for (AgendaJob *job = host_agenda.newest; job; job = job->older)
        if (job->hold == HOLD_BY_SEED && ++held >= MOST_HELD) job->hold = HOLD_NONE;
    return true;
}

void shuffle_release_before(const Stream *stream) {
    if (!host_agenda.oldest || !settings()->seeded) return;
    Clock before = {0};
    order_outstanding_in_queue(&before, stream->queue);
    AGENDA_EACH (job, &host_agenda)
        if (job->hold == HOLD_BY_SEED && (ticket_is_in(job->ticket, &before) || shuffle_pick(2)))
            job->hold = HOLD_NONE;
    clock_free(&before);
    background_advance();
}

// It draws nothing from the other choices' numbers, so one thread's program is not disturbed.
void shuffle_host_threads(void) {
    static u64 delays;
    static _Thread_local u32 delayed;
    if (__libc_single_threaded || !settings()->seeded || delayed++ >= DELAYED_CALLS) return;
    u64 draw = hash_mix(hash_mix(1, settings()->seed), ++delays) % 1024;
    for (double end = seconds_now() + LONGEST_DELAY * (double)draw / 1024, left;
         (left = end - seconds_now()) > 0;)
        call_pause(left);
}
