// Decides which launches are written, by what is new in the journal.
#include "device/saving/saving.h"

#include "base/text.h"
#include "check/numeric/result.h"
#include "device/saving/draft.h"
#include "finding/journal.h"
#include "finding/kind.h"
#include "finding/progress.h"
#include "memory/storage.h"

#include <pthread.h>

// Drafts are counted for errors and for warnings. The first of them may all be suppressed.
enum { MOST_DRAFTS = 16, MOST_KEPT = 16, MOST_BLAMED = 3 };
#define MOST_KEPT_BYTES (UINT64_C(1) << 30) // beside those of the latest launch

struct SavingLaunch {
    Draft draft;
    bool has_run;
    u64 origins;     // of unwritten values and bad results, before it ran
    bool is_suspect; // it added to those
    Map own;         // the keys of the findings that came while it ran
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(SavingLaunch *) kept; // the oldest first
static Map seen;                 // the keys of all errors and warnings
static u64 grave_seen;
static u32 drafts[SEVERITY_NOTE];

static u64 origins_so_far(void) { return origin_count() + result_place_count(); }

static bool is_grave(const Record *finding) {
    return finding->severity != SEVERITY_NOTE && finding->kind != FINDING_INCOMPLETE;
}

// The journal's findings if any error or warning is new; else none. Their keys go into `fresh`.
static Records read_news(Map *fresh) {
    if (journal()->grave == grave_seen) return (Records){0};
    grave_seen = journal()->grave;
    Records all = records_read(journal());
    VEC_EACH (finding, &all) {
        if (!is_grave(finding) || map_get(&seen, finding->key)) continue;
        map_put(&seen, finding->key, &seen);
        map_put(fresh, finding->key, &seen);
    }
    return all;
}

// `own` has the keys of the findings that the launch may account for.
static void write_launch(SavingLaunch *saving, const Records *all, const Map *own, bool is_late) {
    Reproducer *saved = &saving->draft.saved;
    Severity gravest = SEVERITY_NOTE;
    saved->findings.count = 0;
    VEC_EACH (finding, all) {
        if (!is_grave(finding)) continue;
        bool is_own = map_get(own, finding->key);
        if (is_own) gravest = MIN(gravest, finding->severity);
        VEC_PUSH(&saved->findings,
                 (SavedFinding){finding_kinds[finding->kind].name,
                                severity_names[finding->severity],
                                finding->key,
                                likeness_of(finding),
                                {(u64)record_number(finding, "block", -1) + 1,
                                 (u64)record_number(finding, "other_block", -1) + 1},
                                is_own,
                                is_late});
    }
    if (gravest == SEVERITY_NOTE) return;
    bool written = drafts[gravest] < MOST_DRAFTS && draft_write(&saving->draft);
    if (!written || ++drafts[gravest] == MOST_DRAFTS) draft_note_missing();
}

// Whether the finding is of a value that this kernel may have left behind.
static bool blames(const Record *finding, const char *kernel) {
    if (finding->kind != FINDING_NAN && finding->kind != FINDING_ARITHMETIC &&
        finding->kind != FINDING_UNINITIALIZED && finding->kind != FINDING_WARP_SYNC)
        return false;
    VEC_EACH (location, &finding->locations)
        VEC_EACH (value, &location->values)
            if (value->kind == VALUE_KERNEL) return same_text(value->name, kernel);
    return false;
}

// If the copy is not from this launch's memory, the value has gone through others on its way. Then
// any buffer may be the one that it left by.
static void describe_downloads(Draft *draft, const Transfer *copy) {
    Reproducer *saved = &draft->saved;
    u64 place = copy ? draft_place(draft, copy->occasion) : 0;
    saved->downloads.count = 0;
    VEC_EACH (buffer, &saved->buffers) {
        if (copy && copy->from.address - buffer->start < buffer->size) {
            saved->downloads.count = 0;
            VEC_PUSH(&saved->downloads,
                     (SavedDownload){copy->from.address, copy->width, copy->height, copy->depth,
                                     copy->height > 1 ? copy->from.row_pitch : 0,
                                     copy->depth > 1 ? copy->from.slice_pitch : 0, .place = place});
            return;
        }
        if (buffer->size && !buffer->is_freed && buffer->kind != MEMORY_CONSTANT)
            VEC_PUSH(&saved->downloads,
                     (SavedDownload){buffer->start, buffer->size, 1, 1, .place = place});
    }
}

// Returns whether the finding is of the host's own read of this launch's memory.
static bool describe_read(Draft *draft, const Record *finding) {
    if (finding->kind != FINDING_UNINITIALIZED || !same_text(finding->locations.items->role, "use"))
        return false;
    VEC_EACH (location, &finding->locations) {
        VEC_EACH (value, &location->values) {
            if (value->kind != VALUE_BASE) continue;
            u64 address = value->number + (u64)record_number(finding, "offset", 0);
            VEC_EACH (buffer, &draft->saved.buffers) {
                if (address - buffer->start >= buffer->size) continue;
                draft->saved.downloads.count = 0;
                VEC_PUSH(
                    &draft->saved.downloads,
                    (SavedDownload){address, 1, 1, 1, .is_read = true,
                                    .place = draft_place_of_read(draft, finding->locations.items)});
                return true;
            }
        }
    }
    return false;
}

static void write_blamed(const Records *all, const Map *fresh, const Transfer *copy) {
    u32 written = 0;
    for (size_t i = kept.count; i-- > 0 && written < MOST_BLAMED;) {
        SavingLaunch *saving = kept.items[i];
        Map own = {0};
        const Record *first = NULL;
        VEC_EACH (finding, all) {
            if (!map_get(fresh, finding->key) ||
                !blames(finding, saving->draft.saved.launch.kernel))
                continue;
            map_put(&own, finding->key, &seen);
            first = first ?: finding;
        }
        if (first) {
            if (!describe_read(&saving->draft, first)) describe_downloads(&saving->draft, copy);
            write_launch(saving, all, &own, true);
            written++;
        }
        map_free(&own);
    }
}

static void look_back(const Transfer *copy) {
    Map fresh = {0};
    Records all = read_news(&fresh);
    if (fresh.count) write_blamed(&all, &fresh, copy);
    records_free(&all);
    map_free(&fresh);
}

void saving_look_back(const Transfer *copy) {
    pthread_mutex_lock(&lock);
    look_back(copy);
    pthread_mutex_unlock(&lock);
}

static SavingLaunch *new_saving(const Work *work, const Kernel *kernel) {
    if (drafts[SEVERITY_ERROR] == MOST_DRAFTS) return NULL;
    SavingLaunch *saving = xalloc(sizeof *saving);
    draft_begin(&saving->draft, work, kernel);
    return saving;
}

static void free_saving(SavingLaunch *saving) {
    draft_free(&saving->draft);
    map_free(&saving->own);
    free(saving);
}

SavingLaunch *saving_begin(const Work *work, const Launch *launch) {
    SavingLaunch *saving = new_saving(work, launch->kernel);
    if (saving) saving->draft.launch = launch;
    return saving;
}

void saving_resume(SavingLaunch *saving, u64 draws) {
    saving_look_back(NULL);
    if (!saving->has_run) {
        saving->draft.saved.run.draws = draws;
        saving->draft.last_serial = storage_latest_serial();
        saving->origins = origins_so_far();
    }
    saving->has_run = true;
    draft_watch_memory(&saving->draft);
}

void saving_pause(SavingLaunch *saving, bool is_last) {
    draft_watch_memory(NULL);
    pthread_mutex_lock(&lock);
    Records all = read_news(&saving->own);
    if (is_last && saving->own.count) {
        // A finding may have been revised since it was first read.
        records_free(&all);
        all = records_read(journal());
        saving->draft.saved.run.stop_ms = progress_stop_requested(); // the shrinker finds the time
        write_launch(saving, &all, &saving->own, false);
        write_blamed(&all, &saving->own, NULL);
    }
    records_free(&all);
    pthread_mutex_unlock(&lock);
}

void saving_refused(const Work *work, const Kernel *kernel) {
    SavingLaunch *saving = new_saving(work, kernel);
    if (!saving) return;
    saving_pause(saving, true);
    free_saving(saving);
}

// Of each kernel the latest launch is kept, and those that made a new kind of bad value.
static void make_room_for(const SavingLaunch *newest) {
    size_t count = 0, first = kept.count;
    u64 bytes = 0;
    for (size_t i = kept.count; i-- > 0;) {
        SavingLaunch *old = kept.items[i];
        bool is_replaced =
            !old->is_suspect && old->draft.saved.launch.kernel == newest->draft.saved.launch.kernel;
        if (is_replaced || count + 1 == MOST_KEPT || bytes + old->draft.bytes > MOST_KEPT_BYTES) {
            free_saving(old);
            continue;
        }
        bytes += old->draft.bytes;
        count++;
        kept.items[--first] = old;
    }
    for (size_t i = 0; i < count; i++) kept.items[i] = kept.items[first + i];
    kept.count = count;
}

void saving_end(SavingLaunch *saving) {
    if (!saving->has_run) {
        free_saving(saving);
        return;
    }
    saving->is_suspect = origins_so_far() != saving->origins;
    pthread_mutex_lock(&lock);
    make_room_for(saving);
    VEC_PUSH(&kept, saving);
    pthread_mutex_unlock(&lock);
}
