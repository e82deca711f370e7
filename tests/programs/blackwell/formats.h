// Random factors of a product, and their values as CUDA's own headers read them.
#pragma once
#include "tcgen05.h"

#include <cmath>
#include <cuda_bf16.h>
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

enum Type { F16, BF16, TF32, U8, S8, E4M3, E5M2, E2M3, E3M2, E2M1, UE8M0, UE4M3 };

inline int bits_of(Type type) {
    return type == TF32                   ? 32
           : type <= BF16                 ? 16
           : type == E2M1                 ? 4
           : type == E2M3 || type == E3M2 ? 6
                                          : 8;
}

template <class T> T from_bits(unsigned bits) {
    T value;
    memcpy((void *)&value, &bits, sizeof value);
    return value;
}

inline float value_of(Type type, unsigned bits) {
    switch (type) {
    case F16: return from_bits<__half>(bits);
    case BF16: return from_bits<__nv_bfloat16>(bits);
    case TF32: return from_bits<float>(bits);
    case U8: return bits;
    case S8: return (signed char)bits;
    case E5M2: return (float)from_bits<__nv_fp8_e5m2>(bits);
    case E2M3: return (float)from_bits<__nv_fp6_e2m3>(bits);
    case E3M2: return (float)from_bits<__nv_fp6_e3m2>(bits);
    case E2M1: return (float)from_bits<__nv_fp4_e2m1>(bits);
    case UE8M0: return ldexpf(1, (int)bits - 127);
    default: return (float)from_bits<__nv_fp8_e4m3>(bits);
    }
}

// If `exact`, it is a multiple of a half below 8, so that no sum of products is rounded.
inline unsigned random_element(Type type, bool exact) {
    if (type == UE8M0) return exact ? 126 + next_random() % 3 : 120 + next_random() % 15;
    for (;;) {
        unsigned bits = next_random() >> (32 - bits_of(type));
        if (type == UE4M3) bits &= 0x7f;
        if (exact && bits_of(type) > 8) bits &= ~0U << (bits_of(type) - (type == F16 ? 8 : 11));
        float size = fabsf(value_of(type, bits));
        if (type == U8 || type == S8) return bits;
        if (exact ? size < 8 && size * 2 == floorf(size * 2) : size < 300 && size > 0.001f)
            return bits;
    }
}

// Where the two halves of a chunk of four go, in a sparse matrix.
inline unsigned random_code() {
    static const unsigned codes[] = {0x4, 0x8, 0xc, 0x9, 0xd, 0xe};
    return codes[next_random() % 6];
}

// A matrix with a row for each row of A, or each column of B.
struct Factor {
    Type type;
    int depth, scale_count;
    std::vector<unsigned> bits, scales, codes;
    std::vector<double> values; // scaled, and with the zeros of a sparse one

    Factor(Type type, int rows, int depth, bool sparse, int scale_count, Type scale_type,
           bool exact)
        : type(type), depth(depth >> sparse), scale_count(scale_count), values(rows * depth) {
        int chunk = type == TF32 ? 2 : type == E2M1 && depth == 128 ? 8 : 4;
        for (int i = 0; i < rows * scale_count; i++)
            scales.push_back(random_element(scale_type, exact));
        for (int i = 0; sparse && i < rows * depth / chunk; i++)
            codes.push_back(chunk == 2 ? (next_random() % 2 ? 0x4 : 0xe) : random_code());
        for (int i = 0; i < rows * this->depth; i++) {
            int at = i, half = chunk / 2, part = i % half;
            if (sparse && chunk == 2) at = i * 2 + (codes[i] == 0xe);
            if (sparse && chunk > 2)
                at = i / half * chunk + (codes[i / half] >> part * 2 / half * 2 & 3) * (chunk / 4) +
                     part % (chunk / 4);
            bits.push_back(random_element(type, exact));
            values[at] = value_of(type, bits[i]);
            if (scale_count) values[at] *= value_of(scale_type, scales[at * scale_count / depth]);
        }
    }

    // As a register or tensor memory holds it, where each element takes `width` bits.
    unsigned word(int row, int first, int width) const {
        unsigned result = 0, shift = type == E2M1 && width == 8 ? 2 : 0;
        for (int i = 0; i < 32 / width; i++)
            result |= bits[row * depth + first + i] << (i * width + shift);
        return result;
    }

    unsigned scale_word(int row, int first_byte) const {
        unsigned result = 0;
        for (int i = 0; i < scale_count; i++)
            result |= scales[row * scale_count + i] << (first_byte + i) * 8;
        return result;
    }
};

inline double dot(const Factor &a, int row, const Factor &b, int column) {
    double sum = 0;
    for (int k = 0; k < b.depth; k++)
        sum += a.values[row * b.depth + k] * b.values[column * b.depth + k];
    return sum;
}
