// The pointers among a launch's arguments. PTX does not say which those are, so any aligned word of
// 64 bits may be one.
#pragma once
#include "memory/memory.h"

#include <string.h>

typedef struct ArgumentWord {
    u64 value;
    Allocation *allocation; // the one that memory_near gives for it, or NULL
} ArgumentWord;

static inline u64 argument_word_count(u64 param_bytes) { return param_bytes / sizeof(u64); }

static inline ArgumentWord argument_word(const void *params, u64 index) {
    u64 value = 0;
    memcpy(&value, (const u8 *)params + index * sizeof value, sizeof value);
    return (ArgumentWord){value, memory_near(value)};
}
