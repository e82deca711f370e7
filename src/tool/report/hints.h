// Causes that show only in the source. Each replaces the finding's help.
#pragma once
#include "tool/report/reading.h"

// A bound with <=, or an array that is too small.
void hint_at_overrun(Record *finding, AccessReading *reading);
// A lambda that uses a member, and so the host's `this`.
void hint_at_capture(Record *finding, TermReader *reader);
// An overrun in code that the user cannot change.
void hint_at_library(Record *finding);
// For an overrun by wmma, where a guard on the thread's index cannot help.
void hint_at_tile(Record *finding);
// For QUESTION_ELEMENT_SIZE. False if the finding is to be dropped.
bool hint_at_copy_size(Record *finding);
