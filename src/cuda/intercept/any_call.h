// One type for passing on a call whose parameters are not known. On x86-64 the first six integers
// or pointers lie in registers, floating-point numbers in others, and the rest on the stack. A
// function ignores what lies beyond its own, so any that needs no more can be called as this one.
#pragma once
#include "base/base.h"

enum { REGISTER_ARGUMENTS = 6, STACK_ARGUMENTS = 18 };

typedef struct AnyStack {
    u64 words[STACK_ARGUMENTS];
} AnyStack;

typedef int AnyFunction(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, double x, double y,
                        AnyStack rest);

// The same arguments, to be read or kept.
typedef struct AnyArguments {
    u64 words[REGISTER_ARGUMENTS + STACK_ARGUMENTS];
    double reals[2];
} AnyArguments;
