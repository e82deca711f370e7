// The GPU knows nothing of resident launches, so the model has to order the program's calls with
// them.
#include "cuda/intercept/intercept.h"
#include "device/event.h"
#include "device/waiting.h"
#include "engine/gpu/batch/resident.h"

static GpuStream *stream_of(const InterceptedCall *call) {
    return stream_named(call, call->stream);
}

// Events and graphs are for the model alone to order.
static bool gives_gpu_work(const InterceptedCall *call) {
    return call->order >= IN_STREAM && call->order <= HOST_FUNCTION && !call->event &&
           !stream_is_capturing(call->stream);
}

// The model waits first, since it can tell when the wait would never end.
static void wait_in_model(const InterceptedCall *call) {
    Stream *stream = model_stream(call->stream);
    const Event *event = model_event(call->event);
    host_functions_release();
    if (call->order == WAITS_FOR_DEVICE)
        wait_for_device(device_current_index());
    else if (call->order == WAITS_FOR_EVENT && event)
        wait_for_work(&event->clock);
    else if (call->order == WAITS_FOR_STREAM && !stream_find(&stream))
        drain_stream(stream);
}

void call_meets_residents(const InterceptedCall *call) {
    if (!residents_exist()) return;
    WITH_MODEL(call);
    if (call->order >= WAITS_FOR_STREAM) wait_in_model(call);
    residents_settle();
    if (residents_exist() && gives_gpu_work(call))
        residents_before_work(stream_of(call), model_stream(stream_of(call)));
}

void call_leaves_residents(const InterceptedCall *call) {
    if (!residents_exist()) return;
    WITH_MODEL(call);
    if (gives_gpu_work(call) && call->order != HOST_FUNCTION)
        residents_after_work(stream_of(call), model_stream(stream_of(call)));
    residents_settle();
}
