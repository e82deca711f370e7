// How the statements of a kernel's source nest. This is enough to say where one can be added, and
// knows nothing of declarations or types. Results are never freed.
#pragma once
#include "base/map.h"
#include "code/module/module.h"
#include "code/source/tokens.h"

typedef enum StatementKind {
    STATEMENT_SIMPLE,
    STATEMENT_BLOCK, // the body of anything is one, with braces or without
    STATEMENT_IF,
    STATEMENT_LOOP, // also a macro that is followed by a block
    STATEMENT_SWITCH,
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
    STATEMENT_RETURN, // also goto
} StatementKind;

typedef struct Statement {
    StatementKind kind;
    const char *file;
    const SourceToken *first, *last;
    const struct Statement *parent;   // NULL for the body of a function or a lambda
    const struct Statement *function; // that body
    u32 number;                       // among its parent's children, from 1
    VEC(struct Statement *) children;
    VEC(struct Statement *) lambdas; // the bodies of those in its own expressions
} Statement;

// The files that a kernel's code came from. Only `kernel` is set at first.
typedef struct KernelSource {
    const Kernel *kernel;
    Map files, statements;
} KernelSource;

// Whether a file may hold C++ of the user's own.
bool source_is_editable(const char *file);

// The innermost one at a place, its callers aside. NULL if the file is not editable or has none.
const Statement *statement_of(KernelSource *source, const Place *place);

// The child of `outer` that is or holds `inner`; NULL if there is none.
static inline const Statement *statement_child(const Statement *outer, const Statement *inner) {
    while (inner && inner->parent != outer) inner = inner->parent;
    return inner;
}

static inline bool statement_is_loop_body(const Statement *block) {
    return block->parent && block->parent->kind == STATEMENT_LOOP;
}

static inline bool statement_has_braces(const Statement *block) {
    return token_is(block->first, "{");
}

// Whether it holds a jump to somewhere outside it.
bool statement_may_leave(const Statement *statement);
