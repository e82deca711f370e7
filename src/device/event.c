#include "device/event.h"

#include "check/words.h"
#include "device/background.h"

#include <stdatomic.h>

static _Atomic u32 unanswered_count;

void event_note_answer(Event *event, bool ready) {
    unanswered_count += (u32)!ready - (event->unanswered.call != NULL);
    event->unanswered = ready ? (Occasion){0} : call_occasion();
}

static void report_unanswered(void *object, void *context) {
    Event *event = object;
    (void)context;
    if (!event->unanswered.call) return;
    Finding *finding = finding_new(FINDING_API_ERROR, SEVERITY_WARNING,
                                   "%s gives no time, since nothing has waited for its events",
                                   event->unanswered.call);
    finding_at_occasion(finding, "call", event->unanswered,
                        "this returns \"not ready\", and is not asked again");
    finding_help(finding, "call cudaEventSynchronize on the second event first");
    finding_send(finding, hash_occasion(FINDING_API_ERROR, event->unanswered), 1);
    event_note_answer(event, true);
}

void events_report_unanswered(void) {
    if (!unanswered_count) return;
    PLAIN_CALL();
    handle_each(HANDLE_EVENT, report_unanswered, NULL);
}

static void forget_record(Event *event) {
    report_unanswered(event, NULL);
    if (event->unstamped) event->unstamped->event = NULL;
    event->unstamped = NULL;
}

void event_stamp(Event *event) {
    event->time = seconds_now();
    event->unstamped = NULL;
}

void event_record(Event *event, const Work *work, Queue *queue) {
    forget_record(event);
    order_record(&event->clock, queue);
    event->recorded = true;
    event->capture_id = 0;
    if (!agenda_has(&host_agenda, &event->clock)) {
        event_stamp(event);
        return;
    }
    agenda_issue(&host_agenda, work, queue, HOLD_NONE);
    order_record(&event->clock, queue);
}

void event_await(Event *event, Queue *queue) {
    if (event->recorded)
        order_wait(queue, &event->clock);
    else
        order_wait_unrecorded(queue, call_occasion().stack);
}

void event_destroy(Event *event) {
    forget_record(event);
    clock_free(&event->clock);
    clock_free(&event->asked.work);
    VEC_FREE(&event->frontier);
    handle_destroy(event);
}
