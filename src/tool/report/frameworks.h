// Frameworks race and read unwritten memory in their own code, often on purpose, and the user can
// do nothing about that. Such a finding is told by its lines and its memory, which must all be the
// framework's: memory that the user declares is the user's, whatever its type.
#pragma once
#include "tool/report/report.h"

#define FACT_FRAMEWORK "framework"

// Gives the finding that fact if it is wholly a framework's. Its stacks have been resolved.
void frameworks_mark(Record *finding);
// Makes notes of the findings that have it.
void frameworks_excuse(Report *report);
bool finding_is_excused(const Record *finding);
