// The calls by which nvcc's generated code announces a program's kernels and variables.
#include "check/access/namesake.h"
#include "device/card_choice.h"
#include "device/coverage.h"
#include "device/waiting.h"

typedef struct Managed {
    Library *library;
    u64 *pointer;
    const char *name;
} Managed;

static VEC(Managed) managed;

EXPORT Library *__cudaRegisterFatBinary(const void *fatbin) {
    PLAIN_CALL();
    Library *library = library_new();
    library->source = fatbin;
    card_offer(fatbin);
    coverage_expect(fatbin);
    return library;
}

EXPORT void __cudaRegisterFatBinaryEnd(Library *library) { (void)library; }

// The program's destructors may still use its kernels, so the code stays.
EXPORT void __cudaUnregisterFatBinary(Library *library) {
    PLAIN_CALL();
    drain_seeded_work();
    coverage_list_expected();
    card_withdraw(library->source);
    namesakes_forget(library);
    size_t kept = 0;
    VEC_EACH (each, &managed)
        if (each->library != library) managed.items[kept++] = *each;
    managed.count = kept;
}

EXPORT void __cudaRegisterFunction(Library *library, const void *stub, const char *function,
                                   const char *name) {
    PLAIN_CALL();
    (void)function;
    function_register(library_function(library, name), stub);
}

EXPORT void __cudaRegisterVar(Library *library, const void *shadow, const char *address,
                              const char *name, int is_extern, size_t size) {
    PLAIN_CALL();
    (void)address;
    variable_register(library, shadow, name);
    if (!is_extern) namesake_register(library, name, shadow, size);
}

EXPORT void __cudaRegisterManagedVar(Library *library, u64 *pointer, const char *address,
                                     const char *name) {
    PLAIN_CALL();
    (void)address;
    variable_register(library, pointer, name);
    VEC_PUSH(&managed, (Managed){library, pointer, name});
}

EXPORT void __cudaRegisterHostVar(void) {}
EXPORT void __cudaRegisterUnifiedTable(void) {}

// Host code calls this before it first touches a __managed__ variable.
EXPORT char __cudaInitModule(Library *library) {
    PLAIN_CALL();
    Module *module;
    devices_start();
    if (library_module(library, NULL, &module)) return false;
    VEC_EACH (each, &managed) {
        const Allocation *variable =
            each->library == library ? module_variable(module, each->name) : NULL;
        if (variable) *each->pointer = variable->base;
    }
    return true;
}
