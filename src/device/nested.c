#include "device/nested.h"

#include "check/words.h"
#include "device/launch_check.h"

// The streams and events of one grid.
typedef struct Family {
    const Work *parent;
    Clock born;
    Map streams, events;
    VEC(Queue *) queues;
} Family;

static Queue *queue_of(Family *family, u64 stream) {
    Queue *queue = stream == STREAM_FIRE_AND_FORGET ? NULL : map_get(&family->streams, stream);
    if (queue) return queue;
    queue = queue_create(QUEUE_GRAPH_NODE, family->parent->device, family->parent->occasion.stack);
    order_wait(queue, &family->born);
    map_put(&family->streams, stream, queue);
    VEC_PUSH(&family->queues, queue);
    return queue;
}

static Clock *event_of(Family *family, u64 event) {
    Clock *clock = map_get(&family->events, event);
    if (!clock) map_put(&family->events, event, clock = xalloc(sizeof *clock));
    return clock;
}

static void launch_child(const Work *parent, const Request *request, Queue *queue) {
    Work work = *parent;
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
        library_function(parent->launch.function->library, request->kernel->function->name);
    Status host_error = call_last_error(false);
    if (!launch_check(work.launch.function, request->kernel, shape, request->place)) {
        work_run(&work, queue);
        return;
    }
    launch_refuse(&work);
    call_last_error(true); // the failure is the launching thread's, not the host's
    call_fail(host_error);
}

static void perform(Family *family, const Request *request, Queue *queue) {
    Transfer transfer = {
        .occasion = {request->kind == REQUEST_COPY ? "cudaMemcpyAsync" : "cudaMemsetAsync",
                     family->parent->occasion.stack, request->place},
        .queue = queue,
        .asynchronous = true,
        .to = {.address = request->to},
        .from = {.address = request->from},
        .width = request->size,
        .height = 1,
        .depth = 1,
        .direction = COPY_DEVICE_TO_DEVICE};
    switch (request->kind) {
    case REQUEST_LAUNCH: launch_child(family->parent, request, queue); break;
    case REQUEST_COPY: copy_run(&transfer); break;
    case REQUEST_FILL: copy_fill(&transfer, (u32)request->from, 1); break;
    case REQUEST_RECORD: order_record(event_of(family, request->event), queue); break;
    case REQUEST_WAIT: order_wait(queue, event_of(family, request->event)); break;
    }
}

static void note_limit(const Request *request) {
    u64 key = hash_mix(FINDING_RACE, REQUEST_LAUNCH);
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_RACE, SEVERITY_NOTE,
                    "races between a grid and the work that it launches are not checked");
    finding_at_device(
        finding, "launch", request->place,
        "this runs after the whole of its parent here, but may run beside it on a GPU");
    finding_send(finding, key, 1);
}

void nested_run(const Work *parent, Queue *queue, Requests *requests) {
    Family family = {.parent = parent};
    order_record(&family.born, queue);
    VEC_EACH (request, requests) {
        if (request->stream == STREAM_TAIL) continue;
        note_limit(request);
        perform(&family, request, queue_of(&family, request->stream));
    }
    VEC_EACH (child, &family.queues) {
        order_record(&family.born, *child);
        order_wait(queue, &family.born);
        queue_destroy(*child);
    }
    VEC_EACH (request, requests) {
        if (request->stream == STREAM_TAIL) perform(&family, request, queue);
        free(request->params);
    }
    for (size_t i = 0; i < family.events.capacity; i++) {
        Clock *clock = family.events.entries[i].value;
        if (clock) clock_free(clock);
        free(clock);
    }
    clock_free(&family.born);
    map_free(&family.streams);
    map_free(&family.events);
    VEC_FREE(&family.queues);
    VEC_FREE(requests);
}
