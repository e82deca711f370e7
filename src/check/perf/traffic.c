#include "check/perf/traffic.h"

#include "base/map.h"
#include "check/access/copy.h"
#include "check/words.h"
#include "memory/zeroed.h"

#include <pthread.h>

enum { MOST_UPLOADS = 64, SMALL_COPY = 64 << 10, MANY_COPIES = 16 };

// All the copies of one call in the program.
typedef struct Route {
    Occasion occasion;
    bool upload, pageable;
    u64 copies, bytes;
    u64 repeats, repeated_bytes;
    u64 unread_bytes;
    // The first buffer with unread data.
    Occasion allocated;
    Range unread;
    u64 buffer_size;
    u32 element_size;
} Route;

typedef struct Upload {
    Route *route;
    Range range;
} Upload;

// One live allocation.
typedef struct Ledger {
    const Allocation *allocation;
    Range copied;        // the hull of earlier copies, in either direction
    u64 *unread;         // a bit for each uploaded byte that has not been read since
    VEC(Upload) uploads; // oldest first
} Ledger;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(Route *) routes;
static Map route_by_call, ledger_by_serial;

static Route *route_of(const Crossing *crossing) {
    u64 key = hash_occasion(crossing->upload, crossing->occasion);
    Route *route = map_get(&route_by_call, key);
    if (route) return route;
    route = xalloc(sizeof *route);
    *route = (Route){
        .occasion = crossing->occasion, .upload = crossing->upload, .pageable = crossing->pageable};
    map_put(&route_by_call, key, route);
    VEC_PUSH(&routes, route);
    return route;
}

// Charges the unread bytes of a range to the uploads that brought them.
static void write_off(Ledger *ledger, Range range) {
    for (size_t i = ledger->uploads.count; i-- > 0;) {
        const Upload *upload = &ledger->uploads.items[i];
        Range part = range_common(upload->range, range);
        if (range_is_empty(part)) continue;
        part.begin = bits_find(ledger->unread, part.begin, part.end, true);
        if (range_is_empty(part)) continue;
        Route *route = upload->route;
        if (!route->unread_bytes) {
            route->unread =
                (Range){part.begin, bits_find(ledger->unread, part.begin, part.end, false)};
            route->allocated = ledger->allocation->allocated;
            route->buffer_size = ledger->allocation->size;
            route->element_size = ledger->allocation->element_size;
        }
        route->unread_bytes += bits_clear(ledger->unread, part.begin, part.end);
    }
}

static void note_upload(Ledger *ledger, Route *route, const Extents *bytes) {
    if (!ledger->unread) ledger->unread = zeroed_require(bits_bytes(bytes->limit), DENSITY_SPARSE);
    EXTENTS_EACH (run, bytes) {
        write_off(ledger, run);
        bits_set(ledger->unread, run.begin, run.end);
    }
    Upload upload = {route, bytes->hull};
    size_t kept = 0;
    VEC_EACH (old, &ledger->uploads) {
        if (old->route == route && ledger->uploads.count >= MOST_UPLOADS)
            upload.range = range_hull(upload.range, old->range);
        else if (old->route != route || !range_covers(upload.range, old->range))
            ledger->uploads.items[kept++] = *old;
    }
    ledger->uploads.count = kept;
    VEC_PUSH(&ledger->uploads, upload);
}

void traffic_copy(const Crossing *crossing) {
    const Allocation *allocation = crossing->allocation;
    u64 size = 0;
    EXTENTS_EACH (run, crossing->bytes) size += run.end - run.begin;

    pthread_mutex_lock(&lock);
    Ledger *ledger = map_get(&ledger_by_serial, allocation->serial);
    if (!ledger) map_put(&ledger_by_serial, allocation->serial, ledger = xalloc(sizeof *ledger));
    ledger->allocation = allocation;
    Route *route = route_of(crossing);
    route->copies++;
    route->bytes += size;
    if (crossing->unchanged && range_covers(ledger->copied, crossing->bytes->hull)) {
        route->repeats++;
        route->repeated_bytes += size;
    }
    ledger->copied = range_hull(ledger->copied, crossing->bytes->hull);
    if (crossing->upload && allocation->kind == MEMORY_DEVICE)
        note_upload(ledger, route, crossing->bytes);
    pthread_mutex_unlock(&lock);
}

void traffic_read(const Allocation *allocation, const Extents *bytes) {
    pthread_mutex_lock(&lock);
    const Ledger *ledger = map_get(&ledger_by_serial, allocation->serial);
    if (ledger && ledger->unread)
        EXTENTS_EACH (run, bytes) bits_clear(ledger->unread, run.begin, run.end);
    pthread_mutex_unlock(&lock);
}

void traffic_close(const Allocation *allocation) {
    pthread_mutex_lock(&lock);
    Ledger *ledger = map_remove(&ledger_by_serial, allocation->serial);
    if (ledger) {
        write_off(ledger, (Range){0, allocation->size});
        zeroed_free(ledger->unread, bits_bytes(allocation->size), DENSITY_SPARSE);
        VEC_FREE(&ledger->uploads);
        free(ledger);
    }
    pthread_mutex_unlock(&lock);
}

typedef struct Link {
    double bytes_per_second, seconds_per_copy;
} Link;

static double seconds_of(Link link, u64 copies, u64 bytes) {
    return (double)copies * link.seconds_per_copy + (double)bytes / link.bytes_per_second;
}

static Phrase time_text(double seconds) {
    if (seconds >= 1) return phrase("%.1f s", seconds);
    return seconds >= 1e-3 ? phrase("%.1f ms", seconds * 1e3) : phrase("%.1f us", seconds * 1e6);
}

static Phrase copies_text(u64 count) {
    return phrase("%s %s", words_number(count).text, count == 1 ? "copy" : "copies");
}

static void send(Finding *finding, u64 key, u64 copies, u64 bytes, double seconds) {
    finding_number(finding, "copies", (i64)copies);
    finding_number(finding, "bytes", (i64)bytes);
    finding_number(finding, "cost", (i64)(seconds * 1e9));
    finding_send(finding, key, MAX(copies, 1));
}

static void advise(Finding *finding) {
    bool small = false, pageable = false;
    VEC_EACH (item, &routes) {
        const Route *route = *item;
        bool each_small = route->bytes / route->copies < SMALL_COPY;
        small |= each_small && route->copies >= MANY_COPIES;
        pageable |= !each_small && route->pageable;
    }
    if (small)
        finding_help(finding, "each copy has a fixed cost. Gather small copies into one, or keep "
                              "the data on the device between launches");
    if (pageable)
        finding_help(finding, "the estimate is for pinned memory, and pageable memory is slower. "
                              "Allocate large host buffers with cudaMallocHost");
}

static int by_falling_bytes(const void *left, const void *right) {
    const Route *a = *(Route *const *)left, *b = *(Route *const *)right;
    if (a->bytes != b->bytes) return a->bytes < b->bytes ? 1 : -1;
    return (a->occasion.stack > b->occasion.stack) - (a->occasion.stack < b->occasion.stack);
}

static void send_total(Link link) {
    enum { MOST_SHOWN = 8 };
    u64 copies = 0, bytes = 0;
    VEC_EACH (route, &routes) {
        copies += (*route)->copies;
        bytes += (*route)->bytes;
    }
    double seconds = seconds_of(link, copies, bytes);
    Finding *finding = finding_new(FINDING_TRANSFER, SEVERITY_NOTE,
                                   "%s between host and device, of %s in all, would take about %s",
                                   copies_text(copies).text, words_count(bytes, "byte").text,
                                   time_text(seconds).text);
    for (size_t i = 0; i < MIN(routes.count, (size_t)MOST_SHOWN); i++) {
        const Route *route = routes.items[i];
        finding_at_host(finding, "call", route->occasion.stack, "%s to the %s: %s, about %s",
                        copies_text(route->copies).text, route->upload ? "device" : "host",
                        words_count(route->bytes, "byte").text,
                        time_text(seconds_of(link, route->copies, route->bytes)).text);
    }
    finding_note(finding, "estimated at %.0f GB/s and %s a copy", link.bytes_per_second / 1e9,
                 time_text(link.seconds_per_copy).text);
    advise(finding);
    send(finding, hash_mix(FINDING_TRANSFER, 0), copies, bytes, seconds);
}

static void send_repeats(const Route *route, Link link) {
    double seconds = seconds_of(link, route->repeats, route->repeated_bytes);
    Finding *finding = finding_new(
        FINDING_TRANSFER, SEVERITY_NOTE, "%s copies data that the %s already has, in %s of %s",
        route->occasion.call, route->upload ? "device" : "host", words_number(route->repeats).text,
        words_count(route->copies, "call").text);
    finding_at_host(finding, "call", route->occasion.stack, "%s copied again, about %s",
                    words_count(route->repeated_bytes, "byte").text, time_text(seconds).text);
    finding_help(finding, "copy it once, and again only when it has changed");
    finding_string(finding, "cause", "unchanged-data");
    send(finding, hash_occasion(FINDING_TRANSFER, route->occasion), route->repeats,
         route->repeated_bytes, seconds);
}

static void send_unread(const Route *route, Link link) {
    u64 size = route->element_size;
    if (!size || route->unread_bytes % size || route->bytes % size) size = 1;
    Finding *finding = finding_new(
        FINDING_UNREAD_DATA, SEVERITY_NOTE, "%s of the %s that %s uploads %s never read",
        words_number(route->unread_bytes / size).text,
        words_count(route->bytes / size, size > 1 ? "value" : "byte").text, route->occasion.call,
        route->unread_bytes == size ? "is" : "are");
    finding_at_host(finding, "call", route->occasion.stack, "the first unread %s are %s to %s",
                    size > 1 ? "elements" : "bytes", words_number(route->unread.begin / size).text,
                    words_number((route->unread.end - 1) / size).text);
    finding_at_occasion(finding, "allocation", route->allocated, "into this buffer");
    finding_help(finding, "if a kernel should use them, its launch or its loop is too short. If "
                          "not, upload less: a buffer that is only written needs no upload");
    finding_number(finding, "object_size", (i64)route->buffer_size);
    finding_number(finding, "element_size", (i64)size);
    finding_number(finding, "offset", (i64)route->unread.begin);
    finding_number(finding, "offset_last", (i64)route->unread.end - 1);
    send(finding, hash_occasion(FINDING_UNREAD_DATA, route->occasion), route->copies,
         route->unread_bytes, seconds_of(link, 0, route->unread_bytes));
}

static void close_allocation(Allocation *allocation, void *context) {
    (void)context;
    traffic_close(allocation);
}

void copy_send_notes(double link_bytes_per_second, double seconds_per_copy) {
    Link link = {link_bytes_per_second, seconds_per_copy};
    if (!routes.count) return;
    memory_each(close_allocation, NULL);
    pthread_mutex_lock(&lock);
    qsort(routes.items, routes.count, sizeof(Route *), by_falling_bytes);
    send_total(link);
    VEC_EACH (route, &routes) {
        if ((*route)->repeats) send_repeats(*route, link);
        if ((*route)->unread_bytes) send_unread(*route, link);
        free(*route);
    }
    VEC_FREE(&routes);
    map_free(&route_by_call);
    pthread_mutex_unlock(&lock);
}
