// Conditional nodes: their handles, and the rules for graphs that have them.
#include "device/conditional.h"

#include "check/words.h"
#include "cuda/common/api.h"

Status api_graph_conditional_handle_create(u64 *handle, Graph *graph, u32 value, u32 flags) {
    REQUIRE_POINTER(handle);
    TRY(handle_check(graph, HANDLE_GRAPH));
    TRY(option_check_flags(OPTIONS_CONDITION_FLAGS, flags));
    GraphCondition *condition = condition_new(graph);
    condition->has_default = flags;
    condition->default_value = value;
    GIVE(handle, condition->cell->base);
}

static Status check_bodies(const ConditionalNode *wanted) {
    static const u32 most[] = {[BRANCH_IF] = 2, [BRANCH_WHILE] = 1, [BRANCH_SWITCH] = UINT16_MAX};
    REQUIRE(wanted->kind < COUNT_OF(most), "%u is no cudaGraphConditionalNodeType", wanted->kind);
    REQUIRE(wanted->body_count && wanted->body_count <= most[wanted->kind],
            "its size is %u. An IF node has one or two bodies, and a WHILE node has one",
            wanted->body_count);
    return STATUS_OK;
}

Status graph_add_conditional(Node **node, Graph *graph, Node *const *dependencies, size_t count,
                             ConditionalNode *wanted) {
    GraphCondition *condition = condition_find(wanted->handle);
    TRY(check_bodies(wanted));
    REQUIRE(condition, "the handle is not one from cudaGraphConditionalHandleCreate");
    REQUIRE(!condition->has_node,
            "the handle belongs to another conditional node; create one for each");
    Work work = work_new(WORK_CONDITIONAL);
    work.conditional = conditional_new(condition, wanted->kind, wanted->body_count);
    Status status = api_add_node(node, graph, dependencies, count, &work);
    conditional_release(work.conditional);
    TRY(status);
    condition->has_node = true;
    wanted->bodies = (*node)->work.conditional->bodies.items;
    return STATUS_OK;
}

// A card lets a node have the handle of another graph, in place of one of its own.
static Status check_handles(const Graph *graph) {
    size_t nodes = 0;
    VEC_EACH (node, &graph->nodes) nodes += (*node)->work.kind == WORK_CONDITIONAL;
    VEC_EACH (condition, &graph->conditions)
        REQUIRE((*condition)->has_node || nodes >= graph->conditions.count,
                "a conditional handle of the graph has no node");
    return STATUS_OK;
}

static Status check_nodes(Graph *graph, bool in_body) {
    REQUIRE(!graph_has_cycle(graph), "the graph's dependencies form a cycle");
    TRY(check_handles(graph));
    VEC_EACH (node, &graph->nodes) {
        const Work *work = &(*node)->work;
        if (in_body &&
            (work->kind == WORK_CALLBACK || work->kind == WORK_RECORD || work->kind == WORK_WAIT ||
             work->kind == WORK_ALLOCATE || work->kind == WORK_FREE)) {
            Finding *finding =
                call_finding(FINDING_API_ERROR, "the body of a conditional node may have no host "
                                                "function, event, allocation or free");
            finding_at_occasion(finding, "call", work->occasion, "this one was added here");
            return call_send(finding, STATUS_INVALID_VALUE);
        }
        if (work->kind == WORK_GRAPH) TRY(check_nodes(work->graph, in_body));
        if (work->kind != WORK_CONDITIONAL) continue;
        VEC_EACH (body, &work->conditional->bodies) TRY(check_nodes(*body, true));
    }
    return STATUS_OK;
}

Status graph_check_runnable(Graph *graph) { return check_nodes(graph, false); }
