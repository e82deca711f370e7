#include "tool/report/html_coverage.h"

#include "tool/report/words.h"

LineCoverage *html_coverage_of_lines(const Coverage *coverage, const char *file, size_t lines) {
    LineCoverage *all = xalloc((lines + 1) * sizeof *all);
    u32 ways = 0, untaken = 0;
    bool ran = false;
    // Of the items of one line, the line itself comes before its branches.
    VEC_EACH (item, &coverage->items) {
        if (item->line > lines || item->name || !same_text(item->file, file)) continue;
        if (item->kind == COVERAGE_LINE) {
            ran = item->counts[0];
            ways = untaken = 0;
            all[item->line].style = ran ? "ran" : "missed";
            continue;
        }
        ways += 2;
        untaken += !item->counts[0] + !item->counts[1];
        if (ran && untaken)
            all[item->line] =
                (LineCoverage){"partial", xformat("%u of %u branches never taken", untaken, ways)};
    }
    return all;
}

void html_coverage_table(FILE *out, const Coverage *coverage, const Texts *listed) {
    if (!coverage->items.count) return;
    fputs(
        "<section id=\"coverage\"><h2>Coverage</h2>\n<p>In the listings, <span class=\"ran\">these "
        "lines ran</span>, <span class=\"partial\">these have a branch that was never "
        "taken</span>, "
        "and <span class=\"missed\">these never ran</span>.</p>\n<table>\n",
        out);
    const CoverageItem *last = &VEC_LAST(&coverage->items);
    for (const CoverageItem *item = coverage->items.items, *end = NULL; item <= last; item = end) {
        end = coverage_file_end(coverage, item);
        fputs("<tr><td><a", out);
        VEC_EACH (file, listed)
            if (same_text(*file, item->file))
                fprintf(out, " href=\"#s%td-%u\"", file - listed->items, item->line);
        fputc('>', out);
        write_markup(out, item->file);
        fprintf(out, "</a></td><td>%s</td></tr>\n", coverage_totals_text(item, end));
    }
    fputs("</table></section>\n", out);
}
