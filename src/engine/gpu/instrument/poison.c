// A kernel may move registers that hold no value through shared memory, and drop them afterwards.
// CUB's sorts do so with the empty part of their last tile. Such a register is stored as poison,
// and one that is loaded only to be stored again takes the poison as "no value". So the launch is
// suspect only if that is computed with, or leaves the block.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>

static bool is_stored_by(const KernelStep *step, const PtxOperand *operand) {
    if (step->kind != STEP_ACCESS || step->decoded.opcode != OPCODE_ST) return false;
    const PtxOperand *data = &step->instruction.operands[1];
    for (u32 i = 0; i < data->count; i++)
        if (operand == &data->items[i]) return true;
    return operand == data;
}

bool passes_as_poison(const Builder *builder, const KernelStep *step, const PtxOperand *source) {
    u32 bits = register_bits(builder, source);
    return builder->poisons && register_of(builder, source)->doubtful &&
           is_stored_by(step, source) && step->access.spaces == 1U << PTX_SHARED &&
           (bits == 32 || bits == 64) && bits == ptx_type_bits(step->instruction.types[0]);
}

typedef struct PoisonSearch {
    const KernelStep *step;
    bool stores_poison;
    bool *computed_with; // by register
} PoisonSearch;

static void note_source(Builder *builder, const PtxOperand *source, void *context) {
    PoisonSearch *search = context;
    search->computed_with[source->index] |= !is_stored_by(search->step, source);
    search->stores_poison |= passes_as_poison(builder, search->step, source);
}

static void let_carry(Builder *builder, const PtxOperand *result, void *computed_with) {
    Register *loaded = register_of(builder, result);
    loaded->carries_poison = !((bool *)computed_with)[result->index];
    loaded->doubtful |= loaded->carries_poison;
}

void find_poison_carriers(Builder *builder) {
    PoisonSearch search = {.computed_with =
                               ARENA_NEW(&builder->arena, bool, builder->registers.count + 1)};
    VEC_EACH (step, &builder->steps) {
        search.step = step;
        visit_sources(builder, step, note_source, &search);
    }
    if (!search.stores_poison) return;
    VEC_EACH (step, &builder->steps)
        if (step->kind == STEP_ACCESS && step->decoded.opcode == OPCODE_LD &&
            step->access.spaces == 1U << PTX_SHARED)
            visit_results(builder, step, let_carry, search.computed_with);
}

void put_poisoning(Builder *builder, const PtxOperand *source) {
    u32 bits = register_bits(builder, source);
    put(builder, "@u%u mov.b%u r%u, %" PRIu64 ";", source->index, bits, source->index,
        bits == 64 ? (u64)POISON << 32 | POISON : POISON);
}
