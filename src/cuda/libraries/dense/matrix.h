// An operand of a library call, and its dense copy in doubles, on which the host computes.
#pragma once
#include "check/streams/extents.h"
#include "cuda/libraries/dense/element.h"
#include "cuda/libraries/dense/task.h"

#include <complex.h>

// Numbered as cublasOperation_t and cusparseOperation_t.
typedef enum Transposition { AS_STORED, TRANSPOSED, ADJOINT } Transposition;

// All but the first have only one triangle in memory. The other is never touched.
typedef enum Structure {
    MATRIX_GENERAL,
    MATRIX_TRIANGULAR,
    MATRIX_UNIT_TRIANGULAR, // nor is its diagonal
    MATRIX_SYMMETRIC,
    MATRIX_HERMITIAN,
} Structure;

typedef enum Arrangement {
    STORED_BY_COLUMNS,
    STORED_BY_ROWS,
    STORED_AS_BAND, // each diagonal is a row, the highest first
    STORED_PACKED,  // the columns of a triangle, with no gaps
} Arrangement;

typedef struct Matrix {
    const char *name; // as in the library's manual; NULL for an operand that the call is not given
    u64 address;
    Element type;
    i64 rows, columns;
    i64 step; // elements from a column, or a row, to the next; if negative, they lie last to first
    Arrangement storage;
    Structure structure;
    bool upper;       // which triangle is in memory
    i64 below, above; // how many diagonals a band has beside the main one
    i64 batch_step;   // elements from one matrix of a batch to the next
    bool indirect;    // `address` is that of an array of pointers, one for each of a batch
    bool on_host;     // one number, which the host waits for
} Matrix;

// It has no size until matrix_shape gives it one.
static inline Matrix matrix_at(const char *name, Element type, const void *address, i64 step) {
    return (Matrix){name, (uintptr_t)address, type, .step = step};
}

// A vector is one column, stored by rows, whose step is its increment.
static inline Matrix vector_at(const char *name, Element type, const void *x, i64 n, i64 step) {
    return (Matrix){name, (uintptr_t)x, type, MAX(n, 0), 1, step, .storage = STORED_BY_ROWS};
}

static inline Matrix matrix_strided(Matrix matrix, i64 batch_step) {
    matrix.batch_step = batch_step;
    return matrix;
}

static inline Matrix matrix_indirect(Matrix matrix) {
    matrix.indirect = true;
    return matrix;
}

static inline Matrix matrix_band(Matrix matrix, i64 below, i64 above) {
    matrix.storage = STORED_AS_BAND;
    matrix.below = below;
    matrix.above = above;
    return matrix;
}

static inline Matrix matrix_packed(const char *name, Element type, const void *address) {
    return (Matrix){name, (uintptr_t)address, type, .storage = STORED_PACKED};
}

// These are for the call, and report bad arguments.

// Gives a matrix its size, from the one that it has once `use` is applied.
Status matrix_shape(Matrix *matrix, Transposition use, i64 rows, i64 columns);
// `fill` is a cublasFillMode_t.
Status matrix_triangle(Matrix *matrix, Structure structure, int fill);
// The same, with a cublasDiagType_t.
Status matrix_triangular(Matrix *matrix, int fill, int unit);

// A factor such as alpha: known when the call is made, or read from device memory when it runs.
typedef struct Multiplier {
    double complex value;
    Matrix cell; // has no name if the value is known
} Multiplier;

Status multiplier_at(bool on_device, const char *name, Element type, const void *pointer,
                     Multiplier *factor);
// Submits a task that gives one number, to the host or to the device as the pointer mode says.
Status task_submit_for(const Session *session, Task *task, size_t size, Matrix *result);

// The rest is for the task.

// By columns, with no gaps. A complex element is two doubles.
typedef struct HostMatrix {
    double *values;
    int rows, columns;
    u32 parts;
} HostMatrix;

static inline u64 dense_count(HostMatrix dense) { return (u64)dense.rows * dense.columns; }

static inline double complex dense_get(HostMatrix dense, u64 row, u64 column) {
    const double *at = dense.values + (column * dense.rows + row) * dense.parts;
    return __builtin_complex(at[0], dense.parts == 2 ? at[1] : 0.0);
}

static inline void dense_set(HostMatrix dense, u64 row, u64 column, double complex value) {
    double *at = dense.values + (column * dense.rows + row) * dense.parts;
    at[0] = creal(value);
    if (dense.parts == 2) at[1] = cimag(value);
}

// A real infinity must not meet the zero of an imaginary part.
static inline double complex dense_times(HostMatrix dense, double complex x, double complex y) {
    return dense.parts == 2 ? x * y : creal(x) * creal(y);
}

HostMatrix dense_zeros(TaskRun *run, i64 rows, i64 columns, u32 parts);
HostMatrix dense_turned(TaskRun *run, HostMatrix dense, Transposition use); // itself if AS_STORED

// These two give a whole matrix, whatever part of it is stored. It is empty if the run has failed,
// so a task reads all its operands and then looks at `run->failed` once.
HostMatrix matrix_read(const Matrix *matrix, TaskRun *run);
HostMatrix matrix_blank(const Matrix *matrix, TaskRun *run); // zeros, for a result that has room
void matrix_write(const Matrix *matrix, TaskRun *run, HostMatrix dense);
void matrix_write_number(const Matrix *cell, TaskRun *run, double complex value);
double complex multiplier_read(const Multiplier *factor, TaskRun *run);

// Adds the addresses of a matrix that the task has read or written.
void matrix_add_ranges(const Matrix *matrix, TaskRun *run, Ranges *ranges);
