#include "check/fix/spoiled.h"

#include "base/map.h"
#include "check/streams/extents.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// The bytes that have been filled since the buffer was last marked.
static Extents *refilled_in(const Allocation *allocation) {
    static Map by_record;
    Extents *refilled = map_get(&by_record, (uintptr_t)allocation);
    if (!refilled) map_put(&by_record, (uintptr_t)allocation, refilled = xalloc(sizeof *refilled));
    return refilled;
}

void spoiled_mark(Allocation *allocation, const char *racy_kernel) {
    pthread_mutex_lock(&lock);
    Extents *refilled = refilled_in(allocation);
    extents_free(refilled);
    refilled->limit = allocation->size;
    allocation->raced_in = racy_kernel;
    pthread_mutex_unlock(&lock);
}

// Programs do not fill the padding of a pitched buffer, so it counts with the end of its row.
static Range with_padding(const Allocation *allocation, Range bytes) {
    Pitch pitch = allocation->pitch;
    u64 in_row = pitch.step ? bytes.end % pitch.step : 0;
    if (in_row && in_row >= pitch.width) bytes.end += pitch.step - in_row;
    return range_common(bytes, (Range){0, allocation->size});
}

void spoiled_refill(Allocation *allocation, Range bytes) {
    pthread_mutex_lock(&lock);
    Extents *refilled = refilled_in(allocation);
    Range all = {0, allocation->size};
    extents_add(refilled, with_padding(allocation, bytes));
    if (range_covers(refilled->hull, all)) {
        extents_settle(refilled);
        if (range_covers(extents_next(refilled, 0), all)) allocation->raced_in = NULL;
    }
    pthread_mutex_unlock(&lock);
}
