// Initialisation, devices, and each thread's stack of contexts.
#include "check/access/lifetime.h"
#include "cuda/common/api.h"
#include "cuda/driver/driver.h"
#include "device/waiting.h"

#include <stdio.h>
#include <string.h>

typedef struct OwnContext {
    Context context;
    Map memory; // the serial of the allocation at each address
} OwnContext;

enum { DEEPEST_PUSH = 256, API_VERSION = 3020 };

static bool initialised;
static u32 retains[MAX_DEVICES];
// The contexts below the current one.
static _Thread_local Context *pushed[DEEPEST_PUSH];
static _Thread_local u32 depth;

static bool driver_initialised(void) { return initialised || call_runtime_used(); }

static Status report_missing(Status status, const char *why, const char *help) {
    Finding *finding = call_finding(FINDING_API_ERROR, "%s", why);
    finding_help(finding, "%s", help);
    return call_send(finding, status);
}

static Status check_context(const Context *context) {
    return handle_check(context, HANDLE_CONTEXT) ? STATUS_DEVICE_UNINITIALIZED : STATUS_OK;
}

static Status check_current_context(void) {
    const Context *context = context_current();
    if (context) return check_context(context) ? STATUS_CONTEXT_IS_DESTROYED : STATUS_OK;
    return report_missing(STATUS_DEVICE_UNINITIALIZED, "this thread has no current context",
                          "call cuCtxCreate or cuCtxSetCurrent in this thread first");
}

Status driver_begin(const char *name, CallNeeds needs) {
    const Context *context = context_current();
    TRY(call_begin(name, needs == NEEDS_CONTEXT && context ? CALL_DEVICE : 0));
    if (needs != NEEDS_NOTHING && !driver_initialised())
        return report_missing(STATUS_INITIALIZATION_ERROR, "the driver has not been initialised",
                              "call cuInit(0) first");
    if (needs == NEEDS_CONTEXT || driver_initialised()) devices_start();
    return needs == NEEDS_CONTEXT ? check_current_context() : STATUS_OK;
}

Status driver_init(u32 flags) {
    REQUIRE_NO_FLAGS(flags);
    initialised = true;
    return STATUS_OK;
}

Status driver_device_get(int *device, int ordinal) {
    REQUIRE_POINTER(device);
    TRY(device_check(ordinal));
    *device = ordinal;
    return STATUS_OK;
}

Status driver_device_get_name(char *name, int size, int device) {
    REQUIRE(name && size > 0, "it has no room for the name");
    TRY(device_check(device));
    snprintf(name, size, "%s", profile_current()->product);
    return STATUS_OK;
}

Status driver_device_get_uuid(Uuid *uuid, int device) {
    REQUIRE_POINTER(uuid);
    TRY(device_check(device));
    device_uuid(device, uuid);
    return STATUS_OK;
}

Status driver_device_total_mem(size_t *bytes, int device) {
    REQUIRE_POINTER(bytes);
    TRY(device_check(device));
    *bytes = profile_current()->memory_bytes;
    return STATUS_OK;
}

Status driver_device_compute_capability(u32 *major, u32 *minor, int device) {
    REQUIRE_POINTER(major);
    REQUIRE_POINTER(minor);
    TRY(device_check(device));
    *major = profile_reveal()->arch / 10;
    *minor = profile_reveal()->arch % 10;
    return STATUS_OK;
}

Status driver_device_primary_context_retain(Context **context, int device) {
    REQUIRE_POINTER(context);
    TRY(device_check(device));
    retains[device]++;
    *context = device_at(device)->primary;
    return STATUS_OK;
}

// The last release does not reset the device, since the runtime may be using it.
Status driver_device_primary_context_release(int device) {
    TRY(device_check(device));
    if (!retains[device])
        return call_misuse(STATUS_DEVICE_UNINITIALIZED, "the primary context is not retained");
    retains[device]--;
    return STATUS_OK;
}

Status driver_device_primary_context_reset(int device) {
    TRY(device_check(device));
    device_reset(device_at(device));
    return STATUS_OK;
}

Status driver_device_primary_context_get_state(int device, u32 *flags, int *active) {
    REQUIRE_POINTER(flags);
    REQUIRE_POINTER(active);
    TRY(device_check(device));
    const Device *state = device_at(device);
    *flags = state->flags;
    *active = retains[device] || state->legacy || context_current() == state->primary;
    return STATUS_OK;
}

Status driver_context_push_current(Context *context) {
    REQUIRE_POINTER(context);
    TRY(check_context(context));
    if (depth == DEEPEST_PUSH) return call_unsupported("more than %u pushed contexts", depth);
    if (context_current()) pushed[depth++] = context_current();
    context_set_current(context);
    return STATUS_OK;
}

static void pop(void) { context_set_current(depth ? pushed[--depth] : NULL); }

Status driver_context_pop_current(Context **context) {
    if (!context_current())
        return call_misuse(STATUS_DEVICE_UNINITIALIZED, "this thread has no current context");
    if (context) *context = context_current();
    pop();
    return STATUS_OK;
}

Status driver_context_set_current(Context *context) {
    if (!context) {
        pop();
        return STATUS_OK;
    }
    TRY(check_context(context));
    context_set_current(context);
    return STATUS_OK;
}

// Libraries use this and cuCtxGetDevice to find out how far CUDA has been set up.
Status driver_context_get_current(Context **context) {
    if (!driver_initialised()) return call_fail(STATUS_INITIALIZATION_ERROR);
    REQUIRE_POINTER(context);
    *context = context_current();
    return STATUS_OK;
}

// A null context stands for the current one.
static Status find_context(const Context **context) {
    if (!*context) *context = context_current();
    return *context ? check_context(*context) : call_fail(STATUS_DEVICE_UNINITIALIZED);
}

Status driver_context_get_device(int *device, const Context *context) {
    if (!driver_initialised()) return call_fail(STATUS_INITIALIZATION_ERROR);
    REQUIRE_POINTER(device);
    TRY(find_context(&context));
    *device = context->handle.device;
    return STATUS_OK;
}

Status driver_context_get_api_version(const Context *context, u32 *version) {
    REQUIRE_POINTER(version);
    TRY(find_context(&context));
    *version = API_VERSION;
    return STATUS_OK;
}

Status driver_context_get_id(const Context *context, u64 *id) {
    REQUIRE_POINTER(id);
    TRY(find_context(&context));
    *id = (uintptr_t)context;
    return STATUS_OK;
}

Status driver_context_get_flags(u32 *flags) { GIVE(flags, context_flags()); }

Status driver_context_set_flags(u32 flags) {
    Context *context = context_current();
    if (context->primary) return api_set_device_flags(device_current_index(), flags);
    TRY(device_check_flags(flags));
    context->flags = flags;
    return STATUS_OK;
}

Status driver_context_create(Context **context, u32 flags, int device) {
    REQUIRE_POINTER(context);
    TRY(device_check_flags(flags));
    TRY(device_check(device));
    OwnContext *own = handle_new(HANDLE_CONTEXT, sizeof *own);
    own->context.handle.device = device;
    own->context.flags = flags;
    *context = &own->context;
    return driver_context_push_current(*context);
}

Status driver_context_create_v3(Context **context, const void *affinities, int count, u32 flags,
                                int device) {
    if (affinities && count) return call_unsupported("a context with execution affinity");
    return driver_context_create(context, flags, device);
}

Status driver_context_create_v4(Context **context, const ContextParameters *parameters, u32 flags,
                                int device) {
    ContextParameters given = parameters ? *parameters : (ContextParameters){0};
    if (given.graphics) return call_unsupported("a context that is shared with graphics");
    return driver_context_create_v3(context, given.affinities, given.affinity_count, flags, device);
}

void context_adopt(u64 address) {
    if (context_current()->primary) return;
    OwnContext *own = (OwnContext *)context_current();
    map_put(&own->memory, address, memory_pointer(memory_near(address)->serial + 1));
}

Status driver_context_destroy(Context *context) {
    REQUIRE_POINTER(context);
    TRY(check_context(context));
    if (context->primary)
        return call_misuse(STATUS_DEVICE_UNINITIALIZED,
                           "a primary context is released with cuDevicePrimaryCtxRelease");
    wait_for_device(context->handle.device);
    Map *memory = &((OwnContext *)context)->memory;
    for (const MapEntry *entry = memory->entries; entry < memory->entries + memory->capacity;
         entry++) {
        const Allocation *allocation = entry->value ? memory_near(entry->key) : NULL;
        if (allocation && allocation->live && allocation->serial + 1 == (uintptr_t)entry->value)
            lifetime_free(entry->key, MEMORY_KIND_BIT(allocation->kind), call_occasion());
    }
    map_free(memory);
    if (context == context_current()) pop();
    handle_destroy(context);
    return STATUS_OK;
}

Status driver_context_synchronize(Context *context) {
    if (!context) TRY(check_current_context());
    TRY(driver_context_push_current(context ? context : context_current()));
    Status status = api_device_synchronize();
    pop();
    return status;
}

Status driver_context_enable_peer_access(const Context *peer, u32 flags) {
    TRY(check_context(peer));
    return api_device_enable_peer_access(peer->handle.device, flags);
}

Status driver_context_disable_peer_access(const Context *peer) {
    TRY(check_context(peer));
    return api_device_disable_peer_access(peer->handle.device);
}
