// Shows the names that the program has given through Kokkos or NVTX; see finding/labels.h.
#pragma once
#include "finding/labels.h"
#include "finding/record.h"

const NamedValue *location_label(const Location *location, const char *kind); // or NULL

// Adds them to the labels of the locations, once those have no marks left.
void program_names_show(Record *finding);
