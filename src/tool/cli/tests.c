#include "tool/cli/tests.h"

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

static Report report_of(const Journals *journals, int pid) {
    Report report = {0};
    JournalList all = journals_read(journals);
    source_find_kept_in(journals->folder);
    VEC_EACH (one, &all)
        if (*one && (*one)->pid == pid)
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
    Report *before = map_get(&told, (u64)pid), now = report_of(journals, pid), news = {0};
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

static void answer(const Options *options, const Journals *journals, int pid) {
    Report news = news_of(journals, pid);
    report_as_chosen(options, &news);
    if (!news.findings.count && news.launches[OUTCOME_UNCHECKED])
        report_add_gap(&news, "a launch could not be checked; the last report says why", NULL);

    const char *draft = xformat("%s/draft", journals->folder);
    FILE *out = fopen(draft, "wxe");
    if (!out) return;
    fprintf(out, "%s\n", verdict_name(report_verdict(&news)));
    text_write(out, &news, &(Style){.limit = options->style.limit, .no_summary = true});
    fclose(out);
    rename(draft, xformat("%s/answer-%d", journals->folder, pid));
}

void tests_answer(const Options *options, const Journals *journals) {
    DIR *folder = tests_are_running(journals) ? opendir(journals->folder) : NULL;
    if (!folder) return;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));)
        if (starts_with(entry->d_name, QUESTION) && !unlinkat(dirfd(folder), entry->d_name, 0))
            answer(options, journals, (int)strtol(entry->d_name + strlen(QUESTION), NULL, 10));
    closedir(folder);
}
