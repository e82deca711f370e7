// rewrite FILE.ptx CHECKS [lenient] prints a module's kernels instrumented, for a number made of
// Checks. Those that cannot be are named on standard error.
#include "engine/gpu/instrument/instrument.h"

#include <stdlib.h>

int main(int argc, char **argv) {
    FILE *file = argc >= 3 ? fopen(argv[1], "r") : NULL;
    char *text = NULL;
    size_t size = 0;
    Error error = {"cannot read the file"};
    Module *module = file && getdelim(&text, &size, 0, file) > 0
                         ? module_load(0, &(PtxText){text, size, false}, 1, &error)
                         : NULL;
    free(text);
    if (file) fclose(file);
    if (!module) return fprintf(stderr, "%s\n", error.text), 1;
    u32 count = 0;
    const PtxFunction *const *kernels = module_kernels(module, &count);
    if (count) instrument_write_preamble(stdout, kernels[0]->module, 90);
    for (u32 i = 0; i < count; i++) {
        InstrumentedKernel instrumented;
        const char *name = kernels[i]->name;
        const Kernel *kernel = module_kernel(module, name, &error);
        u32 threads = kernel && kernel->function->required_threads[0]
                          ? (u32)volume(kernel->function->required_threads)
                          : 1024;
        InstrumentOptions options = {(u32)strtoul(argv[2], NULL, 0), .max_threads = threads,
                                     .leniency =
                                         argc > 3 ? LENIENT_ON_VALUES | LENIENT_ON_STORES : 0};
        if (!kernel ||
            !instrument_write_kernel(stdout, kernel, name, options, &instrumented, &error))
            fprintf(stderr, "%s: %s\n", name, error.text);
    }
    return 0;
}
