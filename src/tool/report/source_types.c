#include "tool/report/source_types.h"

enum { DEEPEST_ALIAS = 4 };

static SourceType builtin_type(const Lexeme *word) {
    static const struct {
        const char *names;
        ScalarForm form;
        u8 size;
    } types[] = {
        {"bool", FORM_BOOLEAN, 1},
        {"char int8_t", FORM_SIGNED, 1},
        {"short int16_t", FORM_SIGNED, 2},
        {"int int32_t", FORM_SIGNED, 4},
        {"long longlong int64_t ptrdiff_t ssize_t intptr_t", FORM_SIGNED, 8},
        {"uchar uint8_t", FORM_UNSIGNED, 1},
        {"ushort uint16_t", FORM_UNSIGNED, 2},
        {"uint uint32_t", FORM_UNSIGNED, 4},
        {"ulong ulonglong uint64_t size_t uintptr_t", FORM_UNSIGNED, 8},
        {"half __half __nv_bfloat16 nv_bfloat16", FORM_FLOAT, 2},
        {"float", FORM_FLOAT, 4},
        {"double", FORM_FLOAT, 8},
    };
    // A vector, such as float4, is a struct of that many.
    Lexeme element = {.text = {word->text.start, word->text.length - 1}};
    u64 count = (u64)(word->text.start[element.text.length] - '0');
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (lexeme_is(word, types[i].names))
            return (SourceType){
                .form = types[i].form, .size = types[i].size, .alignment = types[i].size};
        if (count - 1 < 4 && lexeme_is(&element, types[i].names))
            return (SourceType){.size = count * types[i].size,
                                .alignment =
                                    count == 3 ? types[i].size : MIN(count * types[i].size, 16),
                                .is_struct = true};
    }
    return (SourceType){0};
}

static SourceType read_type(const Lexeme *at, const Lexeme *end, Vantage from, u32 depth);

static SourceType declared_type(const Lexeme *specifiers, const Lexeme *name, Vantage from,
                                u32 depth) {
    const Lexeme *end = first_declared(specifiers);
    while (lexeme_is(end - 1, "* & " QUALIFIERS)) end--;
    SourceType type = read_type(specifiers, end, from, depth);
    // In `float *a, b`, only `a` is a pointer.
    for (const Lexeme *at = name - 1; lexeme_is(at, "* & " QUALIFIERS); at--) {
        type.stars += lexeme_is(at, "*");
        type.is_reference |= lexeme_is(at, "&");
    }
    return type;
}

// The count between these brackets, if it is a number or the name of one; else 0.
static u64 count_in(const Lexeme *open, Vantage from) {
    const Lexeme *count = open + 1;
    if (count + 1 != open->partner) return 0;
    if (count->class == LEXEME_WORD) count = declaration_of(count->text, from).value;
    bool is_number = count && count->class == LEXEME_NUMBER &&
                     (!count[1].class || lexeme_is(count + 1, "] ; ,"));
    return is_number ? strtoull(count->text.start, NULL, 0) : 0;
}

// Adds the members that one statement declares. False if the size of one is unknown.
static bool lay_out_statement(SourceType *whole, const Lexeme *start, Vantage from, u32 depth,
                              SourceMembers *members) {
    for (const Lexeme *name = first_declared(start), *next = NULL; name; name = next) {
        SourceMember member = {name->text, declared_type(start, name, from, depth + 1), 0,
                               lexeme_is(name + 1, "[")};
        u64 size = member.type.stars ? sizeof(void *) : member.type.size,
            alignment = member.type.stars ? size : member.type.alignment;
        for (next = name + 1; lexeme_is(next, "["); next = lexeme_after(next))
            size *= count_in(next, from);
        if (!size || member.type.is_reference || name->doubtful || lexeme_is(next, ":"))
            return false;
        member.offset = align_up(whole->size, alignment);
        whole->size = member.offset + size;
        whole->alignment = MAX(whole->alignment, alignment);
        if (members) VEC_PUSH(members, member);
        next = lexeme_is(lexeme_find(next, ", ;"), ",") ? lexeme_find(next, ",") + 1 : NULL;
        while (lexeme_is(next, "*")) next++;
    }
    return true;
}

// Only a plain struct gets a size: one with no base, no virtual function and no alignment of its
// own.
static SourceType lay_out(const Lexeme *body, Vantage from, u32 depth, SourceMembers *members) {
    SourceType whole = {.is_struct = true, .body = body}, unknown = whole;
    if (!lexeme_is(body - 1, "struct") && !lexeme_is(body - 2, "struct class")) return unknown;
    for (const Lexeme *at = body + 1, *end; at < body->partner; at = lexeme_after(end)) {
        end = lexeme_is(at, "public private protected") ? at + 1 : lexeme_find(at, "; {");
        const Lexeme *name = first_declared(at);
        bool is_function = lexeme_find(at, "( = ; {")->text.start[0] == '(' ||
                           lexeme_find(at, "operator ; {") < end;
        if (lexeme_find(at, "virtual union struct " ATTRIBUTES) < end) return unknown;
        if (is_function || lexeme_is(at, "; public private protected static using typedef enum"))
            continue;
        if (!name || !lay_out_statement(&whole, at, from, depth, members)) return unknown;
    }
    whole.size = align_up(whole.size, MAX(whole.alignment, 1));
    return whole;
}

SourceMembers type_members(SourceType type, Vantage from) {
    SourceMembers members = {0};
    if (type.body && type.size) lay_out(type.body, from, 0, &members);
    return members;
}

static SourceType named_type(const Lexeme *word, Vantage from, u32 depth) {
    SourceType type = builtin_type(word);
    if (type.size || depth >= DEEPEST_ALIAS) return type;
    const Lexeme *body = class_body(from.file, word->text);
    if (body) return lay_out(body, from, depth, NULL);
    Declaration alias = declaration_of(word->text, from);
    if (alias.as != DECLARED_TEXT || !alias.value) return type;
    return read_type(alias.value, lexeme_is(alias.value - 1, "typedef") ? alias.name : NULL, from,
                     depth + 1);
}

static SourceType read_type(const Lexeme *at, const Lexeme *end, Vantage from, u32 depth) {
    SourceType type = {0};
    bool is_unsigned = false, is_integer = false;
    for (; at && at != end && (at->class == LEXEME_WORD || lexeme_is(at, "* & :: <")); at++) {
        if (lexeme_is(at, ATTRIBUTES)) {
            at = lexeme_after(at + 1) - 1;
        } else if (lexeme_is(at, "<")) {
            type = (SourceType){.is_struct = true};
            if (!(at = after_angles(at))) break;
            at--;
        } else if (at->class != LEXEME_WORD) {
            type.stars += lexeme_is(at, "*");
            type.is_reference |= lexeme_is(at, "&");
        } else if (lexeme_is(at, "unsigned signed int")) {
            is_integer = true;
            is_unsigned |= lexeme_is(at, "unsigned");
        } else if (!lexeme_is(at, QUALIFIERS
                              " struct static extern constexpr register __shared__ __device__ "
                              "__constant__ __managed__ __grid_constant__") &&
                   !lexeme_is(at + 1, "::")) {
            type = named_type(at, from, depth);
        }
    }
    if (is_integer && !type.size) type.form = FORM_SIGNED, type.size = type.alignment = sizeof(int);
    if (is_unsigned) type.form = FORM_UNSIGNED;
    return type;
}

SourceType type_spelled(const Lexeme *first, const Lexeme *end, Vantage from) {
    return read_type(first, end, from, 0);
}

SourceType type_declared(const Declaration *declaration, Vantage from) {
    return declaration->specifiers
               ? declared_type(declaration->specifiers, declaration->name, from, 0)
               : (SourceType){0};
}
