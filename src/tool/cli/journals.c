#include "tool/cli/journals.h"

#include "base/limits.h"
#include "base/text.h"
#include "tool/cli/paths.h"
#include "tool/report/words.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *map_and_close(int file, size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

bool journals_begin(Journals *journals, Error *error) {
    *journals = (Journals){.folder = scratch_subfolder(true, error)};
    if (!journals->folder) return false;
    int file = open(xformat("%s/" NOTICEBOARD_FILE, journals->folder),
                    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 && !fchmod(file, 0666) && !(errno = file_reserve(file, 0, sizeof(Noticeboard))))
        journals->board = map_and_close(file, sizeof(Noticeboard));
    return journals->board ||
           error_set(error, "cannot keep findings in %s: %m; %s", temporary_folder(),
                     errno == EFBIG ? "raise ulimit -f"
                                    : "make room, or set TMPDIR to another folder");
}

// -1 unless the file is there, and its process has given it a header.
static int open_journal(const Journals *journals, const char *name, size_t *size) {
    char *path = xformat("%s/%s", journals->folder, name);
    int file = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    free(path);
    struct stat status;
    if (file < 0) return -1;
    if (fstat(file, &status) || status.st_nlink != 1 || status.st_size < (off_t)sizeof(Journal))
        return close(file), -1;
    *size = MIN((size_t)status.st_size, JOURNAL_BYTES);
    return file;
}

static int is_journal(const struct dirent *entry) {
    return starts_with(entry->d_name, JOURNAL_PREFIX);
}

void journals_refresh(Journals *journals) {
    struct dirent **entries = NULL;
    int count = scandir(journals->folder, &entries, is_journal, alphasort);
    for (int i = 0; i < count; i++) {
        u64 key = hash_text(entries[i]->d_name);
        size_t size = 0;
        int file = map_get(&journals->by_name, key)
                       ? -1
                       : open_journal(journals, entries[i]->d_name, &size);
        Journal *mapped = file < 0 ? NULL : map_and_close(file, sizeof(Journal));
        if (mapped) {
            map_put(&journals->by_name, key, mapped);
            VEC_PUSH(&journals->live, mapped);
        }
        free(entries[i]);
    }
    free(entries);
}

static Journal *copy_journal(const Journals *journals, const char *name) {
    size_t size = 0;
    int file = open_journal(journals, name, &size);
    if (file < 0) return NULL;
    Journal *copy = xalloc_aligned(size);
    bool whole = read(file, copy, size) == (ssize_t)size;
    close(file);
    u64 used = copy->used;
    copy->used = MIN(used, size - sizeof *copy);
    return whole ? copy : NULL;
}

JournalList journals_read(const Journals *journals) {
    JournalList copies = {0};
    struct dirent **entries = NULL;
    int count = scandir(journals->folder, &entries, is_journal, alphasort);
    // The program may have emptied the temporary folder.
    if (count < (int)journals->live.count ||
        access(xformat("%s/" NOTICEBOARD_FILE, journals->folder), F_OK))
        VEC_PUSH(&copies, NULL);
    for (int i = 0; i < count; i++) {
        VEC_PUSH(&copies, copy_journal(journals, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return copies;
}

const Journal *journals_running(const Journals *journals) {
    VEC_EACH (one, &journals->live)
        if ((*one)->running && journal_is_alive(*one)) return *one;
    return NULL;
}

bool journal_is_alive(const Journal *journal) {
    return !journal->departure && journal->pid > 0 && (!kill(journal->pid, 0) || errno == EPERM);
}

static u64 count_outcome(const Journals *journals, LaunchOutcome outcome) {
    u64 count = 0;
    VEC_EACH (one, &journals->live) count += (*one)->launches[outcome];
    return count;
}

u64 journals_launches(const Journals *journals) {
    u64 launches = 0;
    // One that passed on the GPU is among the checked ones too.
    for (LaunchOutcome outcome = 0; outcome < OUTCOME_ON_HOST; outcome++)
        if (outcome != OUTCOME_PASSED_ON_GPU) launches += count_outcome(journals, outcome);
    return launches;
}

u64 journals_calls(const Journals *journals) {
    return count_outcome(journals, OUTCOME_ON_HOST) + count_outcome(journals, OUTCOME_BY_ARGUMENTS);
}

bool journal_runs_part(const Journal *journal) { return journal->blocks < journal->grid_blocks; }

char *journal_kernel(const Journal *journal) {
    enum { LONGEST = 30 };
    char *symbol = strndup(journal->kernel, sizeof journal->kernel), *name = short_name(symbol);
    char *kernel = printable_part(name, strnlen(name, LONGEST));
    free(symbol), free(name);
    return kernel;
}

bool journals_await_verdict(const Journals *journals) {
    VEC_EACH (one, &journals->live)
        if ((*one)->awaits_verdict) return true;
    return false;
}
