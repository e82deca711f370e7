#include "cuda/libraries/dense/task.h"
#include "base/text.h"
#include "check/access/region.h"
#include "check/words.h"
#include "cuda/common/api.h"
#include "cuda/libraries/dense/openblas.h"
#include "finding/journal.h"
#include "memory/defined.h"

#include <stdarg.h>
#include <stdio.h>

bool session_follows_refusal(void) {
    if (call_library_was_refused()) copy_excuse_untouched();
    return call_library_was_refused();
}

Status session_check(const void *object, HandleKind kind) {
    if (!handle_known(object) && session_follows_refusal()) return STATUS_INVALID_RESOURCE_HANDLE;
    return handle_check(object, kind);
}

Status session_create(void **object, HandleKind kind, size_t size) {
    device_current();
    GIVE(object, handle_new(kind, size));
}

Status session_destroy(void *object, HandleKind kind) {
    TRY(session_check(object, kind));
    handle_destroy(object);
    return STATUS_OK;
}

Status session_set_stream(Session *session, Stream *stream) {
    Stream *found = stream;
    TRY(stream_find(&found));
    session->stream = stream;
    return STATUS_OK;
}

Status session_get_stream(const Session *session, Stream **stream) {
    GIVE(stream, session->stream);
}

Status session_check_host(const char *name, const void *pointer) {
    REQUIRE(pointer, "its `%s` argument is a null pointer", name);
    const Allocation *allocation = memory_near((uintptr_t)pointer);
    if (!allocation || memory_host_visible(allocation)) return STATUS_OK;
    Finding *finding = call_finding(
        FINDING_DEVICE_POINTER, "`%s` points to device memory, but the host must reach it", name);
    const char *call = call_occasion().call;
    bool has_mode = strcmp(name, "info") != 0 && !starts_with(call, "cusolver");
    finding_help(finding, "pass a host variable%s",
                 !has_mode                       ? ""
                 : starts_with(call, "cublasLt") ? ", or set CUBLASLT_MATMUL_DESC_POINTER_MODE"
                 : starts_with(call, "cublas")
                     ? ", or first call cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE)"
                     : ", or first call cusparseSetPointerMode(handle, "
                       "CUSPARSE_POINTER_MODE_DEVICE)");
    return call_send(finding, STATUS_INVALID_VALUE);
}

void *task_scratch(TaskRun *run, u64 count, size_t item_size) {
    VEC_PUSH(&run->scratch, xalloc((count + 1) * item_size));
    return VEC_LAST(&run->scratch);
}

void task_report(TaskRun *run, FindingKind kind, const char *help, const char *what, ...) {
    u64 key = hash_occasion(hash_mix(kind, hash_text(what)), run->occasion);
    if ((run->doubtful && kind != FINDING_INCOMPLETE) || finding_repeat(key, 1)) return;
    char text[512];
    va_list arguments;
    va_start(arguments, what);
    vsnprintf(text, sizeof text, what, arguments);
    va_end(arguments);
    Finding *finding = finding_new(kind, SEVERITY_ERROR, "in %s, %s", run->occasion.call, text);
    finding_at_occasion(finding, "call", run->occasion,
                        kind == FINDING_INCOMPLETE ? "called here" : "the result is undefined");
    if (help) finding_help(finding, "%s", help);
    finding_string(finding, "call", run->occasion.call);
    finding_send(finding, key, 1);
}

void task_fail(TaskRun *run) {
    run->failed = true;
    copy_excuse_untouched();
}

static bool check_device(TaskRun *run, const char *name, u64 address) {
    const Launch like_a_kernel = {.device = run->task->device, .peers = run->task->peers};
    const Allocation *allocation = device_count() > 1 ? allocation_at(address) : NULL;
    if (!allocation || launch_reaches(&like_a_kernel, allocation)) return true;
    task_report(run, FINDING_API_ERROR, NULL, "%s is on device %d, which device %d may not access",
                name, allocation->device, run->task->device);
    task_fail(run);
    return false;
}

bool task_reaches(TaskRun *run, const char *name, u64 address, u64 size, Touch touch) {
    Region region = {name, touch, {.address = address}, size,
                     1,    1,     .needs_device = true, .is_operand = true};
    if (!run->failed && size && !region_resolve(&region, run->occasion)) task_fail(run);
    return !run->failed;
}

// The first row stands for all: indices have only one.
static bool is_doubtful(u64 address, u64 width) {
    const Allocation *allocation = memory_near(address);
    u64 offset = address - allocation->base;
    return allocation->partial || allocation->excused ||
           !range_is_empty(defined_next_gap(allocation, offset, offset + width));
}

u8 *task_touch(TaskRun *run, const char *name, Pitched where, u64 width, u64 height, Touch touch) {
    if (run->failed || !check_device(run, name, where.address)) return NULL;
    u8 *bytes = copy_operand(run->footprint, run->occasion, name, where, width, height, touch);
    run->failed = !bytes;
    if (bytes && width && height && touch == TOUCH_READ)
        run->doubtful |= is_doubtful(where.address, width);
    return bytes;
}

// Its first byte stands for it in races.
static void use_workspace(TaskRun *run, Workspace space) {
    const char *name = "the workspace";
    if (space.size && task_reaches(run, name, space.address, space.size, TOUCH_WRITE))
        task_touch(run, name, (Pitched){.address = space.address}, 1, 1, TOUCH_WRITE);
}

static bool run_task(const void *data, Footprint *footprint, Occasion occasion) {
    const Task *task = data;
    TaskRun run = {.task = task, .footprint = footprint, .occasion = occasion};
    for (; !run.failed && run.member < task->batch; run.member++) {
        task->compute(task, &run);
        VEC_EACH (block, &run.scratch) free(*block);
        VEC_FREE(&run.scratch);
    }
    use_workspace(&run, task->workspace);
    // The GPU engine counts the calls that it follows.
    if (!task->is_dry) journal()->launches[OUTCOME_BY_ARGUMENTS]++;
    return !run.failed || run.doubtful || task->is_dry;
}

static Status check_handle_device(const Handle *handle, int current) {
    if (handle->device == current) return STATUS_OK;
    Finding *finding =
        call_finding(FINDING_API_ERROR, "the handle belongs to device %d, but device %d is current",
                     handle->device, current);
    finding_at_host(finding, "allocation", handle->created.stack, "created here");
    finding_help(finding, "create a handle for each device, after cudaSetDevice");
    return call_send(finding, STATUS_ILLEGAL_ADDRESS);
}

Status task_submit(const Session *session, Task *task, size_t size) {
    const Device *device = device_current();
    TRY(check_handle_device(&session->handle, device->index));
    REQUIRE(task->batch >= 0, "its batch count is %ld", task->batch);
    if (!session->is_dry) TRY(openblas_open());
    task->is_dry = session->is_dry;
    task->device = device->index;
    task->peers |= device->peers;
    Work work = work_new(WORK_ROUTINE);
    work.routine = run_task;
    work.data = task;
    work.data_size = size;
    return stream_submit(session->stream, &work);
}

Status task_submit_and_wait(const Session *session, Task *task, size_t size) {
    TRY(api_stream_synchronize(session->stream)); // fails during a capture
    Status status = task_submit(session, task, size);
    return api_stream_synchronize(session->stream) ?: status;
}
