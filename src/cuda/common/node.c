// Adding nodes to graphs, and reading and changing what they do.
#include "cuda/common/api.h"
#include "device/pool.h"

#include <string.h>

static const NodeType node_types[] = {
    [WORK_LAUNCH] = NODE_KERNEL, [WORK_ROUTINE] = NODE_KERNEL,
    [WORK_COPY] = NODE_COPY,     [WORK_FILL] = NODE_FILL,
    [WORK_CALLBACK] = NODE_HOST, [WORK_GRAPH] = NODE_GRAPH,
    [WORK_NOTHING] = NODE_EMPTY, [WORK_WAIT] = NODE_WAIT,
    [WORK_RECORD] = NODE_RECORD, [WORK_ALLOCATE] = NODE_ALLOCATE,
    [WORK_FREE] = NODE_FREE,     [WORK_CONDITIONAL] = NODE_CONDITIONAL};

Status work_of_kernel(const KernelNode *kernel, Work *work) {
    REQUIRE_POINTER(kernel);
    LaunchShape shape = shape_of(kernel->grid, kernel->block, kernel->dynamic_shared);
    return launch_prepare(kernel->function, &shape, kernel->arguments, kernel->extra, work);
}

Status work_of_fill_node(const FillNode *fill, Work *work) {
    REQUIRE_POINTER(fill);
    return work_of_fill((Pitched){fill->to, fill->pitch, 0}, fill->value, fill->element_bytes,
                        (Extent){fill->width, fill->height, 1}, work);
}

Status work_of_host(const HostNode *host, Work *work) {
    REQUIRE(host && host->function, "the host function is null");
    *work = work_new(WORK_CALLBACK);
    work->callback.function = host->function;
    work->callback.argument = host->argument;
    return STATUS_OK;
}

Status work_of_event(WorkKind kind, Event *event, Work *work) {
    *work = work_new(kind);
    work->event = event;
    return handle_check(event, HANDLE_EVENT);
}

Status work_of_child(Graph *child, Work *work) {
    *work = work_new(WORK_GRAPH);
    work->graph = child;
    TRY(handle_check(child, HANDLE_GRAPH));
    if (graph_has_conditionals(child))
        return call_misuse(STATUS_NOT_SUPPORTED,
                           "a graph with conditional nodes cannot be a child");
    return STATUS_OK;
}

Status work_of_allocation(AllocationNode *allocation, Work *work) {
    REQUIRE(allocation && allocation->size, "the allocation has no size");
    TRY(device_check(allocation->pool.location.id));
    TRY(pool_allocation(pool_of_graphs(allocation->pool.location.id), allocation->size, true,
                        work));
    allocation->address = work->address;
    return STATUS_OK;
}

Status work_of_address(WorkKind kind, u64 address, Work *work) {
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

Status api_add_node(Node **node, Graph *graph, Node *const *dependencies, size_t count,
                    Work *work) {
    Status status = graph_check_members(graph, dependencies, count);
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

Status api_set_node(Node *node, Work *work) {
    Status status = check_kind(node, work->kind);
    if (!status) status = check_reach(work);
    if (!status && work->kind == WORK_LAUNCH) {
        work->launch.shape.cooperative = node->work.launch.shape.cooperative;
        work->launch.shape.starts_early = node->work.launch.shape.starts_early;
        if (!work->launch.shape.cluster[0])
            memcpy(work->launch.shape.cluster, node->work.launch.shape.cluster, sizeof(u32[3]));
    }
    if (!status) node_set_work(node, work);
    work_free(work);
    return status;
}

Status work_of_any(AnyNode *any, Work *work) {
    REQUIRE_POINTER(any);
    REQUIRE(!(any->reserved[0] | any->reserved[1] | any->reserved[2]),
            "the node's reserved fields are not 0; clear the structure first");
    if (any->type == NODE_COPY) REQUIRE_NO_FLAGS(any->copy.flags);
    WorkKind kind = WORK_NOTHING;
    while (kind < COUNT_OF(node_types) && node_types[kind] != any->type) kind++;
    switch (kind) {
    case WORK_LAUNCH: return work_of_kernel(&any->kernel, work);
    case WORK_COPY: return work_of_copy_3d(&any->copy.copy, false, work);
    case WORK_FILL: return work_of_fill_node(&any->fill, work);
    case WORK_CALLBACK: return work_of_host(&any->host, work);
    case WORK_GRAPH: return work_of_child(any->child.graph, work);
    case WORK_WAIT:
    case WORK_RECORD: return work_of_event(kind, any->event, work);
    case WORK_ALLOCATE: return work_of_allocation(&any->allocation, work);
    case WORK_NOTHING:
    case WORK_FREE: return work_of_address(kind, any->address, work);
    default:
        return call_unsupported("graph nodes of type %d in %s", any->type, call_occasion().call);
    }
}

static Status apply_edges(const Graph *graph, Node *const *dependencies, const EdgeData *edges,
                          size_t count, Work *work) {
    TRY(graph_check_members(graph, dependencies, count));
    for (size_t i = 0; edges && i < count; i++) TRY(edge_apply(&edges[i], dependencies[i], work));
    return STATUS_OK;
}

Status graph_add_any(Node **node, Graph *graph, Node *const *dependencies, const EdgeData *edges,
                     size_t count, AnyNode *any, Status (*work_of)(AnyNode *any, Work *work)) {
    enum { CHILD_IS_MOVED = 1 };
    Work work = work_new(WORK_CONDITIONAL);
    if (any && any->type == NODE_CONDITIONAL)
        return apply_edges(graph, dependencies, edges, count, &work)
                   ?: graph_add_conditional(node, graph, dependencies, count, &any->conditional);
    TRY(work_of(any, &work));
    Status status = apply_edges(graph, dependencies, edges, count, &work);
    if (!status) status = api_add_node(node, graph, dependencies, count, &work);
    work_free(&work);
    // A node normally has its own copy of a child graph.
    if (!status && work.kind == WORK_GRAPH && any->child.ownership == CHILD_IS_MOVED) {
        graph_destroy((*node)->work.graph);
        (*node)->work.graph = any->child.graph;
    }
    return status;
}

// Before CUDA 13 it has no edge data, so the later arguments come one place sooner.
Status api_graph_add_node(Node **node, Graph *graph, Node *const *dependencies,
                          const EdgeData *edges, size_t count, AnyNode *any) {
    if (call_runtime_version() < 13)
        return graph_add_any(node, graph, dependencies, NULL, (uintptr_t)edges,
                             (AnyNode *)memory_pointer(count), work_of_any);
    return graph_add_any(node, graph, dependencies, edges, count, any, work_of_any);
}

Status api_graph_node_get_type(const Node *node, NodeType *type) {
    TRY(handle_check(node, HANDLE_NODE));
    GIVE(type, node_types[node->work.kind]);
}

Status api_graph_kernel_node_get_params(Node *node, KernelNode *result) {
    Kernel *kernel;
    TRY(check_kind(node, WORK_LAUNCH));
    Function *function = node->work.launch.function;
    const LaunchShape *shape = &node->work.launch.shape;
    TRY(function_kernel(function, &kernel));
    if (!node->arguments) node->arguments = work_arguments(&node->work, kernel);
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

Status api_graph_memcpy_node_get_params(const Node *node, Copy3D *result) {
    TRY(check_kind(node, WORK_COPY));
    GIVE(result, copy_of(&node->work.copy.transfer));
}

Status api_graph_memset_node_get_params(const Node *node, FillNode *result) {
    TRY(check_kind(node, WORK_FILL));
    GIVE(result, fill_of(&node->work));
}

Status api_graph_host_node_get_params(const Node *node, HostNode *result) {
    TRY(check_kind(node, WORK_CALLBACK));
    GIVE(result, ((HostNode){node->work.callback.function, node->work.callback.argument}));
}

Status api_graph_child_graph_node_get_graph(const Node *node, Graph **result) {
    TRY(check_kind(node, WORK_GRAPH));
    GIVE(result, node->work.graph);
}

Status api_graph_event_record_node_get_event(const Node *node, Event **result) {
    TRY(check_kind(node, WORK_RECORD));
    GIVE(result, node->work.event);
}

Status api_graph_event_wait_node_get_event(const Node *node, Event **result) {
    TRY(check_kind(node, WORK_WAIT));
    GIVE(result, node->work.event);
}

Status api_graph_mem_alloc_node_get_params(const Node *node, AllocationNode *result) {
    TRY(check_kind(node, WORK_ALLOCATE));
    GIVE(result, allocation_of(node->work.address));
}

Status api_graph_mem_free_node_get_params(const Node *node, u64 *result) {
    TRY(check_kind(node, WORK_FREE));
    GIVE(result, node->work.address);
}

Status api_graph_kernel_node_set_attribute(Node *node, u32 id, const AttributeValue *value) {
    TRY(check_kind(node, WORK_LAUNCH));
    return attribute_set_on_launch(&node->work, id, value);
}

Status api_graph_node_set_enabled(Graph *executable, Node *node, u32 enabled) {
    TRY(executable_find_node(executable, node, &node));
    NodeType type = node_types[node->work.kind];
    REQUIRE(type <= NODE_FILL, "only a kernel, a copy or a memset can be enabled or disabled");
    node->disabled = !enabled;
    return STATUS_OK;
}

Status api_graph_node_get_enabled(Graph *executable, Node *node, u32 *enabled) {
    TRY(executable_find_node(executable, node, &node));
    GIVE(enabled, !node->disabled);
}
