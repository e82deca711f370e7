// The types of C++ values. None is ever freed.
#pragma once
#include "base/vec.h"

typedef enum TypeKind {
    TYPE_VOID, // also a function, or whatever cannot be shown
    TYPE_BOOL,
    TYPE_CHAR,
    TYPE_INTEGER,
    TYPE_ENUM,
    TYPE_FLOAT, // of 2 bytes, a __half
    TYPE_BFLOAT,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_ARRAY,
    TYPE_STRUCT, // also a class or a union
    TYPE_ALIAS,  // a typedef
    TYPE_QUALIFIED,
} TypeKind;

typedef struct TypeMember {
    const char *name; // NULL for a struct or a union that has none
    const struct ValueType *type;
    u64 offset;
    u32 first_bit, bit_count; // of a bit field, from that offset
    bool is_base;
} TypeMember;

typedef struct Enumerator {
    const char *name;
    i64 value;
} Enumerator;

typedef struct ValueType {
    TypeKind kind;
    const char *name; // of a qualified one, the qualifier
    u64 size;
    bool is_signed;
    const struct ValueType *target; // what it points to, holds or stands for
    u64 count;                      // of an array
    VEC(TypeMember) members;
    VEC(Enumerator) enumerators;
    struct ValueType *pointer; // to it, once that is needed
} ValueType;

const ValueType *type_builtin(const char *name); // "unsigned long", "uint3"; NULL if there is none
const ValueType *type_integer(u64 size, bool is_signed);
const ValueType *type_pointer_to(const ValueType *target);
ValueType type_array_of(const ValueType *element, u64 count);

const ValueType *type_plain(const ValueType *type); // without typedefs and qualifiers
static inline u64 type_size(const ValueType *type) { return type_plain(type)->size; }
static inline TypeKind type_kind(const ValueType *type) { return type_plain(type)->kind; }
static inline bool kind_is_integer(TypeKind kind) { return kind >= TYPE_BOOL && kind <= TYPE_ENUM; }
static inline bool kind_is_float(TypeKind kind) {
    return kind == TYPE_FLOAT || kind == TYPE_BFLOAT;
}
static inline bool kind_is_scalar(TypeKind kind) {
    return kind >= TYPE_BOOL && kind <= TYPE_POINTER;
}

// As C++ declares something of that type: "float (*rows)[4]". The name may be "". On the heap.
char *type_declaration(const ValueType *type, const char *name);
