// cuSPARSE's incomplete LU and Cholesky factorisations, which add no entries to a matrix.
#include "cuda/common/api.h"
#include "cuda/libraries/cusparse/cusparse.h"

typedef struct IncompleteTask {
    SparseTask common; // it is an analysis if it reads no values
    SparsePlan *plan;  // which may be gone when the task runs
    u64 serial;
    bool cholesky;
} IncompleteTask;

typedef struct SparseRows {
    SparseEntry *entries;
    const i64 *starts;
    SparseEntry **diagonals; // by row; NULL where there is none
    SparseEntry **in_row;    // by column: the entries of the row that is being factored
} SparseRows;

#define ROW_EACH(entry, rows, row)                                                                 \
    for (SparseEntry *entry = (rows)->entries + (rows)->starts[row];                               \
         entry < (rows)->entries + (rows)->starts[(row) + 1]; entry++)

static double complex diagonal_of(const SparseRows *rows, int row) {
    return rows->diagonals[row] ? rows->diagonals[row]->value : 0;
}

static void eliminate_row(const SparseRows *rows, int row) {
    ROW_EACH (entry, rows, row) {
        if (entry->column >= row) break;
        entry->value /= diagonal_of(rows, entry->column);
        ROW_EACH (above, rows, entry->column) {
            SparseEntry *target = rows->in_row[above->column];
            if (target && above->column > entry->column)
                target->value -= entry->value * above->value;
        }
    }
}

// Only the lower triangle counts.
static void cholesky_row(const SparseRows *rows, int row) {
    ROW_EACH (entry, rows, row) {
        if (entry->column > row) break;
        ROW_EACH (other, rows, entry->column) {
            const SparseEntry *own = rows->in_row[other->column];
            if (own && other->column < entry->column)
                entry->value -= own->value * conj(other->value);
        }
        entry->value = entry->column < row ? entry->value / diagonal_of(rows, entry->column)
                                           : creal(csqrt(creal(entry->value)));
    }
}

static void factor(const void *task, TaskRun *run) {
    const IncompleteTask *t = task;
    const SparseMatrix *matrix = &t->common.a;
    bool has_values = t->common.arrays & ARRAY_VALUES;
    SparseEntries a = sparse_read(matrix, run, t->common.arrays);
    entries_require_order(matrix, run, a);
    if (run->failed) return;
    SparseRows rows = {a.items, entries_row_starts(run, a, matrix->rows),
                       task_scratch(run, matrix->rows, sizeof(void *)),
                       task_scratch(run, matrix->rows, sizeof(void *))};
    int zero_pivot = -1;
    for (int row = 0; row < matrix->rows; row++) {
        ROW_EACH (entry, &rows, row) rows.in_row[entry->column] = entry;
        rows.diagonals[row] = rows.in_row[row];
        if (has_values) (t->cholesky ? cholesky_row : eliminate_row)(&rows, row);
        if (zero_pivot < 0 && (has_values ? diagonal_of(&rows, row) == 0 : !rows.diagonals[row]))
            zero_pivot = row + matrix->base;
        ROW_EACH (entry, &rows, row) rows.in_row[entry->column] = NULL;
    }
    if (has_values) sparse_write(matrix, run, a, ARRAY_VALUES);
    if (handle_is(t->plan, HANDLE_SPARSE_PLAN) && t->plan->handle.serial == t->serial)
        t->plan->zero_pivot = zero_pivot;
}

static Status submit(const Session *sparse, bool cholesky, u32 arrays, SparseMatrix a,
                     const MatrixStyle *style, SparsePlan *plan, void *buffer) {
    TRY(session_check(plan, HANDLE_SPARSE_PLAN));
    TRY(sparse_check_styled(&a, style));
    REQUIRE(plan->analysed || arrays == ARRAYS_OF_PATTERN,
            "the analysis of its info must come first");
    plan->analysed = true;
    IncompleteTask t = {{{factor, 1, .workspace = {(uintptr_t)buffer, SPARSE_BUFFER_BYTES}},
                         .a = a,
                         .arrays = arrays},
                        plan,
                        plan->handle.serial,
                        cholesky};
    return task_submit(sparse, &t.common.task, sizeof t);
}

static void give_position(const void *task, TaskRun *run) {
    const SparseTask *t = task;
    matrix_write_number(&t->number, run, t->alpha.value);
}

// The manual says that this waits for the whole device.
static Status zero_pivot(const Session *sparse, const SparsePlan *plan, int *position) {
    TRY(session_check(plan, HANDLE_SPARSE_PLAN));
    TRY(api_device_synchronize());
    int row = plan->analysed ? plan->zero_pivot : -1;
    SparseTask t = {{give_position, .batch = 1}, .alpha.value = row};
    TRY(sparse_submit_for(sparse, &t, vector_at("position", ELEMENT_I32, position, 1, 1)));
    return row < 0 ? STATUS_OK : STATUS_ZERO_PIVOT;
}

static Status give_size(int *size) { GIVE(size, SPARSE_BUFFER_BYTES); }

#define MATRIX                                                                                     \
    int m, int count, const MatrixStyle *style, void *values, const int *offsets,                  \
        const int *indices, SparsePlan *plan
#define SUBMIT(type, cholesky, arrays)                                                             \
    submit(sparse, cholesky, arrays, CSR("A", type, m, m, count, offsets, indices, values), style, \
           plan, buffer)
#define FACTORISATION(name, type, cholesky)                                                        \
    SPARSE_FUNCTION(name##_bufferSize, give_size(size), MATRIX, int *size)                         \
    SPARSE_FUNCTION(name##_analysis, SUBMIT(type, cholesky, ARRAYS_OF_PATTERN), MATRIX,            \
                    int policy, void *buffer)                                                      \
    SPARSE_FUNCTION(name, SUBMIT(type, cholesky, ARRAYS_ALL), MATRIX, int policy, void *buffer)
#define FOR_ANY(L, l, type, real)                                                                  \
    FACTORISATION(L##csrilu02, type, false) FACTORISATION(L##csric02, type, true)

REAL_PRECISIONS(FOR_ANY)
COMPLEX_PRECISIONS(FOR_ANY)
SPARSE_FUNCTION(Xcsrilu02_zeroPivot, zero_pivot(sparse, plan, position), SparsePlan *plan,
                int *position)
SPARSE_FUNCTION(Xcsric02_zeroPivot, zero_pivot(sparse, plan, position), SparsePlan *plan,
                int *position)
