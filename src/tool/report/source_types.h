// The sizes and forms of types, as far as their spelling in the source gives them.
#pragma once
#include "finding/scalar.h"
#include "tool/report/declarations.h"

typedef struct SourceType {
    ScalarForm form; // FORM_UNKNOWN for a struct too
    u64 size;        // 0 if unknown
    u32 stars;       // a pointer to that has 1
    bool is_struct, is_reference;
    u64 alignment;
    const Lexeme *body; // the { of a struct, or NULL
} SourceType;

// That which is spelled from `first` up to `end`, or up to the first token that is no part of one.
SourceType type_spelled(const Lexeme *first, const Lexeme *end, Vantage from);
SourceType type_declared(const Declaration *declaration, Vantage from);

typedef struct SourceMember {
    Span name;
    SourceType type;
    u64 offset;
    bool is_array;
} SourceMember;

typedef VEC(SourceMember) SourceMembers;

// Those of a struct whose size is known. Free the vector.
SourceMembers type_members(SourceType type, Vantage from);
