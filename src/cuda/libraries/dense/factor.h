// Factorisations and what is solved with them, for cuSOLVER and for cuBLAS's batches. LAPACK does
// the work, and the names in the comments are those of its routines.
#pragma once
#include "cuda/libraries/dense/routine.h"

typedef struct Factoring {
    Task task;
    Matrix a, b;
    Matrix list; // the pivots, tau, or the eigenvalues or singular values
    Matrix u, v; // singular vectors
    Matrix info;
    Transposition use;
    bool from_right;
    char job_u, job_v; // which vectors are wanted, in LAPACK's letters
    int form;          // of a generalised eigenproblem
    // Of an eigenproblem with a `count` to give: only the values in (least, most] count, or if
    // `by_rank` those with such positions, from 1.
    Matrix count;
    double least, most;
    bool by_rank;
} Factoring;

// Each of these is a Task.compute for a Factoring. With no list of pivots, no rows are exchanged.
RoutineFunction factor_lu;              // getrf
RoutineFunction factor_lu_solve;        // getrs
RoutineFunction factor_lu_invert;       // getri, from a into b
RoutineFunction factor_invert;          // getrf and getri, from a into b
RoutineFunction factor_cholesky;        // potrf
RoutineFunction factor_cholesky_solve;  // potrs
RoutineFunction factor_cholesky_invert; // potri
RoutineFunction factor_triangle_invert; // trtri
RoutineFunction factor_qr;              // geqrf
RoutineFunction factor_qr_expand;       // orgqr, from the reflectors in a into b
RoutineFunction factor_qr_apply;        // ormqr
RoutineFunction factor_least_squares;   // gels
RoutineFunction spectrum_symmetric;     // syevd, or sygvd if there is a b; vectors go to u
RoutineFunction spectrum_general;       // geev, with the right vectors in v
RoutineFunction spectrum_singular;      // gesvd; `use` is applied to V^H before it is stored

// The `info` of each member of a batch.
static inline Matrix info_at(const void *info) {
    return matrix_strided(vector_at(info ? "info" : NULL, ELEMENT_I32, info, 1, 1), 1);
}

// `type` is that of an index. `pivots` may be NULL.
static inline Matrix pivots_at(Element type, const void *pivots, i64 count) {
    return matrix_strided(vector_at(pivots ? "ipiv" : NULL, type, pivots, pivots ? count : 0, 1),
                          count);
}
