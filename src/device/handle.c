#include "device/handle.h"
#include "base/map.h"
#include "base/vec.h"
#include "device/device.h"

enum { REMEMBERED = 1 << 15 };

static const struct {
    const char *noun;
    Status status;
} kinds[HANDLE_KIND_COUNT] = {
    [HANDLE_CONTEXT] = {"context", STATUS_DEVICE_UNINITIALIZED},
    [HANDLE_LIBRARY] = {"module", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_FUNCTION] = {"kernel", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_STREAM] = {"stream", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_EVENT] = {"event", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_ARRAY] = {"array", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_MIPMAP] = {"mipmapped array", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_POOL] = {"memory pool", STATUS_INVALID_VALUE},
    [HANDLE_GRAPH] = {"graph", STATUS_INVALID_VALUE},
    [HANDLE_NODE] = {"graph node", STATUS_INVALID_VALUE},
    [HANDLE_EXECUTABLE] = {"executable graph", STATUS_INVALID_VALUE},
    [HANDLE_USER_OBJECT] = {"user object", STATUS_INVALID_VALUE},
    [HANDLE_LINK] = {"linker state", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_BLAS] = {"cuBLAS handle", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_LT_LAYOUT] = {"matrix layout", STATUS_INVALID_VALUE},
    [HANDLE_LT_PRODUCT] = {"matmul descriptor", STATUS_INVALID_VALUE},
    [HANDLE_LT_TRANSFORM] = {"transform descriptor", STATUS_INVALID_VALUE},
    [HANDLE_LT_PREFERENCE] = {"matmul preference", STATUS_INVALID_VALUE},
    [HANDLE_FFT_PLAN] = {"cuFFT plan", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_FFT_DATA] = {"descriptor of spread data", STATUS_INVALID_VALUE},
    [HANDLE_SOLVER] = {"cuSOLVER handle", STATUS_INITIALIZATION_ERROR},
    [HANDLE_SOLVER_SETTINGS] = {"set of solver parameters", STATUS_INVALID_VALUE},
    [HANDLE_SPARSE] = {"cuSPARSE handle", STATUS_INVALID_VALUE},
    [HANDLE_SPARSE_MATRIX] = {"sparse matrix descriptor", STATUS_INVALID_VALUE},
    [HANDLE_SPARSE_VECTOR] = {"sparse vector descriptor", STATUS_INVALID_VALUE},
    [HANDLE_DENSE_MATRIX] = {"dense matrix descriptor", STATUS_INVALID_VALUE},
    [HANDLE_DENSE_VECTOR] = {"dense vector descriptor", STATUS_INVALID_VALUE},
    [HANDLE_MATRIX_STYLE] = {"cusparseMatDescr_t", STATUS_INVALID_VALUE},
    [HANDLE_SPARSE_PLAN] = {"descriptor of the operation", STATUS_INVALID_VALUE},
    [HANDLE_CONDITION] = {"conditional handle", STATUS_INVALID_VALUE},
    [HANDLE_GENERATOR] = {"generator", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_DNN] = {"cuDNN handle", STATUS_INVALID_RESOURCE_HANDLE},
    [HANDLE_LOG_CALLBACK] = {"log callback", STATUS_INVALID_VALUE},
    [HANDLE_PHYSICAL_MEMORY] = {"memory handle", STATUS_INVALID_VALUE},
};

static Map known; // by address: the live ones and the remembered
static Handle *remembered[REMEMBERED];
static u64 made, destroyed;

void *handle_new(HandleKind kind, size_t size) {
    Handle *handle = xalloc(size);
    *handle = (Handle){.kind = kind,
                       .serial = ++made,
                       .device = device_current_index(),
                       .created = call_occasion()};
    map_put(&known, (uintptr_t)handle, handle);
    return handle;
}

void handle_destroy(void *object) {
    Handle *handle = object, **slot = &remembered[destroyed++ % REMEMBERED];
    handle->destroyed = call_occasion();
    if (*slot) free(map_remove(&known, (uintptr_t)*slot));
    *slot = handle;
}

bool handle_known(const void *pointer) { return map_get(&known, (uintptr_t)pointer); }

bool handle_is(const void *pointer, HandleKind kind) {
    const Handle *handle = map_get(&known, (uintptr_t)pointer);
    return handle && handle->kind == kind && !handle->destroyed.call;
}

Status handle_check(const void *pointer, HandleKind kind) {
    if (handle_is(pointer, kind)) return STATUS_OK;
    const char *noun = kinds[kind].noun;
    const Handle *handle = map_get(&known, (uintptr_t)pointer);
    Finding *finding;
    if (!handle) {
        finding = call_finding(FINDING_API_ERROR, "the %s is %s", noun,
                               pointer ? "not one that CUDA created" : "null");
        finding_help(finding, "create the %s first, and check that creating it succeeded", noun);
    } else if (handle->kind != kind) {
        finding = call_finding(FINDING_API_ERROR, "the %s is really a handle of another kind: %s",
                               noun, kinds[handle->kind].noun);
    } else {
        finding = call_finding(FINDING_API_ERROR, "the %s has been destroyed", noun);
        finding_at_host(finding, "free", handle->destroyed.stack, "destroyed here by %s",
                        handle->destroyed.call);
        finding_help(finding, "destroy the %s once, after its last use", noun);
    }
    if (handle) finding_at_host(finding, "allocation", handle->created.stack, "created here");
    return call_send(finding, kinds[kind].status);
}

static int by_age(const void *a, const void *b) {
    u64 first = (*(Handle *const *)a)->serial, second = (*(Handle *const *)b)->serial;
    return (first > second) - (first < second);
}

void handle_each(HandleKind kind, void (*visit)(void *object, void *context), void *context) {
    VEC(Handle *) live = {0};
    for (size_t i = 0; i < known.capacity; i++)
        if (handle_is(known.entries[i].value, kind)) VEC_PUSH(&live, known.entries[i].value);
    if (live.count) qsort(live.items, live.count, sizeof *live.items, by_age);
    VEC_EACH (handle, &live)
        if (handle_is(*handle, kind)) visit(*handle, context);
    VEC_FREE(&live);
}
