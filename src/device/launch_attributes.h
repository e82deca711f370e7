// The attributes that a launch may carry.
#pragma once
#include "device/work.h"

enum {
    ATTRIBUTE_COOPERATIVE = 2,
    ATTRIBUTE_CLUSTER = 4,
    ATTRIBUTE_PROGRAMMATIC_EVENT = 7,
    ATTRIBUTE_PRIORITY = 8,
    ATTRIBUTE_COMPLETION_EVENT = 12,
    ATTRIBUTE_DEVICE_UPDATABLE = 13,
    ATTRIBUTE_LAST = 16,
};

// cudaLaunchAttribute, and CUlaunchAttribute.
typedef struct LaunchAttribute {
    u32 id;
    union {
        u8 bytes[64];
        u32 words[3];
        struct Event *event;
    } value;
} LaunchAttribute;

Status launch_apply_attributes(LaunchShape *shape, const LaunchAttribute *attributes, u32 count);
