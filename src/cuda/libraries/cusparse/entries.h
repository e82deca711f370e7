// A sparse operand, and the list of its entries on which the host computes. Reading one checks
// every offset and index, which cuSPARSE takes on trust.
#pragma once
#include "cuda/libraries/dense/routine.h"

// Numbered as cusparseFormat_t. A sparse vector is one column, and has no outer array.
typedef enum SparseFormat { SPARSE_VECTOR, SPARSE_CSR, SPARSE_CSC, SPARSE_COO } SparseFormat;

typedef struct SparseMatrix {
    const char *name;
    SparseFormat format;
    i64 rows, columns, count;
    const void *outer; // the offsets, or in COO the row indices
    const void *inner, *values;
    Element index_type;
    int base; // of the offsets and indices
    Element type;
    i64 outer_batch_step, inner_batch_step; // the second is that of the values too
} SparseMatrix;

// Its arrays.
enum { ARRAY_OUTER = 1, ARRAY_INNER = 2, ARRAY_VALUES = 4, ARRAYS_OF_PATTERN = 3, ARRAYS_ALL = 7 };

typedef struct SparseEntry {
    int row, column; // from 0
    i64 position;    // in the matrix's arrays
    double complex value;
} SparseEntry;

typedef VEC(SparseEntry) SparseEntries;

// These are scratch of the run, and do not grow.
SparseEntries entries_new(TaskRun *run, i64 count);
// What is not in `arrays` is left 0. There are no entries if the run has failed.
SparseEntries sparse_read(const SparseMatrix *matrix, TaskRun *run, u32 arrays);
// The entries are in the order of the matrix's format. Reports a count that is not the matrix's.
void sparse_write(const SparseMatrix *matrix, TaskRun *run, SparseEntries entries, u32 arrays);

void entries_turn(SparseEntries entries, Transposition use);
// By rows and then columns, or the other way round. Equal ones keep the order of their positions.
void entries_sort(SparseEntries entries, bool by_columns);
// For entries that are sorted by rows: where each row starts, and where the last ends.
i64 *entries_row_starts(TaskRun *run, SparseEntries entries, i64 rows);
// Reports a row of a CSR matrix whose columns do not rise.
void entries_require_order(const SparseMatrix *matrix, TaskRun *run, SparseEntries entries);
