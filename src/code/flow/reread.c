// PTX does not say what the source read, but its line information gives two signs.
//
//     out[i] = 2 * in[i];     The load is in the statement of the store, so no variable holds its
//     sum += in[i];           value. A later use of that register is a second read in the source.
//
//     out[i] = 0;             The load comes first in the code, though its statement comes second,
//     sum += in[j];           and no earlier round of a loop explains that.
#include "code/flow/reread.h"

#include "code/flow/flow.h"

static bool is_hoisted(const KernelFlow *flow, const FlowStep *load, const FlowStep *store) {
    const Place *read = load->instruction->place, *written = store->instruction->place;
    if (read->file != written->file || read->function != written->function ||
        read->caller != written->caller || read->line <= written->line)
        return false;
    for (const FlowStep *step = flow->steps.items; step < load; step++)
        if (flow_is_store(step) && step->instruction->place == written) return false;
    return true;
}

// The innermost loop around a store that a load comes before, or NULL.
static const FlowLoop *loop_after(const KernelFlow *flow, u32 load, u32 store) {
    VEC_EACH (loop, &flow->loops)
        if (loop_holds(loop, store) && !loop_holds(loop, load)) return loop;
    return NULL;
}

static bool is_reassigned(const KernelFlow *flow, const FlowStep *load) {
    VEC_EACH (step, &flow->steps)
        if (step != load && step->result_count && step->results[0] == load->results[0]) return true;
    return false;
}

// A load that was taken out of a loop gets the line of the loop's head.
static const Place *later_use(const KernelFlow *flow, const FlowStep *load, const FlowStep *store) {
    const Place *statement = store->instruction->place, *own = load->instruction->place;
    const FlowLoop *loop = loop_after(flow, flow_position(flow, load), flow_position(flow, store));
    bool unnamed =
        own == statement || (loop && own == flow->steps.items[loop->last].instruction->place);
    if (!unnamed || load->result_count != 1 || is_reassigned(flow, load)) return NULL;
    VEC_EACH (reader, &flow_value(flow, load->results[0])->readers) {
        const FlowStep *use = &flow->steps.items[*reader];
        // A move may be for the next round of a loop, and a struct takes several stores.
        if (use->decoded->opcode == OPCODE_MOV ||
            (flow_is_store(use) && use->instruction->place == statement))
            continue;
        if (use > store || (loop && loop_holds(loop, *reader))) return use->instruction->place;
    }
    return NULL;
}

static const FlowStep *step_of(const KernelFlow *flow, const PtxInstruction *instruction) {
    VEC_EACH (step, &flow->steps)
        if (step->instruction == instruction) return step;
    return NULL;
}

const Place *reread_after_store(const Kernel *kernel, const PtxInstruction *load,
                                const PtxInstruction *store) {
    if (!load->place->line) return NULL;
    const KernelFlow *flow = flow_of(kernel);
    const FlowStep *read = step_of(flow, load), *write = step_of(flow, store);
    if (!read || !write || read > write) return NULL;
    return is_hoisted(flow, read, write) ? load->place : later_use(flow, read, write);
}
