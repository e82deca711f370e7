// The descriptors of cuSPARSE's generic calls.
#include "cuda/libraries/cusparse/cusparse.h"

// Of cusparseIndexType_t and cusparseOrder_t.
enum { INDEX_32 = 2, INDEX_64 = 3 };
enum { ORDER_COLUMNS = 1, ORDER_ROWS = 2 };

Status sparse_operand(const char *name, const SparseDescriptor *descriptor, HandleKind kind,
                      SparseMatrix *matrix) {
    TRY(session_check(descriptor, kind));
    *matrix = descriptor->matrix;
    matrix->name = name;
    return STATUS_OK;
}

Status dense_operand(const char *name, const DenseDescriptor *descriptor, HandleKind kind,
                     Matrix *matrix) {
    TRY(session_check(descriptor, kind));
    *matrix = descriptor->matrix;
    matrix->name = name;
    return STATUS_OK;
}

static Status check_type(Element type) {
    return element_bytes(type) ? STATUS_OK : call_unsupported("cuSPARSE on data type %d", type);
}

Status sparse_check(SparseMatrix *m) {
    REQUIRE(m->rows >= 0 && m->columns >= 0 && m->count >= 0,
            "%s would have %ld rows, %ld columns and %ld entries", m->name, m->rows, m->columns,
            m->count);
    REQUIRE(m->base == 0 || m->base == 1, "%d is no cusparseIndexBase_t", m->base);
    return check_type(m->type);
}

Status sparse_check_styled(SparseMatrix *matrix, const MatrixStyle *style) {
    TRY(session_check(style, HANDLE_MATRIX_STYLE));
    if (style->type)
        return call_unsupported("%s on a matrix whose type is not general", call_occasion().call);
    matrix->base = style->base;
    return sparse_check(matrix);
}

static Status create_sparse(SparseDescriptor **made, SparseMatrix m, int outer_type,
                            int inner_type) {
    REQUIRE_POINTER(made);
    m.name = m.format == SPARSE_VECTOR ? "the vector" : "the matrix";
    TRY(sparse_check(&m));
    REQUIRE((double)m.count <= (double)m.rows * (double)m.columns,
            "%ld entries do not fit in %ld rows and %ld columns", m.count, m.rows, m.columns);
    if (outer_type != inner_type || (inner_type != INDEX_32 && inner_type != INDEX_64))
        return call_misuse(
            STATUS_NOT_SUPPORTED,
            "its offsets and indices must both be CUSPARSE_INDEX_32I or both CUSPARSE_INDEX_64I");
    m.index_type = inner_type == INDEX_32 ? ELEMENT_I32 : ELEMENT_I64;
    *made = handle_new(m.format == SPARSE_VECTOR ? HANDLE_SPARSE_VECTOR : HANDLE_SPARSE_MATRIX,
                       sizeof **made);
    (*made)->matrix = m;
    (*made)->batch = 1;
    return STATUS_OK;
}

static Status create_dense(DenseDescriptor **made, HandleKind kind, Matrix matrix, i64 rows,
                           i64 columns, int order) {
    REQUIRE_POINTER(made);
    REQUIRE(order == ORDER_COLUMNS || order == ORDER_ROWS, "%d is no cusparseOrder_t", order);
    matrix.storage = order == ORDER_ROWS ? STORED_BY_ROWS : STORED_BY_COLUMNS;
    if (!rows || !columns) matrix.step = MAX(MAX(rows, columns), 1);
    TRY(matrix_shape(&matrix, AS_STORED, rows, columns));
    TRY(check_type(matrix.type));
    *made = handle_new(kind, sizeof **made);
    (*made)->matrix = matrix;
    (*made)->batch = 1;
    return STATUS_OK;
}

#define SPARSE(format, rows, columns, outer)                                                       \
    ((SparseMatrix){NULL, format, rows, columns, count, outer, inner, values, .base = base,        \
                    .type = type})
#define SIZES i64 rows, i64 columns, i64 count
#define ARRAYS void *outer, void *inner, void *values

// Each also has a form for data that is only read.
#define CREATE(Name, body, ...)                                                                    \
    SPARSE_PLAIN_FUNCTION(Create##Name, body, void *made, __VA_ARGS__)                             \
    SPARSE_PLAIN_FUNCTION(CreateConst##Name, body, void *made, __VA_ARGS__)

CREATE(Csr, create_sparse(made, SPARSE(SPARSE_CSR, rows, columns, outer), outer_type, inner_type),
       SIZES, ARRAYS, int outer_type, int inner_type, int base, Element type)
CREATE(Csc, create_sparse(made, SPARSE(SPARSE_CSC, rows, columns, outer), outer_type, inner_type),
       SIZES, ARRAYS, int outer_type, int inner_type, int base, Element type)
CREATE(Coo, create_sparse(made, SPARSE(SPARSE_COO, rows, columns, outer), index_type, index_type),
       SIZES, ARRAYS, int index_type, int base, Element type)
CREATE(SpVec, create_sparse(made, SPARSE(SPARSE_VECTOR, size, 1, NULL), index_type, index_type),
       i64 size, i64 count, void *inner, void *values, int index_type, int base, Element type)
CREATE(DnMat,
       create_dense(made, HANDLE_DENSE_MATRIX, matrix_at("the matrix", type, values, step), rows,
                    columns, order),
       i64 rows, i64 columns, i64 step, void *values, Element type, int order)
CREATE(DnVec,
       create_dense(made, HANDLE_DENSE_VECTOR, matrix_at("the vector", type, values, 1), size, 1,
                    ORDER_ROWS),
       i64 size, void *values, Element type)

// Where a call is to put what it reads from a descriptor. It fills those that are not null.
typedef struct SparseAnswers {
    i64 *rows, *columns, *count, *step, *batch_step;
    void **outer, **inner, **values;
    int *outer_type, *inner_type, *base, *format, *order, *batch;
    Element *type;
} SparseAnswers;

#define ANSWER(field, value) (to.field ? *to.field = (value) : 0)

static Status describe_sparse(const SparseDescriptor *it, SparseAnswers to) {
    const SparseMatrix *m = &it->matrix;
    int index_type = m->index_type == ELEMENT_I32 ? INDEX_32 : INDEX_64;
    ANSWER(rows, m->rows);
    ANSWER(columns, m->columns);
    ANSWER(count, m->count);
    ANSWER(outer, (void *)m->outer);
    ANSWER(inner, (void *)m->inner);
    ANSWER(values, (void *)m->values);
    ANSWER(outer_type, index_type);
    ANSWER(inner_type, index_type);
    ANSWER(base, m->base);
    ANSWER(format, m->format);
    ANSWER(batch, it->batch);
    ANSWER(type, m->type);
    return STATUS_OK;
}

static Status describe_dense(const DenseDescriptor *it, SparseAnswers to) {
    const Matrix *m = &it->matrix;
    ANSWER(rows, m->rows);
    ANSWER(columns, m->columns);
    ANSWER(step, m->step);
    ANSWER(values, memory_pointer(m->address));
    ANSWER(order, m->storage == STORED_BY_ROWS ? ORDER_ROWS : ORDER_COLUMNS);
    ANSWER(batch, it->batch);
    ANSWER(batch_step, m->batch_step);
    ANSWER(type, m->type);
    return STATUS_OK;
}

static Status check_format(const SparseDescriptor *it, SparseFormat format) {
    REQUIRE(it->matrix.format == format, "the matrix has another format");
    return STATUS_OK;
}

static Status set_arrays(SparseDescriptor *it, const void *outer, const void *inner,
                         const void *values) {
    it->matrix.outer = outer;
    it->matrix.inner = inner;
    it->matrix.values = values;
    return STATUS_OK;
}

static Status set_batch(int *batch, int count) {
    REQUIRE(count > 0, "its batch count is %d", count);
    *batch = count;
    return STATUS_OK;
}

static Status set_sparse_batch(SparseDescriptor *it, int count, i64 outer_step, i64 inner_step) {
    it->matrix.outer_batch_step = outer_step;
    it->matrix.inner_batch_step = inner_step;
    return set_batch(&it->batch, count);
}

static Status move_attribute(SparseDescriptor *it, int attribute, int *value, size_t size,
                             bool sets) {
    int *field = attribute ? &it->unit : &it->upper;
    REQUIRE(attribute == 0 || attribute == 1, "%d is no cusparseSpMatAttribute_t", attribute);
    REQUIRE(value && size == sizeof *field, "the attribute needs %zu bytes", sizeof *field);
    if (!sets) GIVE(value, *field);
    REQUIRE(*value == 0 || *value == 1, "%d is not one of the attribute's values", *value);
    *field = *value;
    return STATUS_OK;
}

// The first parameter is the descriptor, `it`.
#define ON_SPARSE(name, kind, body, ...)                                                           \
    SPARSE_PLAIN_FUNCTION(name, session_check(it, HANDLE_SPARSE_##kind) ?: (body),                 \
                          SparseDescriptor *it, __VA_ARGS__)
#define ON_DENSE(name, kind, body, ...)                                                            \
    SPARSE_PLAIN_FUNCTION(name, session_check(it, HANDLE_DENSE_##kind) ?: (body),                  \
                          DenseDescriptor *it, __VA_ARGS__)
#define OF_SPARSE(...) describe_sparse(it, (SparseAnswers){__VA_ARGS__})
#define OF_DENSE(...) describe_dense(it, (SparseAnswers){__VA_ARGS__})
#define SIZES_OUT i64 *rows, i64 *columns, i64 *count
#define ARRAYS_OUT void **outer, void **inner, void **values
#define WHOLE(format, outer_type)                                                                  \
    check_format(it, format)                                                                       \
        ?: OF_SPARSE(rows, columns, count, .outer = outer, inner, values, outer_type, inner_type,  \
                     base, .type = type)

#define GETTERS(Const)                                                                             \
    ON_SPARSE(Const##CsrGet, MATRIX, WHOLE(SPARSE_CSR, outer_type), SIZES_OUT, ARRAYS_OUT,         \
              int *outer_type, int *inner_type, int *base, Element *type)                          \
    ON_SPARSE(Const##CscGet, MATRIX, WHOLE(SPARSE_CSC, outer_type), SIZES_OUT, ARRAYS_OUT,         \
              int *outer_type, int *inner_type, int *base, Element *type)                          \
    ON_SPARSE(Const##CooGet, MATRIX, WHOLE(SPARSE_COO, NULL), SIZES_OUT, ARRAYS_OUT,               \
              int *inner_type, int *base, Element *type)                                           \
    ON_SPARSE(Const##SpVecGet, VECTOR,                                                             \
              OF_SPARSE(size, .count = count, .inner = inner, values, .inner_type = index_type,    \
                        base, .type = type),                                                       \
              i64 *size, i64 *count, void **inner, void **values, int *index_type, int *base,      \
              Element *type)                                                                       \
    ON_DENSE(                                                                                      \
        Const##DnMatGet, MATRIX,                                                                   \
        OF_DENSE(rows, columns, .step = step, .values = values, .order = order, .type = type),     \
        i64 *rows, i64 *columns, i64 *step, void **values, Element *type, int *order)              \
    ON_DENSE(Const##DnVecGet, VECTOR, OF_DENSE(size, .values = values, .type = type), i64 *size,   \
             void **values, Element *type)                                                         \
    ON_SPARSE(Const##SpMatGetValues, MATRIX, OF_SPARSE(.values = values), void **values)           \
    ON_SPARSE(Const##SpVecGetValues, VECTOR, OF_SPARSE(.values = values), void **values)           \
    ON_DENSE(Const##DnMatGetValues, MATRIX, OF_DENSE(.values = values), void **values)             \
    ON_DENSE(Const##DnVecGetValues, VECTOR, OF_DENSE(.values = values), void **values)

GETTERS()
GETTERS(Const)
ON_SPARSE(SpMatGetSize, MATRIX, OF_SPARSE(rows, columns, .count = count), SIZES_OUT)
ON_SPARSE(SpMatGetFormat, MATRIX, OF_SPARSE(.format = format), int *format)
ON_SPARSE(SpMatGetIndexBase, MATRIX, OF_SPARSE(.base = base), int *base)
ON_SPARSE(SpVecGetIndexBase, VECTOR, OF_SPARSE(.base = base), int *base)
ON_SPARSE(SpMatGetStridedBatch, MATRIX, OF_SPARSE(.batch = batch), int *batch)
ON_DENSE(DnMatGetStridedBatch, MATRIX, OF_DENSE(.batch = batch, .batch_step = step), int *batch,
         i64 *step)

ON_SPARSE(CsrSetPointers, MATRIX,
          check_format(it, SPARSE_CSR) ?: set_arrays(it, outer, inner, values), ARRAYS)
ON_SPARSE(CscSetPointers, MATRIX,
          check_format(it, SPARSE_CSC) ?: set_arrays(it, outer, inner, values), ARRAYS)
ON_SPARSE(CooSetPointers, MATRIX,
          check_format(it, SPARSE_COO) ?: set_arrays(it, outer, inner, values), ARRAYS)
ON_SPARSE(SpMatSetValues, MATRIX, (it->matrix.values = values, STATUS_OK), void *values)
ON_SPARSE(SpVecSetValues, VECTOR, (it->matrix.values = values, STATUS_OK), void *values)
ON_DENSE(DnMatSetValues, MATRIX, (it->matrix.address = (uintptr_t)values, STATUS_OK), void *values)
ON_DENSE(DnVecSetValues, VECTOR, (it->matrix.address = (uintptr_t)values, STATUS_OK), void *values)
ON_SPARSE(CsrSetStridedBatch, MATRIX, set_sparse_batch(it, count, outer_step, inner_step),
          int count, i64 outer_step, i64 inner_step)
ON_SPARSE(CooSetStridedBatch, MATRIX, set_sparse_batch(it, count, step, step), int count, i64 step)
ON_DENSE(DnMatSetStridedBatch, MATRIX, (it->matrix.batch_step = step, set_batch(&it->batch, count)),
         int count, i64 step)
ON_SPARSE(SpMatSetAttribute, MATRIX, move_attribute(it, attribute, value, size, true),
          int attribute, void *value, size_t size)
ON_SPARSE(SpMatGetAttribute, MATRIX, move_attribute(it, attribute, value, size, false),
          int attribute, void *value, size_t size)
