// What decides the address of an access.
#pragma once
#include "code/flow/flow.h"

typedef enum Influence {
    INFLUENCE_BLOCK_X = 1 << 0,  // and the next two bits for y and z
    INFLUENCE_THREAD_X = 1 << 3, // likewise
    INFLUENCE_THREAD = INFLUENCE_THREAD_X * 7,
    INFLUENCE_OTHER = 1 << 6, // memory, other lanes, or anything else that may differ among blocks
} Influence;

typedef struct AddressStudy {
    u32 influences;    // on the address
    u32 in_kernel;     // on anything
    u64 word;          // equal for two addresses that are computed alike; 0 if unknown
    u64 argument_root; // the one pointer argument that it is made from; else 0
} AddressStudy;

// `access` is an instruction of the kernel or of a function that it calls, or NULL.
AddressStudy address_study(const Kernel *kernel, const PtxInstruction *access);

// Whether any of the kernel's addresses depends on what it loads through these arguments: bit i
// stands for the i-th 8 bytes of its parameters.
bool addresses_depend_on(const Kernel *kernel, u64 arguments);
