// The GPUs that an engine can stand for: the limits in which they differ, and their occupancy.
#pragma once
#include "base/card.h"

// The same on every profile.
enum {
    LIMIT_BLOCK_THREADS = 1024,
    LIMIT_BLOCK_DEPTH = 64,
    LIMIT_GRID_WIDTH = INT32_MAX,
    LIMIT_GRID_HEIGHT = 65535, // and depth
    LIMIT_DEFAULT_SHARED = 48 * 1024,
    LIMIT_REGISTERS = 65536, // of a block, and of a multiprocessor
    LIMIT_PORTABLE_CLUSTER = 8,
};

typedef struct Profile {
    const char *name; // for --device
    const char *product;
    u32 arch; // compute capability 8.9 is 89
    u32 multiprocessors;
    u32 threads, blocks, shared_bytes; // of a multiprocessor
    u32 reserved_shared;               // for each block, beyond what it asks for
    u32 max_cluster;                   // blocks; 0 without clusters
    u64 memory_bytes;
    u32 l2_bytes, persisting_l2_bytes;
    u32 clock_khz, memory_clock_khz, memory_bus_bits;
    u32 copy_engines, single_to_double;
    bool ecc, peer_access;
    double link_bytes_per_second; // to the host, from pinned memory; approximate
} Profile;

Profile profile_of(CardId card);

// The GPU that the program runs on; device/card_choice.c says how it is chosen.
const Profile *profile_current(void);
// The same, for telling the program what it may choose its code by. It can then no longer change.
const Profile *profile_reveal(void);
void profile_replace(const Profile *real); // with what a real GPU says of itself; copies it

// What one block may have after opting in.
static inline u32 profile_block_shared(const Profile *profile) {
    return profile->shared_bytes - profile->reserved_shared;
}

typedef enum OccupancyLimit {
    OCCUPANCY_THREADS,
    OCCUPANCY_BLOCKS,
    OCCUPANCY_REGISTERS,
    OCCUPANCY_SHARED,
} OccupancyLimit;

typedef struct Occupancy {
    u32 blocks; // resident on one multiprocessor; 0 if a block does not fit
    OccupancyLimit limit;
} Occupancy;

Occupancy profile_occupancy(const Profile *profile, u32 threads, u32 registers, u64 shared_bytes);
// The largest block whose threads can have so many registers each.
u32 profile_max_threads(u32 registers);
