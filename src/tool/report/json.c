// The JSON report, written and read back.
#include "tool/report/formats.h"
#include "tool/report/test_cases.h"
#include "tool/report/words.h"

#include <jansson.h>
#include <string.h>

static const char *const outcome_names[] = {"checked",   "unchecked",      "filtered",
                                            "refused",   "closed",         "screened",
                                            "abandoned", "host_operators", "library_calls"};

// The field "unchecked" counts these too, though they have fields of their own.
static u64 also_unchecked(const Report *report) {
    return report->launches[OUTCOME_CLOSED] + report->launches[OUTCOME_ABANDONED];
}

static json_t *from_text(const char *text) { return json_string(printable(text ? text : "")); }

static json_t *from_texts(const Texts *texts) {
    json_t *array = json_array();
    VEC_EACH (text, texts) json_array_append_new(array, from_text(*text));
    return array;
}

static json_t *from_frame(const char *role, const Frame *frame) {
    json_t *object =
        json_pack("{s:s*, s:o, s:i, s:o}", "role", role, "file", from_text(frame->file), "line",
                  frame->line, "function", from_text(frame->function));
    if (frame->column) json_object_set_new(object, "column", json_integer(frame->column));
    if (frame->ptx_line) json_object_set_new(object, "ptx_line", json_integer(frame->ptx_line));
    if (!role && frame->module) {
        json_object_set_new(object, "module", from_text(frame->module));
        json_object_set_new(object, "address", json_integer((json_int_t)frame->address));
    }
    if (!role && frame->signature)
        json_object_set_new(object, "signature", from_text(frame->signature));
    return object;
}

static void add_location(json_t *locations, const Location *location) {
    json_t *object = from_frame(printable(location->role), location_lead(location)),
           *stack = json_array();
    VEC_EACH (frame, &location->frames) json_array_append_new(stack, from_frame(NULL, frame));
    json_object_update_new(object, json_pack("{s:o, s:o, s:i}", "label", from_text(location->label),
                                             "stack", stack, "lead", (int)location->lead));
    if (location->mark_length)
        json_object_set_new(object, "access",
                            json_pack("{s:i, s:i}", "column", location->mark_column, "length",
                                      location->mark_length));
    json_array_append_new(locations, object);
    Frames callers = location_callers(location);
    VEC_EACH (caller, &callers) json_array_append_new(locations, from_frame("caller", caller));
    VEC_FREE(&callers);
}

// An edit's text is not made printable, since it must go into the file as it is.
static json_t *from_fix(const Record *finding) {
    json_t *edits = json_array();
    VEC_EACH (edit, &finding->edits) {
        json_t *object =
            json_pack("{s:o, s:i, s:i, s:i, s:i, s:s}", "file", from_text(edit->file), "line",
                      edit->line, "column", edit->column, "end_line", edit->end_line, "end_column",
                      edit->end_column, "text", edit->text);
        if (json_array_append_new(edits, object)) return NULL;
    }
    return json_pack("{s:o, s:o}", "description", from_text(finding->fix), "edits", edits);
}

static json_t *from_finding(const Record *finding) {
    json_t *locations = json_array(), *facts = json_object();
    VEC_EACH (location, &finding->locations) add_location(locations, location);
    VEC_EACH (fact, &finding->facts)
        json_object_set_new(facts, fact->name,
                            fact->string ? from_text(fact->string) : json_integer(fact->number));
    return json_pack("{s:s, s:s, s:o, s:I, s:o, s:o, s:o, s:o, s:o*, s:o*}", "kind",
                     finding_kinds[finding->kind].name, "severity",
                     severity_names[finding->severity], "message", from_text(finding->message),
                     "count", (json_int_t)finding->count, "locations", locations, "notes",
                     from_texts(&finding->notes), "help", from_texts(&finding->helps), "facts",
                     facts, "fix", finding->fix ? from_fix(finding) : NULL, "tests",
                     finding->tests.count ? from_texts(&finding->tests) : NULL);
}

static json_t *from_tests(const Report *report) {
    json_t *tests = json_array();
    const Report *part = reports_by_test(report);
    VEC_EACH (test, &report->tests)
        json_array_append_new(
            tests, json_pack("{s:o, s:o, s:s, s:I, s:{s:I, s:I}, s:o*}", "name",
                             from_text(test->name), "program", from_text(test->program), "verdict",
                             verdict_name(report_verdict(part++)), "milliseconds",
                             (json_int_t)test->milliseconds, "launches", "checked",
                             (json_int_t)test->checked, "unchecked", (json_int_t)test->unchecked,
                             "skipped", test_is_skipped(test) ? json_true() : NULL));
    return tests;
}

static const char *const coverage_lists[] = {"kernels", "functions", "lines", "branches"};

static json_t *from_coverage_item(const CoverageItem *item) {
    json_int_t count = (json_int_t)item->counts[0];
    if (item->kind == COVERAGE_BRANCH)
        return json_pack("{s:i, s:I, s:[I, I]}", "line", item->line, "id", (json_int_t)item->id,
                         "counts", count, (json_int_t)item->counts[1]);
    return json_pack("{s:o*, s:i, s:I}", "name", item->name ? from_text(item->name) : NULL, "line",
                     item->line, "count", count);
}

static json_t *from_coverage(const Coverage *coverage) {
    json_t *files = json_array(), *file = NULL;
    VEC_EACH (item, &coverage->items) {
        if (!file || !same_text(item->file, item[-1].file)) {
            json_array_append_new(files, file = json_pack("{s:o}", "file", from_text(item->file)));
            for (size_t i = 0; i < COUNT_OF(coverage_lists); i++)
                json_object_set_new(file, coverage_lists[i], json_array());
        }
        json_array_append_new(json_object_get(file, coverage_lists[item->kind]),
                              from_coverage_item(item));
    }
    return files;
}

static json_t *from_exploration(const Exploration *exploration) {
    json_t *outcomes = json_array();
    VEC_EACH (outcome, &exploration->outcomes) {
        json_t *seeds = json_array();
        VEC_EACH (seed, &outcome->seeds)
            json_array_append_new(seeds, json_integer((json_int_t)*seed));
        json_array_append_new(outcomes, json_pack("{s:o, s:i, s:i, s:o}", "seeds", seeds, "status",
                                                  outcome->status, "line", outcome->line, "text",
                                                  from_text(outcome->text)));
    }
    return json_pack("{s:i, s:o, s:o}", "runs", exploration->runs, "outcomes", outcomes, "cause",
                     from_text(exploration->cause));
}

void json_write(FILE *out, const Report *report) {
    json_t *launches = json_object(), *checks = json_array(), *findings = json_array();
    for (int i = 0; i < OUTCOME_COUNT; i++)
        if (i <= OUTCOME_UNCHECKED || report->launches[i])
            json_object_set_new(
                launches, outcome_names[i],
                json_integer((json_int_t)(report->launches[i] +
                                          (i == OUTCOME_UNCHECKED ? also_unchecked(report) : 0))));
    for (size_t i = 0; i < COUNT_OF(check_names); i++)
        if (report->checks >> i & 1) json_array_append_new(checks, json_string(check_names[i]));
    VEC_EACH (finding, &report->findings) json_array_append_new(findings, from_finding(finding));
    json_t *root = json_pack("{s:i, s:s, s:o, s:I, s:i, s:o, s:I, s:o, s:o}", "version", 1,
                             "verdict", verdict_name(report_verdict(report)), "launches", launches,
                             "threads", (json_int_t)report->threads, "processes", report->processes,
                             "checks", checks, "suppressed", (json_int_t)report->suppressed,
                             "remarks", from_texts(&report->remarks), "findings", findings);
    if (report->program)
        json_object_update_new(root, json_pack("{s:o, s:i}", "program", from_text(report->program),
                                               "status", report->status));
    if (report->tests.count) json_object_set_new(root, "tests", from_tests(report));
    if (report->coverage.measured)
        json_object_set_new(root, "coverage", from_coverage(&report->coverage));
    if (report->merged) json_object_set_new(root, "merged", json_integer(report->merged));
    if (report->exploration.runs)
        json_object_set_new(root, "explore", from_exploration(&report->exploration));
    json_dumpf(root, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(root);
}

#define EACH_VALUE(value, object, key)                                                             \
    for (size_t index_ = 0; ((value) = json_array_get(json_object_get(object, key), index_));      \
         index_++)

static u64 number_in(const json_t *object, const char *key) {
    return (u64)MAX(json_integer_value(json_object_get(object, key)), 0);
}

// NULL if absent or empty.
static const char *text_in(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

static Texts texts_in(const json_t *object, const char *key) {
    Texts texts = {0};
    json_t *value = NULL;
    EACH_VALUE(value, object, key)
    if (json_is_string(value)) VEC_PUSH(&texts, json_string_value(value));
    return texts;
}

static Frame to_frame(const json_t *object) {
    return (Frame){.file = text_in(object, "file"),
                   .function = text_in(object, "function"),
                   .line = (u32)number_in(object, "line"),
                   .column = (u32)number_in(object, "column"),
                   .module = text_in(object, "module"),
                   .signature = text_in(object, "signature"),
                   .address = number_in(object, "address"),
                   .ptx_line = (u32)number_in(object, "ptx_line")};
}

static Location to_location(const json_t *object) {
    Location location = {.role = text_in(object, "role") ?: "",
                         .label = text_in(object, "label") ?: "",
                         .mark_column = (u32)number_in(json_object_get(object, "access"), "column"),
                         .mark_length =
                             (u32)number_in(json_object_get(object, "access"), "length")};
    json_t *frame = NULL;
    EACH_VALUE(frame, object, "stack") VEC_PUSH(&location.frames, to_frame(frame));
    if (!location.frames.count) VEC_PUSH(&location.frames, to_frame(object));
    location.lead = MIN(number_in(object, "lead"), location.frames.count - 1);
    return location;
}

static bool to_finding(const json_t *object, Record *finding) {
    *finding = (Record){.count = number_in(object, "count"), .message = text_in(object, "message")};
    finding->kind = kind_named(text_in(object, "kind"));
    while (finding->severity <= SEVERITY_NOTE &&
           !same_text(severity_names[finding->severity], text_in(object, "severity")))
        finding->severity++;
    json_t *value = NULL;
    const char *name = NULL;
    EACH_VALUE(value, object, "locations")
    if (!same_text(text_in(value, "role"), "caller"))
        VEC_PUSH(&finding->locations, to_location(value));
    json_object_foreach(json_object_get(object, "facts"), name, value) VEC_PUSH(
        &finding->facts, (Fact){name, json_string_value(value), json_integer_value(value)});
    const json_t *fix = json_object_get(object, "fix");
    finding->fix = text_in(fix, "description");
    EACH_VALUE(value, fix, "edits")
    VEC_PUSH(&finding->edits,
             (SourceEdit){text_in(value, "file") ?: "", (u32)number_in(value, "line"),
                          (u32)number_in(value, "column"), (u32)number_in(value, "end_line"),
                          (u32)number_in(value, "end_column"), text_in(value, "text") ?: ""});
    finding->notes = texts_in(object, "notes");
    finding->helps = texts_in(object, "help");
    return finding->message && finding->kind < FINDING_KIND_COUNT &&
           finding->severity <= SEVERITY_NOTE;
}

static json_t *load(const char *path, Error *error) {
    FILE *file = fopen(path, "re");
    if (!file) return error_set(error, "cannot read %s: %m", path), NULL;
    char mark[4] = "";
    bool seekable = fseek(file, 0, SEEK_SET) == 0;
    if (seekable && !(fgets(mark, sizeof mark, file) && same_text(mark, "\xef\xbb\xbf")))
        rewind(file);
    json_error_t why;
    json_t *root = json_loadf(file, 0, &why);
    fclose(file);
    if (!root) error_set(error, "%s:%d: not a JSON report in UTF-8: %s", path, why.line, why.text);
    return root;
}

static Exploration to_exploration(const json_t *object) {
    Exploration exploration = {(u32)number_in(object, "runs"),
                               .cause = text_in(object, "cause") ?: ""};
    json_t *value = NULL, *seed = NULL;
    EACH_VALUE(value, object, "outcomes") {
        Outcome outcome = {.status = (int)number_in(value, "status"),
                           .line = (u32)number_in(value, "line"),
                           .text = text_in(value, "text") ?: ""};
        EACH_VALUE(seed, value, "seeds") VEC_PUSH(&outcome.seeds, (u64)json_integer_value(seed));
        if (outcome.seeds.count) VEC_PUSH(&exploration.outcomes, outcome);
    }
    return exploration;
}

static void read_tests(Report *report, const json_t *root) {
    json_t *value = NULL;
    EACH_VALUE(value, root, "tests") {
        TestCase *test =
            report_test(report, text_in(value, "name") ?: "", text_in(value, "program"));
        bool is_skipped = json_is_true(json_object_get(value, "skipped"));
        test->was_skipped |= is_skipped;
        test->was_completed |= !is_skipped;
        test->milliseconds += number_in(value, "milliseconds");
        test->checked += number_in(json_object_get(value, "launches"), "checked");
        test->unchecked += number_in(json_object_get(value, "launches"), "unchecked");
    }
}

static void read_covered_file(Coverage *coverage, const json_t *file) {
    json_t *value = NULL;
    for (CoverageKind kind = 0; kind < COUNT_OF(coverage_lists); kind++) {
        EACH_VALUE(value, file, coverage_lists[kind]) {
            const json_t *counts = json_object_get(value, "counts");
            CoverageItem item = {kind, text_in(file, "file") ?: "", (u32)number_in(value, "line"),
                                 .id = number_in(value, "id"),
                                 .counts = {number_in(value, "count")}};
            if (kind <= COVERAGE_FUNCTION) item.name = text_in(value, "name") ?: "";
            for (size_t way = 0; way < 2 && counts; way++)
                item.counts[way] = (u64)json_integer_value(json_array_get(counts, way));
            coverage_add(coverage, item);
        }
    }
}

static void read_coverage(Report *report, const json_t *root) {
    bool measured = json_object_get(root, "coverage");
    if (report->merged && measured != report->coverage.measured)
        report_remark(report, "some of the reports hold no coverage, so it leaves their runs out");
    report->coverage.measured |= measured;
    json_t *file = NULL;
    EACH_VALUE(file, root, "coverage") read_covered_file(&report->coverage, file);
    coverage_sort(&report->coverage);
}

bool json_read(Report *report, const char *path, Error *error) {
    json_t *root = load(path, error), *value = NULL;
    if (!root) return false;
    if (number_in(root, "version") != 1 || !json_is_array(json_object_get(root, "findings")) ||
        !json_is_object(json_object_get(root, "launches")))
        return error_set(error, "%s is not a warpgrind report of version 1", path);
    Report part = {0};
    read_tests(report, root);
    read_coverage(report, root);
    if (!report->program) report->program = text_in(root, "program");
    if (!report->status) report->status = (int)number_in(root, "status");
    EACH_VALUE(value, root, "findings") {
        Record finding;
        if (!to_finding(value, &finding))
            return error_set(
                error, "%s has a finding with no message, or of an unknown kind or severity", path);
        Texts tests = texts_in(value, "tests");
        VEC_EACH (name, &tests) finding_add_test(&finding, report_test(report, *name, NULL));
        VEC_PUSH(&part.findings, finding);
        VEC_PUSH(&report->findings, finding);
    }
    for (int i = 0; i < OUTCOME_COUNT; i++) {
        part.launches[i] = number_in(json_object_get(root, "launches"), outcome_names[i]);
    }
    part.launches[OUTCOME_UNCHECKED] -=
        MIN(part.launches[OUTCOME_UNCHECKED], also_unchecked(&part));
    for (int i = 0; i < OUTCOME_COUNT; i++) report->launches[i] += part.launches[i];
    if (!same_text(text_in(root, "verdict"), verdict_name(report_verdict(&part))))
        return error_set(error, "the verdict in %s does not agree with its findings", path);
    report->merged++;
    report->threads += number_in(root, "threads");
    report->processes += (u32)number_in(root, "processes");
    report->suppressed += number_in(root, "suppressed");
    u32 checks = 0;
    EACH_VALUE(value, root, "checks")
    for (size_t i = 0; i < COUNT_OF(check_names); i++)
        checks |= (u32)same_text(json_string_value(value), check_names[i]) << i;
    if (report->merged > 1 && checks != report->checks)
        report_remark(report,
                      "the reports were made with different checks; those of all are listed");
    report->checks = report->merged > 1 ? report->checks & checks : checks;
    if (!report->exploration.runs)
        report->exploration = to_exploration(json_object_get(root, "explore"));
    Texts remarks = texts_in(root, "remarks");
    VEC_EACH (remark, &remarks) report_remark(report, *remark);
    return true;
}
