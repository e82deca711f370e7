// The product and the sum of two sparse matrices. A first call counts the result's entries, so that
// the program can make room, and a second computes it again and fills that in.
#include "cuda/libraries/cusparse/cusparse.h"

// Sorts the entries from `first` on, and adds up those of one place.
static void merge_from(SparseEntries *entries, size_t first) {
    entries_sort((SparseEntries){entries->items + first, entries->count - first, 0}, false);
    size_t kept = first;
    for (size_t i = first; i < entries->count; i++) {
        SparseEntry *entry = &entries->items[i],
                    *last = kept > first ? &entries->items[kept - 1] : NULL;
        if (last && last->row == entry->row && last->column == entry->column)
            last->value += entry->value;
        else
            entries->items[kept++] = *entry;
    }
    entries->count = kept;
}

static double complex times(const SparseTask *t, double complex x, double complex y) {
    return dense_times((HostMatrix){.parts = element_parts(t->c.type)}, x, y);
}

// Counts or fills, as the task's arrays say. This frees the entries.
static void finish(const SparseTask *t, TaskRun *run, SparseEntries c, u32 written) {
    SparseMatrix result = t->c;
    if (result.count < 0) result.count = (i64)c.count;
    sparse_write(&result, run, c, written);
    matrix_write_number(&t->number, run, (double)c.count);
    VEC_FREE(&c);
}

static void multiply(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    double complex alpha = multiplier_read(&t->alpha, run);
    if (multiplier_read(&t->beta, run) != 0) {
        task_report(run, FINDING_INCOMPLETE, NULL, "warpgrind supports only a beta of 0");
        task_fail(run);
    }
    SparseEntries a = sparse_read(&t->a, run, t->arrays), b = sparse_read(&t->b, run, t->arrays),
                  c = {0};
    if (run->failed) return;
    const i64 *starts = entries_row_starts(run, b, t->b.rows);
    for (size_t i = 0, row_start = 0; i < a.count; i++) {
        SparseEntry left = a.items[i];
        for (i64 j = starts[left.column]; j < starts[left.column + 1]; j++)
            VEC_PUSH(&c, ((SparseEntry){left.row, b.items[j].column, (i64)i,
                                        times(t, alpha, times(t, left.value, b.items[j].value))}));
        if (i + 1 < a.count && a.items[i + 1].row == left.row) continue;
        merge_from(&c, row_start);
        row_start = c.count;
    }
    finish(t, run, c, t->number.name ? (t->c.outer ? ARRAY_OUTER : 0) : ARRAYS_ALL);
}

typedef struct SparseGemm {
    Transposition use_a, use_b;
    const void *alpha, *beta;
    SparseDescriptor *a, *b, *c;
    Element compute;
    SparsePlan *plan;
} SparseGemm;

static Status describe(const Session *sparse, SparseGemm p, u32 arrays, SparseTask *t) {
    *t = (SparseTask){{multiply, .batch = 1}, .arrays = arrays};
    TRY(session_check(p.plan, HANDLE_SPARSE_PLAN));
    TRY(sparse_operand("matA", p.a, HANDLE_SPARSE_MATRIX, &t->a));
    TRY(sparse_operand("matB", p.b, HANDLE_SPARSE_MATRIX, &t->b));
    TRY(sparse_operand("matC", p.c, HANDLE_SPARSE_MATRIX, &t->c));
    if (p.use_a || p.use_b || t->a.format != SPARSE_CSR || t->b.format != SPARSE_CSR ||
        t->c.format != SPARSE_CSR)
        return call_misuse(STATUS_NOT_SUPPORTED, "it takes only CSR matrices, and transposes none");
    TRY(sparse_check_types(t->a.type == p.compute && t->b.type == p.compute &&
                           t->c.type == p.compute));
    CHECK_SIZE(t->b, AS_STORED, t->a.columns, t->b.columns);
    CHECK_SIZE(t->c, AS_STORED, t->a.rows, t->b.columns);
    return sparse_factors(sparse, t, p.compute, p.alpha, p.beta);
}

static Status estimate(const Session *sparse, SparseGemm p, size_t *size, size_t *next_size) {
    SparseTask t;
    TRY(describe(sparse, p, 0, &t));
    if (next_size) *next_size = SPARSE_BUFFER_BYTES;
    return sparse_give_size(size);
}

// Without a buffer, it asks for the size of one.
static Status count_product(const Session *sparse, SparseGemm p, size_t *size, void *buffer) {
    SparseTask t;
    if (!buffer) return estimate(sparse, p, size, NULL);
    TRY(describe(sparse, p, ARRAYS_OF_PATTERN, &t));
    p.plan->analysed = true;
    p.plan->buffer = buffer;
    return sparse_submit_to_count(sparse, &t, buffer, p.c);
}

static Status fill_product(const Session *sparse, SparseGemm p) {
    SparseTask t;
    TRY(describe(sparse, p, ARRAYS_ALL, &t));
    REQUIRE(p.plan->analysed, "cusparseSpGEMM_compute must come first, with a buffer");
    return sparse_submit(sparse, &t, p.plan->buffer);
}

#define GEMM                                                                                       \
    Transposition use_a, Transposition use_b, const void *alpha, SparseDescriptor *a,              \
        SparseDescriptor *b, const void *beta, SparseDescriptor *c, Element compute,               \
        int algorithm, SparsePlan *plan
#define GIVEN ((SparseGemm){use_a, use_b, alpha, beta, a, b, c, compute, plan})

SPARSE_FUNCTION(SpGEMM_workEstimation, estimate(sparse, GIVEN, size, NULL), GEMM, size_t *size,
                void *buffer)
SPARSE_FUNCTION(SpGEMM_estimateMemory, estimate(sparse, GIVEN, size, next_size), GEMM, float chunk,
                size_t *size, void *buffer, size_t *next_size)
SPARSE_FUNCTION(SpGEMM_compute, count_product(sparse, GIVEN, size, buffer), GEMM, size_t *size,
                void *buffer)
SPARSE_FUNCTION(SpGEMM_copy, fill_product(sparse, GIVEN), GEMM)

static void append(const SparseTask *t, TaskRun *run, const SparseMatrix *term,
                   const Multiplier *factor, SparseEntries *sum) {
    double complex scale = multiplier_read(factor, run);
    SparseEntries entries = sparse_read(term, run, t->arrays);
    entries_require_order(term, run, entries);
    VEC_EACH (entry, &entries)
        VEC_PUSH(sum, ((SparseEntry){entry->row, entry->column, (i64)sum->count,
                                     times(t, scale, entry->value)}));
}

static void add(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    SparseEntries c = {0};
    append(t, run, &t->a, &t->alpha, &c);
    append(t, run, &t->b, &t->beta, &c);
    merge_from(&c, 0);
    finish(t, run, c, t->number.name ? ARRAY_OUTER : ARRAY_INNER | ARRAY_VALUES);
}

typedef struct SparseSum {
    SparseMatrix a, b, c;
    const MatrixStyle *a_style, *b_style, *c_style;
} SparseSum;

static Status describe_sum(SparseSum s, u32 arrays, SparseTask *t) {
    TRY(sparse_check_styled(&s.a, s.a_style));
    TRY(sparse_check_styled(&s.b, s.b_style));
    TRY(sparse_check_styled(&s.c, s.c_style));
    s.c.count = -1; // the call does not say
    *t = (SparseTask){{add, .batch = 1}, .a = s.a, .b = s.b, .c = s.c, .arrays = arrays};
    return STATUS_OK;
}

static Status count_sum(const Session *sparse, SparseSum s, int *total) {
    SparseTask t;
    TRY(describe_sum(s, ARRAYS_OF_PATTERN, &t));
    return sparse_submit_for(sparse, &t, vector_at("nnzTotalDevHostPtr", ELEMENT_I32, total, 1, 1));
}

static Status fill_sum(const Session *sparse, SparseSum s, const void *alpha, const void *beta,
                       void *buffer) {
    SparseTask t;
    TRY(describe_sum(s, ARRAYS_ALL, &t));
    TRY(sparse_factors(sparse, &t, t.c.type, alpha, beta));
    return sparse_submit(sparse, &t, buffer);
}

#define TERM(x, ...)                                                                               \
    const MatrixStyle *x##_style, int x##_count, __VA_ARGS__ const int *x##_offsets,               \
        const int *x##_indices
#define SUM(type, a_values, b_values, c_indices, c_values)                                         \
    ((SparseSum){CSR("A", type, m, n, a_count, a_offsets, a_indices, a_values),                    \
                 CSR("B", type, m, n, b_count, b_offsets, b_indices, b_values),                    \
                 CSR("C", type, m, n, 0, c_offsets, c_indices, c_values), a_style, b_style,        \
                 c_style})
#define GEAM                                                                                       \
    int m, int n, const void *alpha, TERM(a, const void *a, ), const void *beta,                   \
        TERM(b, const void *b, ), const MatrixStyle *c_style, void *c, int *c_offsets,             \
        int *c_indices
#define FOR_ANY(L, l, type, real)                                                                  \
    SPARSE_FUNCTION(L##csrgeam2_bufferSizeExt, sparse_give_size(size), GEAM, size_t *size)         \
    SPARSE_FUNCTION(L##csrgeam2,                                                                   \
                    fill_sum(sparse, SUM(type, a, b, c_indices, c), alpha, beta, buffer), GEAM,    \
                    void *buffer)

SPARSE_FUNCTION(Xcsrgeam2Nnz, count_sum(sparse, SUM(ELEMENT_F32, NULL, NULL, NULL, NULL), total),
                int m, int n, TERM(a, ), TERM(b, ), const MatrixStyle *c_style, int *c_offsets,
                int *total, void *buffer)
REAL_PRECISIONS(FOR_ANY)
COMPLEX_PRECISIONS(FOR_ANY)
