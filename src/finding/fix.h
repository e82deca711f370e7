// A race is reported at once, and fixes for it are tried when its launch has ended. What came of
// that follows as an amendment: an entry of the journal that names earlier findings by their keys.
#pragma once
#include "finding/finding.h"

// How far apart the threads of a race are. Its fact "between" is one of the names.
typedef enum RaceSpread {
    SPREAD_WARP,
    SPREAD_BLOCK,
    SPREAD_CLUSTER,
    SPREAD_GRID,
    SPREAD_COUNT
} RaceSpread;
static const char *const spread_names[SPREAD_COUNT] = {"lanes", "warps", "blocks", "clusters"};

// Puts text in place of a part of a source file, which may be empty.
typedef struct SourceEdit {
    const char *file;
    u32 line, column, end_line, end_column; // from 1, in bytes; the end is not included
    const char *text;
} SourceEdit;

// With edits, an amendment's message is the fix, as in "adding `__syncwarp();` after line 9", and
// its help a caveat. Without, it is a sentence that ends the race's help, and its own help replaces
// a guess.
void finding_amend(Finding *amendment, u64 key);
void finding_edit(Finding *amendment, const SourceEdit *edit);

// Facts that reach no report. Of a race:
#define FACT_ADVICE_IS_GUESS "!guess" // its help only proposes a barrier
#define FACT_ADVICE_STANDS "!stands"  // its help names a cause, and is shown beside any fix
#define FACT_KERNEL "!kernel"         // its mangled name
// Of an amendment:
#define FACT_FOLLOWS "!follows"   // its findings may follow from a race in this kernel
#define FACT_TRIED_ON "!tried_on" // the blocks, where they were not the whole launch
#define FACT_ALL_FAILED "!failed" // there were candidates, and time for them all
#define FACT_WHOLE_STORY "!whole" // the fix takes the place of any other advice
