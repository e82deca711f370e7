// LU, Cholesky and QR.
#include "cuda/libraries/dense/factor.h"
#include "cuda/libraries/dense/openblas.h"

#include <string.h>

// Room for LAPACK's blocked algorithms, as its `work` and `lwork`.
#define BLOCK_ROOM(dense) (64 * (MAX((dense).rows, (dense).columns) + 65))
#define WORK(run, dense)                                                                           \
    task_scratch(run, BLOCK_ROOM(dense), sizeof(double complex)), INTEGER(BLOCK_ROOM(dense))

static void finish(const Factoring *f, TaskRun *run, const Matrix *result, HostMatrix dense,
                   int info) {
    matrix_write(result, run, dense);
    matrix_write_number(&f->info, run, info);
}

// LAPACK always pivots. Returns its `info`.
static int eliminate_in_order(HostMatrix a) {
    for (int k = 0; k < MIN(a.rows, a.columns); k++) {
        double complex pivot = dense_get(a, k, k);
        if (pivot == 0) return k + 1;
        for (int i = k + 1; i < a.rows; i++) dense_set(a, i, k, dense_get(a, i, k) / pivot);
        for (int j = k + 1; j < a.columns; j++)
            for (int i = k + 1; i < a.rows; i++)
                dense_set(a, i, j, dense_get(a, i, j) - dense_get(a, i, k) * dense_get(a, k, j));
    }
    return 0;
}

static int *eliminate(TaskRun *run, HostMatrix a, int *info) {
    int *pivots = task_scratch(run, a.rows, sizeof(int));
    FORTRAN(a, dgetrf, zgetrf, &a.rows, &a.columns, MATRIX(a), pivots, info);
    return pivots;
}

void factor_lu(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), list = matrix_blank(&f->list, run);
    if (run->failed) return;
    int info = f->list.name ? 0 : eliminate_in_order(a);
    const int *pivots = f->list.name ? eliminate(run, a, &info) : NULL;
    for (int i = 0; pivots && i < list.rows; i++) list.values[i] = pivots[i];
    matrix_write(&f->list, run, list);
    finish(f, run, &f->a, a, info);
}

static int *read_pivots(const Factoring *f, TaskRun *run, int count) {
    HostMatrix list = matrix_read(&f->list, run);
    int *pivots = task_scratch(run, count, sizeof(int));
    for (int i = 0; i < count && !run->failed; i++) {
        double row = f->list.name ? list.values[i] : i + 1;
        if (row >= 1 && row <= count) {
            pivots[i] = (int)row;
            continue;
        }
        task_report(run, FINDING_API_ERROR, "pass the pivots that getrf gave, which count from 1",
                    "ipiv[%d] is %.0f, but the rows are numbered from 1 to %d", i, row, count);
        task_fail(run);
    }
    return pivots;
}

void factor_lu_solve(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), b = matrix_read(&f->b, run);
    int *pivots = read_pivots(f, run, a.rows), info = 0;
    if (run->failed) return;
    FORTRAN(a, dgetrs, zgetrs, use_letter(f->use, a), &a.rows, &b.columns, MATRIX(a), pivots,
            MATRIX(b), &info);
    finish(f, run, &f->b, b, info);
}

static void invert_factors(const Factoring *f, TaskRun *run, HostMatrix a, const int *pivots) {
    int info = 0;
    if (run->failed) return;
    FORTRAN(a, dgetri, zgetri, &a.rows, MATRIX(a), pivots, WORK(run, a), &info);
    finish(f, run, &f->b, a, info);
}

void factor_lu_invert(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run);
    invert_factors(f, run, a, read_pivots(f, run, a.rows));
}

void factor_invert(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run);
    invert_factors(f, run, a, eliminate(run, a, INTEGER(0)));
}

void factor_cholesky(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run);
    int info = 0;
    FORTRAN(a, dpotrf, zpotrf, triangle_letter(&f->a), &a.rows, MATRIX(a), &info);
    finish(f, run, &f->a, a, info);
}

void factor_cholesky_solve(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), b = matrix_read(&f->b, run);
    int info = 0;
    if (run->failed) return;
    FORTRAN(a, dpotrs, zpotrs, triangle_letter(&f->a), &a.rows, &b.columns, MATRIX(a), MATRIX(b),
            &info);
    finish(f, run, &f->b, b, info);
}

void factor_cholesky_invert(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run);
    int info = 0;
    FORTRAN(a, dpotri, zpotri, triangle_letter(&f->a), &a.rows, MATRIX(a), &info);
    finish(f, run, &f->a, a, info);
}

void factor_triangle_invert(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run);
    int info = 0;
    FORTRAN(a, dtrtri, ztrtri, triangle_letter(&f->a), "N", &a.rows, MATRIX(a), &info);
    finish(f, run, &f->a, a, info);
}

void factor_qr(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), tau = matrix_blank(&f->list, run);
    int info = 0;
    if (run->failed) return;
    FORTRAN(a, dgeqrf, zgeqrf, &a.rows, &a.columns, MATRIX(a), tau.values, WORK(run, a), &info);
    matrix_write(&f->list, run, tau);
    finish(f, run, &f->a, a, info);
}

void factor_qr_expand(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), tau = matrix_read(&f->list, run);
    HostMatrix q = matrix_blank(&f->b, run);
    int info = 0;
    if (run->failed) return;
    memcpy(q.values, a.values, dense_count(a) * a.parts * sizeof(double));
    FORTRAN(q, dorgqr, zungqr, &q.rows, &q.columns, &tau.rows, MATRIX(q), tau.values, WORK(run, q),
            &info);
    finish(f, run, &f->b, q, info);
}

void factor_qr_apply(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), tau = matrix_read(&f->list, run);
    HostMatrix c = matrix_read(&f->b, run);
    int info = 0;
    if (run->failed) return;
    FORTRAN(c, dormqr, zunmqr, f->from_right ? "R" : "L", use_letter(f->use, c), &c.rows,
            &c.columns, &tau.rows, MATRIX(a), tau.values, MATRIX(c), WORK(run, c), &info);
    finish(f, run, &f->b, c, info);
}

void factor_least_squares(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), b = matrix_read(&f->b, run);
    int info = 0;
    if (run->failed) return;
    FORTRAN(a, dgels, zgels, "N", &a.rows, &a.columns, &b.columns, MATRIX(a), MATRIX(b),
            WORK(run, b), &info);
    matrix_write(&f->a, run, a);
    finish(f, run, &f->b, b, info);
}
