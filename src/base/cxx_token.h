// Where the tokens of C++ source end.
#pragma once
#include "base/base.h"

#include <ctype.h>

// Whether it may be part of a name or a number.
static inline bool cxx_is_word_byte(char c) {
    return isalnum((u8)c) || c == '_' || c == '$' || (u8)c > 127;
}

// `text` is at the start of a token, and so not at white space or a comment.
const char *cxx_token_end(const char *text);
