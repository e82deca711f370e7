// Finds the driver's functions and the names of its statuses.
#include "cuda/driver/driver.h"
#include "cuda/driver/entries.h"
#include "cuda/runtime/runtime.h"

#include <dlfcn.h>
#include <string.h>

enum { WANTS_LEGACY = 1, WANTS_PER_THREAD = 2 };

// Bindings ask for hundreds of functions as they load, which is not yet a use of CUDA.
EXPORT Status cuGetProcAddress_v2(const char *name, void **address, int version, u64 flags,
                                  EntryResult *result) {
    if (!name || !address || flags > WANTS_PER_THREAD || version > DRIVER_VERSION)
        return STATUS_INVALID_VALUE;
    EntryResult found = entries_find(name, version, flags == WANTS_PER_THREAD, address);
    if (result) *result = found;
    return STATUS_OK;
}

EXPORT Status cuGetProcAddress(const char *name, void **address, int version, u64 flags) {
    TRY(cuGetProcAddress_v2(name, address, version, flags, NULL));
    return *address ? STATUS_OK : STATUS_SYMBOL_NOT_FOUND;
}

EXPORT Status cudaGetDriverEntryPointByVersion(const char *name, void **address, u32 version,
                                               u64 flags, EntryResult *result) {
    RUNTIME_QUERY();
    if (!flags && call_is_per_thread()) flags = WANTS_PER_THREAD;
    Status status = cuGetProcAddress_v2(name, address, (int)version, flags, result);
    return status ? call_fail(status) : STATUS_OK;
}

EXPORT Status cudaGetDriverEntryPoint(const char *name, void **address, u64 flags,
                                      EntryResult *result) {
    RUNTIME_QUERY();
    int version = 0;
    TRY(cudaRuntimeGetVersion(&version));
    return cudaGetDriverEntryPointByVersion(name, address, version, flags, result);
}

// The driver's private tables. NVIDIA's compilers ask for one, for their cache, and do without.
EXPORT Status cuGetExportTable(const void **table, const void *name) {
    (void)name;
    Dl_info caller;
    if (table) *table = NULL;
    bool optional =
        dladdr(__builtin_return_address(0), &caller) &&
        (strstr(caller.dli_fname, "libnvrtc") || strstr(caller.dli_fname, "libnvJitLink"));
    if (!optional) call_refuse(__func__, false);
    return STATUS_NOT_SUPPORTED;
}

static Status describe(int status, bool by_name, const char **text) {
    if (!text) return STATUS_INVALID_VALUE;
    switch (status) {
#define DRIVER_STATUS(number, name, words)                                                         \
    case number:                                                                                   \
        *text = by_name ? "CUDA_" #name : words;                                                   \
        return STATUS_OK;
#include "cuda/driver/status.def"
    default: *text = NULL; return STATUS_INVALID_VALUE;
    }
}

EXPORT Status cuGetErrorName(int status, const char **text) { return describe(status, true, text); }

EXPORT Status cuGetErrorString(int status, const char **text) {
    return describe(status, false, text);
}
