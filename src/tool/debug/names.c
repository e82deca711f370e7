#include "tool/debug/names.h"

#include "tool/debug/expression.h"
#include "tool/report/declarations.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <inttypes.h>

enum { DEEPEST_PATH = 32 };

// The blocks of a frame, from the innermost to its function.
#define FOR_EACH_SCOPE(scope, frame)                                                               \
    for (const SourceScope *scope = (frame)->code.scope; scope;                                    \
         (scope) = (scope)->is_block ? (scope)->parent : NULL)

static bool find_local(const Viewpoint *view, const char *name, Datum *datum) {
    FOR_EACH_SCOPE(scope, view->frame)
    VEC_EACH (variable, &scope->variables) {
        if (!same_text(variable->name, name)) continue;
        *datum = datum_of_variable(view, variable);
        return true;
    }
    return false;
}

static bool find_in_this(const Viewpoint *view, const char *name, Datum *datum) {
    Datum self;
    if (!find_local(view, "this", &self) || type_kind(self.type) != TYPE_POINTER) return false;
    Scalar pointer = datum_scalar(view, self);
    const ValueType *type = type_plain(self.type)->target;
    return datum_find_member(
        view, pointer.flaw ? (Datum){.type = type} : datum_at(type, pointer.bits), name, datum);
}

static bool find_builtin(const Viewpoint *view, const char *name, Datum *datum) {
    const WireLaunch *launch = &view->machine->stretch->launch;
    Coordinates thread = coordinates_of(view->who.thread, launch->block),
                block = coordinates_of(view->who.block, launch->grid);
    const u32 *axes = same_text(name, "threadIdx")  ? thread.axes
                      : same_text(name, "blockIdx") ? block.axes
                      : same_text(name, "blockDim") ? launch->block
                      : same_text(name, "gridDim")  ? launch->grid
                                                    : NULL;
    if (same_text(name, "warpSize"))
        *datum = datum_of_scalar(view, type_builtin("int"), (Scalar){.bits = WARP_LANES});
    if (!axes) return same_text(name, "warpSize");
    WireByte *bytes = ARENA_NEW(&view->machine->arena, WireByte, sizeof thread.axes);
    for (u32 i = 0; i < sizeof thread.axes; i++) bytes[i].value = (u8)(axes[i / 4] >> i % 4 * 8);
    *datum = (Datum){type_builtin("uint3"), .bytes = bytes};
    return true;
}

static bool find_enumerator(const Viewpoint *view, const char *name, Datum *datum) {
    DwarfUnit *unit = code_unit(view->machine, view->frame->function);
    const ValueType *choice = unit ? dwarf_enum_with(unit, name) : NULL;
    if (!choice) return false;
    VEC_EACH (enumerator, &choice->enumerators) {
        if (!same_text(unqualified(enumerator->name), name)) continue;
        *datum = datum_of_scalar(view, choice, (Scalar){.bits = (u64)enumerator->value});
        return true;
    }
    return false;
}

static Datum words_of(const Viewpoint *view, const char *symbol) {
    Datum bytes = datum_of_symbol(view, symbol, 0, datum_array_type(type_integer(1, false), 0));
    u64 size = type_size(bytes.type);
    if (size % 4 == 0 && size > sizeof(u64))
        bytes.type = datum_array_type(type_integer(4, false), size / 4);
    if (type_integer(size, false)) bytes.type = type_integer(size, false);
    return bytes;
}

static u64 buffer_base(const Viewpoint *view, u64 address) {
    Unpacker answer =
        machine_ask(view->machine, (WireRequest){ASK_BUFFER, .subject = address}, NULL, 0);
    const WireBuffer *buffer = UNPACK(&answer, WireBuffer, 1);
    return buffer ? buffer->base : 0;
}

// The mangled name of a kernel has the types of its parameters.
static Datum argument_at(const Viewpoint *view, const KernelCode *code, size_t index) {
    Datum datum = words_of(view, code->symbols.items[index].symbol);
    char *signature = demangled(code->functions.items->symbol),
         *open = signature + strlen(signature);
    for (int depth = 0; open > signature && (depth += (open[-1] == ')') - (open[-1] == '(')) > 0;)
        open--;
    char *text = open > signature && open[-1] == '(' ? signature_item(open - 1, index) : NULL;
    const ValueType *type = text ? expression_type(view, text) : NULL;
    if (!type && (text ? ends_with(text, "*") : buffer_base(view, datum_scalar(view, datum).bits)))
        type = type_pointer_to(type_builtin("void"));
    if (type && type_size(type) == type_size(datum.type)) datum.type = type;
    free(text), free(signature);
    return datum;
}

static bool find_symbol(const Viewpoint *view, const char *name, Datum *datum) {
    const KernelCode *code = code_of(view->machine);
    char *end = NULL;
    size_t index =
        starts_with(name, "arg") && isdigit((u8)name[3]) ? strtoul(name + 3, &end, 10) : SIZE_MAX;
    if (index < code->symbols.count && !*end && code->symbols.items[index].space == SPACE_PARAM) {
        *datum = argument_at(view, code, index);
        return true;
    }
    VEC_EACH (symbol, &code->symbols) {
        if (!same_text(symbol->symbol, name)) continue;
        *datum = words_of(view, symbol->symbol);
        return true;
    }
    return false;
}

// A function's static or shared variable can be seen from anywhere, as in the functions that it
// calls.
static const SourceVariable *variable_kept_in(const SourceScope *scope, const char *symbol) {
    const SourceVariable *found = NULL;
    if (!scope) return NULL;
    VEC_EACH (variable, &scope->variables)
        if (variable->homes.count && variable->homes.items->kind == HOME_SYMBOL &&
            same_text(variable->homes.items->name, symbol))
            return variable;
    for (size_t i = 0; i < scope->children.count && !found; i++)
        found = variable_kept_in(scope->children.items[i], symbol);
    return found;
}

static bool find_static(const Viewpoint *view, const char *name, Datum *datum) {
    const KernelCode *code = code_of(view->machine);
    VEC_EACH (symbol, &code->symbols) {
        if (!same_text(symbol->symbol, name)) continue;
        VEC_EACH (function, &code->functions) {
            const SourceVariable *variable =
                variable_kept_in(code_scope(view->machine, function), symbol->symbol);
            if (!variable) continue;
            *datum = datum_of_variable(view, variable);
            return true;
        }
    }
    return false;
}

// A variable of the module, by its name with all its namespaces.
static bool find_whole_name(const Viewpoint *view, const char *name, Datum *datum) {
    DwarfUnit *unit = code_unit(view->machine, view->frame->function);
    const SourceVariable *global = unit ? dwarf_global(unit, name) : NULL;
    if (global) return *datum = datum_of_variable(view, global), true;
    VEC_EACH (symbol, &code_of(view->machine)->symbols) {
        if (symbol->space == SPACE_PARAM || !same_text(code_name(symbol->symbol), name)) continue;
        if (!find_static(view, symbol->symbol, datum)) *datum = words_of(view, symbol->symbol);
        return true;
    }
    return false;
}

// From the namespace of the frame's function outwards.
static bool find_in_namespaces(const Viewpoint *view, const char *name, Datum *datum) {
    if (starts_with(name, "::")) return find_whole_name(view, name + 2, datum);
    const char *function = code_name(view->frame->code.symbol ?: "");
    for (size_t length = strlen(function); length >= 2; length--) {
        if (!starts_with(function + length - 2, "::")) continue;
        char *whole = xformat("%.*s%s", (int)length, function, name);
        bool found = find_whole_name(view, whole, datum);
        free(whole);
        if (found) return true;
    }
    return find_whole_name(view, name, datum);
}

// As after a using directive, if only one variable of the kernel has a name that ends so.
static bool find_by_ending(const Viewpoint *view, const char *name, Datum *datum) {
    const char *only = NULL;
    VEC_EACH (symbol, &code_of(view->machine)->symbols) {
        const char *whole = code_name(symbol->symbol);
        size_t lead = strlen(whole) - strlen(name);
        if (!ends_with(whole, name) || !lead || whole[lead - 1] != ':') continue;
        if (only && !same_text(only, whole)) return false;
        only = whole;
    }
    return only && find_whole_name(view, only, datum);
}

bool names_find(const Viewpoint *view, const char *name, Datum *datum) {
    if (find_local(view, name, datum) || find_builtin(view, name, datum) ||
        find_in_this(view, name, datum) || find_in_namespaces(view, name, datum) ||
        find_by_ending(view, name, datum) || find_enumerator(view, unqualified(name), datum))
        return true;
    return find_static(view, name, datum) || find_symbol(view, name, datum);
}

const ValueType *names_find_type(const Viewpoint *view, const char *name) {
    DwarfUnit *unit = code_unit(view->machine, view->frame->function);
    return (unit ? dwarf_type_named(unit, name) : NULL) ?: type_builtin(name);
}

static bool has_name(const NamedData *data, const char *name) {
    VEC_EACH (one, data)
        if (same_text(one->name, name)) return true;
    return false;
}

NamedData names_of_frame(const Viewpoint *view) {
    NamedData data = {0};
    FOR_EACH_SCOPE(scope, view->frame)
    VEC_EACH (variable, &scope->variables)
        if (!has_name(&data, variable->name))
            VEC_PUSH(&data, (NamedDatum){variable->name, datum_of_variable(view, variable),
                                         variable->is_argument});
    const KernelCode *code = code_of(view->machine);
    if (view->frame->code.scope || view->frame->depth || view->frame->inlining) return data;
    for (size_t i = 0; i < code->symbols.count && code->symbols.items[i].space == SPACE_PARAM; i++)
        VEC_PUSH(&data, (NamedDatum){xformat("arg%zu", i), argument_at(view, code, i), true});
    return data;
}

// Names with a $ or two underscores are the compiler's own.
NamedData names_in_space(const Viewpoint *view, MemorySpace space) {
    NamedData data = {0};
    VEC_EACH (symbol, &code_of(view->machine)->symbols) {
        NamedDatum one = {.name = unqualified(code_name(symbol->symbol))};
        if (has_name(&data, one.name)) one.name = code_name(symbol->symbol);
        if (symbol->space == space && *one.name != '$' && !starts_with(one.name, "__") &&
            !has_name(&data, one.name) &&
            (find_static(view, symbol->symbol, &one.datum) ||
             find_whole_name(view, code_name(symbol->symbol), &one.datum)))
            VEC_PUSH(&data, one);
    }
    return data;
}

static void add_members(const Viewpoint *view, Datum whole, u32 depth, NamedData *members) {
    VEC_EACH (member, &type_plain(whole.type)->members) {
        Datum part = datum_member(view, whole, member);
        if (member->name && !member->is_base)
            VEC_PUSH(members, (NamedDatum){member->name, .datum = part});
        else if (depth < DEEPEST_PATH && type_plain(part.type) != type_plain(whole.type))
            add_members(view, part, depth + 1, members);
    }
}

NamedData names_of_members(const Viewpoint *view, Datum whole) {
    NamedData members = {0};
    add_members(view, whole, 0, &members);
    return members;
}

// Goes into the elements and members that hold all the bytes. The outermost index may be out of
// bounds.
static char *descend(const Viewpoint *view, char *path, Datum *datum, u64 address, u64 size) {
    for (u32 depth = 0; depth < DEEPEST_PATH; depth++) {
        const ValueType *type = type_plain(datum->type);
        i64 offset = (i64)(address - datum->address),
            step = type->kind == TYPE_ARRAY ? (i64)type_size(type->target) : 0;
        const TypeMember *holder = NULL;
        VEC_EACH (member, &type->members)
            if (!holder && !member->bit_count && (u64)offset >= member->offset &&
                offset + size <= member->offset + type_size(member->type))
                holder = member;
        if (step > 0) {
            i64 index = offset / step - (offset % step < 0);
            path = xformat("%s[%" PRId64 "]", path, index);
            *datum = datum_element(*datum, index);
        } else if (holder) {
            if (holder->name && !holder->is_base) path = xformat("%s.%s", path, holder->name);
            *datum = datum_member(view, *datum, holder);
        } else {
            break;
        }
    }
    if (type_size(datum->type) >= size) return path;
    u64 count = size / MAX(type_size(datum->type), 1);
    datum->type = datum_array_type(datum->type, count);
    return xformat("%s@%" PRIu64, path, count);
}

// Pointers are often kept in a struct, a functor or a lambda.
static NamedData pointers_in(const Viewpoint *view, const NamedData *variables) {
    NamedData pointers = {0};
    VEC_EACH (one, variables) {
        Datum whole = datum_referent(view, one->datum);
        bool is_this = same_text(one->name, "this") && type_kind(whole.type) == TYPE_POINTER;
        if (is_this)
            whole = datum_at(type_plain(whole.type)->target, datum_scalar(view, whole).bits);
        NamedData members = names_of_members(view, whole);
        VEC_EACH (member, &members) {
            if (type_kind(member->datum.type) != TYPE_POINTER) continue;
            if (!is_this) member->name = xformat("%s.%s", one->name, member->name);
            VEC_PUSH(&pointers, *member);
        }
        VEC_FREE(&members);
    }
    return pointers;
}

// A variable that holds the bytes, or else the pointer into their buffer that lies nearest.
char *names_path_to(const Viewpoint *view, u64 address, u64 size, Datum *datum) {
    NamedData lists[] = {names_of_frame(view),
                         names_in_space(view, SPACE_SHARED),
                         names_in_space(view, SPACE_GLOBAL),
                         {0}};
    lists[3] = pointers_in(view, &lists[0]);
    const char *name = NULL;
    u64 least = UINT64_MAX, base = buffer_base(view, address);
    for (NamedData *list = lists; list < lists + COUNT_OF(lists); list++) {
        VEC_EACH (one, list) {
            Datum own = datum_referent(view, one->datum);
            const ValueType *type = type_plain(own.type);
            Scalar pointer = type->kind == TYPE_POINTER && type_kind(type->target)
                                 ? datum_scalar(view, own)
                                 : (Scalar){.flaw = FLAW_UNWRITTEN};
            u64 distance = UINT64_MAX;
            if (own.in_memory && address - own.address < type->size) {
                distance = 0;
            } else if (!pointer.flaw && base && buffer_base(view, pointer.bits) == base) {
                distance = 1 + (address >= pointer.bits ? address - pointer.bits
                                                        : INT64_MAX + (pointer.bits - address));
                own = datum_at(datum_array_type(type->target, 0), pointer.bits);
            }
            if (distance < least) least = distance, name = one->name, *datum = own;
        }
        VEC_FREE(list);
    }
    return name ? descend(view, xformat("%s", name), datum, address, size) : NULL;
}
