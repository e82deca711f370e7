#include "tool/cli/test_names.h"

#include "finding/test_log.h"
#include "tool/report/test_cases.h"
#include "tool/report/words.h"

TestNames test_names_begin(const Journals *journals) {
    TestNames names = {journals->folder, ctest_runs(journals), {0}, {0}};
    VEC_EACH (run, &names.runs)
        if (run->name) map_put(&names.runs_by_number, run->number, run);
    return names;
}

// As when CTest has an entry for each test of a program.
static bool runs_only(const CtestRun *run, const char *test) {
    VEC_EACH (argument, &run->arguments)
        if (same_text(*argument, test) || same_text(text_past(*argument, "--gtest_filter="), test))
            return true;
    return same_text(run->name, test);
}

// `own` is the name that the process gave. NULL if that is empty, and it is no test of CTest's.
static TestCase *test_of(TestNames *names, const Journal *from, const char *own, Report *report) {
    CtestRun *run = map_get(&names->runs_by_number, from->ctest_run);
    const char *program = strndup(from->program, sizeof from->program);
    if (!run) return *own ? report_test(report, own, program) : NULL;
    if (!*own || runs_only(run, own)) return report_test(report, run->name, program);
    map_put(&names->subdivided, run->number, run);
    return report_test(report, xformat("%s / %s", run->name, own), program);
}

typedef struct LoggedFinding {
    Record *record;
    u64 count; // at the last line of the log that has it
} LoggedFinding;

// What a process did during one test, or between two.
typedef struct TestStretch {
    VEC(Record *) findings;
    u64 milliseconds;
    bool has_ended, is_skipped;           // as the test's framework has said
    u64 checked, unchecked;               // launches, since the process began
    u64 checked_before, unchecked_before; // likewise, when the stretch began
} TestStretch;

static void end_stretch(TestNames *names, const Journal *from, const char *name,
                        TestStretch *stretch, Report *report) {
    u64 checked = stretch->checked - MIN(stretch->checked, stretch->checked_before);
    u64 unchecked = stretch->unchecked - MIN(stretch->unchecked, stretch->unchecked_before);
    bool matters = *name || stretch->findings.count || checked || unchecked;
    TestCase *test = matters ? test_of(names, from, name, report) : NULL;
    VEC_EACH (finding, &stretch->findings) (*finding)->is_outside_tests |= !test;
    if (test) {
        VEC_EACH (finding, &stretch->findings) finding_add_test(*finding, test);
        test->milliseconds += *name ? stretch->milliseconds : 0;
        test->was_skipped |= stretch->is_skipped;
        test->was_completed |= *name && stretch->has_ended && !stretch->is_skipped;
        test->checked += checked;
        test->unchecked += unchecked;
    }
    VEC_FREE(&stretch->findings);
    *stretch =
        (TestStretch){.checked_before = stretch->checked, .unchecked_before = stretch->unchecked};
}

static void read_count(char *rest, const Map *by_key, TestStretch *stretch) {
    LoggedFinding *finding = map_get(by_key, strtoull(rest, &rest, 16));
    u64 count = strtoull(rest, NULL, 10);
    if (finding && count > finding->count) VEC_PUSH(&stretch->findings, finding->record);
    if (finding) finding->count = count;
}

static void read_log(TestNames *names, const Journal *from, const Map *by_key, TestStretch *stretch,
                     Report *report) {
    FILE *log = fopen(xformat(TEST_LOG_PATH, names->folder, from->test_log), "re");
    if (!log) return;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, log) > 0 && ends_with(line, "\n");) {
        char *rest = line + strcspn(line, " ");
        line[strlen(line) - 1] = '\0';
        if (starts_with(line, "count ")) read_count(rest, by_key, stretch);
        stretch->is_skipped |= same_text(line, "skipped");
        if (!starts_with(line, "test ")) continue;
        stretch->has_ended = true;
        stretch->milliseconds = strtoull(rest, &rest, 10);
        stretch->checked = strtoull(rest, &rest, 10);
        stretch->unchecked = strtoull(rest, &rest, 10);
        end_stretch(names, from, rest + (*rest == ' '), stretch, report);
    }
    free(line);
    fclose(log);
}

static const char *last_test(const Journal *from) { return strndup(from->test, sizeof from->test); }

void test_names_attach(TestNames *names, const Journal *from, Report *report, size_t first) {
    size_t count = report->findings.count - first;
    LoggedFinding *findings = xalloc((count + 1) * sizeof *findings);
    Map by_key = {0};
    for (size_t i = 0; i < count; i++) {
        findings[i].record = &report->findings.items[first + i];
        map_put(&by_key, findings[i].record->key, &findings[i]);
    }
    TestStretch stretch = {0};
    read_log(names, from, &by_key, &stretch, report);
    for (size_t i = 0; i < count; i++)
        if (findings[i].record->count > findings[i].count)
            VEC_PUSH(&stretch.findings, findings[i].record);
    stretch.checked = from->launches[OUTCOME_CHECKED];
    stretch.unchecked = from->launches[OUTCOME_UNCHECKED] + from->open_launches;
    end_stretch(names, from, last_test(from), &stretch, report);
    map_free(&by_key);
    free(findings);
}

void test_names_attach_last(TestNames *names, const Journal *from, Report *report, size_t first) {
    TestStretch stretch = {0};
    for (size_t i = first; i < report->findings.count; i++)
        VEC_PUSH(&stretch.findings, &report->findings.items[i]);
    end_stretch(names, from, last_test(from), &stretch, report);
}

void test_names_end(const TestNames *names, Report *report) {
    VEC_EACH (run, &names->runs)
        if (run->name && !map_get(&names->subdivided, run->number))
            report_test(report, run->name, file_name(run->arguments.items[0]));
}
