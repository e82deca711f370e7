// Fuzz target: parses the input as PTX, loads it, and takes each kernel through the CPU engine's
// lowering and the GPU engine's instrumenter. What the parser accepts must refer only to registers
// and instructions that exist, and what is lowered only to slots and operations that do.
#include "base/settings.h"
#include "code/ir/code.h"
#include "engine/gpu/instrument/instrument.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds) {
    if (!holds) abort();
}

static void check_variable(const PtxVariable *variable) {
    require(variable->name[0] && variable->alignment && variable->initial_size <= variable->size);
    for (u32 i = 0; i < variable->relocation_count; i++) {
        const PtxRelocation *relocation = &variable->relocations[i];
        require(relocation->offset + relocation->size <= variable->initial_size);
    }
}

static void check_operands(const PtxBody *body, const PtxOperand *operands, u32 count) {
    for (u32 i = 0; i < count; i++) {
        const PtxOperand *operand = &operands[i];
        if (operand->kind == PTX_OPERAND_REG) require(operand->index < body->register_count);
        if (operand->kind == PTX_OPERAND_LABEL) require(operand->index <= body->instruction_count);
        if (operand->kind == PTX_OPERAND_VARIABLE) check_variable(operand->variable);
        if (operand->kind == PTX_OPERAND_ADDRESS) require(operand->count > 0);
        if (operand->count) check_operands(body, operand->items, operand->count);
    }
}

static void check_body(const PtxBody *body) {
    for (u32 i = 0; i < body->instruction_count; i++) {
        const PtxInstruction *instruction = &body->instructions[i];
        require(strstr(instruction->spelling, instruction->opcode) == instruction->spelling);
        require(instruction->place && instruction->place->function);
        check_operands(body, instruction->operands, instruction->operand_count);
        check_operands(body, instruction->guard, instruction->guard != NULL);
    }
}

static bool is_in_bank(const Code *code, Operand operand) {
    u32 slot = operand_slot(operand);
    switch (operand_bank(operand)) {
    case BANK_FRAME: return slot < code->register_slots;
    case BANK_CONSTANT: return true;
    case BANK_LAUNCH: return slot < LAUNCH_PARAMS + LAUNCH_PARAM_WORDS;
    case BANK_BLOCK: return slot < BLOCK_SLOTS;
    case BANK_WARP: return slot < WARP_SLOTS;
    default: return false;
    }
}

static void check_code(const Code *code) {
    require(code->insn_count && op_has(code->insns[code->insn_count - 1].op, TRAIT_LEAVES));
    for (const Insn *insn = code->insns; insn < code->insns + code->insn_count; insn++) {
        const Site *site = insn->detail;
        require(insn->op < OP_COUNT && insn->place);
        if (op_is_branch(insn->op)) require(insn->mode < code->insn_count);
        if (op_is_access(insn->op))
            require(count_bits(site->size) == 1 && site->size <= 4 * MOST_ACCESS_WORDS);
        for (u32 i = 0; i < insn->result_count + insn->source_count; i++) {
            require(is_in_bank(code, insn->arg[i]));
            require(i >= insn->result_count || operand_bank(insn->arg[i]) == BANK_FRAME);
        }
    }
}

static Handler no_handler(Insn *insn) {
    (void)insn;
    return NULL;
}

static void lower_kernel(Kernel *kernel) {
    Program *program = program_new(kernel, no_handler);
    for (u32 i = 0; i < kernel->reachable_count; i++)
        check_code(program_code(program, kernel->reachable[i]));
    program_free(program);
}

static void instrument_kernel(const Kernel *kernel) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    InstrumentedKernel instrumented;
    Error error = {0};
    bool written = instrument_write_kernel(
        out, kernel, "k", (InstrumentOptions){settings()->checks, .max_threads = 1024},
        &instrumented, &error);
    fclose(out);
    require(written ? size : !size && error.text[0]);
    free(text);
}

static void check_kernels(const u8 *data, size_t size) {
    Error error;
    u32 count = 0;
    Module *module = module_load(0, &(PtxText){(const char *)data, size, false}, 1, &error);
    if (!module) return;
    const PtxFunction *const *functions = module_kernels(module, &count);
    for (u32 i = 0; i < count; i++) {
        Kernel *kernel = module_kernel(module, functions[i]->name, &error);
        if (!kernel) continue;
        lower_kernel(kernel);
        instrument_kernel(kernel);
    }
    module_unload(module);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size) {
    Error error = {0};
    PtxModule *module = ptx_parse((const char *)data, size, &error);
    require(module || error.text[0]);
    for (u32 i = 0; module && i < module->variable_count; i++) check_variable(module->variables[i]);
    for (u32 i = 0; module && i < module->function_count; i++) {
        error.text[0] = 0;
        const PtxBody *body = ptx_body(module->functions[i], &error);
        require(body || error.text[0]);
        if (body) check_body(body);
    }
    if (module) check_kernels(data, size);
    ptx_free(module);
    return 0;
}
