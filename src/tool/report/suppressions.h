// Findings that the user has chosen not to see.
#pragma once
#include "tool/report/report.h"

enum { MAX_SUPPRESSION_BYTES = 16 << 20 }; // of one file

typedef struct Suppression {
    const char *file; // where it was read
    u32 line;
    bool used;
    const char *kind, *pattern;    // in warpgrind's format: two globs
    struct XmlElement *xml_record; // or in Compute Sanitizer's
} Suppression;

typedef VEC(Suppression) Suppressions;

bool suppressions_read(Suppressions *all, const char *path, Error *error); // of either format
void suppressions_apply(const Suppressions *all, Report *report);
void suppressions_report_unused(const Suppressions *all, Report *report);

bool xml_suppressions_read(Suppressions *all, const char *path, const char *text, size_t size,
                           Error *error);
bool xml_suppression_matches(const struct XmlElement *record, const Record *finding);
