#include "engine/cpu/native/native.h"

#include "engine/cpu/native/translator.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_wanted;

// Whether the system lets a process run code that it has written. Some security policies do not.
static bool can_run_own_code(void) {
    Assembler out = {0};
    MachineCode code;
    x86_return(&out);
    bool can = x86_finish(&out, &code);
    x86_release(&code);
    return can;
}

void native_set_up(bool wanted) { is_wanted = wanted && can_run_own_code(); }

Native *native_new(const Code *code) {
    if (!is_wanted) return NULL;
    Native *native = xalloc(sizeof *native);
    native->code = code;
    return native;
}

void native_free(Native *native) {
    for (u32 form = 0; native && form < FORM_COUNT; form++) {
        if (native->forms[form]) x86_release(&native->forms[form]->machine);
        free(native->forms[form]);
    }
    free(native);
}

const Translation *native_translate(Native *native, LaneForm form) {
    pthread_mutex_lock(&lock);
    if (!native->forms[form])
        __atomic_store_n(&native->forms[form], translate(native->code, form), __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
    return native->forms[form];
}
