// Every page that unfinished work uses is protected, so the host faults there, and the fault is
// judged to the byte. An innocent access then borrows the page for one instruction, and a system
// call for as long as it lasts. Where a page must stay open, a copy of it shows the host's stores.
//
// Kernels and copies reach pinned and managed memory through a second mapping. Registered memory
// has none, nor has any memory under a real driver. So a fault there while any operation runs is
// taken for that operation's own.
#include "check/streams/watch.h"

#include "check/init/host_read.h"
#include "check/streams/report.h"
#include "check/streams/uses.h"

#include <string.h>
#include <sys/mman.h>

enum { MOST_SNAPSHOTS = 64, MOST_FLAGS = 128 };

// The allocation's part of a page that is open although work uses it.
typedef struct Snapshot {
    u64 page;
    u8 *bytes;
} Snapshot;

typedef struct Watched {
    Allocation *allocation;
    Uses uses;
    Guards guards;
    VEC(Snapshot) snapshots;
    Range unwritten; // offsets where a read by the host would miss a result; it outlasts the uses
    bool lifted;     // all open, for an operation that is running
    bool busy;       // it is in that list
} Watched;

typedef struct Loan {
    const void *borrower;
    Range pages;
} Loan;

// What is found under the lock, and acted on after it.
typedef struct Sighting {
    Allocation *allocation; // NULL unless there is a race
    u64 offset;
    PendingUse use; // without its bytes
    bool is_told;
    Clock told;
} Sighting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool holds_lock; // a signal handler of the program's may interrupt its holder
static Map by_serial;
static VEC(Watched *) busy; // those with uses
static VEC(Loan) loans;
static _Atomic u64 running, signalling;
static _Atomic bool has_threads;

static void take_lock(void) {
    holds_lock = true;
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
    holds_lock = false;
}

void watch_operation_begins(void) { running++; }

void watch_operation_signals(void) { signalling++; }

void watch_operation_ends(bool signalled) {
    signalling -= signalled;
    running--;
}

void watch_expect_threads(void) { has_threads = true; }

static Range all_pages(const Watched *watched) {
    return pages_of(watched->allocation->base, watched->allocation->size);
}

// The offsets that lie in a range of addresses.
static Range offsets_in(const Watched *watched, u64 begin, u64 end) {
    u64 base = watched->allocation->base;
    return (Range){MAX(begin, base) - base, MIN(MAX(end, base) - base, watched->allocation->size)};
}

static Range offsets_in_page(const Watched *watched, u64 page) {
    return offsets_in(watched, page * PAGE_BYTES, (page + 1) * PAGE_BYTES);
}

static Range unwritten_pages(const Watched *watched) {
    Range bytes = watched->unwritten;
    if (range_is_empty(bytes)) return (Range){0, 0};
    return pages_of(watched->allocation->base + bytes.begin, bytes.end - bytes.begin);
}

static void overwrite(u8 *shields, Range pages, Range part, Shield shield) {
    part = range_common(pages, part);
    if (!range_is_empty(part))
        memset(shields + (part.begin - pages.begin), shield, part.end - part.begin);
}

// Gives the pages the shields that they should have now.
static void refresh(Watched *watched, Range pages) {
    pages = range_common(pages, watched->guards.pages);
    if (range_is_empty(pages)) return;
    u8 *wanted = xalloc(pages.end - pages.begin);
    if (pages.end - pages.begin == 1)
        *wanted = uses_shield(&watched->uses, offsets_in_page(watched, pages.begin));
    else
        uses_estimate_shields(&watched->uses, pages, wanted);
    overwrite(wanted, pages, unwritten_pages(watched), SHIELD_ALL);
    VEC_EACH (loan, &loans) overwrite(wanted, pages, loan->pages, SHIELD_NONE);
    VEC_EACH (snapshot, &watched->snapshots)
        overwrite(wanted, pages, (Range){snapshot->page, snapshot->page + 1}, SHIELD_NONE);
    if (watched->lifted) overwrite(wanted, pages, pages, SHIELD_NONE);
    guards_set(&watched->guards, pages, wanted);
    free(wanted);
}

// Returns the hull of the pages.
static Range drop_snapshots(Watched *watched) {
    Range pages = {0, 0};
    VEC_EACH (snapshot, &watched->snapshots) {
        pages = range_hull(pages, (Range){snapshot->page, snapshot->page + 1});
        free(snapshot->bytes);
    }
    watched->snapshots.count = 0;
    return pages;
}

// The program may have unmapped what it registered, and a real GPU changes pages at any time.
static bool is_readable(const Watched *watched, u64 page) {
    if (!memory_holds_bytes()) return false;
    return watched->allocation->kind != MEMORY_REGISTERED || memory_is_host(page * PAGE_BYTES);
}

// The page is open, or reached through the second mapping.
static void take_snapshot(Watched *watched, u64 page) {
    VEC_EACH (snapshot, &watched->snapshots)
        if (snapshot->page == page) return;
    if (!is_readable(watched, page)) return;
    Range bytes = offsets_in_page(watched, page);
    u64 size = bytes.end - bytes.begin;
    u8 *copy = memcpy(xrealloc(NULL, size), watched->allocation->data + bytes.begin, size);
    VEC_PUSH(&watched->snapshots, (Snapshot){page, copy});
}

// Those that cannot be protected, as far as the latest uses begin or end in them.
static void snapshot_unguardable(Watched *watched) {
    enum { LATEST_USES = 8 };
    size_t count = watched->uses.list.count;
    for (size_t i = count - MIN(count, LATEST_USES); i < count; i++) {
        Range bytes = watched->uses.list.items[i].bytes.hull;
        Range pages = pages_of(watched->allocation->base + bytes.begin, bytes.end - bytes.begin);
        const u64 ends[] = {pages.begin, pages.end - 1};
        for (const u64 *page = ends; page < ends + COUNT_OF(ends); page++)
            if (!range_covers(watched->guards.pages, (Range){*page, *page + 1}))
                take_snapshot(watched, *page);
    }
}

static bool stores_at(OperationSite *const *sites, size_t count, u64 offset) {
    for (size_t i = 0; i < count; i++) {
        Range run = extents_next(&sites[i]->bytes, offset);
        if (touch_stores(sites[i]->touch) && run.begin == offset && !range_is_empty(run))
            return true;
    }
    return false;
}

static bool sight_race(Sighting *seen, const Watched *watched, Range bytes, Touch touch) {
    const PendingUse *use =
        signalling ? NULL : uses_conflict(&watched->uses, bytes, touch, &seen->offset);
    if (!use) return false;
    seen->allocation = watched->allocation;
    seen->use = *use;
    return true;
}

// Looks for bytes in use that have changed, other than by these sites.
static void compare_snapshots(const Watched *watched, OperationSite *const *sites, size_t count,
                              Sighting *seen) {
    VEC_EACH (snapshot, &watched->snapshots) {
        Range bytes = offsets_in_page(watched, snapshot->page);
        const u8 *now = watched->allocation->data + bytes.begin;
        if (!is_readable(watched, snapshot->page) ||
            !memcmp(now, snapshot->bytes, bytes.end - bytes.begin))
            continue;
        for (u64 at = bytes.begin; at < bytes.end; at++)
            if (now[at - bytes.begin] != snapshot->bytes[at - bytes.begin] &&
                !stores_at(sites, count, at) &&
                sight_race(seen, watched, (Range){at, at + 1}, TOUCH_WRITE))
                return;
    }
}

static Party party_of(const PendingUse *use) {
    return (Party){&use->operation, use->place, use->touch};
}

static void report_change(const Sighting *seen) {
    if (seen->allocation) stream_race_report_change(seen->allocation, party_of(&seen->use));
}

static void pass_on_news(Sighting *seen) {
    if (seen->is_told) order_host_waits_for_event(&seen->told);
    clock_free(&seen->told);
}

static void sight_exposed_flags(Sighting *seen, const Watched *watched) {
    seen->is_told |= uses_exposed_flags(&watched->uses, &watched->guards, &seen->told);
}

static Watched *watch_of(Allocation *allocation) {
    Watched *watched = map_get(&by_serial, allocation->serial);
    if (watched) return watched;
    watched = xalloc(sizeof *watched);
    *watched = (Watched){.allocation = allocation, .guards = guards_new(allocation)};
    map_put(&by_serial, allocation->serial, watched);
    return watched;
}

static void destroy(Watched *watched) {
    drop_snapshots(watched);
    VEC_FREE(&watched->snapshots);
    uses_release(&watched->uses);
    guards_free(&watched->guards);
    free(watched);
}

// Ends what was to last only until the next operation or wait. Returns the pages concerned.
static Range end_leniency(Watched *watched) {
    Range pages = drop_snapshots(watched);
    if (watched->lifted) pages = all_pages(watched);
    watched->lifted = false;
    return pages;
}

static Range widen(Range pages, Range more) {
    return range_is_empty(more) ? pages : range_hull(pages, more);
}

static bool is_flag(const Footprint *footprint, const OperationSite *site) {
    return site->touch == TOUCH_ATOMIC && site->place &&
           (footprint->signals_host || footprint->operation.fences);
}

// Whether the host could have read a flag of the operation, or could yet, without a fault.
static bool flags_escape(const Footprint *footprint) {
    VEC_EACH (site, &footprint->sites) {
        const Allocation *allocation = (*site)->allocation;
        if (!memory_host_visible(allocation) || !is_flag(footprint, *site)) continue;
        const Watched *watched = map_get(&by_serial, allocation->serial);
        if (has_threads || footprint->beside_host || !allocation->guardable ||
            allocation->kind == MEMORY_REGISTERED || (watched && watched->uses.flags >= MOST_FLAGS))
            return true;
    }
    return false;
}

// `sites` are all that the operation did to one allocation; those that store come first.
static void add_sites(const Footprint *footprint, OperationSite *const *sites, size_t count,
                      bool unfinished, Sighting *seen) {
    Watched *watched = watch_of(sites[0]->allocation);
    if (running == 1) compare_snapshots(watched, sites, count, seen);
    Range pages = end_leniency(watched);
    if (touch_stores(sites[0]->touch)) {
        pages = widen(pages, unwritten_pages(watched));
        watched->unwritten = sites[0]->place ? host_read_suspects(watched->allocation) : (Range){0};
        pages = widen(pages, unwritten_pages(watched));
    }
    for (size_t i = 0; unfinished && i < count; i++)
        if (sites[i]->touch != TOUCH_POLL)
            pages = widen(
                pages, uses_add(&watched->uses, footprint, sites[i], is_flag(footprint, sites[i])));
    refresh(watched, pages);
    snapshot_unguardable(watched);
    sight_exposed_flags(seen, watched);
    if (watched->uses.list.count && !watched->busy) VEC_PUSH(&busy, watched);
    watched->busy |= watched->uses.list.count > 0;
}

void watch_add(Footprint *footprint, const Clock *host) {
    const Sites *sites = &footprint->sites;
    bool concerned = false;
    VEC_EACH (site, sites) concerned |= memory_host_visible((*site)->allocation);
    if (!concerned) return;
    Sighting seen = {0};
    take_lock();
    footprint->host_waits |= flags_escape(footprint);
    bool unfinished = !footprint->host_waits && !footprint->beside_host &&
                      !clock_follows(host, footprint->operation.moment);
    for (size_t first = 0, end; first < sites->count; first = end) {
        for (end = first + 1; end < sites->count; end++)
            if (sites->items[end]->serial != sites->items[first]->serial) break;
        if (memory_host_visible(sites->items[first]->allocation))
            add_sites(footprint, sites->items + first, end - first, unfinished, &seen);
    }
    drop_lock();
    report_change(&seen);
    if (seen.is_told) clock_join(&footprint->clock, &seen.told);
    footprint->host_waits |= seen.is_told;
    clock_free(&seen.told);
}

void watch_retire(const Clock *host) {
    Sighting seen = {0};
    take_lock();
    size_t kept = 0;
    VEC_EACH (item, &busy) {
        Watched *watched = *item;
        if (!running) compare_snapshots(watched, NULL, 0, &seen);
        Range pages = end_leniency(watched);
        refresh(watched, widen(pages, uses_retire(&watched->uses, host)));
        snapshot_unguardable(watched);
        watched->busy = watched->uses.list.count > 0;
        if (watched->busy) busy.items[kept++] = watched;
    }
    busy.count = kept;
    drop_lock();
    report_change(&seen);
}

void watch_forget(Allocation *allocation) {
    if (!memory_host_visible(allocation)) return;
    take_lock();
    Watched *watched = map_remove(&by_serial, allocation->serial);
    for (size_t i = 0; watched && watched->busy && i < busy.count; i++)
        if (busy.items[i] == watched) busy.items[i] = busy.items[--busy.count];
    if (watched) destroy(watched);
    drop_lock();
}

// The child cannot use the device, and nothing that it does can race with the parent's work.
static void end_watch_in_child(void) {
    for (size_t i = 0; i < by_serial.capacity; i++)
        if (by_serial.entries[i].value) destroy(by_serial.entries[i].value);
    map_free(&by_serial);
    busy.count = loans.count = 0;
    drop_lock();
}

// A fork takes the locks in reverse, and the order's must come before this one.
__attribute__((constructor(101))) static void hold_lock_over_fork(void) {
    pthread_atfork(take_lock, drop_lock, end_watch_in_child);
}

typedef void WatchVisitor(Watched *watched, Range pages, Sighting *seen);

// Visits the watches that reach into the pages. Only registered ranges lie side by side.
static void visit_watches(Range pages, WatchVisitor *visit, Sighting *seen) {
    const Allocation *own = memory_own_near(pages.begin * PAGE_BYTES);
    Watched *watched = own ? map_get(&by_serial, own->serial) : NULL;
    if (watched) visit(watched, pages, seen);
    for (size_t i = 0; !own && i < busy.count; i++)
        if (!range_is_empty(range_common(pages, all_pages(busy.items[i]))))
            visit(busy.items[i], pages, seen);
}

// Of two registered ranges on a page, neither is protected, and this finds the one with the byte.
static Watched *watch_at(u64 address) {
    const Allocation *own = memory_own_near(address);
    if (own) return map_get(&by_serial, own->serial);
    VEC_EACH (watched, &busy)
        if (guards_at(&(*watched)->guards, address / PAGE_BYTES) ||
            memory_holds((*watched)->allocation, address, 1))
            return *watched;
    return NULL;
}

static bool bars(const Watched *watched, const HostAccess *access) {
    Shield shield = guards_at(&watched->guards, access->address / PAGE_BYTES);
    return shield == SHIELD_ALL || (shield == SHIELD_WRITES && access->touch != TOUCH_READ);
}

// One finding is enough for an allocation, so after it the host has all of that to itself. Returns
// whether the access meets the unwritten part.
static bool judge(Watched *watched, const HostAccess *access, Sighting *seen) {
    Range bytes = offsets_in(watched, access->address, access->address + access->size);
    Range pages = pages_of(access->address, 1);
    bool meets_unwritten = !range_is_empty(range_common(bytes, watched->unwritten));
    bool has_one_mapping = watched->allocation->kind == MEMORY_REGISTERED || !memory_holds_bytes();
    if (has_one_mapping && running && access->faulted) {
        watched->lifted = true;
        pages = all_pages(watched);
    } else if (!(seen->is_told = uses_read_flags(&watched->uses, bytes, &seen->told)) &&
               sight_race(seen, watched, bytes, access->touch)) {
        pages = widen(pages, uses_drop_all_but_flags(&watched->uses));
    }
    if (meets_unwritten) {
        pages = widen(pages, unwritten_pages(watched));
        watched->unwritten = (Range){0, 0};
    }
    refresh(watched, pages);
    return meets_unwritten;
}

// For a handler that has interrupted the watch itself. The page's shield is then out of date, which
// can only hide a race.
static Passage force_open(const HostAccess *access) {
    void *page = memory_pointer(access->address / PAGE_BYTES * PAGE_BYTES);
    const Allocation *allocation = access->faulted ? memory_near(access->address) : NULL;
    return allocation && allocation->live && allocation->guardable &&
                   !mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE)
               ? PASSAGE_OPENED
               : PASSAGE_UNWATCHED;
}

Passage watch_judge(const HostAccess *access) {
    if (holds_lock) return force_open(access);
    Sighting seen = {0};
    take_lock();
    Watched *watched = watch_at(access->address);
    Allocation *allocation = watched ? watched->allocation : NULL;
    bool barred = watched && bars(watched, access);
    bool meets_unwritten = watched && (barred || !access->faulted) && judge(watched, access, &seen);
    Passage passage = !barred                 ? PASSAGE_UNWATCHED
                      : bars(watched, access) ? PASSAGE_BARRED
                                              : PASSAGE_OPENED;
    drop_lock();
    if (seen.allocation)
        stream_race_report_host(allocation, seen.offset, party_of(&seen.use), access);
    else if (meets_unwritten && access->touch == TOUCH_READ && !running)
        host_read_check(allocation, access);
    pass_on_news(&seen);
    return passage;
}

static void open_for_loan(Watched *watched, Range pages, Sighting *seen) {
    refresh(watched, pages);
    if (has_threads) sight_exposed_flags(seen, watched);
}

bool watch_lend(const void *borrower, u64 address, u64 size) {
    if (!size || holds_lock || !memory_may_be_guarded(address)) return false;
    Sighting seen = {0};
    take_lock();
    VEC_PUSH(&loans, (Loan){borrower, pages_of(address, size)});
    visit_watches(VEC_LAST(&loans).pages, open_for_loan, &seen);
    drop_lock();
    pass_on_news(&seen);
    return true;
}

static void close_after_loan(Watched *watched, Range pages, Sighting *seen) {
    (void)seen;
    refresh(watched, pages);
}

void watch_take_back(const void *borrower) {
    take_lock();
    for (size_t i = loans.count; i--;) {
        Loan loan = loans.items[i];
        if (loan.borrower != borrower) continue;
        loans.items[i] = loans.items[--loans.count];
        visit_watches(loan.pages, close_after_loan, NULL);
    }
    drop_lock();
}

static void open_with_snapshot(Watched *watched, Range pages, Sighting *seen) {
    if (watched->snapshots.count >= MOST_SNAPSHOTS) {
        uses_drop_all_but_flags(&watched->uses);
        drop_snapshots(watched);
        watched->unwritten = (Range){0, 0};
        refresh(watched, all_pages(watched));
    }
    guards_set(&watched->guards, pages, &(u8){SHIELD_NONE});
    take_snapshot(watched, pages.begin);
    sight_exposed_flags(seen, watched);
}

void watch_leave_open(u64 address) {
    Sighting seen = {0};
    take_lock();
    visit_watches(pages_of(address, 1), open_with_snapshot, &seen);
    drop_lock();
    pass_on_news(&seen);
}
