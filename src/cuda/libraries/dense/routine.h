// What the calls of the BLAS compute. Each is one of a few routines over matrices, done in double
// precision and rounded once to the result's type.
#pragma once
#include "cuda/libraries/dense/matrix.h"

typedef struct Routine {
    Task task;
    Multiplier alpha, beta;
    Matrix a, b, c;
    Transposition use_a, use_b;
    bool from_right; // in a solution or a scaling by a diagonal
} Routine;

// Each of these is a Task.compute for a Routine. An operand whose factor is zero is not read.
typedef void RoutineFunction(const void *routine, TaskRun *run);

RoutineFunction routine_product;          // c = alpha op(a) op(b) + beta c
RoutineFunction routine_product_in_place; // the same, where c may be one of the others
RoutineFunction routine_two_products;     // the same plus its mirror image, which is symmetric
RoutineFunction routine_solve;            // b = x, where op(a) x = alpha b
RoutineFunction routine_sum;              // c = alpha op(a) + beta op(b)
RoutineFunction routine_diagonal;         // c = diag(b) a
RoutineFunction routine_scale;  // a = alpha a; unlike a sum, this keeps a NaN when alpha is 0
RoutineFunction routine_rotate; // a, b = alpha a + beta b, alpha b - conj(beta) a
RoutineFunction routine_swap;   // a, b = b, a

// These give one number, c, from vectors.
RoutineFunction routine_dot; // if use_a is ADJOINT, a is conjugated
RoutineFunction routine_norm, routine_absolute_sum;
RoutineFunction routine_largest, routine_smallest; // the position, from 1
