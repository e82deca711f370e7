#include "check/race/read_only.h"

#include "base/text.h"
#include "check/words.h"
#include "code/flow/reread.h"

enum { REMEMBERED = 512 };

static _Thread_local u64 reported[REMEMBERED];

static u64 hash_sites(const Piece *piece, const Entry *past) {
    const LaunchInfo *launch = piece->access->order->block->detector->launch;
    u64 kernel = hash_mix((uintptr_t)launch->code, (uintptr_t)launch->kernel);
    return hash_mix(kernel, (u64)entry_site(past) << 32 | entry_site(&piece->entry));
}

bool read_only_is_reported(const Piece *piece, const Entry *past) {
    u64 sites = hash_sites(piece, past);
    return reported[sites % REMEMBERED] == sites;
}

// Thrust and CUB work in place on purpose, and their users could not act on a note about it.
static bool is_of_cccl(const char *kernel) {
    return starts_with(kernel, "_ZN6thrust") || starts_with(kernel, "_ZN3cub");
}

static Finding *begin_finding(Severity severity, const char *kernel, Phrase element) {
    if (severity == SEVERITY_ERROR)
        return finding_new(FINDING_ALIASING, severity,
                           MARK_SYMBOL " reads %s by the read-only path after writing it, and may "
                                       "get the old value",
                           kernel, element.text);
    if (severity == SEVERITY_WARNING)
        return finding_new(FINDING_ALIASING, severity,
                           MARK_SYMBOL " writes %s through another pointer, and __restrict__ let "
                                       "the compiler read it before that write",
                           kernel, element.text);
    return finding_new(FINDING_ALIASING, severity,
                       MARK_SYMBOL " reads %s by the read-only path, and later writes it", kernel,
                       element.text);
}

static void add_side(Finding *finding, const Detector *detector, const Entry *entry, u32 lane) {
    Touch touch = entry->flags & ACCESS_WRITES ? TOUCH_WRITE : TOUCH_READ;
    Phrase who = words_thread(detector->launch, entry_block(detector, entry),
                              entry_thread(detector, entry, lane));
    finding_at_device(finding, words_role(touch), detector->place_of(detector, entry_site(entry)),
                      "%s %s it", who.text, words_verb(touch));
}

void read_only_report(const Piece *piece, u32 lane, const Entry *past, u32 past_lane) {
    const RaceAccess *access = piece->access;
    const Detector *detector = access->order->block->detector;
    const Entry *now = &piece->entry;
    u64 sites = hash_sites(piece, past);
    reported[sites % REMEMBERED] = sites;

    bool stale = past->flags & ACCESS_WRITES;
    const Entry *read = stale ? now : past, *write = stale ? past : now;
    const PtxInstruction *load = detector->site_of(detector, entry_site(read))->instruction;
    const PtxInstruction *store = detector->site_of(detector, entry_site(write))->instruction;
    const Place *reread = !stale && store && past->warp == now->warp && past_lane == lane
                              ? reread_after_store(detector->launch->code, load, store)
                              : NULL;
    Severity severity = stale ? SEVERITY_ERROR : reread ? SEVERITY_WARNING : SEVERITY_NOTE;
    if (severity == SEVERITY_NOTE && is_of_cccl(detector->launch->kernel)) return;
    u64 key = hash_place(FINDING_ALIASING, detector->place_of(detector, entry_site(read)));
    for (Severity worse = SEVERITY_ERROR; worse <= severity; worse++)
        if (finding_repeat(hash_mix(key, worse), worse == severity)) return;

    u64 offset = piece->line * LINE_BYTES - access->object.start +
                 MAX(entry_offset(past, past_lane), entry_offset(now, lane));
    Finding *finding =
        begin_finding(severity, detector->launch->kernel,
                      phrase("%s[%" PRIu64 "]", words_array(access->object.variable).text,
                             offset / access->element_size));
    add_side(finding, detector, read, stale ? lane : past_lane);
    add_side(finding, detector, write, stale ? past_lane : lane);
    if (reread && reread != load->place)
        finding_at_device(finding, "use", reread, "this gets the value from before the write");
    finding_at_allocation(finding, access->object.allocation);
    finding_at_launch(finding, detector->launch);
    if (severity == SEVERITY_NOTE)
        finding_note(finding, "this works as long as each element is read before it is written");
    finding_help(finding, "__restrict__ and __ldg promise that nothing writes the data while the "
                          "kernel runs. Remove them, or write to another buffer");
    finding_send(finding, hash_mix(key, severity), 1);
}
