// The numeric check of a product of matrices.
#pragma once
#include "engine/cpu/operations/matrix/dense.h"

bool sums_are_finite(const Product *product, const Dense *sums);
// Gives an origin to each sum that is a NaN or an infinity though its terms were better. `addends`
// are the sums as they were before.
void sums_judge(const Warp *warp, const Place *place, const Product *p, const Dense *a,
                const Dense *b, const Dense *addends, Dense *sums);
