// PTX units linked and loaded on one device: their variables have memory and their functions have
// addresses. Thread-safe.
#pragma once
#include "code/ptx/ptx.h"
#include "memory/memory.h"

typedef struct Module Module;

typedef struct PtxText {
    const char *text;
    size_t size;
    bool unfused; // as in PtxModule
} PtxText;

enum {
    SHARED_RESERVED_BYTES = 1024, // shared offsets start after these, as on sm_80 and later
};

typedef struct SharedVariable {
    const PtxVariable *variable;
    u32 offset, size;
    const char *name; // never freed
} SharedVariable;

// What code/flow has worked out about a kernel. It is released with the module.
typedef struct KernelStudy {
    void *result;
    void (*release)(void *result);
} KernelStudy;

enum { STUDY_FLOW, STUDY_ROLES, STUDY_REPLICAS, STUDY_SIMD, STUDY_COUNT };

typedef struct Kernel {
    Module *module;
    const PtxFunction *function;
    const u32 *param_offsets; // one for each of function->params
    u32 param_bytes;
    // The kernel first, then every function with a body that it may call, also through a pointer.
    const PtxFunction *const *reachable;
    u32 reachable_count;
    u32 effects; // every Effect of their instructions; see code/decode/decode.h
    // The static shared variables that those use, by rising offset. Every extern array starts at
    // dynamic_shared_offset.
    const SharedVariable *shared;
    u32 shared_count, extern_shared_count;
    u32 static_shared_bytes, dynamic_shared_offset;
    Allocation *const *globals; // of the .global variables that they use
    u32 global_count;
    u32 local_bytes; // of the kernel's own frame
    // The driver enlarges the stack to this for a launch. It counts the frames of callees only if
    // there is no recursion among them.
    u64 stack_bytes;
    bool recurses; // by direct calls
    // The engine's prepared form, released with the module.
    void *code;
    void (*free_code)(void *code);
    u32 fix_state;        // check/fix keeps this; 0 at first
    KernelStudy *studies; // STUDY_COUNT of them
} Kernel;

Module *module_load(int device, const PtxText *units, size_t count, Error *error); // or NULL
void module_unload(Module *module);
u64 module_unloads(void); // so far; while this stays the same, every Kernel stays valid

Kernel *module_kernel(Module *module, const char *name, Error *error); // NULL on failure
// Likewise after ptx_splice. The earlier Kernel is never released.
Kernel *module_kernel_anew(const Kernel *kernel, Error *error);
Allocation *module_variable(Module *module, const char *name); // NULL if absent

// The definition that a name in any unit links to; the declaration itself if there is none.
const PtxFunction *module_resolve_function(const Module *module, const PtxFunction *function);
const PtxVariable *module_resolve_variable(const Module *module, const PtxVariable *variable);

// Of a .global or .const variable, also one declared in a body; 0 if it is not defined.
u64 module_variable_address(Module *module, const PtxVariable *variable);
u64 module_function_address(Module *module, const PtxFunction *function);
const PtxFunction *module_function_at(Module *module, u64 address); // NULL if there is none

// On a real GPU a function has that GPU's address, which shows only in the initial value of a
// variable. `read` gives eight bytes of the variable with this name. Call it before any kernel
// runs.
void module_place_functions(Module *module, u64 (*read)(const char *name, u64 offset));
// These two are for a module in which a kernel calls through a pointer or makes one.
bool module_takes_address(Module *module, const PtxFunction *function);
// Whether each function that such a call may reach has the GPU's address.
bool module_targets_are_placed(Module *module);

// The kernels that the module defines, in the order of its units.
const PtxFunction *const *module_kernels(const Module *module, u32 *count);
const PtxFunction *module_kernel_function(const Module *module, const char *name); // or NULL
