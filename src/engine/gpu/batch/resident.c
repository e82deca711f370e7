#include "engine/gpu/batch/resident.h"

#include "device/background.h"
#include "engine/gpu/batch/card.h"
#include "engine/gpu/batch/fetch.h"

#include <stdatomic.h>

static atomic_bool exist;

bool residents_exist(void) { return exist; }

void residents_begin(void) {
    static bool has_handler;
    if (exist) return;
    // They need the driver, whose own handlers came earlier and so run later.
    if (!has_handler) has_handler = !atexit(devices_finish_work);
    exist = true;
    fetch_begin_live();
}

void residents_settle(void) {
    if (!exist) return;
    if (host_agenda.oldest) background_advance();
    if (host_agenda.oldest) return;
    fetch_store_changes();
    fetch_end();
    exist = false;
}

// The model runs the routine when all before it in the stream has ended.
static void submit(Stream *modelled, bool (*routine)(const void *, Footprint *, Occasion),
                   void *argument) {
    Work work = work_new(WORK_ROUTINE);
    work.routine = routine;
    work.data = (void *)&argument;
    work.data_size = sizeof argument;
    stream_submit(modelled, &work);
}

static bool open_gate(const void *data, Footprint *footprint, Occasion occasion) {
    (void)footprint, (void)occasion;
    atomic_uint *gate = *(atomic_uint *const *)data;
    fetch_store_changes();
    if (gate) *gate = 1;
    return true;
}

void residents_before_work(GpuStream *stream, Stream *modelled) {
    if (stream_find(&modelled)) return;
    submit(modelled, open_gate, stream_is_blocked(modelled) ? card_close_gate(stream) : NULL);
}

static bool catch_up(const void *data, Footprint *footprint, Occasion occasion) {
    (void)footprint, (void)occasion;
    GpuEvent *done = *(GpuEvent *const *)data;
    BESIDE_CAPTURE();
    nvidia.cuEventSynchronize(done);
    nvidia.cuEventDestroy_v2(done);
    fetch_load_changes();
    return true;
}

void residents_after_work(GpuStream *stream, Stream *modelled) {
    GpuEvent *done = NULL;
    if (nvidia.cuEventCreate(&done, EVENT_UNTIMED)) return;
    nvidia.cuEventRecord(done, stream);
    submit(modelled, catch_up, done);
}
