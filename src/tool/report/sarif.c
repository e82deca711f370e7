// The report in SARIF 2.1.0, for code scanning services and editors.
#include "tool/report/formats.h"
#include "tool/report/source.h"
#include "tool/report/test_cases.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

// Braces are placeholders in SARIF, and "[text](target)" is a link.
static json_t *message_of(const char *text) {
    Writer escaped;
    FILE *out = writer_open(&escaped);
    bool could_link = strstr(text, "](");
    for (const char *c = printable(text); *c; c++) {
        if (*c == '{' || *c == '}') fputc(*c, out);
        if (could_link && strchr("[]\\", *c)) fputc('\\', out);
        fputc(*c, out);
    }
    return json_pack("{s:s}", "text", writer_close(&escaped));
}

static const char *uri_of(const char *path) {
    Writer uri;
    FILE *out = writer_open(&uri);
    if (*path == '/') fputs("file://", out);
    for (const u8 *c = (const u8 *)path; *c; c++)
        fprintf(out, (*c < 0x80 && isalnum(*c)) || strchr("/-._~", *c) ? "%c" : "%%%02X", *c);
    return writer_close(&uri);
}

static json_t *location_of(const Frame *frame, const char *function, const char *label) {
    json_t *location = json_pack("{s:o, s:{s:{s:s}, s:{s:i}}}", "message", message_of(label),
                                 "physicalLocation", "artifactLocation", "uri", uri_of(frame->file),
                                 "region", "startLine", frame->line);
    if (function)
        json_object_set_new(
            location, "logicalLocations",
            json_pack("[{s:s, s:s}]", "name", printable(function), "kind", "function"));
    return location;
}

// GitHub refuses a whole file over one location that has no line, so the message tells of those.
static void add_related(json_t *related, const Frame *frame, const char *label) {
    if (!frame_place(frame)) return;
    json_t *location = location_of(frame, frame->function, label);
    json_object_set_new(location, "id", json_integer((json_int_t)json_array_size(related)));
    json_array_append_new(related, location);
}

static const char *label_of(const Location *location) {
    return *location->label ? location->label : location->role;
}

// For a finding whose main location has no line: another of its locations, or else the start of the
// binary that has its code.
static Frame stand_in_for(const Record *finding, const Report *report) {
    const char *binary = NULL;
    VEC_EACH (location, &finding->locations) {
        const Frame *lead = location_lead(location);
        if (frame_place(lead)) return *lead;
        if (!binary) binary = lead->module;
    }
    return (Frame){.file = source_shown_path(binary ?: report->program ?: "program"), .line = 1};
}

static const char *full_text(const Record *finding) {
    Writer text;
    FILE *out = writer_open(&text);
    fputs(finding->message, out);
    VEC_EACH (location, &finding->locations) {
        const Frame *lead = location_lead(location);
        if (!frame_place(lead) && frame_function(lead))
            fprintf(out, "\nin %s: %s", frame_function(lead), label_of(location));
    }
    if (finding->tests.count) fprintf(out, "\ntest: %s", finding_tests_text(finding));
    VEC_EACH (note, &finding->notes) fprintf(out, "\nnote: %s", *note);
    VEC_EACH (help, &finding->helps) fprintf(out, "\nhelp: %s", *help);
    return writer_close(&text);
}

// SARIF counts the characters of a line, and an edit its bytes.
static u32 character_column(const char *file, u32 line, u32 column) {
    size_t length = 0;
    const char *text = source_line(file, line, &length);
    u32 characters = column;
    for (size_t i = 0; text && i + 1 < column && i < length; i++)
        characters -= ((u8)text[i] & 0xc0) == 0x80;
    return characters;
}

// NULL if an edit's text is not UTF-8. Each file has one change, with all of its replacements.
static json_t *fixes_of(const Record *finding) {
    json_t *changes = json_array(), *replacements = NULL;
    VEC_EACH (edit, &finding->edits) {
        if (!replacements || !same_text(edit->file, edit[-1].file))
            json_array_append_new(changes, json_pack("{s:{s:s}, s:o}", "artifactLocation", "uri",
                                                     uri_of(edit->file), "replacements",
                                                     replacements = json_array()));
        json_t *replacement =
            json_pack("{s:{s:i, s:i, s:i, s:i}, s:{s:s}}", "deletedRegion", "startLine", edit->line,
                      "startColumn", character_column(edit->file, edit->line, edit->column),
                      "endLine", edit->end_line, "endColumn",
                      character_column(edit->file, edit->end_line, edit->end_column),
                      "insertedContent", "text", edit->text);
        if (json_array_append_new(replacements, replacement)) return NULL;
    }
    return json_pack("[{s:o, s:o}]", "description", message_of(finding->fix), "artifactChanges",
                     changes);
}

static json_t *properties_of(const Record *finding) {
    json_t *tests = json_array();
    VEC_EACH (test, &finding->tests) json_array_append_new(tests, json_string(printable(*test)));
    return json_pack("{s:o}", "tests", tests);
}

static json_t *result_of(const Record *finding, const Report *report) {
    const Frame *lead = finding_lead(finding);
    Frame shown = frame_place(lead) ? *lead : stand_in_for(finding, report);
    const char *label =
        frame_place(lead) ? label_of(finding->locations.items) : "the fault itself has no line";
    json_t *locations = json_pack("[o]", location_of(&shown, lead->function, label));
    json_t *related = json_array();
    VEC_EACH (location, &finding->locations) {
        if (location > finding->locations.items)
            add_related(related, location_lead(location), label_of(location));
        Frames callers = location_callers(location);
        VEC_EACH (caller, &callers) add_related(related, caller, "called from here");
        VEC_FREE(&callers);
    }
    return json_pack("{s:s, s:i, s:s, s:o, s:I, s:o, s:o, s:o*, s:o*}", "ruleId",
                     finding_kinds[finding->kind].name, "ruleIndex", finding->kind, "level",
                     severity_names[finding->severity], "message", message_of(full_text(finding)),
                     "occurrenceCount", (json_int_t)MAX(finding->count, 1), "locations", locations,
                     "relatedLocations", related, "fixes", finding->fix ? fixes_of(finding) : NULL,
                     "properties", finding->tests.count ? properties_of(finding) : NULL);
}

void sarif_write(FILE *out, const Report *report) {
    json_t *rules = json_array(), *results = json_array(), *gaps = json_array();
    for (const KindInfo *kind = finding_kinds; kind < finding_kinds + FINDING_KIND_COUNT; kind++)
        json_array_append_new(rules, json_pack("{s:s, s:o}", "id", kind->name, "shortDescription",
                                               message_of(kind->description)));
    VEC_EACH (finding, &report->findings) {
        if (finding->kind == FINDING_INCOMPLETE)
            json_array_append_new(gaps, json_pack("{s:s, s:o}", "level", "error", "message",
                                                  message_of(full_text(finding))));
        else
            json_array_append_new(results, result_of(finding, report));
    }
    json_t *root = json_pack(
        "{s:s, s:s, s:[{s:{s:{s:s, s:s, s:o}}, s:[{s:b, s:o}], s:s, s:o}]}", "$schema",
        "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0", "runs", "tool",
        "driver", "name", "warpgrind", "version", WARPGRIND_VERSION, "rules", rules, "invocations",
        "executionSuccessful", !report_has_gaps(report), "toolExecutionNotifications", gaps,
        "columnKind", "unicodeCodePoints", "results", results);
    json_dumpf(root, out, JSON_INDENT(2));
    fputc('\n', out);
    json_decref(root);
}
