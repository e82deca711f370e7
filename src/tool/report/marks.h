// Fills in the marks of finding.h.
#pragma once
#include "finding/record.h"

void marks_fill(Record *finding); // its locations must be resolved
