#include "device/arguments.h"

#include "base/map.h"
#include "base/settings.h"
#include "check/words.h"
#include "device/call.h"
#include "finding/question.h"

static ParameterClass class_of(const PtxVariable *parameter) {
    if (parameter->size * 8 != ptx_type_bits(parameter->type) || parameter->type == PTX_B8)
        return PARAMETER_BYTES;
    if (ptx_type_is_float(parameter->type)) return PARAMETER_FLOAT;
    return parameter->type <= PTX_B128 ? PARAMETER_SCALAR : PARAMETER_INTEGER;
}

static void ask(const void *address, u64 size, ParameterClass class, Phrase what, u64 key) {
    VariableSite site;
    if (!variable_site_find((uintptr_t)address, &site)) return;
    Finding *finding = finding_new(FINDING_ARGUMENT_MISMATCH, SEVERITY_NOTE, "%s", what.text);
    finding_at_host(finding, "launch", call_occasion().stack, "launched here");
    finding_number(finding, "access_size", (i64)size);
    finding_number(finding, QUESTION_PARAMETER, class);
    question_send(finding, &site, key);
}

// A call passes the same variables each time, so once is enough.
void arguments_check(const Kernel *kernel, const char *name, void *const *arguments) {
    static Map asked;
    if (call_is_generated() || !(settings()->checks & CHECK_API)) return;
    StackId stack = call_occasion().stack;
    u64 key = hash_mix(hash_mix(FINDING_ARGUMENT_MISMATCH, stack), (uintptr_t)name);
    if (map_get(&asked, key)) return;
    map_put(&asked, key, &asked);
    if (stack_script(stack)) return;
    const PtxFunction *code = kernel->function;
    Phrase symbol = words_symbol(name);
    ask(arguments, code->param_count * sizeof *arguments, PARAMETER_LIST,
        phrase("%s takes %s", symbol.text, words_count(code->param_count, "argument").text), key);
    for (u32 i = 0; i < code->param_count; i++)
        ask(arguments[i], code->params[i]->size, class_of(code->params[i]),
            phrase("argument %u of %s", i + 1, symbol.text), hash_mix(key, i));
}
