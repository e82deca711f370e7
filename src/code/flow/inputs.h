// What the address of an access is computed from.
#pragma once
#include "code/module/module.h"

typedef struct AddressInputs {
    u64 params;       // bit i: the parameter, or the member of one, that begins at byte 4 * i
    bool from_memory; // or from anything else that cannot be followed
} AddressInputs;

AddressInputs address_inputs(const Kernel *kernel, const PtxInstruction *access);
