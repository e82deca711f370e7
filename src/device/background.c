#include "device/background.h"

#include "base/settings.h"
#include "base/threads.h"
#include "device/ledger.h"
#include "device/printout.h"
#include "finding/progress.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define PATIENCE_SECONDS 0.05
#define SEEDED_PATIENCE_SECONDS 0.5
#define LATER_PATIENCE_SECONDS 0.2e-3 // once the program has been seen to wait by other means
#define SHORTEST_NAP 20e-6
#define LONGEST_NAP 2e-3
enum { MOST_CALLS = 4096 }; // during which a host function is held

Agenda host_agenda;

static struct Background {
    bool serves_launches, serves_calls, stopped;
    bool hurried;
    bool sleeps;  // the thread that serves launches does, until it is woken
    bool stirred; // something has changed that no pass has seen
    u32 waiters;
    u32 calls_left;
    double deadline, last_issue; // when host functions are let go, or 0; and when work last came
    Progress progress;           // of the last pass
    VEC(AgendaJob *) calls;      // the first is running
} own;

static _Atomic bool has_work;
static _Thread_local bool is_server;

static void forget_in_child(void) {
    own = (struct Background){0};
    host_agenda = (Agenda){0};
    has_work = false;
}
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

bool background_has_work(void) { return has_work; }
bool background_is_running(void) { return is_server; }
bool background_is_calling(void) { return own.calls.count; }
const Work *background_running_call(void) { return &own.calls.items[0]->work; }
void background_stop(void) { own.stopped = true; }
double background_idle_seconds(void) { return seconds_now() - own.last_issue; }

Progress background_advance(void) {
    own.stirred = false;
    own.progress = agenda_advance(&host_agenda);
    if (own.progress.state != LAUNCH_ENDED && settings()->seeded) {
        agenda_release(&host_agenda, NULL, HOLD_BY_SEED);
        bool moved = own.progress.moved;
        own.progress = agenda_advance(&host_agenda);
        own.progress.moved |= moved;
    }
    has_work = host_agenda.oldest;
    if (!has_work) own.deadline = 0;
    if (own.progress.moved && own.waiters) call_wake_all();
    return own.progress;
}

static void release_host_functions(void) {
    own.deadline = 0;
    AGENDA_EACH (job, &host_agenda) {
        own.hurried |= job->hold == HOLD_CALLBACK && own.calls_left;
        own.stirred |= job->hold == HOLD_CALLBACK;
    }
    if (!own.stirred) return;
    agenda_release(&host_agenda, NULL, HOLD_BY_SEED);
    agenda_release(&host_agenda, NULL, HOLD_CALLBACK);
}

static double patience(void) {
    if (own.hurried) return LATER_PATIENCE_SECONDS;
    return settings()->seeded ? SEEDED_PATIENCE_SECONDS : PATIENCE_SECONDS;
}

// A launch that is stalled on device memory can be released only by other work, after which the
// agenda is advanced anyway.
static bool needs_looking_after(void) {
    if (own.stirred || own.progress.watches_host || progress_stop_requested()) return true;
    return own.progress.state >= LAUNCH_DOZING &&
           (!settings()->seeded || background_idle_seconds() > patience());
}

static void *serve_launches(void *unused) {
    CALL_SCOPE(call_begin("a stream's work", 0));
    is_server = true;
    for (double nap = SHORTEST_NAP; !own.stopped;) {
        own.sleeps = !host_agenda.oldest;
        call_pause(own.sleeps ? -1 : nap);
        if (own.sleeps) nap = SHORTEST_NAP;
        nap = MIN(nap * 1.5, own.deadline && own.hurried ? LATER_PATIENCE_SECONDS : LONGEST_NAP);
        if (own.stopped || !host_agenda.oldest) continue;
        if (own.deadline && seconds_now() > own.deadline) release_host_functions();
        if (own.waiters && own.stirred) call_wake_all();
        if (own.waiters || !needs_looking_after()) continue;
        Progress progress = background_advance();
        if (progress.moved || progress.state >= LAUNCH_DOZING) nap = SHORTEST_NAP;
    }
    return unused;
}

static void run_host_function(void *data) {
    const Work *work = data;
    Status failure = device_at(work->device)->failure;
    if (work->callback.with_status)
        work->callback.with_status(work->callback.stream, failure, work->callback.argument);
    else if (!failure)
        work->callback.function(work->callback.argument);
}

// The function may read the results of the work before it, and may tell the program's threads.
static void *serve_calls(void *unused) {
    CALL_SCOPE(call_begin("a host function", 0));
    // The lock has let thread_start name it. From here on it counts among the program's threads.
    pthread_setname_np(pthread_self(), "host-function");
    for (;;) {
        while (!own.calls.count) call_pause(-1);
        AgendaJob *job = own.calls.items[0];
        order_host_waits_for_event(ticket_clock(job->ticket));
        printout_flush();
        call_back(run_host_function, &job->work);
        memmove((void *)own.calls.items, (void *)(own.calls.items + 1),
                --own.calls.count * sizeof job);
        ledger_close(&job->work);
        agenda_end_job(&host_agenda, job);
        own.stirred = true;
        if (!host_agenda.oldest) background_advance();
        call_wake_all();
    }
    return unused;
}

static void start(bool *started, void *(*function)(void *)) {
    if (!*started && !(*started = thread_start(function, NULL))) out_of_memory();
}

void background_call(AgendaJob *job) {
    job->hold = HOLD_CALLING;
    VEC_PUSH(&own.calls, job);
    start(&own.serves_calls, serve_calls);
    call_wake_all();
}

void background_stand_by(bool waits) { own.waiters += waits ? 1 : -1; }

double background_call_begins(void) { return own.deadline ? seconds_now() : 0; }

void background_call_ends(double began) {
    if (own.deadline && !own.calls_left--) {
        own.calls_left = 0;
        release_host_functions();
    }
    if (host_agenda.oldest) background_advance();
    own.last_issue = seconds_now();
    if (!host_agenda.oldest) return;
    // The time that the host spends in calls does not count.
    if (own.deadline && began) own.deadline += own.last_issue - began;
    if (!own.deadline) {
        own.deadline = own.last_issue + patience();
        own.calls_left = MOST_CALLS;
    }
    start(&own.serves_launches, serve_launches);
    if (own.sleeps) call_wake_all();
}
