// Events: the work that one stands for, and the time at which that was done.
#pragma once
#include "device/work.h"

enum { EVENT_UNTIMED = 2, EVENT_INTERPROCESS = 4 };

typedef VEC(struct Node *) Nodes;

// The work that the program last asked about, in one stream or event.
typedef struct Query {
    Clock work;
    u32 refusals_left;
} Query;

typedef struct Event {
    Handle handle;
    u32 flags;
    bool recorded;
    bool shared; // with another process
    Clock clock;
    double time;
    Work *unstamped; // its record, while that waits in the agenda
    Query asked;
    Occasion unanswered; // a call for the elapsed time that was not ready, if `call` is set
    u64 capture_id;      // of the capture in which it was last recorded; else 0
    Nodes frontier;
} Event;

void event_record(Event *event, const Work *work, Queue *queue);
void event_stamp(Event *event); // the work before its record has ended
void event_await(Event *event, Queue *queue);
void event_destroy(Event *event);

// The program asked for the time up to this event, and got it or did not.
void event_note_answer(Event *event, bool ready);
void events_report_unanswered(void); // at exit; needs no lock
