#include "tool/debug/types.h"

#include "base/text.h"

enum { LONGEST_CHAIN = 64 }; // of types that are made from another; damaged ones may form a ring

static ValueType builtins[] = {
    {TYPE_VOID, "void", .size = 1},
    {TYPE_BOOL, "bool", .size = 1},
    {TYPE_CHAR, "char", 1, .is_signed = true},
    {TYPE_CHAR, "signed char", 1, .is_signed = true},
    {TYPE_CHAR, "unsigned char", .size = 1},
    {TYPE_INTEGER, "short", 2, .is_signed = true},
    {TYPE_INTEGER, "unsigned short", .size = 2},
    {TYPE_INTEGER, "int", 4, .is_signed = true},
    {TYPE_INTEGER, "unsigned int", .size = 4},
    {TYPE_INTEGER, "long", 8, .is_signed = true},
    {TYPE_INTEGER, "unsigned long", .size = 8},
    {TYPE_INTEGER, "long long", 8, .is_signed = true},
    {TYPE_INTEGER, "unsigned long long", .size = 8},
    {TYPE_INTEGER, "size_t", .size = 8},
    {TYPE_INTEGER, "int8_t", 1, .is_signed = true},
    {TYPE_INTEGER, "uint8_t", .size = 1},
    {TYPE_INTEGER, "int16_t", 2, .is_signed = true},
    {TYPE_INTEGER, "uint16_t", .size = 2},
    {TYPE_INTEGER, "int32_t", 4, .is_signed = true},
    {TYPE_INTEGER, "uint32_t", .size = 4},
    {TYPE_INTEGER, "int64_t", 8, .is_signed = true},
    {TYPE_INTEGER, "uint64_t", .size = 8},
    {TYPE_FLOAT, "__half", .size = 2},
    {TYPE_BFLOAT, "__nv_bfloat16", .size = 2},
    {TYPE_FLOAT, "float", .size = 4},
    {TYPE_FLOAT, "double", .size = 8},
    {TYPE_STRUCT, "uint3", .size = 12},
};

const ValueType *type_builtin(const char *name) {
    static const char *const axes[] = {"x", "y", "z"};
    for (ValueType *type = builtins; type < builtins + COUNT_OF(builtins); type++) {
        if (!same_text(type->name, name)) continue;
        while (type->kind == TYPE_STRUCT && type->members.count < COUNT_OF(axes))
            VEC_PUSH(&type->members, (TypeMember){axes[type->members.count], type_integer(4, false),
                                                  .offset = 4 * type->members.count});
        return type;
    }
    return NULL;
}

const ValueType *type_integer(u64 size, bool is_signed) {
    for (const ValueType *type = builtins; type < builtins + COUNT_OF(builtins); type++)
        if (type->kind == TYPE_INTEGER && type->size == size && type->is_signed == is_signed)
            return type;
    return NULL;
}

const ValueType *type_pointer_to(const ValueType *target) {
    ValueType *own = (ValueType *)target;
    if (!own->pointer) {
        own->pointer = xalloc(sizeof *own);
        *own->pointer = (ValueType){TYPE_POINTER, .size = sizeof(u64), .target = target};
    }
    return own->pointer;
}

ValueType type_array_of(const ValueType *element, u64 count) {
    u64 size = 0;
    if (__builtin_mul_overflow(type_size(element), count, &size)) size = count = 0;
    return (ValueType){TYPE_ARRAY, .size = size, .target = element, .count = count};
}

const ValueType *type_plain(const ValueType *type) {
    for (u32 steps = 0; type->kind >= TYPE_ALIAS; steps++)
        type = steps < LONGEST_CHAIN ? type->target : builtins;
    return type;
}

// The declarator grows from the name outwards.
char *type_declaration(const ValueType *type, const char *name) {
    char *inner = xformat("%s", name), *outer = NULL;
    const char *qualifier = "";
    for (u32 steps = 0; type->target && type->kind != TYPE_ALIAS && steps < LONGEST_CHAIN;
         steps++, type = type->target) {
        const char *space = *inner ? " " : "";
        if (type->kind == TYPE_QUALIFIED && type->target->kind != TYPE_POINTER) {
            qualifier =
                *qualifier && !same_text(qualifier, type->name) ? "const volatile" : type->name;
            continue;
        }
        if (type->kind == TYPE_QUALIFIED)
            outer = xformat(" %s%s%s", type->name, space, inner);
        else if (type->kind == TYPE_ARRAY)
            outer = xformat(*inner == '*' || *inner == '&' ? "(%s)[%.0zu]" : "%s[%.0zu]", inner,
                            (size_t)type->count);
        else
            outer = xformat("%c%s", type->kind == TYPE_POINTER ? '*' : '&', inner);
        free(inner);
        inner = outer;
    }
    outer = xformat("%s%s%s%s%s", qualifier, *qualifier ? " " : "", type->name ?: "{...}",
                    *inner ? " " : "", inner);
    free(inner);
    return outer;
}
