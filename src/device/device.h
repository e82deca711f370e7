// Devices and contexts. Memory, loaded code and the default stream belong to the device, so all
// contexts of one device share them.
#pragma once
#include "device/engine.h"
#include "device/handle.h"
#include "device/profile.h"

enum { MAX_DEVICES = 16 };
enum { DEVICE_LIMIT_STACK, DEVICE_LIMIT_PRINTF, DEVICE_LIMIT_HEAP, DEVICE_LIMIT_COUNT = 7 };

typedef struct Context {
    Handle handle; // handle.device is the context's
    bool primary;
    u32 flags; // a primary context has those of its device
} Context;

typedef struct Device {
    int index;
    Context *primary;
    struct Stream *legacy; // made on first use
    struct Pool *default_pool, *current_pool;
    Status failure; // of a kernel; it sticks until a reset
    u32 flags, cache_config;
    u32 peers;                            // a bit for each device whose memory this one may reach
    u64 limits[DEVICE_LIMIT_COUNT];       // by cudaLimit
    StackId fixed_by[DEVICE_LIMIT_COUNT]; // the launch after which a limit cannot be set, or 0
    u32 resets;
} Device;

void devices_use_engine(const Engine *(*engine)(void)); // before the first call
const Engine *devices_engine(void);
void devices_start(void);       // at each call
void devices_finish_work(void); // the first part of the next, which may also come earlier
void devices_finish(void);      // at exit

int device_count(void);
Device *device_at(int index);   // a valid index
Status device_check(int index); // reports any other
// That of the thread's context. Without one, it makes device 0's primary context current.
Device *device_current(void);
int device_current_index(void); // changes nothing
void device_reset(Device *device);
// A kernel that can call malloc or printf fixes the size of the heap or of the buffer.
void device_note_launch(Device *device, const Launch *launch);

// The calling thread's context, or NULL.
Context *context_current(void);
void context_set_current(Context *context);
