// Keeps a plan for each executable graph, and changes it as the program changes that.
#include "cuda/intercept/plan.h"
#include "engine/gpu/batch/resident.h"

enum { FREES_ON_LAUNCH = 1, LAUNCHED_BY_KERNELS = 4 }; // of CUgraphInstantiate_flags

static Map plans; // by executable graph
// A kernel may launch a graph only from within another, so then none can be taken apart.
static bool has_device_graphs;

GraphPlan *plan_of(const Graph *executable) {
    return has_device_graphs ? NULL : map_get(&plans, (uintptr_t)executable);
}

static void plan_free(GraphPlan *plan) {
    if (!plan) return;
    VEC_EACH (step, &plan->steps) {
        VEC_FREE(&step->needs);
        clock_free(&step->done);
        plan_free(step->child);
    }
    if (plan->graph) nvidia.cuGraphDestroy(plan->graph);
    if (plan->has_ended) nvidia.cuEventDestroy_v2(plan->has_ended);
    clock_free(&plan->done);
    VEC_FREE(&plan->steps);
    VEC_FREE(&plan->order);
    map_free(&plan->step_of);
    free(plan);
}

static GraphPlan *read_plan(GpuGraph *graph);

// An edge that lets a kernel start early is taken for a full one.
static Status get_needs(GpuNode *node, GpuNode **needs, size_t *count) {
    if (!nvidia_has("cuGraphNodeGetDependencies_v2"))
        return nvidia.cuGraphNodeGetDependencies(node, needs, count);
    EdgeData *edges = needs ? xalloc(*count * sizeof *edges) : NULL;
    Status status = nvidia.cuGraphNodeGetDependencies_v2(node, needs, edges, count);
    free(edges);
    return status;
}

static bool read_step(GraphPlan *plan, PlanStep *step) {
    size_t count = 0;
    GpuGraph *child = NULL;
    if (nvidia.cuGraphNodeFindInClone(&step->node, step->original, plan->graph) ||
        nvidia.cuGraphNodeGetType(step->node, &step->type) ||
        (step->type > NODE_AWAIT_SEMAPHORES && step->type != NODE_OPERATIONS) ||
        get_needs(step->original, NULL, &count))
        return false;
    if (step->type == NODE_GRAPH && (nvidia.cuGraphChildGraphNodeGetGraph(step->original, &child) ||
                                     !(step->child = read_plan(child))))
        return false;
    GpuNode **needs = (GpuNode **)xalloc(count * sizeof *needs + 1);
    bool read = !count || !get_needs(step->original, needs, &count);
    for (size_t i = 0; read && i < count; i++)
        VEC_PUSH(&step->needs, map_get(&plan->step_of, (uintptr_t)needs[i]));
    free((void *)needs);
    return read;
}

static bool is_ready(const PlanStep *step) {
    VEC_EACH (need, &step->needs)
        if (!(*need)->is_ordered) return false;
    return !step->is_ordered;
}

// Nodes mostly come in the order in which they can run, so one pass does.
static void put_in_order(GraphPlan *plan) {
    plan->is_chain = true;
    while (plan->order.count < plan->steps.count)
        VEC_EACH (step, &plan->steps) {
            if (!is_ready(step)) continue;
            bool follows_last = !plan->order.count;
            VEC_EACH (need, &step->needs) follows_last |= *need == VEC_LAST(&plan->order);
            plan->is_chain &= follows_last;
            step->is_ordered = true;
            VEC_PUSH(&plan->order, step);
        }
}

static GraphPlan *read_plan(GpuGraph *graph) {
    GraphPlan *plan = xalloc(sizeof *plan);
    size_t count = 0;
    bool read =
        !nvidia.cuGraphClone(&plan->graph, graph) && !nvidia.cuGraphGetNodes(graph, NULL, &count);
    GpuNode **nodes = (GpuNode **)xalloc(count * sizeof *nodes + 1);
    read = read && (!count || !nvidia.cuGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; read && i < count; i++)
        VEC_PUSH(&plan->steps, (PlanStep){.original = nodes[i]});
    free((void *)nodes);
    VEC_EACH (step, &plan->steps) map_put(&plan->step_of, (uintptr_t)step->original, step);
    VEC_EACH (step, &plan->steps) read = read && read_step(plan, step);
    if (!read) return plan_free(plan), NULL;
    put_in_order(plan);
    return plan;
}

Status intercept_instantiate(const InterceptedCall *call, Graph **executable, Graph *graph,
                             u64 flags) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    has_device_graphs |= flags & LAUNCHED_BY_KERNELS;
    GraphPlan *plan = read_plan((GpuGraph *)graph);
    if (!plan) return STATUS_OK;
    plan->frees_on_launch = flags & FREES_ON_LAUNCH;
    map_put(&plans, (uintptr_t)*executable, plan);
    return STATUS_OK;
}

// The program goes on naming the nodes of the graph that it first instantiated.
static void keep_names(GraphPlan *plan, const GraphPlan *old) {
    map_free(&plan->step_of);
    for (size_t i = 0; i < MIN(plan->steps.count, old->steps.count); i++) {
        PlanStep *step = &plan->steps.items[i];
        const PlanStep *before = &old->steps.items[i];
        step->original = before->original;
        step->is_disabled = before->is_disabled;
        map_put(&plan->step_of, (uintptr_t)step->original, step);
        if (step->child && before->child) keep_names(step->child, before->child);
    }
}

Status intercept_update_graph(const InterceptedCall *call, const Graph *executable,
                              const Graph *graph) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    GraphPlan *old = map_remove(&plans, (uintptr_t)executable),
              *plan = old ? read_plan((GpuGraph *)graph) : NULL;
    if (plan) {
        keep_names(plan, old);
        plan->frees_on_launch = old->frees_on_launch;
        clock_set(&plan->done, &old->done);
        plan->has_ended = old->has_ended;
        old->has_ended = NULL;
        map_put(&plans, (uintptr_t)executable, plan);
    }
    plan_free(old);
    return STATUS_OK;
}

static PlanStep *find_step(const GraphPlan *plan, const Node *node) {
    PlanStep *found = plan ? map_get(&plan->step_of, (uintptr_t)node) : NULL;
    for (size_t i = 0; plan && !found && i < plan->steps.count; i++)
        found = find_step(plan->steps.items[i].child, node);
    return found;
}

// A graph whose plan could not follow a change is launched whole from then on.
static Status keep_plan_if(bool followed, const Graph *executable) {
    if (!followed) plan_free(map_remove(&plans, (uintptr_t)executable));
    return STATUS_OK;
}

Status intercept_change_node(const InterceptedCall *call, const Graph *executable, const Node *node,
                             const char *setter, const void *value) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    Status (*set)(GpuNode *, const void *) = nvidia_function(setter);
    const PlanStep *step = find_step(plan_of(executable), node);
    return keep_plan_if(step && !step->child && !set(step->node, value), executable);
}

Status intercept_change_child(const InterceptedCall *call, const Graph *executable,
                              const Node *node, Graph *child) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    PlanStep *step = find_step(plan_of(executable), node);
    GraphPlan *plan = step ? read_plan((GpuGraph *)child) : NULL;
    if (plan) {
        keep_names(plan, step->child);
        plan_free(step->child);
        step->child = plan;
    }
    return keep_plan_if(plan, executable);
}

Status intercept_enable_node(const InterceptedCall *call, const Graph *executable, const Node *node,
                             bool enabled) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    PlanStep *step = find_step(plan_of(executable), node);
    if (step) step->is_disabled = !enabled;
    return keep_plan_if(step, executable);
}

Status intercept_destroy_graph(const InterceptedCall *call, const Graph *executable) {
    WITH_MODEL(call);
    GraphPlan *plan = map_get(&plans, (uintptr_t)executable);
    // The real graph was never launched, so it would let go of its objects while they are in use.
    if (plan && plan->has_ended && !residents_exist()) {
        BESIDE_CAPTURE();
        host_functions_release();
        nvidia.cuEventSynchronize(plan->has_ended);
    }
    keep_plan_if(false, executable);
    return call_nvidia(call);
}
