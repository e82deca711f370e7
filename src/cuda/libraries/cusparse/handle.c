// cuSPARSE's handles, and what its calls share.
#include "cuda/libraries/cusparse/cusparse.h"

SparseStatus sparse_status(Status status) {
    switch (status) {
    case STATUS_OK: return SPARSE_SUCCESS;
    case STATUS_INITIALIZATION_ERROR: return SPARSE_NOT_INITIALIZED;
    case STATUS_INVALID_RESOURCE_HANDLE:
    case STATUS_INVALID_VALUE: return SPARSE_INVALID_VALUE;
    case STATUS_ZERO_PIVOT: return SPARSE_ZERO_PIVOT;
    case STATUS_ILLEGAL_STATE: return SPARSE_INTERNAL_ERROR;
    case STATUS_NOT_SUPPORTED: return SPARSE_NOT_SUPPORTED;
    default: return SPARSE_EXECUTION_FAILED;
    }
}

Status sparse_check_use(Transposition use, Element type) {
    REQUIRE((unsigned)use <= ADJOINT, "%d is no cusparseOperation_t", (int)use);
    REQUIRE(use != ADJOINT || element_is_complex(type),
            "only a complex matrix has a conjugate transpose; use CUSPARSE_OPERATION_TRANSPOSE");
    return STATUS_OK;
}

Status sparse_check_size(const char *name, i64 has_rows, i64 has_columns, Transposition use,
                         i64 rows, i64 columns) {
    if (has_rows == (use ? columns : rows) && has_columns == (use ? rows : columns))
        return STATUS_OK;
    REQUIRE(use || has_columns != 1 || columns != 1, "%s has %ld elements, but must have %ld", name,
            has_rows, rows);
    return call_misuse(STATUS_INVALID_VALUE,
                       "%s has %ld rows and %ld columns, but must have %ld and %ld", name, has_rows,
                       has_columns, use ? columns : rows, use ? rows : columns);
}

Status sparse_check_types(bool fit) {
    return fit ? STATUS_OK
               : call_misuse(
                     STATUS_NOT_SUPPORTED,
                     "the data types of its operands and the compute type do not go together");
}

Status sparse_factors(const Session *sparse, SparseTask *task, Element type, const void *alpha,
                      const void *beta) {
    TRY(multiplier_at(sparse->pointer_mode, "alpha", type, alpha, &task->alpha));
    return multiplier_at(sparse->pointer_mode, "beta", type, beta, &task->beta);
}

Status sparse_give_size(size_t *size) { GIVE(size, SPARSE_BUFFER_BYTES); }

Status sparse_check_buffer(const SparseMatrix *matrix, const void *buffer, Status status) {
    if (buffer || matrix->format != SPARSE_CSR || !matrix->count) return STATUS_OK;
    return call_misuse(status, "its buffer is a null pointer; ask %s_bufferSize for its size",
                       call_occasion().call);
}

// For other calls, a card may need none.
static Workspace workspace_at(const void *buffer) {
    return (Workspace){(uintptr_t)buffer, buffer ? SPARSE_BUFFER_BYTES : 0};
}

Status sparse_submit(const Session *sparse, SparseTask *task, const void *buffer) {
    task->task.workspace = workspace_at(buffer);
    return TASK_SUBMIT(sparse, task);
}

Status sparse_submit_to_count(const Session *sparse, SparseTask *task, const void *buffer,
                              SparseDescriptor *result) {
    task->task.workspace = workspace_at(buffer);
    task->number = vector_at("nnz", ELEMENT_I64, &result->matrix.count, 1, 1);
    task->number.on_host = true;
    return TASK_SUBMIT_AND_WAIT(sparse, task);
}

Status sparse_submit_for(const Session *sparse, SparseTask *task, Matrix number) {
    task->number = number;
    return task_submit_for(sparse, &task->task, sizeof *task, &task->number);
}

static Status destroy(void *object, HandleKind kind) {
    return object ? session_destroy(object, kind) : STATUS_OK;
}

static Status set_choice(int *setting, int value, int choices) {
    REQUIRE(value >= 0 && value < choices, "%d is not one of its values", value);
    *setting = value;
    return STATUS_OK;
}

static Status get_mode(const Session *sparse, int *mode) { GIVE(mode, sparse->pointer_mode); }

#define OBJECT(create_name, destroy_name, kind, Type)                                              \
    SPARSE_PLAIN_FUNCTION(create_name, session_create(made, kind, sizeof(Type)), void *made)       \
    SPARSE_PLAIN_FUNCTION(destroy_name, destroy(object, kind), void *object)

OBJECT(Create, Destroy, HANDLE_SPARSE, Session)
OBJECT(CreateMatDescr, DestroyMatDescr, HANDLE_MATRIX_STYLE, MatrixStyle)
OBJECT(SpSV_createDescr, SpSV_destroyDescr, HANDLE_SPARSE_PLAN, SparsePlan)
OBJECT(SpSM_createDescr, SpSM_destroyDescr, HANDLE_SPARSE_PLAN, SparsePlan)
OBJECT(SpGEMM_createDescr, SpGEMM_destroyDescr, HANDLE_SPARSE_PLAN, SparsePlan)
OBJECT(CreateCsrilu02Info, DestroyCsrilu02Info, HANDLE_SPARSE_PLAN, SparsePlan)
OBJECT(CreateCsric02Info, DestroyCsric02Info, HANDLE_SPARSE_PLAN, SparsePlan)
SPARSE_PLAIN_FUNCTION(DestroySpMat, destroy(object, HANDLE_SPARSE_MATRIX), void *object)
SPARSE_PLAIN_FUNCTION(DestroySpVec, destroy(object, HANDLE_SPARSE_VECTOR), void *object)
SPARSE_PLAIN_FUNCTION(DestroyDnMat, destroy(object, HANDLE_DENSE_MATRIX), void *object)
SPARSE_PLAIN_FUNCTION(DestroyDnVec, destroy(object, HANDLE_DENSE_VECTOR), void *object)

SPARSE_FUNCTION(SetStream, session_set_stream(sparse, stream), Stream *stream)
SPARSE_FUNCTION(GetStream, session_get_stream(sparse, stream), Stream **stream)
SPARSE_FUNCTION(SetPointerMode, set_choice(&sparse->pointer_mode, mode, 2), int mode)
SPARSE_FUNCTION(GetPointerMode, get_mode(sparse, mode), int *mode)

// The calls that read these return the value itself.
typedef int StyleValue;
#define STYLE(Name, field, choices)                                                                \
    SPARSE_PLAIN_FUNCTION(SetMat##Name,                                                            \
                          session_check(style, HANDLE_MATRIX_STYLE)                                \
                              ?: set_choice(&style->field, value, choices),                        \
                          MatrixStyle *style, int value)                                           \
    EXPORT StyleValue cusparseGetMat##Name(const MatrixStyle *style) {                             \
        PLAIN_CALL();                                                                              \
        return session_check(style, HANDLE_MATRIX_STYLE) ? 0 : style->field;                       \
    }

STYLE(Type, type, 4)
STYLE(FillMode, fill, 2)
STYLE(DiagType, unit, 2)
STYLE(IndexBase, base, 2)
