// NVTX's memory extension, through which a program announces its own pools. The layouts are those
// of nvToolsExtMem.h. The handle of a pool or a piece is its address.
#include "base/settings.h"
#include "check/access/pieces.h"
#include "cuda/libraries/nvtx_names.h"
#include "device/call.h"
#include "finding/labels.h"
#include "finding/stack.h"
#include "memory/defined.h"

#include <stdlib.h>

enum { MODULE_MEMORY = 1, USAGE_SUB_ALLOCATOR = 1, TYPE_ADDRESS = 1 };

typedef struct NvtxRange {
    size_t size;
    u64 address;
} NvtxRange;

typedef struct HeapDescription {
    u32 header[2], usage, type;
    size_t extent_size;
    const NvtxRange *extent;
} HeapDescription;

typedef struct NvtxBatch {
    size_t count, stride;
    const u8 *items;
} NvtxBatch;

typedef struct NewRegions {
    u32 header, type;
    u64 heap;
    NvtxBatch batch;
    u64 *handles;
} NewRegions;

typedef struct OldRegions {
    u32 header, type;
    NvtxBatch batch;
} OldRegions;

typedef struct RegionName {
    u32 reference_type, name_type;
    u64 address;
    const void *name;
} RegionName;

typedef struct Extension {
    u16 version, size, module, compatibility;
    size_t segment_count;
    struct {
        size_t id, count;
        void **slots;
    } * segments;
} Extension;

// NULL for memory that is not CUDA's, such as a pool on the host.
static Allocation *owner_of(const NvtxRange *extent, Range *range) {
    Allocation *allocation = memory_near(extent->address);
    if (!allocation || !memory_holds(allocation, extent->address, extent->size)) return NULL;
    range->begin = extent->address - allocation->base;
    range->end = range->begin + extent->size;
    return allocation;
}

static const NvtxRange *extent_at(const NvtxBatch *batch, size_t i) {
    return (const NvtxRange *)(batch->items + i * batch->stride);
}

// These are named as in NVTX, since findings name the call.
static u64 nvtxMemHeapRegister(const void *domain, const HeapDescription *heap) {
    (void)domain;
    PLAIN_CALL();
    if (!heap || heap->type != TYPE_ADDRESS) return UINT64_MAX;
    Range range;
    Allocation *owner = owner_of(heap->extent, &range);
    if (owner && heap->usage == USAGE_SUB_ALLOCATOR) pieces_add_pool(owner, range);
    return heap->extent->address;
}

static void clear_pool(u64 heap, bool keep) {
    Range range;
    Allocation *owner = owner_of(&(NvtxRange){0, heap}, &range);
    if (owner) pieces_clear_pool(owner, range.begin, keep, call_occasion());
}

static void nvtxMemHeapUnregister(const void *domain, u64 heap) {
    (void)domain;
    PLAIN_CALL();
    clear_pool(heap, false);
}

static void nvtxMemHeapReset(const void *domain, u64 heap) {
    (void)domain;
    PLAIN_CALL();
    clear_pool(heap, true);
}

static void nvtxMemRegionsRegister(const void *domain, const NewRegions *regions) {
    (void)domain;
    PLAIN_CALL();
    for (size_t i = 0; regions->type == TYPE_ADDRESS && i < regions->batch.count; i++) {
        Range range;
        Allocation *owner = owner_of(extent_at(&regions->batch, i), &range);
        if (owner) pieces_add(owner, range, call_occasion());
        if (owner && settings()->checks & CHECK_INIT)
            defined_clear(owner, range.begin, range.end - range.begin);
        if (regions->handles) regions->handles[i] = extent_at(&regions->batch, i)->address;
    }
}

static void nvtxMemRegionsResize(const void *domain, const OldRegions *regions) {
    (void)domain;
    PLAIN_CALL();
    for (size_t i = 0; regions->type == TYPE_ADDRESS && i < regions->batch.count; i++) {
        Range range;
        Allocation *owner = owner_of(extent_at(&regions->batch, i), &range);
        if (owner && !pieces_resize(owner, range))
            call_misuse(STATUS_INVALID_VALUE, "no live piece of a pool starts at that address");
    }
}

static void nvtxMemRegionsUnregister(const void *domain, const OldRegions *regions) {
    (void)domain;
    PLAIN_CALL();
    for (size_t i = 0; i < regions->batch.count; i++) {
        Range range;
        Allocation *owner = owner_of(
            &(NvtxRange){0, *(const u64 *)(regions->batch.items + i * regions->batch.stride)},
            &range);
        if (!owner || pieces_free(owner, range.begin, call_occasion())) continue;
        call_send(
            call_finding(FINDING_INVALID_FREE, "no live piece of a pool starts at that address"),
            STATUS_INVALID_VALUE);
    }
}

static void nvtxMemRegionsName(const void *domain, const OldRegions *regions) {
    (void)domain;
    PLAIN_CALL();
    for (size_t i = 0; i < regions->batch.count; i++) {
        const RegionName *named = (const void *)(regions->batch.items + i * regions->batch.stride);
        Range range;
        Allocation *owner = owner_of(&(NvtxRange){0, named->address}, &range);
        char *name = nvtx_text(named->name_type, named->name);
        if (owner && !pieces_name(owner, range.begin, name) && !range.begin)
            owner->allocated.stack =
                stack_with_label(owner->allocated.stack, LABEL_MEMORY, name, 0);
        free(name);
    }
}

static void nvtxMemCudaMarkInitialized(const void *domain, const OldRegions *regions) {
    (void)domain;
    PLAIN_CALL();
    for (size_t i = 0; regions->type == TYPE_ADDRESS && i < regions->batch.count; i++) {
        Range range;
        Allocation *owner = owner_of(extent_at(&regions->batch, i), &range);
        if (owner) defined_set(owner, range.begin, range.end - range.begin);
    }
}

// NVTX finds this through NVTX_INJECTION64_PATH.
EXPORT int InitializeInjectionNvtxExtension(const Extension *extension) {
    void *const served[] = {nvtxMemHeapRegister,  nvtxMemHeapUnregister,
                            nvtxMemHeapReset,     nvtxMemRegionsRegister,
                            nvtxMemRegionsResize, nvtxMemRegionsUnregister,
                            nvtxMemRegionsName,   [16] = nvtxMemCudaMarkInitialized};
    if (extension->module != MODULE_MEMORY) return 0;
    for (size_t i = 0; i < MIN(COUNT_OF(served), extension->segments->count); i++)
        if (served[i]) extension->segments->slots[i] = served[i];
    return 1;
}
