// The journals that the processes of one run leave in its folder.
#pragma once
#include "base/map.h"
#include "base/vec.h"
#include "finding/journal.h"

typedef struct Journals {
    const char *folder;
    VEC(Journal *) all; // stay mapped: the report's texts point into them
    Map by_name;
} Journals;

void journals_refresh(Journals *journals);                 // maps those that are new
const Journal *journals_running(const Journals *journals); // one with a launch under way, or NULL
bool journal_is_alive(const Journal *journal);             // its process, that is
