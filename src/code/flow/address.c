#include "code/flow/address.h"

#include "code/decode/special.h"

static u32 influence_of_special(const char *name) {
    u32 axis = 0;
    switch (decode_special(name, &axis)) {
    case SPECIAL_CTAID: return INFLUENCE_BLOCK_X << axis;
    case SPECIAL_TID: return INFLUENCE_THREAD_X << axis;
    case SPECIAL_LANEID: return INFLUENCE_THREAD;
    case SPECIAL_NTID:
    case SPECIAL_NCTAID: return 0;
    default: return INFLUENCE_OTHER | INFLUENCE_BLOCK_X * 7 | INFLUENCE_THREAD;
    }
}

static u32 influences_on(const FlowStep *step, const u8 *on_values) {
    InstructionClass class = step->decoded->class;
    bool computes = step->kind == FLOW_COPY || class == CLASS_COMPUTE || class == CLASS_ADDRESS;
    u32 influences = (computes ? 0 : INFLUENCE_OTHER) | on_values[step->guard];
    for (u32 i = 0; i < step->source_count; i++) influences |= on_values[step->sources[i]];
    for (u32 i = 0; i < step->instruction->operand_count; i++)
        if (step->instruction->operands[i].kind == PTX_OPERAND_SPECIAL)
            influences |= influence_of_special(step->instruction->operands[i].name);
    return influences;
}

static bool is_one_argument(const KernelFlow *flow, u64 roots) {
    return roots >> FIRST_NAMED_ROOT && !(roots & (roots - 1)) &&
           !flow->root_variables[__builtin_ctzll(roots)];
}

AddressStudy address_study(const Kernel *kernel, const PtxInstruction *access) {
    const KernelFlow *flow = flow_of(kernel);
    AddressStudy study = {0};
    u8 *on_values = xalloc(flow->values.count + 1);
    for (bool changed = true; changed;) {
        changed = false;
        VEC_EACH (step, &flow->steps) {
            u32 influences = step->result_count ? influences_on(step, on_values) : 0;
            study.in_kernel |= influences;
            for (u32 i = 0; i < step->result_count; i++) {
                changed |= (influences & ~on_values[step->results[i]]) != 0;
                on_values[step->results[i]] |= influences;
            }
        }
    }
    u64 roots = 0;
    VEC_EACH (step, &flow->steps) {
        if (step->instruction != access || !flow_is_access(step)) continue;
        study.influences |= on_values[step->address];
        study.word = flow_word(flow, step);
        roots |= flow_roots(flow, step);
    }
    if (!roots) study.influences = INFLUENCE_OTHER;
    if (is_one_argument(flow, roots)) study.argument_root = roots;
    free(on_values);
    return study;
}

bool addresses_depend_on(const Kernel *kernel, u64 arguments) {
    const KernelFlow *flow = flow_of(kernel);
    u64 holders = 0; // the roots of the memory that holds such data
    VEC_EACH (value, &flow->values)
        if (value->parameter && value->parameter <= 64 * 8 &&
            arguments >> (value->parameter - 1) / 8 & 1)
            holders |= value->roots;
    bool *carries = xalloc(flow->values.count + 1), depends = false;
    for (bool changed = true; changed && !depends;) {
        changed = false;
        VEC_EACH (step, &flow->steps) {
            u64 roots = flow_is_access(step) ? flow_roots(flow, step) : 0;
            bool carried = false;
            for (u32 i = 0; i < step->source_count; i++) carried |= carries[step->sources[i]];
            if (carried && roots & ~holders) changed = true, holders |= roots;
            carried |= (roots & holders) != 0;
            depends |= roots && carries[step->address];
            for (u32 i = 0; carried && i < step->result_count; i++) {
                changed |= !carries[step->results[i]];
                carries[step->results[i]] = true;
            }
        }
    }
    free(carries);
    return depends;
}
