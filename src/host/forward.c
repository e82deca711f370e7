// The libcuda.so.1 that a program sees on the GPU engine. Each function is one jump: to NVIDIA's
// driver, or to warpgrind's wrapper. It is a library of its own because the other has functions of
// the same names, which serve as its model of the driver.
#include "cuda/intercept/entry.h"

#define ENTRY(symbol, version)                                                                     \
    void *target_##symbol;                                                                         \
    __asm__(".text; .globl " #symbol "; .type " #symbol ", @function\n" #symbol                    \
            ": jmp *target_" #symbol "(%rip)");
#define ENTRY_PTSZ(symbol, version) ENTRY(symbol, version) ENTRY(symbol##_ptsz, version)
#define ENTRY_PTDS(symbol, version) ENTRY(symbol, version) ENTRY(symbol##_ptds, version)
#include "cuda/driver/entries.def"
#undef ENTRY

// The start-up code of every object calls __gmon_start__, which may be before any constructor.
__attribute__((constructor)) static void aim(void) {
    static int begun; // loading the driver comes here again
    if (begun++) return;
#define ENTRY(symbol, version) target_##symbol = warpgrind_gpu_entry(#symbol);
#include "cuda/driver/entries.def"
}

__attribute__((visibility("default"))) void __gmon_start__(void) {
    aim();
    warpgrind_gpu_objects_changed();
}
