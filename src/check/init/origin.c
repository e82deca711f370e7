// An Origin numbers a record of the first read, with all that a report will need: by the time the
// value is used, the memory that it came from may be gone.
#include "check/init/origin.h"

#include "base/map.h"
#include "base/vec.h"
#include "check/init/history.h"
#include "check/init/pitch.h"
#include "check/words.h"
#include "code/module/module.h"

#include <pthread.h>

enum { RECENT_READS = 64 };

typedef struct OriginRecord {
    Origin origin;
    u64 key; // the same for unrolled copies of the read
    FirstRead read;
    LaunchInfo launch;
    Occasion allocated;
    History history;
    u64 base;
    Pitch pitch;
    Testimony testimony;
    bool reported;
} OriginRecord;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(OriginRecord *) sources;
static Map source_by_read;

static u64 hash_object(const FirstRead *read) {
    u64 hash = hash_mix(read->storage, (uintptr_t)read->variable);
    return read->allocation ? hash_occasion(hash, read->allocation->allocated) : hash;
}

static OriginRecord *source_new(const FirstRead *read) {
    OriginRecord *source = xalloc(sizeof *source);
    source->key = hash_place(hash_object(read), read->place);
    source->read = *read;
    source->read.allocation = NULL;
    source->read.launch = &source->launch;
    source->launch = *read->launch;
    source->testimony = witness_hear(&read->witness, read->thread % 32);
    if (read->allocation) {
        source->allocated = read->allocation->allocated;
        source->history = history_of(read->allocation);
        source->read.object_size = read->allocation->size;
        source->base = read->allocation->base;
        source->pitch = read->allocation->pitch;
    }
    VEC_PUSH(&sources, source);
    source->origin = (Origin)sources.count;
    return source;
}

Origin origin_of_read(const FirstRead *read) {
    static _Thread_local struct {
        u64 key;
        Origin origin;
    } recent[RECENT_READS];
    u64 key = hash_mix(hash_object(read), (uintptr_t)read->place);
    if (recent[key % RECENT_READS].key == key) return recent[key % RECENT_READS].origin;

    pthread_mutex_lock(&lock);
    OriginRecord *source = map_get(&source_by_read, key);
    if (!source) map_put(&source_by_read, key, source = source_new(read));
    pthread_mutex_unlock(&lock);
    recent[key % RECENT_READS].key = key;
    return recent[key % RECENT_READS].origin = source->origin;
}

u64 origin_count(void) {
    pthread_mutex_lock(&lock);
    u64 count = sources.count;
    pthread_mutex_unlock(&lock);
    return count;
}

const struct Kernel *launch_code(const LaunchInfo *launch) {
    return launch->unloads == module_unloads() ? launch->code : NULL;
}

// NULL for a value whose first read is unknown.
static OriginRecord *source_of(Origin origin) {
    static _Thread_local OriginRecord *last;
    origin &= ~ORIGIN_COMPUTED;
    if (last && last->origin == origin) return last;
    pthread_mutex_lock(&lock);
    last = origin && origin <= sources.count ? sources.items[origin - 1] : NULL;
    pthread_mutex_unlock(&lock);
    return last;
}

static Phrase reader_text(const FirstRead *read) {
    if (launch_is_operator(read->launch)) return phrase("%s", read->launch->kernel);
    return phrase("thread %s of block %s", words_index(read->thread, read->launch->block).text,
                  words_index(read->block, read->launch->grid).text);
}

// What the kernel did, for a finding whose location 0 is the read.
static Phrase deed_text(const FirstRead *read) {
    u64 index = read->offset / MAX(read->element_size, 1);
    switch (read->storage) {
    case STORAGE_REGISTER: return phrase("reads a variable that was never assigned");
    case STORAGE_LANE:
        return phrase("shuffles from lane %" PRIu64 ", which takes no part", read->offset);
    case STORAGE_TENSOR:
    case STORAGE_SUMS:
        return phrase("%s column %" PRIu64 " of lane %" PRIu64
                      " of tensor memory, which was never written",
                      read->storage == STORAGE_SUMS ? "adds a product to" : "reads", read->offset,
                      read->object_size);
    case STORAGE_RESPONSE: return phrase("asks for the index of a block that was not cancelled");
    case STORAGE_GLOBAL:
    case STORAGE_SHARED:
        if (read->variable && read->object_size == read->element_size)
            return phrase("reads %s, which was never written", words_array(read->variable).text);
        return phrase("reads %s[%" PRIu64 "], which was never written",
                      words_array(read->variable).text, index);
    default:
        return phrase(
            "reads a part of " MARK_NAME(0, "a local variable") " that was never written");
    }
}

static void explain(Finding *finding, const OriginRecord *source) {
    const FirstRead *read = &source->read;
    switch (read->storage) {
    case STORAGE_GLOBAL:
        finding_at_occasion(
            finding, "allocation", source->allocated,
            phrase("%s allocated here", words_count(read->object_size, "byte").text).text);
        finding_value(finding, VALUE_BASE, "", "", source->base);
        if (!pitch_explain_read(finding, source->pitch, &source->history, read))
            history_explain(finding, &source->history, read->object_size, read->offset,
                            read->element_size);
        break;
    case STORAGE_SHARED:
        finding_help(finding, "shared memory starts with whatever an earlier block left there. "
                              "Write every element that is read, padding included, and call "
                              "__syncthreads() before reading");
        break;
    case STORAGE_LANE:
        finding_note(finding, "the lanes that take part are 0x%08" PRIx64, read->object_size);
        finding_help(finding, "a shuffle from a lane that has exited or is not in the mask gives "
                              "an undefined value. Keep the whole warp in the shuffle and give the "
                              "spare lanes a neutral value, or ignore the result in that case");
        break;
    case STORAGE_TENSOR:
        finding_help(finding,
                     "tcgen05.alloc does not clear tensor memory. Check the address, and "
                     "the lanes and columns that the writer's shape covers: a product with "
                     "M = 64 fills only 16 of each warp's 32 lanes");
        break;
    case STORAGE_SUMS:
        finding_help(finding, "tcgen05.alloc does not clear tensor memory. Give the first "
                              "tcgen05.mma of each tile a false enable-input-d predicate, so that "
                              "it replaces the accumulator instead of adding to it");
        break;
    case STORAGE_RESPONSE:
        finding_help(finding, "use the result of query_cancel.get_first_ctaid only if "
                              "query_cancel.is_canceled gives true");
        break;
    default:
        finding_help(finding, "a local variable or array does not start at zero. Give it a value "
                              "where it is declared, as in int sum = 0 or int counts[8] = {}");
    }
}

static Finding *begin_report(OriginRecord *source, const char *consequence) {
    const FirstRead *read = &source->read;
    bool lane = read->storage == STORAGE_LANE;
    __atomic_store_n(&source->reported, true, __ATOMIC_RELAXED);
    Finding *finding = finding_new(lane ? FINDING_WARP_SYNC : FINDING_UNINITIALIZED, SEVERITY_ERROR,
                                   MARK_SYMBOL " %s, and %s", source->launch.kernel,
                                   deed_text(read).text, consequence);
    finding_at_device(finding, "read", read->place, "first read here, by %s",
                      reader_text(read).text);
    finding_testimony(finding, &source->testimony);
    finding_string(finding, "space", words_space(read->storage));
    finding_number(finding, "block", (i64)read->block);
    finding_number(finding, "thread", read->thread);
    finding_number(finding, "block_threads", (i64)volume(source->launch.block));
    if (read->storage == STORAGE_GLOBAL || read->storage == STORAGE_SHARED) {
        if (read->variable) finding_string(finding, FACT_VARIABLE, read->variable);
        finding_string(finding, "access", "read");
        finding_number(finding, "offset", (i64)read->offset);
        finding_number(finding, "object_size", (i64)read->object_size);
        finding_number(finding, "element_size", read->element_size);
    }
    return finding;
}

static const char *const use_texts[] = {
    [USE_BRANCH] = "a branch depends on it",
    [USE_ADDRESS] = "an address depends on it",
    [USE_PRINT] = "it is printed",
    [USE_SYNC] = "a barrier or lane mask depends on it",
    [USE_HOST_RESULT] = "a result computed from it is left for the host",
};

void origin_report_use(Origin origin, UndefinedUse use, const Place *place,
                       const LaunchInfo *launch, u64 count) {
    // All the uses inside one call from the kernel, to a sort say, are one finding.
    OriginRecord *source = source_of(origin);
    const Place *outermost = place;
    while (outermost && outermost->caller) outermost = outermost->caller;
    u64 key = hash_place(hash_mix(FINDING_UNINITIALIZED, source ? source->key : 0), outermost);
    if (finding_repeat(key, count)) return;

    Finding *finding = source ? begin_report(source, use_texts[use])
                              : finding_new(FINDING_UNINITIALIZED, SEVERITY_ERROR,
                                            MARK_SYMBOL " has a value that was never set, and %s",
                                            launch->kernel, use_texts[use]);
    finding_at_device(finding, "use", place, "%s here", use_texts[use]);
    if (source && source->launch.stack != launch->stack)
        finding_at_launch(finding, &source->launch);
    finding_at_launch(finding, launch);
    if (source) explain(finding, source);
    finding_send(finding, key, count);
}

void origin_report_host_use(Origin origin, Occasion occasion, const char *what, u64 count) {
    OriginRecord *source = source_of(origin);
    u64 key = hash_occasion(hash_mix(FINDING_UNINITIALIZED, source ? source->key : 0), occasion);
    if (finding_repeat(key, count)) return;

    Phrase consequence = phrase("a result computed from it reaches %s", what);
    Finding *finding = source ? begin_report(source, consequence.text)
                              : finding_new(FINDING_UNINITIALIZED, SEVERITY_ERROR,
                                            "a value was never set, and %s", consequence.text);
    finding_at_occasion(finding, "use", occasion, phrase("the result reaches %s here", what).text);
    if (source) {
        finding_at_launch(finding, &source->launch);
        explain(finding, source);
    }
    finding_send(finding, key, count);
}

void origin_report_unused(Origin origin) {
    OriginRecord *source = source_of(origin);
    if (!source || __atomic_load_n(&source->reported, __ATOMIC_RELAXED)) return;
    u64 key = hash_mix(FINDING_UNINITIALIZED, source->key);
    if (finding_repeat(key, 1)) return;
    Finding *finding = begin_report(source, "stores a result computed from it");
    finding_at_launch(finding, &source->launch);
    explain(finding, source);
    finding_send(finding, key, 1);
}

bool origin_is_operators(Origin origin) {
    const OriginRecord *source = source_of(origin);
    return source && launch_is_operator(&source->launch);
}

u32 origin_access_size(Origin origin) {
    const OriginRecord *source = source_of(origin);
    return source ? source->read.access_size : 0;
}

bool origin_add_first_read(Finding *finding, Origin origin) {
    OriginRecord *source = source_of(origin);
    if (!source) return false;
    finding_at_device(finding, "read", source->read.place,
                      MARK_SYMBOL " read the undefined value here, in %s, and passed it on",
                      source->launch.kernel, reader_text(&source->read).text);
    finding_at_launch(finding, &source->launch);
    explain(finding, source);
    return true;
}
