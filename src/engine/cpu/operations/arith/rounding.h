// The host's rounding direction. It is ROUND_NEAREST except inside one handler.
#pragma once
#include "code/ir/arithmetic.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <fenv.h>
#endif

// Loads and stores stay on their side of this, and so does the arithmetic between them.
ALWAYS_INLINE void rounding_set(Rounding rounding) {
    __asm__ volatile("" ::: "memory");
#if defined(__x86_64__)
    static const u32 controls[] = {_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN,
                                   _MM_ROUND_UP};
    _mm_setcsr(_MM_MASK_MASK | _MM_EXCEPT_MASK | controls[rounding % 4]);
#else
    static const int controls[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    fesetround(controls[rounding % 4]);
#endif
    __asm__ volatile("" ::: "memory");
}
