#include "base/frameworks.h"

#include "base/text.h"

const char *framework_of_symbol(const char *mangled) {
    static const struct {
        const char *space, *framework;
    } known[] = {
        {"6Kokkos", "Kokkos"}, {"3cub", "CUB"}, {"6thrust", "Thrust"}, {"2at6native", "PyTorch"}};
    // nvcc puts a prefix on the names of static kernels in separate compilation.
    const char *name = starts_with(mangled, "_Z") ? mangled : strstr(mangled, "__Z");
    if (!name) return NULL;
    name += strspn(name, "_ZNK");
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (starts_with(name, known[i].space)) return known[i].framework;
    return NULL;
}

bool symbol_is_of_kokkos(const char *mangled) {
    return same_text(framework_of_symbol(mangled), "Kokkos");
}

bool symbol_is_offloaded(const char *name) { return strstr(name, "$_omp_fn$"); }
