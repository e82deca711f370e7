// A bad access is reported at once, so that a crash cannot lose it. The threads that repeat it are
// counted here, and when the launch ends its finding is revised with their true number and range.
#include "check/access/diagnosis.h"

#include "base/map.h"
#include "check/words.h"

#include <pthread.h>

enum { MOST_COUNTED_WARPS = 1 << 20, WHOLE_BLOCK = 63 };

typedef struct OpenFault {
    u64 key;
    Diagnosis diagnosis; // it points to the next two
    BadAccess access;
    Allocation allocation;
    Map lanes; // by block and warp; each block has an entry of its own too
    bool grew;
} OpenFault;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(OpenFault *) faults;
static _Atomic size_t fault_count;

static void count_threads(OpenFault *fault, const Diagnosis *found) {
    const BadAccess *access = found->access;
    FaultSpread *spread = &fault->diagnosis.spread;
    u64 first = access->block * volume(access->launch->block) + access->first_thread;
    u64 key = access->block << 6 | access->first_thread / 32;
    if ((spread->capped = fault->lanes.count >= MOST_COUNTED_WARPS)) return;
    u32 before = (u32)(uintptr_t)map_get(&fault->lanes, key);
    if (!(found->lanes & ~before)) return;
    map_put(&fault->lanes, key, memory_pointer(before | found->lanes));
    if (!before && !map_get(&fault->lanes, key | WHOLE_BLOCK)) {
        spread->blocks++;
        map_put(&fault->lanes, key | WHOLE_BLOCK, fault);
    }
    spread->threads += count_bits(found->lanes & ~before);
    spread->lowest = MIN(spread->lowest, first + lowest_bit(found->lanes));
    spread->highest = MAX(spread->highest, first + highest_bit(found->lanes));
}

static void note_place(Diagnosis *first, const Place *place) {
    for (u32 i = 0; i < MOST_OTHER_PLACES; i++) {
        if (!first->other_places[i]) first->other_places[i] = place;
        if (hash_place(0, first->other_places[i]) == hash_place(0, place)) return;
    }
}

static void add(OpenFault *fault, const Diagnosis *found) {
    Diagnosis *first = &fault->diagnosis;
    FaultSpread *spread = &first->spread;
    bool before = first->offset < 0;
    const Place *place = found->access->place;
    if (place != fault->access.place &&
        hash_place(0, place) != hash_place(0, fault->access.place)) {
        note_place(first, place);
        return;
    }
    if ((found->offset < 0) != before) {
        spread->both_sides = true;
        return;
    }
    count_threads(fault, found);
    if (found->address - (u64)found->offset != first->address - (u64)first->offset) return;
    FOR_EACH_BIT (lane, found->lanes) {
        i64 offset = found->offset + (i64)(found->access->addresses[lane] - found->address);
        if (before ? offset > spread->nearest : offset < spread->nearest) spread->nearest = offset;
        if (before ? offset < spread->farthest : offset > spread->farthest)
            spread->farthest = offset;
    }
}

static OpenFault *open_fault(u64 key, const Diagnosis *found) {
    OpenFault *fault = xalloc(sizeof *fault);
    *fault = (OpenFault){key, *found, .access = *found->access};
    Diagnosis *kept = &fault->diagnosis;
    kept->access = &fault->access;
    if (found->allocation) *(kept->allocation = &fault->allocation) = *found->allocation;
    kept->spread =
        (FaultSpread){.lowest = UINT64_MAX, .nearest = found->offset, .farthest = found->offset};
    kept->testimony = witness_hear(&found->access->witness, lowest_bit(found->lanes));
    fault_count = VEC_PUSH(&faults, fault) + 1;
    return fault;
}

void spread_report(u64 key, const Diagnosis *found) {
    u64 count = count_bits(found->lanes);
    pthread_mutex_lock(&lock);
    if (!finding_repeat(key, count)) {
        OpenFault *fault = open_fault(key, found);
        add(fault, found);
        finding_send(diagnosis_describe(&fault->diagnosis), key, count);
    } else {
        VEC_EACH (fault, &faults) {
            if ((*fault)->key != key || (*fault)->access.launch != found->access->launch) continue;
            add(*fault, found);
            (*fault)->grew = true;
        }
    }
    pthread_mutex_unlock(&lock);
}

void access_end_launch(const LaunchInfo *launch) {
    if (!fault_count) return;
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    VEC_EACH (each, &faults) {
        OpenFault *fault = *each;
        if (fault->access.launch != launch) {
            faults.items[kept++] = fault;
            continue;
        }
        if (fault->grew) finding_revise(diagnosis_describe(&fault->diagnosis), fault->key);
        testimony_free(&fault->diagnosis.testimony);
        map_free(&fault->lanes);
        free(fault);
    }
    fault_count = faults.count = kept;
    pthread_mutex_unlock(&lock);
}
