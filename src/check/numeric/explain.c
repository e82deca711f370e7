#include "check/numeric/explain.h"

#include "code/ir/ir.h"

#include <math.h>
#include <string.h>

static Phrase number(double value) { return isnan(value) ? phrase("NaN") : phrase("%g", value); }

static const char *type_name(PtxType type) {
    return type == PTX_F16    ? "a half"
           : type == PTX_BF16 ? "a bfloat16"
           : type == PTX_F64  ? "a double"
                              : "a float";
}

static Explanation explained(const char *deed, Phrase expression, const char *help) {
    return (Explanation){phrase("%s", deed), expression, {""}, help};
}

static Explanation overflow(PtxType type, Phrase expression) {
    return explained(phrase("overflows %s", type_name(type)).text, expression,
                     type == PTX_F16 ? "a half holds at most 65,504. Compute and add up in float, "
                                       "and convert only the result; or scale the values down"
                                     : "see why the operands are so large, as in an iteration that "
                                       "diverges. If they are right, scale them down first");
}

static Explanation division(PtxType type, double a, double b, Phrase expression) {
    if (isinf(a))
        return explained("divides an infinity by an infinity", expression,
                         "treat that case apart, or keep the operands finite");
    if (b != 0) return overflow(type, expression);
    return explained(a == 0 ? "divides zero by zero" : "divides by zero", expression,
                     "test the divisor first, and leave that case out or give it a value of its "
                     "own. Look for a count or an index that "
                     "starts at 0, an empty row, or values that are all equal");
}

// a * b + c. An addition has a factor of 1, and a multiplication adds -0.
static Explanation multiply_add(PtxType type, double a, double b, double c) {
    bool adds = c != 0 || !signbit(c);
    Phrase sum = phrase("%s %c %s", number(c).text, b > 0 ? '+' : '-', number(a).text);
    Phrase product = phrase("%s * %s", number(a).text, number(b).text);
    Phrase expression = !adds          ? product
                        : fabs(b) == 1 ? sum
                                       : phrase("%s + %s", product.text, number(c).text);
    if ((isinf(a) && b == 0) || (a == 0 && isinf(b)))
        return explained("multiplies an infinity by zero", product,
                         "a factor of 0 does not hide an infinity. Choose with ?: instead, or "
                         "use a large finite number in its place");
    if (isinf(c))
        return explained("subtracts an infinity from an infinity", expression,
                         "treat that case apart. In a softmax, it is a row whose values so far "
                         "are all masked: skip those, or take 0 for a maximum that is -inf");
    return overflow(type, expression);
}

static Explanation function(PtxType type, const char *name, double x, Phrase expression) {
    if (!strncmp(name, "exp", 3))
        return explained(phrase("overflows %s in an exponential", type_name(type)).text, expression,
                         type == PTX_F64 ? "exp overflows above 709. In a softmax or a sum of "
                                           "exponentials, subtract the largest value first"
                                         : "expf overflows above 88, and in a half above 11. In a "
                                           "softmax or a sum of exponentials, subtract the largest "
                                           "value first");
    if (!strncmp(name, "log", 3))
        return explained(x == 0 ? "takes the logarithm of zero"
                                : "takes the logarithm of a negative number",
                         expression,
                         "keep the argument above 0, as with fmaxf(x, 1e-30f). A probability can "
                         "round to 0");
    if (strstr(name, "sqrt") && x < 0)
        return explained(
            "takes the square root of a negative number", expression,
            "see why it is negative. If rounding does that, as it can to a variance, "
            "clamp it with fmaxf(x, 0.0f). If the line calls acos or asin, the root is inside "
            "that: clamp its argument to [-1, 1] instead");
    if (!strcmp(name, "rsqrt")) return division(type, 1, 0, expression);
    return explained(phrase("calls %s where it has no finite value", name).text, expression,
                     "test or clamp the arguments first. Rounding can take one just outside its "
                     "range");
}

static Explanation function_of(PtxType type, const char *name, double x) {
    return function(type, name, x, phrase("%s(%s)", name, number(x).text));
}

static Explanation library_call(const BadResult *result) {
    const MathCall *call = result->call;
    const double *x = result->operands;
    if (call->operands == MATH_POWER_OF_TWO)
        return overflow(result->type, phrase("a power of about 2^%.0f", x[0]));
    if (result->operand_count == 1 && call->operands != MATH_NEGATIVE_BASE)
        return function_of(result->type, call->name, x[0]);
    Phrase expression =
        call->operands == MATH_NEGATIVE_BASE
            ? phrase("pow(x, y) with x < 0")
            : phrase("%s(%s, %s)", call->name, number(x[0]).text, number(x[1]).text);
    if (strcmp(call->name, "pow") != 0 || !isnan(result->value))
        return function(result->type, call->name, x[0], expression);
    return explained("raises a negative number to a fractional power", expression,
                     "clamp the base with fmaxf(x, 0.0f), or take the power of its size");
}

// The inlined logarithms and expf end in products that no program would write.
static Explanation product(PtxType type, double a, double b, double c) {
    // They scale whatever is below the least normal number, and so every negative one.
    double scale = a > 0 ? 1 : type == PTX_F64 ? 0x1p54 : 0x1p23;
    if (b == INFINITY && c == INFINITY) return function_of(type, "log", a / scale);
    if (type == PTX_F32 && MAX(a, b) == 0x1p126 && MIN(a, b) > 1 && isfinite(c))
        return function_of(type, "exp", log(a * b));
    return multiply_add(type, a, b, c);
}

static Explanation floating(const BadResult *result) {
    PtxType type = result->type;
    double a = result->operands[0], b = result->operands[1], c = result->operands[2];
    if (result->call) return library_call(result);
    switch (result->op) {
    case OP_ADD_F32:
    case OP_ADD_F64:
    case OP_ATOMIC: return multiply_add(type, b, 1, a);
    case OP_SUB_F32:
    case OP_SUB_F64: return multiply_add(type, b, -1, a);
    case OP_MUL_F32:
    case OP_MUL_F64: return product(type, a, b, -0.0);
    case OP_FMA_F16:
    case OP_FMA_F32:
    case OP_FMA_F64: return product(type, a, b, c);
    case OP_PRODUCT: {
        Phrase expression = phrase("a sum of products of two matrices");
        if (isinf(result->value)) return overflow(type, expression);
        return explained("multiplies matrices that hold an infinity", expression,
                         "an infinity times 0 is NaN, and so is the sum of opposite infinities. "
                         "Mask after the product, or with a large finite number");
    }
    case OP_DIV_F32:
    case OP_DIV_APPROX_F32:
    case OP_DIV_F64: return division(type, a, b, phrase("%s / %s", number(a).text, number(b).text));
    case OP_RCP_HIGH_F64: return division(type, 1, a, phrase("1 / %s", number(a).text));
    case OP_SQRT_F32:
    case OP_SQRT_F64: return function_of(type, "sqrt", a);
    case OP_RSQRT_F32:
    case OP_RSQRT_F64:
    case OP_RSQRT_HIGH_F64: return function_of(type, "rsqrt", a);
    case OP_EX2: return function_of(type, "exp2", a);
    case OP_LG2: return function_of(type, "log2", a);
    case OP_SIN: return function_of(type, "sin", a);
    case OP_COS: return function_of(type, "cos", a);
    default: return overflow(type, phrase("%s as %s", number(a).text, type_name(type)));
    }
}

static Phrase integer(const BadResult *result) {
    if (!ptx_type_is_signed(result->type)) return phrase("%" PRIu64, result->integer);
    return phrase("%" PRId64,
                  result->type == PTX_S32 ? (i32)result->integer : (i64)result->integer);
}

static Explanation quotient(const BadResult *result) {
    u32 op = result->op;
    bool remainder = op == OP_REM_U32 || op == OP_REM_S32 || op == OP_REM_U64 || op == OP_REM_S64;
    return explained("divides an integer by zero",
                     phrase("%s %c 0", integer(result).text, remainder ? '%' : '/'),
                     "test the divisor first. A GPU does not fault here, as a CPU would: it goes "
                     "on with a meaningless number");
}

static Explanation shift(const BadResult *result) {
    u32 bits = ptx_type_bits(result->type);
    bool left = result->op == OP_SHL_32 || result->op == OP_SHL_64;
    return explained(
        phrase("shifts a %u-bit number by %d", bits, (i32)result->count).text,
        phrase("%s %s %d", integer(result).text, left ? "<<" : ">>", (i32)result->count),
        bits == 32 && result->count < 64 && left
            ? "C++ leaves this undefined. A GPU shifts every bit out, and x86 takes the count "
              "modulo 32. If 64 bits are meant, shift a 64-bit number, as in 1ull << n"
            : "C++ leaves this undefined. A GPU shifts every bit out, and x86 takes the count "
              "modulo the width. Treat such counts apart");
}

Explanation explain_result(const BadResult *result) {
    if (result->kind != ORIGIN_NOT_FINITE)
        return result->kind == ORIGIN_SHIFT ? shift(result) : quotient(result);
    Explanation explanation = floating(result);
    explanation.value = number(result->value);
    return explanation;
}
