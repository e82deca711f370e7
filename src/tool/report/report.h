// The result of a run, ready to be written in any format.
#pragma once
#include "base/map.h"
#include "finding/journal.h"
#include "finding/kind.h"
#include "finding/record.h"
#include "tool/report/coverage.h"

#include <stdio.h>

// The runs of --explore that gave one output and exit status.
typedef struct Outcome {
    VEC(u64) seeds;
    int status;
    u32 line;         // of the output, where it departs from another outcome; 0 if it does not
    const char *text; // of that line
} Outcome;

typedef struct Exploration {
    u32 runs; // 0 without --explore
    VEC(Outcome) outcomes;
    const char *cause; // of there being several
} Exploration;

typedef struct TestCase {
    const char *name;
    const char *program;             // that ran it first
    u64 milliseconds;                // 0 if unknown
    u64 checked, unchecked;          // launches
    bool was_skipped, was_completed; // by any of its runs
} TestCase;

// The launcher is short-lived, so the texts of a report are never freed.
typedef struct Report {
    Records findings; // with source lines, and marks filled in
    u64 launches[OUTCOME_COUNT];
    u64 threads;
    u32 checks;    // of Check
    u32 processes; // that used CUDA
    u32 merged;    // how many saved reports it was joined from; 0 for that of a run
    u64 suppressed;
    Texts remarks; // about the run as a whole
    Exploration exploration;
    Coverage coverage;
    VEC(TestCase) tests; // see test_cases.h
    Map test_positions;  // from 1, by the hash of the name
    const char *program; // its path; of the first report if they were merged; NULL if none ran
    int status;          // the program's own; of merged reports, the first that is not 0
    bool of_tests;       // the pytest plugin was in use, so it is no gap if no kernel ran
    bool refused;        // nothing ran, and the one finding says why
} Report;

typedef enum Verdict { VERDICT_CLEAN, VERDICT_INCOMPLETE, VERDICT_ERRORS } Verdict;

void report_add_journal(Report *report, const Journal *from);
void report_add_gap(Report *report, const char *message, const char *help); // help may be NULL
void report_remark(Report *report, const char *text);                       // once for each text

// Joins the findings that have one cause, and puts the gravest first.
void report_merge(Report *report);

size_t report_count(const Report *report, Severity severity); // gaps are not counted
bool report_has_gaps(const Report *report);
Verdict report_verdict(const Report *report);
const char *verdict_name(Verdict verdict);
char *report_summary(const Report *report); // "1 error in 1 launch (16 threads); checked ..."

Texts exploration_lines(const Exploration *exploration); // a heading, the outcomes, the cause

// The frame that stands for a location. Its members are all empty if nothing is known.
const Frame *location_lead(const Location *location);
const Frame *finding_lead(const Record *finding);
// The user's frames above the lead that are worth showing. Free the vector.
Frames location_callers(const Location *location);
char *frame_place(const Frame *frame); // "pi.cu:16", or NULL without a line
// Its function. Without a line, that has its template arguments and the line of the PTX. May be
// NULL.
const char *frame_function(const Frame *frame);
const char *finding_title(const Record *finding); // "error[race]"
