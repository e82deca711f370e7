// The result that reaches the host is seldom the first that its line made, so each gets a record of
// its own, up to a limit for the line.
#include "check/numeric/result.h"

#include "base/map.h"
#include "base/vec.h"
#include "check/words.h"

#include <math.h>
#include <pthread.h>

enum {
    MOST_FOR_PLACE = 1 << 13,
    MOST_RECORDS = 1 << 19,
    MOST_WITH_VALUES = 256,
    RECENT_PLACES = 64
};

// After these faults a kernel may read zeros in place of its data, and what it then divides by them
// is no new fault.
enum {
    LEAVE_ZEROS = 1 << FINDING_OUT_OF_BOUNDS | 1 << FINDING_MISALIGNED |
                  1 << FINDING_USE_AFTER_FREE | 1 << FINDING_HOST_POINTER |
                  1 << FINDING_INVALID_LAUNCH | 1 << FINDING_API_ERROR | 1 << FINDING_DEADLOCK,
};

// The bad results of one kind from one place. These are never freed.
typedef struct PlaceTally {
    u32 count;
    Origin last[2]; // the records for all past the limit: for the other values, and for NaNs
    bool unwanted;
} PlaceTally;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(ResultRecord *) records;
static Map tallies;
static _Atomic u64 place_count;

static PlaceTally *tally_of(OriginKind kind, const Place *place) {
    static _Thread_local struct {
        u64 key;
        PlaceTally *tally;
    } recent[RECENT_PLACES];
    u64 key = hash_mix(kind, (uintptr_t)place);
    if (recent[key % RECENT_PLACES].key == key) return recent[key % RECENT_PLACES].tally;
    pthread_mutex_lock(&lock);
    PlaceTally *tally = map_get(&tallies, key);
    if (!tally) map_put(&tallies, key, tally = xalloc(sizeof *tally));
    pthread_mutex_unlock(&lock);
    recent[key % RECENT_PLACES].key = key;
    return recent[key % RECENT_PLACES].tally = tally;
}

static bool comes_from_zero(const BadResult *result) {
    bool zero = result->kind == ORIGIN_QUOTIENT;
    for (u32 i = 0; i < result->operand_count; i++) zero |= result->operands[i] == 0;
    return zero;
}

static Origin add_record(const BadResult *result, bool stands_for_many, bool is_early) {
    ResultRecord *record = xalloc(sizeof *record);
    *record = (ResultRecord){*result, *result->launch, .stands_for_many = stands_for_many};
    if (is_early) record->testimony = witness_hear(&result->witness, result->thread % 32);
    record->result.launch = &record->launch;
    bool half_overflow = result->type == PTX_F16 && isinf(result->value);
    return ORIGIN_COMPUTED | (Origin)result->kind << ORIGIN_KIND_SHIFT |
           (half_overflow ? ORIGIN_HALF_OVERFLOW : 0) | (Origin)VEC_PUSH(&records, record);
}

Origin result_record(const BadResult *result) {
    PlaceTally *tally = tally_of(result->kind, result->place);
    Origin *last = &tally->last[isnan(result->value) != 0];
    Origin origin = __atomic_load_n(last, __ATOMIC_ACQUIRE);
    if (origin) return origin;
    if (comes_from_zero(result) && finding_total(LEAVE_ZEROS)) {
        __atomic_store_n(&tally->unwanted, true, __ATOMIC_RELAXED);
        return 0;
    }
    pthread_mutex_lock(&lock);
    place_count += !tally->count;
    bool full = ++tally->count > MOST_FOR_PLACE || records.count >= MOST_RECORDS;
    origin = add_record(result, full, tally->count <= MOST_WITH_VALUES);
    if (full) __atomic_store_n(last, origin, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
    return origin;
}

Origin result_shared(OriginKind kind, const Place *place, bool is_nan) {
    return __atomic_load_n(&tally_of(kind, place)->last[is_nan], __ATOMIC_ACQUIRE);
}

const ResultRecord *result_of(Origin origin) {
    pthread_mutex_lock(&lock);
    const ResultRecord *record = records.items[origin % ORIGIN_HALF_OVERFLOW];
    pthread_mutex_unlock(&lock);
    return record;
}

u64 result_place_count(void) { return place_count; }

u64 result_key(Origin origin) {
    const BadResult *result = &result_of(origin)->result;
    if (result->cause) result = &result_of(result->cause)->result;
    return hash_place(hash_mix(FINDING_NAN, result->kind), result->place);
}

bool result_wanted(OriginKind kind, const Place *place) {
    return !__atomic_load_n(&tally_of(kind, place)->unwanted, __ATOMIC_RELAXED);
}

void result_stop_following(Origin origin) {
    const BadResult *result = &result_of(origin)->result;
    __atomic_store_n(&tally_of(result->kind, result->place)->unwanted, true, __ATOMIC_RELAXED);
}
