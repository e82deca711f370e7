#include "device/library.h"
#include "base/text.h"
#include "device/card_choice.h"
#include "device/coverage.h"

#include <string.h>

typedef struct Variable {
    Library *library;
    char *name;
} Variable;

static Map stubs, shadows; // Function and Variable, by the address in the program

#define EACH_FUNCTION(function, library)                                                           \
    for (size_t at = 0; at < (library)->functions.capacity; at++)                                  \
        for (Function *function = (library)->functions.entries[at].value; function; function = NULL)

Library *library_new(void) { return handle_new(HANDLE_LIBRARY, sizeof(Library)); }

void library_unload(Library *library, int device) {
    if (library->modules[device]) module_unload(library->modules[device]);
    library->modules[device] = NULL;
    EACH_FUNCTION(function, library) function->settings[device] = (FunctionSettings){0};
}

void library_destroy(Library *library) {
    for (int device = 0; device < MAX_DEVICES; device++) library_unload(library, device);
    EACH_FUNCTION(function, library) handle_destroy(function);
    map_free(&library->functions);
    image_free(&library->image);
    handle_destroy(library);
}

static Finding *gap_in(const char *wanted, const char *why) {
    Finding *finding = wanted ? finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                                            MARK_SYMBOL " cannot be checked: %s", wanted, why)
                              : finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                                            "a module cannot be checked: %s", why);
    finding_at_host(finding, "call", call_occasion().stack, "needed here");
    return finding;
}

static Status send_gap(Finding *finding, u64 key, Status status) {
    finding_send(finding, hash_mix(key, FINDING_INCOMPLETE), 1);
    return call_fail(status);
}

Status report_lacking_code(const Image *image, const char *wanted) {
    const Profile *profile = profile_current();
    const BuildTargets *targets = &image->lacking;
    bool foreign = image_is_foreign(image), has_ptx = targets_fit(targets, image->arch).has_ptx;
    bool at_fault = foreign && card_is_binding(targets);
    Status status = image->lacking_is_text ? STATUS_INVALID_PTX : STATUS_NO_KERNEL_IMAGE_FOR_DEVICE;
    char *built = targets_text(targets);
    char *why =
        foreign ? xformat("it was built for %s, which the %s (sm_%u) cannot run", built,
                          profile->product, profile->arch)
        : has_ptx
            ? xformat("it was built for %s, and what the %s (sm_%u) would run of that has no PTX",
                      built, profile->product, profile->arch)
            : xformat("it was built without PTX, and warpgrind cannot run machine code");
    Finding *finding =
        !at_fault ? gap_in(wanted, why)
        : wanted ? call_finding(FINDING_INVALID_LAUNCH, MARK_SYMBOL " has no code for this GPU: %s",
                                wanted, why)
                 : call_finding(FINDING_API_ERROR, "the code is not for this GPU: %s", why);
    CardId other = card_suggest(targets);
    if (!foreign && (!has_ptx || other == CARD_COUNT))
        finding_help(finding,
                     "rebuild with -arch=sm_%u or with -lineinfo. Both keep the PTX, "
                     "which -arch=native and code=sm_NN alone leave out",
                     image->arch);
    else if (other < CARD_COUNT)
        finding_help(finding,
                     "build it with -arch=sm_%u for this GPU, or check it with --device=%s",
                     image->arch, known_cards[other].name);
    else
        finding_help(finding, "build it with -arch=sm_%u for this GPU", image->arch);
    u64 key = hash_mix(hash_text(why), (uintptr_t)image);
    free(built);
    free(why);
    return at_fault ? call_send(finding, status) : send_gap(finding, key, status);
}

static Status report_unusable(Library *library, const char *wanted, const char *why) {
    if (library->refusal) return call_fail(library->refusal);
    if (!library->image.ptx.count && library->image.lacking.count) {
        Status status = report_lacking_code(&library->image, wanted);
        if (image_is_foreign(&library->image) && card_is_binding(&library->image.lacking))
            library->refusal = status;
        return status;
    }
    return send_gap(gap_in(wanted, why), hash_mix(library->handle.serial, hash_text(why)),
                    library->image.ptx.count ? STATUS_INVALID_PTX
                                             : STATUS_NO_KERNEL_IMAGE_FOR_DEVICE);
}

static Module *load(Library *library, int device) {
    Image *image = &library->image;
    if (library->source && !image->arch) {
        image->arch = card_require_registered(library->source);
        if (!image_add(image, library->source, IMAGE_SIZE_UNKNOWN, &library->error)) return NULL;
    }
    if (!image->ptx.count) {
        error_set(&library->error,
                  "it was built without PTX, and warpgrind cannot run machine code");
        return NULL;
    }
    coverage_list_image(image);
    coverage_list_expected();
    PtxText *units = xalloc(image->ptx.count * sizeof *units);
    for (size_t i = 0; i < image->ptx.count; i++)
        units[i] = (PtxText){image->ptx.items[i].text, image->ptx.items[i].size,
                             image->ptx.items[i].unfused};
    Error error;
    Module *module = module_load(device, units, image->ptx.count, &error);
    if (!module) library->error = error;
    free(units);
    return module;
}

Status library_module(Library *library, const char *wanted, Module **module) {
    int device = device_current()->index;
    if (!library->modules[device] && !library->error.text[0])
        library->modules[device] = load(library, device);
    *module = library->modules[device];
    return *module ? STATUS_OK : report_unusable(library, wanted, library->error.text);
}

Function *library_function(Library *library, const char *name) {
    Function *function = map_get(&library->functions, hash_text(name));
    if (function) return function;
    function = handle_new(HANDLE_FUNCTION, sizeof(Function));
    function->library = library;
    function->name = xformat("%s", name);
    map_put(&library->functions, hash_text(name), function);
    return function;
}

void function_register(Function *function, const void *stub) {
    function->stub = stub;
    map_put(&stubs, (uintptr_t)stub, function);
}

Status function_find(const void *pointer, Function **function) {
    *function = map_get(&stubs, (uintptr_t)pointer);
    if (*function) return STATUS_OK;
    if (!pointer) return call_misuse(STATUS_INVALID_DEVICE_FUNCTION, "the kernel is null");
    if (!handle_known(pointer))
        return call_misuse(STATUS_INVALID_RESOURCE_HANDLE,
                           "the function is not a __global__ function of this program");
    TRY(handle_check(pointer, HANDLE_FUNCTION));
    *function = (Function *)pointer;
    return STATUS_OK;
}

Status function_kernel(Function *function, Kernel **kernel) {
    Module *module;
    Error error;
    TRY(library_module(function->library, function->name, &module));
    *kernel = module_kernel(module, function->name, &error);
    return *kernel ? STATUS_OK : report_unusable(function->library, function->name, error.text);
}

void variable_register(Library *library, const void *shadow, const char *name) {
    Variable *variable = map_get(&shadows, (uintptr_t)shadow);
    if (!variable) map_put(&shadows, (uintptr_t)shadow, variable = xalloc(sizeof *variable));
    free(variable->name);
    *variable = (Variable){library, xformat("%s", name)};
}

const char *variable_name(const void *shadow) {
    const Variable *variable = map_get(&shadows, (uintptr_t)shadow);
    return variable ? variable->name : NULL;
}

Status variable_find(const void *shadow, Allocation **variable) {
    // In host code, a __managed__ variable has its real address.
    Allocation *near = *variable = memory_near((uintptr_t)shadow);
    if (near && near->name && near->kind == MEMORY_MANAGED && near->base == (uintptr_t)shadow)
        return STATUS_OK;
    const Variable *known = map_get(&shadows, (uintptr_t)shadow);
    if (known) {
        Module *module;
        TRY(library_module(known->library, known->name, &module));
        if ((*variable = module_variable(module, known->name))) return STATUS_OK;
    }
    Finding *finding =
        call_finding(FINDING_API_ERROR, "the symbol is not a __device__ or __constant__ variable");
    finding_help(finding, near ? "this is a pointer to allocated memory: use cudaMemcpy with it"
                               : "pass the variable itself: no &, no quotes and no index. The "
                                 "offset argument chooses an element");
    return call_send(finding, STATUS_INVALID_SYMBOL);
}
