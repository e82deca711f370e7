// Vector handlers for the common cases of accesses and collectives. Each falls back on the general
// handler, before it has changed anything, when its case does not apply.
#pragma once
#include "engine/cpu/native/native.h"
#include "engine/cpu/simd.h"

// NULL if the instruction has no such handler.
typedef Handler FastChoice(const Insn *insn);

#define FAST_CHOICES(name) FastChoice name##_portable, name##_avx2, name##_avx512
FAST_CHOICES(fast_access);
FAST_CHOICES(fast_warp);
extern const FastAccesses fast_accesses_portable, fast_accesses_avx2, fast_accesses_avx512;

#if defined(__x86_64__)
#define FAST_FOR(simd, name)                                                                       \
    ((simd) == SIMD_AVX512 ? name##_avx512 : (simd) == SIMD_AVX2 ? name##_avx2 : name##_portable)
#else
#define FAST_FOR(simd, name) name##_portable
#endif
