// Work that has been issued and has not ended. Most never gets here, for it runs within the call
// that issues it. The rest is a launch that waits for something outside it, a host function,
// whatever follows one of those, and what --seed holds back. The host's streams share one agenda,
// and each grid that launches work has one of its own.
#pragma once
#include "device/work.h"

typedef enum JobHold {
    HOLD_NONE,
    HOLD_BY_SEED,
    HOLD_CALLBACK, // until the program could be waiting for it
    HOLD_CALLING,  // the thread of host functions has it
} JobHold;

typedef struct AgendaJob {
    Work work;
    Queue *ticket;
    Moment overlaps; // of a dependent launch: the launch ahead of it
    JobHold hold;
    struct RunningLaunch *launch; // once it has started
    struct Branching *branching;  // of a conditional node
    Progress progress;            // at its last step
    struct AgendaJob *older, *newer;
    // A job waits on one that it follows at a time. These link the jobs that wait on the same one.
    struct AgendaJob *first_waiter, *next_waiter;
} AgendaJob;

typedef struct Agenda {
    AgendaJob *oldest, *newest;
    VEC(AgendaJob *) unblocked; // those that follow no other
} Agenda;

// Gives the work its place in the queue's order, and runs it if nothing is in its way. Otherwise it
// keeps a copy, and then succeeds. Not for graphs or for waits on events.
Status agenda_issue(Agenda *agenda, const Work *work, Queue *queue, JobHold hold);
// Runs all that can run, until each launch has ended or waits again.
Progress agenda_advance(Agenda *agenda);
void agenda_end_job(Agenda *agenda, AgendaJob *job); // one that is unblocked

// For the jobs among `wanted`, or for all if that is NULL.
bool agenda_has(const Agenda *agenda, const Clock *wanted);
void agenda_release(Agenda *agenda, const Clock *wanted, JobHold hold);

bool agenda_is_holding(const Agenda *agenda); // some job that could be released

// Gives up the oldest launch that waits. That fails its device, and so ends the others there.
void agenda_give_up(Agenda *agenda, Standstill why);

#define AGENDA_EACH(job, agenda) for (AgendaJob *job = (agenda)->oldest; job; (job) = (job)->newer)
