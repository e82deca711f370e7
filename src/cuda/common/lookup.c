// Finds the driver's functions by name and version.
#include "cuda/common/api.h"
#include "cuda/table/driver_calls.h"

#include <string.h>

typedef struct DriverFunction {
    const char *symbol;
    int version;
    bool per_thread;
    void *address;
} DriverFunction;

// The forms of one function are in the order of their versions, each before its per-thread form.
static const DriverFunction functions[] = {
#define PER_THREAD(name, per_thread_name, version)                                                 \
    {#per_thread_name, version, true, per_thread_name},
#define DRIVER_NAME(name, version, form)                                                           \
    {#name, version, false, name}, IF_##form(PER_THREAD, name, version)
#define DRIVER(name, version, form, ...) DRIVER_NAME(name, version, form)
#include "cuda/table/driver.def"
};

enum { WANTS_LEGACY = 1, WANTS_PER_THREAD = 2 };

// NULL if there is none, and then `result` says why.
static const DriverFunction *find(const char *name, int version, u64 flags, LookupResult *result) {
    const DriverFunction *found = NULL;
    size_t length = strlen(name);
    *result = LOOKUP_UNKNOWN;
    for (const DriverFunction *each = functions; each < functions + COUNT_OF(functions); each++) {
        if (strncmp(each->symbol, name, length) != 0 || strcspn(each->symbol, "_") != length)
            continue;
        if (each->version <= version && (!each->per_thread || flags & WANTS_PER_THREAD))
            found = each;
        *result = found ? LOOKUP_FOUND : LOOKUP_TOO_NEW;
    }
    return found;
}

const char *lookup_symbol(const char *name, int version, u64 flags) {
    const DriverFunction *found = find(name, version, flags, &(LookupResult){0});
    return found ? found->symbol : NULL;
}

Status lookup_address(const char *name, void **address, int version, u64 flags,
                      LookupResult *result) {
    if (!name || !address || flags > WANTS_PER_THREAD || version > DRIVER_VERSION)
        return STATUS_INVALID_VALUE;
    const DriverFunction *found = find(name, version, flags, result ? result : &(LookupResult){0});
    *address = found ? found->address : NULL;
    return STATUS_OK;
}

Status api_get_driver_entry_point_by_version(const char *name, void **address, u32 version,
                                             u64 flags, LookupResult *result) {
    if (!flags && call_is_per_thread()) flags = WANTS_PER_THREAD;
    return call_fail(lookup_address(name, address, (int)version, flags, result));
}
