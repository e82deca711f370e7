#include "tool/cli/tests.h"

#include "finding/test_log.h"
#include "tool/cli/ending.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <dirent.h>
#include <unistd.h>

#define QUESTION "question-"

bool tests_are_running(const Journals *journals) {
    char *path = xformat("%s/tests", journals->folder);
    bool found = !access(path, F_OK);
    free(path);
    return found;
}

// Of one process, or of all those of a CTest test.
static Report report_of(const Journals *journals, int pid, u64 ctest_run) {
    Report report = {0};
    JournalList all = journals_read(journals);
    source_find_kept_in(journals->folder);
    VEC_EACH (one, &all)
        if (*one && (ctest_run ? (*one)->ctest_run == ctest_run : (*one)->pid == pid))
            report_add_journal(&report, *one);
        else
            free(*one);
    VEC_FREE(&all);
    return report;
}

// A journal only grows, so a finding keeps its position. One that a test repeats has a higher
// count.
static Report news_of(const Journals *journals, int pid) {
    static Map told; // the Report, by pid
    Report *before = map_get(&told, (u64)pid), now = report_of(journals, pid, 0), news = {0};
    if (!before) map_put(&told, (u64)pid, before = xalloc(sizeof *before));
    for (size_t i = 0; i < now.findings.count; i++) {
        Record finding = now.findings.items[i];
        if (i < before->findings.count) finding.count -= before->findings.items[i].count;
        if (finding.count &&
            (finding.severity != SEVERITY_NOTE || finding.kind == FINDING_INCOMPLETE))
            VEC_PUSH(&news.findings, finding);
    }
    news.launches[OUTCOME_UNCHECKED] =
        now.launches[OUTCOME_UNCHECKED] - before->launches[OUTCOME_UNCHECKED];
    VEC_FREE(&before->findings);
    *before = now;
    return news;
}

static void choose(const Options *options, Report *report) {
    report_as_chosen(options, report);
    if (!report->findings.count && report->launches[OUTCOME_UNCHECKED])
        report_add_gap(report, "a launch could not be checked; the last report says why", NULL);
}

// The file appears whole: `head`, which is so many bytes, and then the findings.
static void send_answer(const Options *options, const Journals *journals, const char *path,
                        const void *head, size_t size, const Report *report) {
    const char *draft = xformat("%s/draft", journals->folder);
    FILE *out = fopen(draft, "wxe");
    if (!out) return;
    fwrite(head, 1, size, out);
    text_write(out, report, &(Style){.limit = options->style.limit, .no_summary = true});
    fclose(out);
    rename(draft, path);
}

static void answer_pytest(const Options *options, const Journals *journals, int pid) {
    Report news = news_of(journals, pid);
    choose(options, &news);
    const char *head = xformat("%s\n", verdict_name(report_verdict(&news)));
    send_answer(options, journals, xformat("%s/answer-%d", journals->folder, pid), head,
                strlen(head), &news);
}

// A test that passes is told nothing, since CTest may be matching its output.
static void answer_ctest(const Options *options, const Journals *journals, u64 run) {
    Report report = report_of(journals, 0, run);
    choose(options, &report);
    u8 status = (u8[]){0, EXIT_INCOMPLETE, (u8)options->error_status}[report_verdict(&report)];
    send_answer(options, journals, xformat(CTEST_ANSWER_PATH, journals->folder, run), &status, 1,
                status ? &report : &(Report){0});
}

// What follows the prefix, if the file is such a question; it is then removed.
static const char *take_question(DIR *folder, const char *name, const char *prefix) {
    return starts_with(name, prefix) && !unlinkat(dirfd(folder), name, 0) ? name + strlen(prefix)
                                                                          : NULL;
}

void tests_answer(const Options *options, const Journals *journals) {
    DIR *folder = opendir(journals->folder);
    if (!folder) return;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        const char *pid = take_question(folder, entry->d_name, QUESTION);
        const char *run = take_question(folder, entry->d_name, CTEST_QUESTION);
        if (pid) answer_pytest(options, journals, (int)strtol(pid, NULL, 10));
        if (run) answer_ctest(options, journals, strtoull(run, NULL, 16));
    }
    closedir(folder);
}
