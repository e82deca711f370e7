// Keeps a plan for each executable graph, and changes it as the program changes that.
#include "cuda/intercept/plan.h"
#include "engine/gpu/batch/resident.h"

enum { FREES_ON_LAUNCH = 1, LAUNCHED_BY_KERNELS = 4 }; // of CUgraphInstantiate_flags

static Map plans; // by executable graph
static bool has_device_graphs;

GraphPlan *plan_of(const Graph *executable) { return map_get(&plans, (uintptr_t)executable); }

bool kernels_may_launch_graphs(void) { return has_device_graphs; }

static void plan_free(GraphPlan *plan) {
    if (!plan) return;
    VEC_EACH (step, &plan->steps) {
        VEC_FREE(&step->needs);
        clock_free(&step->done);
        VEC_EACH (child, &step->children) plan_free(*child);
        VEC_FREE(&step->children);
    }
    if (plan->conditions) conditions_free(plan->conditions);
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

// The driver does not clone a graph with conditional nodes, nor their bodies. So each node that has
// parameters is added to an empty graph.
static bool copy_node(GpuGraph *graph, PlanStep *step) {
    static const struct {
        const char *getter, *adder;
    } calls[NODE_CONDITIONAL + 1] = {
        [NODE_KERNEL] = {"cuGraphKernelNodeGetParams_v2", "cuGraphAddKernelNode_v2"},
        [NODE_COPY] = {"cuGraphMemcpyNodeGetParams", "cuGraphAddMemcpyNode"},
        [NODE_FILL] = {"cuGraphMemsetNodeGetParams", "cuGraphAddMemsetNode"},
        [NODE_HOST] = {"cuGraphHostNodeGetParams", "cuGraphAddHostNode"},
        [NODE_WAIT] = {"cuGraphEventWaitNodeGetEvent", "cuGraphAddEventWaitNode"},
        [NODE_RECORD] = {"cuGraphEventRecordNodeGetEvent", "cuGraphAddEventRecordNode"},
        [NODE_SIGNAL_SEMAPHORES] = {"cuGraphExternalSemaphoresSignalNodeGetParams",
                                    "cuGraphAddExternalSemaphoresSignalNode"},
        [NODE_AWAIT_SEMAPHORES] = {"cuGraphExternalSemaphoresWaitNodeGetParams",
                                   "cuGraphAddExternalSemaphoresWaitNode"},
        [NODE_OPERATIONS] = {"cuGraphBatchMemOpNodeGetParams", "cuGraphAddBatchMemOpNode"},
    };
    if (!calls[step->type].getter) return true;
    Status (*get)(GpuNode *, void *) = nvidia_function(calls[step->type].getter);
    // Only the adders of copies and memsets take the context.
    Status (*add)(GpuNode **, GpuGraph *, GpuNode *const *, size_t, const void *, GpuContext *) =
        nvidia_function(calls[step->type].adder);
    union {
        DriverCopy3D largest;
        GpuEvent *event;
    } given = {0};
    GpuContext *context = NULL;
    bool is_event = step->type == NODE_WAIT || step->type == NODE_RECORD;
    nvidia.cuCtxGetCurrent(&context);
    if (get(step->original, &given) ||
        add(&step->node, graph, NULL, 0, is_event ? (void *)given.event : &given, context))
        return false;
    for (u32 i = 0; step->type == NODE_KERNEL && i < COUNT_OF(launch_attributes); i++) {
        AttributeValue value = {0};
        if (!nvidia.cuGraphKernelNodeGetAttribute(step->original, launch_attributes[i], &value) &&
            value.sizes[0])
            nvidia.cuGraphKernelNodeSetAttribute(step->node, launch_attributes[i], &value);
    }
    return true;
}

static bool add_child(PlanStep *step, GpuGraph *graph) {
    GraphPlan *child = read_plan(graph);
    if (child) VEC_PUSH(&step->children, child);
    return child;
}

static bool read_children(PlanStep *step) {
    GpuGraph *child = NULL;
    if (step->type == NODE_GRAPH)
        return !nvidia.cuGraphChildGraphNodeGetGraph(step->original, &child) &&
               add_child(step, child);
    const ConditionalNode *branches = &step->note.branches;
    for (u32 i = 0; i < branches->body_count; i++)
        if (!add_child(step, (GpuGraph *)branches->bodies[i])) return false;
    return step->type != NODE_CONDITIONAL || step->note.condition.handle;
}

static bool read_step(GraphPlan *plan, PlanStep *step, bool is_clone) {
    size_t count = 0;
    if (nvidia.cuGraphNodeGetType(step->original, &step->type) || step->type > NODE_CONDITIONAL ||
        step->type == NODE_ALLOCATE || step->type == NODE_FREE ||
        (is_clone ? nvidia.cuGraphNodeFindInClone(&step->node, step->original, plan->graph)
                  : !copy_node(plan->graph, step)) ||
        !read_children(step) || get_needs(step->original, NULL, &count))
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
    bool is_clone = !graph_has_conditions(graph);
    bool read = !(is_clone ? nvidia.cuGraphClone(&plan->graph, graph)
                           : nvidia.cuGraphCreate(&plan->graph, 0)) &&
                !nvidia.cuGraphGetNodes(graph, NULL, &count);
    GpuNode **nodes = (GpuNode **)xalloc(count * sizeof *nodes + 1);
    read = read && (!count || !nvidia.cuGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; read && i < count; i++) {
        const NodeNote *note = note_in(graph, nodes[i]);
        VEC_PUSH(&plan->steps,
                 (PlanStep){.original = nodes[i], .note = note ? *note : (NodeNote){0}});
    }
    free((void *)nodes);
    VEC_EACH (step, &plan->steps) map_put(&plan->step_of, (uintptr_t)step->original, step);
    VEC_EACH (step, &plan->steps) read = read && read_step(plan, step, is_clone);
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
        for (size_t j = 0; j < MIN(step->children.count, before->children.count); j++)
            keep_names(step->children.items[j], before->children.items[j]);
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
        plan->conditions = old->conditions;
        old->has_ended = NULL;
        old->conditions = 0;
        map_put(&plans, (uintptr_t)executable, plan);
    }
    plan_free(old);
    return STATUS_OK;
}

static PlanStep *find_step(const GraphPlan *plan, const Node *node) {
    PlanStep *found = plan ? map_get(&plan->step_of, (uintptr_t)node) : NULL;
    for (size_t i = 0; plan && !found && i < plan->steps.count; i++)
        VEC_EACH (child, &plan->steps.items[i].children) found = found ?: find_step(*child, node);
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
    PlanStep *step = find_step(plan_of(executable), node);
    bool followed = step && !step->children.count && !set(step->node, value);
    if (followed) note_renew(&step->note, step->node);
    return keep_plan_if(followed, executable);
}

Status intercept_change_child(const InterceptedCall *call, const Graph *executable,
                              const Node *node, Graph *child) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    PlanStep *step = find_step(plan_of(executable), node);
    GraphPlan *plan = step && step->children.count ? read_plan((GpuGraph *)child) : NULL;
    if (plan) {
        keep_names(plan, *step->children.items);
        plan_free(*step->children.items);
        *step->children.items = plan;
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
