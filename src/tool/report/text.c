// The report for a person at a terminal, and its one-line-a-place form for editors.
#include "tool/report/excerpt.h"
#include "tool/report/fixes.h"
#include "tool/report/formats.h"
#include "tool/report/frameworks.h"
#include "tool/report/test_cases.h"
#include "tool/report/words.h"

#include <string.h>

enum { PAGE_WIDTH = 100 };

typedef struct Page {
    FILE *out;
    const char *bold, *frame, *accent, *plain; // escape sequences, empty without colour
    bool colour;
    int margin; // width of the line numbers
} Page;

static void set_accent(Page *page, const char *code) { page->accent = page->colour ? code : ""; }

static const char *accent_of(const Record *finding) {
    static const char *const by_severity[] = {"\033[1;31m", "\033[1;33m", "\033[1;36m"};
    return finding->kind == FINDING_INCOMPLETE ? "\033[1;35m" : by_severity[finding->severity];
}

static void write_gutter(const Page *page, const char *sign) {
    fprintf(page->out, "%s%*s %s%s", page->frame, page->margin, "", sign, page->plain);
}

// Continues a line that has reached `column`. Lines of the text that are indented are code.
static void write_wrapped(const Page *page, const char *raw, size_t column, bool in_gutter) {
    size_t indent = column, room = PAGE_WIDTH - MIN(column, PAGE_WIDTH - 40);
    for (const char *text = printable(raw); *text;) {
        size_t length = strcspn(text, "\n");
        const char *space = length > room && *text != ' ' ? memrchr(text, ' ', room + 1) : NULL;
        // "i = 7" and "i < n" stay whole.
        while (space && space - text > 20 && (strchr("=<", space[1]) || strchr("=<", space[-1])) &&
               memrchr(text, ' ', (size_t)(space - text)))
            space = memrchr(text, ' ', (size_t)(space - text));
        if (space) length = (size_t)(space - text);
        fwrite(text, 1, length, page->out);
        text += length + (text[length] != '\0');
        if (!*text) break;
        fprintf(page->out, "%s\n", in_gutter ? page->plain : "");
        if (in_gutter) write_gutter(page, "|");
        fprintf(page->out, "%*s%s", (int)indent - (in_gutter ? page->margin + 2 : 0), "",
                in_gutter ? page->accent : "");
    }
    fprintf(page->out, "%s\n", page->plain);
}

static void write_remark(const Page *page, const char *title, const char *text) {
    fprintf(page->out, "  %s%s:%s ", page->bold, title, page->plain);
    write_wrapped(page, text, strlen(title) + 4, false);
}

static void write_aside(const Page *page, const char *text) {
    write_gutter(page, "= ");
    write_wrapped(page, text, (size_t)page->margin + 3, false);
}

static const char *describe(const Frame *frame) {
    const char *place = frame_place(frame), *function = frame_function(frame);
    if (place) return function ? xformat("%s in %s", place, function) : place;
    return function ? function : frame->module ? file_name(frame->module) : NULL;
}

// The library code below the user's line, folded into its entry point, and the callers above.
static void write_stack(const Page *page, const Location *location) {
    const Frame *entry = location->lead ? location_lead(location) - 1 : NULL;
    if (entry && entry->function && !entry->module && !strstr(entry->function, "tomic"))
        write_aside(page,
                    xformat("inside %s%s", entry->function,
                            location->lead > 1 && frame_place(location->frames.items)
                                ? xformat(", at %s", file_name(frame_place(location->frames.items)))
                                : ""));
    Frames callers = location_callers(location);
    VEC_EACH (caller, &callers) write_aside(page, xformat("called from %s", describe(caller)));
    VEC_FREE(&callers);
}

static bool same_line(const Frame *a, const Frame *b) {
    return a && a->line == b->line && same_text(a->file, b->file);
}

static void write_label(Page page, const Excerpt *excerpt, const char *label, bool is_main) {
    size_t indent = display_width(excerpt->before), width = MAX(display_width(excerpt->marked), 1);
    size_t column = (size_t)page.margin + 3 + indent;
    if (!is_main) page.accent = page.frame;
    write_gutter(&page, "| ");
    fprintf(page.out, "%*s%s", (int)indent, "", page.accent);
    for (size_t i = 0; i < width; i++) fputc(is_main ? '^' : '-', page.out);
    if (*label && column + width > PAGE_WIDTH - 40 &&
        column + width + strlen(label) >= PAGE_WIDTH) {
        // Too far to the right: the label goes below its marker.
        column = MIN(column, PAGE_WIDTH - MIN(strlen(label), PAGE_WIDTH - 20));
        fprintf(page.out, "%s\n", page.plain);
        write_gutter(&page, "|");
        fprintf(page.out, "%*s%s", (int)column - page.margin - 2, "", page.accent);
    } else if (*label) {
        fputc(' ', page.out);
        column += width + 1;
    }
    write_wrapped(&page, label, column, true);
}

static void write_locations(const Page *page, const Record *finding) {
    const Frame *shown = NULL;
    const char *file = finding_lead(finding)->file;
    for (size_t i = 0; i < finding->locations.count; i++) {
        const Location *location = &finding->locations.items[i];
        const Frame *frame = location_lead(location);
        const char *label = *location->label ? location->label : location->role;
        Excerpt excerpt = excerpt_at(finding, i);
        if (!excerpt.marked) {
            const char *where = describe(frame);
            write_aside(page, where ? xformat("%s (%s%s)", label, frame->line ? "" : "in ", where)
                                    : label);
        } else {
            if (!same_text(file, frame->file)) {
                fprintf(page->out, "%s%*s:::%s %s\n", page->frame, page->margin, "", page->plain,
                        printable(describe(frame)));
                file = frame->file;
            }
            if (!same_line(shown, frame)) {
                if (i < 2) write_gutter(page, "|\n");
                fprintf(page->out, "%s%*u |%s %s%s%s\n", page->frame, page->margin, frame->line,
                        page->plain, excerpt.before, excerpt.marked, excerpt.after);
            }
            write_label(*page, &excerpt, location->label, i == 0);
        }
        shown = excerpt.marked ? frame : NULL;
        write_stack(page, location);
    }
}

static void write_edits(Page page, const Record *finding) {
    VEC_EACH (edit, &finding->edits) {
        EditLines lines = edit_lines(edit);
        VEC_EACH (line, &lines) {
            set_accent(&page, line->sign == '+' ? "\033[32m" : line->sign == '-' ? "\033[31m" : "");
            fprintf(page.out, "%s%*.0u %c%s %s%s%s\n", page.frame, page.margin, line->number,
                    line->sign == ' ' ? '|' : line->sign, page.plain, page.accent, line->text,
                    page.plain);
        }
    }
}

static void write_finding(Page page, const Record *finding) {
    set_accent(&page, accent_of(finding));
    page.margin = 2;
    VEC_EACH (location, &finding->locations)
        page.margin = MAX(page.margin, snprintf(NULL, 0, "%u", location_lead(location)->line));
    VEC_EACH (edit, &finding->edits)
        page.margin = MAX(page.margin, snprintf(NULL, 0, "%u", edit->end_line));
    fprintf(page.out, "%s%s%s%s: %s%s\n", page.accent, finding_title(finding), page.plain,
            page.bold, printable(finding->message), page.plain);
    const char *where = describe(finding_lead(finding));
    bool repeated = finding->count > 1 && !kind_is_performance(finding->kind);
    if (where)
        fprintf(page.out, "%s%*s-->%s %s%s\n", page.frame, page.margin, "", page.plain,
                printable(where), repeated ? xformat(", %s times", grouped(finding->count)) : "");
    write_locations(&page, finding);
    if (finding->tests.count)
        write_remark(&page, finding->tests.count > 1 ? "tests" : "test",
                     finding_tests_text(finding));
    VEC_EACH (note, &finding->notes) write_remark(&page, "note", *note);
    VEC_EACH (help, &finding->helps) {
        write_remark(&page, "help", *help);
        if (help == finding->helps.items) write_edits(page, finding);
    }
    fputc('\n', page.out);
}

static void write_for_editor(Page page, const Record *finding) {
    const char *severity =
        finding->kind == FINDING_INCOMPLETE ? "warning" : severity_names[finding->severity];
    const char *head = "warpgrind";
    for (size_t i = 0; i < MAX(finding->locations.count, 1); i++) {
        const Location *location = finding->locations.count ? &finding->locations.items[i] : NULL;
        const char *place = location ? frame_place(location_lead(location)) : NULL;
        if (place)
            place = printable(xformat("%s:%u", place, MAX(excerpt_at(finding, i).column, 1)));
        if (i == 0) {
            if (place) head = place;
            fprintf(page.out, "%s: %s: %s [%s]\n", head, severity, printable(finding->message),
                    finding_kinds[finding->kind].name);
        }
        if (place && *location->label)
            fprintf(page.out, "%s: note: %s\n", place, printable(location->label));
    }
    if (finding->tests.count)
        fprintf(page.out, "%s: note: in the test%s %s\n", head, finding->tests.count > 1 ? "s" : "",
                printable(finding_tests_text(finding)));
    for (int pass = 0; pass < 2; pass++) {
        VEC_EACH (remark, pass ? &finding->helps : &finding->notes) {
            char *text = printable(*remark);
            for (char *c = text; (c = strchr(c, '\n'));) *c = ' ';
            fprintf(page.out, "%s: note: %s\n", head, text);
        }
    }
}

// A line for each framework, in place of the notes that are wholly its own.
static void write_excused(FILE *out, const Report *report) {
    Map told = {0};
    VEC_EACH (first, &report->findings) {
        const char *framework = record_string(first, FACT_FRAMEWORK, "");
        if (!finding_is_excused(first) || map_get(&told, hash_text(framework))) continue;
        map_put(&told, hash_text(framework), &told);
        u64 count = 0;
        VEC_EACH (finding, &report->findings)
            count += finding_is_excused(finding) &&
                     same_text(record_string(finding, FACT_FRAMEWORK, ""), framework);
        fprintf(out, "warpgrind: %s on faults wholly inside %s, which --check-frameworks shows\n",
                counted(count, "note"), printable(framework));
    }
    map_free(&told);
}

// The lines that are not indented are headings.
static void write_list(FILE *out, Texts lines) {
    VEC_EACH (line, &lines)
        fprintf(out, "%s%s\n", **line == ' ' ? "" : "warpgrind: ", printable(*line));
}

static void write_report(FILE *out, const Report *report, const Style *style,
                         void (*write)(Page, const Record *)) {
    Page page = {out, "", "", "", "", style->colour, 2};
    if (style->colour) page = (Page){out, "\033[1m", "\033[1;34m", "", "\033[0m", true, 2};
    if (report->refused) {
        set_accent(&page, "\033[1;31m");
        fprintf(out, "%swarpgrind:%s %s\n", page.accent, page.plain,
                printable(report->findings.items[0].message));
        return;
    }
    u64 seen = 0;
    VEC_EACH (finding, &report->findings) {
        if (finding_is_excused(finding)) continue;
        if (finding->kind == FINDING_INCOMPLETE || !style->limit || seen++ < style->limit)
            write(page, finding);
    }
    write_excused(out, report);
    if (seen > style->limit)
        fprintf(out, "warpgrind: %s not shown; --print-limit=0 shows all\n",
                counted(seen - style->limit, "more finding"));
    VEC_EACH (remark, &report->remarks) fprintf(out, "warpgrind: %s\n", printable(*remark));

    Texts explored = exploration_lines(&report->exploration);
    VEC_EACH (line, &explored) {
        fputs(line == explored.items ? "warpgrind: " : "  ", out);
        write_wrapped(&page, *line, 2, false);
    }

    if (!style->quiet) write_list(out, coverage_lines(&report->coverage));
    write_list(out, failed_test_lines(report));

    Verdict verdict = report_verdict(report);
    if (style->no_summary || (style->quiet && verdict == VERDICT_CLEAN && !report->findings.count))
        return;
    set_accent(&page, (const char *[]){"\033[1;32m", "\033[1;35m", "\033[1;31m"}[verdict]);

    bool idle = verdict == VERDICT_INCOMPLETE && !report->processes;
    fprintf(out, "%swarpgrind:%s %s\n", page.accent, page.plain,
            idle ? "nothing was checked" : report_summary(report));
}

void text_write(FILE *out, const Report *report, const Style *style) {
    write_report(out, report, style, write_finding);
}

void editor_write(FILE *out, const Report *report, const Style *style) {
    write_report(out, report, style, write_for_editor);
}
