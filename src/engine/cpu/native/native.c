#include "engine/cpu/native/native.h"

#include "engine/cpu/native/translator.h"

struct Native {
    const Code *code;
    MachineCode forms[FORM_COUNT];
    NativeEntry entries[][FORM_COUNT]; // by instruction
};

NativeGate *native_gates[FORM_COUNT];
static AdjacentChoice *adjacent_choice; // NULL unless functions are translated
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void native_set_up(AdjacentChoice *choose_adjacent) {
    Assembler out = {0};
    MachineCode gates;
    size_t starts[FORM_COUNT];
    for (LaneForm form = 0; form < FORM_COUNT; form++) {
        starts[form] = out.bytes.count;
        translate_gate(&out, form);
    }
    if (!x86_finish(&out, &gates)) return;
    for (LaneForm form = 0; form < FORM_COUNT; form++)
        native_gates[form] = (NativeGate *)(void *)(gates.start + starts[form]);
    adjacent_choice = choose_adjacent;
}

Native *native_new(const Code *code) {
    if (!adjacent_choice) return NULL;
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
        Landing *landings = translate(native->code, form, adjacent_choice, machine);
        for (u32 i = 0; i < native->code->insn_count; i++) {
            NativeEntry *entry = &native->entries[i][form];
            entry->held = landings[i].held == NOTHING_HELD ? 0 : landings[i].held;
            __atomic_store_n(&entry->start, machine->start + landings[i].offset, __ATOMIC_RELEASE);
        }
        free(landings);
    }
    pthread_mutex_unlock(&lock);
}
