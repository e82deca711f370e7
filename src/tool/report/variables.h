// Reads variables in the host's debug information: the one that a question is about (see
// finding/question.h), and the parameters of a kernel's stub.
#pragma once
#include "finding/record.h"

typedef enum ScalarClass {
    SCALAR_UNKNOWN,
    SCALAR_INTEGER,
    SCALAR_POINTER,
    SCALAR_FLOAT
} ScalarClass;

typedef struct HostVariable {
    const char *name; // mangled if it is static
    u64 size, offset; // the offset of the question's address in it
    Frame declared;   // its line is 0 where unknown
    // The number or pointer that begins at that offset. Integers in an array, which may hold
    // anything, and the members of a union are unknown.
    ScalarClass scalar;
    u32 scalar_size;
    const char *scalar_name;
    const char *type_name; // of a struct or a class; else NULL
    bool is_pointer;       // the whole variable is one
} HostVariable;

bool host_variable_find(const Record *question, HostVariable *found);

// Adds a value like `form`, which has the argument's name and position, for each number and pointer
// in a struct that a kernel is given. False if there is none.
bool host_argument_members(const char *module, const char *kernel, NamedValue form, const u8 *bytes,
                           size_t size, NamedValues *values);
