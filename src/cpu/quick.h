// Vector handlers for the common cases of accesses and collectives. Each falls back on the general
// handler, before it has changed anything, when its case does not apply.
#pragma once
#include "cpu/simd.h"

// NULL if the instruction has no such handler.
typedef Handler QuickChoice(const Insn *insn);

#define QUICK_CHOICES(name) QuickChoice name##_portable, name##_avx2, name##_avx512
QUICK_CHOICES(quick_access);
QUICK_CHOICES(quick_warp);

#if defined(__x86_64__)
#define QUICK_FOR(simd, name)                                                                      \
    ((simd) == SIMD_AVX512 ? name##_avx512 : (simd) == SIMD_AVX2 ? name##_avx2 : name##_portable)
#else
#define QUICK_FOR(simd, name) name##_portable
#endif
