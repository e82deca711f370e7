// The driver compiles the twins, and keeps the results in its cache by their content.
#include "engine/gpu/batch/compiled.h"

#include "base/settings.h"
#include "device/launch_check.h"

enum { ATTRIBUTE_DYNAMIC_SHARED = 8 };
// Twins of so much PTX are compiled together, at the module's first launch; else one by one.
enum { SMALL_MODULE_BYTES = 1 << 20 };

typedef VEC(LoadedTwin *) Twins;

static char *name_of(size_t number) { return xformat("twin%zu", number); }

static void write_twin(Card *card, Function *function, u64 owner, FILE *out, Twins *written) {
    Error error;
    Module *module = function->library->modules[device_current_index()];
    LoadedTwin *loaded = map_get(&card->twins, function->handle.serial);
    if (!loaded) map_put(&card->twins, function->handle.serial, loaded = xalloc(sizeof *loaded));
    *loaded = (LoadedTwin){.kernel = module_kernel(module, function->name, &error),
                           .why_none = {"could not be rewritten"},
                           .owner = owner};
    if (!loaded->kernel) return;
    const u32 *required = loaded->kernel->function->required_threads;
    u32 threads =
        required[0]
            ? (u32)volume(required)
            : launch_limits_on(function, loaded->kernel, device_current_index()).max_threads;
    char *name = name_of(written->count);
    if (instrument_write_kernel(out, loaded->kernel, name, settings()->checks, threads,
                                &loaded->twin, &loaded->why_none))
        VEC_PUSH(written, loaded);
    free(name);
}

static bool load(const Card *card, const char *text, const Twins *twins) {
    u64 module = 0;
    if (twins->count && REAL(cuModuleLoadData, WORD(&module), WORD(text))) return false;
    for (size_t i = 0; i < twins->count; i++) {
        LoadedTwin *loaded = twins->items[i];
        char *name = name_of(i);
        loaded->module = i ? 0 : module;
        if (!REAL(cuModuleGetFunction, WORD(&loaded->function), module, WORD(name)))
            REAL(cuFuncSetAttribute, loaded->function, ATTRIBUTE_DYNAMIC_SHARED, card->most_shared);
        free(name);
    }
    return true;
}

static bool compile(Card *card, const RealKernel *real, bool whole_module) {
    Library *library = real->function->library;
    const Module *module = library->modules[device_current_index()];
    Twins twins = {0};
    char *text = NULL;
    size_t size = 0;
    u32 count = 0;
    const PtxFunction *const *kernels = module_kernels(module, &count);
    FILE *out = open_memstream(&text, &size);
    instrument_write_preamble(out, module_kernel_function(module, real->function->name)->module);
    for (u32 i = 0; i < (whole_module ? count : 1); i++)
        write_twin(card,
                   whole_module ? library_function(library, kernels[i]->name) : real->function,
                   real->owner, out, &twins);
    fclose(out);
    bool loaded = load(card, text, &twins);
    for (size_t i = 0; !loaded && whole_module && i < twins.count; i++) twins.items[i]->owner = 0;
    VEC_FREE(&twins);
    free(text);
    return loaded;
}

static bool is_small(const Image *image) {
    size_t bytes = 0;
    VEC_EACH (unit, &image->ptx) bytes += unit->size;
    return bytes <= SMALL_MODULE_BYTES;
}

LoadedTwin *twin_for(Card *card, const RealKernel *real) {
    LoadedTwin *loaded = map_get(&card->twins, real->function->handle.serial);
    if (!loaded || !loaded->owner) {
        BESIDE_CAPTURE();
        if (loaded || !is_small(&real->function->library->image) || !compile(card, real, true))
            compile(card, real, false);
        loaded = map_get(&card->twins, real->function->handle.serial);
    }
    return loaded;
}

void twins_unload(u64 owner) {
    Card *card = card_if_any();
    for (size_t i = 0; card && i < card->twins.capacity; i++) {
        LoadedTwin *loaded = card->twins.entries[i].value;
        if (!loaded || loaded->owner != owner) continue;
        if (loaded->module) REAL(cuModuleUnload, loaded->module);
        *loaded = (LoadedTwin){0};
    }
}
