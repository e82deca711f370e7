// What cuSPARSE's calls share: the descriptors, and the way from a call to its task.
#pragma once
#include "cuda/libraries/cusparse/entries.h"

// Numbered as cusparseStatus_t.
typedef enum SparseStatus {
    SPARSE_SUCCESS = 0,
    SPARSE_NOT_INITIALIZED = 1,
    SPARSE_INVALID_VALUE = 3,
    SPARSE_EXECUTION_FAILED = 6,
    SPARSE_INTERNAL_ERROR = 7,
    SPARSE_ZERO_PIVOT = 9,
    SPARSE_NOT_SUPPORTED = 10,
} SparseStatus;

// The runtime has no code for this, so another stands for it.
#define STATUS_ZERO_PIVOT STATUS_NOT_READY

SparseStatus sparse_status(Status status);

// Many parameters, such as the algorithm, choose only how a card goes about its work.
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define SPARSE_PLAIN_FUNCTION(name, body, ...)                                                     \
    EXPORT SparseStatus cusparse##name(__VA_ARGS__) { LIBRARY_CALL(sparse_status, body); }
// For one whose first parameter is the handle, `sparse`.
#define SPARSE_FUNCTION(name, body, ...)                                                           \
    SPARSE_PLAIN_FUNCTION(name, session_check(sparse, HANDLE_SPARSE) ?: (body), Session *sparse,   \
                          ##__VA_ARGS__)

// Of a sparse matrix or vector.
typedef struct SparseDescriptor {
    Handle handle;
    SparseMatrix matrix;
    int batch, upper, unit;
} SparseDescriptor;

// Of a dense matrix or vector.
typedef struct DenseDescriptor {
    Handle handle;
    Matrix matrix;
    int batch;
} DenseDescriptor;

// cusparseMatDescr_t, which the calls from before the generic ones take.
typedef struct MatrixStyle {
    Handle handle;
    int type, fill, unit, base;
} MatrixStyle;

// What an operation of several calls remembers.
typedef struct SparsePlan {
    Handle handle;
    bool analysed;
    const void *buffer;
    SparseDescriptor of; // the matrix, as it was analysed
    int zero_pivot;      // its row, or -1
} SparsePlan;

// The operand of a descriptor, which these check. `kind` tells a matrix from a vector.
Status sparse_operand(const char *name, const SparseDescriptor *descriptor, HandleKind kind,
                      SparseMatrix *matrix);
Status dense_operand(const char *name, const DenseDescriptor *descriptor, HandleKind kind,
                     Matrix *matrix);
// Checks one that is given as arrays. If it has a style, that gives its base.
Status sparse_check(SparseMatrix *matrix);
Status sparse_check_styled(SparseMatrix *matrix, const MatrixStyle *style);
#define CSR(name, type, m, n, count, offsets, indices, values)                                     \
    ((SparseMatrix){name, SPARSE_CSR, m, n, count, offsets, indices, values, ELEMENT_I32, 0, type, \
                    0, 0})

Status sparse_check_use(Transposition use, Element type);
// That an operand has this size once `use` is applied.
Status sparse_check_size(const char *name, i64 has_rows, i64 has_columns, Transposition use,
                         i64 rows, i64 columns);
#define CHECK_SIZE(matrix, use, ...)                                                               \
    TRY(sparse_check_size((matrix).name, (matrix).rows, (matrix).columns, use, __VA_ARGS__))
Status sparse_check_types(bool fit);

typedef struct SparseTask {
    Task task;
    Multiplier alpha, beta;
    SparseMatrix a, b, c;
    Matrix x, y, number;
    Transposition use_a, use_b;
    u32 arrays; // that it reads or writes, where that varies
} SparseTask;

Status sparse_factors(const Session *sparse, SparseTask *task, Element type, const void *alpha,
                      const void *beta);

// Most calls use no buffer here, but ask for a small one, so that a freed or shared one is found.
// A card asks for more.
enum { SPARSE_BUFFER_BYTES = 8 };
Status sparse_give_size(size_t *size);
// For a call that a card fails with this status if it has a CSR matrix and no buffer.
Status sparse_check_buffer(const SparseMatrix *matrix, const void *buffer, Status status);
Status sparse_submit(const Session *sparse, SparseTask *task, const void *buffer);
// For a task whose `number` is the count of entries that the descriptor is to have.
Status sparse_submit_to_count(const Session *sparse, SparseTask *task, const void *buffer,
                              SparseDescriptor *result);
// For one whose `number` goes to the host or to the device, as the pointer mode says.
Status sparse_submit_for(const Session *sparse, SparseTask *task, Matrix number);
