#include "code/ptx/lexer.h"

#include "code/ptx/ptx.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// <ctype.h> follows the checked program's locale.
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_word(char c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

void lex_fail(Lexer *lexer, const char *format, ...) {
    if (!lexer->failed) {
        char text[sizeof lexer->error->text];
        va_list args;
        va_start(args, format);
        vsnprintf(text, sizeof text, format, args);
        va_end(args);
        error_set(lexer->error, "line %u of the PTX: %s", lexer->token.line, text);
    }
    lexer->failed = true;
    lexer->next = "";
    lexer->token = (Token){TOKEN_END, {"", 0}, 0, lexer->token.line};
}

void lex_unexpected(Lexer *lexer, const char *wanted) {
    if (lexer->token.kind == TOKEN_END)
        lex_fail(lexer, "expected %s, but the text ends", wanted);
    else
        lex_fail(lexer, "expected %s, found '%.*s'", wanted, QUOTED(lexer->token.text));
}

// Returns `at` if no comment starts there.
static const char *past_comment(Lexer *lexer, const char *at) {
    if (at[0] == '/' && at[1] == '/') return strchrnul(at, '\n');
    if (at[0] != '/' || at[1] != '*') return at;
    for (at += 2; *at; at++) {
        if (at[0] == '*' && at[1] == '/') return at + 2;
        lexer->line += *at == '\n';
    }
    lex_fail(lexer, "a comment is not closed");
    return lexer->next;
}

static const char *past_space(Lexer *lexer, const char *at) {
    for (;;) {
        while (*at == ' ' || (*at >= '\t' && *at <= '\r')) lexer->line += *at++ == '\n';
        const char *after = past_comment(lexer, at);
        if (after == at) return at;
        at = after;
    }
}

static const char *past_string(Lexer *lexer, const char *at) {
    for (at++; *at && *at != '\n'; at++) {
        if (*at == '"') return at + 1;
        if (at[0] == '\\' && at[1] && at[1] != '\n') at++;
    }
    lex_fail(lexer, "a string is not closed");
    return lexer->next;
}

static const char *past_word(const char *at) {
    while (is_word(*at)) at++;
    return at;
}

static u64 decimal_bits(const char *at, char **end) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double value = strtod_l(at, end, plain);
    freelocale(plain);
    u64 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static const char *past_number(Lexer *lexer, const char *at) {
    Token *token = &lexer->token;
    int radix_letter = at[0] == '0' ? at[1] | 0x20 : 0;
    const char *past_digits = at;
    while (is_digit(*past_digits)) past_digits++;
    char *end;
    bool valid = true;
    if (radix_letter == 'f' || radix_letter == 'd') {
        token->kind = radix_letter == 'f' ? TOKEN_F32 : TOKEN_F64;
        token->value = strtoull(at + 2, &end, 16);
        valid = is_word(at[2]) && end - at == (radix_letter == 'f' ? 10 : 18);
    } else if (*past_digits == '.' || (*past_digits | 0x20) == 'e') {
        token->kind = TOKEN_F64;
        token->value = decimal_bits(at, &end);
    } else {
        int programs_errno = errno;
        errno = 0;
        token->kind = TOKEN_INT;
        bool binary = radix_letter == 'b' && is_digit(at[2]);
        token->value = binary ? strtoull(at + 2, &end, 2) : strtoull(at, &end, 0);
        valid = !errno;
        errno = programs_errno;
        end += *end == 'U';
    }
    if (valid && !is_word(*end)) return end;
    lex_fail(lexer, "'%.*s' is not a number", (int)MIN(past_word(at) - at, 40), at);
    return lexer->next;
}

static const char *past_punctuation(Lexer *lexer, const char *at) {
    if (!strchr(",;[]{}+-()@!:|<>=*/%&^~?", *at)) {
        lex_fail(lexer, "unexpected byte 0x%02x", (u8)*at);
        return lexer->next;
    }
    bool doubled = at[1] == at[0] && strchr("<>&|", *at);
    bool comparison = at[1] == '=' && strchr("<>=!", *at);
    return at + 1 + (doubled || comparison);
}

Token lex_next(Lexer *lexer) {
    Token consumed = lexer->token, *token = &lexer->token;
    const char *at = past_space(lexer, lexer->next), *end = at;
    token->line = lexer->line;
    if (!*at) {
        token->kind = TOKEN_END;
    } else if (is_digit(*at)) {
        end = past_number(lexer, at);
    } else if (is_word(*at) || (*at == '%' && is_word(at[1]))) {
        token->kind = TOKEN_NAME;
        end = past_word(at + 1);
    } else if (*at == '.' && is_word(at[1])) {
        token->kind = TOKEN_DIRECTIVE;
        end = past_word(at + 1);
        while (end[0] == ':' && end[1] == ':') end = past_word(end + 2);
    } else if (*at == '"') {
        token->kind = TOKEN_STRING;
        end = past_string(lexer, at);
    } else {
        token->kind = TOKEN_PUNCTUATION;
        end = past_punctuation(lexer, at);
    }
    if (lexer->failed) return consumed;
    token->text = (Substring){at, (size_t)(end - at)};
    lexer->next = end;
    return consumed;
}

void lex_start(Lexer *lexer, const char *text, u32 line, Error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (!strncmp(text, byte_order_mark, strlen(byte_order_mark))) text += strlen(byte_order_mark);
    *lexer = (Lexer){.token.line = line, .next = text, .line = line, .error = error};
    lex_next(lexer);
}

void lex_expect(Lexer *lexer, const char *text) {
    if (lex_accept(lexer, text)) return;
    char wanted[32];
    snprintf(wanted, sizeof wanted, "'%s'", text);
    lex_unexpected(lexer, wanted);
}

Substring lex_name(Lexer *lexer) {
    if (lexer->token.kind != TOKEN_NAME) lex_unexpected(lexer, "a name");
    return lex_next(lexer).text;
}

u32 lex_u32(Lexer *lexer) {
    if (lexer->token.kind != TOKEN_INT || lexer->token.value > UINT32_MAX)
        lex_unexpected(lexer, "a 32-bit number");
    return (u32)lex_next(lexer).value;
}

char *lex_string(Lexer *lexer, Arena *arena) {
    if (lexer->token.kind != TOKEN_STRING) lex_unexpected(lexer, "a string");
    Substring text = lex_next(lexer).text;
    char *string = arena_alloc(arena, text.length + 1), *out = string;
    for (size_t i = 1; i + 1 < text.length;) {
        char c = text.start[i++];
        if (c == '\\' && is_digit(text.start[i])) {
            u32 code = 0;
            for (int digits = 0; digits < 3 && is_digit(text.start[i]); digits++)
                code = code * 8 + (u32)(text.start[i++] - '0');
            c = (char)code;
        } else if (c == '\\') {
            c = text.start[i++];
            if (c == 't') c = '\t';
            if (c == 'n') c = '\n';
        }
        *out++ = c;
    }
    return string;
}

void lex_skip_block(Lexer *lexer) {
    if (!lex_at(lexer, "{")) lex_unexpected(lexer, "'{'");
    const char *at = lexer->next;
    for (size_t open = 1; open && !lexer->failed;) {
        at += strcspn(at, "{}/\"\n");
        const char *after = *at == '"' ? past_string(lexer, at) : past_comment(lexer, at);
        if (after != at) {
            at = after;
        } else if (*at) {
            open += *at == '{';
            open -= *at == '}';
            lexer->line += *at++ == '\n';
        } else {
            lex_fail(lexer, "this '{' is not closed");
        }
    }
    if (lexer->failed) return;
    lexer->next = at;
    lex_next(lexer);
}

bool lex_enter(Lexer *lexer) {
    if (++lexer->depth > PTX_MAX_NESTING)
        lex_fail(lexer, "nested deeper than the limit of %d", PTX_MAX_NESTING);
    return !lexer->failed;
}
