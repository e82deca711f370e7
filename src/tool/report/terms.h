// The integer and pointer arithmetic of a source expression, as a tree that can be computed for one
// thread. A variable that is assigned once stands for its initialiser, and a parameter for the
// argument in the calling frame. Anything else is an unknown.
#pragma once
#include "finding/record.h"
#include "tool/report/source_types.h"

enum { MOST_RANK = 4 };

typedef struct TermType {
    u8 bits;
    bool is_unsigned;
    u32 rank;               // 1 for a pointer, more for an array of arrays
    u64 strides[MOST_RANK]; // in bytes, for each subscript; 0 if unknown
} TermType;

typedef struct SourceTerm {
    const char *op; // as in C, or "number", "quantity", "convert", "min", "max"
    TermType type;
    i64 number;
    const struct SourceTerm *operands[3];
    struct Quantity *quantity;
} SourceTerm;

// A variable at one time in its life, or a value that the source does not give.
typedef struct Quantity {
    const char *name; // NULL for an unnamed value
    u64 identity;
    bool is_shown; // it is the function's own variable, and still has this value at the finding
    bool is_set;
    i64 value;
    TermType type;
    const SourceTerm *definition;
    const SourceTerm *start, *condition, *next; // of a for loop's counter; else NULL
    bool is_array;                              // then it is at address 0
    u64 counts[MOST_RANK];                      // its dimensions; 0 if unknown
    const SourceTerm *address;                  // that it was loaded from, or NULL
    // What a search has found.
    bool varies;
    i64 solution;
} Quantity;

// One thread at one of a finding's locations.
typedef struct TermReader {
    const Location *location;
    const NamedValues *launch; // its sizes, and its arguments by name
    const char *compiled_file, *compiled_lines;
    u64 block, thread;
    bool has_thread;
    bool is_global;    // the finding is about global memory, where a pointer's value is its address
    u32 element_size;  // is assumed for a type that cannot be found
    u64 sole_pointer;  // the only one into the finding's buffer in a struct among the arguments, or
                       // 0
    bool guessed;      // that has been taken for some member or captured pointer
    const Lexeme *use; // the access
    VEC(Quantity *) quantities;
} TermReader;

Vantage reader_vantage(const TermReader *reader, size_t index); // at the start of that frame's line

// Each reads from `*at` on, in the location's lead frame, and leaves `*at` after what it has read.
const SourceTerm *term_read(TermReader *reader, const Lexeme **at);
const SourceTerm *term_read_sum(TermReader *reader, const Lexeme **at);  // one side of a comparison
const SourceTerm *term_read_name(TermReader *reader, const Lexeme **at); // with its members

// The address of an element; `pointer` has a rank.
const SourceTerm *term_element(const SourceTerm *pointer, const SourceTerm *index);

bool term_value(const SourceTerm *term,
                i64 *value); // false if it depends on an unknown that is not set
// The pointer variable or array that an address is an offset from, or NULL.
const Quantity *term_root(const SourceTerm *term);
