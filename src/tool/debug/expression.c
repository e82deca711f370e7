// Recursive descent that computes as it goes. After a failure every rule gives a value with no
// type.
#include "tool/debug/expression.h"

#include "tool/debug/names.h"
#include "tool/debug/operators.h"
#include "tool/report/declarations.h"
#include "tool/report/words.h"

#include <ctype.h>

enum {
    DEEPEST_EXPRESSION = 200,
    MOST_RULES = 100000,
    MOST_REMEMBERED_BYTES = 1 << 16,
    LONGEST_NAME = 256
};

typedef struct Evaluator {
    Calculation sum;
    const Lexeme *first, *at;
    Vantage source; // within the definition of a constant; else its file is NULL
    u32 depth, rules;
} Evaluator;

typedef struct NameText {
    char text[LONGEST_NAME];
} NameText;

static VEC(Datum) remembered;

size_t expression_remember(const Viewpoint *view, Datum datum) {
    u64 size = type_size(datum.type);
    const WireByte *bytes =
        size <= MOST_REMEMBERED_BYTES ? datum_bytes(view, datum, 0, size) : NULL;
    if (bytes)
        datum = (Datum){datum.type, .bytes = memcpy(xalloc((size + 1) * sizeof *bytes), bytes,
                                                    size * sizeof *bytes)};
    if (!bytes) datum.bytes = NULL;
    return VEC_PUSH(&remembered, datum) + 1;
}

Expression expression_read(const char *text) {
    text = xformat("%s", text);
    return (Expression){text, lexed_text(text)};
}

static NameText text_of(const Lexeme *lexeme) {
    NameText name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)lexeme->text.length, lexeme->text.start);
    return name;
}

static bool accept(Evaluator *in, const char *choices) {
    return lexeme_is(in->at, choices) && in->at++;
}

static Datum unexpected(const Evaluator *in) {
    if (lexeme_is(in->at, "= += -= *= /= ++ --"))
        return operate_failure(
            &in->sum,
            "Values cannot be changed, since going back relies on the run repeating exactly.");
    return in->at->class ? operate_failure(&in->sum, "A syntax error in expression, near `%s'.",
                                           in->at->text.start)
                         : operate_failure(
                               &in->sum,
                               "The expression is incomplete, or its brackets do not match.");
}

static Datum closed_by(Evaluator *in, const char *sign, Datum datum) {
    return !datum.type || accept(in, sign) ? datum : unexpected(in);
}

static Datum integer(const Evaluator *in, const char *type, u64 value) {
    return datum_of_scalar(in->sum.view, type_builtin(type), (Scalar){.bits = value});
}

static const ValueType *parse_builtin_type(Evaluator *in) {
    const char *base = "int";
    bool is_unsigned = false, is_signed = false;
    u32 longs = 0;
    const Lexeme *first = in->at;
    for (; lexeme_is(in->at, "unsigned signed short long int char"); in->at++) {
        is_unsigned |= lexeme_is(in->at, "unsigned");
        is_signed |= lexeme_is(in->at, "signed");
        longs += lexeme_is(in->at, "long");
        if (lexeme_is(in->at, "short char")) base = lexeme_is(in->at, "short") ? "short" : "char";
    }
    NameText name;
    snprintf(name.text, sizeof name.text, "%s%s",
             is_unsigned                 ? "unsigned "
             : is_signed && *base == 'c' ? "signed "
                                         : "",
             longs > 1 ? "long long"
             : longs   ? "long"
                       : base);
    return in->at > first ? type_builtin(name.text) : NULL;
}

// The debug information does not always have the namespaces and classes of a type or a constant.
static const Lexeme *last_of_name(const Lexeme *at) {
    at += lexeme_is(at, "::");
    while (at->class == LEXEME_WORD && lexeme_is(at + 1, "::")) at += 2;
    return at;
}

// NULL, with nothing consumed, unless a type comes next.
static const ValueType *parse_type(Evaluator *in) {
    const Lexeme *start = in->at;
    while (accept(in, QUALIFIERS " struct class union enum")) continue;
    const ValueType *type = parse_builtin_type(in);
    const Lexeme *name = last_of_name(in->at);
    Datum hiding;
    if (!type && name->class == LEXEME_WORD &&
        (type = names_find_type(in->sum.view, text_of(name).text))) {
        in->at = name + 1;
        if (!type_builtin(text_of(name).text) &&
            names_find(in->sum.view, text_of(name).text, &hiding))
            type = NULL;
    }
    for (; type && lexeme_is(in->at, "* " QUALIFIERS); in->at++)
        if (lexeme_is(in->at, "*")) type = type_pointer_to(type);
    if (!type) in->at = start;
    return type;
}

const ValueType *expression_type(const Viewpoint *view, const char *text) {
    Evaluator in = {{view, &(Error){""}, true}, .at = lexed_text(text)};
    const ValueType *type = parse_type(&in);
    return in.at->class ? NULL : type;
}

static Datum parse_character(Evaluator *in) {
    static const char escapes[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    const char *text = in->at->text.start;
    if (*text != '\'' || in->at->text.length < 3) return unexpected(in);
    in->at++;
    if (text[1] != '\\') return integer(in, "char", (u8)text[1]);
    if (isdigit((u8)text[2]) || text[2] == 'x')
        return integer(in, "char",
                       strtoul(text + 2 + (text[2] == 'x'), NULL, text[2] == 'x' ? 16 : 8));
    return integer(
        in, "char",
        (u8)(strchr(escapes, text[2]) ? meanings[strchr(escapes, text[2]) - escapes] : text[2]));
}

static const char *integer_type(u64 value, const char *suffix, size_t length, bool is_decimal) {
    bool is_unsigned = memchr(suffix, 'u', length) || memchr(suffix, 'U', length);
    bool is_long =
        length > is_unsigned || value > (is_unsigned || !is_decimal ? UINT32_MAX : INT32_MAX);
    is_unsigned |= value > (is_long ? INT64_MAX : INT32_MAX);
    return is_long       ? (is_unsigned ? "unsigned long" : "long")
           : is_unsigned ? "unsigned int"
                         : "int";
}

// A number such as 1e-3 is several tokens.
static Datum parse_number(Evaluator *in) {
    const char *text = in->at->text.start;
    bool is_binary = !strncasecmp(text, "0b", 2);
    char *end = NULL, *real_end = NULL;
    u64 value = strtoull(text + 2 * is_binary, &end, is_binary ? 2 : 0);
    double real = strtod(text, &real_end);
    bool is_real = real_end > end && !isdigit((u8)*end);
    const char *suffix = is_real ? real_end : end;
    size_t length = strspn(suffix, is_real ? "fF" : "uUlL");
    while (in->at->class && in->at->text.start < suffix + length) in->at++;
    if (suffix == text || in->at[-1].text.start + in->at[-1].text.length != suffix + length)
        return operate_failure(&in->sum, "Invalid number, near `%s'.", text);
    if (is_real)
        return datum_of_scalar(in->sum.view, type_builtin(length ? "float" : "double"),
                               (Scalar){.real = real});
    return integer(in, integer_type(value, suffix, length, *text != '0'), value);
}

static Datum parse_conditional(Evaluator *in);

static bool is_constant(const Declaration *declaration) {
    if (declaration->as != DECLARED_VARIABLE || !declaration->specifiers) return declaration->value;
    for (const Lexeme *at = declaration->specifiers; at < declaration->name; at++)
        if (lexeme_is(at, "const constexpr")) return declaration->value;
    return false;
}

// Compilers leave constants and macros out of the debug information, so they come from the source.
static Datum constant_named(Evaluator *in, const Lexeme *name) {
    const CodeFrame *frame = &in->sum.view->frame->code;
    static Map signatures;
    Vantage from = in->source;
    if (!from.file && frame->file) {
        if (!(from.signature = map_get(&signatures, hash_text(frame->symbol))))
            map_put(&signatures, hash_text(frame->symbol),
                    (void *)(from.signature = demangled(frame->symbol)));
        from.file = lexed_file(frame->file, "");
        from.at = lexeme_on_line(from.file, frame->line);
    }
    Declaration declaration = from.file ? declaration_of(name->text, from) : (Declaration){0};
    if (!is_constant(&declaration)) return (Datum){0};
    Evaluator inner = {{in->sum.view, &(Error){""}, in->sum.idle},
                       NULL,
                       declaration.specifiers,
                       from,
                       in->depth,
                       in->rules};
    if (declaration.as == DECLARED_VARIABLE)
        inner.source = (Vantage){declaration.file, declaration.name, from.signature};
    while (inner.at && accept(&inner, "static inline constexpr __device__")) continue;
    const ValueType *type = inner.at ? parse_type(&inner) : NULL;
    inner.at = declaration.value;
    Datum value = parse_conditional(&inner);
    in->rules = inner.rules;
    // A macro such as `4 + 4` means something else in the middle of an expression.
    bool is_whole =
        lexeme_after(declaration.value + lexeme_is(declaration.value, "- +")) == inner.at ||
        declaration.as == DECLARED_VARIABLE || (name == in->first && !name[1].class);
    if (!is_whole || (inner.at->class && !lexeme_is(inner.at, "; , ) }"))) return (Datum){0};
    return type ? operate_cast(&inner.sum, type, value) : value;
}

static Datum parse_history(Evaluator *in) {
    NameText name = text_of(in->at++);
    char *end = NULL;
    size_t number = name.text[1] ? strtoul(name.text + 1, &end, 10) : remembered.count;
    if (!number || number > remembered.count || (end && *end))
        return operate_failure(&in->sum, "There is no value %s.", name.text);
    return remembered.items[number - 1];
}

static Datum parse_name(Evaluator *in) {
    const Lexeme *name = last_of_name(in->at);
    if (name->class != LEXEME_WORD) return unexpected(in);
    NameText whole = {""};
    for (; in->at <= name; in->at++)
        strncat(whole.text, text_of(in->at).text, sizeof whole.text - strlen(whole.text) - 1);
    Datum datum;
    if (lexeme_is(name, "true false")) return integer(in, "bool", lexeme_is(name, "true"));
    if (lexeme_is(name, "nullptr NULL"))
        return datum_of_scalar(in->sum.view, type_pointer_to(type_builtin("void")), (Scalar){0});
    if (lexeme_is(in->at, "(")) return operate_failure(&in->sum, "Functions cannot be called.");
    if (!in->source.file && names_find(in->sum.view, whole.text, &datum)) return datum;
    if ((datum = constant_named(in, name)).type) return datum;
    return operate_failure(
        &in->sum, "No symbol \"%s\" in current context.%s", whole.text,
        in->sum.view->frame->code.scope ? "" : " This code was not compiled with -G.");
}

static Datum parse_primary(Evaluator *in) {
    if (accept(in, "(")) return closed_by(in, ")", parse_conditional(in));
    if (in->at->class == LEXEME_NUMBER ||
        (lexeme_is(in->at, ".") && in->at[1].class == LEXEME_NUMBER))
        return parse_number(in);
    if (in->at->class == LEXEME_TEXT) return parse_character(in);
    return in->at->class && *in->at->text.start == '$' ? parse_history(in) : parse_name(in);
}

static Datum parse_postfix(Evaluator *in) {
    Datum datum = parse_primary(in);
    while (datum.type) {
        if (accept(in, "["))
            datum = operate_index(&in->sum, datum, closed_by(in, "]", parse_conditional(in)));
        else if (accept(in, ". ->"))
            datum = in->at->class == LEXEME_WORD
                        ? operate_member(&in->sum, datum, text_of(in->at++).text)
                        : unexpected(in);
        else
            break;
    }
    return datum;
}

// A type between brackets, or NULL.
static const ValueType *parse_enclosed_type(Evaluator *in) {
    const Lexeme *start = in->at;
    const ValueType *type = accept(in, "(") ? parse_type(in) : NULL;
    if (type && accept(in, ")")) return type;
    in->at = start;
    return NULL;
}

static Datum parse_unary(Evaluator *in);

static Datum parse_sizeof(Evaluator *in) {
    bool idle = in->sum.idle;
    in->sum.idle = true;
    const ValueType *type = parse_enclosed_type(in);
    Datum operand = type ? (Datum){.type = type} : parse_unary(in);
    in->sum.idle = idle;
    return operand.type
               ? integer(in, "unsigned long", type_size(datum_referent(in->sum.view, operand).type))
               : operand;
}

static Datum parse_unary(Evaluator *in) {
    if (in->depth == DEEPEST_EXPRESSION || in->rules++ > MOST_RULES)
        return operate_failure(&in->sum, "The expression is too deep.");
    in->depth++;
    const ValueType *type = parse_enclosed_type(in);
    Datum datum;
    if (type) {
        datum = operate_cast(&in->sum, type, parse_unary(in));
    } else if (accept(in, "- + ! ~ * &")) {
        char sign = *in->at[-1].text.start;
        datum = operate_unary(&in->sum, sign, parse_unary(in));
    } else {
        datum = accept(in, "sizeof") ? parse_sizeof(in) : parse_postfix(in);
    }
    in->depth--;
    return datum;
}

static Scalar truth_of(const Evaluator *in, Datum *datum) {
    *datum = operate_cast(&in->sum, type_builtin("bool"), *datum);
    return datum->type ? datum_scalar(in->sum.view, *datum) : (Scalar){0};
}

// From the loosest to the tightest.
static const char *const levels[] = {
    "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "@", "+ -", "* / %"};
enum { LOGICAL_LEVELS = 2 };

static Datum parse_binary(Evaluator *in, size_t level) {
    if (level == COUNT_OF(levels)) return parse_unary(in);
    Datum left = parse_binary(in, level + 1);
    while (left.type && accept(in, levels[level])) {
        NameText sign = text_of(in->at - 1);
        if (level >= LOGICAL_LEVELS) {
            left = operate_binary(&in->sum, sign.text, left, parse_binary(in, level + 1));
            continue;
        }
        Scalar truth = truth_of(in, &left);
        bool idle = in->sum.idle, decides = truth.flaw || (truth.bits != 0) == (*sign.text == '|');
        in->sum.idle |= decides;
        Datum right = parse_binary(in, level + 1);
        truth_of(in, &right);
        in->sum.idle = idle;
        if (left.type && (!decides || !right.type)) left = right;
    }
    return left;
}

static Datum parse_conditional(Evaluator *in) {
    Datum condition = parse_binary(in, 0);
    if (!condition.type || in->depth == DEEPEST_EXPRESSION || !accept(in, "?")) return condition;
    Scalar truth = truth_of(in, &condition);
    bool idle = in->sum.idle;
    in->depth++;
    in->sum.idle = idle || !truth.bits;
    Datum yes = closed_by(in, ":", parse_conditional(in));
    in->sum.idle = idle || truth.bits;
    Datum no = yes.type ? parse_conditional(in) : yes;
    in->sum.idle = idle;
    in->depth--;
    return !no.type ? no : !condition.type || truth.flaw ? condition : truth.bits ? yes : no;
}

bool expression_evaluate(const Viewpoint *view, Expression expression, Datum *result,
                         Error *error) {
    *error->text = '\0';
    Evaluator in = {{view, error, false}, expression.first, .at = expression.first};
    *result = parse_conditional(&in);
    if (result->type && in.at->class) *result = unexpected(&in);
    return result->type;
}

bool expression_test(const Viewpoint *view, Expression expression, bool *holds, Error *error) {
    Datum result;
    if (!expression_evaluate(view, expression, &result, error)) return false;
    Scalar truth = truth_of(&(Evaluator){.sum = {view, error, false}}, &result);
    *holds = truth.bits && !truth.flaw;
    return result.type;
}
