// Findings in Compute Sanitizer's terms.
#pragma once
#include "finding/record.h"

const char *sanitizer_kind(const Record *finding); // of its XML record
i64 sanitizer_size(const Record *finding);         // of the access; 0 if unknown
const char *sanitizer_call(const Record *finding);
const char *sanitizer_error_name(const Record *finding);
// The frames of the finding's first host or device location, or none.
Frames sanitizer_stack(const Record *finding, bool host);
