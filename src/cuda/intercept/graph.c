// A graph of kernels, copies and memsets is launched node by node, so that each is checked. The GPU
// gets them in one stream, and the model gets each in a stream of its own.
#include "cuda/intercept/intercept.h"
#include "engine/gpu/batch/batch.h"
#include "memory/remote.h"

typedef struct PlanStep {
    GpuNode *node;
    u32 type;
    VEC(GpuNode *) needs;
    Clock done;
    bool ran;
} PlanStep;

typedef struct GraphPlan {
    GpuGraph *graph; // a copy of the program's
    VEC(PlanStep) steps;
    Map step_of;
} GraphPlan;

static Map plans; // by executable graph

static void plan_free(GraphPlan *plan) {
    if (!plan) return;
    VEC_EACH (step, &plan->steps) {
        VEC_FREE(&step->needs);
        clock_free(&step->done);
    }
    if (plan->graph) nvidia.cuGraphDestroy(plan->graph);
    VEC_FREE(&plan->steps);
    map_free(&plan->step_of);
    free(plan);
}

static bool is_plain_launch(GpuNode *node) {
    AttributeValue cooperative = {0}, cluster = {0};
    nvidia.cuGraphKernelNodeGetAttribute(node, ATTRIBUTE_COOPERATIVE, &cooperative);
    nvidia.cuGraphKernelNodeGetAttribute(node, ATTRIBUTE_CLUSTER, &cluster);
    return !cooperative.word && !cluster.sizes[0];
}

static bool read_step(PlanStep *step) {
    size_t count = 0;
    if (nvidia.cuGraphNodeGetType(step->node, &step->type) ||
        (step->type > NODE_FILL && step->type != NODE_EMPTY) ||
        (step->type == NODE_KERNEL && !is_plain_launch(step->node)) ||
        nvidia.cuGraphNodeGetDependencies(step->node, NULL, &count))
        return false;
    VEC_RESERVE(&step->needs, count);
    step->needs.count = count;
    return !count || !nvidia.cuGraphNodeGetDependencies(step->node, step->needs.items, &count);
}

static bool read_plan(GraphPlan *plan, GpuGraph *graph) {
    size_t count = 0;
    if (nvidia.cuGraphClone(&plan->graph, graph) ||
        nvidia.cuGraphGetNodes(plan->graph, NULL, &count))
        return false;
    GpuNode **nodes = (GpuNode **)xalloc(count * sizeof *nodes + 1);
    bool simple = !count || !nvidia.cuGraphGetNodes(plan->graph, nodes, &count);
    for (size_t i = 0; i < count; i++) VEC_PUSH(&plan->steps, (PlanStep){.node = nodes[i]});
    free((void *)nodes);
    VEC_EACH (step, &plan->steps) {
        map_put(&plan->step_of, (uintptr_t)step->node, step);
        simple = simple && read_step(step);
    }
    return simple;
}

Status intercept_instantiate(const InterceptedCall *call, Graph **executable, Graph *graph) {
    TRY(call_nvidia(call));
    WITH_MODEL(call);
    GraphPlan *plan = xalloc(sizeof *plan);
    if (read_plan(plan, (GpuGraph *)graph))
        map_put(&plans, (uintptr_t)*executable, plan);
    else
        plan_free(plan);
    return STATUS_OK;
}

Status intercept_change_graph(const InterceptedCall *call, const Graph *executable) {
    WITH_MODEL(call);
    plan_free(map_remove(&plans, (uintptr_t)executable));
    return call_nvidia(call);
}

static Status issue_kernel(GpuNode *node, Stream *stream) {
    DriverKernelNode given = {0};
    TRY(nvidia.cuGraphKernelNodeGetParams_v2(node, &given));
    const KernelNode *launch = &given.launch;
    const u32 *grid = launch->grid.sizes, *block = launch->block.sizes;
    return intercepted_cuLaunchKernel(
        launch->function ? launch->function : given.kernel, grid[0], grid[1], grid[2], block[0],
        block[1], block[2], launch->dynamic_shared, stream, launch->arguments, launch->extra);
}

static Status issue_copy(GpuNode *node, Stream *stream) {
    DriverCopy3D copy = {0};
    TRY(nvidia.cuGraphMemcpyNodeGetParams(node, &copy));
    return intercepted_cuMemcpy3DAsync_v2(&copy, stream);
}

static Status issue_fill(GpuNode *node, Stream *stream) {
    FillNode fill = {0};
    TRY(nvidia.cuGraphMemsetNodeGetParams(node, &fill));
    size_t width = fill.width, height = fill.height;
    size_t pitch = height > 1 ? fill.pitch : width * fill.element_bytes;
    switch (fill.element_bytes) {
    case 1: return intercepted_cuMemsetD2D8Async(fill.to, pitch, fill.value, width, height, stream);
    case 2:
        return intercepted_cuMemsetD2D16Async(fill.to, pitch, fill.value, width, height, stream);
    default:
        return intercepted_cuMemsetD2D32Async(fill.to, pitch, fill.value, width, height, stream);
    }
}

// The node's work, as if the program had issued it to the stream.
static Status issue(const PlanStep *step, GpuStream *stream) {
    switch (step->type) {
    case NODE_KERNEL: return issue_kernel(step->node, (Stream *)stream);
    case NODE_COPY: return issue_copy(step->node, (Stream *)stream);
    case NODE_FILL: return issue_fill(step->node, (Stream *)stream);
    default: return STATUS_OK;
    }
}

static bool is_ready(const GraphPlan *plan, const PlanStep *step) {
    VEC_EACH (need, &step->needs)
        if (!((const PlanStep *)map_get(&plan->step_of, (uintptr_t)*need))->ran) return false;
    return !step->ran;
}

static Status run_step(const GraphPlan *plan, PlanStep *step, GpuStream *stream,
                       const Clock *start) {
    Stream *own = stream_new(STREAM_NON_BLOCKING, 0);
    order_wait(own->queue, start);
    VEC_EACH (need, &step->needs)
        order_wait(own->queue,
                   &((const PlanStep *)map_get(&plan->step_of, (uintptr_t)*need))->done);
    model_stream_override(own);
    Status status = issue(step, stream);
    batch_settle();
    model_stream_override(NULL);
    order_record(&step->done, own->queue);
    stream_destroy(own);
    step->ran = true;
    return status;
}

static Status launch_whole(const InterceptedCall *call) {
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                    "a graph ran on the GPU unchecked: it was changed after it was instantiated, "
                    "or has nodes other than plain kernels, copies and memsets");
    finding_at_host(finding, "launch", call_occasion().stack, "launched here");
    finding_help(finding, "check it with --engine=cpu");
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, call_occasion().stack), 1);
    remote_define_all();
    return call_nvidia(call);
}

Status intercept_launch_graph(const InterceptedCall *call, const Graph *executable) {
    GpuStream *stream = call->stream;
    if (stream_is_capturing(stream)) return call_nvidia(call);
    WITH_MODEL(call);
    GraphPlan *plan = map_get(&plans, (uintptr_t)executable);
    if (!plan) return launch_whole(call);
    Stream *modelled = model_stream(stream);
    TRY(stream_find(&modelled));
    Clock start = {0};
    Status status = STATUS_OK;
    order_record(&start, modelled->queue);
    VEC_EACH (step, &plan->steps) step->ran = false;
    for (size_t left = plan->steps.count; left && !status;)
        VEC_EACH (step, &plan->steps) {
            if (status || !is_ready(plan, step)) continue;
            status = run_step(plan, step, stream, &start);
            left--;
        }
    VEC_EACH (step, &plan->steps) order_wait(modelled->queue, &step->done);
    clock_free(&start);
    return status;
}
