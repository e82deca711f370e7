// Computes cuBLAS's routines. As in the BLAS, an operand whose factor is zero is not read.
#include "cuda/libraries/routine.h"
#include "cuda/libraries/openblas.h"
#include "cuda/libraries/overlap.h"

#include <math.h>
#include <string.h>

// A routine's operands, as far as it has read them.
typedef struct Values {
    double complex alpha, beta;
    double *a, *b, *c;
    u32 parts;
} Values;

static double complex get(const Values *values, const double *dense, u64 i) {
    return values->parts == 2 ? __builtin_complex(dense[2 * i], dense[2 * i + 1]) : dense[i];
}

static void put(const Values *values, double *dense, u64 i, double complex value) {
    memcpy(dense + i * values->parts, &value, values->parts * sizeof(double));
}

// A real infinity must not meet the zero of an imaginary part.
static double complex times(const Values *values, double complex x, double complex y) {
    return values->parts == 2 ? x * y : creal(x) * creal(y);
}

static bool read_factor(const BlasFactor *factor, const RoutineRun *run, double complex *value) {
    *value = factor->value;
    if (!factor->cell.name) return true;
    double *dense = matrix_read(&factor->cell, run);
    if (!dense) return false;
    *value = __builtin_complex(dense[0], dense[1]);
    free(dense);
    return true;
}

static bool product(const Routine *routine, const RoutineRun *run, Values *v) {
    const Matrix *a = &routine->a, *b = &routine->b, *c = &routine->c;
    int k = v->alpha == 0 ? 0 : routine->use_a ? a->rows : a->columns;
    if (k && !((v->a = matrix_read(a, run)) && (v->b = matrix_read(b, run)))) return false;
    if (v->beta == 0 ? !matrix_check(c, run) : !(v->c = matrix_read(c, run))) return false;
    if (!v->c) v->c = matrix_zeros(c);

    // `c` is a row if it stands for a column vector; both are alike once dense.
    int m = routine->use_a ? a->columns : a->rows, n = routine->use_b ? b->rows : b->columns;
    int use_a = CBLAS_NO_TRANSPOSE + routine->use_a, use_b = CBLAS_NO_TRANSPOSE + routine->use_b;
    if (v->parts == 2)
        openblas.zgemm(CBLAS_COLUMN_MAJOR, use_a, use_b, m, n, k, &v->alpha, v->a, MAX(a->rows, 1),
                       v->b, MAX(b->rows, 1), &v->beta, v->c, m);
    else
        openblas.dgemm(CBLAS_COLUMN_MAJOR, use_a, use_b, m, n, k, creal(v->alpha), v->a,
                       MAX(a->rows, 1), v->b, MAX(b->rows, 1), creal(v->beta), v->c, m);
    return matrix_write(c, run, v->c);
}

static void add_term(Values *v, const Matrix *c, double complex factor, const double *term,
                     Transposition use) {
    for (u64 column = 0, i = 0; term && column < (u64)c->columns; column++) {
        for (u64 row = 0; row < (u64)c->rows; row++, i++) {
            double complex value = get(v, term, use ? row * c->columns + column : i);
            put(v, v->c, i,
                get(v, v->c, i) + times(v, factor, use == ADJOINT ? conj(value) : value));
        }
    }
}

static bool sum(const Routine *routine, const RoutineRun *run, Values *v) {
    if (v->alpha != 0 && !(v->a = matrix_read(&routine->a, run))) return false;
    if (v->beta != 0 && !(v->b = matrix_read(&routine->b, run))) return false;
    if (!matrix_check(&routine->c, run)) return false;
    v->c = matrix_zeros(&routine->c);
    add_term(v, &routine->c, v->alpha, v->a, routine->use_a);
    add_term(v, &routine->c, v->beta, v->b, routine->use_b);
    return matrix_write(&routine->c, run, v->c);
}

static bool scale(const Routine *routine, const RoutineRun *run, Values *v) {
    if (!(v->a = matrix_read(&routine->a, run))) return false;
    for (int i = 0; i < routine->a.columns; i++)
        put(v, v->a, i, times(v, v->alpha, get(v, v->a, i)));
    return matrix_write(&routine->a, run, v->a);
}

static bool exchange(const Routine *routine, const RoutineRun *run, Values *v) {
    const Matrix *a = &routine->a, *b = &routine->b;
    if (!(v->a = matrix_read(a, run)) || !(v->b = matrix_read(b, run))) return false;
    bool swap = routine->kind == ROUTINE_SWAP;
    for (int i = 0; i < a->columns; i++) {
        double complex x = get(v, v->a, i), y = get(v, v->b, i);
        put(v, v->a, i, swap ? y : times(v, v->alpha, x) + times(v, v->beta, y));
        put(v, v->b, i, swap ? x : times(v, v->alpha, y) - times(v, v->beta, x));
    }
    return matrix_write(a, run, v->a) && matrix_write(b, run, v->b);
}

static double complex dot(const Routine *routine, const Values *v) {
    double complex total = 0;
    for (int i = 0; i < routine->a.columns; i++) {
        double complex x = get(v, v->a, i);
        total += times(v, routine->use_a == ADJOINT ? conj(x) : x, get(v, v->b, i));
    }
    return total;
}

static int extreme(const Values *v, int count, double sign) {
    int position = 0;
    double best = 0;
    for (int i = 0; i < count; i++) {
        double complex x = get(v, v->a, i);
        double size = sign * (fabs(creal(x)) + fabs(cimag(x)));
        if (!position || size > best) position = i + 1, best = size;
    }
    return position;
}

static bool reduce(const Routine *routine, const RoutineRun *run, Values *v) {
    if (!(v->a = matrix_read(&routine->a, run))) return false;
    if (routine->kind == ROUTINE_DOT && !(v->b = matrix_read(&routine->b, run))) return false;
    int count = routine->a.columns;
    double complex result;
    switch (routine->kind) {
    case ROUTINE_DOT: result = dot(routine, v); break;
    case ROUTINE_NORM: result = openblas.dnrm2(count * v->parts, v->a, 1); break;
    case ROUTINE_ABSOLUTE_SUM: result = openblas.dasum(count * v->parts, v->a, 1); break;
    default: result = extreme(v, count, routine->kind == ROUTINE_LARGEST ? 1 : -1);
    }
    const double parts[] = {creal(result), cimag(result)};
    if (!routine->host_result) return matrix_write(&routine->c, run, parts);
    elements_write(routine->c.type, parts, 1, routine->host_result);
    return true;
}

static bool run_member(const Routine *routine, const RoutineRun *run, Values *values) {
    switch (routine->kind) {
    case ROUTINE_PRODUCT: return product(routine, run, values);
    case ROUTINE_SUM: return sum(routine, run, values);
    case ROUTINE_SCALE: return scale(routine, run, values);
    case ROUTINE_ROTATE:
    case ROUTINE_SWAP: return exchange(routine, run, values);
    default: return reduce(routine, run, values);
    }
}

bool routine_run(const void *data, Footprint *footprint, Occasion occasion) {
    const Routine *routine = data;
    RoutineRun run = {footprint, occasion, 0};
    Values shared = {.parts = element_parts(routine->a.type)};
    bool done = read_factor(&routine->alpha, &run, &shared.alpha) &&
                read_factor(&routine->beta, &run, &shared.beta);
    for (; done && run.member < routine->batch; run.member++) {
        Values values = shared;
        done = run_member(routine, &run, &values);
        free(values.a);
        free(values.b);
        free(values.c);
    }
    if (done && routine->kind == ROUTINE_PRODUCT && shared.alpha != 0 && routine->a.rows &&
        routine->a.columns)
        overlap_check(routine, occasion);
    // Its first byte stands for it, in races and after a free.
    if (routine->workspace)
        copy_operand(footprint, occasion, "the workspace", (Pitched){.address = routine->workspace},
                     1, 1, TOUCH_WRITE);
    return done;
}
