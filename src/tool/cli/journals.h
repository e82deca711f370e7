// The folder in which the processes of one run leave their journals and notices.
#pragma once
#include "base/map.h"
#include "base/vec.h"
#include "finding/journal.h"
#include "finding/noticeboard.h"

typedef VEC(Journal *) JournalList;

typedef struct Journals {
    const char *folder;
    const Noticeboard *board;
    JournalList live; // the headers alone, mapped, so that they show the processes' progress
    Map by_name;
} Journals;

bool journals_begin(Journals *journals, Error *error);
void journals_refresh(Journals *journals);                 // maps those that are new
const Journal *journals_running(const Journals *journals); // one with a launch under way, or NULL
bool journal_is_alive(const Journal *journal);             // its process, that is
bool journals_await_verdict(const Journals *journals);     // whether some process does
u64 journals_launches(const Journals *journals);           // that have an outcome
u64 journals_calls(const Journals *journals); // of libraries and of PyTorch's operators
char *journal_kernel(const Journal *journal); // the printable name of the last that it ran
// Whether the CPU runs only some blocks of that launch, as for --blocks or for the GPU engine.
bool journal_runs_part(const Journal *journal);

// Copies of the whole journals, never freed: the report's texts point into them. One that cannot
// be read is NULL.
JournalList journals_read(const Journals *journals);
