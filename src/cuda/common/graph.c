// Whole graphs: their edges, copies, launches and updates.
#include "cuda/common/api.h"
#include "device/conditional.h"

#include <string.h>

Status graph_check_members(const Graph *graph, Node *const *nodes, size_t count) {
    TRY(handle_check(graph, HANDLE_GRAPH));
    REQUIRE(nodes || !count, "the list of %zu nodes is null", count);
    for (size_t i = 0; i < count; i++) {
        TRY(handle_check(nodes[i], HANDLE_NODE));
        REQUIRE(nodes[i]->graph == graph, "a node belongs to another graph");
    }
    return STATUS_OK;
}

static Status copy_in(const Graph *graph, const Node *node, Node **copy) {
    TRY(handle_check(node, HANDLE_NODE));
    REQUIRE_POINTER(copy);
    *copy = node_copy_in(graph, node);
    REQUIRE(*copy, "the node was not in the graph that this one was made from");
    return STATUS_OK;
}

Status executable_find_node(const Graph *executable, const Node *node, Node **copy) {
    TRY(handle_check(executable, HANDLE_EXECUTABLE));
    return copy_in(executable, node, copy);
}

Status api_destroy_graph(Graph *graph, HandleKind kind) {
    TRY(handle_check(graph, kind));
    REQUIRE(!graph->is_body, "the graph is the body of a conditional node, which owns it");
    graph_destroy(graph);
    return STATUS_OK;
}

Status api_graph_create(Graph **graph, u32 flags) {
    REQUIRE_NO_FLAGS(flags);
    GIVE(graph, graph_new(HANDLE_GRAPH));
}

Status api_graph_clone(Graph **clone, const Graph *graph) {
    TRY(handle_check(graph, HANDLE_GRAPH));
    VEC_EACH (node, &graph->nodes)
        if ((*node)->work.kind == WORK_ALLOCATE || (*node)->work.kind == WORK_FREE)
            return call_misuse(STATUS_NOT_SUPPORTED,
                               "a graph that allocates or frees cannot be cloned");
    if (graph_has_conditionals(graph))
        return call_misuse(STATUS_NOT_SUPPORTED, "a graph with conditional nodes cannot be cloned");
    GIVE(clone, graph_copy(graph, HANDLE_GRAPH));
}

Status api_graph_node_find_in_clone(Node **copy, const Node *node, const Graph *clone) {
    TRY(handle_check(clone, HANDLE_GRAPH));
    return copy_in(clone, node, copy);
}

Status api_graph_destroy_node(Node *node) {
    TRY(handle_check(node, HANDLE_NODE));
    node_destroy(node);
    return STATUS_OK;
}

// Without a list, *count becomes the number of nodes; with one, it is the list's length.
static Status give_nodes(const Nodes *nodes, Node **list, size_t *count) {
    REQUIRE_POINTER(count);
    for (size_t i = 0; list && i < *count; i++) list[i] = i < nodes->count ? nodes->items[i] : NULL;
    *count = list ? MIN(*count, nodes->count) : nodes->count;
    return STATUS_OK;
}

Status api_graph_get_nodes(const Graph *graph, Node **list, size_t *count) {
    TRY(handle_check(graph, HANDLE_GRAPH));
    return give_nodes(&graph->nodes, list, count);
}

// Those that depend on `on`, or with NULL on nothing.
static Status give_dependents(const Graph *graph, const Node *on, Node **list, size_t *count) {
    Nodes found = {0};
    VEC_EACH (node, &graph->nodes) {
        const Nodes *before = &(*node)->dependencies;
        if (on ? nodes_find(before, on) < before->count : !before->count) VEC_PUSH(&found, *node);
    }
    Status status = give_nodes(&found, list, count);
    VEC_FREE(&found);
    return status;
}

Status api_graph_get_root_nodes(const Graph *graph, Node **list, size_t *count) {
    TRY(handle_check(graph, HANDLE_GRAPH));
    return give_dependents(graph, NULL, list, count);
}

// CUDA 13 put an array of edge data before the last argument of the calls below. Every edge reads
// back as a full dependency, whose data is zero.
#define LAST_ARGUMENT(before, last)                                                                \
    (call_runtime_version() < 13 ? (__typeof__(last))(before) : (last))

static Status with_edge_data(Status status, EdgeData *data, const size_t *count) {
    for (size_t i = 0; !status && data && call_runtime_version() >= 13 && i < *count; i++)
        data[i] = (EdgeData){0};
    return status;
}

Status api_graph_node_get_dependencies(const Node *node, Node **list, EdgeData *data,
                                       size_t *count) {
    TRY(handle_check(node, HANDLE_NODE));
    return with_edge_data(give_nodes(&node->dependencies, list, LAST_ARGUMENT(data, count)), data,
                          count);
}

Status api_graph_node_get_dependent_nodes(const Node *node, Node **list, EdgeData *data,
                                          size_t *count) {
    TRY(handle_check(node, HANDLE_NODE));
    return with_edge_data(give_dependents(node->graph, node, list, LAST_ARGUMENT(data, count)),
                          data, count);
}

Status api_graph_get_edges(const Graph *graph, Node **from, Node **to, EdgeData *data,
                           size_t *last) {
    size_t *count = LAST_ARGUMENT(data, last);
    TRY(handle_check(graph, HANDLE_GRAPH));
    REQUIRE_POINTER(count);
    Nodes starts = {0}, ends = {0};
    VEC_EACH (node, &graph->nodes) {
        VEC_EACH (dependency, &(*node)->dependencies) {
            VEC_PUSH(&starts, *dependency);
            VEC_PUSH(&ends, *node);
        }
    }
    give_nodes(&starts, from, &(size_t){*count});
    give_nodes(&ends, to, count);
    VEC_FREE(&starts);
    VEC_FREE(&ends);
    return with_edge_data(STATUS_OK, data, count);
}

bool edge_is_full(const EdgeData *edge) { return !memcmp(edge, &(EdgeData){0}, sizeof *edge); }

Status edge_apply(const EdgeData *edge, const Node *from, Work *to) {
    enum { PROGRAMMATIC = 1 };
    if (edge_is_full(edge)) return STATUS_OK;
    REQUIRE(edge->type <= PROGRAMMATIC && !edge->to_port &&
                !memcmp(edge->reserved, (u8[sizeof edge->reserved]){0}, sizeof edge->reserved),
            "an edge has an unknown type, or a to_port or a reserved byte that is not 0");
    REQUIRE(from->work.kind == WORK_LAUNCH && to->kind == WORK_LAUNCH,
            "only an edge between two kernels can have a type or a port");
    TRY(option_check(OPTIONS_EDGE_PORTS, edge->from_port));
    REQUIRE(edge->from_port && edge->type,
            "an edge has a programmatic type or a programmatic port without the other");
    to->launch.shape.starts_early = true;
    return STATUS_OK;
}

// `data` may be NULL.
static Status change_edges(Graph *graph, Node *const *from, Node *const *to, const EdgeData *data,
                           size_t count, bool add) {
    TRY(graph_check_members(graph, from, count));
    TRY(graph_check_members(graph, to, count));
    for (size_t i = 0; i < count; i++) {
        Nodes *before = &to[i]->dependencies;
        REQUIRE((nodes_find(before, from[i]) == before->count) == add, "edge %zu %s", i,
                add ? "is there already" : "does not exist");
        REQUIRE(from[i] != to[i], "a node cannot depend on itself");
        if (add && data) TRY(edge_apply(&data[i], from[i], &to[i]->work));
        if (add)
            VEC_PUSH(before, from[i]);
        else
            nodes_remove(before, from[i]);
    }
    return STATUS_OK;
}

Status api_graph_add_dependencies(Graph *graph, Node *const *from, Node *const *to,
                                  const EdgeData *data, size_t count) {
    return change_edges(graph, from, to, call_runtime_version() < 13 ? NULL : data,
                        LAST_ARGUMENT(data, count), true);
}

Status api_graph_remove_dependencies(Graph *graph, Node *const *from, Node *const *to,
                                     const EdgeData *data, size_t count) {
    return change_edges(graph, from, to, NULL, LAST_ARGUMENT(data, count), false);
}

enum { INSTANTIATE_AND_UPLOAD = 2 };

Status api_graph_instantiate_with_flags(Graph **executable, Graph *graph, u64 flags) {
    REQUIRE_POINTER(executable);
    TRY(handle_check(graph, HANDLE_GRAPH));
    TRY(option_check_flags(OPTIONS_INSTANTIATE_FLAGS, flags));
    REQUIRE(!(flags & INSTANTIATE_AND_UPLOAD),
            "uploading needs a stream, which only cudaGraphInstantiateWithParams takes");
    TRY(graph_check_runnable(graph));
    if (graph_has_conditionals(graph) && handle_is(graph->executable, HANDLE_EXECUTABLE) &&
        graph->executable->handle.serial == graph->executable_serial)
        return call_misuse(STATUS_NOT_SUPPORTED,
                           "a graph with conditional nodes may have only one executable at a time");
    *executable = graph->executable = graph_copy(graph, HANDLE_EXECUTABLE);
    graph->executable_serial = graph->executable->handle.serial;
    (*executable)->flags = flags;
    return STATUS_OK;
}

Status api_graph_instantiate(Graph **executable, Graph *graph, u64 flags) {
    return api_graph_instantiate_with_flags(executable, graph,
                                            call_runtime_version() < 12 ? 0 : flags);
}

Status api_graph_instantiate_with_params(Graph **executable, Graph *graph, Instantiation *how) {
    REQUIRE_POINTER(how);
    Status status = api_graph_instantiate_with_flags(executable, graph,
                                                     how->flags & ~(u64)INSTANTIATE_AND_UPLOAD);
    how->bad_node = NULL;
    how->result = status != STATUS_OK;
    return status;
}

Status api_graph_exec_get_flags(const Graph *executable, u64 *flags) {
    TRY(handle_check(executable, HANDLE_EXECUTABLE));
    GIVE(flags, executable->flags);
}

Status api_graph_upload(const Graph *executable, Stream *stream) {
    TRY(handle_check(executable, HANDLE_EXECUTABLE));
    return stream_find(&stream);
}

Status api_graph_launch(Graph *executable, Stream *stream) {
    TRY(handle_check(executable, HANDLE_EXECUTABLE));
    Work work = work_new(WORK_GRAPH);
    work.graph = executable;
    return stream_submit(stream, &work);
}

static UpdateInfo compare(const Graph *old, const Graph *graph);

static UpdateInfo compare_bodies(const Conditional *old, Node *node) {
    const Conditional *conditional = node->work.conditional;
    UpdateInfo info = {0};
    if (old->kind != conditional->kind || old->bodies.count != conditional->bodies.count)
        return (UpdateInfo){UPDATE_NEW_TOPOLOGY, node, NULL};
    for (size_t i = 0; i < old->bodies.count && !info.result; i++)
        info = compare(old->bodies.items[i], conditional->bodies.items[i]);
    return info;
}

// Nodes are paired in the order in which they were added.
static UpdateInfo compare(const Graph *old, const Graph *graph) {
    if (old->nodes.count != graph->nodes.count) return (UpdateInfo){.result = UPDATE_NEW_TOPOLOGY};
    Map pairs = {0};
    UpdateInfo info = {0};
    for (size_t i = 0; i < old->nodes.count; i++)
        map_put(&pairs, (uintptr_t)graph->nodes.items[i], old->nodes.items[i]);
    for (size_t i = 0; i < old->nodes.count && !info.result; i++) {
        Node *before = old->nodes.items[i], *node = graph->nodes.items[i];
        bool same = before->dependencies.count == node->dependencies.count;
        for (size_t j = 0; same && j < node->dependencies.count; j++)
            same = map_get(&pairs, (uintptr_t)node->dependencies.items[j]) ==
                   before->dependencies.items[j];
        if (!same || before->work.kind != node->work.kind)
            info = (UpdateInfo){same ? UPDATE_NEW_TYPE : UPDATE_NEW_TOPOLOGY, node, NULL};
        else if (node->work.kind == WORK_CONDITIONAL)
            info = compare_bodies(before->work.conditional, node);
    }
    map_free(&pairs);
    return info;
}

// A program may try an update, and instantiate the graph anew if it fails.
Status api_graph_exec_update(Graph *executable, Graph *graph, UpdateInfo *info) {
    TRY(handle_check(executable, HANDLE_EXECUTABLE));
    TRY(handle_check(graph, HANDLE_GRAPH));
    REQUIRE_POINTER(info);
    if (call_runtime_version() < 12) return call_unsupported("CUDA 11's cudaGraphExecUpdate");
    if ((*info = compare(executable, graph)).result)
        return call_fail(STATUS_GRAPH_EXEC_UPDATE_FAILURE);
    TRY(graph_check_runnable(graph));
    for (size_t i = 0; i < graph->nodes.count; i++)
        node_set_work(executable->nodes.items[i], &graph->nodes.items[i]->work);
    return STATUS_OK;
}

Status api_user_object_create(UserObject **object, void *data, HostFunction *destroy,
                              u32 references, u32 flags) {
    REQUIRE_POINTER(object);
    REQUIRE(destroy && references, "it needs a destructor and at least one reference");
    TRY(option_check(OPTIONS_USER_OBJECT_FLAGS, flags));
    *object = handle_new(HANDLE_USER_OBJECT, sizeof **object);
    **object = (UserObject){(*object)->handle, data, destroy, references};
    return STATUS_OK;
}

Status api_user_object_retain(UserObject *object, u32 count) {
    TRY(handle_check(object, HANDLE_USER_OBJECT));
    object->references += count;
    return STATUS_OK;
}

Status api_user_object_release(UserObject *object, u32 count) {
    TRY(handle_check(object, HANDLE_USER_OBJECT));
    REQUIRE(count && count <= object->references, "the object has %u references",
            object->references);
    user_object_release(object, count);
    return STATUS_OK;
}

Status api_graph_retain_user_object(Graph *graph, UserObject *object, u32 count, u32 move) {
    TRY(handle_check(graph, HANDLE_GRAPH));
    TRY(option_check_flags(OPTIONS_RETAIN_FLAGS, move));
    TRY(api_user_object_retain(object, move ? 0 : count));
    while (count--) VEC_PUSH(&graph->objects, object);
    return STATUS_OK;
}

Status api_graph_release_user_object(Graph *graph, UserObject *object, u32 count) {
    TRY(handle_check(graph, HANDLE_GRAPH));
    u32 found = 0;
    for (size_t i = graph->objects.count; i-- > 0 && found < count;) {
        if (graph->objects.items[i] != object) continue;
        graph->objects.items[i] = graph->objects.items[--graph->objects.count];
        found++;
    }
    REQUIRE(found == count, "the graph holds %u references to the object", found);
    return api_user_object_release(object, count);
}
