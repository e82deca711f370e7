// Writes a function's machine code: the way in and out, branches, and the calls of handlers.
#include "engine/cpu/native/translator.h"
#include "engine/cpu/operations/control.h"

static const Gpr saved_registers[] = {WARP_REGISTER, FRAME_REGISTER, PREDICATES_REGISTER,
                                      ACTIVE_REGISTER, LANE_REGISTER};

// An odd number keeps the stack aligned for calls.
static u32 saved_count(LaneForm form) { return form == FORM_WHOLE ? 3 : COUNT_OF(saved_registers); }

static X86Operand active_lanes(void) { return X86_FIELD(WARP_REGISTER, Warp, lanes.active); }

CodeLabel translator_detour(Translator *translator, const Insn *insn) {
    if (!translator->detours.count || VEC_LAST(&translator->detours).insn != insn)
        VEC_PUSH(&translator->detours, (Detour){x86_new_label(&translator->out), insn});
    return VEC_LAST(&translator->detours).label;
}

static void write_masks(Assembler *out) {
#define EIGHT_BITS(n) 1U << n, 2U << n, 4U << n, 8U << n, 16U << n, 32U << n, 64U << n, 128U << n
    static const u32 lane_bits[] = {EIGHT_BITS(0), EIGHT_BITS(8), EIGHT_BITS(16), EIGHT_BITS(24)};
    x86_set_pointer(out, R11, lane_bits);
    x86_vector(out, V_BROADCAST, VECTOR_REGISTERS - 1, 0, active_lanes(), 0);
    for (u32 c = 0; c < SLOT_VECTORS; c++) {
        u32 mask = FIRST_IDLE_MASK + c;
        x86_vector(out, V_AND, mask, VECTOR_REGISTERS - 1, x86_memory(R11, c * VECTOR_BYTES), 0);
        x86_vector(out, V_EQUAL, mask, mask, x86_constant(out, 0), 0);
    }
}

void translator_need_masks(Translator *translator) {
    if (translator->form == FORM_MASKED && !translator->has_masks) write_masks(&translator->out);
    translator->has_masks = true;
}

static void write_holding(Assembler *out, LaneForm form, Gpr base, Operand operand) {
    for (u32 c = 0; c < (form == FORM_LONE ? 1 : SLOT_VECTORS); c++)
        x86_vector(out, form == FORM_LONE ? V_BROADCAST : V_LOAD, c, 0,
                   x86_memory(base, operand + c * VECTOR_BYTES), 0);
}

void translator_hold(Translator *translator, Operand operand) {
    write_holding(&translator->out, translator->form, FRAME_REGISTER, operand);
    translator->held = operand;
}

void translator_set_predicate(Translator *translator, Operand predicate) {
    Assembler *out = &translator->out;
    if (translator->form == FORM_WHOLE) {
        x86_scalar(out, X86_STORE, RAX, predicate_bits(predicate));
        return;
    }
    x86_scalar(out, X86_XOR, RAX, predicate_bits(predicate));
    x86_scalar(out, X86_AND, RAX, x86_register(ACTIVE_REGISTER));
    x86_scalar(out, X86_XOR_INTO, RAX, predicate_bits(predicate));
}

static void forget_vectors(Translator *translator) {
    translator->held = NOTHING_HELD;
    translator->has_masks = false;
}

static void write_enter(Assembler *out, LaneForm form) {
    for (u32 i = 0; i < saved_count(form); i++) x86_push(out, saved_registers[i]);
    x86_scalar(out, X86_LOAD | X86_WIDE, WARP_REGISTER, x86_register(RDI));
    x86_scalar(out, X86_LOAD | X86_WIDE, FRAME_REGISTER, X86_FIELD(RDI, Lanes, banks[BANK_FRAME]));
    x86_scalar(out, X86_LOAD | X86_WIDE, PREDICATES_REGISTER, X86_FIELD(RDI, Lanes, predicates));
    if (form != FORM_WHOLE) x86_scalar(out, X86_LOAD, ACTIVE_REGISTER, active_lanes());
    if (form == FORM_LONE) {
        x86_lowest_bit(out, LANE_REGISTER, x86_register(ACTIVE_REGISTER));
        x86_immediate(out, X86_SHL_NUMBER, x86_register(LANE_REGISTER), 2);
        x86_scalar(out, X86_ADD | X86_WIDE, FRAME_REGISTER, x86_register(LANE_REGISTER));
    }
}

// A NativeGate that sets up all that any instruction may expect.
void translate_gate(Assembler *out, LaneForm form) {
    out->narrow = form == FORM_LONE;
    write_enter(out, form);
    x86_scalar(out, X86_ADD | X86_WIDE, RDX, x86_register(FRAME_REGISTER));
    write_holding(out, form, RDX, 0);
    if (form == FORM_MASKED) write_masks(out);
    x86_jump_indirect(out, x86_register(RSI));
}

static void write_leave(Translator *translator) {
    Assembler *out = &translator->out;
    if (!out->narrow) x86_clear_upper_halves(out);
    for (u32 i = saved_count(translator->form); i-- > 0;) x86_pop(out, saved_registers[i]);
    x86_return(out);
}

void translator_call(Translator *translator, const Insn *insn, const void *function) {
    Assembler *out = &translator->out;
    x86_scalar(out, X86_LOAD | X86_WIDE, RDI, x86_register(WARP_REGISTER));
    x86_set_pointer(out, RSI, insn);
    if (!out->narrow) x86_clear_upper_halves(out);
    if (function) x86_set_pointer(out, RAX, function);
    x86_call(out, function ? x86_register(RAX) : X86_FIELD(RSI, Insn, run));
    forget_vectors(translator);
}

void translator_test_stop(Translator *translator) {
    x86_scalar(&translator->out, X86_CMP | X86_WIDE, RAX, X86_FIELD(WARP_REGISTER, Warp, stop));
    x86_jump(&translator->out, IF_NOT_BELOW, translator->leave);
}

// Whether its handler always goes on to the next instruction, with the same lanes.
static bool runs_straight(const Insn *insn) {
    return (op_has(insn->op, TRAIT_PURE) && !insn->decides) || op_is_access(insn->op);
}

static void translate_by_handler(Translator *translator, const Insn *insn) {
    Assembler *out = &translator->out;
    translator_call(translator, insn, NULL);
    if (op_has(insn->op, TRAIT_LEAVES) || insn->op == OP_CALL || insn->op == OP_BARRIER) {
        write_leave(translator);
        return;
    }
    translator_test_stop(translator);
    if (runs_straight(insn)) return;
    x86_set_pointer(out, RCX, insn + 1);
    x86_scalar(out, X86_CMP | X86_WIDE, RAX, x86_register(RCX));
    x86_jump(out, IF_UNEQUAL, translator->leave);
    if (translator->form == FORM_WHOLE)
        x86_immediate(out, X86_CMP_NUMBER, active_lanes(), -1);
    else
        x86_scalar(out, X86_CMP, ACTIVE_REGISTER, active_lanes());
    x86_jump(out, IF_UNEQUAL, translator->leave);
}

// Instruction i has label i.
static bool translate_branch(Translator *translator, const Insn *insn) {
    Assembler *out = &translator->out;
    if (!control_only_branches(insn)) return false;
    CodeLabel next = (CodeLabel)(insn + 1 - translator->code->insns);
    X86Operand taken = x86_register(RAX), fuel = X86_FIELD(WARP_REGISTER, Warp, lanes.fuel);
    if (insn->op != OP_BRANCH) {
        x86_scalar(out, X86_LOAD, RAX, predicate_bits(insn->arg[0]));
        if (insn->op == OP_BRANCH_UNLESS) x86_immediate(out, X86_XOR_NUMBER, taken, -1);
        bool whole = translator->form == FORM_WHOLE;
        x86_scalar(out, X86_AND, RAX, whole ? taken : x86_register(ACTIVE_REGISTER));
        x86_jump(out, IF_EQUAL, next);
        if (translator->form != FORM_LONE) {
            x86_scalar(out, X86_CMP, RAX, active_lanes());
            x86_jump(out, IF_UNEQUAL, translator_detour(translator, insn));
        }
    }
    if (insn->mode < next) {
        x86_immediate(out, X86_CMP_NUMBER, fuel, 1);
        x86_jump(out, IF_NOT_GREATER, translator_detour(translator, insn));
        x86_immediate(out, X86_ADD_NUMBER, fuel, -1);
    }
    x86_jump(out, ALWAYS, insn->mode);
    return true;
}

static bool translate_predicate(Translator *translator, const Insn *insn) {
    Assembler *out = &translator->out;
    Op op = insn->op;
    ScalarOp logic = op == OP_AND_PREDICATE   ? X86_AND
                     : op == OP_OR_PREDICATE  ? X86_OR
                     : op == OP_XOR_PREDICATE ? X86_XOR
                                              : 0;
    if (op == OP_PREDICATE_CONSTANT)
        x86_immediate(out, X86_SET_NUMBER, x86_register(RAX), (i32)insn->mode);
    else if (logic || op == OP_PREDICATE_MOVE || op == OP_PREDICATE_NOT)
        x86_scalar(out, X86_LOAD, RAX, predicate_bits(insn->arg[1]));
    else
        return false;
    if (logic) x86_scalar(out, logic, RAX, predicate_bits(insn->arg[2]));
    if (op == OP_PREDICATE_NOT) x86_immediate(out, X86_XOR_NUMBER, x86_register(RAX), -1);
    translator_set_predicate(translator, insn->arg[0]);
    return true;
}

enum { STARTS_ANEW = 1, MAY_MEET = 2 };

// For each instruction: whether lanes come there from elsewhere, and whether other lanes of the
// warp may be waiting there. They wait anywhere only when the warp has undefined values or is
// preempted, and then it is no fault to pass them by.
static u8 *find_meeting_places(const Code *code) {
    u8 *places = xalloc(code->insn_count + 1);
    for (u32 i = 0; i < code->insn_count; i++) {
        const Insn *insn = &code->insns[i];
        OpFamily family = op_info[insn->op].family;
        if (op_is_branch(insn->op)) {
            places[insn->mode] |= STARTS_ANEW | MAY_MEET;
            places[i + 1] |= MAY_MEET;
        } else if (family == FAMILY_SYNC || family == FAMILY_ASYNC || insn->op == OP_CALL) {
            places[i] |= MAY_MEET;
        }
        if (insn->op == OP_BARRIER || insn->op == OP_CALL || insn->op == OP_ENTER)
            places[i + 1] |= STARTS_ANEW;
    }
    places[code->invariant_count] |= STARTS_ANEW;
    return places;
}

Landing *translate(const Code *code, LaneForm form, const FastAccesses *fast,
                   MachineCode *machine) {
    Landing *landings = xalloc(code->insn_count * sizeof(Landing));
    Translator translator = {
        .out.narrow = form == FORM_LONE, .code = code, .form = form, .fast = fast};
    Assembler *out = &translator.out;
    u8 *places = find_meeting_places(code);
    for (u32 i = 0; i <= code->insn_count; i++) translator.leave = x86_new_label(out);
    forget_vectors(&translator);
    for (u32 i = 0; i < code->insn_count; i++) {
        const Insn *insn = &code->insns[i];
        x86_place(out, i);
        if (places[i] & STARTS_ANEW) forget_vectors(&translator);
        if (places[i] & MAY_MEET && form != FORM_WHOLE) {
            x86_set_pointer(out, RAX, insn);
            translator_test_stop(&translator);
        }
        landings[i] = (Landing){(u32)out->bytes.count, translator.held, 0};
        if (!translate_lone_sum(&translator, insn) && !translate_arithmetic(&translator, insn) &&
            !translate_predicate(&translator, insn) && !translate_branch(&translator, insn) &&
            !translate_access(&translator, insn) && !translate_shared_load(&translator, insn))
            translate_by_handler(&translator, insn);
    }
    x86_place(out, translator.leave);
    write_leave(&translator);
    VEC_EACH (detour, &translator.detours) {
        x86_place(out, detour->label);
        translator_call(&translator, detour->insn, NULL);
        x86_jump(out, ALWAYS, translator.leave);
    }
    for (u32 i = 0; i < code->insn_count; i++) {
        if (!(places[i] & STARTS_ANEW)) continue;
        landings[i].gate = (u32)out->bytes.count;
        write_enter(out, form);
        x86_jump(out, ALWAYS, x86_label_at(out, landings[i].offset));
    }
    free(places);
    VEC_FREE(&translator.detours);
    if (!x86_finish(out, machine)) out_of_memory();
    return landings;
}
