// Overwrites the start of functions in loaded code. Each needs PATCH_BYTES of room.
#pragma once
#include "base/base.h"

enum { PATCH_BYTES = 16 };

// Makes the code in [begin, end) writable, or no longer so. False if that is impossible here.
bool patch_allow(uintptr_t begin, uintptr_t end, bool writable);

void patch_jump(uintptr_t function, uintptr_t target);
// The function then returns handler(n), where the low 16 bits of n are `number`.
void patch_numbered(uintptr_t function, int (*handler)(u32), u16 number);

// Changes an aligned word of a loaded object, even a read-only one.
void patch_word(uintptr_t address, u64 value);

// Makes the function go to `wrapper` instead, which finds `record` in patch_current_record and may
// call the original through the result. NULL, with nothing changed, if it does not begin as a
// compiler's prologue does.
void *patch_around(uintptr_t function, void *wrapper, const void *record);
// A function that only goes to `wrapper` in that way, or NULL.
void *patch_entry(void *wrapper, const void *record);
extern _Thread_local const void *patch_current_record;
