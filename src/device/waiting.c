#include "device/waiting.h"

#include "base/settings.h"
#include "base/threads.h"
#include "check/words.h"
#include "device/background.h"
#include "device/launch.h"
#include "device/ledger.h"
#include "device/printout.h"
#include "device/shuffle.h"
#include "finding/progress.h"
#include "memory/shared.h"

#include <unistd.h>

#define SHORTEST_NAP 20e-6
#define LONGEST_NAP 2e-3
#define THREADS_SECONDS 0.5 // for which other threads must be seen to be blocked
#define SURELY_DONE_SECONDS 0.1
#define EXIT_SECONDS 5.0

static VEC(int) waiting_threads;

static bool is_waiting(int thread_id) {
    VEC_EACH (each, &waiting_threads)
        if (*each == thread_id) return true;
    return false;
}

static void set_waiting(bool waits) {
    int own = gettid();
    if (waits) VEC_PUSH(&waiting_threads, own);
    for (size_t i = 0; !waits && i < waiting_threads.count; i++)
        if (waiting_threads.items[i] == own)
            waiting_threads.items[i] = waiting_threads.items[--waiting_threads.count];
    background_stand_by(waits);
}

// When the launches last moved, and when another thread was last seen able to act.
typedef struct Vigil {
    double moved, thread_seen;
} Vigil;

static bool is_deadlock(Vigil *vigil, Progress progress) {
    double now = seconds_now();
    bool calling = background_is_calling();
    if (progress.moved || progress.state == LAUNCH_BUSY) {
        *vigil = (Vigil){now, now};
        return false;
    }
    if (calling ? now - vigil->moved < THREADS_SECONDS : progress.state == LAUNCH_ENDED) {
        vigil->thread_seen = now;
        return false;
    }
    if (progress.state == LAUNCH_DOZING && now - vigil->moved < DOZING_SECONDS) return false;
    // Another process may have yet to open the memory that it is to write.
    if (progress.watches_host && shared_in_use() &&
        (shared_has_partner() || now - vigil->moved < DOZING_SECONDS))
        return false;
    if ((calling || progress.watches_host) && progress_program_awaits_signal()) return false;
    // A thread that input wakes could reach a kernel only through host memory or another stream.
    ProgramThreads others = program_threads(is_waiting);
    if (others.active ||
        (others.in_io && (calling || progress.watches_host || streams_were_created())))
        vigil->thread_seen = now;
    if (!others.active && !others.in_io && !others.blocked) return true;
    return now - vigil->thread_seen > THREADS_SECONDS;
}

// The wait then fails, so that the program can go on.
static void give_up_on_call(const Work *call) {
    Finding *finding =
        finding_new(FINDING_DEADLOCK, SEVERITY_ERROR,
                    "%s never returns: it waits for a host function that is blocked, "
                    "and no other thread can run",
                    call_occasion().call);
    finding_at_occasion(finding, "call", call_occasion(), "the host waits here");
    finding_at_occasion(finding, "call", call->occasion, "for the function that was queued here");
    finding_help(finding,
                 "release the lock, or give the signal, that the function waits for before "
                 "you wait for its stream");
    finding_send(finding, hash_occasion(FINDING_DEADLOCK, call->occasion), 1);
    device_at(call->device)->failure = STATUS_LAUNCH_TIMEOUT;
}

static void release(const Clock *work) {
    agenda_release(&host_agenda, work, HOLD_BY_SEED);
    agenda_release(&host_agenda, work, HOLD_CALLBACK);
}

// A launch that is stuck may need any other work. A thread may also have ended since the last pass,
// so a deadlock is believed only if it outlasts one more.
static void drain(const Clock *work) {
    if (!agenda_has(&host_agenda, work)) return;
    Vigil vigil = {seconds_now(), seconds_now()};
    bool suspected = false;
    set_waiting(true);
    release(work);
    for (double nap = SHORTEST_NAP;; nap = MIN(2 * nap, LONGEST_NAP)) {
        Progress progress = background_advance();
        if (!agenda_has(&host_agenda, work)) break;
        if (progress.state != LAUNCH_ENDED && agenda_is_holding(&host_agenda) &&
            !background_is_calling()) {
            release(NULL);
            continue;
        }
        bool stuck = is_deadlock(&vigil, progress);
        if (stuck && suspected && progress.state == LAUNCH_ENDED) {
            give_up_on_call(background_running_call());
            break;
        }
        if (stuck && suspected)
            agenda_give_up(&host_agenda, (Standstill){.waiter = call_occasion()});
        suspected = stuck && !suspected;
        if (progress.moved || progress.state >= LAUNCH_DOZING) nap = SHORTEST_NAP;
        if (!stuck) call_pause(nap);
    }
    set_waiting(false);
}

void wait_for_work(const Clock *work) {
    Clock own = {0}; // another thread may record the event again meanwhile
    clock_set(&own, work);
    drain(&own);
    order_host_waits_for_event(&own);
    clock_free(&own);
    printout_flush();
}

void wait_for_stream(Stream *stream) {
    Clock work = {0};
    order_outstanding_in_queue(&work, stream->queue);
    order_wait_unrecorded(stream->queue, 0);
    wait_for_work(&work);
    clock_free(&work);
}

void wait_for_device(int device) {
    if (!host_agenda.oldest) {
        order_host_waits_for_device(device);
        printout_flush();
        return;
    }
    Clock work = {0};
    order_outstanding_in_device(&work, device);
    wait_for_work(&work);
    clock_free(&work);
}

void drain_stream(const Stream *stream) {
    Clock work = {0};
    order_outstanding_in_queue(&work, stream->queue);
    drain(&work);
    clock_free(&work);
}

void drain_library(const Library *library) {
    Clock work = {0};
    AGENDA_EACH (job, &host_agenda) {
        const Function *function = job->work.kind == WORK_LAUNCH ? job->work.launch.function : NULL;
        if (handle_is(function, HANDLE_FUNCTION) && function->library == library)
            clock_join(&work, ticket_clock(job->ticket));
    }
    drain(&work);
    clock_free(&work);
}

void drain_seeded_work(void) {
    if (!host_agenda.oldest) return;
    agenda_release(&host_agenda, NULL, HOLD_BY_SEED);
    background_advance();
}

bool query_work(const Clock *work, Query *asked) {
    if (!order_host_knows(work)) {
        if (!clock_covers(&asked->work, work)) {
            clock_set(&asked->work, work);
            asked->refusals_left = 1 + (u32)shuffle_pick(3);
        }
        bool long_ago = !settings()->seeded && background_idle_seconds() > SURELY_DONE_SECONDS;
        if (asked->refusals_left && !long_ago) return asked->refusals_left--, false;
    }
    if (agenda_has(&host_agenda, work)) {
        release(work);
        background_advance();
        if (agenda_has(&host_agenda, work)) return call_pause(SHORTEST_NAP), false;
    }
    order_host_waits_for_event(work);
    return true;
}

static void note_lost_call(const Work *work) {
    Finding *finding =
        finding_new(FINDING_API_ERROR, SEVERITY_NOTE,
                    "the program ends without waiting for a host function, which never runs");
    finding_at_occasion(finding, "call", work->occasion, "queued here");
    finding_help(finding, "synchronise with its stream before the program ends");
    finding_send(finding, hash_occasion(FINDING_API_ERROR, work->occasion), 1);
}

static bool has_only_calls(void) {
    AGENDA_EACH (job, &host_agenda)
        if (job->work.kind != WORK_CALLBACK && job->work.kind != WORK_RECORD) return false;
    return true;
}

// A card abandons what is left. Here it is run as far as it goes, so that it is checked. Host
// functions may by now point at things that are gone, so they run only if other work needs them to.
void wait_at_exit(void) {
    double end = seconds_now() + EXIT_SECONDS;
    drain_seeded_work();
    set_waiting(true);
    while (!has_only_calls()) {
        release(NULL);
        Progress progress = background_advance();
        bool late = seconds_now() > end;
        if (late && progress.state == LAUNCH_ENDED) break;
        if (late || (progress.state == LAUNCH_STALLED && !background_is_calling())) {
            bool hopeless = progress.state != LAUNCH_BUSY && !progress.watches_host;
            agenda_give_up(&host_agenda, (Standstill){.kind = hopeless ? STANDSTILL_DEADLOCK
                                                                       : STANDSTILL_AT_EXIT});
        } else if (background_is_calling()) {
            call_pause(LONGEST_NAP);
        }
    }
    AGENDA_EACH (job, &host_agenda) {
        if (job->hold == HOLD_CALLBACK) note_lost_call(&job->work);
        if (job->work.kind == WORK_CALLBACK || job->work.kind == WORK_RECORD)
            ledger_close(&job->work);
    }
    background_stop();
}
