#include "cuda/libraries/cusparse/entries.h"
#include "base/text.h"
#include "check/words.h"
#include "code/ptx/lasting.h"

#include <limits.h>

static bool has_offsets(const SparseMatrix *m) {
    return m->format == SPARSE_CSR || m->format == SPARSE_CSC;
}

static bool outer_is_column(const SparseMatrix *m) {
    return m->format == SPARSE_CSC || m->format == SPARSE_VECTOR;
}

static i64 limit_of(const SparseMatrix *m, u32 array) {
    return (array == ARRAY_OUTER) == outer_is_column(m) ? m->columns : m->rows;
}

static int *index_of(const SparseMatrix *m, SparseEntry *entry, u32 array) {
    return (array == ARRAY_OUTER) == outer_is_column(m) ? &entry->column : &entry->row;
}

static Matrix array_of(const SparseMatrix *m, u32 array) {
    static const char *const names[][2] = {
        [SPARSE_VECTOR] = {"", "indices"},
        [SPARSE_CSR] = {"csrRowOffsets", "csrColInd"},
        [SPARSE_CSC] = {"cscColOffsets", "cscRowInd"},
        [SPARSE_COO] = {"cooRowInd", "cooColInd"},
    };
    const char *part = array == ARRAY_VALUES ? "values" : names[m->format][array == ARRAY_INNER];
    const char *name = lasting_text(text_of(phrase("%s's %s", m->name, part).text));
    if (array == ARRAY_OUTER) {
        i64 count = has_offsets(m) ? limit_of(m, array) + 1 : m->count;
        return matrix_strided(vector_at(name, m->index_type, m->outer, count, 1),
                              m->outer_batch_step);
    }
    return matrix_strided(array == ARRAY_INNER
                              ? vector_at(name, m->index_type, m->inner, m->count, 1)
                              : vector_at(name, m->type, m->values, m->count, 1),
                          m->inner_batch_step);
}

SparseEntries entries_new(TaskRun *run, i64 count) {
    return (SparseEntries){task_scratch(run, count, sizeof(SparseEntry)), count, 0};
}

static const char *base_help(const SparseMatrix *m) {
    return m->base
               ? "the matrix has CUSPARSE_INDEX_BASE_ONE, so its indices and offsets count from 1"
               : "the matrix has CUSPARSE_INDEX_BASE_ZERO, so its indices and offsets count from 0";
}

static void check_offsets(const SparseMatrix *m, TaskRun *run, const char *name,
                          HostMatrix offsets) {
    const double *at = offsets.values;
    int last = offsets.rows - 1, i = 0;
    while (i < last && at[i] <= at[i + 1]) i++;
    if (at[0] != m->base)
        task_report(run, FINDING_API_ERROR, base_help(m), "%s[0] is %.0f, and must be %d", name,
                    at[0], m->base);
    else if (i < last)
        task_report(run, FINDING_API_ERROR,
                    "each offset is the number of entries before it, so they never fall",
                    "%s[%d] is %.0f, less than the %.0f before it", name, i + 1, at[i + 1], at[i]);
    else if (at[last] - m->base != (double)m->count)
        task_report(run, FINDING_API_ERROR,
                    "the last offset is the end of the last entry, and must agree with nnz",
                    "%s[%d] is %.0f, but the matrix has %ld entries", name, last, at[last],
                    m->count);
    else
        return;
    task_fail(run);
}

static void take_indices(const SparseMatrix *m, TaskRun *run, u32 array, HostMatrix indices,
                         SparseEntries entries) {
    double limit = (double)limit_of(m, array);
    for (int i = 0; i < indices.rows && !run->failed; i++) {
        double index = indices.values[i] - m->base;
        if (index >= 0 && index < limit) {
            *index_of(m, &entries.items[i], array) = (int)index;
            continue;
        }
        task_report(run, FINDING_OUT_OF_BOUNDS, index == -1 || index == limit ? base_help(m) : NULL,
                    "%s[%d] is %.0f, outside the %.0f %s", array_of(m, array).name, i,
                    indices.values[i], limit,
                    m->format == SPARSE_VECTOR                     ? "elements"
                    : (array == ARRAY_OUTER) == outer_is_column(m) ? "columns"
                                                                   : "rows");
        task_fail(run);
    }
}

static HostMatrix read_array(const SparseMatrix *m, TaskRun *run, u32 array) {
    if (!array || (array == ARRAY_OUTER && (m->format == SPARSE_VECTOR || !m->count)))
        return (HostMatrix){0};
    Matrix stored = array_of(m, array);
    HostMatrix read = matrix_read(&stored, run);
    if (!run->failed && array == ARRAY_OUTER && has_offsets(m))
        check_offsets(m, run, stored.name, read);
    return read;
}

SparseEntries sparse_read(const SparseMatrix *m, TaskRun *run, u32 arrays) {
    if (MAX(MAX(m->rows, m->columns), m->count) > INT_MAX) {
        task_report(run, FINDING_INCOMPLETE, NULL, "%s is too large for warpgrind", m->name);
        task_fail(run);
    }
    HostMatrix outer = read_array(m, run, arrays & ARRAY_OUTER);
    HostMatrix inner = read_array(m, run, arrays & ARRAY_INNER);
    HostMatrix values = read_array(m, run, arrays & ARRAY_VALUES);
    SparseEntries entries = entries_new(run, run->failed ? 0 : m->count);
    for (size_t i = 0, line = 0; i < entries.count; i++) {
        entries.items[i].position = (i64)i;
        if (values.rows) entries.items[i].value = dense_get(values, i, 0);
        if (!outer.rows || !has_offsets(m)) continue;
        while (outer.values[line + 1] - m->base <= (double)i) line++;
        *index_of(m, &entries.items[i], ARRAY_OUTER) = (int)line;
    }
    if (!has_offsets(m)) take_indices(m, run, ARRAY_OUTER, outer, entries);
    take_indices(m, run, ARRAY_INNER, inner, entries);
    return run->failed ? (SparseEntries){0} : entries;
}

static void write_array(const SparseMatrix *m, TaskRun *run, SparseEntries entries, u32 array) {
    Matrix stored = array_of(m, array);
    HostMatrix out = matrix_blank(&stored, run);
    bool counts = array == ARRAY_OUTER && has_offsets(m);
    for (size_t i = 0; i < entries.count && !run->failed; i++) {
        SparseEntry *entry = &entries.items[i];
        if (counts)
            out.values[*index_of(m, entry, array) + 1]++;
        else
            dense_set(out, i, 0,
                      array == ARRAY_VALUES ? entry->value : *index_of(m, entry, array) + m->base);
    }
    for (int i = 0; counts && i < out.rows; i++) out.values[i] += i ? out.values[i - 1] : m->base;
    matrix_write(&stored, run, out);
}

void sparse_write(const SparseMatrix *m, TaskRun *run, SparseEntries entries, u32 arrays) {
    bool writes_entries = arrays & ~(has_offsets(m) ? ARRAY_OUTER : 0);
    if (!run->failed && writes_entries && (i64)entries.count != m->count) {
        task_report(run, FINDING_API_ERROR,
                    "the inputs must not change between the calls that count and fill the result",
                    "the result has %zu entries, but %s has room for %ld", entries.count, m->name,
                    m->count);
        task_fail(run);
    }
    FOR_EACH_BIT (bit, arrays) write_array(m, run, entries, 1U << bit);
}

void entries_turn(SparseEntries entries, Transposition use) {
    if (!use) return;
    VEC_EACH (entry, &entries)
        *entry = (SparseEntry){entry->column, entry->row, entry->position,
                               use == ADJOINT ? conj(entry->value) : entry->value};
}

static int by_rows(const void *first, const void *second) {
    const SparseEntry *a = first, *b = second;
    if (a->row != b->row) return a->row - b->row;
    if (a->column != b->column) return a->column - b->column;
    return (a->position > b->position) - (a->position < b->position);
}

void entries_sort(SparseEntries entries, bool by_columns) {
    size_t sorted = 1;
    entries_turn(entries, by_columns ? TRANSPOSED : AS_STORED);
    while (sorted < entries.count &&
           by_rows(&entries.items[sorted - 1], &entries.items[sorted]) < 0)
        sorted++;
    if (sorted < entries.count) qsort(entries.items, entries.count, sizeof(SparseEntry), by_rows);
    entries_turn(entries, by_columns ? TRANSPOSED : AS_STORED);
}

i64 *entries_row_starts(TaskRun *run, SparseEntries entries, i64 rows) {
    i64 *starts = task_scratch(run, rows + 1, sizeof *starts);
    VEC_EACH (entry, &entries) starts[entry->row + 1]++;
    for (i64 row = 0; row < rows; row++) starts[row + 1] += starts[row];
    return starts;
}

void entries_require_order(const SparseMatrix *m, TaskRun *run, SparseEntries entries) {
    for (size_t i = 1; i < entries.count && !run->failed; i++) {
        const SparseEntry *before = &entries.items[i - 1], *entry = &entries.items[i];
        if (entry->row != before->row || entry->column > before->column) continue;
        task_report(run, FINDING_API_ERROR,
                    "sort each row with cusparseXcsrsort, and merge entries that are repeated",
                    "the columns of a row must rise, but %s[%zu] is %d and follows %d",
                    array_of(m, ARRAY_INNER).name, i, entry->column + m->base,
                    before->column + m->base);
        task_fail(run);
    }
}
