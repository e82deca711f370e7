// The report as one page that needs no other file and no script.
#include "tool/report/excerpt.h"
#include "tool/report/fixes.h"
#include "tool/report/formats.h"
#include "tool/report/html_coverage.h"
#include "tool/report/pictures.h"
#include "tool/report/source.h"
#include "tool/report/test_cases.h"
#include "tool/report/words.h"

#include <string.h>

enum { MAX_FINDINGS = 1000, MAX_LISTED_LINES = 5000, MAX_LINE_BYTES = 400, CONTEXT_LINES = 2 };

__asm__(".pushsection .rodata\n"
        "page_css: .incbin \"" WARPGRIND_PAGE_CSS "\"\n"
        ".byte 0\n"
        ".popsection");
extern const char page_css[] __attribute__((visibility("hidden")));

typedef struct HtmlPage {
    FILE *out;
    const Record *findings;
    size_t count;
    Texts files; // that are listed whole
    const Coverage *coverage;
} HtmlPage;

static void element(FILE *out, const char *open, const char *text, const char *close) {
    fputs(open, out);
    write_markup(out, text);
    fputs(close, out);
}

static const char *class_of(const Record *finding) {
    return finding->kind == FINDING_INCOMPLETE ? "incomplete" : severity_names[finding->severity];
}

static int file_index(const HtmlPage *page, const char *file) {
    VEC_EACH (known, &page->files)
        if (same_text(*known, file)) return (int)(known - page->files.items);
    return -1;
}

static void choose_file(HtmlPage *page, const char *file) {
    size_t lines = source_get(file)->lines.count;
    if (lines && lines <= MAX_LISTED_LINES && file_index(page, file) < 0)
        VEC_PUSH(&page->files, file);
}

static void choose_files(HtmlPage *page) {
    for (const Record *finding = page->findings; finding < page->findings + page->count;
         finding++) {
        VEC_EACH (location, &finding->locations) {
            const Frame *frame = location_lead(location);
            if (frame->file && !frame_is_library(frame)) choose_file(page, frame->file);
        }
    }
    VEC_EACH (item, &page->coverage->items)
        if (item == page->coverage->items.items || !same_text(item->file, item[-1].file))
            choose_file(page, item->file);
}

static void write_place(const HtmlPage *page, const Frame *frame) {
    const char *place = frame_place(frame), *function = frame_function(frame) ?: frame->module;
    int file = place ? file_index(page, frame->file) : -1;
    if (file >= 0) fprintf(page->out, "<a href=\"#s%d-%u\">", file, frame->line);
    if (place) element(page->out, "", place, file >= 0 ? "</a>" : "");
    if (function) element(page->out, " in ", function, "");
}

static void write_row(FILE *out, const char *file, u32 number, const char *attributes) {
    size_t length = 0;
    const char *line = source_line(file, number, &length);
    if (!line) return;
    fprintf(out, "<div %s data-line=\"%u\">", attributes, number);
    element(out, "", printable_part(line, MIN(length, MAX_LINE_BYTES)),
            length > MAX_LINE_BYTES ? "...</div>\n" : "</div>\n");
}

static void write_stack(const HtmlPage *page, const Location *location) {
    if (location->frames.count < 2) return;
    fprintf(page->out, "<details><summary>Stack of %zu frames</summary><ol>\n",
            location->frames.count);
    VEC_EACH (frame, &location->frames) {
        fputs("<li>", page->out);
        write_place(page, frame);
        fputs("</li>\n", page->out);
    }
    fputs("</ol></details>\n", page->out);
}

static void write_location(const HtmlPage *page, const Record *finding, size_t index) {
    FILE *out = page->out;
    const Location *location = &finding->locations.items[index];
    const Frame *frame = location_lead(location);
    element(out, "<p class=\"where\">", location->role, frame_place(frame) ? " at " : "");
    write_place(page, frame);
    fputs("</p>\n<div class=\"code\">\n", out);
    Excerpt excerpt = excerpt_at(finding, index);
    u32 context = index == 0 && excerpt.marked ? CONTEXT_LINES : 0;
    for (u32 back = MIN(context, frame->line); back > 0; back--)
        write_row(out, frame->file, frame->line - back, "class=\"row\"");
    if (excerpt.marked) {
        fprintf(out, "<div class=\"row at\" data-line=\"%u\">", frame->line);
        bool is_expression = display_width(excerpt.marked) > 1;
        element(out, "", excerpt.before, is_expression ? "<mark>" : "");
        element(out, "", excerpt.marked, is_expression ? "</mark>" : "");
        element(out, "", excerpt.after, "</div>\n");
    }
    if (*location->label) element(out, "<div class=\"label\">", location->label, "</div>\n");
    for (u32 on = 1; on <= context; on++)
        write_row(out, frame->file, frame->line + on, "class=\"row\"");
    fputs("</div>\n", out);
    write_stack(page, location);
}

static void write_edits(FILE *out, const Record *finding) {
    VEC_EACH (edit, &finding->edits) {
        EditLines lines = edit_lines(edit);
        if (!lines.count) continue;
        fputs("<div class=\"code fix\">\n", out);
        VEC_EACH (line, &lines) {
            fprintf(out, "<div class=\"row%s\" data-line=\"%.0u%s\">",
                    line->sign == '+'   ? " added"
                    : line->sign == '-' ? " removed"
                                        : "",
                    line->number, line->number ? "" : "+");
            element(out, "", line->text, "</div>\n");
        }
        fputs("</div>\n", out);
    }
}

static void write_finding(const HtmlPage *page, size_t index) {
    FILE *out = page->out;
    const Record *finding = &page->findings[index];
    fprintf(out, "<article id=\"f%zu\" class=\"%s\">\n", index + 1, class_of(finding));
    element(out, "<h2><span class=\"tag\">", finding_title(finding), "</span> ");
    write_markup(out, finding->message);
    if (finding->count > 1 && !kind_is_performance(finding->kind))
        fprintf(out, " <span class=\"count\">%s times</span>", grouped(finding->count));
    fputs("</h2>\n", out);
    for (size_t i = 0; i < finding->locations.count; i++) write_location(page, finding, i);
    pictures_write(out, finding);
    if (finding->tests.count)
        element(out, "<p class=\"remark\"><b>test:</b> ", finding_tests_text(finding), "</p>\n");
    VEC_EACH (note, &finding->notes)
        element(out, "<p class=\"remark\"><b>note:</b> ", *note, "</p>\n");
    VEC_EACH (help, &finding->helps) {
        element(out, "<p class=\"remark\"><b>help:</b> ", *help, "</p>\n");
        if (help == finding->helps.items) write_edits(out, finding);
    }
    fputs("</article>\n", out);
}

static void write_listing(const HtmlPage *page, int file) {
    const char *path = page->files.items[file];
    size_t lines = source_get(path)->lines.count;
    const char **labels = xalloc((lines + 1) * sizeof *labels);
    for (size_t i = 0; i < page->count; i++) {
        const Record *finding = &page->findings[i];
        VEC_EACH (location, &finding->locations) {
            const Frame *frame = location_lead(location);
            if (!same_text(frame->file, path) || frame->line > lines) continue;
            Writer label;
            fprintf(writer_open(&label), "%s<div class=\"label %s\"><a href=\"#f%zu\">%zu. %s</a> ",
                    labels[frame->line] ?: "", class_of(finding), i + 1, i + 1,
                    finding_kinds[finding->kind].name);
            element(label.stream, "", *location->label ? location->label : location->role,
                    "</div>\n");
            free((void *)labels[frame->line]);
            labels[frame->line] = writer_close(&label);
        }
    }
    element(page->out, "<section class=\"listing\"><h2>", path, "</h2>\n<div class=\"code\">\n");
    LineCoverage *covered = html_coverage_of_lines(page->coverage, path, lines);
    for (u32 number = 1; number <= lines; number++) {
        const char *style = covered[number].style;
        write_row(page->out, path, number,
                  xformat("id=\"s%d-%u\" class=\"row%s%s\"", file, number, style ? " " : "",
                          style ?: ""));
        if (covered[number].label)
            element(page->out, "<div class=\"label warning\">", covered[number].label, "</div>\n");
        fputs(labels[number] ?: "", page->out);
    }
    fputs("</div></section>\n", page->out);
    free((void *)labels);
    free(covered);
}

static void write_overview(const HtmlPage *page, const Report *report) {
    FILE *out = page->out;
    const char *verdict = verdict_name(report_verdict(report));
    fprintf(out, "<header class=\"%s\"><h1>warpgrind: <span class=\"tag\">%s</span></h1>\n",
            verdict, verdict);
    element(out, "<p id=\"summary\">", report_summary(report), "</p>\n");
    VEC_EACH (remark, &report->remarks) element(out, "<p>", *remark, "</p>\n");
    Texts explored = exploration_lines(&report->exploration);
    VEC_EACH (line, &explored) element(out, "<p class=\"remark\">", *line, "</p>\n");
    Texts covered = coverage_lines(&report->coverage), failed = failed_test_lines(report);
    VEC_EACH (line, &covered) element(out, "<p class=\"remark\">", *line, "</p>\n");
    VEC_EACH (line, &failed) element(out, "<p class=\"remark\">", *line, "</p>\n");
    if (page->count < report->findings.count)
        fprintf(out, "<p>Only the first %zu findings are shown.</p>\n", page->count);
    fputs("</header>\n", out);
    if (page->count < 2) return;
    fputs("<nav><ol>\n", out);
    for (size_t i = 0; i < page->count; i++) {
        const Record *finding = &page->findings[i];
        fprintf(out, "<li class=\"%s\"><span class=\"tag\">%s</span> <a href=\"#f%zu\">",
                class_of(finding), finding_title(finding), i + 1);
        element(out, "", finding->message, "</a></li>\n");
    }
    fputs("</ol></nav>\n", out);
}

void html_write(FILE *out, const Report *report) {
    HtmlPage page = {out,
                     report->findings.items,
                     MIN(report->findings.count, MAX_FINDINGS),
                     {0},
                     &report->coverage};
    choose_files(&page);
    fprintf(out,
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
            "'unsafe-inline'\">\n"
            "<title>warpgrind: %s</title>\n<style>\n%s</style>\n</head>\n<body>\n",
            verdict_name(report_verdict(report)), page_css);
    write_overview(&page, report);
    fputs("<main>\n", out);
    for (size_t i = 0; i < page.count; i++) write_finding(&page, i);
    html_coverage_table(out, page.coverage, &page.files);
    for (size_t i = 0; i < page.files.count; i++) write_listing(&page, (int)i);
    fputs("</main>\n</body>\n</html>\n", out);
}
