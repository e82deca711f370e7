// Branches, calls and the ends of functions. Arguments and results travel as lists of words.
#include "code/ir/builder.h"
#include "code/ir/print_call.h"
#include "code/ir/sync.h"
#include "memory/memory.h"

#include <string.h>

static void lower_bra(Lower *lower) {
    const PtxOperand *label = lower_operand(lower, 0);
    if (label->kind != PTX_OPERAND_LABEL) lower_refuse(lower);
    lower_emit(lower, OP_BRANCH, 0, 0, NULL)->mode = label->index;
}

static void lower_brx(Lower *lower) {
    const PtxOperand *labels = lower_operand(lower, 1);
    Operand index = lower_word(lower, 0);
    if (labels->kind != PTX_OPERAND_LIST) lower_refuse(lower);
    for (u32 i = 0; i < labels->count && !lower->refusal; i++) {
        Operand chosen = lower_temporary_predicate(lower);
        if (labels->items[i].kind != PTX_OPERAND_LABEL) lower_refuse(lower);
        EMIT(lower, OP_EQUAL_32, 1, chosen, index, lower_constant(lower, i));
        EMIT(lower, OP_BRANCH_IF, 0, chosen)->mode = labels->items[i].index;
    }
    lower_emit(lower, OP_TRAP, 0, 0, NULL);
}

static void add_value(Lower *lower, Operands *words, const PtxOperand *operand, PtxType type,
                      bool assigned) {
    Value value =
        assigned ? lower_target(lower, operand, type) : lower_source(lower, operand, type);
    VEC_PUSH(words, value.lo);
    if (ptx_type_bits(type) == 64) VEC_PUSH(words, value.hi);
}

static void add_register(Lower *lower, Operands *words, const PtxOperand *operand, bool assigned) {
    add_value(lower, words, operand, lower_register_bits(lower, operand) == 64 ? PTX_B64 : PTX_B32,
              assigned);
}

// A word that was never stored is padding.
static void add_variable(Lower *lower, Operands *words, const PtxVariable *variable,
                         bool assigned) {
    if (variable->space == PTX_REG) {
        PtxOperand operand = {.kind = PTX_OPERAND_REG, .index = variable->reg};
        add_register(lower, words, &operand, assigned);
        return;
    }
    const Home *home = frame_home(lower, variable);
    if (!home || !home->given || (home->in_memory && !assigned)) {
        lower_refuse_because(lower, "the parameter", variable->name);
        return;
    }
    for (u32 i = 0; i < (variable->size + 3) / 4; i++) {
        home->given[i] |= assigned;
        VEC_PUSH(words, home->given[i] ? operand_at(BANK_FRAME, home->first + i)
                                       : lower_constant(lower, 0));
    }
}

// A literal has the type of its parameter in `callee`, which may be NULL.
static void add_list(Lower *lower, Operands *words, const PtxOperand *list,
                     const PtxFunction *callee, bool assigned) {
    for (u32 i = 0; i < list->count; i++) {
        if (list->items[i].kind == PTX_OPERAND_VARIABLE)
            add_variable(lower, words, list->items[i].variable, assigned);
        else if (list->items[i].kind != PTX_OPERAND_REG && callee && i < callee->param_count)
            add_value(lower, words, &list->items[i], callee->params[i]->type, false);
        else
            add_register(lower, words, &list->items[i], assigned);
    }
}

static Insn *emit_words(Lower *lower, Op op, size_t result_count, Operands *words) {
    if (words->count > UINT16_MAX) {
        lower_refuse_because(lower, "the size of the parameters in", lower->function->name);
        words->count = result_count = 0;
    }
    Insn *insn =
        lower_emit(lower, op, (u32)result_count, (u32)(words->count - result_count), words->items);
    VEC_FREE(words);
    return insn;
}

// A function that the engine provides, with its numbers of result and argument words.
typedef struct Provided {
    const char *name;
    Builtin builtin;
    u32 results, sources;
} Provided;

static const Provided *find_provided(const PtxFunction *callee) {
    static const Provided all[] = {
        {"vprintf", BUILTIN_PRINTF, 1, 4},
        {"__assertfail", BUILTIN_ASSERT, 0, 9},
        {"malloc", BUILTIN_MALLOC, 2, 2},
        {"free", BUILTIN_FREE, 0, 2},
        {"__cudaCDP2GetParameterBufferV2", NESTED_PREPARE, 2, 9},
        {"__cudaCDP2LaunchDeviceV2", NESTED_LAUNCH, 1, 4},
        {"__cudaCDP2StreamCreateWithFlags", NESTED_CREATE, 1, 3},
        {"__cudaCDP2EventCreateWithFlags", NESTED_CREATE, 1, 3},
        {"__cudaCDP2StreamDestroy", NESTED_DESTROY, 1, 2},
        {"__cudaCDP2EventDestroy", NESTED_DESTROY, 1, 2},
        {"__cudaCDP2EventRecord", NESTED_RECORD, 1, 4},
        {"__cudaCDP2StreamWaitEvent", NESTED_WAIT, 1, 5},
        {"__cudaCDP2MemcpyAsync", NESTED_COPY, 1, 9},
        {"__cudaCDP2MemsetAsync", NESTED_FILL, 1, 7},
        {"__cudaCDP2Malloc", NESTED_MALLOC, 1, 4},
        {"__cudaCDP2Free", NESTED_FREE, 1, 2},
        {"__cudaCDP2GetLastError", NESTED_GET_ERROR, 1, 0},
        {"__cudaCDP2PeekAtLastError", NESTED_PEEK_ERROR, 1, 0},
        {"__cudaCDP2GetDevice", NESTED_GET_DEVICE, 1, 2},
    };
    // The device runtime has bodies, which end in system calls; a program may define its own
    // malloc.
    for (const Provided *one = all; one < all + COUNT_OF(all); one++)
        if (!strcmp(one->name, callee->name))
            return !callee->has_body || one->builtin >= NESTED_PREPARE ? one : NULL;
    return NULL;
}

static void emit_builtin(Lower *lower, const PtxFunction *callee, size_t results, Operands *words) {
    const Provided *provided = find_provided(callee);
    if (!provided || results != provided->results || words->count - results != provided->sources)
        lower_refuse_because(lower, "the device function", callee->name);
    Site *site = lower_site(lower, PTX_GENERIC, 1);
    Insn *insn = emit_words(lower, OP_BUILTIN, results, words);
    insn->mode = provided ? provided->builtin : 0;
    insn->detail = site;
    site->frees = insn->mode == BUILTIN_FREE || insn->mode == NESTED_FREE;
    const PtxOperand *passed = lower_operand(lower, lower->instruction->operand_count - 1U);
    if (insn->mode == BUILTIN_PRINTF) insn->detail = print_site_of(lower, site, passed);
}

static bool sets_condition(const PtxFunction *callee, size_t results, const Operands *words) {
    return !strcmp(callee->name, "cudaGraphSetConditional") && !results && words->count == 3;
}

// The handle is the address of its value, as device/conditional.h says, unless a GPU has made it.
static void store_condition(Lower *lower, const Operand *arguments) {
    Operand store[] = {arguments[0], arguments[1], arguments[2]};
    if (!memory_holds_bytes()) {
        store[0] = lower_temporary(lower);
        store[1] = lower_temporary(lower);
        Insn *find = lower_emit(lower, OP_BUILTIN, 2, 2,
                                (Operand[]){store[0], store[1], arguments[0], arguments[1]});
        find->mode = BUILTIN_CONDITION;
        find->detail = lower_site(lower, PTX_GENERIC, 1);
    }
    lower_emit(lower, OP_STORE, 0, 3, store)->detail = lower_site(lower, PTX_GLOBAL, 4);
}

// call (results), callee, (arguments), prototype; all but the callee are optional.
static void lower_call(Lower *lower) {
    Operands words = {0};
    u32 at = 0;
    if (lower_operand(lower, 0)->kind == PTX_OPERAND_LIST)
        add_list(lower, &words, lower_operand(lower, at++), NULL, true);
    size_t results = words.count;
    const PtxOperand *callee = lower_operand(lower, at++);
    if (at < lower->instruction->operand_count &&
        lower_operand(lower, at)->kind == PTX_OPERAND_LIST)
        add_list(lower, &words, lower_operand(lower, at),
                 callee->kind == PTX_OPERAND_FUNCTION ? callee->function : NULL, false);
    if (callee->kind != PTX_OPERAND_FUNCTION) {
        Value address = lower_source(lower, callee, PTX_U64);
        VEC_PUSH(&words, address.lo);
        VEC_PUSH(&words, address.hi);
        emit_words(lower, OP_CALL, results, &words);
        return;
    }
    const PtxFunction *function =
        module_resolve_function(lower->program->kernel->module, callee->function);
    if (sets_condition(function, results, &words)) {
        store_condition(lower, words.items);
        VEC_FREE(&words);
        return;
    }
    if (!function->has_body || find_provided(function)) {
        emit_builtin(lower, function, results, &words);
        return;
    }
    emit_words(lower, OP_CALL, results, &words)->detail = function;
    math_mark_call(lower, function);
}

static void copy_to_memory(Lower *lower, const Home *home) {
    Value address = frame_address(lower, 0, home->offset);
    for (u32 i = 0; i < (home->variable->size + 3) / 4; i++) {
        Site *site = lower_site(lower, PTX_LOCAL, 4);
        site->offset = (i64)i * 4;
        EMIT(lower, OP_STORE, 0, address.lo, address.hi, operand_at(BANK_FRAME, home->first + i))
            ->detail = site;
    }
}

void lower_entry(Lower *lower) {
    const PtxFunction *function = lower->function;
    if (function->is_kernel) return;
    Operands words = {0};
    for (u32 i = 0; i < function->param_count; i++)
        add_variable(lower, &words, function->params[i], true);
    emit_words(lower, OP_ENTER, words.count, &words);
    if (lower->refusal) lower_emit(lower, OP_UNSUPPORTED, 0, 0, NULL)->detail = lower->refusal;
    for (u32 i = 0; i < function->param_count; i++) {
        const Home *home = frame_home(lower, function->params[i]);
        if (home && home->in_memory && home->given) copy_to_memory(lower, home);
    }
    // A result may be stored after a `ret` in the order of the text.
    for (u32 i = 0; i < function->result_count; i++) {
        const Home *home = frame_home(lower, function->results[i]);
        for (u32 j = 0; home && home->given && j < (home->variable->size + 3) / 4; j++) {
            EMIT(lower, OP_MOVE, 1, operand_at(BANK_FRAME, home->first + j),
                 lower_constant(lower, 0));
            home->given[j] = true;
        }
    }
}

void lower_return(Lower *lower) {
    Operands words = {0};
    for (u32 i = 0; i < lower->function->result_count; i++)
        add_variable(lower, &words, lower->function->results[i], false);
    emit_words(lower, lower->function->is_kernel ? OP_EXIT : OP_RETURN, 0, &words);
}

static void lower_alloca(Lower *lower) {
    enum { DEFAULT_ALIGNMENT = 8 };
    if (lower_type(lower, 0) != PTX_U64) lower_refuse(lower);
    bool is_aligned = lower->instruction->operand_count > 2;
    Value size = lower_source(lower, lower_operand(lower, 1), PTX_U64);
    Value address = lower_target(lower, lower_operand(lower, 0), PTX_U64);
    EMIT(lower, OP_ALLOCA, 2, address.lo, address.hi, size.lo, size.hi)->mode =
        MAX(is_aligned ? (u32)lower_operand(lower, 2)->value : 0, DEFAULT_ALIGNMENT);
}

static void lower_stacksave(Lower *lower) {
    PtxType type = lower_type(lower, 0);
    Value mark = lower_target(lower, lower_operand(lower, 0), type);
    EMIT(lower, OP_STACK_SAVE, 1, mark.lo);
    if (type == PTX_U64) EMIT(lower, OP_MOVE, 1, mark.hi, lower_constant(lower, 0));
}

Lowering *const control_lowerings[OPCODE_COUNT] = {
    [OPCODE_ALLOCA] = lower_alloca, [OPCODE_STACKSAVE] = lower_stacksave,
    [OPCODE_BRA] = lower_bra,       [OPCODE_BRX_IDX] = lower_brx,
    [OPCODE_CALL] = lower_call,     [OPCODE_RET] = lower_return,
};
