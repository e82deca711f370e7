// Runs lowered code as machine code, on x86-64 with AVX2.
//
// A function is translated when it is first run, apart for each LaneForm. The translation computes
// the common arithmetic, takes the branches that all lanes agree on, and makes the simplest loads.
// For everything else it calls the instruction's handler, so it reports nothing itself. Every
// result goes to its slot at once, so the handlers can take over at any instruction, and the
// translation can be entered at any.
#pragma once
#include "code/ir/code.h"
#include "engine/cpu/lanes.h"

typedef enum LaneForm {
    FORM_WHOLE,  // all 32 lanes are active
    FORM_MASKED, // some are
    FORM_LONE,   // one is
    FORM_COUNT
} LaneForm;

// Runs from `start` for as long as it can, and returns as a handler does.
typedef const Insn *NativeGate(Lanes *lanes, const u8 *start, u64 held);

// Insn.entries has one for each form.
typedef struct NativeEntry {
    NativeGate *gate; // NULL until there is machine code
    const u8 *start;  // of the instruction's
    u64 held;         // the frame's operand that this expects in registers, if it expects one
} NativeEntry;

// The rest of a fast handler, once all lanes are known to have adjacent elements from offset `at`
// of the site's cached range.
struct Warp;
struct CachedSite;
typedef const Insn *AdjacentAccess(struct Warp *warp, const Insn *insn, struct CachedSite *state,
                                   u32 at);

// Which instructions have the fast handlers that machine code can stand in for.
typedef struct FastAccesses {
    AdjacentAccess *(*adjacent)(const Insn *insn); // NULL for any other
    bool (*loads_shared)(const Insn *insn);
} FastAccesses;

// Functions are translated after this, unless the system forbids a process to run its own code.
void native_set_up(const FastAccesses *fast);

// A function's translations. Any thread may use them.
typedef struct Native Native;
Native *native_new(const Code *code); // sets Insn.entries; NULL if functions are not translated
void native_free(Native *native);
void native_translate(Native *native, LaneForm form);

ALWAYS_INLINE const Insn *native_run_as(Native *const *native, LaneForm form, Lanes *lanes,
                                        const Insn *pc) {
    const NativeEntry *entry = &pc->entries[form];
    if (UNLIKELY(!__atomic_load_n(&entry->gate, __ATOMIC_ACQUIRE))) native_translate(*native, form);
    return entry->gate(lanes, entry->start, entry->held);
}

// Takes a handler's place. The lanes are a warp's, with no undefined values, and `reach` is 0.
ALWAYS_INLINE const Insn *native_run(Native *const *native, Lanes *lanes, const Insn *pc) {
    u32 active = lanes->active;
    if (LIKELY(active == ALL_LANES)) return native_run_as(native, FORM_WHOLE, lanes, pc);
    if (active & (active - 1)) return native_run_as(native, FORM_MASKED, lanes, pc);
    return native_run_as(native, FORM_LONE, lanes, pc);
}
