// What an access is for, judged by where its value goes. docs/findings.md gives the verdicts that
// rest on this.
#pragma once
#include "base/map.h"
#include "code/module/module.h"

typedef enum AccessRole {
    ROLE_ORDINARY,
    ROLE_SEED, // a plain load that is only the first guess of a compare-and-swap
    // A volatile access has one of these three.
    ROLE_FLAG,   // of a word that threads watch while it changes: as good as an atomic
    ROLE_DATA,   // of anything else: it needs ordering as a plain access does
    ROLE_UPDATE, // likewise, and it is half of a read-modify-write such as x += 1
} AccessRole;

// Thread-safe, like the next.
AccessRole role_of_access(const Kernel *kernel, const PtxInstruction *access);

enum { MOST_EXTERN_ARRAYS = 8 };

// The `extern __shared__` arrays that a kernel's loads and stores go through, if there are several.
typedef struct ExternArrays {
    u32 count;
    const PtxVariable *variables[MOST_EXTERN_ARRAYS];
    u32 read; // a bit for each that some load goes through
    Map by_access;
} ExternArrays;

const ExternArrays *extern_arrays_of(const Kernel *kernel);
// The index of the one array that the access goes through; else MOST_EXTERN_ARRAYS.
u32 extern_array_of_access(const ExternArrays *arrays, const PtxInstruction *access);
