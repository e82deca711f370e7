#include "cuda/libraries/dense/routine.h"
#include "cuda/libraries/dense/openblas.h"
#include "cuda/libraries/dense/overlap.h"

#include <math.h>

static HostMatrix read_unless_zero(double complex factor, const Matrix *matrix, TaskRun *run) {
    return factor == 0 ? matrix_blank(matrix, run) : matrix_read(matrix, run);
}

// Returns whether it has read a and b.
static bool multiply(const Routine *r, TaskRun *run, bool mirrored) {
    double complex alpha = multiplier_read(&r->alpha, run), beta = multiplier_read(&r->beta, run);
    bool has_terms = alpha != 0 && r->a.rows && r->a.columns;
    HostMatrix a = has_terms ? matrix_read(&r->a, run) : (HostMatrix){0};
    HostMatrix b = has_terms ? matrix_read(&r->b, run) : (HostMatrix){0};
    HostMatrix c = read_unless_zero(beta, &r->c, run);
    if (run->failed) return false;
    if (has_terms && c.values) dense_multiply(alpha, a, r->use_a, b, r->use_b, beta, c);
    if (has_terms && c.values && mirrored)
        dense_multiply(r->c.structure == MATRIX_HERMITIAN ? conj(alpha) : alpha, b, r->use_a, a,
                       r->use_b, 1, c);
    for (u64 i = 0; !has_terms && i < dense_count(c); i++)
        dense_set(c, i, 0, dense_times(c, beta, dense_get(c, i, 0)));
    matrix_write(&r->c, run, c);
    return has_terms;
}

void routine_product(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    if (multiply(r, run, false)) overlap_check(run, &r->c, &r->a, &r->b);
}

void routine_product_in_place(const void *routine, TaskRun *run) { multiply(routine, run, false); }

void routine_two_products(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    if (multiply(r, run, true)) overlap_check(run, &r->c, &r->a, &r->b);
}

void routine_solve(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    double complex alpha = multiplier_read(&r->alpha, run);
    HostMatrix a = alpha == 0 ? (HostMatrix){0} : matrix_read(&r->a, run);
    HostMatrix b = read_unless_zero(alpha, &r->b, run);
    if (!run->failed && b.values && alpha != 0)
        FORTRAN(b, dtrsm, ztrsm, r->from_right ? "R" : "L", triangle_letter(&r->a),
                use_letter(r->use_a, a), "N", &b.rows, &b.columns, &alpha, MATRIX(a), MATRIX(b));
    matrix_write(&r->b, run, b);
    if (alpha != 0) overlap_check(run, &r->b, &r->a, NULL);
}

static HostMatrix read_term(double complex factor, const Matrix *term, Transposition use,
                            TaskRun *run) {
    return factor == 0 ? (HostMatrix){0} : dense_turned(run, matrix_read(term, run), use);
}

static void add_term(HostMatrix sum, double complex factor, HostMatrix term) {
    for (u64 i = 0; i < dense_count(term); i++)
        dense_set(sum, i, 0,
                  dense_get(sum, i, 0) + dense_times(sum, factor, dense_get(term, i, 0)));
}

void routine_sum(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    double complex alpha = multiplier_read(&r->alpha, run), beta = multiplier_read(&r->beta, run);
    HostMatrix a = read_term(alpha, &r->a, r->use_a, run),
               b = read_term(beta, &r->b, r->use_b, run);
    HostMatrix c = matrix_blank(&r->c, run);
    if (run->failed) return;
    add_term(c, alpha, a);
    add_term(c, beta, b);
    matrix_write(&r->c, run, c);
}

void routine_diagonal(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    HostMatrix a = matrix_read(&r->a, run), x = matrix_read(&r->b, run);
    if (run->failed) return;
    for (int column = 0; column < a.columns; column++)
        for (int row = 0; row < a.rows; row++)
            dense_set(a, row, column,
                      dense_times(a, dense_get(x, r->from_right ? column : row, 0),
                                  dense_get(a, row, column)));
    matrix_write(&r->c, run, a);
}

void routine_scale(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    double complex alpha = multiplier_read(&r->alpha, run);
    HostMatrix x = matrix_read(&r->a, run);
    for (int i = 0; i < x.rows; i++) dense_set(x, i, 0, dense_times(x, alpha, dense_get(x, i, 0)));
    matrix_write(&r->a, run, x);
}

void routine_rotate(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    double complex c = multiplier_read(&r->alpha, run), s = multiplier_read(&r->beta, run);
    HostMatrix a = matrix_read(&r->a, run), b = matrix_read(&r->b, run);
    for (int i = 0; i < b.rows; i++) {
        double complex x = dense_get(a, i, 0), y = dense_get(b, i, 0);
        dense_set(a, i, 0, dense_times(a, c, x) + dense_times(a, s, y));
        dense_set(b, i, 0, dense_times(a, c, y) - dense_times(a, conj(s), x));
    }
    matrix_write(&r->a, run, a);
    matrix_write(&r->b, run, b);
}

void routine_swap(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    HostMatrix a = matrix_read(&r->a, run), b = matrix_read(&r->b, run);
    matrix_write(&r->a, run, b);
    matrix_write(&r->b, run, a);
}

void routine_dot(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    HostMatrix a = matrix_read(&r->a, run), b = matrix_read(&r->b, run);
    double complex total = 0;
    for (int i = 0; i < b.rows; i++) {
        double complex x = dense_get(a, i, 0);
        total += dense_times(a, r->use_a == ADJOINT ? conj(x) : x, dense_get(b, i, 0));
    }
    matrix_write_number(&r->c, run, total);
}

void routine_norm(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    HostMatrix x = matrix_read(&r->a, run);
    matrix_write_number(&r->c, run, x.values ? dense_norm(x) : 0);
}

static double size_of(double complex x) { return fabs(creal(x)) + fabs(cimag(x)); }

void routine_absolute_sum(const void *routine, TaskRun *run) {
    const Routine *r = routine;
    HostMatrix x = matrix_read(&r->a, run);
    double total = 0;
    for (int i = 0; i < x.rows; i++) total += size_of(dense_get(x, i, 0));
    matrix_write_number(&r->c, run, total);
}

static void find_extreme(const Routine *r, TaskRun *run, double sign) {
    HostMatrix x = matrix_read(&r->a, run);
    int position = 0;
    double best = 0;
    for (int i = 0; i < x.rows; i++) {
        double size = sign * size_of(dense_get(x, i, 0));
        if (!position || size > best) position = i + 1, best = size;
    }
    matrix_write_number(&r->c, run, position);
}

void routine_largest(const void *routine, TaskRun *run) { find_extreme(routine, run, 1); }
void routine_smallest(const void *routine, TaskRun *run) { find_extreme(routine, run, -1); }
