// What each kind and severity of finding is called, and which check a kind belongs to.
#pragma once
#include "finding/finding.h"

typedef struct KindInfo {
    const char *name;
    u32 check; // a Check; 0 for performance notes and FINDING_INCOMPLETE
    const char *description;
} KindInfo;

extern const KindInfo finding_kinds[FINDING_KIND_COUNT];
extern const char *const severity_names[SEVERITY_NOTE + 1];

static inline bool kind_is_performance(FindingKind kind) {
    return !finding_kinds[kind].check && kind != FINDING_INCOMPLETE;
}
