// When a stream's host function runs, the host learns that the work before it is done. One of ours
// is queued ahead of the program's, to tell the model so.
//
// It first waits a moment for the program to wait. Else it would run at once, since warpgrind has
// waited for the launches, and would hide races with what the program issues next.
#include "cuda/intercept/intercept.h"

#include <pthread.h>

enum { PATIENCE_NANOSECONDS = 50 * 1000 * 1000, NANOSECONDS = 1000 * 1000 * 1000 };

typedef struct News {
    Clock done;
    u64 waits_before; // how often the program had waited when this was queued
} News;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t program_waits = PTHREAD_COND_INITIALIZER;
static bool were_queued; // under the API lock
static u64 waits;
static bool hurried; // the program has been seen to wait by other means

void host_functions_release(void) {
    pthread_mutex_lock(&lock);
    waits++;
    pthread_cond_broadcast(&program_waits);
    pthread_mutex_unlock(&lock);
}

bool host_functions_were_queued(void) { return were_queued; }

static void tell_model(void *argument) {
    News *news = argument;
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += PATIENCE_NANOSECONDS;
    until.tv_sec += until.tv_nsec / NANOSECONDS;
    until.tv_nsec %= NANOSECONDS;
    pthread_mutex_lock(&lock);
    while (!hurried && waits == news->waits_before)
        hurried = pthread_cond_clockwait(&program_waits, &lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&lock);
    order_host_waits_for_event(&news->done);
    clock_free(&news->done);
    free(news);
}

static Status announce(const InterceptedCall *call) {
    WITH_MODEL(call);
    Stream *stream = model_stream(call->stream);
    TRY(stream_find(&stream));
    were_queued = true;
    News *news = xalloc(sizeof *news);
    order_record(&news->done, stream->queue);
    pthread_mutex_lock(&lock);
    news->waits_before = waits;
    pthread_mutex_unlock(&lock);
    if (!nvidia.cuLaunchHostFunc(call->stream, tell_model, news)) return STATUS_OK;
    clock_free(&news->done);
    free(news);
    return STATUS_OK;
}

Status intercept_host_function(const InterceptedCall *call) {
    TRY(refuse_destroyed(call));
    if (!stream_is_capturing(call->stream)) TRY(announce(call));
    return call_nvidia(call);
}
