// Findings as they are read back from a journal, by the launcher or by a unit test:
//
//     journal_reset();
//     ... code that sends findings ...
//     Records sent = records_read(journal());
//     assert_int_equal(sent.items[0].kind, FINDING_RACE);
//     records_free(&sent);
//
// Texts still hold their marks, and point into the journal.
#pragma once
#include "base/vec.h"
#include "finding/fix.h"

typedef struct Journal Journal;

typedef struct Frame {
    const char *file;      // NULL where unknown
    const char *function;  // NULL where unknown
    u32 line, column;      // from 1; 0 where unknown
    const char *module;    // for host code, its ELF file; else NULL
    const char *signature; // the whole demangled name; the launcher shortens `function`
    u64 address;           // within `module`
    u32 ptx_line;          // of device code without a line; else 0
} Frame;

typedef VEC(Frame) Frames;

typedef struct NamedValue {
    ValueKind kind;
    const char *name, *text;
    u64 number;
} NamedValue;

typedef VEC(NamedValue) NamedValues;

typedef struct Location {
    const char *role, *label;
    Frames frames;      // innermost first
    size_t lead;        // the frame to show: the launcher picks the innermost of the user's own
    NamedValues values; // as they were sent; the launcher makes notes of them
    // Set by the launcher: the bytes of the lead's line that make the access, if it can tell.
    u32 mark_column, mark_length;
} Location;

typedef struct Fact {
    const char *name;
    const char *string; // NULL for a number
    i64 number;
} Fact;

typedef VEC(const char *) Texts;

typedef struct Record {
    FindingKind kind;
    Severity severity;
    u64 count;
    const char *message;
    VEC(Location) locations;
    Texts notes, helps;
    VEC(Fact) facts;
    u64 key;         // in its journal
    VEC(u64) amends; // not empty in an amendment; see finding/fix.h
    // A fix that was tried and removes it. The launcher adds this.
    const char *fix;
    VEC(SourceEdit) edits;
    Texts tests;           // those in which it happened. The launcher adds them.
    bool is_outside_tests; // it happened there, and perhaps in those too
    struct Record *joined; // a list of the findings that it was joined with for sharing its cause
} Record;

typedef VEC(Record) Records;

// In the order of sending, with revisions made and withdrawn ones left out. The first entry that
// the process has damaged ends them, as a gap.
Records records_read(const Journal *from);
void records_free(Records *records);
void record_free(Record *record);

const Fact *record_fact(const Record *record, const char *name); // NULL if absent
i64 record_number(const Record *record, const char *name, i64 otherwise);
const char *record_string(const Record *record, const char *name, const char *otherwise);
void record_drop_facts(Record *record, const char *prefix);
void record_set_cause(Record *record, const char *cause);
