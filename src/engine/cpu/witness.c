#include "engine/cpu/witness.h"

#include "check/numeric/result.h"
#include "check/values.h"

#include <string.h>

enum { MOST_CALLS = 8 };

// One thread's view of one of its calls.
typedef struct Activation {
    const Warp *warp;
    const CallContext *context;
    u32 lane, instruction;
} Activation;

// False if it has no value.
static bool read_word(const Activation *call, Operand operand, u32 *word) {
    const WarpStack *stack = &call->warp->stack;
    u32 lane = call->lane, slot = call->context->base + operand_slot(operand);
    switch (operand_bank(operand)) {
    case BANK_FRAME:
        *word = operand_is_predicate(operand) ? stack->predicates[slot] >> lane & 1
                                              : stack->slots[slot][lane];
        return !(stack->undefined[slot] >> lane & 1) ||
               origin_kind(stack->origins[slot][lane]) == ORIGIN_NOT_FINITE;
    case BANK_CONSTANT:
        *word = call->context->code->constants[operand_slot(operand) * WARP_SIZE + lane];
        return true;
    default: *word = lanes_source(&call->warp->lanes, operand)[lane]; return true;
    }
}

static void read_local(const Activation *call, u64 offset, VariableBytes *to) {
    const WarpStack *stack = &call->warp->stack;
    const Code *code = call->context->code;
    for (u64 i = 0, at = offset; i < SHOWN_VARIABLE_BYTES && at / 4 < code->local_slots;
         i++, at++) {
        u32 slot = call->context->base + code->register_slots + (u32)at / 4, shift = at % 4 * 8;
        bool spoiled =
            stack->spoiled[slot] >> call->lane & 1 && (u8)(stack->bits[slot][call->lane] >> shift);
        to->bytes[i] = (u8)(stack->slots[slot][call->lane] >> shift);
        to->known[i] = !(stack->predicates[slot] >> call->lane & 1) && !spoiled;
    }
}

static VariableBytes read_variable(const Activation *call, const KeptVariable *variable) {
    const Launch *launch = call->warp->run->launch;
    VariableBytes found = {0};
    u64 offset = variable->local.offset;
    for (u32 i = 0, word; i < variable->word_count; i++) {
        memset(found.known + 4 * i, read_word(call, variable->words[i], &word), sizeof word);
        memcpy(found.bytes + 4 * i, &word, sizeof word);
    }
    if (variable->in_params && offset < launch->kernel->param_bytes) {
        u64 size = MIN(launch->kernel->param_bytes - offset, SHOWN_VARIABLE_BYTES);
        memcpy(found.bytes, launch->params + offset, size);
        memset(found.known, true, size);
    } else if (!variable->in_params && !variable->word_count) {
        read_local(call, offset, &found);
    }
    return found;
}

// Adds the variables of the innermost function that is written in the place's file, inlined or not.
static void add_frame(NamedValues *values, const Activation *call, const Place *place, u32 number) {
    const Code *code = call->context->code;
    u32 at = call->instruction, chosen = code->frame_count;
    for (u32 i = 0; i < code->frame_count; i++)
        if (code->frames[i].begin <= at && at < code->frames[i].end &&
            code->frames[i].file == place->file)
            chosen = i;
    for (u32 i = 0; i < code->variable_count; i++) {
        const DebugLocal *local = &code->variables[i].local;
        if (local->frame != chosen || at < local->begin || at >= local->end) continue;
        VariableBytes bytes = read_variable(call, &code->variables[i]);
        values_add(values, (NamedValue){VALUE_VARIABLE, local->name, .number = number}, local->type,
                   &bytes);
    }
}

static const PtxInstruction *instruction_of(const Activation *call) {
    const PtxBody *body = ptx_body(call->context->code->function, &(Error){0});
    return call->instruction < body->instruction_count ? &body->instructions[call->instruction]
                                                       : NULL;
}

Testimony warp_testify(const Witness *witness, u32 lane) {
    Activation call = {witness->warp, witness->frame, lane, witness->instruction};
    const PtxInstruction *instruction = instruction_of(&call);
    Testimony testimony = {
        .ptx_line = instruction && !instruction->place->file ? instruction->ptx_line : 0};
    for (u32 calls = 0, frame = 0; instruction && calls < MOST_CALLS; calls++) {
        for (const Place *place = instruction->place; place; place = place->caller)
            add_frame(&testimony.variables, &call, place, frame++);
        if (!call.context->parent) break;
        call.instruction = call.context->call->ptx_index;
        call.context = call.context->parent;
        instruction = instruction_of(&call);
    }
    return testimony;
}
