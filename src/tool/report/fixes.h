// Tried fixes in a report: which finding each belongs to, and how its edits are shown.
#pragma once
#include "tool/report/report.h"

// Applies a journal's amendments to its findings, and removes them. See finding/fix.h.
void fixes_attach(Records *records);
// Of two races between the same lines, the one that ranks higher speaks for both.
u64 race_rank(const Record *race);

// Makes one finding of all that one fix removes, and gives it that fix as its help.
void fixes_join(Report *report);

// A line of the source as it is (' '), as it was ('-') or as it will be ('+').
typedef struct EditLine {
    char sign;
    u32 number; // 0 for a new one
    const char *text;
} EditLine;

typedef VEC(EditLine) EditLines;

EditLines edit_lines(const SourceEdit *edit); // empty if the file does not have that place
