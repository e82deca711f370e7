// A graph that allocates cannot be copied, and has its memory only while it really runs. So it gets
// ordinary memory, which it keeps for as long as it lives, and host nodes that do nothing mark
// where it allocates and frees.
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/batch.h"
#include "memory/remote.h"

#include <stdatomic.h>

typedef struct GraphBlock GraphBlock;

typedef struct Mark {
    GraphBlock *block;
    bool frees;
} Mark;

struct GraphBlock {
    AllocationNode described;
    Mark allocation, free;
    atomic_bool is_orphan; // no graph has its allocation any more
};

static Map by_address;
static VEC(GraphBlock *) blocks;

static void do_nothing(void *mark) { (void)mark; }

static void orphan(void *block) { ((GraphBlock *)block)->is_orphan = true; }

static bool is_allocated(u64 address) {
    const Allocation *allocation = remote_holding(address);
    return allocation && allocation->allocated.call;
}

// Another graph may still have a mark that frees one, so its record stays.
static void release_orphans(void) {
    size_t kept = 0;
    VEC_EACH (each, &blocks) {
        const AllocationNode *block = &(*each)->described;
        if (!(*each)->is_orphan || is_allocated(block->address)) {
            blocks.items[kept++] = *each;
            continue;
        }
        map_remove(&by_address, block->address);
        remote_forget(block->address, block->size);
        nvidia.cuMemFree_v2(block->address);
    }
    blocks.count = kept;
}

void graph_memory_forget(void) {
    map_free(&by_address);
    blocks.count = 0;
}

bool graph_memory_owns(u64 address) { return map_get(&by_address, address); }

// NULL if there is no room. The driver's own node may then still find some.
static GraphBlock *new_block(GpuGraph *graph, AllocationNode described) {
    enum { TAKES_REFERENCE = 1, ON_ANY_THREAD = 1 };
    GpuObject *object = NULL;
    BESIDE_CAPTURE();
    batch_settle();
    release_orphans();
    if (nvidia.cuMemAlloc_v2(&described.address, described.size + remote_padding(described.size)))
        return NULL;
    GraphBlock *block = xalloc(sizeof *block);
    *block = (GraphBlock){described, {block, false}, {block, true}, false};
    if (!nvidia.cuUserObjectCreate(&object, block, orphan, 1, ON_ANY_THREAD))
        nvidia.cuGraphRetainUserObject(graph, object, 1, TAKES_REFERENCE);
    map_put(&by_address, described.address, block);
    VEC_PUSH(&blocks, block);
    return block;
}

Status graph_memory_capture(const InterceptedCall *call, u64 *result, u64 size) {
    GpuGraph *graph = NULL;
    u32 state = 0;
    nvidia.cuStreamGetCaptureInfo_v2(call->stream, &state, NULL, &graph, NULL, NULL);
    AllocationNode described = {.pool.location = {LOCATION_DEVICE, device_current_index()},
                                .size = size};
    GraphBlock *block = graph ? new_block(graph, described) : NULL;
    if (!block) return call_nvidia(call);
    *result = block->described.address;
    return nvidia.cuLaunchHostFunc(call->stream, do_nothing, &block->allocation);
}

Status graph_memory_capture_free(const InterceptedCall *call, u64 address) {
    WITH_MODEL(call);
    GraphBlock *block = map_get(&by_address, address);
    return block ? nvidia.cuLaunchHostFunc(call->stream, do_nothing, &block->free)
                 : call_nvidia(call);
}

static Status add_mark(Node **node, Graph *graph, Node *const *needs, size_t count, Mark *mark) {
    return nvidia.cuGraphAddHostNode((GpuNode **)node, (GpuGraph *)graph, (GpuNode *const *)needs,
                                     count, &(HostNode){do_nothing, mark});
}

Status intercept_add_allocation(const InterceptedCall *call, Node **node, Graph *graph,
                                Node *const *needs, size_t count, AllocationNode *allocation) {
    WITH_MODEL(call);
    bool is_plain = graph && allocation && allocation->size && !allocation->grant_count &&
                    allocation->pool.location.type == LOCATION_DEVICE &&
                    allocation->pool.location.id == device_current_index();
    GraphBlock *block = is_plain ? new_block((GpuGraph *)graph, *allocation) : NULL;
    if (!block) return call_nvidia(call);
    allocation->address = block->described.address;
    return add_mark(node, graph, needs, count, &block->allocation);
}

Status intercept_add_free(const InterceptedCall *call, Node **node, Graph *graph,
                          Node *const *needs, size_t count, u64 address) {
    WITH_MODEL(call);
    GraphBlock *block = map_get(&by_address, address);
    return block ? add_mark(node, graph, needs, count, &block->free) : call_nvidia(call);
}

static Status issue(const Mark *mark, GpuStream *stream, bool frees_on_launch) {
    const AllocationNode *block = &mark->block->described;
    batch_settle();
    if (mark->frees) return api_free_async(block->address, model_stream(stream));
    if (is_allocated(block->address)) {
        REQUIRE(frees_on_launch, "what the graph allocated in its last launch has not been freed");
        TRY(api_free_async(block->address, model_stream(stream)));
    }
    return model_allocate_in_stream(block->address, block->size, stream);
}

bool graph_memory_issue(const HostNode *node, GpuStream *stream, bool frees_on_launch,
                        Status *status) {
    if (node->function != do_nothing) return false;
    *status = issue(node->argument, stream, frees_on_launch);
    return true;
}

// The program's questions about these nodes are answered as for those that it asked for.
static const Mark *mark_of(const Node *node) {
    HostNode host = {0};
    u32 type = 0;
    if (!node || nvidia.cuGraphNodeGetType((GpuNode *)node, &type) || type != NODE_HOST ||
        nvidia.cuGraphHostNodeGetParams((GpuNode *)node, &host))
        return NULL;
    return host.function == do_nothing ? host.argument : NULL;
}

Status intercept_node_type(const InterceptedCall *call, const Node *node, NodeType *type) {
    TRY(call_nvidia(call));
    const Mark *mark = mark_of(node);
    if (mark) *type = mark->frees ? NODE_FREE : NODE_ALLOCATE;
    return STATUS_OK;
}

Status intercept_get_allocation(const InterceptedCall *call, const Node *node,
                                AllocationNode *allocation) {
    const Mark *mark = mark_of(node);
    if (!mark || mark->frees || !allocation) return call_nvidia(call);
    *allocation = mark->block->described;
    return STATUS_OK;
}

Status intercept_get_free(const InterceptedCall *call, const Node *node, u64 *address) {
    const Mark *mark = mark_of(node);
    if (!mark || !mark->frees || !address) return call_nvidia(call);
    *address = mark->block->described.address;
    return STATUS_OK;
}
