// What terms.c, which parses expressions, shares with term_names.c, which says what their names
// mean.
#pragma once
#include "tool/report/terms.h"

typedef struct TermParser {
    TermReader *reader;
    size_t frame;
    Vantage vantage;
    const Lexeme *at;
    u32 depth; // of definitions
} TermParser;

static const TermType INT_TYPE = {.bits = 32}, UNSIGNED_TYPE = {.bits = 32, .is_unsigned = true};
static const TermType LONG_TYPE = {.bits = 64};

const SourceTerm *term_new(SourceTerm term);
const SourceTerm *term_number(i64 number, TermType type);
const SourceTerm *term_unknown(TermReader *reader, TermType type);
const SourceTerm *term_converted(const SourceTerm *term, TermType type);
const SourceTerm *term_binary(TermReader *reader, const char *op, const SourceTerm *a,
                              const SourceTerm *b);
TermType term_type(const TermReader *reader, SourceType type); // 0 bits unless it is an integer

const SourceTerm *parse_term(TermParser *parser);
const SourceTerm *parse_term_name(TermParser *parser);
