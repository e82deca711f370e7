// Setting up the model, and ending it.
#include "base/map.h"
#include "base/text.h"
#include "cuda/intercept/entry.h"
#include "cuda/intercept/intercept.h"
#include "host/python.h"
#include "host/wrap.h"

#include <link.h>
#include <string.h>

enum { ATTRIBUTE_MULTIPROCESSORS = 16, ATTRIBUTE_SHARED = 81 };

Status cuInit(u32 flags);

static void adjust_profile(int device) {
    Profile profile = *profile_current();
    REAL(cuDeviceGetAttribute, WORD(&profile.multiprocessors), ATTRIBUTE_MULTIPROCESSORS, device);
    REAL(cuDeviceGetAttribute, WORD(&profile.shared_bytes), ATTRIBUTE_SHARED, device);
    profile.memory_bytes = UINT64_MAX / 2; // whether an allocation fits is for the GPU to say
    profile_replace(&profile);
}

Status model_begin(const Relay *relay) {
    static bool started;
    call_begin(relay->name, 0);
    int index = 0;
    REAL(cuCtxGetDevice, WORD(&index));
    if (!started) {
        started = true;
        adjust_profile(index);
        gpu_memory_start();
        devices_use_engine(gpu_engine);
        cuInit(0);
    }
    devices_start();
    Device *device = device_at(MIN(index, device_count() - 1));
    device->failure = STATUS_OK;
    device->peers = UINT32_MAX;
    context_set_current(device->primary);
    call_set_per_thread(relay->per_thread);
    return STATUS_OK;
}

// NVRTC and nvJitLink are wrapped so that the PTX of their cubins is known.
static int visit(struct dl_phdr_info *object, size_t size, void *seen) {
    (void)size;
    const char *path = object->dlpi_name;
    u64 key = hash_mix(hash_text(path), object->dlpi_addr);
    if (!strstr(path, "libnv") || map_get(seen, key)) return 0;
    map_put(seen, key, seen);
    wrap_object(path, object->dlpi_addr);
    return 0;
}

void warpgrind_gpu_objects_changed(void) {
    static Map seen;
    call_watch_scripts(python_enter);
    dl_iterate_phdr(visit, &seen);
}

__attribute__((destructor)) static void finish(void) { devices_finish(); }
