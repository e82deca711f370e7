// The forms in which a report is written.
#pragma once
#include "tool/report/report.h"

typedef enum Format {
    FORMAT_TEXT,
    FORMAT_EDITOR,
    FORMAT_JSON,
    FORMAT_SARIF,
    FORMAT_HTML,
    FORMAT_SANITIZER,
    FORMAT_XML,
    FORMAT_SUPPRESSIONS,
    FORMAT_JUNIT,
    FORMAT_LCOV,
    FORMAT_REPRODUCER, // no report, but written with the same care
    FORMAT_COUNT,
} Format;

typedef struct Style {
    bool colour;
    bool quiet; // no summary for a clean run
    bool no_summary;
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
void junit_write(FILE *out, const Report *report);
void sanitizer_xml_write(FILE *out, const Report *report);

void suppressions_write(FILE *out, const Report *report); // one for each finding

// Adds the contents of a file that json_write wrote.
bool json_read(Report *report, const char *path, Error *error);

// Whether these bytes are what an earlier run wrote in that format, so that replacing them loses
// none of the user's work. The text formats count as one.
bool format_recognise(Format format, const char *bytes, size_t size);
bool json_is_merged(const char *bytes, size_t size); // written by --merge, rather than by a run
bool json_is_clean(const char *bytes, size_t size);
// The last line of a generated file of suppressions, which shows that the rest is unedited.
char *suppressions_seal(const char *bytes, size_t size);
