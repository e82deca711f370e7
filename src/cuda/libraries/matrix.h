// An operand of a cuBLAS call, and its dense copy in doubles, on which the host computes.
#pragma once
#include "check/access/copy.h"

// Numbered as cudaDataType.
typedef enum Element {
    ELEMENT_F32 = 0,
    ELEMENT_F64 = 1,
    ELEMENT_F16 = 2,
    ELEMENT_I8 = 3,
    ELEMENT_C32 = 4,
    ELEMENT_C64 = 5,
    ELEMENT_I32 = 10,
    ELEMENT_BF16 = 14,
} Element;

u32 element_bytes(Element type); // 0 for a type that is not listed here

// How many doubles stand for one element.
static inline u32 element_parts(Element type) {
    return type == ELEMENT_C32 || type == ELEMENT_C64 ? 2 : 1;
}

// The type of a complex element's parts, or a real one's own.
static inline Element element_real(Element type) {
    return type == ELEMENT_C32 ? ELEMENT_F32 : type == ELEMENT_C64 ? ELEMENT_F64 : type;
}

static inline bool element_is_half(Element type) {
    return type == ELEMENT_F16 || type == ELEMENT_BF16;
}

void elements_read(Element type, const void *from, u64 count, double *to);
void elements_write(Element type, const double *from, u64 count, void *to);

// Column-major. A vector is one row whose `step` is its increment.
typedef struct Matrix {
    const char *name; // as in cuBLAS's manual
    u64 address;
    Element type;
    int rows, columns;
    int step;       // elements from a column to the next; if negative, they lie last to first
    i64 batch_step; // elements from one matrix of a batch to the next
    bool indirect;  // `address` is that of an array of pointers, one for each of a batch
} Matrix;

// A call while it runs.
typedef struct RoutineRun {
    Footprint *footprint;
    Occasion occasion;
    int member; // of the batch
} RoutineRun;

// The bytes of one matrix of a batch, as a copy would give them.
typedef struct MatrixRows {
    Pitched where;
    u64 width, height;
} MatrixRows;

// False after reporting a bad array of pointers.
bool matrix_rows(const Matrix *matrix, const RoutineRun *run, MatrixRows *rows);

// Whether the whole operand may be written; reports it if not. Then it counts as written.
bool matrix_check(const Matrix *matrix, const RoutineRun *run);
// NULL after reporting a bad operand. The caller frees the result.
double *matrix_read(const Matrix *matrix, const RoutineRun *run);
double *matrix_zeros(const Matrix *matrix);
bool matrix_write(const Matrix *matrix, const RoutineRun *run, const double *dense);
