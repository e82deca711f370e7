// The file through which one process reaches the launcher: a header of counters, then entries that
// are only ever appended. Both sides map it, so nothing is lost when the process dies.
#pragma once
#include "finding/finding.h"

#include <stdatomic.h>

#define JOURNAL_PREFIX "journal-" // of its name

enum {
    JOURNAL_BYTES = 128 << 20, // at most; the file grows with each entry
    JOURNAL_MAX_FINDINGS = 1 << 16,
    COUNTER_SHARDS = 8,
    LONGEST_TEST_NAME = 1024,
};

// What became of a launch.
typedef enum LaunchOutcome {
    OUTCOME_CHECKED,
    OUTCOME_UNCHECKED,     // warpgrind could not check it, or not to its end
    OUTCOME_FILTERED,      // left out at the user's wish
    OUTCOME_REFUSED,       // invalid, so it never ran
    OUTCOME_CLOSED,        // a library's kernel without PTX, which ran on the GPU
    OUTCOME_PASSED_ON_GPU, // checked there alone; it counts as OUTCOME_CHECKED too
    OUTCOME_ABANDONED,     // it deadlocked, failed an assertion or trapped
    OUTCOME_ON_HOST,       // a framework's own operator, which was computed on the host
    OUTCOME_BY_ARGUMENTS,  // a library's call, whose operands were checked
    OUTCOME_COUNT,
} LaunchOutcome;

// How a process came to its end, as far as it could say.
typedef enum Departure {
    DEPARTURE_NONE, // it still runs, or it was killed
    DEPARTURE_EXIT, // by exit, after the checks that come last
    DEPARTURE_HASTY // by _exit or exec, without them
} Departure;

typedef struct Journal {
    // The launcher writes only the first two.
    _Alignas(64) _Atomic u32 stop; // the signal to end by
    _Atomic u64 grave_passed; // so many of `grave` have been judged, and are no errors to the user
    _Atomic u64 grave;        // how many entries are errors or warnings
    _Atomic u32 awaits_verdict;
    _Atomic u32 float_atomics;
    _Alignas(64) _Atomic u64 used; // bytes of whole entries
    _Atomic u64 lost;              // findings that did not fit
    _Atomic i32 lost_error;        // the errno, if the file could not grow
    _Atomic u32 departure;
    // The ledger: work that was issued and has no outcome yet, and the outcomes of launches.
    _Atomic u64 open_launches, open_others;
    _Atomic u64 launches[OUTCOME_COUNT];
    _Atomic u64 threads;
    _Atomic u32 cuda_used;
    _Atomic u32 running; // launches that have begun and not ended
    // Of the latest launch: the blocks of its grid, those that the CPU runs, and how far it is.
    _Atomic u64 grid_blocks, blocks, blocks_done;
    u32 taken_arch; // of the GPU that was taken because an H100 cannot run the code; else 0
    i32 pid;
    char program[64];
    char kernel[1024];
    u64 test_log;                 // the number of its log of tests; see finding/test_log.h
    u64 ctest_run;                // the number of the CTest test that the process belongs to, or 0
    char test[LONGEST_TEST_NAME]; // of the test that is under way in it; empty if none is
    _Alignas(64) u8 entries[];
} Journal;

// One finding. Its count is spread over cache lines so that workers do not contend for it.
typedef struct JournalEntry {
    struct {
        _Alignas(64) _Atomic u64 value;
    } counts[COUNTER_SHARDS];
    u64 key;
    u32 size; // with its items and padding
    u32 kind, severity, item_bytes;
    u32 revises; // the position of an earlier entry whose texts it replaces, plus one; else 0
    _Alignas(8) u8 items[];
} JournalEntry;

typedef enum ItemTag {
    ITEM_MESSAGE,      // text
    ITEM_LOCATION,     // name = role, text = label; its frames follow, innermost first
    ITEM_DEVICE_FRAME, // name = function, text = file, number = line << 32 | column
    ITEM_HOST_FRAME,   // name = path of the ELF file, number = address within it
    ITEM_NOTE,         // text
    ITEM_HELP,         // text
    ITEM_NUMBER,       // name, number
    ITEM_STRING,       // name, text
    ITEM_AMENDS,       // number = the key of an earlier finding
    ITEM_EDIT,         // name = file, text, number = line << 32 | column
    ITEM_EDIT_END,     // number likewise
    ITEM_VALUE,        // plus a ValueKind: name, text, number
} ItemTag;

typedef struct JournalItem {
    u32 tag;
    u32 size; // a multiple of 8
    u64 number;
    char strings[]; // the name, then the text, each terminated
} JournalItem;

// This process's journal, made on first use: a file in the launcher's folder, or plain memory
// without a launcher. The child of a fork gets one of its own.
Journal *journal(void);

// Makes the journal, and keeps its file open: for a process that may open no file from now on.
void journal_keep_open(void);

// NULL if this process has made none. Safe in a signal handler and after vfork.
const Journal *journal_if_any(void);

// These set the journal's fields of the same names, now or when it is made. They hold for the
// children of a fork too.
void journal_set_test(const char *name);
void journal_set_ctest_run(u64 number);

static inline u64 journal_entry_count(const JournalEntry *entry) {
    u64 count = 0;
    for (u32 i = 0; i < COUNTER_SHARDS; i++) count += entry->counts[i].value;
    return count;
}

// Does nothing if the process has no journal. Safe in a signal handler and after vfork.
void journal_depart(Departure departure);

// Adds a finding, or only its count if the key is known. With no `items`, the key alone is kept.
void journal_append(u64 key, u64 count, FindingKind kind, Severity severity, const void *items,
                    u32 item_bytes);

// Adds new items for the finding with this key, if there is one.
void journal_revise(u64 key, const void *items, u32 item_bytes);

// Forgets every finding and counter. For unit tests.
void journal_reset(void);

// Where this thread may count the further occurrences of a finding that has been sent.
_Atomic u64 *finding_counter(u64 key);
