// The writing side of the journal. It never uses the heap, so a fault handler may call it.
#include "finding/journal.h"

#include "base/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KEY_SLOTS = JOURNAL_MAX_FINDINGS * 2 };

// Written under the lock and read without it: `entry` is set last, and slots are never reused.
typedef struct KeySlot {
    u64 key;
    Entry *_Atomic entry;
} KeySlot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Journal *_Atomic current;
static KeySlot slots[KEY_SLOTS];
static u32 key_count;
static Entry unreported; // counts the findings of checks that are off

static void *map_file(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/journal-%010d-XXXXXX", folder, getpid());
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0) return MAP_FAILED;
    void *memory = ftruncate(file, JOURNAL_BYTES)
                       ? MAP_FAILED
                       : mmap(NULL, JOURNAL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory;
}

static Journal *create(void) {
    int program_errno = errno;
    const char *folder = settings()->record_folder;
    Journal *made = folder ? map_file(folder) : MAP_FAILED;
    if (folder && made == MAP_FAILED)
        dprintf(STDERR_FILENO, "warpgrind: the findings of process %d are lost: %s: %m\n", getpid(),
                folder);
    if (made == MAP_FAILED)
        made = mmap(NULL, JOURNAL_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (made == MAP_FAILED) abort();
    made->pid = getpid();
    snprintf(made->program, sizeof made->program, "%s", program_invocation_short_name);
    errno = program_errno;
    return made;
}

void journal_reset(void) {
    if (current) munmap(current, JOURNAL_BYTES);
    if (key_count) memset(slots, 0, sizeof slots);
    current = NULL;
    key_count = 0;
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void reset_after_fork(void) {
    pthread_atfork(NULL, NULL, journal_reset);
}

Journal *journal(void) {
    if (LIKELY(current)) return current;
    pthread_mutex_lock(&lock);
    if (!current) current = create();
    pthread_mutex_unlock(&lock);
    return current;
}

// The key's entry, or NULL with `slot` at the place where it would go.
static Entry *find(u64 key, KeySlot **slot) {
    for (u64 at = hash_mix(0, key);; at++) {
        *slot = &slots[at % KEY_SLOTS];
        Entry *entry = (*slot)->entry;
        if (!entry || (*slot)->key == key) return entry;
    }
}

bool finding_repeat(u64 key, u64 count) {
    KeySlot *slot = NULL;
    Entry *entry = find(key, &slot);
    if (!entry) return false;
    atomic_fetch_add_explicit(&entry->counts[(u32)sched_getcpu() % COUNTER_SHARDS].value, count,
                              memory_order_relaxed);
    return true;
}

u64 finding_total(u32 kinds) {
    const Journal *from = journal();
    u64 total = 0;
    for (u64 at = 0; at < from->used;) {
        const Entry *entry = (const Entry *)(from->entries + at);
        at += entry->size;
        if (!(kinds >> entry->kind & 1) || entry->severity == SEVERITY_NOTE) continue;
        for (u32 i = 0; i < COUNTER_SHARDS; i++) total += entry->counts[i].value;
    }
    return total;
}

void journal_append(u64 key, u64 count, FindingKind kind, Severity severity, const void *items,
                    u32 item_bytes) {
    Journal *to = journal();
    u32 size = (u32)align_up(offsetof(Entry, items) + item_bytes, _Alignof(Entry));
    pthread_mutex_lock(&lock);
    KeySlot *slot = NULL;
    Entry *entry = find(key, &slot);
    if (entry) {
        entry->counts[0].value += count;
    } else if (key_count == JOURNAL_MAX_FINDINGS || sizeof *to + to->used + size > JOURNAL_BYTES) {
        to->lost += items != NULL;
    } else {
        entry = items ? (Entry *)(to->entries + to->used) : &unreported;
        if (items) {
            entry->counts[0].value = count;
            entry->size = size;
            entry->kind = kind;
            entry->severity = severity;
            entry->item_bytes = item_bytes;
            memcpy(entry->items, items, item_bytes);
            to->used += size;
        }
        slot->key = key;
        slot->entry = entry;
        key_count++;
    }
    pthread_mutex_unlock(&lock);
}
