// What the checked process tells the launcher. Every function here is thread-safe, and what it
// has accepted survives a crash of the process.
#pragma once
#include "base/base.h"
#include "base/place.h"

typedef enum FindingKind {
#define KIND(id, ...) FINDING_##id,
#include "finding/kinds.def"
    FINDING_KIND_COUNT,
} FindingKind;

typedef enum Severity { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_NOTE } Severity;

// A host call stack, interned; 0 is none. The launcher drops warpgrind's own frames.
typedef u32 StackId;
StackId stack_capture(void);
StackId stack_capture_signal(void); // in a handler; begins at the faulting instruction

// Only the launcher reads source files and debug information, so any text of a finding may hold
// these marks for it to fill in. `n` counts the finding's locations from 0.
#define MARK_NAME(n, fallback) "\001n" #n fallback "\002" // the array or pointer accessed there
#define MARK_LINE(n)                                                                               \
    "\001l" #n "\002"             // "line 22", or "util.cu:22" if in another file than location 0
#define MARK_SYMBOL "\001s%s\002" // a mangled name as the user wrote it: "ns::scan"
// The same for a name of any length, which is never freed: the number is from finding_symbol.
#define MARK_KEPT_SYMBOL "\001k%u\002"
u32 finding_symbol(const char *mangled);

// A finding under construction. Location 0 is the main one.
typedef struct Finding Finding;

// If a finding with this key was sent, adds `count` to it and returns true. The key is a hash of
// whatever makes two occurrences one cause. The launcher also merges findings of one kind whose
// locations resolve to the same lines, so unrolled copies of a line need no care here.
bool finding_repeat(u64 key, u64 count);

// How often findings of these kinds, given as bits, have happened as errors or warnings.
u64 finding_total(u64 kinds);
// The kinds that a kernel or a call can cause.
#define ALL_FAULTS ((UINT64_C(1) << FINDING_LEAK) - 1)

Finding *finding_new(FindingKind kind, Severity severity, const char *message, ...)
    PRINTF_LIKE(3, 4);
// Roles: "read", "write", "atomic", "use", "barrier", "call", "launch", "allocation", "free", ...
void finding_at_device(Finding *finding, const char *role, const Place *place, const char *label,
                       ...) PRINTF_LIKE(4, 5);
void finding_at_host(Finding *finding, const char *role, StackId stack, const char *label, ...)
    PRINTF_LIKE(4, 5);
void finding_note(Finding *finding, const char *text, ...) PRINTF_LIKE(2, 3);
void finding_help(Finding *finding, const char *text, ...) PRINTF_LIKE(2, 3);

// What a thread or a launch held, at the location that was added last.
typedef enum ValueKind {
    VALUE_VARIABLE, // from debug information; `number` is its frame in the location
    VALUE_ARGUMENT, // likewise; `number` is its position
    VALUE_BYTES,    // an argument with no debug information: its PTX type, and its bytes in hex
    VALUE_POINTER,  // what the address in `name` points to; `number` is its allocation's base, or 0
    VALUE_BASE,     // `number` is the address of the allocation that the finding is about
    VALUE_SIZE,     // `name` is blockDim.x or the like
    VALUE_KERNEL,   // its mangled name, its file and its first line
    VALUE_LINES,    // the lines of that file from which it has code, with a space after each
    VALUE_PTX_LINE, // for code without line information
    VALUE_LABEL,    // the program's own name for something; see finding/labels.h
} ValueKind;
void finding_value(Finding *finding, ValueKind kind, const char *name, const char *text,
                   u64 number);

#define FACT_VARIABLE "!variable" // for the launcher alone: the mangled name of what is accessed

// Facts for machine readers and pictures; docs/reports.md lists the names.
void finding_number(Finding *finding, const char *name, i64 value);
void finding_string(Finding *finding, const char *name, const char *value);

void finding_belongs_to(Finding *finding, u32 check); // a Check other than its kind's

// Sends and frees it. It is dropped if the check that its kind belongs to is off, and only counted
// if another thread sent the same key first.
void finding_send(Finding *finding, u64 key, u64 count);
void finding_discard(Finding *finding);
// Likewise, but it takes the place of the finding that was sent with this key, and keeps its count.
void finding_revise(Finding *finding, u64 key);
// Takes back occurrences that have turned out harmless. A finding with none left is not reported.
static inline void finding_withdraw(u64 key, u64 count) { finding_repeat(key, -count); }
