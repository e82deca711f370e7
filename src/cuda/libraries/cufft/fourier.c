// Stockham's form of the Cooley-Tukey algorithm, and Bluestein's for large prime factors.
#include "cuda/libraries/cufft/fourier.h"
#include "cuda/libraries/dense/openblas.h"

#include <math.h>
#include <string.h>

// A step's matrix has at most USUAL_RADIX rows, or LARGEST_RADIX if that is a prime.
enum { USUAL_RADIX = 16, LARGEST_RADIX = 127 };

// exp(sign 2 pi i k / n), which is exact at each quarter of the circle.
static double complex root(u64 k, u64 n, int sign) {
    static const double complex quarters[] = {1, I, -1, -I};
    k %= n;
    double complex value = quarters[4 * k / n] * cexp(I * M_PI_2 * (double)(4 * k % n) / (double)n);
    return sign < 0 ? conj(value) : value;
}

static double complex *complex_zeros(u64 count) { return xalloc(count * sizeof(double complex)); }

// The size of the next step for sequences of this length; 0 if all its factors are too large.
static int radix_of(i64 length) {
    for (int radix = USUAL_RADIX; radix > 1; radix--)
        if (length % radix == 0) return radix;
    for (int radix = USUAL_RADIX; radix <= LARGEST_RADIX; radix++)
        if (length % radix == 0) return radix;
    return 0;
}

static HostMatrix as_matrix(double complex *values, i64 rows, i64 columns) {
    return (HostMatrix){(double *)values, (int)rows, (int)columns, 2};
}

// Leaves `radix` times as many sequences, each shorter by that factor. The digit of the frequency
// that it has found becomes the slowest part of their inner offset.
static void step(double complex *data, FourierAxis axis, int radix, int sign) {
    i64 rest = axis.length / radix, rows = rest * axis.inner;
    double complex *matrix = complex_zeros((u64)radix * radix), *turns = complex_zeros(axis.length);
    double complex *product = complex_zeros(rows * radix);
    for (int i = 0; i < radix * radix; i++)
        matrix[i] = root((u64)(i / radix) * (i % radix), radix, sign);
    for (i64 i = 0; i < axis.length; i++)
        turns[i] = root(i / radix * (i % radix), axis.length, sign);
    for (i64 outer = 0; outer < axis.outer; outer++) {
        dense_multiply(1, as_matrix(data, rows, radix), AS_STORED, as_matrix(matrix, radix, radix),
                       AS_STORED, 0, as_matrix(product, rows, radix));
        for (i64 j = 0; j < rest; j++)
            for (int digit = 0; digit < radix; digit++)
                for (i64 i = 0; i < axis.inner; i++)
                    *data++ = product[digit * rows + j * axis.inner + i] * turns[j * radix + digit];
    }
    free(matrix);
    free(turns);
    free(product);
}

// The transform is a convolution with a chirp, and that is done by transforms of a power of two.
static void convolve(double complex *data, FourierAxis axis, int sign) {
    i64 n = axis.length, inner = axis.inner, size = 1;
    while (size < 2 * n - 1) size *= 2;
    double complex *chirp = complex_zeros(n), *filter = complex_zeros(size);
    double complex *padded = complex_zeros(axis.outer * size * inner);
    for (i64 k = 0; k < n; k++) {
        chirp[k] = root(k * k, 2 * n, sign);
        filter[k] = filter[(size - k) % size] = conj(chirp[k]) / (double)size;
    }
    i64 count = axis.outer * n * inner, gap = (size - n) * inner;
    for (i64 i = 0; i < count; i++)
        padded[i + i / (n * inner) * gap] = data[i] * chirp[i / inner % n];
    fourier_transform(filter, (FourierAxis){1, size, 1}, -1);
    fourier_transform(padded, (FourierAxis){axis.outer, size, inner}, -1);
    for (i64 i = 0; i < axis.outer * size * inner; i++) padded[i] *= filter[i / inner % size];
    fourier_transform(padded, (FourierAxis){axis.outer, size, inner}, 1);
    for (i64 i = 0; i < count; i++)
        data[i] = padded[i + i / (n * inner) * gap] * chirp[i / inner % n];
    free(chirp);
    free(filter);
    free(padded);
}

void fourier_transform(double complex *data, FourierAxis axis, int sign) {
    for (int radix; axis.length > 1; axis.length /= radix, axis.inner *= radix) {
        if (!(radix = radix_of(axis.length))) {
            convolve(data, axis, sign);
            return;
        }
        step(data, axis, radix, sign);
    }
}
