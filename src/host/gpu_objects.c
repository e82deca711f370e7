// On the GPU engine, NVRTC and nvJitLink are wrapped so that the PTX of their cubins is known, and
// so is each CUDA runtime.
#include "host/gpu_objects.h"

#include "base/map.h"
#include "base/text.h"
#include "check/access/host_access.h"
#include "device/call.h"
#include "host/library_wraps.h"
#include "host/python.h"
#include "host/runtime_calls.h"
#include "host/test_frameworks.h"
#include "host/wrap.h"

#include <errno.h>
#include <link.h>

static int visit(struct dl_phdr_info *object, size_t size, void *seen) {
    (void)size;
    const char *path = object->dlpi_name;
    u64 key = hash_mix(hash_text(path), object->dlpi_addr);
    if (map_get(seen, key)) return 0;
    map_put(seen, key, seen);
    if (starts_with(file_name(path), "libnv")) wrap_object(path, object->dlpi_addr);
    library_wraps_add(path, object->dlpi_addr);
    runtime_calls_wrap(*path ? path : "/proc/self/exe", object);
    test_frameworks_follow(*path ? path : "/proc/self/exe", object->dlpi_addr);
    return 0;
}

void warpgrind_gpu_objects_changed(void) {
    static Map seen;
    call_watch_scripts(python_enter);
    host_access_watch_scripts(python_enter);
    int program_errno = errno;
    dl_iterate_phdr(visit, &seen);
    errno = program_errno;
}
