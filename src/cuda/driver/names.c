// The names of the driver's statuses, and its private tables.
#include "cuda/driver/driver.h"

#include <dlfcn.h>
#include <string.h>

// NVIDIA's compilers ask for a table, for their cache, and do without.
Status driver_get_export_table(const void **table, const void *caller) {
    Dl_info object;
    if (table) *table = NULL;
    bool optional = dladdr(caller, &object) && (strstr(object.dli_fname, "libnvrtc") ||
                                                strstr(object.dli_fname, "libnvJitLink"));
    if (!optional) call_refuse("cuGetExportTable", false);
    return STATUS_NOT_SUPPORTED;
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
