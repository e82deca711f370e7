// Words findings in the terms of Kokkos: a kernel by its label, and memory as a View.
#pragma once
#include "finding/record.h"
#include "tool/report/tokens.h"

// That of a launch; NULL if Kokkos had to make one up.
const NamedValue *kokkos_kernel_label(const Location *location);

// For the marks in a finding's texts. They return NULL if Kokkos has nothing to say.
const char *kokkos_kernel_text(const Record *finding, const char *symbol);
// What location 0 accesses. `index` is such as "[16]", from the start of the allocation, or empty.
const char *kokkos_access_text(const Record *finding, Span index);

void kokkos_reword(Record *finding); // after the marks have been filled
