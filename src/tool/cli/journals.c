#include "tool/cli/journals.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// NULL until its process has given it its size.
static Journal *map_journal(const char *folder, const char *name) {
    char *path = xformat("%s/%s", folder, name);
    int file = open(path, O_RDWR | O_CLOEXEC);
    free(path);
    if (file < 0) return NULL;
    struct stat status;
    void *memory = fstat(file, &status) || status.st_size != JOURNAL_BYTES
                       ? MAP_FAILED
                       : mmap(NULL, JOURNAL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory == MAP_FAILED) return NULL;
    madvise(memory, JOURNAL_BYTES, MADV_RANDOM); // reading ahead would fill the sparse file's cache
    return memory;
}

void journals_refresh(Journals *journals) {
    struct dirent **entries = NULL;
    int count = scandir(journals->folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        u64 key = hash_text(name);
        bool is_new = *name != '.' && !map_get(&journals->by_name, key);
        Journal *mapped = is_new ? map_journal(journals->folder, name) : NULL;
        if (mapped) {
            map_put(&journals->by_name, key, mapped);
            VEC_PUSH(&journals->all, mapped);
        }
        free(entries[i]);
    }
    free(entries);
}

const Journal *journals_running(const Journals *journals) {
    VEC_EACH (one, &journals->all)
        if ((*one)->running && journal_is_alive(*one)) return *one;
    return NULL;
}

bool journal_is_alive(const Journal *journal) { return journal->pid > 0 && !kill(journal->pid, 0); }
