// How a finding writes a number that a thread or a launch held.
#pragma once
#include "base/base.h"

// DWARF's own numbers for these encodings.
typedef enum ScalarForm {
    FORM_UNKNOWN,
    FORM_ADDRESS,
    FORM_BOOLEAN,
    FORM_FLOAT = 4,
    FORM_SIGNED,
    FORM_SIGNED_CHAR,
    FORM_UNSIGNED,
    FORM_UNSIGNED_CHAR,
} ScalarForm;

// On the heap; NULL for a form or a size that is not shown.
char *scalar_text(ScalarForm form, const u8 *bytes, u64 size);
