// Finds the host variable that a question is about; see finding/question.h.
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
} HostVariable;

bool host_variable_find(const Record *question, HostVariable *found);
