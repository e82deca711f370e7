#include "tool/report/coverage.h"

#include "tool/report/words.h"

#include <inttypes.h>
#include <unistd.h>

enum { KERNELS_NAMED = 20 };

static u64 key_of(const CoverageItem *item) {
    u64 place = hash_mix(hash_text(item->file), (u64)item->line << 2 | item->kind);
    return hash_mix(place, item->name ? hash_text(item->name) : item->id);
}

void coverage_add(Coverage *coverage, CoverageItem item) {
    size_t position = (uintptr_t)map_get(&coverage->positions, key_of(&item));
    if (position) {
        coverage->items.items[position - 1].counts[0] += item.counts[0];
        coverage->items.items[position - 1].counts[1] += item.counts[1];
        return;
    }
    VEC_PUSH(&coverage->items, item);
    map_put(&coverage->positions, key_of(&item), (void *)coverage->items.count);
}

static int by_place(const void *left, const void *right) {
    const CoverageItem *a = left, *b = right;
    if (!same_text(a->file, b->file)) return strcmp(a->file, b->file);
    if (a->line != b->line) return a->line < b->line ? -1 : 1;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    return a->name ? strcmp(a->name, b->name) : compare_u64(&a->id, &b->id);
}

void coverage_sort(Coverage *coverage) {
    CoverageItem *items = coverage->items.items;
    if (items) qsort(items, coverage->items.count, sizeof *items, by_place);
    VEC_EACH (item, &coverage->items)
        map_put(&coverage->positions, key_of(item), (void *)(item - items + 1));
}

const CoverageItem *coverage_file_end(const Coverage *coverage, const CoverageItem *item) {
    const CoverageItem *end = item;
    while (end < coverage->items.items + coverage->items.count && same_text(end->file, item->file))
        end++;
    return end;
}

typedef struct CoverageTally {
    u64 hit, all;
} CoverageTally;

// Each way of a branch counts by itself, as in lcov.
static CoverageTally tally(const CoverageItem *item, const CoverageItem *end, CoverageKind kind) {
    CoverageTally sum = {0};
    for (; item < end; item++) {
        for (int way = 0; item->kind == kind && way <= (kind == COVERAGE_BRANCH); way++) {
            sum.hit += item->counts[way] > 0;
            sum.all++;
        }
    }
    return sum;
}

// The instances of a template are one kernel of the source, which has run if any of them has. This
// gives the first instance of each kernel that has not, and how many kernels there are in all.
typedef VEC(const CoverageItem *) CoverageItems;
static CoverageItems idle_kernels(const CoverageItem *item, const CoverageItem *end, u64 *all) {
    CoverageItems idle = {0};
    for (const CoverageItem *first = NULL; item < end; item++) {
        if (item->kind != COVERAGE_KERNEL) continue;
        if (!first || first->line != item->line || !same_text(first->file, item->file)) {
            VEC_PUSH(&idle, first = item);
            ++*all;
        }
        if (item->counts[0] && idle.count && VEC_LAST(&idle) == first) idle.count--;
    }
    return idle;
}

char *coverage_totals_text(const CoverageItem *begin, const CoverageItem *end) {
    CoverageTally lines = tally(begin, end, COVERAGE_LINE);
    CoverageTally branches = tally(begin, end, COVERAGE_BRANCH);
    u64 kernels = 0;
    CoverageItems idle = idle_kernels(begin, end, &kernels);
    char *text =
        xformat("%s of %s, %s of %s, %s of %s", grouped(lines.hit), counted(lines.all, "line"),
                grouped(branches.hit), counted(branches.all, "branch"),
                grouped(kernels - idle.count), counted(kernels, "kernel"));
    VEC_FREE(&idle);
    return text;
}

Texts coverage_lines(const Coverage *coverage) {
    Texts lines = {0};
    if (!coverage->measured) return lines;
    if (!coverage->items.count) {
        VEC_PUSH(&lines, "coverage: no device code with lines of your own was found");
        return lines;
    }
    const CoverageItem *begin = coverage->items.items, *end = begin + coverage->items.count;
    VEC_PUSH(&lines, xformat("coverage of device code: %s", coverage_totals_text(begin, end)));
    u64 kernels = 0;
    CoverageItems idle = idle_kernels(begin, end, &kernels);
    if (idle.count) VEC_PUSH(&lines, "kernels that were never checked:");
    for (size_t i = 0; i < MIN(idle.count, KERNELS_NAMED); i++)
        VEC_PUSH(&lines, xformat("  %s at %s:%u", short_name(idle.items[i]->name),
                                 idle.items[i]->file, idle.items[i]->line));
    if (idle.count > KERNELS_NAMED)
        VEC_PUSH(&lines, xformat("  and %s more", grouped(idle.count - KERNELS_NAMED)));
    VEC_FREE(&idle);
    return lines;
}

static void write_functions(FILE *out, const CoverageItem *begin, const CoverageItem *end) {
    for (const CoverageItem *item = begin; item < end; item++)
        if (item->name) fprintf(out, "FN:%u,%s\n", item->line, item->name);
    for (const CoverageItem *item = begin; item < end; item++)
        if (item->name) fprintf(out, "FNDA:%" PRIu64 ",%s\n", item->counts[0], item->name);
    CoverageTally kernels = tally(begin, end, COVERAGE_KERNEL);
    CoverageTally others = tally(begin, end, COVERAGE_FUNCTION);
    fprintf(out, "FNF:%" PRIu64 "\nFNH:%" PRIu64 "\n", kernels.all + others.all,
            kernels.hit + others.hit);
}

// A branch that no thread came to has "-" for its counts.
static void write_branches(FILE *out, const CoverageItem *begin, const CoverageItem *end) {
    u32 block = 0;
    for (const CoverageItem *item = begin; item < end; item++) {
        if (item->kind != COVERAGE_BRANCH) continue;
        bool follows = item > begin && item[-1].kind == item->kind && item[-1].line == item->line;
        block = follows ? block + 1 : 0;
        for (int way = 0; way < 2; way++) {
            fprintf(out, "BRDA:%u,%u,%d,", item->line, block, way);
            fprintf(out, item->counts[0] || item->counts[1] ? "%" PRIu64 "\n" : "-\n",
                    item->counts[way]);
        }
    }
    CoverageTally sum = tally(begin, end, COVERAGE_BRANCH);
    fprintf(out, "BRF:%" PRIu64 "\nBRH:%" PRIu64 "\n", sum.all, sum.hit);
}

void lcov_write(FILE *out, const Coverage *coverage) {
    const char *here = getcwd(NULL, 0) ?: ".";
    const CoverageItem *begin = coverage->items.items, *end = NULL;
    fputs("TN:warpgrind\n", out);
    for (size_t done = 0; done < coverage->items.count;
         done += (size_t)(end - begin), begin = end) {
        end = coverage_file_end(coverage, begin);
        fprintf(out, "SF:%s%s\n", *begin->file == '/' ? "" : xformat("%s/", here), begin->file);
        write_functions(out, begin, end);
        write_branches(out, begin, end);
        for (const CoverageItem *item = begin; item < end; item++)
            if (item->kind == COVERAGE_LINE)
                fprintf(out, "DA:%u,%" PRIu64 "\n", item->line, item->counts[0]);
        CoverageTally sum = tally(begin, end, COVERAGE_LINE);
        fprintf(out, "LF:%" PRIu64 "\nLH:%" PRIu64 "\nend_of_record\n", sum.all, sum.hit);
    }
}
