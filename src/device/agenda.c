#include "device/agenda.h"

#include "device/background.h"
#include "device/conditional.h"
#include "device/event.h"
#include "device/launch.h"
#include "device/ledger.h"
#include "device/shuffle.h"

#include <string.h>

// Launches that keep each other going are left after so many passes, so that the host can go on.
enum { MOST_PASSES = 1024 };

static AgendaJob *blocker_of(const AgendaJob *job, AgendaJob *newest) {
    while (newest && !ticket_follows(job->ticket, newest->ticket)) newest = newest->older;
    return newest;
}

static void enlist(Agenda *agenda, AgendaJob *job) {
    AgendaJob *blocker = job->launch ? NULL : blocker_of(job, job->older);
    if (blocker) {
        job->next_waiter = blocker->first_waiter;
        blocker->first_waiter = job;
    } else {
        VEC_PUSH(&agenda->unblocked, job);
    }
}

static void keep(Agenda *agenda, const AgendaJob *draft) {
    AgendaJob *job = xalloc(sizeof *job);
    *job = *draft;
    job->work = work_copy(&draft->work);
    if (job->launch) launch_park(job->launch, &job->work);
    if (job->work.kind == WORK_RECORD) job->work.event->unstamped = &job->work;
    job->older = agenda->newest;
    *(agenda->newest ? &agenda->newest->newer : &agenda->oldest) = job;
    agenda->newest = job;
    enlist(agenda, job);
}

void agenda_end_job(Agenda *agenda, AgendaJob *job) {
    AgendaJob **at = agenda->unblocked.items, **end = at + --agenda->unblocked.count;
    while (*at != job) at++;
    memmove((void *)at, (void *)(at + 1), (end - at) * sizeof *at);
    *(job->older ? &job->older->newer : &agenda->oldest) = job->newer;
    *(job->newer ? &job->newer->older : &agenda->newest) = job->older;
    // The list of waiters has the newest first.
    AgendaJob *waiter = NULL, *next = NULL;
    for (AgendaJob *each = job->first_waiter; each; waiter = each, each = next) {
        next = each->next_waiter;
        each->next_waiter = waiter;
    }
    for (; waiter; waiter = next) {
        next = waiter->next_waiter;
        enlist(agenda, waiter);
    }
    ticket_end(job->ticket, NULL);
    work_free(&job->work);
    free(job);
}

static Status step(AgendaJob *job, bool is_kept) {
    Work *work = &job->work;
    job->progress = (Progress){LAUNCH_ENDED, .moved = true};
    if (work->kind == WORK_RECORD) {
        if (work->event) event_stamp(work->event);
        ledger_close(work);
        return STATUS_OK;
    }
    if (job->branching) {
        job->progress = branching_advance(job->branching);
        if (job->progress.state == LAUNCH_ENDED) ledger_close(work);
        return STATUS_OK;
    }
    if (work->kind != WORK_LAUNCH) return work_perform(work, job->ticket);
    if (!job->launch) job->launch = launch_start(work, job->ticket, job->overlaps);
    if (!job->launch) return STATUS_OK;
    if (is_kept && background_is_running()) launch_park(job->launch, work);
    job->progress = launch_advance(job->launch);
    if (is_kept && job->progress.state != LAUNCH_ENDED) launch_park(job->launch, work);
    return STATUS_OK;
}

// A stream's allocation has addresses of its own, so it need not wait for anything.
static bool may_go_ahead(const Work *work) {
    return work->kind == WORK_ALLOCATE && !memory_near(work->address)->keeps_address;
}

Status agenda_issue(Agenda *agenda, const Work *work, Queue *queue, JobHold hold) {
    AgendaJob job = {.work = *work, .hold = work->kind == WORK_CALLBACK ? HOLD_CALLBACK : hold};
    if (work->kind == WORK_LAUNCH && work->launch.shape.starts_early)
        job.overlaps = order_latest_launch(queue);
    ledger_open(&job.work);
    job.ticket = ticket_new(queue, work->mark);
    if (work->kind == WORK_CONDITIONAL) job.branching = branching_new(work, job.ticket);
    if (work->kind != WORK_RECORD)
        order_set_latest_launch(queue,
                                work->kind == WORK_LAUNCH ? order_latest(queue) : (Moment){0});
    if (!job.hold && (may_go_ahead(work) || !blocker_of(&job, agenda->newest))) {
        Status status = step(&job, false);
        if (job.progress.state == LAUNCH_ENDED) {
            ticket_end(job.ticket, queue);
            return status;
        }
    }
    keep(agenda, &job);
    return STATUS_OK;
}

// It runs as if the thread had the job's device current.
static void step_kept(AgendaJob *job) {
    Context *context = context_current();
    context_set_current(device_at(job->work.device)->primary);
    step(job, true);
    context_set_current(context);
}

static void shuffle_rest(Agenda *agenda, size_t at) {
    AgendaJob **jobs = agenda->unblocked.items,
              **chosen = jobs + at + shuffle_pick(agenda->unblocked.count - at);
    AgendaJob *job = *chosen;
    *chosen = jobs[at];
    jobs[at] = job;
}

// Gives each unblocked job one step. `again` is set if another pass may get further.
static Progress pass(Agenda *agenda, bool *again) {
    Progress all = {0};
    for (size_t at = 0; at < agenda->unblocked.count;) {
        shuffle_rest(agenda, at);
        AgendaJob *job = agenda->unblocked.items[at];
        if (!job->hold && job->work.kind == WORK_CALLBACK) background_call(job);
        if (job->hold) {
            at++;
            continue;
        }
        step_kept(job);
        all = progress_of_both(all, job->progress);
        *again |= job->progress.moved && job->progress.state != LAUNCH_BUSY;
        if (job->progress.state == LAUNCH_ENDED)
            agenda_end_job(agenda, job);
        else
            at++;
    }
    return all;
}

Progress agenda_advance(Agenda *agenda) {
    bool moved = false;
    for (u32 passes = 1;; passes++) {
        bool again = false;
        Progress all = pass(agenda, &again);
        all.moved = moved |= all.moved;
        if (!again || all.state == LAUNCH_ENDED) return all;
        if (passes == MOST_PASSES) return progress_of_both(all, (Progress){.state = LAUNCH_BUSY});
    }
}

bool agenda_has(const Agenda *agenda, const Clock *wanted) {
    // Whatever is wanted follows an unblocked job, or is one.
    VEC_EACH (job, &agenda->unblocked)
        if (!wanted || ticket_is_in((*job)->ticket, wanted)) return true;
    return false;
}

void agenda_release(Agenda *agenda, const Clock *wanted, JobHold hold) {
    AGENDA_EACH (job, agenda)
        if (job->hold == hold && (!wanted || ticket_is_in(job->ticket, wanted)))
            job->hold = HOLD_NONE;
}

bool agenda_is_holding(const Agenda *agenda) {
    VEC_EACH (job, &agenda->unblocked)
        if ((*job)->hold == HOLD_BY_SEED || (*job)->hold == HOLD_CALLBACK) return true;
    return false;
}

static Occasion first_behind(const AgendaJob *job) {
    for (const AgendaJob *later = job->newer; later; later = later->newer)
        if (later->work.kind != WORK_RECORD && ticket_follows(later->ticket, job->ticket))
            return later->work.occasion;
    return (Occasion){0};
}

void agenda_give_up(Agenda *agenda, Standstill why) {
    AgendaJob *first = NULL;
    AGENDA_EACH (job, agenda) {
        bool waits = job->launch || (job->branching && job->progress.state != LAUNCH_ENDED);
        why.other_waiting += first && waits;
        if (!first && waits) first = job;
    }
    if (!first) return;
    if (!why.behind.call) why.behind = first_behind(first);
    if (first->launch)
        launch_give_up(first->launch, why);
    else
        branching_give_up(first->branching, why);
}
