#include "device/nested.h"

#include "base/settings.h"
#include "device/agenda.h"
#include "device/launch_check.h"
#include "device/saving/saving.h"

struct Family {
    Work parent; // without its data
    Queue *own;  // of the parent's threads after their first request, and then of tail launches
    Map streams, events;
    VEC(Queue *) queues;
    VEC(Request) requests, tails;
    Agenda agenda;
};

Family *family_new(const Work *parent, const Queue *ticket) {
    Family *family = xalloc(sizeof *family);
    family->parent = *parent;
    family->parent.in_ledger = false;
    family->parent.data = NULL;
    family->own = queue_create(QUEUE_IN_KERNEL, parent->device, 0);
    order_wait(family->own, ticket_clock(ticket));
    return family;
}

void family_take(Family *family, const Request *request, Launch *parent) {
    if (request->stream == STREAM_TAIL) {
        VEC_PUSH(&family->tails, *request);
        return;
    }
    VEC_PUSH(&family->requests, *request);
    order_record(&VEC_LAST(&family->requests).after, family->own);
    parent->footprint = order_go_on(parent->footprint, family->own);
}

static Queue *queue_of(Family *family, u64 stream) {
    Queue *queue = stream == STREAM_FIRE_AND_FORGET ? NULL : map_get(&family->streams, stream);
    if (queue) return queue;
    queue = queue_create(QUEUE_IN_KERNEL, family->parent.device, family->parent.occasion.stack);
    map_put(&family->streams, stream, queue);
    VEC_PUSH(&family->queues, queue);
    return queue;
}

static Clock *event_of(Family *family, u64 event) {
    Clock *clock = map_get(&family->events, event);
    if (!clock) map_put(&family->events, event, clock = xalloc(sizeof *clock));
    return clock;
}

static void launch_child(Family *family, const Request *request, Queue *queue) {
    Work work = family->parent;
    LaunchShape *shape = &work.launch.shape;
    *shape = (LaunchShape){.dynamic_shared = request->dynamic_shared};
    for (u32 axis = 0; axis < 3; axis++) {
        shape->grid[axis] = request->grid[axis];
        shape->block[axis] = request->block[axis];
    }
    work.occasion.place = request->place;
    work.data = request->params;
    work.data_size = request->kernel->param_bytes;
    work.launch.function =
        library_function(work.launch.function->library, request->kernel->function->name);
    Status host_error = call_last_error(false);
    if (UNLIKELY(settings()->draft_folder)) saving_look_back(NULL);
    if (!launch_check(work.launch.function, request->kernel, shape, request->place)) {
        agenda_issue(&family->agenda, &work, queue, HOLD_NONE);
        return;
    }
    if (settings()->draft_folder) saving_refused(&work, request->kernel);
    launch_refuse(&work);
    call_last_error(true); // the failure is the launching thread's, not the host's
    call_fail(host_error);
}

static void transfer_for_child(Family *family, const Request *request, Queue *queue) {
    bool copies = request->kind == REQUEST_COPY;
    Work work = {.kind = copies ? WORK_COPY : WORK_FILL,
                 .occasion = {copies ? "cudaMemcpyAsync" : "cudaMemsetAsync",
                              family->parent.occasion.stack, .place = request->place},
                 .device = family->parent.device,
                 .copy = {.transfer = {.asynchronous = true,
                                       .to = {.address = request->to},
                                       .from = {.address = request->from},
                                       .width = request->size,
                                       .height = 1,
                                       .depth = 1,
                                       .direction = COPY_DEVICE_TO_DEVICE},
                          .pattern = (u32)request->from,
                          .pattern_bytes = 1}};
    Status host_error = call_last_error(false);
    if (!agenda_issue(&family->agenda, &work, queue, HOLD_NONE)) return;
    call_last_error(true);
    call_fail(host_error);
}

static void issue(Family *family, Request *request, Queue *queue) {
    order_wait(queue, &request->after);
    switch (request->kind) {
    case REQUEST_LAUNCH: launch_child(family, request, queue); break;
    case REQUEST_COPY:
    case REQUEST_FILL: transfer_for_child(family, request, queue); break;
    case REQUEST_RECORD: order_record(event_of(family, request->event), queue); break;
    case REQUEST_WAIT: order_wait(queue, event_of(family, request->event)); break;
    }
    clock_free(&request->after);
    free(request->params);
}

static void join_streams(Family *family) {
    Clock done = {0};
    VEC_EACH (queue, &family->queues) {
        order_record(&done, *queue);
        order_wait(family->own, &done);
        queue_destroy(*queue);
    }
    clock_free(&done);
    VEC_FREE(&family->queues);
}

Progress family_advance(Family *family, bool parent_has_ended) {
    Progress issued = {.moved = family->requests.count};
    VEC_EACH (request, &family->requests) issue(family, request, queue_of(family, request->stream));
    VEC_FREE(&family->requests);
    Progress progress = progress_of_both(issued, agenda_advance(&family->agenda));
    if (!parent_has_ended || progress.state != LAUNCH_ENDED) return progress;
    join_streams(family);
    issued.moved = family->tails.count;
    VEC_EACH (request, &family->tails) issue(family, request, family->own);
    VEC_FREE(&family->tails);
    return progress_of_both(progress_of_both(progress, issued), agenda_advance(&family->agenda));
}

void family_give_up(Family *family, Standstill why) { agenda_give_up(&family->agenda, why); }

void family_end(Family *family, Queue *ticket) {
    Clock all = {0};
    order_record(&all, family->own);
    ticket_takes_in(ticket, &all);
    clock_free(&all);
    for (size_t i = 0; i < family->events.capacity; i++) {
        Clock *clock = family->events.entries[i].value;
        if (clock) clock_free(clock);
        free(clock);
    }
    queue_destroy(family->own);
    map_free(&family->streams);
    map_free(&family->events);
    VEC_FREE(&family->agenda.unblocked);
    free(family);
}
