#include "tool/debug/operators.h"

#include "base/text.h"

#include <math.h>
#include <stdarg.h>

// An operand as arithmetic sees it: arrays have become pointers, and small types larger ones.
typedef struct OperandValue {
    const ValueType *type; // NULL if it is no number
    Scalar value;
} OperandValue;

Datum operate_failure(const Calculation *sum, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!*sum->error->text) vsnprintf(sum->error->text, sizeof sum->error->text, format, arguments);
    va_end(arguments);
    return (Datum){0};
}

static OperandValue number_of(const Calculation *sum, Datum datum) {
    if (!datum.type) return (OperandValue){0};
    datum = datum_referent(sum->view, datum);
    const ValueType *type = type_plain(datum.type);
    if (type->kind == TYPE_ARRAY && datum.in_memory)
        return (OperandValue){type_pointer_to(type->target), {.bits = datum.address}};
    if (!kind_is_scalar(type->kind) || type->size > sizeof(u64)) {
        operate_failure(sum, "A value of type %s is not a number.",
                        type_declaration(datum.type, ""));
        return (OperandValue){0};
    }
    if (datum_is_lost(datum) && !sum->idle) {
        operate_failure(sum, "The value has been optimized out.");
        return (OperandValue){0};
    }
    OperandValue number = {type, datum_scalar(sum->view, datum)};
    if (kind_is_float(type->kind) && type->size < sizeof(float))
        number.type = type_builtin("float");
    if (kind_is_integer(type->kind))
        number.type = type->size < sizeof(int)
                          ? type_builtin("int")
                          : type_integer(type->size <= sizeof(int) ? 4 : 8, type->is_signed);
    return number;
}

static bool is_real(OperandValue number) { return number.type->kind == TYPE_FLOAT; }
static bool is_pointer(OperandValue number) { return number.type->kind == TYPE_POINTER; }
static bool is_true(OperandValue number) {
    return is_real(number) ? number.value.real != 0 : number.value.bits != 0;
}

static Datum made(const Calculation *sum, const ValueType *type, Scalar value) {
    if (value.flaw == FLAW_UNWRITTEN || value.flaw == FLAW_COPIED) value.flaw = FLAW_COMPUTED;
    return datum_of_scalar(sum->view, type, value);
}

static Datum truth(const Calculation *sum, bool value, Flaw flaw) {
    return made(sum, type_builtin("bool"), (Scalar){.bits = value, .flaw = flaw});
}

static Datum converted(const Calculation *sum, const ValueType *type, OperandValue number) {
    Scalar value = number.value;
    if (type_kind(type) == TYPE_BOOL)
        value.bits = is_true(number);
    else if (is_real(number))
        value.bits = fabs(value.real) < 0x1p63               ? (u64)(i64)value.real
                     : value.real > 0 && value.real < 0x1p64 ? (u64)value.real
                                                             : 0;
    return datum_of_scalar(sum->view, type, value);
}

Datum operate_cast(const Calculation *sum, const ValueType *type, Datum operand) {
    if (operand.type && type_plain(operand.type) == type_plain(type))
        return operand.type = type, operand;
    OperandValue number = number_of(sum, operand);
    if (!number.type) return (Datum){0};
    if (!kind_is_scalar(type_kind(type)) || type_size(type) > sizeof(u64) ||
        (kind_is_float(type_kind(type)) && type_size(type) < sizeof(float)))
        return operate_failure(sum, "Invalid cast.");
    return converted(sum, type, number);
}

static Datum pointed_to(const Calculation *sum, OperandValue pointer) {
    if (!pointer.type) return (Datum){0};
    if (!is_pointer(pointer)) return operate_failure(sum, "That is not a pointer or an array.");
    if (type_kind(pointer.type->target) == TYPE_VOID)
        return operate_failure(sum,
                               "Cast this pointer first, since it does not say what it points to.");
    if (pointer.value.flaw && !sum->idle)
        return operate_failure(sum, "The address is %s.", flaw_text(pointer.value.flaw));
    return datum_at(pointer.type->target, pointer.value.bits);
}

Datum operate_unary(const Calculation *sum, char sign, Datum operand) {
    if (!operand.type) return operand;
    operand = datum_referent(sum->view, operand);
    if (sign == '&')
        return operand.in_memory
                   ? datum_of_scalar(sum->view, type_pointer_to(operand.type),
                                     (Scalar){.bits = operand.address})
                   : operate_failure(sum, "That has no address, since it is not in memory.");
    OperandValue number = number_of(sum, operand);
    if (sign == '*' || !number.type) return pointed_to(sum, number);
    if (sign == '!') return truth(sum, !is_true(number), number.value.flaw);
    if (is_pointer(number) || (sign == '~' && is_real(number)))
        return operate_failure(sum, "Invalid operand of %c.", sign);
    if (sign == '-')
        number.value = (Scalar){-number.value.bits, -number.value.real, number.value.flaw};
    if (sign == '~') number.value.bits = ~number.value.bits;
    return made(sum, number.type, number.value);
}

// `order` is below 0, 0 or above 0, or NaN.
static bool compares(const char *sign, double order, bool *result) {
    if (!is_one_of(sign, strlen(sign), "== != < > <= >=")) return false;
    *result = *sign == '!' ? order != 0
                           : (order == 0 && sign[1]) || (order < 0 && *sign == '<') ||
                                 (order > 0 && *sign == '>');
    return true;
}

static Datum on_pointers(const Calculation *sum, const char *sign, OperandValue left,
                         OperandValue right, Flaw flaw) {
    if (same_text(sign, "+") && !is_pointer(left)) return on_pointers(sum, sign, right, left, flaw);
    u64 a = left.value.bits, b = right.value.bits,
        size = is_pointer(left) ? MAX(type_size(left.type->target), 1) : 0;
    bool result = false;
    if (compares(sign, (a > b) - (a < b), &result)) return truth(sum, result, flaw);
    if (size && same_text(sign, "-") && is_pointer(right))
        return made(
            sum, type_builtin("long"),
            (Scalar){.bits = (u64)((i64)(a - b) / (i64)MIN(size, INT64_MAX)), .flaw = flaw});
    if (!size || sign[1] || !strchr("+-", *sign) || is_pointer(right) || is_real(right))
        return operate_failure(sum, "Invalid operands of %s.", sign);
    return made(sum, left.type,
                (Scalar){.bits = *sign == '+' ? a + b * size : a - b * size, .flaw = flaw});
}

static Datum on_reals(const Calculation *sum, const char *sign, const ValueType *type, double a,
                      double b, Flaw flaw) {
    bool result = false;
    if (compares(sign, a == b ? 0 : a - b, &result)) return truth(sum, result, flaw);
    if (sign[1] || !strchr("+-*/", *sign)) return operate_failure(sum, "%s needs integers.", sign);
    return made(sum, type,
                (Scalar){.real = *sign == '+'   ? a + b
                                 : *sign == '-' ? a - b
                                 : *sign == '*' ? a * b
                                                : a / b,
                         .flaw = flaw});
}

static u64 divided(char sign, u64 a, u64 b, bool is_signed) {
    if (is_signed && (i64)b == -1) return sign == '/' ? -a : 0;
    if (is_signed) return (u64)(sign == '/' ? (i64)a / (i64)b : (i64)a % (i64)b);
    return sign == '/' ? a / b : a % b;
}

static Datum on_integers(const Calculation *sum, const char *sign, const ValueType *type, u64 a,
                         u64 b, Flaw flaw) {
    bool result = false, less = type->is_signed ? (i64)a < (i64)b : a < b;
    u64 bits = 0;
    if (compares(sign, a == b ? 0 : less ? -1 : 1, &result)) return truth(sum, result, flaw);
    switch (*sign) {
    case '+': bits = a + b; break;
    case '-': bits = a - b; break;
    case '*': bits = a * b; break;
    case '&': bits = a & b; break;
    case '|': bits = a | b; break;
    case '^': bits = a ^ b; break;
    case '<': bits = b < 64 ? a << b : 0; break;
    case '>': bits = type->is_signed ? (u64)((i64)a >> MIN(b, 63)) : b < 64 ? a >> b : 0; break;
    default:
        if (!b && !flaw && !sum->idle) return operate_failure(sum, "Division by zero.");
        bits = b ? divided(*sign, a, b, type->is_signed) : 0;
    }
    return made(sum, type, (Scalar){.bits = bits, .flaw = flaw});
}

// The usual arithmetic conversions.
static const ValueType *common_type(OperandValue a, OperandValue b) {
    if (is_real(a) != is_real(b)) return is_real(a) ? a.type : b.type;
    if (a.type->size != b.type->size) return a.type->size > b.type->size ? a.type : b.type;
    return a.type->is_signed ? b.type : a.type;
}

static Datum repeated(const Calculation *sum, Datum first, OperandValue count) {
    if (!first.type || !count.type) return (Datum){0};
    first = datum_referent(sum->view, first);
    if (!first.in_memory)
        return operate_failure(sum, "Only values in memory can be extended with '@'.");
    if (count.type->kind != TYPE_INTEGER || count.value.flaw || (i64)count.value.bits <= 0)
        return operate_failure(sum, "'@' needs a count above 0.");
    return datum_at(datum_array_type(first.type, count.value.bits), first.address);
}

Datum operate_binary(const Calculation *sum, const char *sign, Datum left, Datum right) {
    if (*sign == '@') return repeated(sum, left, number_of(sum, right));
    OperandValue a = number_of(sum, left), b = number_of(sum, right);
    if (!a.type || !b.type) return (Datum){0};
    Flaw flaw = a.value.flaw ?: b.value.flaw;
    if (is_pointer(a) || is_pointer(b)) return on_pointers(sum, sign, a, b, flaw);
    bool shifts = (same_text(sign, "<<") || same_text(sign, ">>")) && !is_real(b);
    const ValueType *type = shifts ? a.type : common_type(a, b);
    Scalar x = datum_scalar(sum->view, converted(sum, type, a)),
           y = shifts ? b.value : datum_scalar(sum->view, converted(sum, type, b));
    return type->kind == TYPE_FLOAT ? on_reals(sum, sign, type, x.real, y.real, flaw)
                                    : on_integers(sum, sign, type, x.bits, y.bits, flaw);
}

Datum operate_index(const Calculation *sum, Datum array, Datum index) {
    OperandValue at = number_of(sum, index);
    if (!array.type || !at.type) return (Datum){0};
    if (at.type->kind != TYPE_INTEGER) return operate_failure(sum, "An index must be an integer.");
    if (at.value.flaw && !sum->idle)
        return operate_failure(sum, "The index is %s.", flaw_text(at.value.flaw));
    array = datum_referent(sum->view, array);
    const ValueType *type = type_plain(array.type);
    if (type->kind != TYPE_ARRAY) {
        Datum first = pointed_to(sum, number_of(sum, array));
        return first.type
                   ? datum_at(first.type, first.address + at.value.bits * type_size(first.type))
                   : first;
    }
    if (!array.in_memory && at.value.bits >= type->count && !sum->idle)
        return operate_failure(sum, "The array has no such element.");
    return datum_element(array, (i64)at.value.bits);
}

Datum operate_member(const Calculation *sum, Datum whole, const char *name) {
    if (whole.type) whole = datum_referent(sum->view, whole);
    if (whole.type &&
        (type_kind(whole.type) == TYPE_POINTER || type_kind(whole.type) == TYPE_ARRAY))
        whole = operate_unary(sum, '*', whole);
    Datum member;
    if (!whole.type) return whole;
    return datum_find_member(sum->view, whole, name, &member)
               ? member
               : operate_failure(sum, "There is no member named %s.", name);
}
