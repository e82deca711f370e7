// PTX's special registers, from the table in specials.def.
#pragma once
#include "code/decode/table.h"

typedef enum Special {
    SPECIAL_UNKNOWN,
#define SPECIAL(id, ...) SPECIAL_##id,
#include "code/decode/specials.def"
#undef SPECIAL
    SPECIAL_COUNT,
} Special;

// What a special register tells.
typedef enum SpecialTopic {
    TOPIC_UNKNOWN,
    TOPIC_AXES, // a position or a size, read as .x, .y or .z
    TOPIC_POSITION,
    TOPIC_TIME,
    TOPIC_SHARED_SIZE,
    TOPIC_RESERVED_SHARED, // an offset in the shared memory that CUDA keeps for itself
    TOPIC_DRIVER,          // whatever the driver set up for this launch
} SpecialTopic;

typedef struct SpecialRow {
    const char *names;
    SpecialTopic topic;
    Fate fate;
    const char *note;
} SpecialRow;

extern const SpecialRow special_rows[SPECIAL_COUNT];

// For a name such as "%tid.y". `axis` gets 0, 1 or 2, and 0 for a register that has none.
Special decode_special(const char *name, u32 *axis);
