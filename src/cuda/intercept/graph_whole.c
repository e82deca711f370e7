// The graphs that would not run as they should if they were launched node by node.
#include "code/decode/decode.h"
#include "code/module/condition.h"
#include "cuda/common/vendors.h"
#include "cuda/intercept/plan.h"
#include "engine/gpu/batch/resident.h"
#include "memory/remote.h"

#include <string.h>
#include <unistd.h>

// What the nodes of a graph and of those within it have.
typedef struct GraphTraits {
    Map cells; // the steps of its conditional nodes, by their offsets in the table
    bool cells_collide, vendor_branches;
    bool closed_kernels, own_closed_kernels;
    bool uses_graphs, polls_host;
} GraphTraits;

static bool is_given_host_memory(const Kernel *kernel, void **arguments) {
    for (u32 i = 0; arguments && i < kernel->function->param_count; i++)
        for (u64 at = 0, word; at + sizeof word <= kernel->function->params[i]->size;
             at += sizeof word) {
            memcpy(&word, (const u8 *)arguments[i] + at, sizeof word);
            const Allocation *allocation = remote_holding(word);
            if (allocation && memory_host_visible(allocation)) return true;
        }
    return false;
}

static void look_at_kernel(GraphTraits *traits, GpuNode *node) {
    DriverKernelNode given = {0};
    Kernel *kernel = NULL;
    if (nvidia.cuGraphKernelNodeGetParams_v2(node, &given)) return;
    const GpuKernel *known = kernel_of_handle(given.launch.function ?: given.kernel);
    if (!known || !kernel_has_ptx(known) || function_kernel(known->function, &kernel)) {
        traits->closed_kernels = true;
        traits->own_closed_kernels |= !known || !known->vendor;
        return;
    }
    traits->uses_graphs |= kernel->effects & EFFECT_USES_GRAPHS;
    traits->polls_host |=
        kernel->effects & EFFECT_POLLS && is_given_host_memory(kernel, given.launch.arguments);
}

static void look_at(GraphTraits *traits, const GraphPlan *plan) {
    VEC_EACH (step, &plan->steps) {
        VEC_EACH (child, &step->children) look_at(traits, *child);
        if (step->type == NODE_KERNEL && !step->is_disabled) look_at_kernel(traits, step->node);
        if (step->type != NODE_CONDITIONAL) continue;
        u64 key = condition_offset(step->note.condition.handle) + 1;
        traits->cells_collide |= map_get(&traits->cells, key) != NULL;
        traits->vendor_branches |= step->note.condition.is_vendors;
        map_put(&traits->cells, key, step);
    }
}

// Else a host function may be waiting for the program.
static bool empties_soon(GpuStream *stream) {
    enum { NAP_MICROSECONDS = 1000, MOST_NAPS = 2000 };
    if (!host_functions_were_queued()) return true;
    BESIDE_CAPTURE();
    host_functions_release();
    for (u32 naps = 0; naps < MOST_NAPS; naps++) {
        if (nvidia.cuStreamQuery(stream) != STATUS_NOT_READY) return true;
        usleep(NAP_MICROSECONDS);
    }
    return false;
}

typedef struct GraphObstacle {
    const char *what, *help;
} GraphObstacle;

static const GraphObstacle
    odd_node = {"has a node that warpgrind cannot take out of it", "check it with --engine=cpu"},
    closed_setter = {"has a conditional node, which a kernel without PTX may set",
                     "rebuild that kernel with -lineinfo, which keeps the PTX"},
    early_wait = {"has a conditional node, and may wait for the host before it",
                  "check it with --engine=cpu"},
    graph_user = {"has a kernel that may launch or change graphs",
                  "to check the kernels of those graphs, launch them from the host"};

// The launch returns only after its last conditional node, so nothing before that may wait for the
// program. And a closed kernel would fault where it set a condition.
static const GraphObstacle *obstacle_to_branches(const GraphTraits *traits, GpuStream *stream) {
    if (traits->cells_collide) return &odd_node;
    if (traits->own_closed_kernels || (traits->closed_kernels && traits->vendor_branches))
        return &closed_setter;
    if (traits->polls_host || residents_exist() || !empties_soon(stream)) return &early_wait;
    return NULL;
}

static const GraphObstacle *obstacle_of(const GraphPlan *plan, GpuStream *stream) {
    if (!plan) return &odd_node;
    GraphTraits traits = {0};
    look_at(&traits, plan);
    bool branches = traits.cells.count;
    map_free(&traits.cells);
    if (traits.uses_graphs || (traits.own_closed_kernels && kernels_may_launch_graphs()))
        return &graph_user;
    return branches ? obstacle_to_branches(&traits, stream) : NULL;
}

bool launch_whole_if_needed(const InterceptedCall *call, const GraphPlan *plan, Status *status) {
    const GraphObstacle *obstacle = obstacle_of(plan, call->stream);
    if (!obstacle) return false;
    Finding *finding = finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                                   "a graph ran on the GPU unchecked: it %s", obstacle->what);
    finding_at_host(finding, "launch", call_occasion().stack, "launched here");
    finding_help(finding, "%s", obstacle->help);
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, call_occasion().stack), 1);
    remote_define_all();
    model_orders_all(); // its host nodes may read the results of any work
    *status = call_nvidia(call);
    return true;
}
