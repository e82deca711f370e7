// A function on its way to machine code. Private to this folder.
#pragma once
#include "engine/cpu/native/native.h"
#include "engine/cpu/native/x86.h"
#include "engine/cpu/state.h"

// What the scalar registers hold throughout. Calls leave these alone.
#define WARP_REGISTER RBX
#define FRAME_REGISTER RBP // in FORM_LONE, it points at the lane's word of the first slot
#define PREDICATES_REGISTER R12
#define ACTIVE_REGISTER R13 // not in FORM_WHOLE
#define LANE_REGISTER R14   // in FORM_LONE: the offset of the lane's word in a slot

// A slot is four vectors. Those of the latest result stay in the registers from 0. In FORM_MASKED,
// the last four registers have all bits set in the lanes that are not active.
enum { SLOT_VECTORS = SLOT_BYTES / VECTOR_BYTES, FIRST_IDLE_MASK = 12 };

#define NOTHING_HELD UINT32_MAX

// Code that is seldom run, and lies after all the rest: it gives an instruction to its handler.
typedef struct Detour {
    CodeLabel label;
    const Insn *insn;
} Detour;

typedef struct Translator {
    Assembler out;
    const Code *code;
    LaneForm form;
    const FastAccesses *fast;
    CodeLabel leave; // returns the instruction in RAX
    VEC(Detour) detours;
    // What the vector registers hold at the end of the code so far.
    Operand held;
    bool has_masks;
} Translator;

// Where an instruction's machine code starts, and what it expects to be held.
typedef struct Landing {
    u32 offset;
    Operand held;
    u32 gate; // where lanes often come in, a NativeGate of its own starts here; else 0
} Landing;

// Returns one for each instruction, which the caller frees.
Landing *translate(const Code *code, LaneForm form, const FastAccesses *fast, MachineCode *machine);
void translate_gate(Assembler *out, LaneForm form);

// Calls a function with the warp and the instruction; without one, the instruction's handler.
void translator_call(Translator *translator, const Insn *insn, const void *function);
void translator_test_stop(Translator *translator); // leaves unless RAX lies before Warp.stop
void translator_hold(Translator *translator, Operand operand);

// Where to jump, before the instruction has changed anything, to have its handler run it.
CodeLabel translator_detour(Translator *translator, const Insn *insn);
void translator_need_masks(Translator *translator); // does nothing unless in FORM_MASKED
// Gives the active lanes of a predicate the bits of EAX.
void translator_set_predicate(Translator *translator, Operand predicate);

static inline u32 translator_chunks(const Translator *translator) {
    return translator->form == FORM_LONE ? 1 : SLOT_VECTORS;
}

static inline X86Operand frame_chunk(Operand operand, u32 chunk) {
    return x86_memory(FRAME_REGISTER, operand_slot(operand) * SLOT_BYTES + chunk * VECTOR_BYTES);
}

// What an operand adds to: see Lanes.banks.
static inline X86Operand bank_pointer(Operand operand) {
    return x86_memory(WARP_REGISTER,
                      offsetof(Lanes, banks) + operand_bank(operand) * sizeof(uintptr_t));
}

static inline X86Operand predicate_bits(Operand predicate) {
    return x86_memory(PREDICATES_REGISTER, operand_slot(predicate) * sizeof(u32));
}

// These return false, with no code written, for an instruction that they leave to its handler.
bool translate_arithmetic(Translator *translator, const Insn *insn);
bool translate_access(Translator *translator, const Insn *insn);
bool translate_shared_load(Translator *translator, const Insn *insn);
bool translate_lone_sum(Translator *translator, const Insn *insn);
