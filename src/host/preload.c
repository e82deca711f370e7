// The way into the process. An object registers its kernels from its constructors, so its CUDA
// runtime must be taken over before they run. The start-up code of every object, linked or opened
// with dlopen, first calls __gmon_start__ if some library defines it; that is the hook.
#include "base/map.h"
#include "base/text.h"
#include "check/access/host_access.h"
#include "device/call.h"
#include "device/device.h"
#include "engine/cpu/cpu.h"
#include "host/python.h"
#include "host/takeover.h"
#include "host/test_frameworks.h"
#include "host/wrap.h"

#include <errno.h>
#include <link.h>
#include <string.h>

typedef struct Scan {
    Map before, now; // the objects that are loaded
    u64 hooked;      // an address in the object that is starting
} Scan;

static bool contains(const struct dl_phdr_info *object, uintptr_t address) {
    for (u32 i = 0; i < object->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return true;
    }
    return false;
}

static int visit(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    static u64 unloads_seen;
    Scan *scan = context;
    const char *path = object->dlpi_name;
    u64 key = hash_mix(hash_text(path), object->dlpi_addr);
    // An object that was closed and opened again may lie where it lay before.
    bool reopened = contains(object, scan->hooked) && object->dlpi_subs != unloads_seen;
    if (reopened) unloads_seen = object->dlpi_subs;
    map_put(&scan->now, key, scan);
    if ((map_get(&scan->before, key) && !reopened) || contains(object, (uintptr_t)visit)) return 0;
    if (wrap_object(path, object->dlpi_addr)) return 0;
    test_frameworks_follow(*path ? path : "/proc/self/exe", object->dlpi_addr);
    takeover_object(*path ? path : "/proc/self/exe", *path ? path : program_invocation_name,
                    object);
    return 0;
}

// The loader runs one object's start-up code at a time.
static void take_over_new_objects(uintptr_t hooked) {
    static Map loaded;
    int program_errno = errno;
    devices_use_engine(cpu_engine);
    call_watch_scripts(python_enter);
    host_access_watch_scripts(python_enter);
    Scan scan = {.before = loaded, .hooked = hooked};
    dl_iterate_phdr(visit, &scan);
    map_free(&loaded);
    loaded = scan.now;
    errno = program_errno;
}

#ifndef __SANITIZE_THREAD__ // its runtime would call this before it is ready
EXPORT void __gmon_start__(void) { take_over_new_objects((uintptr_t)__builtin_return_address(0)); }
#endif

// A program built for gprof has its own __gmon_start__.
__attribute__((constructor)) static void start(void) { take_over_new_objects(0); }

// This runs after the program's own destructors.
__attribute__((destructor)) static void finish(void) { devices_finish(); }
