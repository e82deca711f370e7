// The names of the driver's statuses, and its private tables.
#include "base/text.h"
#include "cuda/driver/driver.h"

#include <dlfcn.h>
#include <string.h>

// NVIDIA's compilers ask for one table, for their cache, and do without. A static runtime asks only
// if it was not taken over, and can do nothing without.
Status driver_get_export_table(const void **table, const Uuid *id, const void *caller) {
    static const u64 compilers_table[] = {0x41cce63ad35191da, 0x28e333d5264fc0a5};
    Dl_info object;
    const char *name = dladdr(caller, &object) ? file_name(object.dli_fname) : "the program";
    if (table) *table = NULL;
    if ((id && !memcmp(id, compilers_table, sizeof *id)) || starts_with(name, "libnvrtc") ||
        starts_with(name, "libnvJitLink"))
        return STATUS_NOT_SUPPORTED;
    CALL_SCOPE(call_begin("cuGetExportTable", 0));
    if (starts_with(name, "libcupti")) return call_unsupported("CUPTI, which profilers use");
    return call_unsupported("cuGetExportTable, which %s calls. If that holds a stripped static "
                            "CUDA runtime, build it with -cudart shared or do not strip it",
                            name);
}

Status driver_describe_status(int status, bool by_name, const char **text) {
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
