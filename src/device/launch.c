#include "device/launch.h"
#include "base/settings.h"
#include "device/arguments.h"
#include "device/capture.h"
#include "device/launch_check.h"
#include "device/ledger.h"
#include "device/saving/saving.h"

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
    arguments_check(kernel, work->launch.function->name, arguments);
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
    if (UNLIKELY(settings()->draft_folder)) saving_look_back(NULL);
    Status status = launch_check(work->launch.function, kernel, &work->launch.shape, NULL);
    if (status && settings()->draft_folder) saving_refused(work, kernel);
    return status;
}

static void excuse(Allocation *allocation, void *context) {
    (void)context;
    copy_excuse_launch(&allocation->base, sizeof allocation->base);
    copy_take_as_written(allocation);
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
