// cuSPARSE's triangular solvers. As on a card, the analysis copies the matrix into the program's
// buffer, and a solution uses that copy whatever has become of the matrix since.
#include "cuda/libraries/cusparse/cusparse.h"

#include <string.h>

typedef struct TriangularTask {
    SparseTask common; // x is the right-hand side, or the new values of an update
    const void *buffer;
    u64 plan; // its serial
    bool upper, unit;
    bool diagonal_only; // of an update
} TriangularTask;

// The buffer holds the entries, and then a seal that shows whether anything else has written there.
static size_t bytes_of_entries(const SparseMatrix *a) { return a->count * sizeof(SparseEntry); }

static u64 seal_of(const TriangularTask *t, SparseEntries a) {
    return hash_mix(t->plan, hash_bytes(a.items, bytes_of_entries(&t->common.a)));
}

static u8 *touch_buffer(const TriangularTask *t, TaskRun *run, Touch touch) {
    return task_touch(run, "the analysis buffer", (Pitched){.address = (uintptr_t)t->buffer},
                      bytes_of_entries(&t->common.a) + sizeof(u64), 1, touch);
}

static void store(const TriangularTask *t, TaskRun *run, SparseEntries a) {
    u8 *bytes = touch_buffer(t, run, TOUCH_WRITE);
    if (!bytes) return;
    u64 seal = seal_of(t, a);
    memcpy(mempcpy(bytes, a.items, bytes_of_entries(&t->common.a)), &seal, sizeof seal);
}

static SparseEntries load(const TriangularTask *t, TaskRun *run) {
    const u8 *bytes = touch_buffer(t, run, TOUCH_READ);
    if (!bytes) return (SparseEntries){0};
    size_t size = bytes_of_entries(&t->common.a);
    SparseEntries a = entries_new(run, t->common.a.count);
    memcpy(a.items, bytes, size);
    if (!memcmp(bytes + size, &(u64){seal_of(t, a)}, sizeof(u64))) return a;
    task_report(run, FINDING_API_ERROR,
                "give each descriptor a buffer of its own, and keep that until its last solution",
                "the buffer of the analysis has been overwritten since");
    task_fail(run);
    return (SparseEntries){0};
}

static void analyse(const void *task, TaskRun *run) {
    const TriangularTask *t = task;
    store(t, run, sparse_read(&t->common.a, run, ARRAYS_ALL));
}

static void update(const void *task, TaskRun *run) {
    const TriangularTask *t = task;
    HostMatrix values = matrix_read(&t->common.x, run);
    SparseEntries a = load(t, run);
    VEC_EACH (entry, &a)
        if (!t->diagonal_only || entry->row == entry->column)
            entry->value = dense_get(values, t->diagonal_only ? entry->row : entry->position, 0);
    store(t, run, a);
}

static void solve(const void *task, TaskRun *run) {
    const TriangularTask *t = task;
    const SparseTask *given = &t->common;
    double complex alpha = multiplier_read(&given->alpha, run);
    SparseEntries a = load(t, run);
    HostMatrix y = dense_turned(run, matrix_read(&given->x, run), given->use_b);
    if (run->failed) return;
    entries_turn(a, given->use_a);
    entries_sort(a, false);
    const i64 *starts = entries_row_starts(run, a, y.rows);
    bool backwards = t->upper == !given->use_a;
    for (u64 step = 0; step < dense_count(y); step++) {
        int column = (int)(step / y.rows),
            row = (int)(backwards ? y.rows - 1 - step % y.rows : step % y.rows);
        double complex rest = dense_times(y, alpha, dense_get(y, row, column)), diagonal = 0;
        for (const SparseEntry *entry = a.items + starts[row]; entry < a.items + starts[row + 1];
             entry++) {
            if (entry->column == row)
                diagonal += entry->value;
            else if ((entry->column > row) == backwards)
                rest -= dense_times(y, entry->value, dense_get(y, entry->column, column));
        }
        dense_set(y, row, column,
                  t->unit        ? rest
                  : y.parts == 2 ? rest / diagonal
                                 : creal(rest) / creal(diagonal));
    }
    matrix_write(&given->y, run, y);
}

typedef struct SparseSystem {
    Transposition use_a, use_b;
    const void *alpha;
    const SparseDescriptor *a;
    const DenseDescriptor *x, *y;
    HandleKind kind; // of the last two
    Element compute;
    SparsePlan *plan;
} SparseSystem;

static Status check_matrix(SparseSystem s) {
    SparseMatrix a;
    TRY(session_check(s.plan, HANDLE_SPARSE_PLAN));
    TRY(sparse_operand("matA", s.a, HANDLE_SPARSE_MATRIX, &a));
    TRY(sparse_check_types(a.type == s.compute && element_is_standard(a.type)));
    REQUIRE((unsigned)s.use_a <= ADJOINT && (unsigned)s.use_b <= ADJOINT,
            "an operation is no cusparseOperation_t");
    CHECK_SIZE(a, AS_STORED, a.rows, a.rows);
    return STATUS_OK;
}

static Status give_size(SparseSystem s, size_t *size) {
    TRY(check_matrix(s));
    GIVE(size, bytes_of_entries(&s.a->matrix) + sizeof(u64));
}

static Status task_of(const SparsePlan *plan, RoutineFunction *compute, TriangularTask *t) {
    if (!plan->analysed)
        return call_misuse(STATUS_INITIALIZATION_ERROR,
                           "the analysis of its descriptor must come first");
    *t = (TriangularTask){{{compute, .batch = 1}, .a = plan->of.matrix},
                          plan->buffer,
                          plan->handle.serial,
                          .upper = plan->of.upper,
                          .unit = plan->of.unit};
    t->common.a.name = "matA";
    return STATUS_OK;
}

static Status submit_analysis(const Session *sparse, SparseSystem s, const void *buffer) {
    TriangularTask t;
    TRY(check_matrix(s));
    s.plan->analysed = true;
    s.plan->buffer = buffer;
    s.plan->of = *s.a;
    TRY(task_of(s.plan, analyse, &t));
    return task_submit(sparse, &t.common.task, sizeof t);
}

static Status submit_solution(const Session *sparse, SparseSystem s) {
    TriangularTask t;
    SparseTask *given = &t.common;
    TRY(check_matrix(s));
    TRY(task_of(s.plan, solve, &t));
    TRY(dense_operand(s.kind == HANDLE_DENSE_VECTOR ? "vecX" : "matB", s.x, s.kind, &given->x));
    TRY(dense_operand(s.kind == HANDLE_DENSE_VECTOR ? "vecY" : "matC", s.y, s.kind, &given->y));
    TRY(sparse_check_types(given->x.type == s.compute && given->y.type == s.compute));
    CHECK_SIZE(given->y, AS_STORED, given->a.rows, given->y.columns);
    CHECK_SIZE(given->x, s.use_b, given->a.rows, given->y.columns);
    TRY(multiplier_at(sparse->pointer_mode, "alpha", s.compute, s.alpha, &given->alpha));
    given->use_a = s.use_a;
    given->use_b = s.use_b;
    return task_submit(sparse, &given->task, sizeof t);
}

static Status submit_update(const Session *sparse, const SparsePlan *plan, const void *values,
                            int diagonal_only) {
    TriangularTask t;
    TRY(session_check(plan, HANDLE_SPARSE_PLAN));
    TRY(task_of(plan, update, &t));
    const SparseMatrix *a = &t.common.a;
    t.diagonal_only = diagonal_only;
    t.common.x = vector_at("newValues", a->type, values, diagonal_only ? a->rows : a->count, 1);
    return task_submit(sparse, &t.common.task, sizeof t);
}

#define SYSTEM                                                                                     \
    const void *alpha, SparseDescriptor *a, DenseDescriptor *x, DenseDescriptor *y,                \
        Element compute, int algorithm, SparsePlan *plan
#define SOLVER(name, system, ...)                                                                  \
    SPARSE_FUNCTION(name##_bufferSize, give_size(system, size), __VA_ARGS__, SYSTEM, size_t *size) \
    SPARSE_FUNCTION(name##_analysis, submit_analysis(sparse, system, buffer), __VA_ARGS__, SYSTEM, \
                    void *buffer)                                                                  \
    SPARSE_FUNCTION(name##_solve, submit_solution(sparse, system), __VA_ARGS__, SYSTEM)            \
    SPARSE_FUNCTION(name##_updateMatrix, submit_update(sparse, plan, values, part),                \
                    SparsePlan *plan, void *values, int part)

SOLVER(SpSV, ((SparseSystem){use, AS_STORED, alpha, a, x, y, HANDLE_DENSE_VECTOR, compute, plan}),
       Transposition use)
SOLVER(SpSM, ((SparseSystem){use, use_b, alpha, a, x, y, HANDLE_DENSE_MATRIX, compute, plan}),
       Transposition use, Transposition use_b)
