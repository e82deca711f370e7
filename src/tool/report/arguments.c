#include "tool/report/arguments.h"

#include "tool/report/report.h"
#include "tool/report/source_types.h"
#include "tool/report/variables.h"
#include "tool/report/words.h"

#include <inttypes.h>

enum { MOST_BYTES = 256, LINES_OF_A_HEADING = 8 };

const NamedValue *value_named(const NamedValues *values, ValueKind kind, const char *name) {
    VEC_EACH (value, values)
        if (value->kind == kind && (!name || same_text(value->name, name))) return value;
    return NULL;
}

static u64 size_along(const NamedValues *launch, bool of_thread, int axis) {
    char name[16];
    snprintf(name, sizeof name, "%sDim.%c", of_thread ? "block" : "grid", 'x' + axis);
    const NamedValue *size = value_named(launch, VALUE_SIZE, name);
    return size && size->number ? size->number : 1;
}

void launch_indices(const NamedValues *launch, bool of_thread, u64 linear, u32 indices[3]) {
    for (int axis = 0; axis < 3; linear /= size_along(launch, of_thread, axis++))
        indices[axis] = (u32)(linear % size_along(launch, of_thread, axis));
}

static char *index_text(const NamedValues *launch, bool of_thread, u64 linear) {
    u32 at[3];
    launch_indices(launch, of_thread, linear, at);
    if (size_along(launch, of_thread, 2) > 1) return xformat("(%u, %u, %u)", at[0], at[1], at[2]);
    return size_along(launch, of_thread, 1) > 1 ? xformat("(%u, %u)", at[0], at[1])
                                                : xformat("%u", at[0]);
}

char *launch_thread_text(const NamedValues *launch, u64 block, u64 thread) {
    return xformat("thread %s of block %s", index_text(launch, true, thread),
                   index_text(launch, false, block));
}

// The bracket that opens the kernel's parameters, if they are as many as its arguments.
static const Lexeme *parameters_in(Vantage kernel, const char *name, size_t count) {
    for (const Lexeme *at = kernel.file->first;
         at->class && at->line <= kernel.at->line + LINES_OF_A_HEADING; at++) {
        const Lexeme *body =
            span_is(at->text, name) && lexeme_is(at + 1, "(") ? at[1].partner + 1 : NULL;
        if (lexeme_is(body, "{") && body->partner->line >= kernel.at->line)
            return parameter_name(at + 1, count) ? NULL : at + 1;
    }
    return NULL;
}

// The bracket that opens the parameters of a demangled name, or NULL.
static const char *parameters_of(const char *signature) {
    const char *at = signature + strlen(signature);
    if (!ends_with(signature, ")")) return NULL;
    for (int depth = 0; --at > signature && (depth += (*at == ')') - (*at == '('));) {
    }
    return at;
}

static ScalarForm form_of(const Location *launch, const NamedValue *raw, SourceType type,
                          u64 bits) {
    if (type.stars) return FORM_ADDRESS;
    if (type.form) return type.form;
    if (value_named(&launch->values, VALUE_POINTER, xformat("0x%" PRIx64, bits)))
        return FORM_ADDRESS;
    // Some compilers give every parameter a type of bare bits.
    return *raw->name == 'f' ? FORM_FLOAT : *raw->name == 'b' ? FORM_UNKNOWN : FORM_SIGNED;
}

static void add_members(NamedValues *values, NamedValue whole, SourceType type, const u8 *bytes,
                        Vantage vantage) {
    SourceMembers members = type_members(type, vantage);
    VEC_EACH (member, &members) {
        NamedValue part = {
            VALUE_ARGUMENT,
            xformat("%s.%.*s", whole.name, (int)member->name.length, member->name.start), NULL,
            whole.number};
        if (member->is_array) continue;
        part.text = member->type.stars
                        ? scalar_text(FORM_ADDRESS, bytes + member->offset, sizeof(void *))
                        : scalar_text(member->type.form, bytes + member->offset, member->type.size);
        if (part.text)
            VEC_PUSH(values, part);
        else
            add_members(values, part, member->type, bytes + member->offset, vantage);
    }
    VEC_FREE(&members);
}

static void add_argument(Location *launch, NamedValue raw, const char *name, SourceType type,
                         Vantage vantage) {
    u8 bytes[MOST_BYTES] = {0};
    size_t size = MIN(strlen(raw.text) / 2, sizeof bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (u8)strtoul((char[]){raw.text[2 * i], raw.text[2 * i + 1], 0}, NULL, 16);
    NamedValue named = {VALUE_ARGUMENT, name, NULL, raw.number};
    u64 bits = 0;
    memcpy(&bits, bytes, sizeof bits);
    const char *kernel = value_named(&launch->values, VALUE_KERNEL, NULL)->name,
               *module = location_lead(launch)->module;
    if (*raw.name) {
        named.text = scalar_text(form_of(launch, &raw, type, bits), bytes, size)
                         ?: scalar_text(FORM_ADDRESS, bytes, size);
    } else if (!module ||
               !host_argument_members(module, kernel, named, bytes, size, &launch->values)) {
        if (type.body && type.size == size)
            add_members(&launch->values, named, type, bytes, vantage);
        else
            named.text = "{...}";
    }
    if (named.text) VEC_PUSH(&launch->values, named);
}

void arguments_name(Location *launch) {
    const NamedValue *kernel = value_named(&launch->values, VALUE_KERNEL, NULL),
                     *lines = value_named(&launch->values, VALUE_LINES, NULL);
    if (!kernel) return;
    NamedValues raws = {0};
    VEC_EACH (value, &launch->values)
        if (value->kind == VALUE_BYTES) VEC_PUSH(&raws, *value);
    if (!raws.count) return;
    const LexedFile *file = lexed_file(kernel->text, lines ? lines->text : "");
    Vantage vantage = {file, lexeme_on_line(file, (u32)kernel->number), demangled(kernel->name)};
    size_t count = VEC_LAST(&raws).number + 1;
    const Lexeme *open = parameters_in(vantage, unqualified(short_name(kernel->name)), count);
    const char *types = parameters_of(vantage.signature);
    if (open) vantage.at = open->partner + 2;
    if (types && signature_item(types, count)) types = NULL;
    VEC_EACH (raw, &raws) {
        const Lexeme *name = open ? parameter_name(open, raw->number) : NULL;
        const char *spelled = types ? signature_item(types, raw->number) : NULL;
        Declaration declared = name ? declaration_of(name->text, vantage) : (Declaration){0};
        SourceType type = spelled ? type_spelled(lexed_text(spelled), NULL, vantage)
                                  : type_declared(&declared, vantage);
        add_argument(launch, *raw,
                     name ? strndup(name->text.start, name->text.length)
                          : xformat("#%" PRIu64, raw->number + 1),
                     type, vantage);
    }
    VEC_FREE(&raws);
}
