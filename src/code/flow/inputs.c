#include "code/flow/inputs.h"

#include "code/flow/flow.h"

static bool is_wanted(const FlowStep *step, const bool *wanted) {
    for (u32 i = 0; i < step->result_count; i++)
        if (wanted[step->results[i]]) return true;
    return false;
}

AddressInputs address_inputs(const Kernel *kernel, const PtxInstruction *access) {
    const KernelFlow *flow = flow_of(kernel);
    bool *wanted = xalloc(flow->values.count), changed = false;
    VEC_EACH (step, &flow->steps)
        if (step->instruction == access && step->address) changed = wanted[step->address] = true;
    AddressInputs inputs = {.from_memory = !changed};
    while (changed) {
        changed = false;
        for (const FlowStep *step = flow->steps.items + flow->steps.count;
             step-- > flow->steps.items;) {
            if (!is_wanted(step, wanted)) continue;
            inputs.from_memory |= step->kind != FLOW_COPY &&
                                  step->decoded->class != CLASS_COMPUTE &&
                                  step->decoded->class != CLASS_ADDRESS;
            for (u32 i = 0; i < step->source_count; i++) {
                changed |= !wanted[step->sources[i]];
                wanted[step->sources[i]] = true;
            }
        }
    }
    for (u32 value = 0; value < flow->values.count; value++) {
        u32 parameter = wanted[value] ? flow_value(flow, value)->parameter : 0;
        if (parameter > 64 * 4)
            inputs.from_memory = true;
        else if (parameter)
            inputs.params |= UINT64_C(1) << (parameter - 1) / 4;
    }
    free(wanted);
    return inputs;
}
