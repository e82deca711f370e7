// Evaluates C++ expressions as a thread would, but with no calls and no assignments. Beside the
// program's variables it knows the constants and simple macros of the source, gdb's
// `array[i]@count`, and earlier results as $1, $2 and so on.
#pragma once
#include "tool/debug/datum.h"
#include "tool/report/tokens.h"

// Its tokens are made once, and never freed.
typedef struct Expression {
    const char *text;
    const Lexeme *first;
} Expression;

Expression expression_read(const char *text);
bool expression_evaluate(const Viewpoint *view, Expression expression, Datum *result, Error *error);
// An unwritten result counts as false.
bool expression_test(const Viewpoint *view, Expression expression, bool *holds, Error *error);
const ValueType *expression_type(const Viewpoint *view,
                                 const char *text); // NULL unless it names one

size_t expression_remember(const Viewpoint *view, Datum datum); // returns N for $N
