// Coverage on the HTML page.
#pragma once
#include "tool/report/coverage.h"

typedef struct LineCoverage {
    const char *style; // a class for its row; NULL if it has no device code
    const char *label; // what was missed there, or NULL
} LineCoverage;

// For each line of the file, from 1 to `lines`. Free the array.
LineCoverage *html_coverage_of_lines(const Coverage *coverage, const char *file, size_t lines);
// A row for each file. Those in `listed` get a link to their listing.
void html_coverage_table(FILE *out, const Coverage *coverage, const Texts *listed);
