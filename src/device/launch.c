#include "device/launch.h"
#include "base/filter.h"
#include "base/settings.h"
#include "device/capture.h"
#include "device/launch_check.h"
#include "device/launch_options.h"
#include "device/ledger.h"
#include "device/nested.h"

#include <string.h>

enum { EXTRA_END, EXTRA_BUFFER, EXTRA_SIZE };

static Status unpack_extra(void **extra, Work *work) {
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; (uintptr_t)extra[0] != EXTRA_END; extra += 2) {
        REQUIRE((uintptr_t)extra[0] <= EXTRA_SIZE, "its `extra` list has an unknown key");
        if ((uintptr_t)extra[0] == EXTRA_BUFFER)
            buffer = extra[1];
        else
            size = extra[1];
    }
    REQUIRE(buffer && size, "its `extra` list lacks the parameter buffer or its size");
    memcpy(work->data, buffer, MIN(*size, work->data_size));
    if (*size >= work->data_size && *size <= align_up(work->data_size, 8)) return STATUS_OK;
    // The driver launches with a buffer that is too short.
    return call_misuse(*size < work->data_size ? STATUS_OK : STATUS_LAUNCH_OUT_OF_RESOURCES,
                       "the parameter buffer has %zu bytes, and the kernel takes %zu", *size,
                       work->data_size);
}

static Status pack_arguments(const Kernel *kernel, void **arguments, void **extra, Work *work) {
    const PtxFunction *code = kernel->function;
    work->data_size = kernel->param_bytes;
    work->data = xalloc(work->data_size + 1);
    if (!code->param_count) return STATUS_OK;
    REQUIRE(!arguments || !extra, "the arguments are given both as an array and in `extra`");
    if (extra) return unpack_extra(extra, work);
    REQUIRE(arguments, "the kernel has parameters, but the array of arguments is null");
    for (u32 i = 0; i < code->param_count; i++) {
        const Allocation *near = memory_near((uintptr_t)arguments[i]);
        REQUIRE(arguments[i] && (!near || memory_host_visible(near)),
                "args[%u] must be the address of the host variable that holds the argument", i);
        memcpy((u8 *)work->data + kernel->param_offsets[i], arguments[i], code->params[i]->size);
    }
    return STATUS_OK;
}

static Status prepare(const void *function, void **arguments, void **extra, Work *work) {
    Kernel *kernel;
    TRY(function_find(function, &work->launch.function));
    TRY(function_kernel(work->launch.function, &kernel));
    TRY(pack_arguments(kernel, arguments, extra, work));
    return launch_check(work->launch.function, kernel, &work->launch.shape, NULL);
}

static void excuse(Allocation *allocation, void *context) {
    (void)context;
    copy_excuse_launch(&allocation->base, sizeof allocation->base);
}

void launch_refuse(Work *work) {
    ledger_fail_launch(work, OUTCOME_REFUSED, CHECK_API, "was refused, and never ran");
    copy_excuse_launch(work->data, work->data_size);
}

Status launch_prepare(const void *function, const LaunchShape *shape, void **arguments,
                      void **extra, Work *work) {
    *work = work_new(WORK_LAUNCH);
    work->launch.shape = *shape;
    Status status = prepare(function, arguments, extra, work);
    if (!status) return STATUS_OK;
    if (status == STATUS_NO_KERNEL_IMAGE_FOR_DEVICE || status == STATUS_INVALID_PTX) {
        if (work->launch.function->library->refusal)
            launch_refuse(work);
        else
            ledger_close_launch(work, OUTCOME_UNCHECKED, 0);
        memory_each(excuse, NULL); // nothing says what its arguments are
    } else {
        launch_refuse(work);
    }
    work_free(work);
    return status;
}

static Status check_stream(Stream **stream, int current) {
    TRY(stream_find(stream));
    int own = (*stream)->handle.device;
    if (own == current) return STATUS_OK;
    Finding *finding =
        call_finding(FINDING_INVALID_LAUNCH,
                     "the stream belongs to device %d, but device %d is current", own, current);
    finding_at_host(finding, "allocation", (*stream)->handle.created.stack, "created here");
    finding_help(finding, "call cudaSetDevice(%d) before the launch", own);
    return call_send(finding, STATUS_INVALID_RESOURCE_HANDLE);
}

Status launch_submit_prepared(Work *work, Stream *stream) {
    Status status = check_stream(&stream, work->device);
    if (!status) status = stream_submit(stream, work);
    if (status) launch_refuse(work);
    return status;
}

Status launch_submit(const void *function, const LaunchShape *shape, void **arguments, void **extra,
                     Stream *stream) {
    Work work;
    Status status = launch_prepare(function, shape, arguments, extra, &work);
    if (status) {
        if (handle_is(stream, HANDLE_STREAM)) capture_spoil(stream->capture);
        return status;
    }
    status = launch_submit_prepared(&work, stream);
    work_free(&work);
    return status;
}

static Status failure_of(LaunchResult result) {
    switch (result) {
    case LAUNCH_ASSERTED: return STATUS_ASSERT;
    case LAUNCH_TRAPPED: return STATUS_LAUNCH_FAILURE;
    case LAUNCH_HUNG: return STATUS_LAUNCH_TIMEOUT;
    default: return STATUS_OK;
    }
}

static void close_entry(Work *work, const Launch *launch, LaunchResult result) {
    u64 threads = volume(launch->info.grid) * volume(launch->info.block);
    switch (result) {
    case LAUNCH_DONE:
        if (launch->filtered)
            ledger_close_launch(work, OUTCOME_FILTERED, 0);
        else
            ledger_close_launch(work, OUTCOME_CHECKED, threads);
        break;
    case LAUNCH_PASSED_ON_GPU: ledger_close_launch(work, OUTCOME_PASSED_ON_GPU, threads); break;
    case LAUNCH_ASSERTED:
        ledger_fail_launch(work, OUTCOME_ABANDONED, CHECK_API, "failed an assertion");
        break;
    case LAUNCH_TRAPPED: ledger_fail_launch(work, OUTCOME_ABANDONED, CHECK_API, "trapped"); break;
    case LAUNCH_HUNG:
        ledger_fail_launch(work, OUTCOME_ABANDONED, CHECK_SYNC, "could not end, and was given up");
        break;
    case LAUNCH_UNSUPPORTED: ledger_close_launch(work, OUTCOME_UNCHECKED, 0); break;
    }
}

// A graph may outlive the module that it launches from, or see the device reset.
static Kernel *kernel_of(const Work *work) {
    Device *device = device_at(work->device);
    Context *context = context_current();
    Kernel *kernel = NULL;
    context_set_current(device->primary);
    if (!handle_check(work->launch.function, HANDLE_FUNCTION))
        function_kernel(work->launch.function, &kernel);
    context_set_current(context);
    return kernel;
}

void launch_run(Work *work, Queue *queue) {
    Device *device = device_at(work->device);
    const LaunchShape *shape = &work->launch.shape;
    Kernel *kernel = device->failure ? NULL : kernel_of(work);
    if (!kernel) {
        launch_refuse(work);
        return;
    }
    const Function *function = work->launch.function;
    KernelLimits limits = launch_limits_on(function, kernel, device->index);
    // The driver enlarges the stack for a kernel that needs it, and leaves it so.
    u64 *stack_limit = &device->limits[DEVICE_LIMIT_STACK];
    *stack_limit = align_up(MAX(*stack_limit, kernel->stack_bytes), 16);
    Requests requests = {0};
    Launch launch = {
        .kernel = kernel,
        .requests = &requests,
        .info = launch_info(function, shape, work->occasion.stack),
        .params = work->data,
        .cooperative = shape->cooperative,
        .device = device->index,
        .peers = device->peers,
        .multiprocessors = profile_current()->multiprocessors,
        .resident_blocks = launch_resident_blocks(&limits, shape),
        .heap_limit = device->limits[DEVICE_LIMIT_HEAP],
        .stack_limit = *stack_limit,
        .filtered = filter_leaves_out(function->name),
        .others_pending = streams_were_created(),
    };
    launch.info.place = work->occasion.place;
    for (int i = 0; i < 3; i++) launch.cluster[i] = MAX(shape->cluster[i], 1);
    if (settings()->perf && !launch.filtered) launch_note_occupancy(&launch.info, &limits);
    launch_heed_options(&launch, work, queue);
    launch.footprint = order_begin_launch(queue, &launch.info);
    LaunchResult result = engine_run(devices_engine(), &launch);
    if (!launch_completed(result)) copy_excuse_launch(work->data, work->data_size);
    order_end(launch.footprint);
    device->failure = failure_of(result);
    close_entry(work, &launch, result);
    if (requests.count) nested_run(work, queue, &requests);
}
