// A library computes the parts of a product in any order, so its result may overlap neither its
// inputs nor another result of the batch. It does not check that itself.
#pragma once
#include "cuda/libraries/dense/matrix.h"

// For a task that has just computed a member of its batch; after the last, this checks them all.
// An input may be NULL.
void overlap_check(TaskRun *run, const Matrix *result, const Matrix *input, const Matrix *other);
