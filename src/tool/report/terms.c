// Parses by precedence. What it does not know becomes an unknown, and it goes on after that.
#include "tool/report/term_parser.h"

#include "base/text.h"

enum { SHIFT_LEVEL = 7 };

const SourceTerm *term_new(SourceTerm term) {
    return memcpy(xalloc(sizeof term), &term, sizeof term);
}

const SourceTerm *term_number(i64 number, TermType type) {
    return term_new((SourceTerm){"number", type, .number = number});
}

const SourceTerm *term_unknown(TermReader *reader, TermType type) {
    Quantity *quantity = xalloc(sizeof *quantity);
    quantity->type = type;
    VEC_PUSH(&reader->quantities, quantity);
    return term_new((SourceTerm){"quantity", type, .quantity = quantity});
}

const SourceTerm *term_converted(const SourceTerm *term, TermType type) {
    return term_new((SourceTerm){"convert", type, .operands = {term}});
}

TermType term_type(const TermReader *reader, SourceType type) {
    u64 size = type.size || type.is_struct ? type.size : reader->element_size;
    if (type.stars) return (TermType){64, true, 1, {type.stars > 1 ? sizeof(void *) : size}};
    if (type.form != FORM_SIGNED && type.form != FORM_UNSIGNED) return (TermType){0};
    return (TermType){.bits = (u8)(type.size * 8), .is_unsigned = type.form == FORM_UNSIGNED};
}

static TermType promoted(TermType type) {
    return !type.bits ? LONG_TYPE : type.bits < 32 ? INT_TYPE : type;
}

static TermType common_type(TermType a, TermType b) {
    a = promoted(a), b = promoted(b);
    return a.bits > b.bits || (a.bits == b.bits && a.is_unsigned) ? a : b;
}

static const SourceTerm *offset_by(const char *op, const SourceTerm *pointer,
                                   const SourceTerm *index) {
    const SourceTerm *stride = term_number((i64)pointer->type.strides[0], LONG_TYPE);
    const SourceTerm *bytes = term_new(
        (SourceTerm){"*", LONG_TYPE, .operands = {term_converted(index, LONG_TYPE), stride}});
    return term_new((SourceTerm){op, pointer->type, .operands = {pointer, bytes}});
}

const SourceTerm *term_element(const SourceTerm *pointer, const SourceTerm *index) {
    TermType type = pointer->type;
    if (type.rank > 1) memmove(type.strides, type.strides + 1, --type.rank * sizeof *type.strides);
    return term_converted(offset_by("+", pointer, index), type);
}

const SourceTerm *term_binary(TermReader *reader, const char *op, const SourceTerm *a,
                              const SourceTerm *b) {
    if (b->type.rank && !a->type.rank && *op == '+') return term_binary(reader, op, b, a);
    if (a->type.rank && !b->type.rank && strchr("+-", *op) && a->type.strides[0])
        return offset_by(op, a, b);
    if (a->type.rank || b->type.rank)
        return term_unknown(reader, b->type.rank ? LONG_TYPE : a->type);
    bool shifts = same_text(op, "<<") || same_text(op, ">>");
    bool tests = !shifts && (strchr("<>=!", *op) || op[0] == op[1]);
    TermType type = shifts ? promoted(a->type) : common_type(a->type, b->type);
    return term_new((SourceTerm){op, tests ? INT_TYPE : type,
                                 .operands = {term_converted(a, type), term_converted(b, type)}});
}

static const SourceTerm *parse_number(TermParser *parser) {
    Span text = parser->at++->text;
    char *digits = xalloc(text.length + 1), *suffix = NULL;
    for (size_t i = 0, length = 0; i < text.length; i++)
        if (text.start[i] != '\'') digits[length++] = text.start[i];
    u64 value = strtoull(digits, &suffix, 0);
    TermType type = {.bits = strpbrk(suffix, "lL") || value > UINT32_MAX ? 64 : 32};
    type.is_unsigned = strpbrk(suffix, "uU") || (type.bits == 32 && value > INT32_MAX);
    bool whole = !suffix[strspn(suffix, "uUlL")];
    free(digits);
    return whole ? term_number((i64)value, type) : term_unknown(parser->reader, LONG_TYPE);
}

// The expression between the brackets that open here, or one of several. It goes on after them.
static const SourceTerm *parse_inside(TermParser *parser, size_t index) {
    TermParser inner = *parser;
    if (!(inner.at = lexeme_argument(parser->at, index))) return NULL;
    const SourceTerm *term = parse_term(&inner);
    return inner.at == parser->at->partner || lexeme_is(inner.at, ",")
               ? term
               : term_unknown(parser->reader, LONG_TYPE);
}

static const SourceTerm *parse_bracketed(TermParser *parser) {
    const SourceTerm *term = parse_inside(parser, 0);
    parser->at = lexeme_after(parser->at);
    return term ?: term_unknown(parser->reader, LONG_TYPE);
}

static const SourceTerm *cast(TermParser *parser, SourceType to, const SourceTerm *term) {
    TermType type = term_type(parser->reader, to);
    return type.bits ? term_converted(term, type) : term_unknown(parser->reader, LONG_TYPE);
}

// The arguments of any call are read, since their variables are worth showing.
static const SourceTerm *parse_call(TermParser *parser, const Lexeme *name) {
    const SourceTerm *arguments[3] = {0}, *argument = NULL;
    for (size_t i = 0; (argument = parse_inside(parser, i)); i++) arguments[MIN(i, 2)] = argument;
    parser->at = lexeme_after(parser->at);
    SourceType type = type_spelled(name, name + 1, parser->vantage);
    if (arguments[0] && !arguments[1] && type.form) return cast(parser, type, arguments[0]);
    if (!arguments[1] || arguments[2] || !lexeme_is(name, "min max __mul24 __umul24"))
        return term_unknown(parser->reader, LONG_TYPE);
    return term_binary(parser->reader,
                       lexeme_is(name, "min")   ? "min"
                       : lexeme_is(name, "max") ? "max"
                                                : "*",
                       arguments[0], arguments[1]);
}

static const SourceTerm *parse_primary(TermParser *parser) {
    while (lexeme_is(parser->at, "std cuda ::")) parser->at++;
    const Lexeme *first = parser->at;
    if (first->class == LEXEME_NUMBER) return parse_number(parser);
    if (lexeme_is(first, "(")) return parse_bracketed(parser);
    if (first->class != LEXEME_WORD) return term_unknown(parser->reader, LONG_TYPE);
    if (lexeme_is(first, "static_cast reinterpret_cast const_cast") &&
        lexeme_is(lexeme_find(first, "( ;"), "(")) {
        parser->at = lexeme_find(first, "(");
        return cast(parser, type_spelled(first + 2, parser->at, parser->vantage),
                    parse_bracketed(parser));
    }
    if (!lexeme_is(first + 1, "(")) return parse_term_name(parser);
    parser->at++;
    if (!lexeme_is(first, "sizeof")) return parse_call(parser, first);
    SourceType type = type_spelled(first + 2, first[1].partner, parser->vantage);
    parser->at = lexeme_after(parser->at);
    return type.size && !type.stars
               ? term_number((i64)type.size, (TermType){.bits = 64, .is_unsigned = true})
               : term_unknown(parser->reader, LONG_TYPE);
}

static const SourceTerm *subscripted(TermParser *parser, const SourceTerm *pointer,
                                     const SourceTerm *index) {
    bool followed = pointer->type.rank && pointer->type.strides[0];
    if (followed && pointer->type.rank > 1) return term_element(pointer, index);
    const SourceTerm *loaded = term_unknown(parser->reader, LONG_TYPE);
    if (followed) loaded->quantity->address = term_element(pointer, index);
    return loaded;
}

static const SourceTerm *parse_postfix(TermParser *parser) {
    const SourceTerm *term = parse_primary(parser);
    while (lexeme_is(parser->at, "[ ( . -> :: ++ --")) {
        if (lexeme_is(parser->at, "[")) {
            term = subscripted(parser, term, parse_bracketed(parser));
            continue;
        }
        bool names_member = lexeme_is(parser->at, ". -> ::");
        parser->at = lexeme_after(parser->at);
        parser->at += names_member && parser->at->class == LEXEME_WORD;
        term = term_unknown(parser->reader, LONG_TYPE);
    }
    return term;
}

// Whether the brackets hold a type.
static bool is_cast(const TermParser *parser) {
    const Lexeme *open = parser->at, *at = open + 1;
    if (!lexeme_is(open, "(") || at->class != LEXEME_WORD) return false;
    while (at->class == LEXEME_WORD || lexeme_is(at, "::")) at++;
    while (lexeme_is(at, "*")) at++;
    return at == open->partner && (lexeme_is(at - 1, "*") || at[1].class == LEXEME_WORD ||
                                   type_spelled(open + 1, at, parser->vantage).size);
}

static const SourceTerm *parse_unary(TermParser *parser) {
    const Lexeme *first = parser->at;
    if (is_cast(parser)) {
        parser->at = first->partner + 1;
        return cast(parser, type_spelled(first + 1, first->partner, parser->vantage),
                    parse_unary(parser));
    }
    if (!lexeme_is(first, "+ - ~ ! * & ++ --")) return parse_postfix(parser);
    parser->at++;
    const SourceTerm *operand = parse_unary(parser), *zero = term_number(0, INT_TYPE);
    if (lexeme_is(first, "+")) return operand;
    if (lexeme_is(first, "-")) return term_binary(parser->reader, "-", zero, operand);
    if (lexeme_is(first, "!")) return term_binary(parser->reader, "==", operand, zero);
    if (lexeme_is(first, "~"))
        return term_binary(parser->reader, "^", operand, term_number(-1, INT_TYPE));
    if (lexeme_is(first, "&") && operand->quantity && operand->quantity->address)
        return operand->quantity->address;
    return term_unknown(parser->reader, LONG_TYPE);
}

static const SourceTerm *parse_level(TermParser *parser, size_t level) {
    static const char *const levels[] = {"||",    "&&",        "|",     "^",   "&",
                                         "== !=", "< > <= >=", "<< >>", "+ -", "* / %"};
    if (level == COUNT_OF(levels)) return parse_unary(parser);
    const SourceTerm *term = parse_level(parser, level + 1);
    while (lexeme_is(parser->at, levels[level])) {
        Span op = parser->at++->text;
        term = term_binary(parser->reader, strndup(op.start, op.length), term,
                           parse_level(parser, level + 1));
    }
    return term;
}

const SourceTerm *parse_term(TermParser *parser) {
    const SourceTerm *condition = parse_level(parser, 0);
    if (!lexeme_is(parser->at, "?")) return condition;
    parser->at++;
    const SourceTerm *yes = parse_term(parser);
    parser->at += lexeme_is(parser->at, ":");
    const SourceTerm *no = parse_term(parser);
    return term_new((SourceTerm){"?", yes->type.rank ? yes->type : common_type(yes->type, no->type),
                                 .operands = {condition, yes, no}});
}

static TermParser parser_at(TermReader *reader, const Lexeme *at) {
    TermParser parser = {reader, reader->location->lead,
                         reader_vantage(reader, reader->location->lead), at, 0};
    parser.vantage.at = at;
    return parser;
}

const SourceTerm *term_read(TermReader *reader, const Lexeme **at) {
    TermParser parser = parser_at(reader, *at);
    const SourceTerm *term = parse_term(&parser);
    return *at = parser.at, term;
}

const SourceTerm *term_read_sum(TermReader *reader, const Lexeme **at) {
    TermParser parser = parser_at(reader, *at);
    const SourceTerm *term = parse_level(&parser, SHIFT_LEVEL);
    return *at = parser.at, term;
}

const SourceTerm *term_read_name(TermReader *reader, const Lexeme **at) {
    TermParser parser = parser_at(reader, *at);
    const SourceTerm *term = parse_term_name(&parser);
    return *at = parser.at, term;
}
