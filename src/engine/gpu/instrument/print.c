// Writes PTX. The kernel's registers are named r and their number.
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

void refuse(Draft *draft, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!draft->refused)
        vsnprintf(draft->error->text, sizeof draft->error->text, format, arguments);
    va_end(arguments);
    draft->refused = true;
}

void put(Draft *draft, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(draft->out, format, arguments);
    va_end(arguments);
    fputc('\n', draft->out);
}

const char *draft_format(Draft *draft, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) abort();
    va_end(arguments);
    const char *kept = arena_text(&draft->arena, text, strlen(text));
    free(text);
    return kept;
}

static const char *text_of_list(Draft *draft, const PtxOperand *list, const char *separator) {
    const char *text = text_of_operand(draft, list->items);
    for (u32 i = 1; i < list->count; i++)
        text =
            draft_format(draft, "%s%s%s", text, separator, text_of_operand(draft, &list->items[i]));
    return text;
}

const char *text_of_operand(Draft *draft, const PtxOperand *operand) {
    switch (operand->kind) {
    case PTX_OPERAND_REG:
        return draft_format(draft, "%sr%u%s%s",
                            !operand->negated                    ? ""
                            : register_bits(draft, operand) == 1 ? "!"
                                                                 : "-",
                            operand->index, operand->name ? "." : "",
                            operand->name ? operand->name : "");
    case PTX_OPERAND_SPECIAL:
        return strstr(operand->name, "smem") ? "dynamic_shared" : operand->name;
    case PTX_OPERAND_INT: return draft_format(draft, "%" PRId64, (i64)operand->value);
    case PTX_OPERAND_F32: return draft_format(draft, "0f%08" PRIX64, operand->value);
    case PTX_OPERAND_F64: return draft_format(draft, "0d%016" PRIX64, operand->value);
    case PTX_OPERAND_SINK: return "_";
    case PTX_OPERAND_PAIR: return text_of_list(draft, operand, "|");
    case PTX_OPERAND_VECTOR:
        return draft_format(draft, "{%s}",
                            operand->count ? text_of_list(draft, operand, ", ") : "");
    case PTX_OPERAND_ADDRESS:
        if (operand->items->kind == PTX_OPERAND_VARIABLE)
            return draft_format(draft, "[params+%" PRIu64 "]",
                                param_offset_of(draft, operand->items->variable) + operand->value);
        return draft_format(draft, "[%s+%" PRId64 "]", text_of_operand(draft, operand->items),
                            (i64)operand->value);
    default: refuse(draft, "has an operand that cannot be rewritten"); return "";
    }
}

void put_instruction(Draft *draft, const Step *step, const char *guard, const char *spelling,
                     const char *address) {
    const PtxInstruction *instruction = &step->instruction;
    if (!guard && instruction->guard) guard = text_of_operand(draft, instruction->guard);
    if (guard && *guard) fprintf(draft->out, "@%s ", guard);
    fputs(spelling ? spelling : instruction->spelling, draft->out);
    for (u32 i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        fprintf(draft->out, "%s %s", i ? "," : "",
                address && operand->kind == PTX_OPERAND_ADDRESS ? address
                                                                : text_of_operand(draft, operand));
    }
    fputs(";\n", draft->out);
}

void put_give_up(Draft *draft, const char *predicate) {
    const char *guard = predicate ? draft_format(draft, "@%s ", predicate) : "";
    put(draft, "%sred.global.max.u32 [verdict], number; %sexit;", guard, guard);
}

void put_table_load(Draft *draft, const char *target, size_t offset, size_t size) {
    put(draft, "ld.param.u%zu %s, [table+%zu];", size * 8, target, offset);
}
