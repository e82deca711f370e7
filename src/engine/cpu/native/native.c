#include "engine/cpu/native/native.h"

#include "engine/cpu/native/translator.h"

struct Native {
    const Code *code;
    MachineCode forms[FORM_COUNT];
    NativeEntry entries[][FORM_COUNT]; // by instruction
};

static NativeGate *gates[FORM_COUNT];
static const FastAccesses *fast_accesses; // NULL unless functions are translated
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void native_set_up(const FastAccesses *fast) {
    Assembler out = {0};
    MachineCode machine;
    size_t starts[FORM_COUNT];
    for (LaneForm form = 0; form < FORM_COUNT; form++) {
        starts[form] = out.bytes.count;
        translate_gate(&out, form);
    }
    if (!x86_finish(&out, &machine)) return;
    for (LaneForm form = 0; form < FORM_COUNT; form++)
        gates[form] = (NativeGate *)(void *)(machine.start + starts[form]);
    fast_accesses = fast;
}

Native *native_new(const Code *code) {
    if (!fast_accesses) return NULL;
    Native *native = xalloc(sizeof *native + code->insn_count * sizeof *native->entries);
    native->code = code;
    for (u32 i = 0; i < code->insn_count; i++)
        ((Insn *)code->insns)[i].entries = native->entries[i];
    return native;
}

void native_free(Native *native) {
    for (LaneForm form = 0; native && form < FORM_COUNT; form++)
        if (native->forms[form].start) x86_release(&native->forms[form]);
    free(native);
}

void native_translate(Native *native, LaneForm form) {
    MachineCode *machine = &native->forms[form];
    pthread_mutex_lock(&lock);
    if (!machine->start) {
        Landing *landings = translate(native->code, form, fast_accesses, machine);
        for (u32 i = 0; i < native->code->insn_count; i++) {
            NativeEntry *entry = &native->entries[i][form];
            entry->held = landings[i].held == NOTHING_HELD ? 0 : landings[i].held;
            entry->start = machine->start + landings[i].offset;
            NativeGate *own = (NativeGate *)(void *)(machine->start + landings[i].gate);
            __atomic_store_n(&entry->gate, landings[i].gate ? own : gates[form], __ATOMIC_RELEASE);
        }
        free(landings);
    }
    pthread_mutex_unlock(&lock);
}
