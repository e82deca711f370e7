// Constant expressions (PTX ISA, "Constant Expressions"): C's operators on 64-bit integers, and
// arithmetic on doubles.
#include "code/ptx/parser.h"

static Constant integer(u64 bits, bool is_unsigned) {
    return (Constant){PTX_OPERAND_INT, bits, is_unsigned};
}

static Constant parse_unary(Lexer *lexer);

static Constant parse_parenthesised(Lexer *lexer) {
    bool to_unsigned = lex_accept(lexer, ".u64");
    if (to_unsigned || lex_accept(lexer, ".s64")) {
        lex_expect(lexer, ")");
        return integer(parse_unary(lexer).bits, to_unsigned);
    }
    Constant inner = parse_constant(lexer);
    lex_expect(lexer, ")");
    return inner;
}

static Constant negated(Constant value) {
    if (value.kind == PTX_OPERAND_INT)
        value.bits = -value.bits;
    else
        value.bits ^= UINT64_C(1) << (value.kind == PTX_OPERAND_F32 ? 31 : 63);
    return value;
}

static Constant parse_literal(Lexer *lexer) {
    if (lex_accept(lexer, "WARP_SZ")) return integer(32, false);
    TokenKind kind = lexer->token.kind;
    if (kind != TOKEN_INT && kind != TOKEN_F32 && kind != TOKEN_F64) {
        lex_unexpected(lexer, "a value");
        return integer(0, false);
    }
    Token token = lex_next(lexer);
    if (kind == TOKEN_INT)
        return integer(token.value,
                       token.value > INT64_MAX || token.text.start[token.text.length - 1] == 'U');
    return (Constant){kind == TOKEN_F32 ? PTX_OPERAND_F32 : PTX_OPERAND_F64, token.value, false};
}

static Constant parse_unary(Lexer *lexer) {
    if (lexer->token.kind != TOKEN_PUNCTUATION) return parse_literal(lexer);
    Constant value;
    lex_enter(lexer);
    if (lex_accept(lexer, "-"))
        value = negated(parse_unary(lexer));
    else if (lex_accept(lexer, "+"))
        value = parse_unary(lexer);
    else if (lex_accept(lexer, "!"))
        value = integer(!parse_unary(lexer).bits, false);
    else if (lex_accept(lexer, "~"))
        value = integer(~parse_unary(lexer).bits, true);
    else if (lex_accept(lexer, "("))
        value = parse_parenthesised(lexer);
    else
        value = parse_literal(lexer);
    lex_leave(lexer);
    return value;
}

#define PAIR(first, second) ((first) | (second) << 8)

static int operator_at(const Lexer *lexer) {
    Substring text = lexer->token.text;
    if (lexer->token.kind != TOKEN_PUNCTUATION) return 0;
    return text.length == 1 ? text.start[0] : PAIR(text.start[0], text.start[1]);
}

// 0 if it is no binary operator.
static int precedence(int op) {
    switch (op) {
    case PAIR('|', '|'): return 1;
    case PAIR('&', '&'): return 2;
    case '|': return 3;
    case '^': return 4;
    case '&': return 5;
    case PAIR('=', '='):
    case PAIR('!', '='): return 6;
    case '<':
    case '>':
    case PAIR('<', '='):
    case PAIR('>', '='): return 7;
    case PAIR('<', '<'):
    case PAIR('>', '>'): return 8;
    case '+':
    case '-': return 9;
    case '*':
    case '/':
    case '%': return 10;
    default: return 0;
    }
}

static Constant divide(Lexer *lexer, int op, u64 a, u64 b, bool is_unsigned) {
    if (!b) {
        lex_fail(lexer, "a constant is divided by zero");
        return integer(0, false);
    }
    if (op == '%') return integer(a % b, true);
    if (is_unsigned) return integer(a / b, true);
    return integer((i64)b == -1 ? -a : (u64)((i64)a / (i64)b), false);
}

static Constant apply_to_integers(Lexer *lexer, int op, Constant left, Constant right) {
    u64 a = left.bits, b = right.bits;
    bool is_unsigned = left.is_unsigned || right.is_unsigned;
    bool less = is_unsigned ? a < b : (i64)a < (i64)b;
    switch (op) {
    case PAIR('|', '|'): return integer(a || b, false);
    case PAIR('&', '&'): return integer(a && b, false);
    case '|': return integer(a | b, true);
    case '^': return integer(a ^ b, true);
    case '&': return integer(a & b, true);
    case PAIR('=', '='): return integer(a == b, false);
    case PAIR('!', '='): return integer(a != b, false);
    case '<': return integer(less, false);
    case '>': return integer(!less && a != b, false);
    case PAIR('<', '='): return integer(less || a == b, false);
    case PAIR('>', '='): return integer(!less, false);
    case PAIR('<', '<'): return integer(a << (b & 63), left.is_unsigned);
    case PAIR('>', '>'):
        return integer(left.is_unsigned ? a >> (b & 63) : (u64)((i64)a >> (b & 63)),
                       left.is_unsigned);
    case '+': return integer(a + b, is_unsigned);
    case '-': return integer(a - b, is_unsigned);
    case '*': return integer(a * b, is_unsigned);
    default: return divide(lexer, op, a, b, is_unsigned);
    }
}

static Constant apply(Lexer *lexer, int op, Constant left, Constant right) {
    if (left.kind == PTX_OPERAND_INT && right.kind == PTX_OPERAND_INT)
        return apply_to_integers(lexer, op, left, right);
    double a, b;
    memcpy(&a, &left.bits, sizeof a);
    memcpy(&b, &right.bits, sizeof b);
    bool doubles = left.kind == PTX_OPERAND_F64 && right.kind == PTX_OPERAND_F64;
    switch (doubles ? op : 0) {
    case '+': a += b; break;
    case '-': a -= b; break;
    case '*': a *= b; break;
    case '/': a /= b; break;
    default: lex_fail(lexer, "this operator does not apply to these constants");
    }
    memcpy(&left.bits, &a, sizeof a);
    return left;
}

static Constant parse_binary(Lexer *lexer, int weakest) {
    Constant left = parse_unary(lexer);
    for (int op; precedence(op = operator_at(lexer)) >= weakest;) {
        lex_next(lexer);
        left = apply(lexer, op, left, parse_binary(lexer, precedence(op) + 1));
    }
    return left;
}

Constant parse_constant(Lexer *lexer) {
    Constant condition = parse_binary(lexer, 1);
    if (!lex_accept(lexer, "?")) return condition;
    lex_enter(lexer);
    Constant yes = parse_constant(lexer);
    lex_expect(lexer, ":");
    Constant no = parse_constant(lexer);
    lex_leave(lexer);
    return condition.bits ? yes : no;
}

u64 parse_integer(Lexer *lexer) {
    Constant value = parse_constant(lexer);
    if (value.kind != PTX_OPERAND_INT) lex_fail(lexer, "expected an integer");
    return value.bits;
}

bool at_symbol(const Lexer *lexer) {
    return lexer->token.kind == TOKEN_NAME && !lex_at(lexer, "WARP_SZ");
}

u64 parse_offset(Lexer *lexer) {
    return lex_at(lexer, "+") || lex_at(lexer, "-") ? parse_integer(lexer) : 0;
}
