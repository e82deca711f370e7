// The writing side of the journal. It never uses the heap, so a fault handler may call it.
#include "finding/journal.h"

#include "base/limits.h"
#include "base/settings.h"
#include "finding/noticeboard.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_SLOTS = JOURNAL_MAX_FINDINGS * 2 };

// Written under the lock and read without it: `entry` is set last, and slots are never reused.
typedef struct KeySlot {
    u64 key;
    JournalEntry *_Atomic entry;
} KeySlot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Journal *_Atomic current;
static KeySlot slots[KEY_SLOTS];
static u32 key_count;
static JournalEntry
    unreported; // counts the findings of checks that are off, and those that were lost

static char path[PATH_MAX]; // empty if the journal is only in memory
static u64 mapped_bytes;
static int kept_file = -1;
static char test[LONGEST_TEST_NAME];
static u64 ctest_run;

// The file is not kept open, since the program may close descriptors that it does not know.
static int map_file(const char *folder, Journal **made) {
    snprintf(path, sizeof path, "%s/" JOURNAL_PREFIX "%010d-XXXXXX", folder, getpid());
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0) return errno;
    fchmod(file, 0666); // the folder is private; the process may become another user
    int error = file_reserve(file, 0, sizeof(Journal));
    if (!error) *made = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (!error && *made == MAP_FAILED) error = errno;
    if (error) unlink(path);
    close(file);
    return error;
}

static Journal *create(void) {
    int program_errno = errno;
    const char *folder = settings()->record_folder;
    Journal *made = MAP_FAILED;
    u64 share_of_limit = resource_limit(RLIMIT_AS) / 64;
    mapped_bytes = MIN(share_of_limit, (u64)JOURNAL_BYTES);
    int error = folder ? map_file(folder, &made) : 0;
    if (error) notice_post(NOTICE_NO_JOURNAL, program_invocation_short_name, error);
    // The launcher has gone, so nobody reads the notice.
    if (error == ENOENT)
        dprintf(STDERR_FILENO, "warpgrind: %s runs after the check has ended, unchecked\n",
                program_invocation_short_name);
    if (made == MAP_FAILED) {
        *path = '\0';
        made = mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    if (made == MAP_FAILED) out_of_memory();
    made->pid = getpid();
    snprintf(made->program, sizeof made->program, "%s", program_invocation_short_name);
    made->test_log = hash_bytes(path, strlen(path));
    made->ctest_run = ctest_run;
    memcpy(made->test, test, sizeof test);
    errno = program_errno;
    return made;
}

static bool make_room(Journal *to, u32 size) {
    u64 end = sizeof *to + to->used;
    if (key_count == JOURNAL_MAX_FINDINGS || end + size > mapped_bytes) return false;
    if (!*path) return true;
    int program_errno = errno, file = kept_file >= 0 ? kept_file : open(path, O_RDWR | O_CLOEXEC);
    int error = file < 0 ? errno : file_reserve(file, end, end + size);
    if (file != kept_file) close(file);
    if (error) to->lost_error = error;
    errno = program_errno;
    return !error;
}

void journal_keep_open(void) {
    journal();
    kept_file = open(path, O_RDWR | O_CLOEXEC);
}

const Journal *journal_if_any(void) {
    const Journal *own = current;
    return own && own->pid == getpid() ? own : NULL;
}

void journal_set_test(const char *name) {
    snprintf(test, sizeof test, "%s", name);
    if (current) memcpy(current->test, test, sizeof test);
}

void journal_set_ctest_run(u64 number) {
    ctest_run = number;
    if (current) current->ctest_run = number;
}

void journal_depart(Departure departure) {
    Journal *to = current;
    if (to && to->pid == getpid() && to->departure != DEPARTURE_EXIT) to->departure = departure;
}

void journal_reset(void) {
    if (current) munmap(current, mapped_bytes);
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
static JournalEntry *find(u64 key, KeySlot **slot) {
    for (u64 at = hash_mix(0, key);; at++) {
        *slot = &slots[at % KEY_SLOTS];
        JournalEntry *entry = (*slot)->entry;
        if (!entry || (*slot)->key == key) return entry;
    }
}

static _Atomic u64 *own_counter(JournalEntry *entry) {
    return &entry->counts[(u32)sched_getcpu() % COUNTER_SHARDS].value;
}

_Atomic u64 *finding_counter(u64 key) {
    KeySlot *slot = NULL;
    JournalEntry *entry = find(key, &slot);
    return own_counter(entry ? entry : &unreported);
}

bool finding_repeat(u64 key, u64 count) {
    KeySlot *slot = NULL;
    JournalEntry *entry = find(key, &slot);
    if (!entry) return false;
    atomic_fetch_add_explicit(own_counter(entry), count, memory_order_relaxed);
    return true;
}

u64 finding_total(u64 kinds) {
    const Journal *from = journal();
    u64 total = 0;
    for (u64 at = 0; at < from->used;) {
        const JournalEntry *entry = (const JournalEntry *)(from->entries + at);
        at += entry->size;
        if (!(kinds >> entry->kind & 1) || entry->severity == SEVERITY_NOTE) continue;
        total += journal_entry_count(entry);
    }
    return total;
}

static u32 entry_size(u32 item_bytes) {
    return (u32)align_up(offsetof(JournalEntry, items) + item_bytes, _Alignof(JournalEntry));
}

// With the lock held. NULL if there is no room.
static JournalEntry *add_entry(Journal *to, const JournalEntry *head, const void *items) {
    u32 size = entry_size(head->item_bytes);
    if (!make_room(to, size)) return NULL;
    JournalEntry *entry = memcpy(to->entries + to->used, head, offsetof(JournalEntry, items));
    entry->size = size;
    memcpy(entry->items, items, head->item_bytes);
    to->used += size;
    return entry;
}

void journal_append(u64 key, u64 count, FindingKind kind, Severity severity, const void *items,
                    u32 item_bytes) {
    Journal *to = journal();
    pthread_mutex_lock(&lock);
    KeySlot *slot = NULL;
    JournalEntry *entry = find(key, &slot);
    if (entry) {
        entry->counts[0].value += count;
    } else {
        JournalEntry head = {
            {{count}}, key, .kind = kind, .severity = severity, .item_bytes = item_bytes};
        entry = items ? add_entry(to, &head, items) : NULL;
        to->lost += items && !entry;
        to->grave += entry && severity != SEVERITY_NOTE && kind != FINDING_INCOMPLETE;
        if (key_count < JOURNAL_MAX_FINDINGS) {
            slot->key = key;
            slot->entry = entry ? entry : &unreported;
            key_count++;
        }
    }
    pthread_mutex_unlock(&lock);
}

void journal_revise(u64 key, const void *items, u32 item_bytes) {
    Journal *to = journal();
    pthread_mutex_lock(&lock);
    KeySlot *slot = NULL;
    const JournalEntry *old = find(key, &slot);
    if (old && old != &unreported)
        add_entry(to,
                  &(JournalEntry){.kind = old->kind,
                                  .severity = old->severity,
                                  .item_bytes = item_bytes,
                                  .revises = (u32)((const u8 *)old - to->entries) + 1},
                  items);
    pthread_mutex_unlock(&lock);
}
