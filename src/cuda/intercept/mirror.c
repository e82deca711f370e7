// Calls that go to NVIDIA's driver and are then repeated in the model, and the host's waits.
#include "check/streams/watch.h"
#include "cuda/intercept/graph_notes.h"
#include "cuda/intercept/intercept.h"
#include "device/waiting.h"
#include "engine/gpu/batch/card.h"
#include "engine/gpu/batch/fetch.h"
#include "engine/gpu/batch/resident.h"

static bool is_fatal(Status status) {
    return status >= STATUS_ILLEGAL_ADDRESS && status <= STATUS_LAUNCH_FAILURE &&
           status != STATUS_LAUNCH_OUT_OF_RESOURCES &&
           (status < STATUS_PEER_ACCESS_ALREADY_ENABLED || status >= STATUS_HARDWARE_STACK_ERROR);
}

// A fault that the model has not explained comes from a kernel that it did not check.
static Status passed_on(Status status) {
    static bool told;
    if (!is_fatal(status) || told || finding_total(ALL_FAULTS)) return status;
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

static Status in_model(const InterceptedCall *call, ModelStep *step, const void *context) {
    WITH_MODEL(call);
    fetch_name_stream(call->stream);
    Status status = step(call, context);
    fetch_name_stream(NULL);
    return status;
}

Status intercept_mirror_by(const InterceptedCall *call, ModelStep *step, const void *context) {
    TRY(refuse_destroyed(call));
    if (!call->stream) host_functions_release();
    // The copy may wait for a resident launch, and only the model can tell that that never ends.
    bool model_leads = call->order == BLOCKING_COPY && residents_exist();
    Status of_model = model_leads ? in_model(call, step, context) : STATUS_OK;
    watch_operation_begins(); // the driver makes small copies of pinned memory itself
    Status status = call_nvidia(call);
    watch_operation_ends(false);
    WITH_MODEL(call);
    if (stream_is_capturing(call->stream)) {
        if (!status && !call->event) note_captured(call->stream);
        return status;
    }
    if (status && status != STATUS_INVALID_VALUE) return passed_on(status);
    // Padding lets the driver accept a copy that is too long.
    if (!model_leads) of_model = in_model(call, step, context);
    return status ? status : of_model;
}

static Status repeat_call(const InterceptedCall *call, const void *unused) {
    (void)unused;
    return call_model(call);
}

Status intercept_mirror(const InterceptedCall *call) {
    return intercept_mirror_by(call, repeat_call, NULL);
}

// The CPU runs some kernels, and so must know their limits.
Status intercept_set_limit(const InterceptedCall *call, u32 limit) {
    bool matters = limit == DEVICE_LIMIT_STACK || limit == DEVICE_LIMIT_HEAP;
    return matters ? intercept_mirror(call) : call_nvidia(call);
}

// warpgrind has waited for the program's launches, so a question about them would always be
// answered with yes. The model first says "not ready", as the GPU would have.
Status intercept_wait(const InterceptedCall *call) {
    TRY(refuse_destroyed(call));
    host_functions_release();
    Status status = call_nvidia(call);
    WITH_MODEL(call);
    if (!status && call_model(call) == STATUS_NOT_READY) return STATUS_NOT_READY;
    return passed_on(status);
}

// NULL is the current one.
static int device_of(const Context *context) {
    int device = device_current_index();
    GpuContext *popped;
    if (!context || nvidia.cuCtxPushCurrent_v2((GpuContext *)context)) return device;
    nvidia.cuCtxGetDevice(&device);
    nvidia.cuCtxPopCurrent_v2(&popped);
    return MIN(device, device_count() - 1);
}

Status intercept_wait_for_context(const InterceptedCall *call, const Context *context) {
    host_functions_release();
    Status status = call_nvidia(call);
    WITH_MODEL(call);
    if (!status) wait_for_device(device_of(context));
    return passed_on(status);
}

Status intercept_context_record(const InterceptedCall *call, const Context *context) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    Event *event = model_event(call->event);
    event->recorded = true;
    clock_free(&event->clock);
    order_outstanding_in_device(&event->clock, device_of(context));
    return STATUS_OK;
}

Status intercept_context_wait(const InterceptedCall *call, const Context *context) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    order_device_waits(device_of(context), &model_event(call->event)->clock);
    return STATUS_OK;
}

void model_orders_all(void) {
    for (int device = 0; device < device_count(); device++) order_host_waits_for_device(device);
}

// The call may order work in a way that the model cannot follow, so it is taken to order all of it.
Status intercept_unknown_order(const InterceptedCall *call) {
    Status status = call_nvidia(call);
    WITH_MODEL(call);
    if (!status) model_orders_all();
    return passed_on(status);
}
