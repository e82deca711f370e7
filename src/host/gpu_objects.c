// On the GPU engine, NVRTC and nvJitLink are wrapped so that the PTX of their cubins is known.
#include "host/gpu_objects.h"

#include "base/map.h"
#include "base/text.h"
#include "device/call.h"
#include "host/python.h"
#include "host/test_frameworks.h"
#include "host/wrap.h"

#include <link.h>
#include <string.h>

static int visit(struct dl_phdr_info *object, size_t size, void *seen) {
    (void)size;
    const char *path = object->dlpi_name;
    u64 key = hash_mix(hash_text(path), object->dlpi_addr);
    if (map_get(seen, key)) return 0;
    map_put(seen, key, seen);
    if (strstr(path, "libnv")) wrap_object(path, object->dlpi_addr);
    test_frameworks_follow(*path ? path : "/proc/self/exe", object->dlpi_addr);
    return 0;
}

void warpgrind_gpu_objects_changed(void) {
    static Map seen;
    call_watch_scripts(python_enter);
    dl_iterate_phdr(visit, &seen);
}
