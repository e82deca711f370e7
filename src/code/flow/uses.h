// Follows the value of one load or atomic to all that it is used for.
#pragma once
#include "code/flow/flow.h"

typedef struct ValueUses {
    bool decides;        // it is compared
    bool polls;          // it decides whether a loop goes on that makes the access again
    u32 loop;            // if so, the first step of the outermost such loop
    bool tests_own_bits; // its own bits are tested for a mark, such as a ready bit or a sentinel
    FlowList outputs;    // steps that take it as data: they store it, or make an address of it
    FlowList swaps;      // compare-and-swaps that it goes to
    FlowList guesses;    // those of them that expect these very bits
    FlowList rewrites;   // stores that put it, or what was computed from it, back in its own word
    bool recomputes;     // one of those stores the result of arithmetic
} ValueUses;

// A zeroed one but for `flow` is ready. It serves one search after another.
typedef struct UseSearch {
    const KernelFlow *flow;
    u8 *reached; // for each value, a bit for each form in which it has been reached
    FlowList pending;
} UseSearch;

// With `copies_only` it stops at arithmetic, which is enough to find the guesses.
ValueUses uses_find(UseSearch *search, const FlowStep *access, bool copies_only);
void value_uses_free(ValueUses *uses);
void use_search_free(UseSearch *search);
