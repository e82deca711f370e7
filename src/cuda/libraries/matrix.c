// Moves operands between device memory and dense doubles, checking each access.
#include "cuda/libraries/matrix.h"
#include "engine/cpu/operations/arith/format.h"

#include <math.h>

u32 element_bytes(Element type) {
    switch (type) {
    case ELEMENT_I8: return 1;
    case ELEMENT_F16:
    case ELEMENT_BF16: return 2;
    case ELEMENT_F32:
    case ELEMENT_I32: return 4;
    case ELEMENT_F64:
    case ELEMENT_C32: return 8;
    case ELEMENT_C64: return 16;
    }
    return 0;
}

static PtxType half_format(Element type) { return type == ELEMENT_F16 ? PTX_F16 : PTX_BF16; }

void elements_read(Element type, const void *from, u64 count, double *to) {
    for (u64 i = 0; i < count * element_parts(type); i++) {
        switch (type) {
        case ELEMENT_F32:
        case ELEMENT_C32: to[i] = ((const float *)from)[i]; break;
        case ELEMENT_F64:
        case ELEMENT_C64: to[i] = ((const double *)from)[i]; break;
        case ELEMENT_F16:
        case ELEMENT_BF16: to[i] = format_value(half_format(type), ((const u16 *)from)[i]); break;
        case ELEMENT_I8: to[i] = ((const i8 *)from)[i]; break;
        case ELEMENT_I32: to[i] = ((const i32 *)from)[i]; break;
        }
    }
}

void elements_write(Element type, const double *from, u64 count, void *to) {
    for (u64 i = 0; i < count * element_parts(type); i++) {
        switch (type) {
        case ELEMENT_F32:
        case ELEMENT_C32: ((float *)to)[i] = (float)from[i]; break;
        case ELEMENT_F64:
        case ELEMENT_C64: ((double *)to)[i] = from[i]; break;
        case ELEMENT_F16:
        case ELEMENT_BF16:
            ((u16 *)to)[i] = format_round(half_format(type), from[i], ROUND_NEAREST);
            break;
        case ELEMENT_I8: ((i8 *)to)[i] = (i8)llrint(from[i]); break;
        case ELEMENT_I32: ((i32 *)to)[i] = (i32)llrint(from[i]); break;
        }
    }
}

static u64 count_of(const Matrix *matrix) { return (u64)matrix->rows * matrix->columns; }

static u64 pitch_of(const Matrix *matrix) {
    return (u64)llabs(matrix->step) * element_bytes(matrix->type);
}

bool matrix_rows(const Matrix *matrix, const RoutineRun *run, MatrixRows *rows) {
    u64 size = element_bytes(matrix->type);
    Pitched where = {matrix->address + run->member * matrix->batch_step * size, pitch_of(matrix),
                     0};
    if (matrix->indirect) {
        char *name = xformat("%sarray", matrix->name);
        Pitched slot = {.address = matrix->address + run->member * sizeof(u64)};
        const u8 *pointer =
            copy_operand(run->footprint, run->occasion, name, slot, sizeof(u64), 1, TOUCH_READ);
        free(name);
        if (!pointer) return false;
        memcpy(&where.address, pointer, sizeof(u64));
    }
    u64 width = matrix->rows * size, height = matrix->step ? matrix->columns : 1;
    if (where.row_pitch == width) width *= height, height = 1;
    *rows = (MatrixRows){where, width, height};
    return true;
}

static u8 *locate(const Matrix *matrix, const RoutineRun *run, Touch touch) {
    MatrixRows rows;
    if (!matrix_rows(matrix, run, &rows)) return NULL;
    return copy_operand(run->footprint, run->occasion, matrix->name, rows.where, rows.width,
                        rows.height, touch);
}

static u64 column_offset(const Matrix *matrix, int column) {
    return (matrix->step < 0 ? matrix->columns - 1 - column : column) * pitch_of(matrix);
}

bool matrix_check(const Matrix *matrix, const RoutineRun *run) {
    return !count_of(matrix) || locate(matrix, run, TOUCH_WRITE);
}

double *matrix_zeros(const Matrix *matrix) {
    return xalloc((count_of(matrix) * element_parts(matrix->type) + 1) * sizeof(double));
}

double *matrix_read(const Matrix *matrix, const RoutineRun *run) {
    if (!count_of(matrix)) return matrix_zeros(matrix);
    const u8 *bytes = locate(matrix, run, TOUCH_READ);
    if (!bytes) return NULL;
    double *dense = matrix_zeros(matrix);
    u64 height = (u64)matrix->rows * element_parts(matrix->type);
    for (int column = 0; column < matrix->columns; column++)
        elements_read(matrix->type, bytes + column_offset(matrix, column), matrix->rows,
                      dense + column * height);
    return dense;
}

bool matrix_write(const Matrix *matrix, const RoutineRun *run, const double *dense) {
    if (!count_of(matrix)) return true;
    u8 *bytes = locate(matrix, run, TOUCH_WRITE);
    u64 height = (u64)matrix->rows * element_parts(matrix->type);
    for (int column = 0; bytes && column < matrix->columns; column++)
        elements_write(matrix->type, dense + column * height, matrix->rows,
                       bytes + column_offset(matrix, column));
    return bytes;
}
