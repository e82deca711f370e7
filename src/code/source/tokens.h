// The tokens of a C++ file as the user wrote it, with no macro expanded.
#pragma once
#include "base/cxx_token.h"
#include "base/text.h"
#include "base/vec.h"

typedef struct SourceToken {
    const char *start;
    u32 length;
    u32 line, column; // from 1; a column counts bytes
    u32 partner;      // the index of a bracket's other half; 0 if it has none
} SourceToken;

// The first and the last token are empty, so every other has two neighbours.
typedef VEC(SourceToken) SourceTokens;
typedef VEC(u32) LineNumbers;

// Leaves out comments and directives, and each branch of an #if that has none of the lines which
// are known to have been compiled.
SourceTokens source_tokens(const char *text, const LineNumbers *compiled);

static inline bool token_is(const SourceToken *token, const char *text) {
    return token->length == strlen(text) && !memcmp(token->start, text, token->length);
}

static inline bool token_is_one_of(const SourceToken *token, const char *words) {
    return is_one_of(token->start, token->length, words);
}

static inline bool token_is_word(const SourceToken *token) {
    return token->length && cxx_is_word_byte(*token->start);
}

static inline const char *token_end(const SourceToken *token) {
    return token->start + token->length;
}

// Whether it is likely to name a barrier.
static inline bool token_syncs(const SourceToken *token) {
    return memmem(token->start, token->length, "sync", strlen("sync"));
}
