// C++'s operators on values. A result has the flaw of any operand. On failure they set the error,
// and give a value that has no type.
#pragma once
#include "tool/debug/datum.h"

typedef struct Calculation {
    const Viewpoint *view;
    Error *error;
    bool idle; // only types matter, as in sizeof or past a && that has failed
} Calculation;

Datum operate_failure(const Calculation *sum, const char *format, ...) PRINTF_LIKE(2, 3);
Datum operate_unary(const Calculation *sum, char sign, Datum operand); // one of - + ! ~ * &
Datum operate_binary(const Calculation *sum, const char *sign, Datum left,
                     Datum right); // also gdb's @
Datum operate_index(const Calculation *sum, Datum array, Datum index);
Datum operate_member(const Calculation *sum, Datum whole, const char *name); // with . or ->
Datum operate_cast(const Calculation *sum, const ValueType *type, Datum operand);
