// The driver uses handles again, so a note ends with its node.
#include "cuda/intercept/graph_notes.h"

#include "cuda/common/vendors.h"
#include "cuda/driver/driver.h"

typedef struct GraphNotes {
    const GpuGraph *parent; // of a conditional node's body
    VEC(GpuNode *) nodes;
    VEC(GpuGraph *) bodies;
    VEC(ConditionNote) conditions;
} GraphNotes;

static Map by_graph, by_node;

static GraphNotes *notes_of(const GpuGraph *graph) {
    GraphNotes *notes = map_get(&by_graph, (uintptr_t)graph);
    if (!notes) map_put(&by_graph, (uintptr_t)graph, notes = xalloc(sizeof *notes));
    return notes;
}

static NodeNote *note_of(const GpuNode *node) { return map_get(&by_node, (uintptr_t)node); }

NodeNote *note_in(const GpuGraph *graph, const GpuNode *node) {
    NodeNote *note = note_of(node);
    return note && note->graph == graph ? note : NULL;
}

bool graph_has_conditions(const GpuGraph *graph) {
    const GraphNotes *notes = map_get(&by_graph, (uintptr_t)graph);
    return notes && (notes->parent || notes->bodies.count);
}

void note_renew(NodeNote *note, GpuNode *node) {
    u32 type = NODE_EMPTY;
    DriverCopy3D copy = {0};
    Work work;
    *note = (NodeNote){note->graph, call_occasion(), .mark = note->mark};
    nvidia.cuGraphNodeGetType(node, &type);
    if (type != NODE_COPY || nvidia.cuGraphMemcpyNodeGetParams(node, &copy) ||
        copy.from.memory.type == DRIVER_TYPE_ARRAY || copy.to.memory.type == DRIVER_TYPE_ARRAY ||
        work_of_driver_3d(&copy, &work))
        return;
    copy_keep(&work.copy.transfer);
    note->has_transfer = true;
    note->transfer = work.copy.transfer;
}

static NodeNote *add_note(GpuNode *node, GpuGraph *graph) {
    NodeNote *note = xalloc(sizeof *note);
    free(note_of(node));
    map_put(&by_node, (uintptr_t)node, note);
    VEC_PUSH(&notes_of(graph)->nodes, node);
    note->graph = graph;
    note_renew(note, node);
    return note;
}

NodeNote *note_captured(GpuStream *stream) {
    GpuGraph *graph = NULL;
    GpuNode *const *frontier = NULL;
    size_t count = 0;
    u32 state = 0;
    u64 id = 0;
    if (nvidia.cuStreamGetCaptureInfo_v2(stream, &state, &id, &graph, &frontier, &count) ||
        count != 1)
        return NULL;
    NodeNote *note = note_in(graph, *frontier);
    if (note) return note;
    note = add_note(*frontier, graph);
    note->mark = capture_mark_node(id);
    note->library_call = library_call_being_captured();
    return note;
}

Status intercept_add_node(const InterceptedCall *call, Node **node, Graph *graph) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    add_note((GpuNode *)*node, (GpuGraph *)graph);
    return STATUS_OK;
}

// A handle may have been created for any of the graphs that the node lies in.
static ConditionNote find_condition(const GpuGraph *graph, u64 handle) {
    for (; graph; graph = notes_of(graph)->parent)
        VEC_EACH (condition, &notes_of(graph)->conditions)
            if (condition->handle == handle) return *condition;
    return (ConditionNote){0};
}

static void note_branches(NodeNote *note, const ConditionalNode *branches) {
    note->branches = *branches;
    note->condition = find_condition(note->graph, branches->handle);
    for (u32 i = 0; i < branches->body_count; i++) {
        GpuGraph *body = (GpuGraph *)branches->bodies[i];
        notes_of(body)->parent = note->graph;
        VEC_PUSH(&notes_of(note->graph)->bodies, body);
    }
}

Status intercept_add_any(const InterceptedCall *call, Node **node, Graph *graph, Node *const *needs,
                         size_t count, AnyNode *any) {
    if (any && any->type == NODE_ALLOCATE)
        return intercept_add_allocation(call, node, graph, needs, count, &any->allocation);
    if (any && any->type == NODE_FREE)
        return intercept_add_free(call, node, graph, needs, count, any->address);
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    NodeNote *note = add_note((GpuNode *)*node, (GpuGraph *)graph);
    if (any && any->type == NODE_CONDITIONAL) note_branches(note, &any->conditional);
    return STATUS_OK;
}

Status intercept_create_condition(const InterceptedCall *call, const u64 *handle, Graph *graph,
                                  u32 value, u32 flags) {
    enum { ASSIGNS_DEFAULT = 1 };
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    ConditionNote condition = {*handle, flags & ASSIGNS_DEFAULT, vendor_of_caller(), value,
                               call_occasion()};
    VEC_PUSH(&notes_of((GpuGraph *)graph)->conditions, condition);
    return STATUS_OK;
}

Status intercept_set_node(const InterceptedCall *call, const Node *node) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    NodeNote *note = note_of((GpuNode *)node);
    if (note) note_renew(note, (GpuNode *)node);
    return STATUS_OK;
}

void notes_forget(const GpuGraph *graph) {
    GraphNotes *notes = map_remove(&by_graph, (uintptr_t)graph);
    if (!notes) return;
    VEC_EACH (node, &notes->nodes)
        if (note_in(graph, *node)) free(map_remove(&by_node, (uintptr_t)*node));
    VEC_EACH (body, &notes->bodies) notes_forget(*body);
    VEC_FREE(&notes->nodes);
    VEC_FREE(&notes->bodies);
    VEC_FREE(&notes->conditions);
    free(notes);
}

Status intercept_forget(const InterceptedCall *call, const Graph *graph, const Node *node) {
    WITH_MODEL(call);
    TRY(call_nvidia(call));
    if (graph) notes_forget((GpuGraph *)graph);
    if (node) free(map_remove(&by_node, (uintptr_t)node));
    return STATUS_OK;
}
