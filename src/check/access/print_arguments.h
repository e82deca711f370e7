// Compares the conversions of a kernel's printf with the arguments that it was given.
#pragma once
#include "check/init/origin.h"
#include "code/ir/print_call.h"

// What a conversion, or the * of a width, takes from the buffer.
typedef struct Conversion {
    const char *text; // from its percent sign
    u32 length;
    u32 size;
    NumberKind kind; // unknown for %x, which may show the bits of a double
} Conversion;

// One thread's call. Set the first five fields, and leave the rest zero.
typedef struct PrintCheck {
    const PrintSite *passed;
    const LaunchInfo *launch;
    const Place *place; // with its callers
    u64 block;
    u32 thread;
    u32 taken;       // arguments so far
    bool half_taken; // of a constant that stands for two
    bool misread;    // a conversion has not fitted, so the later ones read the wrong bytes
} PrintCheck;

// Reports the first conversion that does not fit. Call it for each, in order.
void print_check_conversion(PrintCheck *check, Conversion conversion);
