// CUDA's log of errors. It stays empty, since findings say why a call failed.
#include "cuda/common/api.h"

#include <stdio.h>

Status api_logs_current(u32 *position, u32 flags) {
    REQUIRE_NO_FLAGS(flags);
    GIVE(position, 0);
}

Status api_logs_dump_to_file(const char *path, u32 flags) {
    REQUIRE_POINTER(path);
    REQUIRE_NO_FLAGS(flags);
    FILE *file = fopen(path, "we");
    return file && !fclose(file) ? STATUS_OK : call_fail(STATUS_INVALID_VALUE);
}

Status api_logs_dump_to_memory(char *buffer, size_t *size, u32 flags) {
    REQUIRE_POINTER(buffer);
    REQUIRE_POINTER(size);
    REQUIRE_NO_FLAGS(flags);
    if (*size) *buffer = '\0';
    *size = 0;
    return STATUS_OK;
}

Status api_logs_register_callback(LogCallback *function, Handle **callback) {
    REQUIRE_POINTER(function);
    if (callback) *callback = handle_new(HANDLE_LOG_CALLBACK, sizeof(Handle));
    return STATUS_OK;
}

Status api_logs_unregister_callback(Handle *callback) {
    TRY(handle_check(callback, HANDLE_LOG_CALLBACK));
    handle_destroy(callback);
    return STATUS_OK;
}
