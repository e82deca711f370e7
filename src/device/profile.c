// Device profiles. The H100's figures were read from one; the others are NVIDIA's published ones.
#include "device/profile.h"

#define KIB(count) ((count)*1024U)
#define MIB(count) ((count) * (UINT64_C(1) << 20))

static const Profile profiles[CARD_COUNT] = {
    [CARD_H100] = {.product = "NVIDIA H100 80GB HBM3",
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
    [CARD_A100] = {.product = "NVIDIA A100-SXM4-40GB",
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
    [CARD_RTX4090] = {.product = "NVIDIA GeForce RTX 4090",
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
    [CARD_T4] = {.product = "Tesla T4",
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
    [CARD_B200] = {.product = "NVIDIA B200",
                   .multiprocessors = 148,
                   .threads = 2048,
                   .blocks = 32,
                   .shared_bytes = KIB(228),
                   .reserved_shared = KIB(1),
                   .max_cluster = 16,
                   .memory_bytes = MIB(182632),
                   .l2_bytes = KIB(129536),
                   .persisting_l2_bytes = KIB(80960),
                   .clock_khz = 1965000,
                   .memory_clock_khz = 3996000,
                   .memory_bus_bits = 7680,
                   .copy_engines = 4,
                   .single_to_double = 2,
                   .ecc = true,
                   .peer_access = true,
                   .link_bytes_per_second = 50e9},
    [CARD_RTX5090] = {.product = "NVIDIA GeForce RTX 5090",
                      .multiprocessors = 170,
                      .threads = 1536,
                      .blocks = 24,
                      .shared_bytes = KIB(100),
                      .reserved_shared = KIB(1),
                      .max_cluster = 8,
                      .memory_bytes = MIB(32109),
                      .l2_bytes = MIB(96),
                      .persisting_l2_bytes = MIB(60),
                      .clock_khz = 2407000,
                      .memory_clock_khz = 14001000,
                      .memory_bus_bits = 512,
                      .copy_engines = 2,
                      .single_to_double = 64,
                      .link_bytes_per_second = 50e9},
};

Profile profile_of(CardId card) {
    Profile profile = profiles[card];
    profile.name = known_cards[card].name;
    profile.arch = known_cards[card].arch;
    return profile;
}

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
