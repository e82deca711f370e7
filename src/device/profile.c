// Device profiles. The H100's figures were read from one; the others are NVIDIA's published ones.
#include "device/profile.h"
#include "base/settings.h"

#include <ctype.h>

#define KIB(count) ((count)*1024U)
#define MIB(count) ((count) * (UINT64_C(1) << 20))

static const Profile profiles[] = {
    {.name = "h100",
     .product = "NVIDIA H100 80GB HBM3",
     .arch = 90,
     .multiprocessors = 132,
     .threads = 2048,
     .blocks = 32,
     .shared_bytes = KIB(228),
     .reserved_shared = KIB(1),
     .max_cluster = 16,
     .memory_bytes = UINT64_C(85017493504),
     .l2_bytes = MIB(50),
     .persisting_l2_bytes = KIB(32000),
     .clock_khz = 1980000,
     .memory_clock_khz = 2619000,
     .memory_bus_bits = 5120,
     .copy_engines = 3,
     .single_to_double = 2,
     .ecc = true,
     .peer_access = true,
     .link_bytes_per_second = 50e9},
    {.name = "a100",
     .product = "NVIDIA A100-SXM4-40GB",
     .arch = 80,
     .multiprocessors = 108,
     .threads = 2048,
     .blocks = 32,
     .shared_bytes = KIB(164),
     .reserved_shared = KIB(1),
     .memory_bytes = MIB(40338),
     .l2_bytes = MIB(40),
     .persisting_l2_bytes = MIB(25),
     .clock_khz = 1410000,
     .memory_clock_khz = 1215000,
     .memory_bus_bits = 5120,
     .copy_engines = 3,
     .single_to_double = 2,
     .ecc = true,
     .peer_access = true,
     .link_bytes_per_second = 25e9},
    {.name = "rtx4090",
     .product = "NVIDIA GeForce RTX 4090",
     .arch = 89,
     .multiprocessors = 128,
     .threads = 1536,
     .blocks = 24,
     .shared_bytes = KIB(100),
     .reserved_shared = KIB(1),
     .memory_bytes = MIB(24210),
     .l2_bytes = MIB(72),
     .persisting_l2_bytes = KIB(50688),
     .clock_khz = 2520000,
     .memory_clock_khz = 10501000,
     .memory_bus_bits = 384,
     .copy_engines = 2,
     .single_to_double = 64,
     .link_bytes_per_second = 25e9},
    {.name = "t4",
     .product = "Tesla T4",
     .arch = 75,
     .multiprocessors = 40,
     .threads = 1024,
     .blocks = 16,
     .shared_bytes = KIB(64),
     .memory_bytes = MIB(15102),
     .l2_bytes = MIB(4),
     .clock_khz = 1590000,
     .memory_clock_khz = 5001000,
     .memory_bus_bits = 256,
     .copy_engines = 3,
     .single_to_double = 32,
     .ecc = true,
     .peer_access = true,
     .link_bytes_per_second = 12e9},
};

const Profile *profile_at(u32 index) {
    return index < COUNT_OF(profiles) ? &profiles[index] : NULL;
}

static bool spells(const char *given, const char *name) {
    for (; *given; given++)
        if (isalnum((u8)*given) && tolower((u8)*given) != *name++) return false;
    return !*name;
}

const Profile *profile_find(const char *name) {
    for (u32 i = 0; i < COUNT_OF(profiles); i++)
        if (spells(name, profiles[i].name)) return &profiles[i];
    return NULL;
}

static Profile replacement;

void profile_replace(const Profile *real) { replacement = *real; }

const Profile *profile_current(void) {
    if (replacement.name) return &replacement;
    const Profile *profile = profile_find(settings()->device);
    return profile ? profile : &profiles[0];
}

u32 profile_reveal_arch(void) { return profile_current()->arch; }

// A multiprocessor's registers are split among four schedulers and given to warps 256 at a time,
// as in the toolkit's cuda_occupancy.h.
static u32 warps_by_registers(u32 registers) {
    return LIMIT_REGISTERS / 4 / align_up(MAX(registers, 1) * 32, 256) * 4;
}

u32 profile_max_threads(u32 registers) {
    return MIN(warps_by_registers(registers) * 32, LIMIT_BLOCK_THREADS);
}

Occupancy profile_occupancy(const Profile *profile, u32 threads, u32 registers, u64 shared_bytes) {
    if (threads == 0 || threads > LIMIT_BLOCK_THREADS) return (Occupancy){0, OCCUPANCY_THREADS};
    if (shared_bytes > profile->shared_bytes) return (Occupancy){0, OCCUPANCY_SHARED};
    u32 warps = (threads + 31) / 32;
    u64 shared = align_up(shared_bytes + profile->reserved_shared, profile->arch < 80 ? 256 : 128);
    const u32 blocks[] = {
        [OCCUPANCY_THREADS] = profile->threads / 32 / warps,
        [OCCUPANCY_BLOCKS] = profile->blocks,
        [OCCUPANCY_REGISTERS] = warps_by_registers(registers) / warps,
        [OCCUPANCY_SHARED] = shared ? profile->shared_bytes / shared : UINT32_MAX,
    };
    Occupancy tightest = {UINT32_MAX, OCCUPANCY_THREADS};
    for (u32 limit = 0; limit < COUNT_OF(blocks); limit++)
        if (blocks[limit] < tightest.blocks) tightest = (Occupancy){blocks[limit], limit};
    return tightest;
}
