// Choosing and setting up devices.
#include "cuda/common/api.h"
#include "device/capture.h"
#include "device/waiting.h"

Status api_driver_get_version(int *version) { GIVE(version, DRIVER_VERSION); }

Status api_runtime_get_version(int *version) { GIVE(version, (int)call_runtime_version() * 1000); }

Status api_get_device_count(int *count) { GIVE(count, device_count()); }

Status api_get_device(int *device) { GIVE(device, device_current_index()); }

Status api_choose_device(int *device, const void *properties) {
    REQUIRE_POINTER(properties);
    GIVE(device, 0);
}

Status api_set_device(int device) {
    TRY(device_check(device));
    context_set_current(device_at(device)->primary);
    return STATUS_OK;
}

Status device_check_flags(u32 flags) {
    enum { WAYS_TO_WAIT = 7 };
    TRY(option_check_flags(OPTIONS_DEVICE_FLAGS, flags));
    REQUIRE(count_bits(flags & WAYS_TO_WAIT) <= 1, "its flags choose more than one way to wait");
    return STATUS_OK;
}

u32 context_flags(void) {
    const Device *device = device_current();
    return context_current()->primary ? device->flags : context_current()->flags;
}

Status api_set_device_flags(int device, u32 flags) {
    TRY(device_check(device));
    TRY(device_check_flags(flags));
    device_at(device)->flags = flags;
    return STATUS_OK;
}

Status api_init_device(int device, u32 device_flags, u32 flags) {
    enum { FLAGS_ARE_VALID = 1 };
    return flags & FLAGS_ARE_VALID ? api_set_device_flags(device, device_flags)
                                   : device_check(device);
}

Status api_get_device_flags(u32 *flags) {
    enum { DEVICE_MAPS_HOST = 8 };
    GIVE(flags, device_current()->flags | DEVICE_MAPS_HOST);
}

Status api_device_synchronize(void) {
    TRY(capture_forbid_device());
    wait_for_device(device_current()->index);
    graphs_release_objects();
    return call_fail(device_current()->failure);
}

Status api_device_reset(void) {
    device_reset(device_current());
    return STATUS_OK;
}

static Status check_limit(u32 limit) {
    enum { SYNC_DEPTH = 3 };
    TRY(option_check(OPTIONS_LIMITS, limit));
    return limit == SYNC_DEPTH && profile_current()->arch >= 90
               ? call_fail(STATUS_UNSUPPORTED_LIMIT)
               : STATUS_OK;
}

Status api_device_get_limit(size_t *value, u32 limit) {
    TRY(check_limit(limit));
    GIVE(value, device_current()->limits[limit]);
}

static u64 largest_limit(u32 limit) {
    enum { STACK, L2_FETCH = 5, PERSISTING_L2 };
    switch (limit) {
    case STACK: return 512 << 10;
    case L2_FETCH: return 128;
    case PERSISTING_L2: return profile_current()->persisting_l2_bytes ?: UINT64_MAX;
    default: return UINT64_MAX;
    }
}

static Status report_late_limit(u32 limit, StackId launch) {
    const char *function = limit == DEVICE_LIMIT_HEAP ? "malloc" : "printf";
    Finding *finding = call_finding(
        FINDING_API_ERROR, "the limit cannot change once a kernel that uses %s has been launched",
        function);
    finding_at_host(finding, "launch", launch, "this kernel uses %s", function);
    finding_help(finding, "set the limit once, before the first launch");
    return call_send(finding, STATUS_INVALID_VALUE);
}

Status api_device_set_limit(u32 limit, size_t value) {
    TRY(check_limit(limit));
    REQUIRE(value <= largest_limit(limit), "%zu is over the most that this limit can be, %zu",
            value, (size_t)largest_limit(limit));
    if (device_current()->fixed_by[limit])
        return report_late_limit(limit, device_current()->fixed_by[limit]);
    device_current()->limits[limit] = value;
    return STATUS_OK;
}

Status api_device_get_cache_config(u32 *config) { GIVE(config, device_current()->cache_config); }

Status api_device_set_cache_config(u32 config) {
    TRY(option_check(OPTIONS_CACHE_CONFIGS, config));
    device_current()->cache_config = config;
    return STATUS_OK;
}

Status api_device_get_shared_mem_config(u32 *config) {
    enum { FOUR_BYTE_BANKS = 1 };
    GIVE(config, FOUR_BYTE_BANKS);
}

Status api_device_get_stream_priority_range(int *least, int *greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = STREAM_GREATEST_PRIORITY;
    return STATUS_OK;
}

static bool can_reach(int device, int peer) {
    return device != peer && profile_current()->peer_access;
}

Status api_device_can_access_peer(int *can, int device, int peer) {
    TRY(device_check(device));
    TRY(device_check(peer));
    GIVE(can, can_reach(device, peer));
}

Status api_device_get_peer_attribute(int *value, int attribute, int device, int peer) {
    enum { ACCESS = 2, ARRAY_ACCESS = 4, LAST };
    TRY(device_check(device));
    TRY(device_check(peer));
    REQUIRE(attribute > 0 && attribute <= LAST, "%d is no cudaDeviceP2PAttr", attribute);
    GIVE(value, attribute >= ACCESS && attribute <= ARRAY_ACCESS && can_reach(device, peer));
}

Status api_device_enable_peer_access(int peer, u32 flags) {
    Device *device = device_current();
    TRY(device_check(peer));
    REQUIRE_NO_FLAGS(flags);
    if (peer == device->index)
        return call_misuse(STATUS_PEER_ACCESS_UNSUPPORTED, "device %d is the current device itself",
                           peer);
    if (!can_reach(device->index, peer)) return call_fail(STATUS_PEER_ACCESS_UNSUPPORTED);
    if (device->peers >> peer & 1) return call_fail(STATUS_PEER_ACCESS_ALREADY_ENABLED);
    device->peers |= 1U << peer;
    return STATUS_OK;
}

Status api_device_disable_peer_access(int peer) {
    TRY(device_check(peer));
    if (!(device_current()->peers >> peer & 1)) return call_fail(STATUS_PEER_ACCESS_NOT_ENABLED);
    device_current()->peers &= ~(1U << peer);
    return STATUS_OK;
}
