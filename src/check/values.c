#include "check/values.h"

#include "base/map.h"
#include "check/words.h"
#include "code/ir/site.h"
#include "code/module/module.h"
#include "finding/scalar.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_SHOWN_ARRAY = 4, DEEPEST_MEMBER = 4, MOST_LINES = 4000, SMALLEST_ADDRESS = 1 << 16 };

// Addresses differ from run to run and say nothing, so a pointer is shown by what it points to.
// Empty if it points to nothing that is known.
static Phrase target_text(u64 address) {
    u32 window = (u32)(address >> 32) & ~(u32)WINDOW_NAME_MASK;
    if (window == WINDOW_SHARED) return phrase("shared memory");
    if (window == WINDOW_LOCAL) return phrase("a local variable");
    if (window == WINDOW_PARAM) return phrase("a parameter");
    const Allocation *allocation = memory_near(address);
    if (!allocation) return phrase("%s", memory_is_host(address) ? "host memory" : "");
    Phrase object = allocation->name
                        ? words_symbol(allocation->name)
                        : words_sized(allocation->size, 0, words_memory_kind(allocation->kind));
    i64 offset = (i64)(address - allocation->base);
    if (!offset) return object;
    return phrase("byte %s%s of %s", offset < 0 ? "-" : "", words_number((u64)llabs(offset)).text,
                  object.text);
}

static void add_target(NamedValues *values, u64 address) {
    Phrase target = address < SMALLEST_ADDRESS ? (Phrase){""} : target_text(address);
    const Allocation *allocation = memory_near(address);
    if (*target.text)
        VEC_PUSH(values,
                 (NamedValue){VALUE_POINTER, xformat("0x%" PRIx64, address),
                              xformat("%s", target.text), allocation ? allocation->base : 0});
}

typedef struct Dissection {
    NamedValues *values;
    NamedValue form;
    const VariableBytes *bytes;
} Dissection;

static void add_scalar(const Dissection *whole, const char *name, const DebugEntry *type, u64 at) {
    u64 size = debug_size_of(type), bits = 0;
    if (!size || size > sizeof bits || at + size > SHOWN_VARIABLE_BYTES ||
        memchr(whole->bytes->known + at, false, size))
        return;
    memcpy(&bits, whole->bytes->bytes + at, size);
    ScalarForm form = debug_is_pointer(type)    ? FORM_ADDRESS
                      : type->tag == DEBUG_ENUM ? FORM_SIGNED
                                                : type->encoding;
    char *text = scalar_text(form, whole->bytes->bytes + at, size);
    if (!text) return;
    VEC_PUSH(whole->values,
             (NamedValue){whole->form.kind, xformat("%s", name), text, whole->form.number});
    if (debug_is_pointer(type)) add_target(whole->values, bits);
}

static void add_part(const Dissection *whole, const char *name, const DebugEntry *type, u64 at,
                     u32 depth) {
    if (!type || depth > DEEPEST_MEMBER || at >= SHOWN_VARIABLE_BYTES) return;
    if (type->tag == DEBUG_ARRAY) {
        const DebugEntry *element = debug_type_of(type), *dimension = type->child;
        if (!dimension || dimension->sibling || dimension->count > LONGEST_SHOWN_ARRAY) return;
        for (u64 i = 0; element && i < dimension->count; i++)
            add_part(whole, phrase("%s[%" PRIu64 "]", name, i).text, element,
                     at + i * debug_size_of(element), depth + 1);
    } else if (type->tag == DEBUG_STRUCT || type->tag == DEBUG_CLASS) {
        for (const DebugEntry *member = type->child; member; member = member->sibling) {
            if (!member->placed || member->is_bit_field) continue;
            // A base class has no name.
            Phrase path = member->name && member->tag == DEBUG_MEMBER
                              ? phrase("%s.%s", name, member->name)
                              : phrase("%s", name);
            add_part(whole, path.text, debug_type_of(member), at + member->offset, depth + 1);
        }
    } else if (type->tag != DEBUG_REFERENCE) {
        add_scalar(whole, name, type, at);
    }
}

void values_add(NamedValues *values, NamedValue form, const DebugEntry *type,
                const VariableBytes *bytes) {
    add_part(&(Dissection){values, form, bytes}, form.name, type, 0, 0);
}

static void finding_values(Finding *finding, const NamedValues *values) {
    VEC_EACH (value, values)
        finding_value(finding, value->kind, value->name, value->text, value->number);
}

static void values_free(NamedValues *values) {
    VEC_EACH (value, values) free((void *)value->name), free((void *)value->text);
    VEC_FREE(values);
}

void testimony_free(Testimony *testimony) { values_free(&testimony->variables); }

void finding_testimony(Finding *finding, const Testimony *testimony) {
    finding_values(finding, &testimony->variables);
    if (testimony->ptx_line) finding_value(finding, VALUE_PTX_LINE, "", "", testimony->ptx_line);
}

void finding_witness(Finding *finding, const Witness *witness, u32 lane) {
    Testimony testimony = witness_hear(witness, lane);
    finding_testimony(finding, &testimony);
    testimony_free(&testimony);
}

static void add_argument(NamedValues *values, const Kernel *kernel, const u8 *params, u32 index) {
    const PtxVariable *param = kernel->function->params[index];
    const DebugEntry *described = debug_parameter(kernel->function, index);
    u64 from = MIN(kernel->param_offsets[index], SHOWN_PARAM_BYTES);
    u64 size = MIN(MIN(param->size, SHOWN_PARAM_BYTES - from), SHOWN_VARIABLE_BYTES);
    VariableBytes bytes = {0};
    memcpy(bytes.bytes, params + from, size);
    memset(bytes.known, true, size);
    if (described && debug_name_of(described)) {
        values_add(values, (NamedValue){VALUE_ARGUMENT, debug_name_of(described), .number = index},
                   debug_type_of(described), &bytes);
        return;
    }
    char *hex = xalloc(2 * size + 1);
    for (u64 i = 0; i < size; i++) snprintf(hex + 2 * i, 3, "%02x", bytes.bytes[i]);
    bool is_struct = param->size * 8 != ptx_type_bits(param->type);
    VEC_PUSH(values,
             (NamedValue){VALUE_BYTES, xformat("%s", is_struct ? "" : ptx_type_name(param->type)),
                          hex, index});
    for (u64 at = 0, word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes.bytes + at, sizeof word);
        add_target(values, word);
    }
}

// They tell the launcher which side of an #if was compiled.
static void add_lines(Finding *finding, const Kernel *kernel, const char *file) {
    Map seen = {0};
    VEC(char) text = {0};
    for (u32 i = 0; i < kernel->reachable_count; i++) {
        const PtxBody *body = ptx_body(kernel->reachable[i], &(Error){0});
        for (u32 at = 0; at < body->instruction_count && seen.count < MOST_LINES; at++) {
            for (const Place *place = body->instructions[at].place; place; place = place->caller) {
                if (place->file != file || map_get(&seen, place->line)) continue;
                map_put(&seen, place->line, (void *)place);
                VEC_RESERVE(&text, text.count + 16);
                text.count += (size_t)snprintf(text.items + text.count, 16, "%u ", place->line);
            }
        }
    }
    finding_value(finding, VALUE_LINES, "", text.items, 0);
    VEC_FREE(&text);
    map_free(&seen);
}

const Place *kernel_first_place(const Kernel *kernel) {
    const PtxBody *body = ptx_body(kernel->function, &(Error){0});
    const Place *place = body->instruction_count ? body->instructions->place : NULL;
    while (place && place->caller) place = place->caller;
    return place;
}

void finding_arguments(Finding *finding, const LaunchInfo *launch) {
    const Kernel *kernel = launch_code(launch);
    const Place *first = kernel ? kernel_first_place(kernel) : NULL;
    if (!first) return;
    finding_value(finding, VALUE_KERNEL, launch->kernel, first->file, first->line);
    if (first->file) add_lines(finding, kernel, first->file);
    for (int axis = 0; axis < 3; axis++) {
        finding_value(finding, VALUE_SIZE, phrase("blockDim.%c", 'x' + axis).text, "",
                      launch->block[axis]);
        finding_value(finding, VALUE_SIZE, phrase("gridDim.%c", 'x' + axis).text, "",
                      launch->grid[axis]);
    }
    NamedValues values = {0};
    for (u32 i = 0; i < kernel->function->param_count; i++)
        add_argument(&values, kernel, launch->first_params, i);
    finding_values(finding, &values);
    values_free(&values);
}
