// cuBLAS computes the parts of a product in any order, so its result may overlap neither its inputs
// nor another result of the batch. It does not check that itself.
#pragma once
#include "cuda/libraries/routine.h"

// For a product whose operands are all valid.
void overlap_check(const Routine *product, Occasion occasion);
