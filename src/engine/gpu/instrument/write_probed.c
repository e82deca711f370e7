// Writes an instruction whose probes have run. It is skipped if one of them was out of bounds.
#include "base/text.h"
#include "engine/gpu/instrument/builder.h"
#include <string.h>

enum { MOST_ADDRESSES = 3 };

static PtxSpace space_of_operand(const KernelStep *step, u32 operand) {
    const Decoded *decoded = &step->decoded;
    if (step->kind == STEP_BULK && decoded->effects & EFFECT_TENSOR_MAPS &&
        operand == step->access.address)
        return PTX_GENERIC;
    if (step->kind == STEP_BULK && operand > 1) return PTX_SHARED;
    return operand == 1 && decoded->source_space ? decoded->source_space : decoded->space;
}

// A thread that sleeps in try_wait could not notice that it waits for ever.
static KernelStep as_test(Builder *builder, const KernelStep *wait) {
    KernelStep test = *wait;
    test.instruction.spelling = builder_format(
        builder, "mbarrier.test_wait%s", wait->instruction.spelling + strlen("mbarrier.try_wait"));
    test.instruction.operand_count = MIN(wait->instruction.operand_count, 3);
    return test;
}

void put_with_real_addresses(Builder *builder, const KernelStep *step, const char *guard) {
    const PtxInstruction *instruction = &step->instruction;
    const char *addresses[MOST_ADDRESSES];
    u32 count = 0;
    for (u32 i = 0; i < instruction->operand_count; i++) {
        if (instruction->operands[i].kind != PTX_OPERAND_ADDRESS) continue;
        if (count == MOST_ADDRESSES) return refuse(builder, "uses %s", instruction->spelling);
        addresses[count] =
            put_real_address(builder, &instruction->operands[i], space_of_operand(step, i), count);
        count++;
    }
    put_instruction(builder, step, guard, NULL, addresses);
}

static void write_test(Builder *builder, const KernelStep *step) {
    const char *passed = text_of_operand(builder, step->instruction.operands);
    KernelStep test = starts_with(step->instruction.spelling, "mbarrier.try_wait")
                          ? as_test(builder, step)
                          : *step;
    put(builder, "mov.pred %s, 0;", passed);
    put_with_real_addresses(builder, &test, "fine");
    write_patience(builder, passed);
}

// One that is out of bounds goes to the start of shared memory.
static void write_alike(Builder *builder, const KernelStep *step) {
    const char *at = builder_format(builder, "a%u", step->first_alike);
    if (step->first_alike == step_number(builder, step)) {
        const PtxOperand *address = &step->instruction.operands[decoded_address(&step->decoded)];
        const char *real = put_real_address(builder, address, PTX_SHARED, 0);
        put(builder, "vote.sync.all.pred fine, fine, members; .reg .b32 %s;", at);
        put(builder, "selp.b32 %s, %s, shared_data, fine; mov.pred fine, 1;", at, real);
    }
    const char *spelling = step->instruction.spelling, *type = strrchr(spelling, '.');
    if (step->decoded.space != PTX_SHARED)
        spelling = builder_format(builder, "%.*s.shared%s", (int)(type - spelling), spelling, type);
    put_instruction(builder, step, NULL, spelling, &at);
}

void write_probed(Builder *builder, const KernelStep *step) {
    if (step->first_alike) return write_alike(builder, step);
    Opcode opcode = step->decoded.opcode;
    if (step->decoded.effects & EFFECT_ALIGNED) {
        write_gathering(builder, step, NULL);
        put(builder, "vote.sync.all.pred fine, fine, members;");
    }
    if (opcode == OPCODE_WMMA_LOAD) put_zero_results(builder, step);
    if (opcode == OPCODE_MBARRIER_TEST_WAIT || opcode == OPCODE_MBARRIER_TRY_WAIT)
        write_test(builder, step);
    else
        put_with_real_addresses(builder, step, "fine");
    put(builder, "mov.pred fine, 1;");
}
