// The libcuda.so.1 that a program sees on the GPU engine. Each function is one jump: to NVIDIA's
// driver, or to warpgrind's wrapper. It is a library of its own because the other has functions of
// the same names, which serve as its model of the driver.
#include "cuda/intercept/entry.h"
#include "host/gpu_objects.h"

// Expands SYMBOL for each function of the driver, and for its per-thread form.
#define DRIVER(name, version, form, ...) DRIVER_NAME(name, version, form)
#define DRIVER_NAME(name, version, form) SYMBOL_AND_##form(name)
#define SYMBOL_AND_PLAIN(name) SYMBOL(name)
#define SYMBOL_AND_PTSZ(name) SYMBOL(name) SYMBOL(name##_ptsz)
#define SYMBOL_AND_PTDS(name) SYMBOL(name) SYMBOL(name##_ptds)

#define SYMBOL(name)                                                                               \
    void *target_##name;                                                                           \
    __asm__(".text; .globl " #name "; .type " #name ", @function\n" #name ": jmp *target_" #name   \
            "(%rip)");
#include "cuda/table/driver.def"
#undef SYMBOL

// The start-up code of every object calls __gmon_start__, which may be before any constructor.
__attribute__((constructor)) static void aim(void) {
    static int begun; // loading the driver comes here again
    if (begun++) return;
#define SYMBOL(name) target_##name = warpgrind_gpu_entry(#name);
#include "cuda/table/driver.def"
}

__attribute__((visibility("default"))) void __gmon_start__(void) {
    aim();
    warpgrind_gpu_objects_changed();
}
