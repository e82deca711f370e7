// Eigenvalues and singular values.
#include "cuda/libraries/dense/factor.h"
#include "cuda/libraries/dense/openblas.h"

#include <math.h>
#include <string.h>

// LAPACK would print a complaint about a NaN, on the program's standard output.
static bool is_finite(HostMatrix dense) {
    for (u64 i = 0; i < dense_count(dense) * dense.parts; i++)
        if (!isfinite(dense.values[i])) return false;
    return true;
}

// Returns the `info` of an iteration that has not converged.
static int give_up(HostMatrix values) {
    for (int i = 0; i < values.rows; i++) dense_set(values, i, 0, NAN);
    return 1;
}

static int solve_symmetric(const Factoring *f, TaskRun *run, HostMatrix a, HostMatrix b,
                           HostMatrix values) {
    int n = a.rows, info = 0, room = 1 + 70 * n + 2 * n * n, integer_room = 3 + 5 * n;
    double *work = task_scratch(run, room, a.parts * sizeof(double));
    int *integers = task_scratch(run, integer_room, sizeof(int));
    double *reals = task_scratch(run, a.parts == 2 ? room : 0, sizeof(double));
    const char *triangle = triangle_letter(&f->a);
    // A complex routine takes one workspace more.
#define SOLVE(real_name, complex_name, ...)                                                        \
    (a.parts == 2 ? FORTRAN(a, real_name, complex_name, __VA_ARGS__, values.values, work, &room,   \
                            reals, &room, integers, &integer_room, &info)                          \
                  : FORTRAN(a, real_name, complex_name, __VA_ARGS__, values.values, work, &room,   \
                            integers, &integer_room, &info))
    if (f->b.name)
        SOLVE(dsygvd, zhegvd, &f->form, &f->job_u, triangle, &n, MATRIX(a), MATRIX(b));
    else
        SOLVE(dsyevd, zheevd, &f->job_u, triangle, &n, MATRIX(a));
    return info;
}

// Moves the wanted values and their vectors to the front, and returns how many there are.
static int keep_wanted(const Factoring *f, HostMatrix vectors, HostMatrix values) {
    size_t height = (size_t)vectors.rows * vectors.parts;
    int kept = 0;
    for (int i = 0; i < values.rows; i++) {
        double key = f->by_rank ? i + 1 : values.values[i];
        if (!(key > f->least && key <= f->most)) continue;
        memmove(vectors.values + kept * height, vectors.values + i * height,
                height * sizeof(double));
        values.values[kept++] = values.values[i];
    }
    return kept;
}

void spectrum_symmetric(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), b = matrix_read(&f->b, run);
    HostMatrix values = matrix_blank(&f->list, run);
    if (run->failed) return;
    int info =
        is_finite(a) && is_finite(b) ? solve_symmetric(f, run, a, b, values) : give_up(values);
    if (f->count.name) matrix_write_number(&f->count, run, keep_wanted(f, a, values));
    matrix_write(f->u.name ? &f->u : &f->a, run, a);
    matrix_write(&f->b, run, b);
    matrix_write(&f->list, run, values);
    matrix_write_number(&f->info, run, info);
}

void spectrum_general(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), values = matrix_blank(&f->list, run);
    HostMatrix v = matrix_blank(&f->v, run);
    if (run->failed) return;
    int n = a.rows, info = 0, room = 70 * (n + 1);
    double *work = task_scratch(run, room, sizeof(double complex));
    // For a real matrix, the real parts and then the imaginary ones.
    HostMatrix parts = dense_zeros(run, n, 2, 1);
    if (!is_finite(a))
        info = give_up(values);
    else if (a.parts == 2)
        openblas_routine("zgeev_")("N", &f->job_v, &n, MATRIX(a), values.values, NULL, INTEGER(1),
                                   MATRIX(v), work, &room, parts.values, &info, (size_t)1,
                                   (size_t)1);
    else
        openblas_routine("dgeev_")("N", &f->job_v, &n, MATRIX(a), parts.values, parts.values + n,
                                   NULL, INTEGER(1), MATRIX(v), work, &room, &info, (size_t)1,
                                   (size_t)1);
    if (a.parts == 1 && !info)
        values.values = dense_turned(run, parts, values.parts == 2 ? TRANSPOSED : AS_STORED).values;
    matrix_write(&f->a, run, a);
    matrix_write(&f->list, run, values);
    matrix_write(&f->v, run, v);
    matrix_write_number(&f->info, run, info);
}

void spectrum_singular(const void *task, TaskRun *run) {
    const Factoring *f = task;
    HostMatrix a = matrix_read(&f->a, run), values = matrix_blank(&f->list, run);
    HostMatrix u = matrix_blank(&f->u, run),
               vt = dense_turned(run, matrix_blank(&f->v, run), f->use);
    if (run->failed) return;
    int info = 0, room = 70 * (a.rows + a.columns + 1) + 3 * values.rows * values.rows;
    double *work = task_scratch(run, room, a.parts * sizeof(double));
    double *reals = task_scratch(run, values.rows, 5 * sizeof(double));
#define DECOMPOSE(...)                                                                             \
    FORTRAN(a, dgesvd, zgesvd, &f->job_u, &f->job_v, &a.rows, &a.columns, MATRIX(a),               \
            values.values, MATRIX(u), MATRIX(vt), work, &room, __VA_ARGS__)
    if (!is_finite(a))
        info = give_up(values);
    else if (a.parts == 2)
        DECOMPOSE(reals, &info);
    else
        DECOMPOSE(&info);
    matrix_write(&f->a, run, a);
    matrix_write(&f->list, run, values);
    matrix_write(&f->u, run, u);
    matrix_write(&f->v, run, dense_turned(run, vt, f->use));
    matrix_write_number(&f->info, run, info);
}
