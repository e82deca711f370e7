// The types of the libraries' numbers. The host computes on doubles, whatever the type.
#pragma once
#include "base/base.h"

// Numbered as cudaDataType.
typedef enum Element {
    ELEMENT_F32 = 0,
    ELEMENT_F64 = 1,
    ELEMENT_F16 = 2,
    ELEMENT_I8 = 3,
    ELEMENT_C32 = 4,
    ELEMENT_C64 = 5,
    ELEMENT_C16 = 6,
    ELEMENT_U8 = 8,
    ELEMENT_I32 = 10,
    ELEMENT_BF16 = 14,
    ELEMENT_CBF16 = 15,
    ELEMENT_I64 = 24,
    ELEMENT_E4M3 = 28,
    ELEMENT_E5M2 = 29,
} Element;

u32 element_bytes(Element type); // 0 for a type that is not listed here

// The type of a complex element's parts, or a real one's own.
Element element_real(Element type);

static inline bool element_is_complex(Element type) { return element_real(type) != type; }

// How many doubles stand for one element.
static inline u32 element_parts(Element type) { return 1 + element_is_complex(type); }

static inline bool element_is_half(Element type) {
    return type == ELEMENT_F16 || type == ELEMENT_BF16;
}

static inline bool element_is_fp8(Element type) {
    return type == ELEMENT_E4M3 || type == ELEMENT_E5M2;
}

// Whether it is one of the BLAS's four: S, D, C or Z.
static inline bool element_is_standard(Element type) {
    return element_real(type) == ELEMENT_F32 || element_real(type) == ELEMENT_F64;
}

// Expands X(LETTER, letter, TYPE, REAL) for each precision. REAL is the type of a magnitude.
#define REAL_PRECISIONS(X) X(S, s, ELEMENT_F32, ELEMENT_F32) X(D, d, ELEMENT_F64, ELEMENT_F64)
#define COMPLEX_PRECISIONS(X) X(C, c, ELEMENT_C32, ELEMENT_F32) X(Z, z, ELEMENT_C64, ELEMENT_F64)

void elements_read(Element type, const void *from, u64 count, double *to);
// The 8-bit types saturate.
void elements_write(Element type, const double *from, u64 count, void *to);
