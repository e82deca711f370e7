// What each kind and severity of finding is called, and which check a kind belongs to.
#pragma once
#include "finding/finding.h"

typedef struct KindInfo {
    const char *name;
    u32 check; // a Check; 0 if the kind belongs to none
    const char *description;
} KindInfo;

extern const KindInfo finding_kinds[FINDING_KIND_COUNT];
extern const char *const severity_names[SEVERITY_NOTE + 1];
extern const char *const check_names[7]; // by bit of Check

FindingKind kind_named(const char *name); // FINDING_KIND_COUNT if there is none

static inline bool kind_is_performance(FindingKind kind) {
    return kind >= FINDING_BANK_CONFLICT && kind < FINDING_INCOMPLETE;
}
