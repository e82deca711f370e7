// The report as JUnit XML, which CI services show as a list of tests. A test with an error has a
// <failure>, and one that was not checked in full an <error>. Either outweighs <skipped>.
#include "tool/report/formats.h"
#include "tool/report/test_cases.h"
#include "tool/report/words.h"

#include <inttypes.h>

enum { FINDINGS_IN_A_TEST = 10 };

static void write_attribute(FILE *out, const char *name, const char *value) {
    fprintf(out, " %s=\"", name);
    write_markup(out, value);
    fputc('"', out);
}

static void write_findings(FILE *out, const Report *part) {
    Writer text;
    text_write(writer_open(&text), part, &(Style){.limit = FINDINGS_IN_A_TEST, .no_summary = true});
    write_markup(out, writer_close(&text));
    free(text.text);
}

// The first finding that the verdict rests on; NULL if it rests on a count of launches alone.
static const Record *reason_for(const Report *part, Verdict verdict) {
    VEC_EACH (finding, &part->findings)
        if (verdict == VERDICT_ERRORS || finding->kind == FINDING_INCOMPLETE) return finding;
    return NULL;
}

static bool counts_as_skipped(const TestCase *test, const Report *part) {
    return test_is_skipped(test) && report_verdict(part) == VERDICT_CLEAN;
}

static void write_outcome(FILE *out, const Report *part) {
    Verdict verdict = report_verdict(part);
    const char *element = (const char *[]){"system-out", "error", "failure"}[verdict];
    const Record *reason = reason_for(part, verdict);
    fprintf(out, "      <%s", element);
    if (verdict != VERDICT_CLEAN) {
        write_attribute(out, "type",
                        finding_kinds[reason ? reason->kind : FINDING_INCOMPLETE].name);
        write_attribute(out, "message", reason ? reason->message : "a launch could not be checked");
    }
    fputc('>', out);
    write_findings(out, part);
    fprintf(out, "</%s>\n", element);
}

static void write_case(FILE *out, const TestCase *test, const Report *part) {
    bool has_outcome = part->findings.count || report_verdict(part) != VERDICT_CLEAN;
    bool is_skipped = counts_as_skipped(test, part);
    fputs("    <testcase", out);
    write_attribute(out, "classname", test->program ?: "warpgrind");
    write_attribute(out, "name", test->name);
    fprintf(out, " time=\"%" PRIu64 ".%03u\"", test->milliseconds / 1000,
            (unsigned)(test->milliseconds % 1000));
    if (!has_outcome && !is_skipped) {
        fputs("/>\n", out);
        return;
    }
    fputs(">\n", out);
    if (is_skipped) fputs("      <skipped/>\n", out);
    if (has_outcome) write_outcome(out, part);
    fputs("    </testcase>\n", out);
}

void junit_write(FILE *out, const Report *report) {
    size_t named = report->tests.count, skipped = 0, verdicts[VERDICT_ERRORS + 1] = {0};
    Report *parts = reports_by_test(report), *rest = &parts[named];
    // A file in which all passes must not stand for a run that failed.
    if (report->status && report_verdict(report) == VERDICT_CLEAN)
        report_add_gap(
            rest, xformat("the program failed by itself, with the exit status %d", report->status),
            NULL);
    size_t count = named + (!named || rest->findings.count || report_has_gaps(rest));
    for (size_t i = 0; i < count; i++) verdicts[report_verdict(&parts[i])]++;
    for (size_t i = 0; i < named; i++)
        skipped += counts_as_skipped(&report->tests.items[i], &parts[i]);
    const char *totals = xformat("name=\"warpgrind\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"",
                                 count, verdicts[VERDICT_ERRORS], verdicts[VERDICT_INCOMPLETE]);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
            "  <testsuite %s skipped=\"%zu\">\n",
            totals, totals, skipped);
    for (size_t i = 0; i < named; i++) write_case(out, &report->tests.items[i], &parts[i]);
    const char *program = file_name(report->program ?: "warpgrind");
    if (count > named)
        write_case(out, &(TestCase){named ? "(outside the tests)" : program, .program = program},
                   rest);
    fputs("  </testsuite>\n</testsuites>\n", out);
}
