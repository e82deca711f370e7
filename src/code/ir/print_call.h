// What a call of printf passes. The compiler packs the arguments into a buffer, each at a multiple
// of its size, and only the stores that fill it say what they were.
#pragma once
#include "code/ir/lower.h"

typedef enum NumberKind { NUMBER_UNKNOWN, NUMBER_INTEGER, NUMBER_FLOAT } NumberKind;

typedef struct PrintArgument {
    u32 offset, size;
    NumberKind kind;
    bool constant; // so it may be two narrower ones that the compiler has joined
} PrintArgument;

// The detail of BUILTIN_PRINTF.
typedef struct PrintSite {
    const Site *site;
    bool known; // else nothing can be said of the arguments
    u32 count;
    const PrintArgument *arguments; // by offset
} PrintSite;

// For the call that is being lowered, whose list of arguments is `passed`.
const PrintSite *print_site_of(Lower *lower, const Site *site, const PtxOperand *passed);
