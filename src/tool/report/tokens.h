// A C++ source file as tokens with matched brackets. It is not preprocessed: of an #if, the side
// from which code was compiled is kept, and where that is unknown all sides are doubtful.
#pragma once
#include "base/vec.h"

// Part of a source file.
typedef struct Span {
    const char *start; // NULL for none
    size_t length;
} Span;

bool same_span(Span a, Span b);
bool span_is(Span span, const char *word);

typedef enum LexemeClass {
    LEXEME_EDGE,
    LEXEME_WORD,
    LEXEME_NUMBER,
    LEXEME_SIGN,
    LEXEME_TEXT
} LexemeClass;

// They lie in an array with three edges at each end, so one may look that far to either side.
typedef struct Lexeme {
    Span text;
    LexemeClass class;
    u32 line;
    bool doubtful;
    const struct Lexeme *partner; // of a bracket
    const struct Lexeme *parent;  // the opening bracket around it, or NULL
} Lexeme;

typedef struct SourceMacro {
    Span name;
    const Lexeme *body; // NULL if it is doubtful or has parameters
} SourceMacro;

typedef struct LexedFile {
    const Lexeme *first,
        *end; // `end` is the edge; there is nothing between if brackets do not match
    VEC(SourceMacro) macros;
    VEC(const struct LexedFile *) includes; // those in quotes that lie beside it
} LexedFile;

// `compiled` lists lines that have code, with a space after each. It may be empty.
const LexedFile *lexed_file(const char *path, const char *compiled);
const Lexeme *lexed_text(const char *text); // its first token

const Lexeme *lexeme_at(const LexedFile *file, const char *position); // the first at or after it
const Lexeme *lexeme_on_line(const LexedFile *file, u32 line);        // likewise

// Whether it is one of a space-separated list.
bool lexeme_is(const Lexeme *lexeme, const char *choices);
// Past it, or past its closing bracket if it opens one.
const Lexeme *lexeme_after(const Lexeme *lexeme);
// The first of `stops` outside brackets, or the end of the enclosing ones.
const Lexeme *lexeme_find(const Lexeme *from, const char *stops);
// The first token of an argument between brackets, or NULL if there are too few.
const Lexeme *lexeme_argument(const Lexeme *open, size_t index);
