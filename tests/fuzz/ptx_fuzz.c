// Fuzz target: parses the input as PTX, then walks every body as the lowering would. What the
// parser accepts must refer only to registers and instructions that exist.
#include "code/ptx/ptx.h"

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
    ptx_free(module);
    return 0;
}
