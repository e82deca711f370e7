// Initialisation, devices, and each thread's stack of contexts.
#include "check/access/lifetime.h"
#include "cuda/driver/driver.h"
#include "cuda/runtime/runtime.h"

#include <stdio.h>
#include <string.h>

typedef struct OwnContext {
    Context context;
    u32 flags;
    Map memory; // the serial of the allocation at each address
} OwnContext;

enum { DEEPEST_PUSH = 256, API_VERSION = 3020 };

static bool initialised;
static u32 retains[MAX_DEVICES];
// The contexts below the current one.
static _Thread_local Context *pushed[DEEPEST_PUSH];
static _Thread_local u32 depth;

bool driver_initialised(void) { return initialised || call_runtime_used(); }

static Status report_missing(Status status, const char *why, const char *help) {
    Finding *finding = call_finding(FINDING_API_ERROR, "%s", why);
    finding_help(finding, "%s", help);
    return call_send(finding, status);
}

static Status check_context(const Context *context) {
    return handle_check(context, HANDLE_CONTEXT) ? STATUS_DEVICE_UNINITIALIZED : STATUS_OK;
}

Status driver_begin(const char *name, Needs needs) {
    const Context *context = context_current();
    TRY(call_begin(name, needs == NEEDS_CONTEXT && context ? CALL_DEVICE : 0));
    if (needs != NEEDS_NOTHING && !driver_initialised())
        return report_missing(STATUS_INITIALIZATION_ERROR, "the driver has not been initialised",
                              "call cuInit(0) first");
    if (needs == NEEDS_CONTEXT || driver_initialised()) devices_start();
    if (needs != NEEDS_CONTEXT) return STATUS_OK;
    if (context) return check_context(context) ? STATUS_CONTEXT_IS_DESTROYED : STATUS_OK;
    return report_missing(STATUS_DEVICE_UNINITIALIZED, "this thread has no current context",
                          "call cuCtxCreate or cuCtxSetCurrent in this thread first");
}

EXPORT Status cuInit(u32 flags) {
    DRIVER_CALL(NEEDS_NOTHING);
    REQUIRE_FLAGS(flags, 0);
    initialised = true;
    return STATUS_OK;
}

SAME_AS_RUNTIME(cuDriverGetVersion, cudaDriverGetVersion, NEEDS_NOTHING)
SAME_AS_RUNTIME(cuDeviceGetCount, cudaGetDeviceCount, NEEDS_INIT)
SAME_AS_RUNTIME(cuDeviceGetAttribute, cudaDeviceGetAttribute, NEEDS_INIT)
SAME_AS_RUNTIME(cuDeviceCanAccessPeer, cudaDeviceCanAccessPeer, NEEDS_INIT)
SAME_AS_RUNTIME(cuDeviceGetP2PAttribute, cudaDeviceGetP2PAttribute, NEEDS_INIT)
SAME_AS_RUNTIME(cuDeviceGetPCIBusId, cudaDeviceGetPCIBusId, NEEDS_INIT)
SAME_AS_RUNTIME(cuDeviceGetByPCIBusId, cudaDeviceGetByPCIBusId, NEEDS_INIT)

EXPORT Status cuDeviceGet(int *device, int ordinal) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(device);
    TRY(device_check(ordinal));
    *device = ordinal;
    return STATUS_OK;
}

EXPORT Status cuDeviceGetName(char *name, int size, int device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE(name && size > 0, "it has no room for the name");
    TRY(device_check(device));
    snprintf(name, size, "%s", profile_current()->product);
    return STATUS_OK;
}

EXPORT Status cuDeviceGetUuid_v2(u8 uuid[16], int device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(uuid);
    TRY(device_check(device));
    device_uuid(device, uuid);
    return STATUS_OK;
}

EXPORT Status cuDeviceGetUuid(u8 uuid[16], int device) { return cuDeviceGetUuid_v2(uuid, device); }

EXPORT Status cuDeviceTotalMem_v2(size_t *bytes, int device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(bytes);
    TRY(device_check(device));
    *bytes = profile_current()->memory_bytes;
    return STATUS_OK;
}

EXPORT Status cuDeviceComputeCapability(u32 *major, u32 *minor, int device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(major);
    REQUIRE_POINTER(minor);
    TRY(device_check(device));
    *major = profile_reveal_arch() / 10;
    *minor = profile_reveal_arch() % 10;
    return STATUS_OK;
}

EXPORT Status cuDevicePrimaryCtxRetain(Context **context, int device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(context);
    TRY(device_check(device));
    retains[device]++;
    *context = device_at(device)->primary;
    return STATUS_OK;
}

// The last release does not reset the device, since the runtime may be using it.
EXPORT Status cuDevicePrimaryCtxRelease_v2(int device) {
    DRIVER_CALL(NEEDS_INIT);
    TRY(device_check(device));
    if (!retains[device])
        return call_misuse(STATUS_DEVICE_UNINITIALIZED, "the primary context is not retained");
    retains[device]--;
    return STATUS_OK;
}

EXPORT Status cuDevicePrimaryCtxReset_v2(int device) {
    DRIVER_CALL(NEEDS_INIT);
    TRY(device_check(device));
    device_reset(device_at(device));
    return STATUS_OK;
}

// NVIDIA's runtime uses this older form.
EXPORT Status cuDevicePrimaryCtxReset(int device) { return cuDevicePrimaryCtxReset_v2(device); }

EXPORT Status cuDevicePrimaryCtxSetFlags_v2(int device, u32 flags) {
    DRIVER_CALL(NEEDS_INIT);
    TRY(device_check(device));
    device_at(device)->flags = flags;
    return STATUS_OK;
}

EXPORT Status cuDevicePrimaryCtxGetState(int device, u32 *flags, int *active) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(flags);
    REQUIRE_POINTER(active);
    TRY(device_check(device));
    const Device *state = device_at(device);
    *flags = state->flags;
    *active = retains[device] || state->legacy || context_current() == state->primary;
    return STATUS_OK;
}

EXPORT Status cuCtxPushCurrent_v2(Context *context) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(context);
    TRY(check_context(context));
    if (depth == DEEPEST_PUSH) return call_unsupported("more than %u pushed contexts", depth);
    if (context_current()) pushed[depth++] = context_current();
    context_set_current(context);
    return STATUS_OK;
}

static void pop(void) { context_set_current(depth ? pushed[--depth] : NULL); }

EXPORT Status cuCtxPopCurrent_v2(Context **context) {
    DRIVER_CALL(NEEDS_INIT);
    if (!context_current())
        return call_misuse(STATUS_DEVICE_UNINITIALIZED, "this thread has no current context");
    if (context) *context = context_current();
    pop();
    return STATUS_OK;
}

EXPORT Status cuCtxSetCurrent(Context *context) {
    DRIVER_CALL(NEEDS_INIT);
    if (!context) {
        pop();
        return STATUS_OK;
    }
    TRY(check_context(context));
    context_set_current(context);
    return STATUS_OK;
}

// Libraries use this and cuCtxGetDevice to find out how far CUDA has been set up.
EXPORT Status cuCtxGetCurrent(Context **context) {
    DRIVER_CALL(NEEDS_NOTHING);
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

EXPORT Status cuCtxGetDevice_v2(int *device, const Context *context) {
    DRIVER_CALL(NEEDS_NOTHING);
    if (!driver_initialised()) return call_fail(STATUS_INITIALIZATION_ERROR);
    REQUIRE_POINTER(device);
    TRY(find_context(&context));
    *device = context->handle.device;
    return STATUS_OK;
}

EXPORT Status cuCtxGetDevice(int *device) { return cuCtxGetDevice_v2(device, NULL); }

EXPORT Status cuCtxGetApiVersion(const Context *context, u32 *version) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(version);
    TRY(find_context(&context));
    *version = API_VERSION;
    return STATUS_OK;
}

EXPORT Status cuCtxGetId(const Context *context, u64 *id) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(id);
    TRY(find_context(&context));
    *id = (uintptr_t)context;
    return STATUS_OK;
}

EXPORT Status cuCtxGetFlags(u32 *flags) {
    DRIVER_CALL(NEEDS_CONTEXT);
    REQUIRE_POINTER(flags);
    const Context *context = context_current();
    *flags = context->primary ? device_current()->flags : ((const OwnContext *)context)->flags;
    return STATUS_OK;
}

EXPORT Status cuCtxCreate_v2(Context **context, u32 flags, int device) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(context);
    REQUIRE_FLAGS(flags, 0xff);
    TRY(device_check(device));
    OwnContext *own = handle_new(HANDLE_CONTEXT, sizeof *own);
    own->context.handle.device = device;
    own->flags = flags;
    *context = &own->context;
    return cuCtxPushCurrent_v2(*context);
}

EXPORT Status cuCtxCreate_v3(Context **context, const void *affinities, int count, u32 flags,
                             int device) {
    DRIVER_CALL(NEEDS_INIT);
    if (affinities && count) return call_unsupported("a context with execution affinity");
    return cuCtxCreate_v2(context, flags, device);
}

typedef struct CreateParameters {
    const void *affinities;
    int affinity_count;
} CreateParameters;

EXPORT Status cuCtxCreate_v4(Context **context, const CreateParameters *parameters, u32 flags,
                             int device) {
    CreateParameters given = parameters ? *parameters : (CreateParameters){0};
    return cuCtxCreate_v3(context, given.affinities, given.affinity_count, flags, device);
}

void context_adopt(u64 address) {
    if (context_current()->primary) return;
    OwnContext *own = (OwnContext *)context_current();
    map_put(&own->memory, address, memory_pointer(memory_near(address)->serial + 1));
}

EXPORT Status cuCtxDestroy_v2(Context *context) {
    DRIVER_CALL(NEEDS_INIT);
    REQUIRE_POINTER(context);
    TRY(check_context(context));
    if (context->primary)
        return call_misuse(STATUS_DEVICE_UNINITIALIZED,
                           "a primary context is released with cuDevicePrimaryCtxRelease");
    stream_catch_up(NULL);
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

SAME_AS_RUNTIME(cuCtxSynchronize, cudaDeviceSynchronize, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuCtxSetLimit, cudaDeviceSetLimit, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuCtxGetLimit, cudaDeviceGetLimit, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuCtxSetCacheConfig, cudaDeviceSetCacheConfig, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuCtxGetCacheConfig, cudaDeviceGetCacheConfig, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuCtxGetStreamPriorityRange, cudaDeviceGetStreamPriorityRange, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuCtxResetPersistingL2Cache, cudaCtxResetPersistingL2Cache, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuProfilerStart, cudaProfilerStart, NEEDS_CONTEXT)
SAME_AS_RUNTIME(cuProfilerStop, cudaProfilerStop, NEEDS_CONTEXT)

EXPORT Status cuCtxSynchronize_v2(Context *context) {
    DRIVER_CALL(context ? NEEDS_INIT : NEEDS_CONTEXT);
    TRY(cuCtxPushCurrent_v2(context ? context : context_current()));
    Status status = cudaDeviceSynchronize();
    pop();
    return status;
}

EXPORT Status cuCtxEnablePeerAccess(const Context *peer, u32 flags) {
    DRIVER_CALL(NEEDS_CONTEXT);
    TRY(check_context(peer));
    return cudaDeviceEnablePeerAccess(peer->handle.device, flags);
}

EXPORT Status cuCtxDisablePeerAccess(const Context *peer) {
    DRIVER_CALL(NEEDS_CONTEXT);
    TRY(check_context(peer));
    return cudaDeviceDisablePeerAccess(peer->handle.device);
}
