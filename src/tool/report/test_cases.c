#include "tool/report/test_cases.h"

#include "tool/report/words.h"

enum { NAMED_IN_FINDING = 5, NAMED_IN_SUMMARY = 50 };

static size_t index_of(const Report *report, const char *name) {
    return (uintptr_t)map_get(&report->test_positions, hash_text(name)) - 1;
}

TestCase *report_test(Report *report, const char *name, const char *program) {
    if (!map_get(&report->test_positions, hash_text(name))) {
        VEC_PUSH(&report->tests, (TestCase){xformat("%s", name), .program = program});
        map_put(&report->test_positions, hash_text(name), (void *)report->tests.count);
    }
    return &report->tests.items[index_of(report, name)];
}

// A report holds one copy of each name.
static void add_name(Record *finding, const char *name) {
    VEC_EACH (known, &finding->tests)
        if (*known == name) return;
    VEC_PUSH(&finding->tests, name);
}

void finding_add_test(Record *finding, const TestCase *test) { add_name(finding, test->name); }

void finding_take_tests(Record *finding, const Record *other) {
    finding->is_outside_tests |= other->is_outside_tests;
    VEC_EACH (name, &other->tests) add_name(finding, *name);
}

char *finding_tests_text(const Record *finding) {
    size_t count = finding->tests.count;
    if (!count) return NULL;
    Writer text;
    FILE *out = writer_open(&text);
    for (size_t i = 0; i < MIN(count, NAMED_IN_FINDING); i++)
        fprintf(out, "%s%s", i ? ", " : "", finding->tests.items[i]);
    if (count > NAMED_IN_FINDING) fprintf(out, " and %s more", grouped(count - NAMED_IN_FINDING));
    return writer_close(&text);
}

Report *reports_by_test(const Report *report) {
    Report *parts = xalloc((report->tests.count + 1) * sizeof *parts);
    Report *rest = &parts[report->tests.count];
    u64 unchecked = report->launches[OUTCOME_UNCHECKED];
    VEC_EACH (test, &report->tests) {
        parts[test - report->tests.items].launches[OUTCOME_UNCHECKED] = test->unchecked;
        unchecked -= MIN(unchecked, test->unchecked);
    }
    rest->launches[OUTCOME_UNCHECKED] = unchecked;
    VEC_EACH (finding, &report->findings) {
        Record own = *finding;
        own.tests = (Texts){0};
        if (finding->tests.count + finding->is_outside_tests > 1) {
            own.notes = (Texts){0};
            VEC_EACH (note, &finding->notes) VEC_PUSH(&own.notes, *note);
            VEC_PUSH(&own.notes, "this happens elsewhere in the run too, and the values shown are "
                                 "those of its first time");
        }
        if (!finding->tests.count || finding->is_outside_tests) VEC_PUSH(&rest->findings, own);
        VEC_EACH (name, &finding->tests) VEC_PUSH(&parts[index_of(report, *name)].findings, own);
    }
    return parts;
}

static void add_lines(Texts *lines, const Report *report, const Report *parts, Verdict verdict,
                      const char *heading) {
    size_t count = 0;
    for (size_t i = 0; i < report->tests.count; i++) count += report_verdict(&parts[i]) == verdict;
    if (!count) return;
    VEC_PUSH(lines, xformat("%s %s of %s:", heading, grouped(count),
                            counted(report->tests.count, "test")));
    for (size_t i = 0, named = 0; i < report->tests.count && named < NAMED_IN_SUMMARY; i++) {
        if (report_verdict(&parts[i]) != verdict) continue;
        VEC_PUSH(lines, xformat("  %s", report->tests.items[i].name));
        named++;
    }
    if (count > NAMED_IN_SUMMARY)
        VEC_PUSH(lines,
                 xformat("  and %s more, which --junit lists", grouped(count - NAMED_IN_SUMMARY)));
}

Texts failed_test_lines(const Report *report) {
    Texts lines = {0};
    const Report *parts = reports_by_test(report);
    add_lines(&lines, report, parts, VERDICT_ERRORS, "errors in");
    add_lines(&lines, report, parts, VERDICT_INCOMPLETE, "the check is incomplete in");
    return lines;
}
