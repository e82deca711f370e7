// Computes terms as C++ does.
#include "tool/report/terms.h"

static i64 converted(i64 value, TermType type) {
    u32 spare = type.rank || !type.bits ? 0 : 64 - type.bits;
    u64 top = (u64)value << spare;
    return type.is_unsigned ? (i64)(top >> spare) : (i64)top >> spare;
}

static bool is_less(i64 a, i64 b, TermType type) {
    return type.is_unsigned ? (u64)a < (u64)b : a < b;
}

static bool divide(char op, i64 a, i64 b, TermType type, i64 *value) {
    if (!b || (b == -1 && a == INT64_MIN)) return false;
    i64 quotient = type.is_unsigned ? (i64)((u64)a / (u64)b) : a / b;
    *value = op == '/' ? quotient : (i64)((u64)a - (u64)quotient * (u64)b);
    return true;
}

static i64 shift(char op, i64 a, i64 b, TermType type) {
    if (op == '<') return (i64)((u64)a << (b & 63));
    return type.is_unsigned ? (i64)((u64)a >> (b & 63)) : a >> (b & 63);
}

// The operands have one type already.
static bool combine(const char *op, i64 a, i64 b, TermType type, i64 *value) {
    bool doubled = op[0] == op[1];
    switch (op[0]) {
    case '+': *value = (i64)((u64)a + (u64)b); return true;
    case '-': *value = (i64)((u64)a - (u64)b); return true;
    case '*': *value = (i64)((u64)a * (u64)b); return true;
    case '/':
    case '%': return divide(op[0], a, b, type, value);
    case '&': *value = doubled ? a && b : a & b; return true;
    case '|': *value = doubled ? a || b : a | b; return true;
    case '^': *value = a ^ b; return true;
    case '=': *value = a == b; return true;
    case '!': *value = a != b; return true;
    case 'm': *value = is_less(a, b, type) == (op[1] == 'i') ? a : b; return true;
    default:
        *value = doubled  ? shift(op[0], a, b, type)
                 : a == b ? op[1] == '='
                          : is_less(a, b, type) == (op[0] == '<');
        return true;
    }
}

bool term_value(const SourceTerm *term, i64 *value) {
    const Quantity *quantity = term->quantity;
    i64 a = term->number, b = 0;
    if (quantity) {
        a = quantity->value;
        if (!quantity->is_set && !(quantity->definition && term_value(quantity->definition, &a)))
            return false;
    } else if (term->operands[0] && !term_value(term->operands[0], &a)) {
        return false;
    } else if (term->operands[2]) {
        if (!term_value(term->operands[a ? 1 : 2], &a)) return false;
    } else if (term->operands[1]) {
        if (!term_value(term->operands[1], &b) ||
            !combine(term->op, a, b, term->operands[0]->type, &a))
            return false;
    }
    *value = converted(a, term->type);
    return true;
}

const Quantity *term_root(const SourceTerm *term) {
    while (term && term->type.rank) {
        if (term->quantity && !term->quantity->definition) return term->quantity;
        term = term->quantity      ? term->quantity->definition
               : term->operands[2] ? NULL
                                   : term->operands[0];
    }
    return NULL;
}
