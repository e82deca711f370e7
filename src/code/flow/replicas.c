#include "code/flow/replicas.h"

#include "base/text.h"
#include "code/flow/flow.h"
#include "code/flow/probe.h"

#include <pthread.h>

enum { LANES = 32, MOST_WARPS = 32 };

typedef struct ReplicaStudy {
    bool *may_run[MOST_WARPS]; // for each step, made on demand
    Map answers;               // a pointer to a bool, by the load and the warp
} ReplicaStudy;

static bool has_tritons_shared_array(const Kernel *kernel) {
    const PtxModule *module = kernel->function->module;
    for (u32 i = 0; kernel->extern_shared_count && i < module->variable_count; i++)
        if (same_text(module->variables[i]->name, "global_smem")) return true;
    return false;
}

// Triton fixes the size of the block, and ends the parameters with pointers to its scratch memory.
// JAX's copy of it leaves those out, and shows only by the name of its shared memory.
bool kernel_is_tritons(const Kernel *kernel) {
    const PtxFunction *function = kernel->function;
    return function->required_threads[0] && function->param_count &&
           (function->params[function->param_count - 1]->points_to_global_bytes ||
            has_tritons_shared_array(kernel));
}

typedef struct Slice {
    const KernelFlow *flow;
    const bool *may_run;
    bool *reached; // for each step
    FlowList pending;
} Slice;

static void reach(Slice *slice, u32 step) {
    if (slice->reached[step] || !slice->may_run[step]) return;
    slice->reached[step] = true;
    VEC_PUSH(&slice->pending, step);
}

// Adds the steps that depend on this one. True if it has an effect of its own.
static bool follow(Slice *slice, u32 at) {
    const FlowStep *step = &slice->flow->steps.items[at];
    if (step->kind == FLOW_BRANCH || step->kind == FLOW_EXIT) {
        if (!step->guard && step->kind == FLOW_EXIT) return false;
        u32 target = step->kind == FLOW_EXIT ? (u32)slice->flow->steps.count : step->target;
        for (u32 other = MIN(at, target); other < MAX(at, target); other++) reach(slice, other);
        return false;
    }
    InstructionClass class = step->decoded->class;
    if (step->kind != FLOW_COPY && class != CLASS_HINT && class != CLASS_COMPUTE &&
        class != CLASS_ADDRESS && class != CLASS_COLLECTIVE && !flow_is_load(step))
        return true;
    for (u32 i = 0; i < step->result_count; i++)
        VEC_EACH (reader, &flow_value(slice->flow, step->results[i])->readers)
            reach(slice, *reader);
    return false;
}

static bool has_effect(const KernelFlow *flow, const bool *may_run, const PtxInstruction *load) {
    Slice slice = {flow, may_run, xalloc(flow->steps.count), {0}};
    VEC_EACH (step, &flow->steps)
        if (step->instruction == load) reach(&slice, flow_position(flow, step));
    bool found = !slice.pending.count;
    while (!found && slice.pending.count)
        found = follow(&slice, slice.pending.items[--slice.pending.count]);
    free(slice.reached);
    VEC_FREE(&slice.pending);
    return found;
}

static const bool *steps_of_warp(const Kernel *kernel, ReplicaStudy *study, u32 warp) {
    if (study->may_run[warp]) return study->may_run[warp];
    bool *may_run = study->may_run[warp] = xalloc(flow_of(kernel)->steps.count + 1);
    for (u32 lane = 0; lane < LANES; lane++) probe_steps(kernel, warp * LANES + lane, may_run);
    return may_run;
}

static void release(void *result) {
    ReplicaStudy *study = result;
    for (u32 warp = 0; warp < MOST_WARPS; warp++) free(study->may_run[warp]);
    map_free(&study->answers);
    free(study);
}

bool load_goes_nowhere(const Kernel *kernel, const PtxInstruction *load, u32 warp) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool truths[] = {false, true};
    pthread_mutex_lock(&lock);
    KernelStudy *kept = &kernel->studies[STUDY_REPLICAS];
    if (!kept->result) *kept = (KernelStudy){xalloc(sizeof(ReplicaStudy)), release};
    ReplicaStudy *study = kept->result;
    u64 key = hash_mix((uintptr_t)load, warp);
    bool *answer = map_get(&study->answers, key);
    if (!answer) {
        answer = &truths[!has_effect(flow_of(kernel), steps_of_warp(kernel, study, warp), load)];
        map_put(&study->answers, key, answer);
    }
    pthread_mutex_unlock(&lock);
    return *answer;
}
