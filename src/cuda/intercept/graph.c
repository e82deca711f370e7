// A graph of kernels, copies and memsets is launched node by node, so that each is checked. The GPU
// gets them in one stream, and the model gets each in a stream of its own.
#include "engine/gpu/batch/batch.h"
#include "memory/remote.h"

enum { NODE_KERNEL, NODE_COPY, NODE_FILL, NODE_EMPTY = 5, COPY_WORDS = 25 };

typedef struct KernelNode {
    u64 function;
    u32 grid[3], block[3], dynamic_shared;
    u64 arguments, extra, kernel, context;
} KernelNode;

typedef struct FillNode {
    u64 address, pitch;
    u32 value, element_size;
    u64 width, height;
} FillNode;

typedef struct Step {
    u64 node;
    u32 type;
    VEC(u64) needs;
    Clock done;
    bool ran;
} Step;

typedef struct Plan {
    u64 graph; // a copy of the program's
    VEC(Step) steps;
    Map step_of;
} Plan;

static Map plans; // by executable graph

static void plan_free(Plan *plan) {
    if (!plan) return;
    VEC_EACH (step, &plan->steps) {
        VEC_FREE(&step->needs);
        clock_free(&step->done);
    }
    if (plan->graph) REAL(cuGraphDestroy, plan->graph);
    VEC_FREE(&plan->steps);
    map_free(&plan->step_of);
    free(plan);
}

static bool is_plain_launch(u64 node) {
    LaunchAttribute cooperative = {0}, cluster = {0};
    REAL(cuGraphKernelNodeGetAttribute, node, ATTRIBUTE_COOPERATIVE, WORD(&cooperative.value));
    REAL(cuGraphKernelNodeGetAttribute, node, ATTRIBUTE_CLUSTER, WORD(&cluster.value));
    return !cooperative.value.words[0] && !cluster.value.words[0];
}

static bool read_step(Step *step) {
    size_t count = 0;
    if (REAL(cuGraphNodeGetType, step->node, WORD(&step->type)) ||
        (step->type > NODE_FILL && step->type != NODE_EMPTY) ||
        (step->type == NODE_KERNEL && !is_plain_launch(step->node)) ||
        REAL(cuGraphNodeGetDependencies, step->node, 0, WORD(&count)))
        return false;
    VEC_RESERVE(&step->needs, count);
    step->needs.count = count;
    return !count ||
           !REAL(cuGraphNodeGetDependencies, step->node, WORD(step->needs.items), WORD(&count));
}

static bool read_plan(Plan *plan, u64 graph) {
    size_t count = 0;
    if (REAL(cuGraphClone, WORD(&plan->graph), graph) ||
        REAL(cuGraphGetNodes, plan->graph, 0, WORD(&count)))
        return false;
    u64 *nodes = xalloc(count * sizeof(u64) + 1);
    bool simple = !count || !REAL(cuGraphGetNodes, plan->graph, WORD(nodes), WORD(&count));
    for (size_t i = 0; i < count; i++) VEC_PUSH(&plan->steps, (Step){.node = nodes[i]});
    free(nodes);
    VEC_EACH (step, &plan->steps) {
        map_put(&plan->step_of, step->node, step);
        simple = simple && read_step(step);
    }
    return simple;
}

Status wrap_instantiate(Relay *relay) {
    TRY(relay_real(relay));
    WITH_MODEL(relay);
    Plan *plan = xalloc(sizeof *plan);
    if (read_plan(plan, relay->words[1]))
        map_put(&plans, *RELAY_POINTER(u64, relay, 0), plan);
    else
        plan_free(plan);
    return STATUS_OK;
}

Status wrap_change_graph(Relay *relay) {
    WITH_MODEL(relay);
    plan_free(map_remove(&plans, relay->words[0]));
    return relay_real(relay);
}

static Status issue(const Step *step, u64 stream) {
    KernelNode k = {0};
    FillNode f = {0};
    u64 copy[COPY_WORDS] = {0};
    switch (step->type) {
    case NODE_KERNEL:
        TRY(REAL(cuGraphKernelNodeGetParams_v2, step->node, WORD(&k)));
        return relay_by_name("cuLaunchKernel",
                             (u64[RELAY_WORDS]){k.function ? k.function : k.kernel, k.grid[0],
                                                k.grid[1], k.grid[2], k.block[0], k.block[1],
                                                k.block[2], k.dynamic_shared, stream, k.arguments,
                                                k.extra});
    case NODE_COPY:
        TRY(REAL(cuGraphMemcpyNodeGetParams, step->node, WORD(copy)));
        return relay_by_name("cuMemcpy3DAsync_v2", (u64[RELAY_WORDS]){WORD(copy), stream});
    case NODE_FILL:
        TRY(REAL(cuGraphMemsetNodeGetParams, step->node, WORD(&f)));
        return relay_by_name(f.element_size == 1   ? "cuMemsetD2D8Async"
                             : f.element_size == 2 ? "cuMemsetD2D16Async"
                                                   : "cuMemsetD2D32Async",
                             (u64[RELAY_WORDS]){f.address,
                                                f.height > 1 ? f.pitch : f.width * f.element_size,
                                                f.value, f.width, f.height, stream});
    default: return STATUS_OK;
    }
}

static bool is_ready(const Plan *plan, const Step *step) {
    VEC_EACH (need, &step->needs)
        if (!((const Step *)map_get(&plan->step_of, *need))->ran) return false;
    return !step->ran;
}

static Status run_step(const Plan *plan, Step *step, u64 stream, const Clock *start) {
    Stream *own = stream_new(STREAM_NON_BLOCKING, 0);
    order_wait(own->queue, start);
    VEC_EACH (need, &step->needs)
        order_wait(own->queue, &((const Step *)map_get(&plan->step_of, *need))->done);
    model_stream_override(own);
    Status status = issue(step, stream);
    batch_settle();
    model_stream_override(NULL);
    order_record(&step->done, own->queue);
    stream_destroy(own);
    step->ran = true;
    return status;
}

static Status launch_whole(const Relay *relay) {
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                    "a graph ran on the GPU unchecked: it was changed after it was instantiated, "
                    "or has nodes other than plain kernels, copies and memsets");
    finding_at_host(finding, "launch", call_occasion().stack, "launched here");
    finding_help(finding, "check it with --engine=cpu");
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, call_occasion().stack), 1);
    remote_define_all();
    return relay_real(relay);
}

Status wrap_launch_graph(Relay *relay) {
    u64 stream = relay_stream(relay, relay->words[1]);
    if (stream_is_capturing(stream)) return relay_real(relay);
    WITH_MODEL(relay);
    Plan *plan = map_get(&plans, relay->words[0]);
    if (!plan) return launch_whole(relay);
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
