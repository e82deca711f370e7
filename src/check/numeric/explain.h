// Says in the program's terms what made a bad result, and what to do about it.
#pragma once
#include "check/numeric/result.h"
#include "check/words.h"

typedef struct Explanation {
    Phrase deed;       // "divides by zero"
    Phrase expression; // "1 / 0"
    Phrase value;      // "inf"; empty for an integer
    const char *help;
} Explanation;

Explanation explain_result(const BadResult *result);
