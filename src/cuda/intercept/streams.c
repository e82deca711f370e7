// The model has a stream or an event for each of NVIDIA's. Here are those, and the calls that need
// nothing else.
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/card.h"

#include <stdatomic.h>

static Map modelled; // by NVIDIA's handle; a destroyed one stays until that handle is used again
static atomic_bool captures; // the program has begun one
static _Thread_local Stream *override;

bool stream_is_capturing(GpuStream *stream) {
    u32 state = 0;
    return stream && captures && (nvidia.cuStreamIsCapturing(stream, &state) || state);
}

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

// The driver may crash on a destroyed handle, so then only the model is called.
static Status refuse_destroyed(const InterceptedCall *call) {
    if (!call->stream && !call->event) return STATUS_OK;
    WITH_MODEL(call);
    return is_destroyed(call->stream) || is_destroyed(call->event) ? call_model(call) : STATUS_OK;
}

static bool is_fatal(Status status) {
    return status >= STATUS_ILLEGAL_ADDRESS && status <= STATUS_LAUNCH_FAILURE &&
           status != STATUS_LAUNCH_OUT_OF_RESOURCES &&
           (status < STATUS_PEER_ACCESS_ALREADY_ENABLED || status >= STATUS_HARDWARE_STACK_ERROR);
}

// A fault that the model has not explained comes from a kernel that it did not check.
static Status passed_on(Status status) {
    static bool told;
    if (!is_fatal(status) || told || finding_total(UINT32_MAX >> (32 - FINDING_LEAK)))
        return status;
    told = true;
    Finding *finding = call_finding(FINDING_API_ERROR,
                                    "the GPU reports %s, from earlier work that was not checked",
                                    status_name(status));
    if (instrumenting_is_on())
        finding_help(
            finding,
            "if that happens only under warpgrind, use --plain-paths, which rewrites no kernel");
    return call_send(finding, status);
}

Status intercept_mirror(const InterceptedCall *call) {
    TRY(refuse_destroyed(call));
    Status status = call_nvidia(call);
    if (stream_is_capturing(call->stream)) return status;
    WITH_MODEL(call);
    if (status && status != STATUS_INVALID_VALUE) return passed_on(status);
    // Padding lets the driver accept a copy that is too long.
    Status of_model = call_model(call);
    return status ? status : of_model;
}

Status intercept_wait(const InterceptedCall *call) {
    TRY(refuse_destroyed(call));
    Status status = call_nvidia(call);
    WITH_MODEL(call);
    if (!status) call_model(call);
    return passed_on(status);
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

Status intercept_begin_capture(const InterceptedCall *call) {
    captures = true;
    return call_nvidia(call);
}

// The call may order work in a way that the model cannot follow, so it is taken to order all of it.
Status intercept_unknown_order(const InterceptedCall *call) {
    Status status = call_nvidia(call);
    WITH_MODEL(call);
    for (int device = 0; !status && device < device_count(); device++)
        order_host_waits_for_device(device);
    return passed_on(status);
}
