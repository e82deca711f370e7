// The inside of a Module.
#pragma once
#include "base/vec.h"
#include "code/module/module.h"
#include "code/ptx/names.h"

#include <pthread.h>

enum { FUNCTION_SPACING = 16 }; // between their addresses

typedef VEC(const PtxFunction *) Functions;

struct Module {
    // Constant once it is loaded.
    int device;
    VEC(PtxModule *) units;
    Names linked_functions, linked_variables;   // definitions that other units may use
    Names private_functions, private_variables; // the others, which only the host asks for by name
    Functions functions, kernels;               // the first in the order of their addresses
    u64 first_function_address;
    Map function_positions;                 // to their element of `functions`
    Map placed_addresses, placed_functions; // see module_place_functions

    pthread_mutex_t lock; // guards the rest
    Arena arena;
    Map allocations;      // by variable
    Map prepared_kernels; // by function
    Functions address_taken;
    bool address_taken_known;
};

// With the lock held. Gives a defined .global or .const variable its memory and initial value, and
// likewise every variable that it points to. NULL if it is no such variable, or memory is short.
Allocation *variable_allocation(Module *module, const PtxVariable *variable);
