// A framework's operators that Python computes on the host. Each is issued to its stream like a
// library call, with the bytes that it reads and writes. python/_warpgrind/pytorch/streams.py is
// the other side.
#include "check/access/strided.h"
#include "code/ptx/lasting.h"
#include "device/capture.h"
#include "device/shuffle.h"
#include "device/tensor_pool.h"
#include "device/waiting.h"
#include "finding/journal.h"

#include <string.h>

// Returns false if it has failed.
typedef bool ComputeLater(u64 number);

typedef struct Operator {
    ComputeLater *compute; // NULL if the results are there already
    u64 number;            // for `compute`
    size_t words;
    i64 operands[]; // each a Touch, then a Strided
} Operator;

typedef enum StreamState {
    STREAM_FAILED,
    STREAM_ALONE,    // an operator can be computed now, and nothing runs beside it
    STREAM_READY,    // it can be computed now
    STREAM_BLOCKED,  // behind a kernel that waits, or a host function
    STREAM_CAPTURED, // it is for a graph
} StreamState;

static bool operator_run(const void *data, Footprint *footprint, Occasion occasion) {
    const Operator *issued = data;
    bool valid = true;
    for (const i64 *at = issued->operands; at < issued->operands + issued->words;) {
        Touch touch = (Touch)*at++;
        const Strided *tensor = (const Strided *)at;
        valid &= strided_touch(tensor, touch, footprint, occasion);
        at += strided_words(tensor);
    }
    journal()->launches[OUTCOME_ON_HOST]++;
    return valid && (!issued->compute || issued->compute(issued->number));
}

// With `wait`, it is never blocked. That wait orders nothing, since a card would not have made it.
EXPORT StreamState warpgrind_operator_prepare(Stream *stream, bool wait) {
    CALL_SCOPE(call_begin("a PyTorch operator", CALL_DEVICE));
    if (call_begun || stream_find(&stream)) return STREAM_FAILED;
    if (stream->capture) return STREAM_CAPTURED;
    shuffle_release_before(stream);
    if (wait) drain_stream(stream);
    if (stream_is_blocked(stream)) return STREAM_BLOCKED;
    return order_has_company(stream->queue) ? STREAM_READY : STREAM_ALONE;
}

EXPORT Status warpgrind_operator_issue(const char *name, Stream *stream, const i64 *operands,
                                       size_t words, ComputeLater *compute, u64 number) {
    CALL_SCOPE(call_begin(lasting_text(text_of(name)), CALL_DEVICE));
    TRY(call_begun);
    TRY(stream_find(&stream));
    tensor_pool_join_capture(stream);
    Work work = work_new(WORK_ROUTINE);
    work.routine = operator_run;
    work.data_size = sizeof(Operator) + words * sizeof(i64);
    Operator *issued = work.data = xalloc(work.data_size);
    *issued = (Operator){compute, number, words};
    memcpy(issued->operands, operands, words * sizeof(i64));
    Status status = stream_submit(stream, &work);
    work_free(&work);
    return status;
}

// Reports that `compute` has failed. It is called from there.
EXPORT void warpgrind_operator_failed(const char *name, const char *why) {
    PLAIN_CALL();
    call_misuse(STATUS_INVALID_VALUE, "%s raised %s", name, why);
}
