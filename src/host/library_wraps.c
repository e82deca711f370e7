#include "host/library_wraps.h"

#include "base/text.h"
#include "cuda/intercept/library_calls.h"
#include "host/patch.h"
#include "host/wrap.h"

#include <string.h>

static int wrapper(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, double x, double y, AnyStack rest) {
    AnyArguments given = {{a, b, c, d, e, f}, {x, y}};
    memcpy(given.words + REGISTER_ARGUMENTS, &rest, sizeof rest);
    return library_call(patch_current_record, &given, __builtin_return_address(0));
}

// The functions' records are kept for good.
static void wrap_all(const char *path, uintptr_t base, LibraryFunctions functions) {
    VEC(Wrap) wraps = {0};
    VEC_EACH (function, &functions)
        VEC_PUSH(&wraps,
                 (Wrap){function->name, function->follow ? patch_entry(wrapper, function) : NULL,
                        function->kept_in ?: (void *)&function->real});
    wrap_library(path, base, &(WrappedLibrary){path, wraps.items, wraps.count});
    VEC_FREE(&wraps);
}

// Handles of two copies of cuBLAS could not be told apart, so only the first is followed.
void library_wraps_add(const char *path, uintptr_t base) {
    static bool has_cublas;
    if (starts_with(file_name(path), "libcurand.")) wrap_all(path, base, curand_functions());
    if (has_cublas || !starts_with(file_name(path), "libcublas.")) return;
    has_cublas = true;
    wrap_all(path, base, cublas_functions());
}
