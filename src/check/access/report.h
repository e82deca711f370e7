// Reports of device accesses that fall outside their object. Thread-safe.
#pragma once
#include "check/init/origin.h"
#include "check/streams/footprint.h"

// One warp's access, of which `lanes` are bad.
typedef struct BadAccess {
    const Place *place; // with its callers; never freed
    const LaunchInfo *launch;
    const struct PtxInstruction *instruction; // or NULL
    Witness witness;
    Storage storage;
    Touch touch;
    u32 size, element_size; // of each lane's access, and of one element of a vector
    u64 block;              // linear index
    u32 first_thread;       // linear index of lane 0 in its block
    u32 lanes;
    u64 addresses[32]; // STORAGE_GLOBAL: looked up here. Else signed offsets into the object.
    // The object, unless STORAGE_GLOBAL.
    const char *variable; // mangled, or NULL
    u64 object_size;
    bool dynamic_shared;
    bool by_descriptor; // a matrix descriptor has given the address
    bool dead;          // a frame that has returned, or a block that has finished
    bool foreign;       // on a device that the launch may not reach
} BadAccess;

// Works out what is wrong with each bad lane (bounds, alignment, lifetime, a host pointer, a write
// to constant memory) and the likely cause. Returns whether some lane's address is near no object.
bool access_report(const BadAccess *access);
// Completes the findings of a launch that has ended.
void access_end_launch(const LaunchInfo *launch);
