// Runs lowered code as machine code, on x86-64 with AVX2.
//
// A function is translated when it is first run, apart for each LaneForm. The translation computes
// the common arithmetic and takes the branches that all lanes agree on. For everything else it
// calls the instruction's handler, so it judges nothing itself. Every result goes to its slot at
// once, so the handlers can take over at any instruction, and the translation can be entered at
// any.
#pragma once
#include "code/ir/code.h"
#include "engine/cpu/lanes.h"
#include "engine/cpu/native/x86.h"

typedef enum LaneForm {
    FORM_WHOLE,  // all 32 lanes are active
    FORM_MASKED, // some are
    FORM_LONE,   // one is
    FORM_COUNT
} LaneForm;

typedef struct NativeEntry {
    u32 offset; // of an instruction's machine code
    u32 held;   // the frame's operand that this expects in registers; any other if it expects none
} NativeEntry;

// Runs from `start` for as long as it can, and returns as a handler does.
typedef const Insn *NativeGate(Lanes *lanes, const u8 *start, u64 held);

typedef struct Translation {
    NativeGate *gate;
    MachineCode machine;
    NativeEntry entries[]; // by instruction
} Translation;

// A function's translations. Any thread may use them.
typedef struct Native {
    const Code *code;
    Translation *forms[FORM_COUNT];
} Native;

// Whether functions are to be translated from now on.
void native_set_up(bool wanted);
Native *native_new(const Code *code); // NULL if they are not
void native_free(Native *native);

const Translation *native_translate(Native *native, LaneForm form);

ALWAYS_INLINE const Insn *native_run_as(Native *native, LaneForm form, Lanes *lanes,
                                        const Insn *pc) {
    const Translation *translation = __atomic_load_n(&native->forms[form], __ATOMIC_ACQUIRE);
    if (UNLIKELY(!translation)) translation = native_translate(native, form);
    NativeEntry entry = translation->entries[pc - native->code->insns];
    return translation->gate(lanes, translation->machine.start + entry.offset, entry.held);
}

// Takes a handler's place. The lanes are a warp's, with no undefined values, and `reach` is 0.
ALWAYS_INLINE const Insn *native_run(Native *native, Lanes *lanes, const Insn *pc) {
    u32 active = lanes->active;
    if (LIKELY(active == ALL_LANES)) return native_run_as(native, FORM_WHOLE, lanes, pc);
    if (active & (active - 1)) return native_run_as(native, FORM_MASKED, lanes, pc);
    return native_run_as(native, FORM_LONE, lanes, pc);
}
