// What the parts of the parser share. Its functions are named for the grammar rules they consume.
#pragma once
#include "base/vec.h"
#include "code/ptx/lexer.h"
#include "code/ptx/loc_history.h"
#include "code/ptx/ptx.h"

#include <pthread.h>

typedef struct ParsedUnit {
    PtxModule module;
    char *text;
    Arena arena;
    Names functions, variables;
    Names spellings;     // to a PtxInstruction that has only its opcode, qualifiers and types
    Names debug_strings; // by their label in .debug_str
    const char *debug_abbreviations, *debug_info, *debug_homes; // the `{` of these sections
    bool debug_is_read;                                         // debug.c has made entries of them
    Map debug_names; // by debug_name_key: the index of a label, or of a range's first register
    Map debug_symbols;
    Map files;             // by their number in .file
    VEC(void **) meanings; // of the spellings
    u64 initial_bytes;
    pthread_mutex_t lock; // held while a body is parsed
} ParsedUnit;

typedef struct FunctionSource {
    PtxFunction function;
    const char *body_text; // at its `{`
    u32 body_line;
    const PtxBody *body;
    const Error *failure;    // why the body could not be parsed
    const char *first_label; // by which debug information knows it; NULL without -G
} FunctionSource;

static inline u64 debug_name_key(const PtxFunction *function, Substring name) {
    return hash_mix(hash_bytes(name.start, name.length), (uintptr_t)function);
}

#define ARENA_COPY_VEC(arena, vec)                                                                 \
    arena_copy(arena, (vec)->items, (vec)->count * sizeof *(vec)->items)

// expression.c

typedef struct Constant {
    PtxOperandKind kind; // INT, F32 or F64
    u64 bits;
    bool is_unsigned;
} Constant;

Constant parse_constant(Lexer *lexer);
u64 parse_integer(Lexer *lexer);
bool at_symbol(const Lexer *lexer); // a name that is not a constant
u64 parse_offset(Lexer *lexer);     // `+ 4`, `- 4` or nothing

// declaration.c

// What precedes the names in a declaration: `.global .align 8 .v2 .f32`.
typedef struct Specifiers {
    PtxSpace space;
    PtxType type;
    u32 alignment, vector_width;
    bool managed, opaque, points_to_global_bytes;
} Specifiers;

bool parse_linkage(Lexer *lexer, PtxLinkage *linkage);
bool at_space(const Lexer *lexer);
Specifiers parse_specifiers(Lexer *lexer);
// Fills `variable` from the dimensions and initialiser that follow its name.
void parse_declarator(Lexer *lexer, ParsedUnit *unit, const Specifiers *specifiers, Substring name,
                      PtxVariable *variable);
const char *parse_pragma(Lexer *lexer, Arena *arena); // after `.pragma`; returns the last string

// The rest is for function bodies.

typedef struct Binding {
    const PtxVariable *variable; // or NULL for registers
    u32 first_register, vector_width;
    u32 count; // for `%r<count>`
    u32 scope;
    const struct Binding *outer; // of the same name, in an enclosing scope
} Binding;

typedef struct HiddenBinding {
    void **slot, *binding;
} HiddenBinding;

typedef struct Label {
    PtxOperand meaning; // a LABEL, or the LIST that it names
    u32 scope;
} Label;

// Labels may be used before they are defined, so every use is resolved at the end of its scope.
typedef struct LabelUse {
    PtxOperand *operand;
    u32 line;
    bool in_list; // of .branchtargets or .calltargets
} LabelUse;

typedef struct BodyParser {
    Lexer lexer;
    ParsedUnit *unit;
    FunctionSource *source;
    Arena scratch;
    Names names, register_ranges; // to the innermost Binding
    Names labels;                 // to the innermost Label
    VEC(HiddenBinding) shadowed;  // what to restore as scopes close
    VEC(LabelUse) label_uses;
    VEC(PtxOperand) operand_stack;
    VEC(PtxInstruction) instructions;
    VEC(PtxType) registers;
    VEC(const PtxVariable *) variables;
    u32 scope; // its depth
    u32 used_bytes;
    const char *function_name;
    const Place *place;
    bool place_is_guess;
    Map latest_places; // by file, line and column
    LocHistory history;
} BodyParser;

// operand.c

// An operand that names a label is left with its name, and is added to label_uses.
const PtxOperand *parse_operands(BodyParser *parser, bool is_call, u32 *count);
const PtxOperand *parse_guard(BodyParser *parser);

// lines.c

void parse_file(Lexer *lexer, ParsedUnit *unit);    // after `.file`
void parse_section(Lexer *lexer, ParsedUnit *unit); // after `.section`
void parse_loc(BodyParser *parser);                 // after `.loc`
