// Declarations of variables and parameters, with their initialisers.
#include "code/ptx/parser.h"

bool parse_linkage(Lexer *lexer, PtxLinkage *linkage) {
    *linkage = PTX_INTERNAL;
    if (lex_accept(lexer, ".visible"))
        *linkage = PTX_VISIBLE;
    else if (lex_accept(lexer, ".weak") || lex_accept(lexer, ".common"))
        *linkage = PTX_WEAK;
    else if (lex_accept(lexer, ".extern"))
        *linkage = PTX_EXTERN;
    return *linkage != PTX_INTERNAL;
}

// PTX_GENERIC if the next token names no space.
static PtxSpace space_at(const Lexer *lexer) {
    if (lex_at(lexer, ".reg")) return PTX_REG;
    if (lex_at(lexer, ".param")) return PTX_PARAM;
    if (lex_at(lexer, ".local")) return PTX_LOCAL;
    if (lex_at(lexer, ".shared")) return PTX_SHARED;
    if (lex_at(lexer, ".global")) return PTX_GLOBAL;
    if (lex_at(lexer, ".const")) return PTX_CONST;
    return PTX_GENERIC;
}

bool at_space(const Lexer *lexer) { return space_at(lexer) != PTX_GENERIC; }

static u32 parse_alignment(Lexer *lexer) {
    u32 alignment = lex_u32(lexer);
    if (!alignment || (alignment & (alignment - 1)))
        lex_fail(lexer, "the alignment %u is not a power of two", alignment);
    return alignment;
}

// `(.managed)` or `(.unified(1, 2))`. Returns whether it is the first.
static bool parse_attribute(Lexer *lexer) {
    lex_expect(lexer, "(");
    bool managed = lex_accept(lexer, ".managed");
    if (!managed) {
        lex_expect(lexer, ".unified");
        lex_expect(lexer, "(");
        do parse_integer(lexer);
        while (lex_accept(lexer, ","));
        lex_expect(lexer, ")");
    }
    lex_expect(lexer, ")");
    return managed;
}

static PtxType parse_type(Lexer *lexer) {
    Substring text = lexer->token.text;
    PtxType type = ptx_type_named(text.start + 1, text.length - 1);
    if (!type) lex_unexpected(lexer, "a type");
    lex_next(lexer);
    return type;
}

Specifiers parse_specifiers(Lexer *lexer) {
    Specifiers specifiers = {.space = space_at(lexer), .vector_width = 1};
    if (!specifiers.space) lex_unexpected(lexer, "a state space");
    lex_next(lexer);
    while (lexer->token.kind == TOKEN_DIRECTIVE) {
        if (lex_accept(lexer, ".align")) {
            specifiers.alignment = parse_alignment(lexer);
        } else if (lex_accept(lexer, ".attribute")) {
            specifiers.managed |= parse_attribute(lexer);
        } else if (lex_at(lexer, ".v2") || lex_at(lexer, ".v4") || lex_at(lexer, ".v8")) {
            specifiers.vector_width = (u32)(lex_next(lexer).text.start[2] - '0');
        } else if (lex_accept(lexer, ".ptr")) { // describes what a parameter points at
            bool global = lex_at(lexer, ".global");
            if (at_space(lexer)) lex_next(lexer);
            if (lex_accept(lexer, ".align"))
                specifiers.points_to_global_bytes = parse_alignment(lexer) == 1 && global;
        } else if (lex_accept(lexer, ".texref") || lex_accept(lexer, ".surfref") ||
                   lex_accept(lexer, ".samplerref")) {
            specifiers.type = PTX_B64;
            specifiers.opaque = true;
        } else {
            specifiers.type = parse_type(lexer);
        }
    }
    if (!specifiers.type) lex_unexpected(lexer, "a type");
    return specifiers;
}

const char *parse_pragma(Lexer *lexer, Arena *arena) {
    const char *text;
    do text = lex_string(lexer, arena);
    while (lex_accept(lexer, ","));
    lex_expect(lexer, ";");
    return text;
}

typedef struct Initialiser {
    Lexer *lexer;
    ParsedUnit *unit;
    PtxType type;
    // sizes[d] is the size of what the braces at depth d enclose; sizes[rank] that of an element.
    u64 sizes[PTX_MAX_NESTING + 2];
    u32 rank;
    VEC(u8) bytes;
    VEC(PtxRelocation) relocations;
} Initialiser;

static void store(Initialiser *init, u64 offset, u64 bits) {
    u64 size = init->sizes[init->rank], end = offset + size;
    if (end > PTX_MAX_INITIAL_BYTES - init->unit->initial_bytes)
        lex_fail(init->lexer, "the initialisers exceed the limit of %d MiB",
                 PTX_MAX_INITIAL_BYTES >> 20);
    if (init->lexer->failed) return;
    VEC_RESERVE(&init->bytes, end);
    memset(init->bytes.items + init->bytes.count, 0, end - init->bytes.count);
    memcpy(init->bytes.items + offset, &bits, MIN(size, sizeof bits));
    init->bytes.count = end;
}

static u64 bits_as(PtxType type, Constant value) {
    union {
        u64 bits;
        float single;
        double wide;
    } from = {value.bits}, to = {0};
    if (type == PTX_F32 && value.kind != PTX_OPERAND_F32)
        to.single = value.kind == PTX_OPERAND_F64 ? (float)from.wide : (float)(i64)from.bits;
    else if (type == PTX_F64 && value.kind != PTX_OPERAND_F64)
        to.wide = value.kind == PTX_OPERAND_F32 ? (double)from.single : (double)(i64)from.bits;
    else
        to = from;
    return to.bits;
}

// `x`, `x+8` or `generic(x)+8`.
static void parse_address(Initialiser *init, PtxRelocation relocation) {
    Lexer *lexer = init->lexer;
    Substring name = lex_name(lexer);
    if (text_is(name, "generic") && lex_accept(lexer, "(")) {
        relocation.generic = true;
        name = lex_name(lexer);
        lex_expect(lexer, ")");
    }
    relocation.variable = names_get(&init->unit->variables, name);
    if (!relocation.variable) relocation.function = names_get(&init->unit->functions, name);
    if (!relocation.variable && !relocation.function)
        lex_fail(lexer, "'%.*s' is not declared", QUOTED(name));
    relocation.addend = (i64)parse_offset(lexer);
    VEC_PUSH(&init->relocations, relocation);
}

// What follows `0xFF00(`: one byte of an address or of a number.
static u64 parse_masked(Initialiser *init, u64 offset, u64 mask) {
    u32 byte = mask ? (u32)__builtin_ctzll(mask) / 8 : 0;
    if (mask != UINT64_C(0xff) << byte * 8) lex_fail(init->lexer, "a mask must select one byte");
    u64 bits = 0;
    if (at_symbol(init->lexer))
        parse_address(init, (PtxRelocation){.offset = offset, .size = 1, .first_byte = (u8)byte});
    else
        bits = (parse_integer(init->lexer) & mask) >> byte * 8;
    lex_expect(init->lexer, ")");
    return bits;
}

static void parse_element(Initialiser *init, u64 offset) {
    u64 bits = 0;
    if (at_symbol(init->lexer)) {
        u8 size = (u8)MIN(init->sizes[init->rank], sizeof(u64));
        parse_address(init, (PtxRelocation){.offset = offset, .size = size});
    } else {
        Constant value = parse_constant(init->lexer);
        bits = lex_accept(init->lexer, "(") ? parse_masked(init, offset, value.bits)
                                            : bits_as(init->type, value);
    }
    store(init, offset, bits);
}

// Returns how many bytes its items cover.
static u64 parse_initialiser(Initialiser *init, u32 depth, u64 offset) {
    Lexer *lexer = init->lexer;
    if (depth == init->rank) {
        parse_element(init, offset);
        return init->sizes[depth];
    }
    u64 used = 0;
    lex_expect(lexer, "{");
    while (!lex_at(lexer, "}") && !lexer->failed) {
        u32 inner = lex_at(lexer, "{") ? depth + 1 : init->rank;
        if (used + init->sizes[inner] > init->sizes[depth])
            lex_fail(lexer, "the initialiser has too many values");
        parse_initialiser(init, inner, offset + used);
        used += init->sizes[inner];
        if (!lex_accept(lexer, ",")) break;
    }
    lex_expect(lexer, "}");
    return used;
}

// Fills in the sizes. Returns whether the first dimension is left open; it then has the most
// room that a variable may have.
static bool parse_dimensions(Initialiser *init, u32 vector_width) {
    Lexer *lexer = init->lexer;
    bool open = false;
    while (lex_accept(lexer, "[")) {
        if (init->rank == PTX_MAX_NESTING) {
            lex_fail(lexer, "an array has more than the limit of %d dimensions", PTX_MAX_NESTING);
            break;
        }
        open |= !init->rank && lex_at(lexer, "]");
        init->sizes[init->rank] = open && !init->rank ? 1 : parse_integer(lexer);
        init->rank++;
        lex_expect(lexer, "]");
    }
    if (vector_width > 1) init->sizes[init->rank++] = vector_width;
    init->sizes[init->rank] = MAX(ptx_type_bits(init->type) / 8, 1);
    for (u32 d = init->rank; d--;)
        if (__builtin_mul_overflow(init->sizes[d], init->sizes[d + 1], &init->sizes[d]) ||
            init->sizes[d] > PTX_MAX_VARIABLE_BYTES)
            lex_fail(lexer, "a variable exceeds the limit of 1 TiB");
    if (open) init->sizes[0] = PTX_MAX_VARIABLE_BYTES;
    return open;
}

void parse_declarator(Lexer *lexer, ParsedUnit *unit, const Specifiers *specifiers, Substring name,
                      PtxVariable *variable) {
    Initialiser init = {.lexer = lexer, .unit = unit, .type = specifiers->type};
    bool open = parse_dimensions(&init, specifiers->vector_width);
    u32 natural = (u32)init.sizes[init.rank] * specifiers->vector_width;
    *variable = (PtxVariable){
        .name = arena_text(&unit->arena, name.start, name.length),
        .space = specifiers->space,
        .type = specifiers->type,
        .managed = specifiers->managed,
        .points_to_global_bytes = specifiers->points_to_global_bytes,
        .opaque = specifiers->opaque,
        .alignment = MAX(specifiers->alignment, natural),
        .size = open ? 0 : init.sizes[0],
    };
    if (!lex_accept(lexer, "=")) return;
    if (variable->space != PTX_GLOBAL && variable->space != PTX_CONST)
        lex_fail(lexer, "only .global and .const variables may have an initialiser");
    u64 used = parse_initialiser(&init, 0, 0);
    if (open) variable->size = used;
    unit->initial_bytes += init.bytes.count;
    variable->initial = arena_copy(&unit->arena, init.bytes.items, init.bytes.count);
    variable->initial_size = init.bytes.count;
    variable->relocations = ARENA_COPY_VEC(&unit->arena, &init.relocations);
    variable->relocation_count = (u32)init.relocations.count;
    VEC_FREE(&init.bytes);
    VEC_FREE(&init.relocations);
}
