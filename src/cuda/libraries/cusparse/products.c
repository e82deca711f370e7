// cuSPARSE's products of a sparse and a dense operand, and its calls on sparse vectors.
#include "cuda/libraries/cusparse/cusparse.h"

#include "cuda/libraries/dense/overlap.h"
#include <string.h>

static HostMatrix read_scaled(const Matrix *matrix, const Multiplier *factor, TaskRun *run) {
    double complex beta = multiplier_read(factor, run);
    HostMatrix y = beta == 0 ? matrix_blank(matrix, run) : matrix_read(matrix, run);
    for (u64 i = 0; i < dense_count(y); i++)
        dense_set(y, i, 0, dense_times(y, beta, dense_get(y, i, 0)));
    return y;
}

// The rows of a dense operand that no entry refers to are never read, so they may be unwritten.
// Each run of the others is read by itself.
static HostMatrix read_used_rows(const Matrix *matrix, Transposition use, SparseEntries entries,
                                 TaskRun *run) {
    HostMatrix all = dense_turned(run, matrix_blank(matrix, run), use);
    bool *used = task_scratch(run, all.rows, sizeof(bool));
    if (run->failed) return all;
    VEC_EACH (entry, &entries) used[entry->column] = true;
    if (!memchr(used, false, all.rows)) return dense_turned(run, matrix_read(matrix, run), use);
    i64 step = (matrix->storage == STORED_BY_ROWS) == !use ? matrix->step : 1;
    for (int first = 0, end; first < all.rows; first = end + 1) {
        for (end = first; used[end];) end++;
        if (end == first) continue;
        Matrix part = *matrix;
        part.address += first * step * element_bytes(part.type);
        *(use ? &part.columns : &part.rows) = end - first;
        HostMatrix read = dense_turned(run, matrix_read(&part, run), use);
        for (int column = 0; column < read.columns; column++)
            for (int row = 0; row < read.rows; row++)
                dense_set(all, first + row, column, dense_get(read, row, column));
    }
    return all;
}

// y = alpha op(a) op(x) + beta y
static void multiply(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    double complex alpha = multiplier_read(&t->alpha, run);
    SparseEntries a = sparse_read(&t->a, run, ARRAYS_ALL);
    entries_turn(a, t->use_a);
    HostMatrix x = read_used_rows(&t->x, t->use_b, a, run), y = read_scaled(&t->y, &t->beta, run);
    for (int column = 0; column < y.columns && alpha != 0; column++) {
        VEC_EACH (entry, &a) {
            double complex term = dense_times(y, entry->value, dense_get(x, entry->column, column));
            dense_set(y, entry->row, column,
                      dense_get(y, entry->row, column) + dense_times(y, alpha, term));
        }
    }
    matrix_write(&t->y, run, y);
    if (a.count) overlap_check(run, &t->y, &t->x, NULL);
}

// As in the tables of the manual.
static bool types_fit(Element a, Element x, Element y, Element compute) {
    if (element_is_standard(x))
        return y == x && compute == x &&
               (a == x || a == element_real(x) || (a == ELEMENT_F32 && x == ELEMENT_F64));
    if (a != x) return false;
    if (x == ELEMENT_I8) return y == compute && (y == ELEMENT_I32 || y == ELEMENT_F32);
    return element_is_half(element_real(x)) && (y == x || y == compute) &&
           compute == (element_is_complex(x) ? ELEMENT_C32 : ELEMENT_F32);
}

typedef struct SparseProduct {
    Transposition use_a, use_b;
    const void *alpha, *beta;
    SparseDescriptor *sparse;
    DenseDescriptor *first, *second;
    Element compute;
} SparseProduct;

// One operand may serve the whole batch.
static Status check_batch(const char *name, int count, int of_result, i64 *step) {
    REQUIRE(count == of_result || count == 1,
            "the batch count of %s is %d, and that of the result %d", name, count, of_result);
    if (count == 1) *step = 0;
    return STATUS_OK;
}

static Status describe_product(const Session *sparse, SparseProduct p, HandleKind kind,
                               SparseTask *t) {
    bool on_vectors = kind == HANDLE_DENSE_VECTOR;
    *t = (SparseTask){.use_a = p.use_a, .use_b = p.use_b};
    TRY(sparse_operand("matA", p.sparse, HANDLE_SPARSE_MATRIX, &t->a));
    TRY(dense_operand(on_vectors ? "vecX" : "matB", p.first, kind, &t->x));
    TRY(dense_operand(on_vectors ? "vecY" : "matC", p.second, kind, &t->y));
    TRY(sparse_check_types(types_fit(t->a.type, t->x.type, t->y.type, p.compute)));
    TRY(sparse_check_use(p.use_a, t->y.type));
    TRY(sparse_check_use(p.use_b, t->y.type));
    CHECK_SIZE(t->y, AS_STORED, p.use_a ? t->a.columns : t->a.rows, t->y.columns);
    CHECK_SIZE(t->x, p.use_b, p.use_a ? t->a.rows : t->a.columns, t->y.columns);
    t->task = (Task){multiply, .batch = p.second->batch};
    REQUIRE(p.sparse->batch == p.second->batch && p.first->batch == p.second->batch,
            "the batch counts of its matrices are %d, %d and %d; to use one matrix for all, give "
            "it the others' count and strides of 0",
            p.sparse->batch, p.first->batch, p.second->batch);
    return sparse_factors(sparse, t, p.compute, p.alpha, p.beta);
}

// c = alpha op(x) op(y) + beta c, at the entries of c.
static void sample_product(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    double complex alpha = multiplier_read(&t->alpha, run), beta = multiplier_read(&t->beta, run);
    HostMatrix x = dense_turned(run, matrix_read(&t->x, run), t->use_a);
    HostMatrix y = dense_turned(run, matrix_read(&t->y, run), t->use_b);
    SparseEntries c = sparse_read(&t->c, run, beta == 0 ? ARRAYS_OF_PATTERN : ARRAYS_ALL);
    VEC_EACH (entry, &c) {
        double complex sum = 0;
        for (int k = 0; k < x.columns; k++)
            sum += dense_times(x, dense_get(x, entry->row, k), dense_get(y, k, entry->column));
        entry->value = dense_times(x, alpha, sum) + dense_times(x, beta, entry->value);
    }
    sparse_write(&t->c, run, c, ARRAY_VALUES);
}

static Status describe_sampled(const Session *sparse, SparseProduct p, SparseTask *t) {
    *t = (SparseTask){.use_a = p.use_a, .use_b = p.use_b};
    TRY(dense_operand("matA", p.first, HANDLE_DENSE_MATRIX, &t->x));
    TRY(dense_operand("matB", p.second, HANDLE_DENSE_MATRIX, &t->y));
    TRY(sparse_operand("matC", p.sparse, HANDLE_SPARSE_MATRIX, &t->c));
    TRY(sparse_check_types(t->x.type == t->y.type &&
                           types_fit(t->x.type, t->y.type, t->c.type, p.compute)));
    TRY(sparse_check_use(p.use_a, t->c.type));
    TRY(sparse_check_use(p.use_b, t->c.type));
    i64 terms = p.use_a ? t->x.rows : t->x.columns;
    CHECK_SIZE(t->x, p.use_a, t->c.rows, terms);
    CHECK_SIZE(t->y, p.use_b, terms, t->c.columns);
    t->task = (Task){sample_product, .batch = p.sparse->batch};
    TRY(check_batch("matA", p.first->batch, p.sparse->batch, &t->x.batch_step));
    TRY(check_batch("matB", p.second->batch, p.sparse->batch, &t->y.batch_step));
    return sparse_factors(sparse, t, p.compute, p.alpha, p.beta);
}

static Status submit_product(const Session *sparse, SparseTask *t, bool on_vectors, void *buffer) {
    TRY(sparse_check_buffer(&t->a, buffer,
                            on_vectors ? STATUS_INVALID_VALUE : STATUS_ILLEGAL_STATE));
    return sparse_submit(sparse, t, buffer);
}

// `describe` fills in the task `t`.
#define PRODUCT(name, describe, on_vectors, ...)                                                   \
    SPARSE_FUNCTION(name##_bufferSize, ({                                                          \
                        SparseTask t;                                                              \
                        describe ?: sparse_give_size(size);                                        \
                    }),                                                                            \
                    __VA_ARGS__, Element compute, int algorithm, size_t *size)                     \
    SPARSE_FUNCTION(name##_preprocess, ({                                                          \
                        SparseTask t;                                                              \
                        describe;                                                                  \
                    }),                                                                            \
                    __VA_ARGS__, Element compute, int algorithm, void *buffer)                     \
    SPARSE_FUNCTION(name, ({                                                                       \
                        SparseTask t;                                                              \
                        describe ?: submit_product(sparse, &t, on_vectors, buffer);                \
                    }),                                                                            \
                    __VA_ARGS__, Element compute, int algorithm, void *buffer)
#define GIVEN(use_b) ((SparseProduct){use_a, use_b, alpha, beta, a, x, y, compute})

PRODUCT(SpMV, describe_product(sparse, GIVEN(AS_STORED), HANDLE_DENSE_VECTOR, &t), true,
        Transposition use_a, const void *alpha, SparseDescriptor *a, DenseDescriptor *x,
        const void *beta, DenseDescriptor *y)
PRODUCT(SpMM, describe_product(sparse, GIVEN(use_b), HANDLE_DENSE_MATRIX, &t), false,
        Transposition use_a, Transposition use_b, const void *alpha, SparseDescriptor *a,
        DenseDescriptor *x, const void *beta, DenseDescriptor *y)
PRODUCT(SDDMM, describe_sampled(sparse, GIVEN(use_b), &t), false, Transposition use_a,
        Transposition use_b, const void *alpha, DenseDescriptor *x, DenseDescriptor *y,
        const void *beta, SparseDescriptor *a)

// The calls on a sparse vector a and a dense one y.

static Matrix element_of(const Matrix *vector, int index) {
    Matrix element = *vector;
    element.address += (u64)index * element_bytes(vector->type);
    element.rows = 1;
    return element;
}

// A vector's entries as those of one row, which tell the rows of y that count.
static HostMatrix read_picked(const SparseTask *t, SparseEntries a, TaskRun *run) {
    entries_turn(a, TRANSPOSED);
    return read_used_rows(&t->y, AS_STORED, a, run);
}

static void gather(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    SparseEntries a = sparse_read(&t->a, run, ARRAY_INNER);
    HostMatrix y = read_picked(t, a, run);
    if (run->failed) return;
    VEC_EACH (entry, &a) entry->value = dense_get(y, entry->column, 0);
    sparse_write(&t->a, run, a, ARRAY_VALUES);
}

static void scatter(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    SparseEntries a = sparse_read(&t->a, run, ARRAYS_ALL);
    VEC_EACH (entry, &a) {
        Matrix element = element_of(&t->y, entry->row);
        matrix_write_number(&element, run, entry->value);
    }
}

static void add_to_dense(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    double complex alpha = multiplier_read(&t->alpha, run);
    SparseEntries a = sparse_read(&t->a, run, ARRAYS_ALL);
    HostMatrix y = read_scaled(&t->y, &t->beta, run);
    if (run->failed) return;
    VEC_EACH (entry, &a)
        dense_set(y, entry->row, 0,
                  dense_get(y, entry->row, 0) + dense_times(y, alpha, entry->value));
    matrix_write(&t->y, run, y);
}

static void dot(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    SparseEntries a = sparse_read(&t->a, run, ARRAYS_ALL);
    HostMatrix y = read_picked(t, a, run);
    double complex sum = 0;
    if (run->failed) return;
    VEC_EACH (entry, &a)
        sum += dense_times(y, t->use_a == ADJOINT ? conj(entry->value) : entry->value,
                           dense_get(y, entry->column, 0));
    matrix_write_number(&t->number, run, sum);
}

static Status describe_vectors(RoutineFunction *compute, const SparseDescriptor *x,
                               const DenseDescriptor *y, SparseTask *t) {
    *t = (SparseTask){.task = {compute, .batch = 1}};
    TRY(sparse_operand("vecX", x, HANDLE_SPARSE_VECTOR, &t->a));
    TRY(dense_operand("vecY", y, HANDLE_DENSE_VECTOR, &t->y));
    CHECK_SIZE(t->y, AS_STORED, t->a.rows, 1);
    return sparse_check_types(t->a.type == t->y.type);
}

static Status move(const Session *sparse, RoutineFunction *compute, const SparseDescriptor *x,
                   const DenseDescriptor *y) {
    SparseTask t;
    TRY(describe_vectors(compute, x, y, &t));
    return sparse_submit(sparse, &t, NULL);
}

static Status axpby(const Session *sparse, const void *alpha, const SparseDescriptor *x,
                    const void *beta, const DenseDescriptor *y) {
    SparseTask t;
    TRY(describe_vectors(add_to_dense, x, y, &t));
    Element single = element_is_complex(t.y.type) ? ELEMENT_C32 : ELEMENT_F32;
    TRY(sparse_factors(sparse, &t, element_is_standard(t.y.type) ? t.y.type : single, alpha, beta));
    return sparse_submit(sparse, &t, NULL);
}

static Status spvv(const Session *sparse, Transposition use, const SparseDescriptor *x,
                   const DenseDescriptor *y, void *result, Element compute) {
    SparseTask t;
    TRY(describe_vectors(dot, x, y, &t));
    TRY(sparse_check_types(types_fit(t.a.type, t.y.type, compute, compute)));
    t.use_a = use;
    return sparse_submit_for(sparse, &t, vector_at("result", compute, result, 1, 1));
}

SPARSE_FUNCTION(Gather, move(sparse, gather, x, y), DenseDescriptor *y, SparseDescriptor *x)
SPARSE_FUNCTION(Scatter, move(sparse, scatter, x, y), SparseDescriptor *x, DenseDescriptor *y)
SPARSE_FUNCTION(Axpby, axpby(sparse, alpha, x, beta, y), const void *alpha, SparseDescriptor *x,
                const void *beta, DenseDescriptor *y)
SPARSE_FUNCTION(SpVV_bufferSize, sparse_give_size(size), Transposition use, SparseDescriptor *x,
                DenseDescriptor *y, const void *result, Element compute, size_t *size)
SPARSE_FUNCTION(SpVV, spvv(sparse, use, x, y, result, compute), Transposition use,
                SparseDescriptor *x, DenseDescriptor *y, void *result, Element compute,
                void *buffer)
