#include "finding/test_log.h"

#include "base/settings.h"
#include "base/vec.h"
#include "finding/journal.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(u64) logged; // the count of each entry of the journal, as the log has it
static double begun_at;
static _Atomic bool is_skipped;

// The child of a fork has a new journal.
static void forget(void) {
    pthread_mutex_init(&lock, NULL);
    logged.count = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, forget); }

static void write_counts(FILE *log, const Journal *from) {
    for (u64 at = 0, index = 0; at < from->used; index++) {
        const JournalEntry *entry = (const JournalEntry *)(from->entries + at);
        at += entry->size;
        if (index == logged.count) VEC_PUSH(&logged, 0);
        u64 count = journal_entry_count(entry);
        if (count != logged.items[index])
            fprintf(log, "count %" PRIx64 " %" PRIu64 "\n", entry->key, count);
        logged.items[index] = count;
    }
}

static bool write_ending(const Journal *from) {
    char *path = xformat(TEST_LOG_PATH, settings()->record_folder, from->test_log);
    FILE *log = fopen(path, "ae");
    free(path);
    if (!log) return false;
    write_counts(log, from);
    if (is_skipped && *from->test) fputs("skipped\n", log);
    u64 milliseconds = begun_at ? (u64)((seconds_now() - begun_at) * 1000) : 0;
    fprintf(log, "test %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n", milliseconds,
            from->launches[OUTCOME_CHECKED], from->launches[OUTCOME_UNCHECKED], from->test);
    return !fclose(log);
}

static void report_loss(void) {
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR, "the names of tests could not be kept: %m");
    finding_note(finding, "a finding may be given to a later test than its own");
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, (uintptr_t)report_loss), 1);
}

void test_log_switch(const char *name) {
    if (!settings()->record_folder) return;
    int program_errno = errno;
    char line[LONGEST_TEST_NAME];
    snprintf(line, sizeof line, "%s", name);
    for (char *end = line; (end = strchr(end, '\n'));) *end = ' ';
    pthread_mutex_lock(&lock);
    if (strcmp(line, journal()->test) != 0) {
        if (!write_ending(journal())) report_loss();
        journal_set_test(line);
        begun_at = seconds_now();
        is_skipped = false;
    }
    pthread_mutex_unlock(&lock);
    errno = program_errno;
}

void test_log_skip(void) { is_skipped = true; }
