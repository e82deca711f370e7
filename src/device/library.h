// Device code: what nvcc registers, a CUmodule or a CUlibrary. It is loaded on each device when
// first needed there.
#pragma once
#include "code/image/image.h"
#include "device/device.h"

typedef struct Library {
    Handle handle;
    Image image;
    const void *source; // a registered fatbin, which is read when first needed
    Error error;        // why it cannot be loaded, once that is known
    Status refusal;     // set once it has been reported that the GPU itself could not run it
    Module *modules[MAX_DEVICES];
    Map functions; // by the hash of the name
} Library;

// What cudaFuncSetAttribute has set.
typedef struct FunctionSettings {
    bool has_dynamic_shared, has_carveout, large_clusters;
    u32 max_dynamic_shared;
    i32 carveout;
    u32 cluster[3], cluster_policy;
} FunctionSettings;

// A kernel: a CUfunction, a CUkernel or a cudaKernel_t.
typedef struct Function {
    Handle handle;
    Library *library;
    const char *name; // mangled; never freed
    const void *stub; // the host function that nvcc registered for it, or NULL
    FunctionSettings settings[MAX_DEVICES];
} Function;

// Then add code to its image.
Library *library_new(void);
void library_destroy(Library *library); // with its functions

// On the current device. Code without PTX, or with PTX that warpgrind cannot read, is reported as
// an incomplete check; `wanted` is the mangled name of what the program needs from it, or NULL.
Status library_module(Library *library, const char *wanted, Module **module);
// Reports the piece of an image that gave no PTX: as an error if the GPU could not run it either.
Status report_lacking_code(const Image *image, const char *wanted);
void library_unload(Library *library, int device);

Function *library_function(Library *library, const char *name); // the name is not checked

void function_register(Function *function, const void *stub);
// From a Function or a registered host function; reports anything else.
Status function_find(const void *pointer, Function **function);
Status function_kernel(Function *function, Kernel **kernel); // on the current device

void variable_register(Library *library, const void *shadow, const char *name);
const char *variable_name(const void *shadow); // mangled; NULL if the address is no shadow
// From the address of the variable's host shadow; reports anything else.
Status variable_find(const void *shadow, Allocation **variable);
