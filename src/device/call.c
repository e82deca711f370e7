// The API lock, the state of each thread's current call, and the reports of failed calls.
#include "device/call.h"
#include "base/settings.h"
#include "base/text.h"
#include "check/access/copy.h"
#include "device/device.h"
#include "device/runtimes.h"
#include "finding/labels.h"
#include "finding/progress.h"

#include <ctype.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct ApiCall {
    u32 depth;
    const char *name;
    CallFlags flags;
    StackId stack; // captured on demand
    int program_errno;
    void *script; // the interpreter's state, if the call has let go of its lock
    bool per_thread, in_callback, hides_refusals;
} ApiCall;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
static _Thread_local ApiCall call;
static _Thread_local Status last_error;
static bool runtime_used, library_was_refused;
static StackId (*script_stack)(void);

void call_watch_scripts(StackId (*stack)(void)) { script_stack = stack; }

static ScriptLock script_lock;

void call_yield_script_lock(ScriptLock functions) { script_lock = functions; }

bool call_runtime_used(void) { return runtime_used; }

bool call_library_was_refused(void) { return library_was_refused; }

bool call_is_generated(void) { return call.flags & CALL_GENERATED; }

// The child of a fork has only the thread that forked, which is outside any call.
static void reset_lock(void) {
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&wake, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, reset_lock);
}

Status call_begin(const char *name, CallFlags flags) {
    if (call.depth++) return STATUS_OK;
    call.program_errno = errno;
    call.stack = script_stack ? script_stack() : 0;
    call.script = script_lock.release ? script_lock.release() : NULL;
    pthread_mutex_lock(&lock);
    runtime_used |= flags & CALL_RUNTIME;
    call.name = name;
    call.flags = flags;
    if (flags) devices_start();
    if (!(flags & CALL_DEVICE)) return STATUS_OK;
    if (call.in_callback)
        return call_misuse(STATUS_NOT_PERMITTED, "a stream's host function may not call CUDA");
    return call_fail(device_at(device_current_index())->failure);
}

void call_end(const Status *begun) {
    (void)begun;
    if (--call.depth) return;
    if (UNLIKELY(progress_needs_verdict())) {
        fflush(stdout);
        progress_await_verdict();
    }
    pthread_mutex_unlock(&lock);
    if (call.script) script_lock.retake(call.script);
    errno = call.program_errno;
}

Occasion call_occasion(void) {
    if (!call.stack) call.stack = stack_capture();
    return (Occasion){.call = call.name, .stack = labels_add_to(call.stack)};
}

Status call_fail(Status status) {
    if (status && status != STATUS_NOT_READY && (call.flags & CALL_RUNTIME)) last_error = status;
    return status;
}

Status call_last_error(bool clear) {
    Status status = last_error;
    if (clear) last_error = STATUS_OK;
    return status;
}

#define FORMAT_INTO(buffer, format)                                                                \
    char buffer[1024];                                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(buffer, sizeof buffer, format, arguments);                                           \
    va_end(arguments)

Finding *call_finding(FindingKind kind, const char *why, ...) {
    FORMAT_INTO(text, why);
    Finding *finding = finding_new(kind, SEVERITY_ERROR, "%s failed: %s", call.name, text);
    finding_at_host(finding, "call", call_occasion().stack, "called here");
    return finding;
}

// Such as cublasSgemm or ncclAllReduce, but not cudaMalloc or cuMemAlloc.
static bool is_library_call(const char *name) {
    if (starts_with(name, "cu")) return islower(name[2]) && !starts_with(name, "cuda");
    return starts_with(name, "nccl") || starts_with(name, "npp") || starts_with(name, "nvjpeg");
}

static bool fills_buffers(const char *name) {
    return strstr(name, "Memcpy") || strstr(name, "Memset") || is_library_call(name);
}

void call_hide_refusals(bool hides) { call.hides_refusals = hides; }

Status call_send(Finding *finding, Status status) {
    if (call.hides_refusals) return finding_discard(finding), status;
    if (status && settings()->checks & CHECK_API && fills_buffers(call.name))
        copy_excuse_untouched();
    if (call.flags & CALL_RUNTIME)
        finding_note(finding, "CUDA returns %s (%s)", status_name(status), status_text(status));
    finding_string(finding, "call", call.name);
    finding_string(finding, "error_name", status_name(status));
    finding_number(finding, "error_code", status);
    u64 key = hash_mix(hash_mix(FINDING_API_ERROR, call_occasion().stack), status);
    finding_send(finding, key, 1);
    return call_fail(status);
}

Status call_misuse(Status status, const char *why, ...) {
    FORMAT_INTO(text, why);
    return call_send(call_finding(FINDING_API_ERROR, "%s", text), status);
}

Status call_unsupported(const char *what, ...) {
    if (call.hides_refusals) return STATUS_NOT_SUPPORTED;
    FORMAT_INTO(text, what);
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR, "warpgrind does not support %s", text);
    finding_at_host(finding, "call", call_occasion().stack,
                    "this call fails with \"not supported\"");
    finding_note(finding, "the program may be right, but what depends on this call is unchecked");
    // A library's call is named once, and its results are not missed.
    bool of_library = is_library_call(call.name);
    finding_send(finding, hash_mix(hash_text(text), of_library ? 0 : call_occasion().stack), 1);
    if (of_library) copy_excuse_untouched();
    library_was_refused |= of_library;
    return call_fail(STATUS_NOT_SUPPORTED);
}

void call_refuse(const char *name, bool runtime) {
    Status begun = call_begin(name, runtime ? CALL_RUNTIME : 0);
    call_unsupported("%s", name);
    call_end(&begun);
}

bool call_set_per_thread(bool per_thread) {
    bool before = call.per_thread;
    call.per_thread = per_thread;
    return before;
}

bool call_is_per_thread(void) { return call.per_thread; }

void call_pause(double seconds) {
    int cancels; // a thread that was cancelled here would keep the lock
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancels);
    double end = seconds_now() + seconds;
    struct timespec until = {(time_t)end, (long)((end - (double)(time_t)end) * 1e9)};
    if (seconds < 0)
        pthread_cond_wait(&wake, &lock);
    else
        pthread_cond_clockwait(&wake, &lock, CLOCK_MONOTONIC, &until);
    pthread_setcancelstate(cancels, &cancels);
}

void call_wake_all(void) { pthread_cond_broadcast(&wake); }

void call_back(void (*function)(void *), void *argument) {
    ApiCall suspended = call;
    Status error = last_error;
    call = (ApiCall){.in_callback = true};
    pthread_mutex_unlock(&lock);
    function(argument);
    pthread_mutex_lock(&lock);
    call = suspended;
    last_error = error;
}

u32 call_runtime_version(void) {
    return call.flags & CALL_RUNTIME ? runtimes_callers_version() : 13;
}
