// How a run ended, and what that left unchecked.
#pragma once
#include "tool/cli/journals.h"
#include "tool/cli/options.h"

typedef struct Ending {
    pid_t pid; // of the program
    int wait_status;
    bool interrupted; // by the user
    bool timed_out;
    bool failed_fast;     // --fail-fast has stopped it
    bool quit;            // the debugger has
    bool stopped;         // processes that had outlived the program were killed
    const char *survivor; // the name of one that was left running, or NULL
    bool float_atomics;
} Ending;

// Adds the journals' findings to the report, and a gap for whatever they cannot vouch for.
void ending_report(const Options *options, const char *program, const Journals *journals,
                   Report *report, Ending *ending);

// Joins its findings, and leaves out or raises those that the options say to.
void report_as_chosen(const Options *options, Report *report);
Report report_so_far(const Options *options, const Journals *journals); // of a run that goes on

// Whether the gap says no more than the program's own failing exit status does.
bool gap_is_death(const Record *gap);
