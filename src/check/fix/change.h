// The changes that may remove a race, and the three things done with them: choosing candidates,
// applying them to a kernel's PTX, and writing them as edits of its source. Private to this folder.
#pragma once
#include "check/fix/fix.h"
#include "code/flow/flow.h"
#include "code/source/statements.h"

// Those that share a place stand there in this order.
typedef enum Remedy {
#define REMEDY(id, ...) REMEDY_##id,
#include "check/fix/remedies.def"
#undef REMEDY
    REMEDY_ATOMIC,
} Remedy;

// One statement is added to a block, or one update becomes an atomic.
typedef struct Change {
    Remedy remedy;
    const Statement *statement; // the block, or the update
    u32 gap;                    // so many of the block's statements come before the new one
} Change;

typedef VEC(Change) Changes;

// candidates.c: the smallest and the most natural first.
void add_candidates(Changes *changes, KernelSource *source, const RacyLaunch *launch,
                    const RaceSummary *race);
// False if the change stands before both sides, or after both, and in no loop with them.
bool change_may_remove(KernelSource *source, const Change *change, const RaceSummary *race);
// The innermost statement of the user's that a place is in or was called from, or NULL.
const Statement *own_statement(KernelSource *source, const Place *place);

// patch.c: rewrites the kernel's functions for good, so it is for a sandbox. NULL on failure.
Kernel *patch_kernel(KernelSource *source, const RacyLaunch *launch, const Changes *changes);

// update.c: a statement such as `bins[k] += x;`.
typedef struct ElementUpdate {
    char *atomic;                         // the same as a call of an atomic; NULL if there is none
    VEC(const PtxInstruction *) accesses; // its loads and stores of the element
} ElementUpdate;
const Statement *update_at(KernelSource *source, const Place *place); // what may be one, or NULL
ElementUpdate update_of(KernelSource *source, const Statement *statement);

// edit.c
enum { MOST_CHANGES = 4, LONGEST_FIX_TEXT = 2048 };
typedef struct WrittenFix {
    char words[LONGEST_FIX_TEXT]; // "adding `__syncthreads();` after line 18"
    bool is_whole_story;          // it only orders threads, so the race's own advice adds nothing
    bool syncs_warp;
    u32 edit_count;
    SourceEdit edits[MOST_CHANGES]; // with no `text`, so that it can leave the sandbox
    char texts[MOST_CHANGES][LONGEST_FIX_TEXT];
} WrittenFix;
// Lines of any file but `main_file` are named with theirs. False if it does not fit.
bool write_fix(KernelSource *source, const Changes *changes, const char *main_file,
               WrittenFix *fix);
