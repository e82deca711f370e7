// Launches a graph node by node. The GPU gets them all in one stream. Unless they are a chain, the
// model gets each in a stream of its own, so that it sees which may overlap.
#include "check/streams/escape.h"
#include "cuda/intercept/plan.h"
#include "engine/gpu/batch/batch.h"
#include "engine/gpu/batch/resident.h"

typedef struct GraphRun {
    GpuStream *stream;
    bool frees_on_launch;
    u64 conditions;
} GraphRun;

static _Thread_local struct RunningNode {
    const NodeNote *note;
    u64 conditions;
} running;

const NodeNote *running_node(void) { return running.note; }

// A node's mark costs time, so it has one only if work has escaped from its capture.
static void describe(Work *work) {
    const NodeNote *note = running.note;
    bool touches = work->kind == WORK_LAUNCH || work->kind == WORK_COPY ||
                   work->kind == WORK_FILL || work->kind == WORK_ROUTINE;
    if (!note && touches) work->mark = capture_mark_now();
    if (!note) return;
    if (note->occasion.call) work->occasion = note->occasion;
    work->occasion.in_graph = true;
    if (escape_happened(note->mark.capture)) work->mark = note->mark;
    if (work->kind == WORK_LAUNCH) work->launch.conditions = running.conditions;
}

void model_use_gpu_graphs(void) { work_describe_with(describe); }

static Status issue_kernel(GpuNode *node, Stream *stream) {
    DriverKernelNode given = {0};
    TRY(nvidia.cuGraphKernelNodeGetParams_v2(node, &given));
    LaunchAttribute attributes[COUNT_OF(launch_attributes)] = {0};
    u32 count = 0;
    for (const u32 *id = launch_attributes; id < launch_attributes + COUNT_OF(attributes); id++) {
        nvidia.cuGraphKernelNodeGetAttribute(node, *id, &attributes[count].value);
        attributes[count].id = *id;
        count += attributes[count].value.sizes[0] != 0;
    }
    const KernelNode *launch = &given.launch;
    DriverConfig config = {launch->grid, launch->block, launch->dynamic_shared,
                           stream,       attributes,    count};
    return intercepted_cuLaunchKernelEx(&config, launch->function ?: given.kernel,
                                        launch->arguments, launch->extra);
}

static Status issue_copy(GpuNode *node, Stream *stream) {
    DriverCopy3D copy = {0};
    TRY(nvidia.cuGraphMemcpyNodeGetParams(node, &copy));
    // A stream takes pageable memory at once, but an earlier node may have yet to fill it.
    const DriverMemory *from = &copy.from.memory;
    if (from->type != DRIVER_TYPE_ARRAY && host_functions_were_queued() && !residents_exist() &&
        !memory_near(from->type == DRIVER_TYPE_HOST ? from->host : from->device)) {
        batch_settle();
        host_functions_release();
        gpu_wait_for((GpuStream *)stream);
    }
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

static Status issue_host(GpuNode *node, const GraphRun *run) {
    HostNode host = {0};
    Status status;
    TRY(nvidia.cuGraphHostNodeGetParams(node, &host));
    if (graph_memory_issue(&host, run->stream, run->frees_on_launch, &status)) return status;
    return intercepted_cuLaunchHostFunc((Stream *)run->stream, host.function, host.argument);
}

static Status issue_event(const PlanStep *step, Stream *stream) {
    GpuEvent *event = NULL;
    if (step->type == NODE_RECORD)
        return nvidia.cuGraphEventRecordNodeGetEvent(step->node, &event)
                   ?: intercepted_cuEventRecord((Event *)event, stream);
    return nvidia.cuGraphEventWaitNodeGetEvent(step->node, &event)
               ?: intercepted_cuStreamWaitEvent(stream, (Event *)event, 0);
}

static Status issue_semaphores(const PlanStep *step, Stream *stream) {
    GpuSemaphoresNode all = {0};
    if (step->type == NODE_SIGNAL_SEMAPHORES)
        return nvidia.cuGraphExternalSemaphoresSignalNodeGetParams(step->node, &all)
                   ?: intercepted_cuSignalExternalSemaphoresAsync(all.semaphores, all.parameters,
                                                                  all.count, stream);
    return nvidia.cuGraphExternalSemaphoresWaitNodeGetParams(step->node, &all)
               ?: intercepted_cuWaitExternalSemaphoresAsync(all.semaphores, all.parameters,
                                                            all.count, stream);
}

static Status issue_operations(GpuNode *node, Stream *stream) {
    GpuOperationsNode all = {0};
    TRY(nvidia.cuGraphBatchMemOpNodeGetParams(node, &all));
    return intercepted_cuStreamBatchMemOp_v2(stream, all.count, all.operations, all.flags);
}

static Status run_plan(GraphPlan *plan, const GraphRun *run, Stream *modelled);

static void enter(const PlanStep *step, const GraphRun *run, Stream *modelled) {
    model_stream_override(modelled);
    running = (struct RunningNode){&step->note, run->conditions};
}

static Status issue_branches(const PlanStep *step, const GraphRun *run, Stream *modelled) {
    for (GraphPlan *body;; enter(step, run, modelled)) {
        TRY(conditions_choose(run->conditions, step, run->stream, &body));
        if (body) TRY(run_plan(body, run, modelled));
        if (!body || step->note.branches.kind != BRANCH_WHILE) return STATUS_OK;
    }
}

// The node's work, as if the program had issued it to the stream, which is `modelled` to the model.
static Status issue_own(const PlanStep *step, const GraphRun *run, Stream *modelled) {
    Stream *stream = (Stream *)run->stream;
    switch (step->is_disabled ? NODE_EMPTY : step->type) {
    case NODE_KERNEL: return issue_kernel(step->node, stream);
    case NODE_COPY: return issue_copy(step->node, stream);
    case NODE_FILL: return issue_fill(step->node, stream);
    case NODE_HOST: return issue_host(step->node, run);
    case NODE_GRAPH: return run_plan(*step->children.items, run, modelled);
    case NODE_CONDITIONAL: return issue_branches(step, run, modelled);
    case NODE_RECORD:
    case NODE_WAIT: return issue_event(step, stream);
    case NODE_SIGNAL_SEMAPHORES:
    case NODE_AWAIT_SEMAPHORES: return issue_semaphores(step, stream);
    case NODE_OPERATIONS: return issue_operations(step->node, stream);
    default: return STATUS_OK;
    }
}

static Status issue(const PlanStep *step, const GraphRun *run, Stream *modelled) {
    enter(step, run, modelled);
    TRY(issue_own(step, run, modelled));
    if (step->note.library_work && !step->is_disabled)
        library_call_replay(step->note.library_work, run->stream);
    return STATUS_OK;
}

static Status issue_apart(PlanStep *step, const GraphRun *run, const Clock *start) {
    Stream *own = stream_new(STREAM_NON_BLOCKING, 0);
    queue_destroy(own->queue);
    own->queue = queue_create(QUEUE_GRAPH_NODE, device_current_index(), step->note.occasion.stack);
    order_wait(own->queue, start);
    VEC_EACH (need, &step->needs) order_wait(own->queue, &(*need)->done);
    Status status = issue(step, run, own);
    batch_settle();
    order_record(&step->done, own->queue);
    stream_destroy(own);
    return status;
}

static Status run_plan(GraphPlan *plan, const GraphRun *run, Stream *modelled) {
    if (plan->is_chain &&
        !(plan->steps.count && escape_happened(plan->steps.items->note.mark.capture))) {
        VEC_EACH (step, &plan->order) TRY(issue(*step, run, modelled));
        return STATUS_OK;
    }
    Clock start = {0};
    Status status = STATUS_OK;
    batch_settle();
    order_record(&start, modelled->queue);
    VEC_EACH (step, &plan->order) status = status ?: issue_apart(*step, run, &start);
    VEC_EACH (step, &plan->order) order_wait(modelled->queue, &(*step)->done);
    clock_free(&start);
    return status;
}

// Each launch of a graph follows its last, in whatever stream.
Status intercept_launch_graph(const InterceptedCall *call, const Graph *executable) {
    if (stream_is_capturing(call->stream)) return call_nvidia(call);
    WITH_MODEL(call);
    GraphPlan *plan = plan_of(executable);
    Status status;
    if (launch_whole_if_needed(call, plan, &status)) return status;
    Stream *modelled = model_stream(call->stream);
    TRY(stream_find(&modelled));
    if (plan->has_ended)
        nvidia.cuStreamWaitEvent(call->stream, plan->has_ended, 0);
    else
        TRY(nvidia.cuEventCreate(&plan->has_ended, EVENT_UNTIMED));
    order_wait(modelled->queue, &plan->done);
    TRY(conditions_begin_launch(plan, call->stream));
    GraphRun run = {call->stream, plan->frees_on_launch, plan->conditions};
    status = run_plan(plan, &run, modelled);
    batch_settle();
    running.note = NULL;
    model_stream_override(NULL);
    order_record(&plan->done, modelled->queue);
    nvidia.cuEventRecord(plan->has_ended, call->stream);
    return status;
}
