// The model has a stream or an event for each of NVIDIA's.
#include "cuda/intercept/intercept.h"

static Map modelled; // by NVIDIA's handle; a destroyed one stays until that handle is used again
static _Thread_local Stream *override;

void model_stream_override(Stream *stream) { override = stream; }

static Stream *add_stream(const void *handle) {
    Stream *stream = NULL;
    u32 flags = 0;
    nvidia.cuStreamGetFlags((GpuStream *)handle, &flags);
    api_stream_create_with_priority(&stream, flags & STREAM_NON_BLOCKING, 0);
    map_put(&modelled, (uintptr_t)handle, stream);
    return stream;
}

static Event *add_event(const void *handle) {
    Event *event = NULL;
    api_event_create_with_flags(&event, 0);
    map_put(&modelled, (uintptr_t)handle, event);
    return event;
}

// NULL if the model has not seen the handle, or has forgotten it.
static void *known(const void *handle) {
    void *object = handle ? map_get(&modelled, (uintptr_t)handle) : NULL;
    return handle_known(object) ? object : NULL;
}

Stream *model_stream(const void *stream) {
    if (override) return override;
    if ((uintptr_t)stream <= (uintptr_t)STREAM_PER_THREAD) return (Stream *)stream;
    return known(stream) ?: add_stream(stream);
}

Event *model_event(const void *event) { return event ? known(event) ?: add_event(event) : NULL; }

static bool is_destroyed(const void *handle) {
    const Handle *object = known(handle);
    return object && object->destroyed.call;
}

Status refuse_destroyed(const InterceptedCall *call) {
    if (!call->stream && !call->event) return STATUS_OK;
    WITH_MODEL(call);
    return is_destroyed(call->stream) || is_destroyed(call->event) ? call_model(call) : STATUS_OK;
}

Status intercept_create_stream(const InterceptedCall *call, Stream **stream) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    add_stream(*stream);
    return STATUS_OK;
}

Status intercept_create_event(const InterceptedCall *call, Event **event) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    add_event(*event);
    return STATUS_OK;
}

Status intercept_destroy(const InterceptedCall *call) {
    WITH_MODEL(call);
    TRY(call_model(call));
    return call_nvidia(call);
}
