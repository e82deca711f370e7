// cuSPARSE's conversions between formats, and its sorts.
#include "cuda/libraries/cusparse/cusparse.h"

#include <limits.h>

static void to_dense(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    SparseEntries a = sparse_read(&t->a, run, ARRAYS_ALL);
    HostMatrix y = matrix_blank(&t->y, run);
    if (run->failed) return;
    VEC_EACH (entry, &a) dense_set(y, entry->row, entry->column, entry->value);
    matrix_write(&t->y, run, y);
}

// The caller frees them.
static SparseEntries nonzeros(HostMatrix x, bool by_columns) {
    SparseEntries found = {0};
    for (int column = 0; column < x.columns; column++)
        for (int row = 0; row < x.rows; row++)
            if (dense_get(x, row, column) != 0)
                VEC_PUSH(&found, ((SparseEntry){row, column, 0, dense_get(x, row, column)}));
    entries_sort(found, by_columns);
    return found;
}

static void from_dense(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    SparseEntries found = nonzeros(matrix_read(&t->y, run), t->a.format == SPARSE_CSC);
    if (t->arrays) sparse_write(&t->a, run, found, t->arrays);
    matrix_write_number(&t->number, run, (double)found.count);
    VEC_FREE(&found);
}

static Status describe(RoutineFunction *compute, const SparseDescriptor *sparse,
                       const DenseDescriptor *dense, SparseTask *t) {
    *t = (SparseTask){{compute, .batch = 1}, .arrays = ARRAYS_ALL};
    TRY(sparse_operand(compute == to_dense ? "matA" : "matB", sparse, HANDLE_SPARSE_MATRIX, &t->a));
    TRY(dense_operand(compute == to_dense ? "matB" : "matA", dense, HANDLE_DENSE_MATRIX, &t->y));
    CHECK_SIZE(t->y, AS_STORED, t->a.rows, t->a.columns);
    return sparse_check_types(t->a.type == t->y.type);
}

static Status convert(const Session *sparse, RoutineFunction *compute, const SparseDescriptor *a,
                      const DenseDescriptor *y, void *buffer) {
    SparseTask t;
    TRY(describe(compute, a, y, &t));
    if (compute == to_dense) TRY(sparse_check_buffer(&t.a, buffer, STATUS_INVALID_VALUE));
    return sparse_submit(sparse, &t, buffer);
}

static Status analyse(const Session *sparse, const DenseDescriptor *y, SparseDescriptor *a,
                      void *buffer) {
    SparseTask t;
    TRY(describe(from_dense, a, y, &t));
    t.arrays = t.a.format != SPARSE_COO && t.a.outer ? ARRAY_OUTER : 0;
    return sparse_submit_to_count(sparse, &t, buffer, a);
}

#define TO_DENSE SparseDescriptor *a, DenseDescriptor *y, int algorithm
#define FROM_DENSE DenseDescriptor *y, SparseDescriptor *a, int algorithm
SPARSE_FUNCTION(SparseToDense_bufferSize, sparse_give_size(size), TO_DENSE, size_t *size)
SPARSE_FUNCTION(SparseToDense, convert(sparse, to_dense, a, y, buffer), TO_DENSE, void *buffer)
SPARSE_FUNCTION(DenseToSparse_bufferSize, sparse_give_size(size), FROM_DENSE, size_t *size)
SPARSE_FUNCTION(DenseToSparse_analysis, analyse(sparse, y, a, buffer), FROM_DENSE, void *buffer)
SPARSE_FUNCTION(DenseToSparse_convert, convert(sparse, from_dense, a, y, buffer), FROM_DENSE,
                void *buffer)

// y gets the count of each row of x, or with a use_a of each column.
static void count_nonzeros(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    SparseEntries found = nonzeros(matrix_read(&t->x, run), true);
    HostMatrix counts = matrix_blank(&t->y, run);
    if (!run->failed)
        VEC_EACH (entry, &found) counts.values[t->use_a ? entry->column : entry->row]++;
    matrix_write(&t->y, run, counts);
    matrix_write_number(&t->number, run, (double)found.count);
    VEC_FREE(&found);
}

static Status nnz(const Session *sparse, int by_columns, int m, int n, Matrix a, int *counts,
                  int *total) {
    SparseTask t = {{count_nonzeros, .batch = 1},
                    .x = a,
                    .use_a = by_columns,
                    .y = vector_at("nnzPerRowColumn", ELEMENT_I32, counts, by_columns ? n : m, 1)};
    REQUIRE(by_columns == 0 || by_columns == 1, "%d is no cusparseDirection_t", by_columns);
    TRY(matrix_shape(&t.x, AS_STORED, m, n));
    return sparse_submit_for(sparse, &t, vector_at("nnzTotalDevHostPtr", ELEMENT_I32, total, 1, 1));
}

#define FOR_ANY(L, l, type, real)                                                                  \
    SPARSE_FUNCTION(L##nnz,                                                                        \
                    nnz(sparse, by_columns, m, n, matrix_at("A", type, a, lda), counts, total),    \
                    int by_columns, int m, int n, const MatrixStyle *style, const void *a,         \
                    int lda, int *counts, int *total)
REAL_PRECISIONS(FOR_ANY)
COMPLEX_PRECISIONS(FOR_ANY)

static void require_sorted_rows(const SparseTask *t, TaskRun *run, SparseEntries a) {
    for (size_t i = 1; i < a.count && !run->failed; i++) {
        if (a.items[i].row >= a.items[i - 1].row) continue;
        task_report(run, FINDING_API_ERROR, "sort the entries with cusparseXcoosortByRow first",
                    "the rows must be in order, but cooRowInd[%zu] is %d and follows %d", i,
                    a.items[i].row + t->a.base, a.items[i - 1].row + t->a.base);
        task_fail(run);
    }
}

// From a to c, which may be the same arrays. With a use_a, COO is sorted by columns.
static void reorder(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    SparseEntries a = sparse_read(&t->a, run, t->arrays);
    bool keeps_offsets = t->a.outer == t->c.outer && t->a.format != SPARSE_COO;
    if (t->arrays == ARRAY_OUTER) require_sorted_rows(t, run, a);
    entries_sort(a, t->c.format == SPARSE_CSC || t->use_a);
    sparse_write(&t->c, run, a, keeps_offsets ? t->arrays & ~ARRAY_OUTER : t->arrays);
}

static Status reformat(const Session *sparse, SparseMatrix from, SparseMatrix to, int base,
                       u32 arrays, void *buffer) {
    from.base = to.base = base;
    SparseTask t = {{reorder, .batch = 1}, .a = from, .c = to, .arrays = arrays};
    TRY(sparse_check(&t.a));
    return sparse_submit(sparse, &t, buffer);
}

static SparseMatrix in_format(SparseFormat format, SparseMatrix matrix) {
    matrix.format = format;
    return matrix;
}

#define OUTER(format, name, array)                                                                 \
    in_format(format, CSR(name, ELEMENT_F32, m, 1, count, array, NULL, NULL))
#define CSR2CSC                                                                                    \
    int m, int n, int count, const void *a, const int *a_offsets, const int *a_indices, void *c,   \
        int *c_offsets, int *c_indices, Element type, int with_values, int base, int algorithm

SPARSE_FUNCTION(Xcsr2coo,
                reformat(sparse, OUTER(SPARSE_CSR, "A", offsets), OUTER(SPARSE_COO, "A", rows),
                         base, ARRAY_OUTER, NULL),
                const int *offsets, int count, int m, int *rows, int base)
SPARSE_FUNCTION(Xcoo2csr,
                reformat(sparse, OUTER(SPARSE_COO, "A", rows), OUTER(SPARSE_CSR, "A", offsets),
                         base, ARRAY_OUTER, NULL),
                const int *rows, int count, int m, int *offsets, int base)
SPARSE_FUNCTION(Csr2cscEx2_bufferSize, sparse_give_size(size), CSR2CSC, size_t *size)
SPARSE_FUNCTION(Csr2cscEx2,
                reformat(sparse, CSR("the input", type, m, n, count, a_offsets, a_indices, a),
                         in_format(SPARSE_CSC,
                                   CSR("the result", type, m, n, count, c_offsets, c_indices, c)),
                         base, with_values ? ARRAYS_ALL : ARRAYS_OF_PATTERN, buffer),
                CSR2CSC, void *buffer)

// The permutation, if there is one, moves along as the values would.
#define PERMUTED(format, m, n)                                                                     \
    in_format(format, CSR("A", ELEMENT_I32, m, n, count, outer, inner, permutation))

static Status sort_compressed(const Session *sparse, SparseMatrix a, const MatrixStyle *style,
                              void *buffer) {
    TRY(sparse_check_styled(&a, style));
    return reformat(sparse, a, a, a.base, a.values ? ARRAYS_ALL : ARRAYS_OF_PATTERN, buffer);
}

// It is not told the base, so an index may be one more than the last.
static Status sort_coordinates(const Session *sparse, SparseMatrix a, Transposition use,
                               void *buffer) {
    TRY(sparse_check(&a));
    a.rows = MIN(a.rows + 1, INT_MAX);
    a.columns = MIN(a.columns + 1, INT_MAX);
    SparseTask t = {{reorder, .batch = 1},
                    .a = a,
                    .c = a,
                    .use_a = use,
                    .arrays = a.values ? ARRAYS_ALL : ARRAYS_OF_PATTERN};
    return sparse_submit(sparse, &t, buffer);
}

static void count_up(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    HostMatrix y = matrix_blank(&t->y, run);
    for (int i = 0; i < y.rows; i++) y.values[i] = i;
    matrix_write(&t->y, run, y);
}

static Status identity(const Session *sparse, int n, int *permutation) {
    SparseTask t = {{count_up, .batch = 1}, .y = vector_at("p", ELEMENT_I32, permutation, n, 1)};
    REQUIRE(n >= 0, "its size is %d", n);
    return sparse_submit(sparse, &t, NULL);
}

#define SIZES int m, int n, int count
#define SORTED int *outer, int *inner, int *permutation, void *buffer
#define SORT_SIZE(format)                                                                          \
    SPARSE_FUNCTION(X##format##sort_bufferSizeExt, sparse_give_size(size), SIZES,                  \
                    const int *outer, const int *inner, size_t *size)

SORT_SIZE(csr)
SORT_SIZE(csc)
SORT_SIZE(coo)
SPARSE_FUNCTION(Xcsrsort, sort_compressed(sparse, PERMUTED(SPARSE_CSR, m, n), style, buffer), SIZES,
                const MatrixStyle *style, SORTED)
SPARSE_FUNCTION(Xcscsort, sort_compressed(sparse, PERMUTED(SPARSE_CSC, m, n), style, buffer), SIZES,
                const MatrixStyle *style, SORTED)
SPARSE_FUNCTION(XcoosortByRow,
                sort_coordinates(sparse, PERMUTED(SPARSE_COO, m, n), AS_STORED, buffer), SIZES,
                SORTED)
SPARSE_FUNCTION(XcoosortByColumn,
                sort_coordinates(sparse, PERMUTED(SPARSE_COO, m, n), TRANSPOSED, buffer), SIZES,
                SORTED)
SPARSE_FUNCTION(CreateIdentityPermutation, identity(sparse, n, permutation), int n,
                int *permutation)
