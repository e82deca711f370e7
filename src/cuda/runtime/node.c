// Adding nodes to graphs, and reading and changing what they do.
#include "cuda/runtime/graph.h"
#include "device/pool.h"

#include <string.h>

typedef struct KernelNode {
    const void *function;
    Dim3 grid, block;
    u32 dynamic_shared;
    void **arguments, **extra;
} KernelNode;

typedef struct FillNode {
    u64 to;
    size_t pitch;
    u32 value, element_bytes;
    size_t width, height;
} FillNode;

typedef struct HostNode {
    void (*function)(void *);
    void *argument;
} HostNode;

typedef struct AllocationNode {
    PoolProperties pool;
    const void *grants;
    size_t grant_count, size;
    u64 address;
} AllocationNode;

// cudaGraphNodeType, by WorkKind.
static const int node_types[] = {
    [WORK_LAUNCH] = 0,   [WORK_ROUTINE] = 0,   [WORK_COPY] = 1,    [WORK_FILL] = 2,
    [WORK_CALLBACK] = 3, [WORK_GRAPH] = 4,     [WORK_NOTHING] = 5, [WORK_WAIT] = 6,
    [WORK_RECORD] = 7,   [WORK_ALLOCATE] = 10, [WORK_FREE] = 11};

static Status work_of_kernel(const KernelNode *kernel, Work *work) {
    REQUIRE_POINTER(kernel);
    LaunchShape shape = shape_of(kernel->grid, kernel->block, kernel->dynamic_shared);
    return launch_prepare(kernel->function, &shape, kernel->arguments, kernel->extra, work);
}

static Status work_of_fill_node(const FillNode *fill, Work *work) {
    REQUIRE_POINTER(fill);
    return work_of_fill((Pitched){fill->to, fill->pitch, 0}, fill->value, fill->element_bytes,
                        (Extent){fill->width, fill->height, 1}, work);
}

static Status work_of_host(const HostNode *host, Work *work) {
    REQUIRE(host && host->function, "the host function is null");
    *work = work_new(WORK_CALLBACK);
    work->callback.function = host->function;
    work->callback.argument = host->argument;
    return STATUS_OK;
}

static Status work_of_event(WorkKind kind, Event *event, Work *work) {
    *work = work_new(kind);
    work->event = event;
    return handle_check(event, HANDLE_EVENT);
}

static Status work_of_child(Graph *child, Work *work) {
    *work = work_new(WORK_GRAPH);
    work->graph = child;
    return handle_check(child, HANDLE_GRAPH);
}

static Status work_of_allocation(AllocationNode *allocation, Work *work) {
    REQUIRE(allocation && allocation->size, "the allocation has no size");
    TRY(device_check(allocation->pool.location.id));
    TRY(pool_allocation(pool_of_graphs(allocation->pool.location.id), allocation->size, true,
                        work));
    allocation->address = work->address;
    return STATUS_OK;
}

static Status work_of_address(WorkKind kind, u64 address, Work *work) {
    *work = work_new(kind);
    work->address = address;
    return STATUS_OK;
}

// A node's copy is checked when it is added. Memory that a graph allocates may not be alive yet.
static Status check_reach(const Work *work) {
    const Transfer *transfer = &work->copy.transfer;
    const Pitched *sides[] = {&transfer->to, &transfer->from};
    for (int i = 0; i < (work->kind == WORK_COPY ? 2 : work->kind == WORK_FILL); i++) {
        const Allocation *allocation = allocation_at(sides[i]->address);
        REQUIRE(!allocation || memory_holds(allocation, sides[i]->address, transfer->width),
                "%zu bytes reach past the end of the %s", (size_t)transfer->width,
                i ? "source" : "destination");
    }
    return STATUS_OK;
}

static Status add(Node **node, Graph *graph, Node *const *dependencies, size_t count, Work *work) {
    Status status = check_members(graph, dependencies, count);
    if (!status)
        status = node ? check_reach(work)
                      : call_misuse(STATUS_INVALID_VALUE, "it has nowhere to put the node");
    if (!status) *node = node_add(graph, dependencies, count, work);
    work_free(work);
    return status;
}

static Status check_kind(const Node *node, WorkKind kind) {
    TRY(handle_check(node, HANDLE_NODE));
    REQUIRE(node->work.kind == kind, "the node is of another type");
    return STATUS_OK;
}

static Status change(Node *node, Work *work) {
    Status status = check_kind(node, work->kind);
    if (!status) status = check_reach(work);
    if (!status && work->kind == WORK_LAUNCH) {
        work->launch.shape.cooperative = node->work.launch.shape.cooperative;
        if (!work->launch.shape.cluster[0])
            memcpy(work->launch.shape.cluster, node->work.launch.shape.cluster, sizeof(u32[3]));
    }
    if (!status) node_set_work(node, work);
    work_free(work);
    return status;
}

// In these, `make` fills in `work` from the arguments that follow.
#define ADDER(name, make, ...)                                                                     \
    EXPORT Status name(Node **node, Graph *graph, Node *const *dependencies, size_t count,         \
                       ##__VA_ARGS__) {                                                            \
        RUNTIME_CALL();                                                                            \
        Work made, *work = &made;                                                                  \
        TRY(make);                                                                                 \
        return add(node, graph, dependencies, count, work);                                        \
    }
#define SETTER(name, make, ...)                                                                    \
    EXPORT Status name(Node *node, __VA_ARGS__) {                                                  \
        RUNTIME_CALL();                                                                            \
        Work made, *work = &made;                                                                  \
        TRY(make);                                                                                 \
        return change(node, work);                                                                 \
    }
#define EXEC_SETTER(name, make, ...)                                                               \
    EXPORT Status name(Graph *executable, Node *node, __VA_ARGS__) {                               \
        RUNTIME_CALL();                                                                            \
        Work made, *work = &made;                                                                  \
        TRY(find_copy(executable, node, &node));                                                   \
        TRY(make);                                                                                 \
        return change(node, work);                                                                 \
    }
#define NODE_CALLS(Type, Form, Params, make, ...)                                                  \
    ADDER(cudaGraphAdd##Type##Node##Form, make, __VA_ARGS__)                                       \
    SETTER(cudaGraph##Type##NodeSet##Params##Form, make, __VA_ARGS__)                              \
    EXEC_SETTER(cudaGraphExec##Type##NodeSet##Params##Form, make, __VA_ARGS__)

NODE_CALLS(Kernel, , Params, work_of_kernel(kernel, work), const KernelNode *kernel)
NODE_CALLS(Memset, , Params, work_of_fill_node(fill, work), const FillNode *fill)
NODE_CALLS(Host, , Params, work_of_host(host, work), const HostNode *host)
NODE_CALLS(EventRecord, , Event, work_of_event(WORK_RECORD, event, work), Event *event)
NODE_CALLS(EventWait, , Event, work_of_event(WORK_WAIT, event, work), Event *event)
NODE_CALLS(Memcpy, , Params, work_of_copy_3d(copy, false, work), const Copy3D *copy)
NODE_CALLS(Memcpy, 1D, Params, work_of_copy(to, from, size, direction, work), u64 to, u64 from,
           size_t size, CopyDirection direction)
NODE_CALLS(Memcpy, ToSymbol, Params,
           work_of_symbol_copy(symbol, from, size, offset, direction, true, work),
           const void *symbol, u64 from, size_t size, size_t offset, CopyDirection direction)
NODE_CALLS(Memcpy, FromSymbol, Params,
           work_of_symbol_copy(symbol, to, size, offset, direction, false, work), u64 to,
           const void *symbol, size_t size, size_t offset, CopyDirection direction)
ADDER(cudaGraphAddChildGraphNode, work_of_child(child, work), Graph *child)
EXEC_SETTER(cudaGraphExecChildGraphNodeSetParams, work_of_child(child, work), Graph *child)
ADDER(cudaGraphAddEmptyNode, work_of_address(WORK_NOTHING, 0, work))
ADDER(cudaGraphAddMemAllocNode, work_of_allocation(allocation, work), AllocationNode *allocation)
ADDER(cudaGraphAddMemFreeNode, work_of_address(WORK_FREE, address, work), u64 address)

typedef struct AnyNode {
    int type, reserved[3];
    union {
        KernelNode kernel;
        struct {
            int flags[4];
            Copy3D copy;
        };
        FillNode fill;
        HostNode host;
        Graph *child;
        Event *event;
        AllocationNode allocation;
        u64 address;
    };
} AnyNode;

static Status work_of_any(AnyNode *any, Work *work) {
    REQUIRE_POINTER(any);
    WorkKind kind = WORK_NOTHING;
    while (kind < COUNT_OF(node_types) && node_types[kind] != any->type) kind++;
    switch (kind) {
    case WORK_LAUNCH: return work_of_kernel(&any->kernel, work);
    case WORK_COPY: return work_of_copy_3d(&any->copy, false, work);
    case WORK_FILL: return work_of_fill_node(&any->fill, work);
    case WORK_CALLBACK: return work_of_host(&any->host, work);
    case WORK_GRAPH: return work_of_child(any->child, work);
    case WORK_WAIT:
    case WORK_RECORD: return work_of_event(kind, any->event, work);
    case WORK_ALLOCATE: return work_of_allocation(&any->allocation, work);
    case WORK_NOTHING:
    case WORK_FREE: return work_of_address(kind, any->address, work);
    default: return call_unsupported("conditional nodes and external semaphores in graphs");
    }
}

SETTER(cudaGraphNodeSetParams, work_of_any(any, work), AnyNode *any)
EXEC_SETTER(cudaGraphExecNodeSetParams, work_of_any(any, work), AnyNode *any)

// Before CUDA 13 it has no edge data, so the later arguments come one place sooner.
EXPORT Status cudaGraphAddNode(Node **node, Graph *graph, Node *const *dependencies, void *fourth,
                               void *fifth, AnyNode *sixth) {
    RUNTIME_CALL();
    Work work;
    bool old = call_runtime_version() < 13;
    TRY(work_of_any(old ? fifth : sixth, &work));
    return add(node, graph, dependencies, (uintptr_t)(old ? fourth : fifth), &work);
}

EXPORT Status cudaGraphNodeGetType(const Node *node, int *type) {
    RUNTIME_CALL();
    TRY(handle_check(node, HANDLE_NODE));
    GIVE(type, node_types[node->work.kind]);
}

EXPORT Status cudaGraphKernelNodeGetParams(Node *node, KernelNode *result) {
    RUNTIME_CALL();
    Kernel *kernel;
    TRY(check_kind(node, WORK_LAUNCH));
    Function *function = node->work.launch.function;
    const LaunchShape *shape = &node->work.launch.shape;
    TRY(function_kernel(function, &kernel));
    if (!node->arguments) node->arguments = xalloc(kernel->function->param_count * sizeof(void *));
    for (u32 i = 0; i < kernel->function->param_count; i++)
        node->arguments[i] = (u8 *)node->work.data + kernel->param_offsets[i];
    KernelNode made = {function->stub ? function->stub : function,
                       .dynamic_shared = (u32)shape->dynamic_shared, .arguments = node->arguments};
    memcpy(&made.grid, shape->grid, sizeof made.grid);
    memcpy(&made.block, shape->block, sizeof made.block);
    GIVE(result, made);
}

static CopySide side_of(Pitched where, const Transfer *transfer) {
    u64 pitch = MAX(where.row_pitch, transfer->width);
    return (CopySide){.memory = {where.address, pitch, transfer->width,
                                 where.slice_pitch ? where.slice_pitch / pitch : transfer->height}};
}

static Copy3D copy_of(const Transfer *transfer) {
    return (Copy3D){side_of(transfer->from, transfer),
                    side_of(transfer->to, transfer),
                    {transfer->width, transfer->height, transfer->depth},
                    transfer->direction};
}

static FillNode fill_of(const Work *work) {
    const Transfer *transfer = &work->copy.transfer;
    return (FillNode){transfer->to.address,
                      transfer->to.row_pitch,
                      work->copy.pattern,
                      work->copy.pattern_bytes,
                      transfer->width / work->copy.pattern_bytes,
                      transfer->height};
}

static AllocationNode allocation_of(u64 address) {
    const Allocation *allocation = memory_near(address);
    return (AllocationNode){
        .pool = {.allocation_type = 1, .location = {LOCATION_DEVICE, allocation->device}},
        .size = allocation->size,
        .address = address};
}

#define GETTER(name, kind, Type, value)                                                            \
    EXPORT Status name(const Node *node, Type *result) {                                           \
        RUNTIME_CALL();                                                                            \
        TRY(check_kind(node, kind));                                                               \
        const Work *work = &node->work;                                                            \
        GIVE(result, value);                                                                       \
    }
GETTER(cudaGraphMemcpyNodeGetParams, WORK_COPY, Copy3D, copy_of(&work->copy.transfer))
GETTER(cudaGraphMemsetNodeGetParams, WORK_FILL, FillNode, fill_of(work))
GETTER(cudaGraphHostNodeGetParams, WORK_CALLBACK, HostNode,
       ((HostNode){work->callback.function, work->callback.argument}))
GETTER(cudaGraphChildGraphNodeGetGraph, WORK_GRAPH, Graph *, work->graph)
GETTER(cudaGraphEventRecordNodeGetEvent, WORK_RECORD, Event *, work->event)
GETTER(cudaGraphEventWaitNodeGetEvent, WORK_WAIT, Event *, work->event)
GETTER(cudaGraphMemAllocNodeGetParams, WORK_ALLOCATE, AllocationNode, allocation_of(work->address))
GETTER(cudaGraphMemFreeNodeGetParams, WORK_FREE, u64, work->address)

EXPORT Status cudaGraphKernelNodeSetAttribute(Node *node, u32 id, const void *value) {
    RUNTIME_CALL();
    TRY(check_kind(node, WORK_LAUNCH));
    REQUIRE_POINTER(value);
    LaunchAttribute attribute = {.id = id};
    memcpy(&attribute.value, value, sizeof attribute.value);
    return launch_apply_attributes(&node->work.launch.shape, &attribute, 1);
}

EXPORT Status cudaGraphNodeSetEnabled(Graph *executable, Node *node, u32 enabled) {
    RUNTIME_CALL();
    TRY(find_copy(executable, node, &node));
    node->disabled = !enabled;
    return STATUS_OK;
}

EXPORT Status cudaGraphNodeGetEnabled(Graph *executable, Node *node, u32 *enabled) {
    RUNTIME_CALL();
    TRY(find_copy(executable, node, &node));
    GIVE(enabled, !node->disabled);
}
