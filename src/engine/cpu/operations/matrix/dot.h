// The arithmetic of a matrix product, on unpacked elements.
#pragma once
#include "code/ir/matrix.h"

// Where a sparse matrix of floats has nothing. Unlike a zero, it makes no NaN of an infinity.
#define ABSENT_ELEMENT UINT64_MAX

// The bits of the elements: A by rows and depth, B by depth and columns, and the sums by rows and
// columns. The sums are C before and D after.
typedef void Multiply(const Product *product, const u64 *a, const u64 *b, u32 b_step, u64 *sums,
                      u32 rows);
Multiply multiply_portable, multiply_avx2, multiply_avx512;

// The same results in a tenth of the time, for fused sums of finite numbers of moderate size.
// False, with nothing changed, for any others.
typedef bool QuickMultiply(const Product *product, const u64 *a, const u64 *b, u32 b_step,
                           u64 *sums, u32 rows);
QuickMultiply quick_multiply_portable, quick_multiply_avx2, quick_multiply_avx512;
