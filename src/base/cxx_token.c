#include "base/cxx_token.h"

#include "base/text.h"

#include <stdlib.h>

static const char *literal_end(const char *text) {
    const char *at = text + 1;
    while (*at && *at != *text && *at != '\n') at += *at == '\\' && at[1] ? 2 : 1;
    return at + (*at == *text);
}

static const char *raw_literal_end(const char *quote) {
    char *closing = xformat(")%.*s\"", (int)strcspn(quote + 1, "(\n"), quote + 1);
    const char *end = text_past(quote, closing);
    free(closing);
    return end;
}

const char *cxx_token_end(const char *text) {
    static const char *const signs[] = {
        "<<<", "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++",
        "--",  "->",  "::",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="};
    if (*text == '"' || *text == '\'') return literal_end(text);
    const char *at = text;
    while (cxx_is_word_byte(*at) ||
           (isdigit((u8)*text) && (*at == '.' || (*at == '\'' && cxx_is_word_byte(at[1])))))
        at++;
    if (at > text) return *at == '"' && at[-1] == 'R' ? raw_literal_end(at) : at;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(text, signs[i])) return text + strlen(signs[i]);
    return text + 1;
}
