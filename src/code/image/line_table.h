// The DWARF 2 line tables of a cubin, whose addresses are offsets into each function.
#pragma once
#include "base/vec.h"
#include "code/image/elf_file.h"

typedef struct LineRow {
    u32 symbol; // the function
    u64 address;
    u32 file, line; // files count from 1 over the whole table; 0 is unknown
    size_t order;
} LineRow;

typedef struct LineTable {
    VEC(LineRow) rows; // by symbol, then address
    VEC(char *) files;
} LineTable;

LineTable line_table_read(const ElfFile *cubin, const char *section); // as much as is readable
void line_table_free(LineTable *table);

const char *line_table_file(const LineTable *table, u32 file);                   // or NULL
const LineRow *line_table_find(const LineTable *table, u32 symbol, u64 address); // or NULL
