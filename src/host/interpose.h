// For functions that take the place of the C library's. The program's calls arrive at them first,
// since they are in the preloaded library.
#pragma once
#include "base/base.h"

#include <dlfcn.h>

#define IN_PLACE_OF_LIBC __attribute__((visibility("default")))

// Defines `next`, which holds the functions that are replaced. EACH(X) is X(name, ...) for each.
// They are found early, because dlsym is not safe after vfork or in a signal handler. A library
// that is not preloaded comes after the C library, and replaces nothing.
#define FIND_NEXT(EACH)                                                                            \
    static struct { EACH(DECLARE_NEXT) } next;                                                     \
    __attribute__((constructor)) static void find_next(void) { EACH(LOOK_UP_NEXT) }
#define DECLARE_NEXT(name, ...) __typeof__(name) *name;
#define LOOK_UP_NEXT(name, ...) next.name = dlsym(RTLD_NEXT, #name) ?: dlsym(RTLD_DEFAULT, #name);

#define NEXT(name) (next.name ? next.name : (find_next(), next.name))

// The linker's names for where this library's code begins and ends.
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

// warpgrind's own calls arrive at these functions too.
static inline bool is_own_code(uintptr_t address) {
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}
