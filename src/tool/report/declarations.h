// Finds what a name in the source stands for, by the shape of C++ declarations. Whatever it cannot
// follow it leaves unknown.
#pragma once
#include "tool/report/tokens.h"

#define QUALIFIERS "const volatile __restrict__ __restrict"
#define ATTRIBUTES "__align__ alignas __attribute__ __launch_bounds__"

// A position in a function, from which names are looked up.
typedef struct Vantage {
    const LexedFile *file;
    const Lexeme *at;
    const char *signature; // the function's demangled name, for its template arguments; or NULL
} Vantage;

typedef enum DeclaredAs {
    DECLARED_NOWHERE,
    DECLARED_VARIABLE,
    DECLARED_PARAMETER,
    DECLARED_MEMBER,
    DECLARED_TEXT, // a macro, a template parameter or another name for a type
} DeclaredAs;

typedef struct Declaration {
    DeclaredAs as;
    const LexedFile *file;
    const Lexeme *name, *specifiers;
    const Lexeme *value; // the initialiser, or the text that it stands for; NULL if unknown
    bool outside;        // of the function or lambda that looked it up
} Declaration;

Declaration declaration_of(Span name, Vantage from);
const Lexeme *class_body(const LexedFile *file, Span name); // its {, or NULL
bool class_has_member(const LexedFile *file, Span class_name, Span name);

// How often the text from a variable's declaration up to `end` may change it.
u32 changes_before(const Declaration *declaration, const Lexeme *end);
// The end of the outermost loop around `at` that comes back to it while the variable lives; else
// `at`.
const Lexeme *loop_horizon(const Declaration *declaration, const Lexeme *at);

// The first name that a declaration which begins here declares; NULL if it is none.
const Lexeme *first_declared(const Lexeme *at);
// Past the > that closes the < here; NULL if it is a comparison.
const Lexeme *after_angles(const Lexeme *at);
const Lexeme *statement_start(const Lexeme *inside);
const Lexeme *statement_end(const Lexeme *first); // its last token
// Of the parameter at this position, or NULL.
const Lexeme *parameter_name(const Lexeme *open, size_t index);
size_t parameter_position(const Lexeme *name);
// The text of one in a demangled list that opens here with < or (; NULL if there are too few.
char *signature_item(const char *open, size_t index);
