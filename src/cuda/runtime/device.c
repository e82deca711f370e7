// Choosing and setting up devices, and the state of errors.
#include "cuda/runtime/runtime.h"
#include "device/capture.h"

EXPORT Status cudaGetLastError(void) {
    PLAIN_CALL();
    return call_last_error(true);
}

EXPORT Status cudaPeekAtLastError(void) {
    PLAIN_CALL();
    return call_last_error(false);
}

EXPORT const char *cudaGetErrorName(Status status) {
    return status_name(status) ? status_name(status) : "unrecognized error code";
}

EXPORT const char *cudaGetErrorString(Status status) {
    return status_text(status) ? status_text(status) : "unrecognized error code";
}

EXPORT Status cudaDriverGetVersion(int *version) {
    RUNTIME_QUERY();
    GIVE(version, DRIVER_VERSION);
}

EXPORT Status cudaRuntimeGetVersion(int *version) {
    RUNTIME_QUERY();
    GIVE(version, (int)call_runtime_version() * 1000);
}

EXPORT Status cudaGetDeviceCount(int *count) {
    RUNTIME_QUERY();
    GIVE(count, device_count());
}

EXPORT Status cudaGetDevice(int *device) {
    RUNTIME_QUERY();
    GIVE(device, device_current_index());
}

EXPORT Status cudaChooseDevice(int *device, const void *properties) {
    RUNTIME_QUERY();
    REQUIRE_POINTER(properties);
    GIVE(device, 0);
}

EXPORT Status cudaSetDevice(int device) {
    RUNTIME_QUERY();
    TRY(device_check(device));
    context_set_current(device_at(device)->primary);
    return STATUS_OK;
}

enum { DEVICE_FLAGS = 0xff, DEVICE_MAPS_HOST = 8 };

EXPORT Status cudaInitDevice(int device, u32 device_flags, u32 flags) {
    RUNTIME_QUERY();
    TRY(device_check(device));
    REQUIRE_FLAGS(device_flags, DEVICE_FLAGS);
    if (flags) device_at(device)->flags = device_flags;
    return STATUS_OK;
}

EXPORT Status cudaSetDeviceFlags(u32 flags) {
    RUNTIME_QUERY();
    REQUIRE_FLAGS(flags, DEVICE_FLAGS);
    device_current()->flags = flags;
    return STATUS_OK;
}

EXPORT Status cudaGetDeviceFlags(u32 *flags) {
    RUNTIME_QUERY();
    GIVE(flags, device_current()->flags | DEVICE_MAPS_HOST);
}

EXPORT Status cudaDeviceSynchronize(void) {
    RUNTIME_CALL();
    TRY(capture_forbid_device());
    stream_catch_up(NULL);
    order_host_waits_for_device(device_current()->index);
    return call_fail(device_current()->failure);
}

EXPORT Status cudaDeviceReset(void) {
    RUNTIME_QUERY();
    device_reset(device_current());
    return STATUS_OK;
}

EXPORT Status cudaThreadSynchronize(void) {
    RUNTIME_CALL();
    return cudaDeviceSynchronize();
}

EXPORT Status cudaThreadExit(void) {
    RUNTIME_QUERY();
    return cudaDeviceReset();
}

static Status check_limit(u32 limit) {
    enum { SYNC_DEPTH = 3 };
    REQUIRE(limit < DEVICE_LIMIT_COUNT, "%u is no cudaLimit", limit);
    return limit == SYNC_DEPTH && profile_current()->arch >= 90
               ? call_fail(STATUS_UNSUPPORTED_LIMIT)
               : STATUS_OK;
}

EXPORT Status cudaDeviceGetLimit(size_t *value, u32 limit) {
    RUNTIME_CALL();
    TRY(check_limit(limit));
    GIVE(value, device_current()->limits[limit]);
}

EXPORT Status cudaDeviceSetLimit(u32 limit, size_t value) {
    RUNTIME_CALL();
    TRY(check_limit(limit));
    device_current()->limits[limit] = value;
    return STATUS_OK;
}

EXPORT Status cudaDeviceGetCacheConfig(u32 *config) {
    RUNTIME_CALL();
    GIVE(config, device_current()->cache_config);
}

EXPORT Status cudaDeviceSetCacheConfig(u32 config) {
    RUNTIME_CALL();
    REQUIRE(config <= 3, "%u is no cudaFuncCache", config);
    device_current()->cache_config = config;
    return STATUS_OK;
}

EXPORT Status cudaDeviceGetSharedMemConfig(u32 *config) {
    enum { FOUR_BYTE_BANKS = 1 };
    RUNTIME_CALL();
    GIVE(config, FOUR_BYTE_BANKS);
}

EXPORT Status cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    RUNTIME_CALL();
    if (least) *least = 0;
    if (greatest) *greatest = STREAM_GREATEST_PRIORITY;
    return STATUS_OK;
}

// These tune or observe hardware, and change no result.
#define HINT(name)                                                                                 \
    EXPORT Status name(void) {                                                                     \
        RUNTIME_CALL();                                                                            \
        return STATUS_OK;                                                                          \
    }
HINT(cudaDeviceSetSharedMemConfig)
HINT(cudaCtxResetPersistingL2Cache)
HINT(cudaProfilerStart)
HINT(cudaProfilerStop)

static bool can_reach(int device, int peer) {
    return device != peer && profile_current()->peer_access;
}

EXPORT Status cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    RUNTIME_QUERY();
    TRY(device_check(device));
    TRY(device_check(peer));
    GIVE(can, can_reach(device, peer));
}

EXPORT Status cudaDeviceGetP2PAttribute(int *value, int attribute, int device, int peer) {
    enum { ACCESS = 2, ARRAY_ACCESS = 4, LAST };
    RUNTIME_QUERY();
    TRY(device_check(device));
    TRY(device_check(peer));
    REQUIRE(attribute > 0 && attribute <= LAST, "%d is no cudaDeviceP2PAttr", attribute);
    GIVE(value, attribute >= ACCESS && attribute <= ARRAY_ACCESS && can_reach(device, peer));
}

EXPORT Status cudaDeviceEnablePeerAccess(int peer, u32 flags) {
    RUNTIME_CALL();
    Device *device = device_current();
    TRY(device_check(peer));
    REQUIRE_FLAGS(flags, 0);
    if (peer == device->index)
        return call_misuse(STATUS_PEER_ACCESS_UNSUPPORTED, "device %d is the current device itself",
                           peer);
    if (!can_reach(device->index, peer)) return call_fail(STATUS_PEER_ACCESS_UNSUPPORTED);
    if (device->peers >> peer & 1) return call_fail(STATUS_PEER_ACCESS_ALREADY_ENABLED);
    device->peers |= 1U << peer;
    return STATUS_OK;
}

EXPORT Status cudaDeviceDisablePeerAccess(int peer) {
    RUNTIME_CALL();
    TRY(device_check(peer));
    if (!(device_current()->peers >> peer & 1)) return call_fail(STATUS_PEER_ACCESS_NOT_ENABLED);
    device_current()->peers &= ~(1U << peer);
    return STATUS_OK;
}
