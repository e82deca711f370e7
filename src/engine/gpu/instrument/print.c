// Writes PTX. The kernel's registers are named r and their number.
#include "code/decode/special.h"
#include "engine/gpu/instrument/builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

void refuse(Builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!builder->refused)
        vsnprintf(builder->error->text, sizeof builder->error->text, format, arguments);
    va_end(arguments);
    builder->refused = true;
}

void put(Builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(builder->out, format, arguments);
    va_end(arguments);
    fputc('\n', builder->out);
}

const char *builder_format(Builder *builder, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) abort();
    va_end(arguments);
    const char *kept = arena_text(&builder->arena, text, strlen(text));
    free(text);
    return kept;
}

const char *text_of_guard(Builder *builder, const char *predicate) {
    return predicate && *predicate ? builder_format(builder, "@%s ", predicate) : "";
}

const char *new_label(Builder *builder) {
    return builder_format(builder, "added%u", builder->labels++);
}

static const char *text_of_list(Builder *builder, const PtxOperand *list, const char *separator) {
    const char *text = text_of_operand(builder, list->items);
    for (u32 i = 1; i < list->count; i++)
        text = builder_format(builder, "%s%s%s", text, separator,
                              text_of_operand(builder, &list->items[i]));
    return text;
}

// An offset into reserved shared memory only has to be some number below the first object's
// address.
static const char *text_of_special(const char *name) {
    u32 axis;
    SpecialTopic topic = special_rows[decode_special(name, &axis)].topic;
    return topic == TOPIC_SHARED_SIZE || topic == TOPIC_RESERVED_SHARED ? "dynamic_shared" : name;
}

// That of a texture or a tensor has further parts, such as coordinates.
static const char *text_of_address(Builder *builder, const PtxOperand *address, const char *start) {
    if (!start && address->items->kind == PTX_OPERAND_VARIABLE)
        start = builder_format(builder, "params+%" PRIu64,
                               param_offset_of(builder, address->items->variable) + address->value);
    if (!start && address->value)
        start = builder_format(builder, "%s+%" PRId64, text_of_operand(builder, address->items),
                               (i64)address->value);
    if (!start) start = text_of_operand(builder, address->items);
    for (u32 i = 1; i < address->count; i++)
        start =
            builder_format(builder, "%s, %s", start, text_of_operand(builder, &address->items[i]));
    return builder_format(builder, "[%s]", start);
}

const char *text_of_operand(Builder *builder, const PtxOperand *operand) {
    switch (operand->kind) {
    case PTX_OPERAND_REG:
        return builder_format(builder, "%sr%u%s%s",
                              !operand->negated                      ? ""
                              : register_bits(builder, operand) == 1 ? "!"
                                                                     : "-",
                              operand->index, operand->name ? "." : "",
                              operand->name ? operand->name : "");
    case PTX_OPERAND_SPECIAL: return text_of_special(operand->name);
    case PTX_OPERAND_INT: return builder_format(builder, "%" PRId64, (i64)operand->value);
    case PTX_OPERAND_F32: return builder_format(builder, "0f%08" PRIX64, operand->value);
    case PTX_OPERAND_F64: return builder_format(builder, "0d%016" PRIX64, operand->value);
    case PTX_OPERAND_SINK: return "_";
    case PTX_OPERAND_PAIR: return text_of_list(builder, operand, "|");
    case PTX_OPERAND_VECTOR:
        return builder_format(builder, "{%s}",
                              operand->count ? text_of_list(builder, operand, ", ") : "");
    case PTX_OPERAND_ADDRESS: return text_of_address(builder, operand, NULL);
    default: refuse(builder, "has an operand that cannot be rewritten"); return "";
    }
}

void put_instruction(Builder *builder, const KernelStep *step, const char *guard,
                     const char *spelling, const char *const *addresses) {
    const PtxInstruction *instruction = &step->instruction;
    if (!guard && instruction->guard) guard = text_of_operand(builder, instruction->guard);
    fputs(text_of_guard(builder, guard), builder->out);
    fputs(spelling ? spelling : instruction->spelling, builder->out);
    for (u32 i = 0; i < instruction->operand_count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        fprintf(builder->out, "%s %s", i ? "," : "",
                addresses && operand->kind == PTX_OPERAND_ADDRESS
                    ? text_of_address(builder, operand, *addresses++)
                    : text_of_operand(builder, operand));
    }
    fputs(";\n", builder->out);
}

void put_table_load(Builder *builder, const char *target, size_t offset, size_t size) {
    put(builder, "ld.param.u%zu %s, [table+%zu];", size * 8, target, offset);
}
