// PTX's tokens. A failure is sticky: from then on the lexer stays at TOKEN_END, so every loop of
// the parser ends and only the first message is kept.
#pragma once
#include "code/ptx/names.h"

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_NAME,      // %r1, ld, $L__BB0_1, _
    TOKEN_DIRECTIVE, // .reg, .shared::cta, .2d; with its dot
    TOKEN_INT,
    TOKEN_F32,
    TOKEN_F64,
    TOKEN_STRING, // with its quotes
    TOKEN_PUNCTUATION,
} TokenKind;

typedef struct Token {
    TokenKind kind;
    Substring text;
    u64 value; // a number's bits
    u32 line;
} Token;

typedef struct Lexer {
    Token token; // the next one to be consumed
    const char *next;
    u32 line, depth;
    bool failed;
    Error *error;
} Lexer;

void lex_start(Lexer *lexer, const char *text, u32 line, Error *error); // the text ends in a NUL
Token lex_next(Lexer *lexer);                                           // the token consumed
void lex_fail(Lexer *lexer, const char *format, ...) PRINTF_LIKE(2, 3);
void lex_unexpected(Lexer *lexer, const char *wanted);

static inline bool lex_at(const Lexer *lexer, const char *text) {
    return text_is(lexer->token.text, text);
}

static inline bool lex_accept(Lexer *lexer, const char *text) {
    if (!lex_at(lexer, text)) return false;
    lex_next(lexer);
    return true;
}

void lex_expect(Lexer *lexer, const char *text);
Substring lex_name(Lexer *lexer);
u32 lex_u32(Lexer *lexer);
char *lex_string(Lexer *lexer, Arena *arena); // without quotes and escapes

// Consumes the current `{` and everything up to its `}`, without making tokens.
void lex_skip_block(Lexer *lexer);

// These bracket a recursive rule. Too deep is a failure; lex_leave is due either way.
bool lex_enter(Lexer *lexer);
static inline void lex_leave(Lexer *lexer) { lexer->depth--; }

// For "%.*s" in a message.
#define QUOTED(text) (int)MIN((text).length, 120), (text).start
