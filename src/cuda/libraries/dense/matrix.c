// Moves operands between device memory and dense doubles, checking each access.
#include "cuda/libraries/dense/matrix.h"
#include "base/text.h"
#include "check/words.h"
#include "code/ptx/lasting.h"

#include <limits.h>
#include <string.h>

// A band or a triangle may take little device memory, and yet be too large as a whole matrix.
#define MOST_DENSE_ELEMENTS (INT64_C(1) << 29)

static Status check_step(const Matrix *matrix) {
    i64 least = matrix->storage == STORED_BY_COLUMNS ? matrix->rows
                : matrix->storage == STORED_BY_ROWS  ? matrix->columns
                                                     : matrix->below + matrix->above + 1;
    if (matrix->storage == STORED_PACKED || matrix->step >= MAX(least, 1)) return STATUS_OK;
    REQUIRE(matrix->storage != STORED_AS_BAND,
            "the leading dimension of %s is %ld, but its band has %ld diagonals", matrix->name,
            matrix->step, least);
    Finding *finding =
        call_finding(FINDING_API_ERROR,
                     "the leading dimension of %s is %ld, but %s has %ld rows of %ld elements",
                     matrix->name, matrix->step, matrix->name, matrix->rows, matrix->columns);
    if (matrix->storage == STORED_BY_COLUMNS)
        finding_help(finding,
                     "the matrix is stored column by column, so the leading dimension is at least "
                     "the number of rows%s",
                     strcasestr(call_occasion().call, "gemm")
                         ? ". For row-major C = A B, pass B first, then A"
                         : "");
    return call_send(finding, STATUS_INVALID_VALUE);
}

Status matrix_shape(Matrix *matrix, Transposition use, i64 rows, i64 columns) {
    REQUIRE((unsigned)use <= ADJOINT, "%d is not an operation for %s", (int)use, matrix->name);
    matrix->rows = use ? columns : rows;
    matrix->columns = use ? rows : columns;
    REQUIRE(rows >= 0 && columns >= 0, "%s would have %ld rows and %ld columns", matrix->name,
            matrix->rows, matrix->columns);
    REQUIRE(matrix->below >= 0 && matrix->above >= 0, "%s has a negative number of diagonals",
            matrix->name);
    return check_step(matrix);
}

Status matrix_triangle(Matrix *matrix, Structure structure, int fill) {
    REQUIRE(fill == 0 || fill == 1, "the fill mode of %s is %d, neither lower nor upper",
            matrix->name, fill);
    matrix->structure = structure;
    matrix->upper = fill;
    *(fill ? &matrix->below : &matrix->above) = 0;
    return STATUS_OK;
}

Status matrix_triangular(Matrix *matrix, int fill, int unit) {
    REQUIRE(unit == 0 || unit == 1, "%d is no cublasDiagType_t", unit);
    return matrix_triangle(matrix, unit ? MATRIX_UNIT_TRIANGULAR : MATRIX_TRIANGULAR, fill);
}

Status multiplier_at(bool on_device, const char *name, Element type, const void *pointer,
                     Multiplier *factor) {
    if (on_device) {
        factor->cell = vector_at(name, type, pointer, 1, 1);
        return STATUS_OK;
    }
    TRY(session_check_host(name, pointer));
    double parts[2] = {0};
    elements_read(type, pointer, 1, parts);
    factor->value = __builtin_complex(parts[0], parts[1]);
    return STATUS_OK;
}

Status task_submit_for(const Session *session, Task *task, size_t size, Matrix *result) {
    if (session->pointer_mode) return task_submit(session, task, size);
    TRY(session_check_host(result->name, memory_pointer(result->address)));
    result->on_host = true;
    return task_submit_and_wait(session, task, size);
}

HostMatrix dense_zeros(TaskRun *run, i64 rows, i64 columns, u32 parts) {
    if (run->task->is_dry) return (HostMatrix){0};
    return (HostMatrix){task_scratch(run, rows * columns * parts, sizeof(double)), (int)rows,
                        (int)columns, parts};
}

HostMatrix dense_turned(TaskRun *run, HostMatrix dense, Transposition use) {
    if (!use) return dense;
    if ((use == TRANSPOSED || dense.parts == 1) && (dense.rows == 1 || dense.columns == 1))
        return (HostMatrix){dense.values, dense.columns, dense.rows, dense.parts};
    HostMatrix turned = dense_zeros(run, dense.columns, dense.rows, dense.parts);
    for (int column = 0; column < dense.columns; column++) {
        for (int row = 0; row < dense.rows; row++) {
            double complex value = dense_get(dense, row, column);
            dense_set(turned, column, row, use == ADJOINT ? conj(value) : value);
        }
    }
    return turned;
}

// The matrix of the run's member, described by columns: one that is stored by rows is transposed.
static Matrix located(const Matrix *matrix, TaskRun *run) {
    Matrix own = *matrix;
    own.address += run->member * matrix->batch_step * element_bytes(matrix->type);
    if (matrix->storage == STORED_BY_ROWS) own.rows = matrix->columns, own.columns = matrix->rows;
    if (!matrix->indirect || !own.rows || !own.columns) return own;
    const char *name = lasting_text(text_of(phrase("%sarray", matrix->name).text));
    Pitched slot = {.address = matrix->address + run->member * sizeof(u64)};
    const u8 *pointer = task_touch(run, name, slot, sizeof(u64), 1, TOUCH_READ);
    if (pointer) memcpy(&own.address, pointer, sizeof(u64));
    return own;
}

static bool is_whole(const Matrix *matrix) {
    return matrix->structure == MATRIX_GENERAL && matrix->storage <= STORED_BY_ROWS;
}

// The part of a column that is in memory.
typedef struct StoredColumn {
    i64 first, count; // of its rows
    u64 offset;       // in bytes
} StoredColumn;

static StoredColumn stored_column(const Matrix *m, i64 column) {
    i64 first = 0, end = m->rows, unit = m->structure == MATRIX_UNIT_TRIANGULAR;
    if (m->structure && m->upper) end = MIN(end, column + 1 - unit);
    if (m->structure && !m->upper) first = column + unit;
    u64 top = (m->step < 0 ? m->columns - 1 - column : column) * (u64)llabs(m->step);
    if (m->storage == STORED_AS_BAND) {
        first = MAX(first, column - m->above);
        end = MIN(end, column + m->below + 1);
        top += m->above - column;
    } else if (m->storage == STORED_PACKED) {
        top = m->upper ? column * (column + 1) / 2 : column * m->rows - column * (column + 1) / 2;
    }
    return (StoredColumn){first, MAX(end - first, 0), (top + first) * element_bytes(m->type)};
}

// From a located matrix's address to the end of its last element.
static u64 span_of(const Matrix *m) {
    if (!m->rows || !m->columns) return 0;
    for (i64 column = m->step < 0 ? 0 : m->columns - 1; column >= 0; column--) {
        StoredColumn stored = stored_column(m, column);
        if (stored.count) return stored.offset + stored.count * element_bytes(m->type);
    }
    return 0;
}

static bool check_size(const Matrix *m, TaskRun *run) {
    if (!run->failed && !run->task->is_dry &&
        (m->rows > INT_MAX || m->columns > INT_MAX ||
         (!is_whole(m) && m->rows * m->columns > MOST_DENSE_ELEMENTS))) {
        task_report(run, FINDING_INCOMPLETE, NULL, "%s is too large for warpgrind: %ld by %ld",
                    m->name, m->rows, m->columns);
        task_fail(run);
    }
    return !run->failed;
}

static bool has_room(const Matrix *m, TaskRun *run, Touch touch) {
    return task_reaches(run, m->name, m->address, span_of(m), touch) && check_size(m, run);
}

static u8 *touch_whole(const Matrix *m, TaskRun *run, Touch touch) {
    if (m->on_host) return run->failed ? NULL : memory_pointer(m->address);
    u64 size = element_bytes(m->type), width = m->rows * size;
    u64 height = m->step ? m->columns : MIN(m->columns, 1);
    Pitched where = {m->address, llabs(m->step) * size, 0};
    if (where.row_pitch == width) width *= height, height = 1;
    return task_touch(run, m->name, where, width, height, touch);
}

static void move(Element type, u8 *bytes, double *values, u64 count, Touch touch) {
    if (touch == TOUCH_READ)
        elements_read(type, bytes, count, values);
    else
        elements_write(type, values, count, bytes);
}

// `whole` is from touch_whole; without it, each column is touched by itself.
static void move_columns(const Matrix *m, TaskRun *run, u8 *whole, HostMatrix dense, Touch touch) {
    if (whole && run->task->is_dry) return;
    if (whole && m->step == m->rows) {
        move(m->type, whole, dense.values, dense_count(dense), touch);
        return;
    }
    for (i64 column = 0; column < m->columns; column++) {
        StoredColumn stored = stored_column(m, column);
        u8 *bytes = whole
                        ? whole + stored.offset
                        : task_touch(run, m->name, (Pitched){.address = m->address + stored.offset},
                                     stored.count * element_bytes(m->type), 1, touch);
        if (bytes && stored.count && !run->task->is_dry)
            move(m->type, bytes, dense.values + (column * m->rows + stored.first) * dense.parts,
                 stored.count, touch);
    }
}

static void make_diagonal_real(HostMatrix dense) {
    for (int i = 0; i < dense.rows; i++) dense_set(dense, i, i, creal(dense_get(dense, i, i)));
}

// Fills in what follows from the stored triangle.
static void complete(const Matrix *m, HostMatrix dense) {
    if (m->structure == MATRIX_UNIT_TRIANGULAR)
        for (int i = 0; i < MIN(dense.rows, dense.columns); i++) dense_set(dense, i, i, 1);
    if (m->structure == MATRIX_HERMITIAN) make_diagonal_real(dense);
    for (int i = 0; m->structure >= MATRIX_SYMMETRIC && i < dense.rows; i++) {
        for (int j = m->upper ? 0 : i + 1; j < (m->upper ? i : dense.rows); j++) {
            double complex value = dense_get(dense, j, i);
            dense_set(dense, i, j, m->structure == MATRIX_HERMITIAN ? conj(value) : value);
        }
    }
}

static Transposition order_of(const Matrix *matrix) {
    return matrix->storage == STORED_BY_ROWS ? TRANSPOSED : AS_STORED;
}

HostMatrix matrix_read(const Matrix *matrix, TaskRun *run) {
    Matrix m = located(matrix, run);
    u8 *whole = is_whole(&m) ? touch_whole(&m, run, TOUCH_READ) : NULL;
    if (!(whole ? check_size(&m, run) : has_room(&m, run, TOUCH_READ))) return (HostMatrix){0};
    HostMatrix dense = dense_zeros(run, m.rows, m.columns, element_parts(m.type));
    move_columns(&m, run, whole, dense, TOUCH_READ);
    complete(&m, dense);
    return dense_turned(run, dense, order_of(matrix));
}

HostMatrix matrix_blank(const Matrix *matrix, TaskRun *run) {
    Matrix m = located(matrix, run);
    if (!has_room(&m, run, TOUCH_WRITE)) return (HostMatrix){0};
    return dense_zeros(run, matrix->rows, matrix->columns, element_parts(m.type));
}

void matrix_write(const Matrix *matrix, TaskRun *run, HostMatrix dense) {
    if (!matrix->name) return;
    Matrix m = located(matrix, run);
    u8 *whole = is_whole(&m) ? touch_whole(&m, run, TOUCH_WRITE) : NULL;
    if (!whole && !has_room(&m, run, TOUCH_WRITE)) return;
    if (m.structure == MATRIX_HERMITIAN) make_diagonal_real(dense);
    move_columns(&m, run, whole, dense_turned(run, dense, order_of(matrix)), TOUCH_WRITE);
}

void matrix_write_number(const Matrix *cell, TaskRun *run, double complex value) {
    double parts[] = {creal(value), cimag(value)};
    matrix_write(cell, run, (HostMatrix){parts, 1, 1, element_parts(cell->type)});
}

double complex multiplier_read(const Multiplier *factor, TaskRun *run) {
    if (!factor->cell.name) return factor->value;
    HostMatrix cell = matrix_read(&factor->cell, run);
    if (run->task->is_dry)
        return !same_text(factor->cell.name, "beta"); // so no more is read than must be
    return run->failed ? 0 : dense_get(cell, 0, 0);
}

void matrix_add_ranges(const Matrix *matrix, TaskRun *run, Ranges *ranges) {
    Matrix m = located(matrix, run);
    if (is_whole(&m) && llabs(m.step) == m.rows) m.rows *= m.columns, m.columns = 1;
    for (i64 column = 0; column < (m.step || !is_whole(&m) ? m.columns : 1); column++) {
        StoredColumn stored = stored_column(&m, column);
        u64 begin = m.address + stored.offset;
        if (stored.count)
            VEC_PUSH(ranges, ((Range){begin, begin + stored.count * element_bytes(m.type)}));
    }
}
