// The driver compiles the instrumented kernels, and keeps the results in its cache by their
// content.
#include "engine/gpu/batch/compiled.h"

#include "base/settings.h"
#include "device/launch_check.h"

// A kernel is compiled when it is first launched. Only in a module with no more PTX than this are
// the others compiled with it, since each compilation also has a fixed cost.
enum { SMALL_MODULE_BYTES = 96 << 10 };

typedef VEC(CompiledKernel *) CompiledKernels;

// How a kernel is compiled, if not in the usual way, for which this is zero.
typedef struct Variant {
    bool aliased;
    u32 leniency;
    u32 threads, min_blocks; // of a cooperative launch, whose blocks must all fit at once
} Variant;

static u64 key_of(const Function *function, Variant variant) {
    return hash_mix(hash_mix(function->handle.serial, variant.leniency),
                    (u64)variant.min_blocks << 32 | variant.threads << 1 | variant.aliased);
}

static char *name_of(size_t number) { return xformat("instrumented%zu", number); }

static void write_instrumented(Card *card, Function *function, GpuModule *owner, Variant variant,
                               FILE *out, CompiledKernels *written) {
    Error error;
    Module *module = function->library->modules[card->device];
    CompiledKernel *loaded = map_get(&card->compiled, key_of(function, variant));
    if (!loaded)
        map_put(&card->compiled, key_of(function, variant),
                loaded = xalloc_aligned(sizeof *loaded));
    *loaded = (CompiledKernel){.kernel = module_kernel(module, function->name, &error),
                               .why_none = {"could not be rewritten"},
                               .owner = owner,
                               .leniency = variant.leniency};
    if (!loaded->kernel) return;
    const u32 *required = loaded->kernel->function->required_threads;
    InstrumentOptions options = {settings()->checks, variant.threads, variant.min_blocks,
                                 variant.aliased, variant.leniency};
    if (!options.max_threads)
        options.max_threads =
            required[0] ? (u32)volume(required)
                        : launch_limits_on(function, loaded->kernel, card->device).max_threads;
    char *name = name_of(written->count);
    if (instrument_write_kernel(out, loaded->kernel, name, options, &loaded->instrumented,
                                &loaded->why_none))
        VEC_PUSH(written, loaded);
    free(name);
}

static bool load(const Card *card, const char *text, const CompiledKernels *written) {
    GpuModule *module = NULL;
    if (written->count && nvidia.cuModuleLoadData(&module, text)) return false;
    for (size_t i = 0; i < written->count; i++) {
        CompiledKernel *loaded = written->items[i];
        char *name = name_of(i);
        loaded->module = i ? NULL : module;
        if (!nvidia.cuModuleGetFunction(&loaded->function, module, name)) {
            nvidia.cuFuncSetAttribute(loaded->function, GPU_KERNEL_DYNAMIC_SHARED,
                                      card->most_shared);
            nvidia.cuFuncSetAttribute(loaded->function, GPU_KERNEL_LARGE_CLUSTERS, true);
        }
        free(name);
    }
    return true;
}

static bool compile(Card *card, const GpuKernel *real, Variant variant, bool whole_module) {
    Library *library = real->function->library;
    const Module *module = library->modules[card->device];
    CompiledKernels written = {0};
    char *text = NULL;
    size_t size = 0;
    u32 count = 0;
    const PtxFunction *const *kernels = module_kernels(module, &count);
    FILE *out = open_memstream(&text, &size);
    instrument_write_preamble(out, module_kernel_function(module, real->function->name)->module,
                              card->arch);
    for (u32 i = 0; i < (whole_module ? count : 1); i++)
        write_instrumented(
            card, whole_module ? library_function(library, kernels[i]->name) : real->function,
            real->owner, variant, out, &written);
    fclose(out);
    bool loaded = load(card, text, &written);
    for (size_t i = 0; !loaded && whole_module && i < written.count; i++)
        written.items[i]->owner = NULL;
    VEC_FREE(&written);
    free(text);
    return loaded;
}

static bool is_small(const Image *image) {
    size_t bytes = 0;
    VEC_EACH (unit, &image->ptx) bytes += unit->size;
    return bytes <= SMALL_MODULE_BYTES;
}

static CompiledKernel *variant_of(Card *card, const GpuKernel *real, Variant variant) {
    u64 key = key_of(real->function, variant);
    CompiledKernel *loaded = map_get(&card->compiled, key);
    if (loaded && loaded->owner) return loaded;
    BESIDE_CAPTURE();
    bool together = !loaded && key == key_of(real->function, (Variant){0}) &&
                    is_small(&real->function->library->image);
    if (!together || !compile(card, real, variant, true)) compile(card, real, variant, false);
    return map_get(&card->compiled, key);
}

CompiledKernel *compiled_for(Card *card, const GpuKernel *real, const LaunchShape *shape,
                             bool aliased) {
    Variant variant = {.aliased = aliased};
    if (shape->cooperative) {
        variant.threads = (u32)volume(shape->block);
        variant.min_blocks =
            (u32)divide_up(volume(shape->grid), profile_current()->multiprocessors);
    }
    CompiledKernel *chosen = variant_of(card, real, variant);
    while (variant.leniency != chosen->leniency) {
        variant.leniency = chosen->leniency;
        CompiledKernel *next = variant_of(card, real, variant);
        if (next->function) chosen = next;
    }
    return chosen;
}

void compiled_unload(GpuModule *owner) {
    Card *card = card_if_any();
    for (size_t i = 0; card && i < card->compiled.capacity; i++) {
        CompiledKernel *loaded = card->compiled.entries[i].value;
        if (!loaded || loaded->owner != owner) continue;
        if (loaded->module) nvidia.cuModuleUnload(loaded->module);
        *loaded = (CompiledKernel){0};
    }
}
