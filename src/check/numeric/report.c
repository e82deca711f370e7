#include "check/numeric/report.h"

#include "base/map.h"
#include "check/numeric/explain.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { MOST_LEFT_FOR_HOST = 1 << 16 };

typedef struct LeftForHost {
    Origin origin;
    const Allocation *allocation;
    u64 serial, offset;
    const Place *store;
} LeftForHost;

typedef struct Absorbed {
    Origin origin;
    const Place *place;
    u64 count;
} Absorbed;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map left_for_host; // by address
static bool any_left_for_host;
static Map absorbed; // by result_key

static void add_operation(Finding *finding, const ResultRecord *record, const char *role,
                          const char *sequel) {
    const BadResult *result = &record->result;
    Explanation explanation = explain_result(result);
    finding_at_device(finding, role, result->place, "%s%s computes %s%s%s here%s",
                      record->stands_for_many ? "among many, " : "",
                      words_thread(result->launch, result->block, result->thread).text,
                      explanation.expression.text, *explanation.value.text ? " = " : "",
                      explanation.value.text, sequel);
    finding_testimony(finding, &record->testimony);
}

static const char *noun_of(const BadResult *result) {
    if (result->kind != ORIGIN_NOT_FINITE) return "the result";
    return isnan(result->value) ? "the NaN" : "the infinity";
}

// `fate` is said of the result: "reaches the host".
static Finding *begin_report(Origin origin, Severity severity, const char *fate) {
    const ResultRecord *record = result_of(origin);
    const BadResult *result = &record->result;
    const ResultRecord *first = result->cause ? result_of(result->cause) : record;
    Explanation own = explain_result(result), root = explain_result(&first->result);
    Finding *finding = finding_new(
        result->kind == ORIGIN_NOT_FINITE ? FINDING_NAN : FINDING_ARITHMETIC, severity,
        MARK_SYMBOL " %s, and %s %s", first->launch.kernel, root.deed.text,
        result->cause ? "a NaN that is made from that infinity" : noun_of(result), fate);
    add_operation(finding, first, "operation", "");
    if (result->cause) add_operation(finding, record, "operation", ", from that infinity");
    finding_help(finding, "%s", root.help);
    finding_string(finding, "operation", own.expression.text);
    if (*own.value.text) finding_string(finding, "result", own.value.text);
    finding_number(finding, "block", (i64)first->result.block);
    finding_number(finding, "thread", first->result.thread);
    finding_number(finding, "block_threads", (i64)volume(first->launch.block));
    return finding;
}

// `user` is the launch that used it, or NULL.
static void send_report(Finding *finding, Origin origin, const LaunchInfo *user, u64 count) {
    const ResultRecord *record = result_of(origin);
    const LaunchInfo *first =
        record->result.cause ? &result_of(record->result.cause)->launch : &record->launch;
    finding_at_launch(finding, first);
    if (record->launch.stack != first->stack) finding_at_launch(finding, &record->launch);
    if (user && user->stack != first->stack && user->stack != record->launch.stack)
        finding_at_launch(finding, user);
    finding_send(finding, result_key(origin), count);
    // Following a shift slows a program that may well be right, and would show nothing more.
    if (origin_kind(origin) == ORIGIN_SHIFT) result_stop_following(origin);
}

static Severity severity_of(Origin origin) {
    return origin_kind(origin) == ORIGIN_QUOTIENT     ? SEVERITY_ERROR
           : origin_kind(origin) == ORIGIN_NOT_FINITE ? SEVERITY_WARNING
                                                      : SEVERITY_NOTE;
}

void numeric_report_use(Origin origin, UndefinedUse use, const Place *place,
                        const LaunchInfo *launch, u64 count) {
    static const char *const fates[] = {[USE_BRANCH] = "decides a branch",
                                        [USE_ADDRESS] = "decides an address",
                                        [USE_PRINT] = "is printed",
                                        [USE_SYNC] = "decides a barrier or a lane mask",
                                        [USE_HOST_RESULT] = "is left for the host",
                                        [USE_STORE] = "is stored"};
    if (origin_kind(origin) == ORIGIN_NOT_FINITE && use != USE_PRINT) return;
    if (finding_repeat(result_key(origin), count)) return;
    Finding *finding = begin_report(origin, severity_of(origin), fates[use]);
    finding_at_device(finding, "use", place, "it %s here", fates[use]);
    send_report(finding, origin, launch, count);
}

// Marks can outlive their value: a word has one origin, which its unwritten half then shares.
static bool holds_not_finite(const Allocation *allocation, u64 offset) {
    u16 top;
    memcpy(&top, allocation->data + offset, sizeof top);
    return !memory_holds_bytes() || marks_borne_out(UINT16_MAX, top);
}

static void report_bytes(Origin origin, const Allocation *allocation, u64 offset, Occasion occasion,
                         const char *receiver) {
    if (finding_repeat(result_key(origin), 1)) return;
    Finding *finding =
        begin_report(origin, severity_of(origin), phrase("reaches %s", receiver).text);
    finding_at_occasion(finding, "use", occasion, phrase("it reaches %s here", receiver).text);
    finding_number(finding, "offset", (i64)offset);
    finding_number(finding, "object_size", (i64)allocation->size);
    send_report(finding, origin, NULL, 1);
}

void numeric_report_host_use(Origin origin, Occasion occasion, const char *receiver) {
    if (finding_repeat(result_key(origin), 1)) return;
    Finding *finding =
        begin_report(origin, severity_of(origin), phrase("reaches %s", receiver).text);
    finding_at_occasion(finding, "use", occasion, phrase("it reaches %s here", receiver).text);
    send_report(finding, origin, NULL, 1);
}

// Neighbouring results mostly have one origin, and are counted and cleared together.
static void check_run(Allocation *allocation, Range run, Occasion occasion, const char *receiver) {
    Range judged = {0, 0};
    Origin last = 0;
    u64 repeats = 0;
    for (u64 at = run.begin, size; (at = defined_find_computed(allocation, at, run.end)) < run.end;
         at += size) {
        u8 undefined;
        Origin origin = 0;
        defined_read(allocation, at, 1, &undefined, &origin);
        bool not_finite = origin_kind(origin) == ORIGIN_NOT_FINITE;
        u64 unit = not_finite ? 2 : 4, start = at - at % unit;
        size = MIN(start + unit, run.end) - at;
        if (origin_kind(origin) == ORIGIN_UNWRITTEN) continue;
        // The bytes of this word that come before are defined.
        if (judged.end < at - at % 4 || !judged.end) {
            defined_set(allocation, judged.begin, judged.end - judged.begin);
            judged.begin = at;
        }
        judged.end = at + size;
        if (not_finite && undefined != MARK_OF_ANSWER && !holds_not_finite(allocation, start))
            continue;
        if (origin == last) {
            repeats++;
            continue;
        }
        if (repeats) finding_repeat(result_key(last), repeats);
        repeats = 0;
        report_bytes(last = origin, allocation, start, occasion, receiver);
    }
    if (repeats) finding_repeat(result_key(last), repeats);
    defined_set(allocation, judged.begin, judged.end - judged.begin);
}

void numeric_check_bytes(Allocation *allocation, const Extents *bytes, Occasion occasion,
                         const char *receiver) {
    if (!allocation->defined_detail) return;
    if (result_place_count())
        EXTENTS_EACH (run, bytes) check_run(allocation, run, occasion, receiver);
    defined_refresh(allocation);
}

void numeric_left_for_host(Origin origin, const Allocation *allocation, u64 offset,
                           const Place *store) {
    pthread_mutex_lock(&lock);
    LeftForHost *left = map_get(&left_for_host, allocation->base + offset);
    if (!left && left_for_host.count < MOST_LEFT_FOR_HOST)
        map_put(&left_for_host, allocation->base + offset, left = xalloc(sizeof *left));
    if (left) *left = (LeftForHost){origin, allocation, allocation->serial, offset, store};
    __atomic_store_n(&any_left_for_host, true, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
}

static int by_address(const void *a, const void *b) {
    u64 first = ((const MapEntry *)a)->key, second = ((const MapEntry *)b)->key;
    return (first > second) - (first < second);
}

static void report_left(const LeftForHost *left) {
    const Allocation *allocation = left->allocation;
    if (!allocation->live || allocation->serial != left->serial ||
        !holds_not_finite(allocation, left->offset) || finding_repeat(result_key(left->origin), 1))
        return;
    Finding *finding = begin_report(left->origin, SEVERITY_WARNING, "is left for the host");
    finding_at_device(finding, "write", left->store, "it is stored here, in a %s",
                      words_memory_kind(allocation->kind));
    send_report(finding, left->origin, NULL, 1);
}

void numeric_host_waited(void) {
    if (!__atomic_exchange_n(&any_left_for_host, false, __ATOMIC_RELAXED)) return;
    pthread_mutex_lock(&lock);
    qsort(left_for_host.entries, left_for_host.capacity, sizeof(MapEntry), by_address);
    for (size_t i = 0; i < left_for_host.capacity; i++) {
        if (left_for_host.entries[i].value) report_left(left_for_host.entries[i].value);
        free(left_for_host.entries[i].value);
    }
    map_free(&left_for_host);
    pthread_mutex_unlock(&lock);
}

void numeric_absorbed(Origin origin, const Place *place, u64 count) {
    u64 key = result_key(origin);
    pthread_mutex_lock(&lock);
    Absorbed *entry = map_get(&absorbed, key);
    if (!entry) {
        map_put(&absorbed, key, entry = xalloc(sizeof *entry));
        *entry = (Absorbed){origin, place, 0};
    }
    entry->count += count;
    pthread_mutex_unlock(&lock);
}

void numeric_send_notes(void) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < absorbed.capacity; i++) {
        const Absorbed *entry = absorbed.entries[i].value;
        if (!entry || finding_repeat(result_key(entry->origin), 0)) continue;
        Finding *finding = begin_report(entry->origin, SEVERITY_NOTE, "goes into a finite result");
        finding_at_device(finding, "use", entry->place, "it vanishes here");
        send_report(finding, entry->origin, NULL, entry->count);
    }
    pthread_mutex_unlock(&lock);
}
