#include "tool/cli/coverage_files.h"

#include "base/source_file.h"
#include "finding/coverage_file.h"
#include "tool/cli/paths.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <dirent.h>
#include <sys/stat.h>

typedef struct FunctionCounters {
    u64 *all;     // of every shard
    size_t count; // in one
} FunctionCounters;

static FunctionCounters read_counters(const char *path) {
    struct stat status;
    size_t size = stat(path, &status) ? 0 : (size_t)status.st_size;
    FunctionCounters counters = {xalloc(size + 1), size / sizeof(u64) / COVERAGE_SHARDS};
    read_head(path, counters.all, size);
    return counters;
}

static u64 total_of(FunctionCounters counters, u64 counter) {
    u64 total = 0;
    for (size_t shard = 0; counter < counters.count && shard < COVERAGE_SHARDS; shard++)
        total += counters.all[shard * counters.count + counter];
    return total;
}

// The math library is inlined with no lines of its own, and so are the steps of a long division.
// Their branches are left out where the statement shows that it has none. A macro may hide one.
static bool may_branch(const char *file, u32 line) {
    size_t length = 0;
    const char *at = ends_with(file, ".py") ? NULL : source_line(file, line, &length);
    if (!at) return true;
    for (const char *line_end = at + length; *at && (at < line_end || !strchr(";{}", *at));) {
        size_t word = 0, capitals = 0;
        for (; isalnum((u8)at[word]) || at[word] == '_'; word++) capitals += !islower((u8)at[word]);
        if (*at == '?' || starts_with(at, "&&") || starts_with(at, "||") ||
            is_one_of(at, word, "if else for while do switch case and or") ||
            (word > 1 && word == capitals && at[word] == '('))
            return true;
        if (at < line_end && strchr(";{}", *at) &&
            !memchr(at + 1, ';', (size_t)(line_end - at - 1)))
            return false;
        at += MAX(word, 1);
    }
    return false;
}

// The function's lines are collected apart: of the counters of one line, the highest is its count.
typedef struct FunctionReading {
    FunctionCounters counters;
    const char *file; // NULL if that is no file on the disk
    u64 next_branch;
    Coverage lines;
} FunctionReading;

static void read_point(FunctionReading *reading, char *text, Coverage *coverage) {
    char *rest = text + strcspn(text, " ");
    u64 counter = strtoull(rest, &rest, 10);
    CoverageItem item = {.file = reading->file, .line = (u32)strtoul(rest, &rest, 10)};
    rest += *rest == ' ';
    item.counts[0] = total_of(reading->counters, counter);
    if (starts_with(text, "file ")) {
        const Source *source = source_get(rest);
        reading->file = source->is_string || *rest == '<' ? NULL : source->shown;
    } else if (starts_with(text, "branch ")) {
        item.kind = COVERAGE_BRANCH;
        item.id = reading->next_branch++;
        item.counts[1] = total_of(reading->counters, counter + 1);
        if (item.file && may_branch(item.file, item.line)) coverage_add(coverage, item);
    } else if (starts_with(text, "line ")) {
        item.kind = COVERAGE_LINE;
        if (item.file) VEC_PUSH(&reading->lines.items, item);
    } else {
        item.kind = starts_with(text, "kernel ") ? COVERAGE_KERNEL : COVERAGE_FUNCTION;
        item.name = xformat("%s", rest);
        reading->next_branch = (u64)(u32)hash_text(rest) << 20;
        if (item.file) coverage_add(coverage, item);
    }
}

static void add_lines(Coverage *lines, Coverage *coverage) {
    coverage_sort(lines);
    VEC_EACH (item, &lines->items) {
        bool is_last = item == &VEC_LAST(&lines->items) || item[1].line != item->line ||
                       !same_text(item[1].file, item->file);
        if (is_last)
            coverage_add(coverage, *item);
        else
            item[1].counts[0] = MAX(item[1].counts[0], item->counts[0]);
    }
    VEC_FREE(&lines->items);
    map_free(&lines->positions);
}

static void read_function(char *description, const char *counts_path, Coverage *coverage) {
    FunctionReading reading = {.counters = read_counters(counts_path)};
    for (char *line = NULL; (line = strsep(&description, "\n")) && description;)
        read_point(&reading, line, coverage);
    add_lines(&reading.lines, coverage);
    free(reading.counters.all);
}

void coverage_files_read(const Journals *journals, Report *report) {
    u64 bare = 0;
    DIR *folder = opendir(journals->folder);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        if (!starts_with(entry->d_name, COVERAGE_POINTS)) continue;
        u64 number = strtoull(entry->d_name + strlen(COVERAGE_POINTS), NULL, 16);
        char *text = source_file_read(xformat(COVERAGE_POINTS_PATH, journals->folder, number));
        if (starts_with(text, "bare "))
            bare++;
        else
            read_function(text, xformat(COVERAGE_COUNTS_PATH, journals->folder, number),
                          &report->coverage);
    }
    if (folder) closedir(folder);
    report->coverage.measured = true;
    coverage_sort(&report->coverage);
    if (bare)
        report_remark(report, xformat("the coverage leaves out code without line information, such "
                                      "as %s that ran; compile with -lineinfo or -G",
                                      counted(bare, "kernel")));
}
