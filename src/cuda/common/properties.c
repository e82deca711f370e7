// A device's attributes, and the structure of properties that repeats them.
#include "base/text.h"
#include "cuda/common/api.h"

#include <stdio.h>
#include <string.h>

enum { ATTRIBUTE_COUNT = 148, PCI_BUS = 33, FIRST_BUS = 1 };

// By cudaDeviceAttr: what is the same on every profile. Features that warpgrind lacks, such
// as graphics, read as absent.
static const int fixed[ATTRIBUTE_COUNT] = {
    [1] = 1024,
    1024,
    1024,
    64,
    INT32_MAX,
    65535,
    65535,
    49152,
    65536,
    32,
    INT32_MAX,
    65536,
    [14] = 512,
    1,
    [19] = 1,
    // The sizes of textures and surfaces.
    [21] = 131072,
    131072,
    65536,
    16384,
    16384,
    16384,
    32768,
    32768,
    2048,
    512,
    [42] = 32768,
    2048,
    1,
    32768,
    32768,
    8192,
    8192,
    32768,
    0,
    32,
    32768,
    32768,
    2046,
    32768,
    131072,
    65536,
    16384,
    16384,
    16384,
    32768,
    2048,
    32768,
    32768,
    2048,
    32768,
    32768,
    2046,
    268435456,
    131072,
    65000,
    2097120,
    32768,
    32768,
    [77] = 32768,
    // Concurrent kernels, unified addresses, priorities, caches, managed and registered memory,
    // cooperative launches, virtual memory management and pools.
    [31] = 1,
    [41] = 1,
    [78] = 1,
    1,
    1,
    [82] = 65536,
    1,
    [89] = 1,
    1,
    1,
    [95] = 1,
    [99] = 1,
    [102] = 1,
    [113] = 1,
    [115] = 1,
    [126] = 1,
    // Sharing by file descriptors, compressible memory, and shared events.
    [103] = 1,
    [107] = 1,
    [119] = 1,
    [125] = 1,
    [131] = -1,
};

static int attribute_of(int device, int attribute) {
    const Profile *p = profile_current();
    switch (attribute) {
    case 13: return (int)p->clock_khz;
    case 16: return (int)p->multiprocessors;
    case 32: return p->ecc;
    case PCI_BUS: return FIRST_BUS + device;
    case 36: return (int)p->memory_clock_khz;
    case 37: return (int)p->memory_bus_bits;
    case 38: return (int)p->l2_bytes;
    case 39: return (int)p->threads;
    case 40: return (int)p->copy_engines;
    case 75: return (int)profile_reveal()->arch / 10;
    case 76: return (int)profile_reveal()->arch % 10;
    case 81: return (int)profile_reveal()->shared_bytes;
    case 85: return device;
    case 87: return (int)p->single_to_double;
    case 97: return (int)profile_block_shared(profile_reveal());
    case 106: return (int)p->blocks;
    case 108: return (int)p->persisting_l2_bytes;
    case 109: return p->persisting_l2_bytes ? LARGEST_ACCESS_WINDOW : 0;
    case 111: return (int)p->reserved_shared;
    case 120: // cluster launches
    case 127: // tensor maps
        return p->max_cluster != 0;
    default: return fixed[attribute];
    }
}

Status api_device_get_attribute(int *value, int attribute, int device) {
    REQUIRE_POINTER(value);
    TRY(device_check(device));
    REQUIRE(attribute > 0, "%d is no device attribute", attribute);
    if (attribute >= ATTRIBUTE_COUNT) return call_fail(STATUS_INVALID_VALUE); // a newer one
    *value = attribute_of(device, attribute);
    return STATUS_OK;
}

// The fields of cudaDeviceProp after totalGlobalMem, as attributes.
enum { SIZE = 1 << 8, OLD = 1 << 9, NEW = 1 << 10 }; // a size_t; only before CUDA 13; only since
static const u16 fields[] = {
    8 | SIZE,  12,        10,         11 | SIZE, 1,         2,         3,         4,
    5,         6,         7,          13 | OLD,  9 | SIZE,  75,        76,        14 | SIZE,
    51 | SIZE, 15 | OLD,  16,         17 | OLD,  18,        19,        20 | OLD,  21,
    77,        69 | OLD,  22,         23,        73,        74,        70,        71,
    72,        45,        46,         24,        25,        26,        47,        48,
    49,        52,        42,         43,        27,        28,        29,        53,
    54,        55,        56,         57,        58,        59,        60,        61,
    62,        63,        64,         65,        66,        67,        68,        30 | SIZE,
    31,        32,        33,         34,        50,        35,        40,        41,
    36 | OLD,  37,        38,         108,       39,        78,        79,        80,
    81 | SIZE, 82,        83,         84,        85,        86,        87 | OLD,  88,
    89,        90,        91,         95,        96 | OLD,  97 | SIZE, 100,       101,
    106,       109,       111 | SIZE, 99,        112,       113,       114,       115,
    116,       117,       118,        119,       121,       125,       120,       129,
    130 | NEW, 131 | NEW, 133 | NEW,  134 | NEW, 139 | NEW, 140 | NEW, 143 | NEW,
};

void device_uuid(int device, Uuid *uuid) {
    const char *name = profile_current()->name;
    u64 words[] = {hash_text(name), hash_mix(0, (u64)device)};
    memcpy(uuid->bytes, words, sizeof words);
}

static Status get_properties(PropertiesHead *properties, int device, u32 version) {
    enum { CUDA_11_BYTES = 728, LATER_BYTES = 1008 };
    REQUIRE_POINTER(properties);
    TRY(device_check(device));
    size_t size = version < 12 ? CUDA_11_BYTES : LATER_BYTES, at = sizeof *properties;
    memset(properties, 0, size);
    snprintf(properties->name, sizeof properties->name, "%s", profile_current()->product);
    device_uuid(device, &properties->uuid);
    properties->memory_bytes = profile_current()->memory_bytes;
    for (const u16 *field = fields; field < fields + COUNT_OF(fields) && at < size; field++) {
        if (*field & (version < 13 ? NEW : OLD)) continue;
        i64 value = attribute_of(device, *field % SIZE);
        size_t width = *field & SIZE ? sizeof(size_t) : sizeof(int);
        at = align_up(at, width);
        memcpy((u8 *)properties + at, &value, width);
        at += width;
    }
    return STATUS_OK;
}

Status api_get_device_properties(PropertiesHead *properties, int device) {
    return get_properties(properties, device, call_runtime_version());
}

Status api_get_device_properties_v2(PropertiesHead *properties, int device) {
    return get_properties(properties, device, 12);
}

Status api_device_get_pci_bus_id(char *text, int size, int device) {
    REQUIRE(text && size > 0, "it has no room for its result");
    TRY(device_check(device));
    snprintf(text, size, "0000:%02X:00.0", FIRST_BUS + device);
    return STATUS_OK;
}

int device_on_bus(const char *text) {
    const char *bus = strchr(text, ':') != strrchr(text, ':') ? strchr(text, ':') + 1 : text;
    return (int)strtol(bus, NULL, 16) - FIRST_BUS;
}

Status api_device_get_by_pci_bus_id(int *device, const char *text) {
    REQUIRE_POINTER(text);
    TRY(device_check(device_on_bus(text)));
    GIVE(device, device_on_bus(text));
}
