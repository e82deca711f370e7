// The forms in which a report is written.
#pragma once
#include "tool/report/report.h"

typedef struct Style {
    bool colour;
    bool quiet;         // no summary for a clean run
    u64 limit;          // findings to print; 0 is all
    bool hide_notes;    // Compute Sanitizer's --print-level
    bool hide_warnings; //
    const char *prefix; // of Compute Sanitizer's lines
    bool full_paths;    // in Compute Sanitizer's lines
    bool hide_host_stacks, hide_device_stacks;
    bool racecheck; // which of Compute Sanitizer's summaries to print
} Style;

void text_write(FILE *out, const Report *report, const Style *style);
void editor_write(FILE *out, const Report *report, const Style *style); // file:line:col: error: ...
void sanitizer_write(FILE *out, const Report *report, const Style *style);

void json_write(FILE *out, const Report *report);
void sarif_write(FILE *out, const Report *report);
void html_write(FILE *out, const Report *report);
void sanitizer_xml_write(FILE *out, const Report *report);

void suppressions_write(FILE *out, const Report *report); // one for each finding

// Adds the contents of a file that json_write wrote.
bool json_read(Report *report, const char *path, Error *error);
