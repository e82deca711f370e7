#include "device/device.h"
#include "base/settings.h"
#include "check/access/lifetime.h"
#include "check/numeric/report.h"
#include "check/perf/cost.h"
#include "code/decode/decode.h"
#include "device/background.h"
#include "device/printout.h"
#include "device/saving/saving.h"
#include "device/waiting.h"
#include "finding/journal.h"
#include "finding/progress.h"

#include <string.h>
#include <unistd.h>

// What a copy costs whatever its size; approximate.
static const double seconds_per_copy = 10e-6;

static const Engine *(*get_engine)(void);
static Device devices[MAX_DEVICES];
static pid_t started_in;
static _Thread_local Context *current;

void devices_use_engine(const Engine *(*engine)(void)) { get_engine = engine; }

const Engine *devices_engine(void) { return get_engine(); }

static void set_defaults(Device *device) {
    static const u64 limits[DEVICE_LIMIT_COUNT] = {1024, 8650752, 8 << 20, 2, 2048, 64, 0};
    memcpy(device->limits, limits, sizeof limits);
    memset(device->fixed_by, 0, sizeof device->fixed_by);
    device->failure = STATUS_OK;
    device->flags = device->cache_config = device->peers = 0;
}

void devices_start(void) {
    progress_cuda_used();
    if (started_in) return;
    started_in = getpid();
    lifetime_watch_host();
}

// Another thread may be in a launch that never ends, so the lock is taken only if needed.
void devices_finish_work(void) {
    if (!background_has_work()) return;
    PLAIN_CALL();
    wait_at_exit();
}

void devices_finish(void) {
    // The child of a fork leaves its parent's allocations and copies to the parent.
    if (started_in != getpid()) {
        journal_depart(DEPARTURE_EXIT);
        return;
    }
    devices_finish_work();
    if (settings()->draft_folder) saving_look_back(NULL);
    printout_at_exit();
    events_report_unanswered();
    const Profile *profile = profile_current();
    cost_send_notes(1e3 * profile->clock_khz * profile->multiprocessors,
                    1e3 * profile->memory_clock_khz * profile->memory_bus_bits / 4);
    copy_send_notes(profile_current()->link_bytes_per_second, seconds_per_copy);
    numeric_send_notes();
    lifetime_report_leaks();
    journal_depart(DEPARTURE_EXIT);
}

int device_count(void) { return MIN(MAX(settings()->device_count, 1), MAX_DEVICES); }

Device *device_at(int index) {
    Device *device = &devices[index];
    if (!device->primary) {
        device->index = index;
        device->primary = handle_new(HANDLE_CONTEXT, sizeof(Context));
        device->primary->handle.device = index;
        device->primary->primary = true;
        set_defaults(device);
    }
    return device;
}

Status device_check(int index) {
    int count = device_count();
    if (index >= 0 && index < count) return STATUS_OK;
    Finding *finding = call_finding(FINDING_API_ERROR, "there is no device %d, since there %s %d",
                                    index, count == 1 ? "is only" : "are only", count);
    finding_help(finding, "devices count from 0 up to cudaGetDeviceCount less 1. To check a "
                          "program that needs several GPUs, pass --devices=N to warpgrind");
    return call_send(finding, STATUS_INVALID_DEVICE);
}

int device_current_index(void) { return current ? current->handle.device : 0; }

Device *device_current(void) {
    Device *device = device_at(device_current_index());
    if (!current) current = device->primary;
    return device;
}

static void release(void *object, void *context) {
    Handle *handle = object;
    int device = ((Device *)context)->index;
    if (handle->kind == HANDLE_LIBRARY) library_unload(object, device);
    if (handle->device != device) return;
    if (handle->kind == HANDLE_STREAM && !((Stream *)object)->built_in) stream_destroy(object);
    if (handle->kind == HANDLE_EVENT) event_destroy(object);
    if (handle->kind == HANDLE_ARRAY || handle->kind == HANDLE_MIPMAP) handle_destroy(object);
}

void device_reset(Device *device) {
    static const HandleKind owned[] = {HANDLE_STREAM, HANDLE_EVENT, HANDLE_ARRAY, HANDLE_MIPMAP,
                                       HANDLE_LIBRARY};
    wait_for_device(device->index);
    lifetime_reset_device(device->index, call_occasion());
    for (size_t i = 0; i < COUNT_OF(owned); i++) handle_each(owned[i], release, device);
    set_defaults(device);
    device->resets++;
}

void device_note_launch(Device *device, const Launch *launch) {
    u32 effects = launch->kernel->effects;
    if (effects & EFFECT_HEAP) device->fixed_by[DEVICE_LIMIT_HEAP] = launch->info.stack;
    if (effects & EFFECT_PRINTS) device->fixed_by[DEVICE_LIMIT_PRINTF] = launch->info.stack;
}

Context *context_current(void) { return current; }

void context_set_current(Context *context) { current = context; }
