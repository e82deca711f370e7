// The part of NVIDIA's management library by which frameworks learn of the devices. The launcher
// gives this library the name libnvidia-ml.so.1 too. No answer here bears on a check, so a question
// that has none gets "not supported", as on many cards, and leaves the verdict alone.
#include "cuda/common/api.h"

#include <stdio.h>

typedef enum NvmlStatus {
    NVML_OK,
    NVML_INVALID = 2,
    NVML_NOT_SUPPORTED,
    NVML_NOT_FOUND = 6,
    NVML_TOO_SMALL,
} NvmlStatus;

typedef struct NvmlMemory {
    u64 total, free, used;
} NvmlMemory;

enum { NVML_MEMORY_CLOCK = 2 };

// A device's handle is the address of its element.
static const char handles[MAX_DEVICES];

static bool is_device(const char *handle) {
    return (uintptr_t)handle - (uintptr_t)handles < (uintptr_t)device_count();
}

static int index_of(const char *handle) { return (int)(handle - handles); }

#define ANSWER(pointer, value) ((pointer) ? *(pointer) = (value), NVML_OK : NVML_INVALID)
// Defines a question about a device that has one answer.
#define DEVICE_QUESTION(name, Type, value)                                                         \
    EXPORT NvmlStatus name(const char *device, __typeof__(Type) *result) {                         \
        PLAIN_CALL();                                                                              \
        return is_device(device) ? ANSWER(result, value) : NVML_INVALID;                           \
    }
#define NOT_SUPPORTED(name)                                                                        \
    EXPORT NvmlStatus name(void) { return NVML_NOT_SUPPORTED; }

static NvmlStatus answer_text(char *result, u32 room, const char *text) {
    if (!result) return NVML_INVALID;
    return (u32)snprintf(result, room, "%s", text) < room ? NVML_OK : NVML_TOO_SMALL;
}

EXPORT NvmlStatus nvmlInit(void) { return NVML_OK; }
EXPORT NvmlStatus nvmlInit_v2(void) { return NVML_OK; }
EXPORT NvmlStatus nvmlInitWithFlags(void) { return NVML_OK; }
EXPORT NvmlStatus nvmlShutdown(void) { return NVML_OK; }

EXPORT const char *nvmlErrorString(NvmlStatus status) {
    switch (status) {
    case NVML_OK: return "Success";
    case NVML_INVALID: return "Invalid Argument";
    case NVML_NOT_SUPPORTED: return "Not Supported";
    case NVML_NOT_FOUND: return "Not Found";
    case NVML_TOO_SMALL: return "Insufficient Size";
    default: return "Unknown Error";
    }
}

// The first driver of CUDA 13.0.
EXPORT NvmlStatus nvmlSystemGetDriverVersion(char *version, u32 room) {
    return answer_text(version, room, "580.65.06");
}

EXPORT NvmlStatus nvmlSystemGetCudaDriverVersion(int *version) {
    return ANSWER(version, DRIVER_VERSION);
}

EXPORT NvmlStatus nvmlSystemGetCudaDriverVersion_v2(int *version) {
    return ANSWER(version, DRIVER_VERSION);
}

EXPORT NvmlStatus nvmlDeviceGetCount_v2(int *count) { return ANSWER(count, device_count()); }

EXPORT NvmlStatus nvmlDeviceGetHandleByIndex_v2(u32 index, const char **device) {
    return index < (u32)device_count() ? ANSWER(device, handles + index) : NVML_INVALID;
}

EXPORT NvmlStatus nvmlDeviceGetHandleByPciBusId_v2(const char *bus, const char **device) {
    if (!bus) return NVML_INVALID;
    u32 index = (u32)device_on_bus(bus);
    return index < (u32)device_count() ? ANSWER(device, handles + index) : NVML_NOT_FOUND;
}

typedef struct UuidText {
    char text[sizeof "GPU-01234567-0123-0123-0123-0123456789ab"];
} UuidText;

static UuidText uuid_text(int device) {
    Uuid uuid;
    UuidText result = {"GPU"};
    device_uuid(device, &uuid);
    for (size_t i = 0, at = strlen(result.text); i < sizeof uuid.bytes; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        at += (size_t)snprintf(result.text + at, sizeof result.text - at, "%s%02x",
                               starts_group ? "-" : "", uuid.bytes[i]);
    }
    return result;
}

EXPORT NvmlStatus nvmlDeviceGetUUID(const char *device, char *uuid, u32 room) {
    PLAIN_CALL();
    return is_device(device) ? answer_text(uuid, room, uuid_text(index_of(device)).text)
                             : NVML_INVALID;
}

EXPORT NvmlStatus nvmlDeviceGetHandleByUUID(const char *uuid, const char **device) {
    PLAIN_CALL();
    if (!uuid) return NVML_INVALID;
    for (int index = 0; index < device_count(); index++)
        if (!strcmp(uuid, uuid_text(index).text)) return ANSWER(device, handles + index);
    return NVML_NOT_FOUND;
}

EXPORT NvmlStatus nvmlDeviceGetName(const char *device, char *name, u32 room) {
    PLAIN_CALL();
    return is_device(device) ? answer_text(name, room, profile_current()->product) : NVML_INVALID;
}

EXPORT NvmlStatus nvmlDeviceGetCudaComputeCapability(const char *device, u32 *major, u32 *minor) {
    PLAIN_CALL();
    if (!is_device(device) || !major || !minor) return NVML_INVALID;
    *major = profile_reveal()->arch / 10;
    *minor = profile_reveal()->arch % 10;
    return NVML_OK;
}

static NvmlMemory memory_of(int device) {
    u64 total = profile_current()->memory_bytes, used = memory_in_use(MEMORY_DEVICE, device);
    return (NvmlMemory){total, total - used, used};
}

DEVICE_QUESTION(nvmlDeviceGetMemoryInfo, NvmlMemory, memory_of(index_of(device)))
DEVICE_QUESTION(nvmlDeviceGetIndex, int, index_of(device))
DEVICE_QUESTION(nvmlDeviceGetMinorNumber, int, index_of(device))
DEVICE_QUESTION(nvmlDeviceGetVirtualizationMode, int, 0) // none
// Sixteen lanes of PCIe 4.
DEVICE_QUESTION(nvmlDeviceGetCurrPcieLinkGeneration, int, 4)
DEVICE_QUESTION(nvmlDeviceGetCurrPcieLinkWidth, int, 16)
// The answer is how many there are.
DEVICE_QUESTION(nvmlDeviceGetComputeRunningProcesses, int, 0)
DEVICE_QUESTION(nvmlDeviceGetComputeRunningProcesses_v3, int, 0)

EXPORT NvmlStatus nvmlDeviceGetMaxClockInfo(const char *device, u32 clock, u32 *megahertz) {
    PLAIN_CALL();
    const Profile *profile = profile_current();
    u32 khz = clock == NVML_MEMORY_CLOCK ? profile->memory_clock_khz : profile->clock_khz;
    return is_device(device) ? ANSWER(megahertz, khz / 1000) : NVML_INVALID;
}

EXPORT NvmlStatus nvmlDeviceGetClockInfo(const char *device, u32 clock, u32 *megahertz) {
    return nvmlDeviceGetMaxClockInfo(device, clock, megahertz);
}

NOT_SUPPORTED(nvmlDeviceGetFieldValues)
NOT_SUPPORTED(nvmlDeviceGetGpuFabricInfoV)
NOT_SUPPORTED(nvmlDeviceGetMigMode)
NOT_SUPPORTED(nvmlDeviceGetNumaNodeId)
NOT_SUPPORTED(nvmlDeviceGetNvLinkCapability)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemoteDeviceType)
NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
NOT_SUPPORTED(nvmlDeviceGetNvLinkState)
NOT_SUPPORTED(nvmlDeviceGetPowerUsage)
NOT_SUPPORTED(nvmlDeviceGetTemperature)
NOT_SUPPORTED(nvmlDeviceGetUtilizationRates)
