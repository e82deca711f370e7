// Modules, libraries and the driver's linker. A CUmodule and a CUlibrary are both a Library.
#include "cuda/common/api.h"
#include "cuda/common/code.h"
#include "device/printout.h"
#include "device/waiting.h"

#include <errno.h>
#include <string.h>

static Status add_data(Image *into, const void *image, size_t size) {
    REQUIRE_POINTER(image);
    Error error;
    if (code_add(into, image, size, &error)) return STATUS_OK;
    return call_misuse(STATUS_INVALID_KERNEL_IMAGE, "the code cannot be loaded: %s", error.text);
}

static Status add_file(Image *into, const char *path) {
    REQUIRE_POINTER(path);
    Error error;
    if (code_add_file(into, path, &error)) return STATUS_OK;
    if (errno) return call_misuse(STATUS_FILE_NOT_FOUND, "%s", error.text);
    return call_misuse(STATUS_INVALID_KERNEL_IMAGE, "%s cannot be loaded: %s", path, error.text);
}

// One of `image` and `path` is set. A library, unlike a module, needs no context to be made,
// and code that the GPU cannot run fails only when a kernel is asked for.
static Status load(Library **result, const void *image, const char *path, bool is_module) {
    REQUIRE(result, "it has nowhere to put its result");
    Library *library = library_new();
    Status status = path ? add_file(&library->image, path)
                         : add_data(&library->image, image, IMAGE_SIZE_UNKNOWN);
    Module *module;
    if (!status && is_module && image_is_foreign(&library->image))
        status = report_lacking_code(&library->image, NULL);
    if (!status && context_current() && library->image.ptx.count &&
        library_module(library, NULL, &module))
        status = STATUS_INVALID_PTX;
    if (status)
        library_destroy(library);
    else
        *result = library;
    return status;
}

Status api_load_library(Library **result, const void *image, const char *path) {
    return load(result, image, path, false);
}

Status api_load_module(Library **result, const void *image, const char *path) {
    printout_flush();
    return load(result, image, path, true);
}

// Of CUjit_option.
enum { JIT_WALL_TIME = 2, JIT_INFO_LOG_SIZE = 4, JIT_ERROR_LOG_SIZE = 6, JIT_TARGET = 9 };

Status jit_take_options(u32 count, const u32 *options, void **values) {
    REQUIRE(!count || (options && values), "its list of %u options or of their values is null",
            count);
    for (u32 i = 0; i < count; i++) {
        TRY(option_check(OPTIONS_JIT_OPTIONS, options[i]));
        if (options[i] == JIT_WALL_TIME) values[i] = NULL;
        if (options[i] != JIT_INFO_LOG_SIZE && options[i] != JIT_ERROR_LOG_SIZE) continue;
        // The option for a log's buffer comes just before that for its size.
        for (u32 log = 0; log < count; log++)
            if (options[log] == options[i] - 1 && values[log] && values[i])
                *(char *)values[log] = 0;
        values[i] = NULL;
    }
    return STATUS_OK;
}

Status library_check_options(u32 count, const u32 *options) {
    REQUIRE(!count || options, "its list of %u library options is null", count);
    for (u32 i = 0; i < count; i++) TRY(option_check(OPTIONS_LIBRARY_OPTIONS, options[i]));
    return STATUS_OK;
}

Status api_module_load_data_ex(Library **result, const void *image, u32 count, const u32 *options,
                               void **values) {
    TRY(jit_take_options(count, options, values));
    for (u32 i = 0; i < count; i++) {
        u32 target = (u16)(uintptr_t)values[i]; // higher bits stand for the suffix of sm_90a
        if (options[i] == JIT_TARGET && target / 10 != profile_current()->arch / 10)
            return call_misuse(STATUS_INVALID_SOURCE, "CU_JIT_TARGET is sm_%u, but the %s is sm_%u",
                               target, profile_current()->product, profile_current()->arch);
    }
    return api_load_module(result, image, NULL);
}

// Queries on a library work without a context, and must not leave one current.
static Status loaded(Library *library, const char *wanted, Module **module) {
    TRY(handle_check(library, HANDLE_LIBRARY));
    Context *context = context_current();
    Status status = library_module(library, wanted, module);
    context_set_current(context);
    return status;
}

Status api_unload_library(Library *library) {
    TRY(handle_check(library, HANDLE_LIBRARY));
    drain_library(library);
    library_destroy(library);
    return STATUS_OK;
}

Status api_unload_module(Library *module) {
    TRY(handle_check(module, HANDLE_LIBRARY));
    wait_for_device(device_current_index());
    return api_unload_library(module);
}

Status api_get_function(Function **function, Library *library, const char *name) {
    REQUIRE_POINTER(function);
    REQUIRE_POINTER(name);
    Module *module;
    TRY(loaded(library, name, &module));
    if (module_kernel_function(module, name)) {
        *function = library_function(library, name);
        return STATUS_OK;
    }
    Finding *finding = call_finding(FINDING_API_ERROR, "the code has no kernel named %s", name);
    u32 count;
    const PtxFunction *const *kernels = module_kernels(module, &count);
    for (u32 i = 0; i < count; i++) {
        if (!strstr(kernels[i]->name, name)) continue;
        finding_help(finding, "it has %s; declare a kernel extern \"C\" to keep its plain name",
                     kernels[i]->name);
        break;
    }
    return call_send(finding, STATUS_SYMBOL_NOT_FOUND);
}

// Programs look for optional variables this way, so a missing one is no misuse.
Status api_get_global(u64 *address, size_t *size, Library *library, const char *name) {
    REQUIRE_POINTER(name);
    Module *module;
    TRY(loaded(library, name, &module));
    const Allocation *variable = module_variable(module, name);
    if (!variable) return call_fail(STATUS_SYMBOL_NOT_FOUND);
    if (address) *address = variable->base;
    if (size) *size = variable->size;
    return STATUS_OK;
}

Status api_count_functions(u32 *count, Library *library) {
    REQUIRE_POINTER(count);
    Module *module;
    TRY(loaded(library, NULL, &module));
    module_kernels(module, count);
    return STATUS_OK;
}

Status api_list_functions(Function **functions, u32 room, Library *library) {
    REQUIRE_POINTER(functions);
    Module *module;
    TRY(loaded(library, NULL, &module));
    u32 count;
    const PtxFunction *const *kernels = module_kernels(module, &count);
    for (u32 i = 0; i < MIN(count, room); i++)
        functions[i] = library_function(library, kernels[i]->name);
    return STATUS_OK;
}

Status api_library_get_module(Library **module, Library *library) {
    REQUIRE_POINTER(module);
    TRY(handle_check(library, HANDLE_LIBRARY));
    *module = library;
    return STATUS_OK;
}

Status api_module_get_loading_mode(int *mode) {
    enum { LAZY = 2 };
    REQUIRE_POINTER(mode);
    *mode = LAZY;
    return STATUS_OK;
}

struct Linker {
    Handle handle;
    Image image;
    char *result;
};

enum { INPUT_ARCHIVE = 4 }; // CU_JIT_INPUT_LIBRARY

Status api_link_create(u32 count, const u32 *options, void **values, Linker **link) {
    REQUIRE_POINTER(link);
    TRY(jit_take_options(count, options, values));
    *link = handle_new(HANDLE_LINK, sizeof **link);
    return STATUS_OK;
}

// An archive adds nothing: the usual one is cudadevrt, whose functions the engine has, and a call
// into any other is refused when it is reached.
Status api_link_add_data(Linker *link, u32 type, const void *data, size_t size) {
    TRY(handle_check(link, HANDLE_LINK));
    TRY(option_check(OPTIONS_LINK_INPUTS, type));
    return type == INPUT_ARCHIVE ? STATUS_OK : add_data(&link->image, data, size);
}

Status api_link_add_file(Linker *link, u32 type, const char *path) {
    TRY(handle_check(link, HANDLE_LINK));
    TRY(option_check(OPTIONS_LINK_INPUTS, type));
    return type == INPUT_ARCHIVE ? STATUS_OK : add_file(&link->image, path);
}

Status api_link_complete(Linker *link, void **cubin, size_t *size) {
    TRY(handle_check(link, HANDLE_LINK));
    REQUIRE_POINTER(cubin);
    if (image_is_foreign(&link->image)) return report_lacking_code(&link->image, NULL);
    if (!link->image.ptx.count) return call_unsupported("linking code that has no PTX");
    if (!link->result) link->result = code_pack(&link->image);
    *cubin = link->result;
    if (size) *size = strlen(link->result) + 1;
    return STATUS_OK;
}

Status api_link_destroy(Linker *link) {
    TRY(handle_check(link, HANDLE_LINK));
    image_free(&link->image);
    free(link->result);
    handle_destroy(link);
    return STATUS_OK;
}
