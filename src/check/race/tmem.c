// PTX ISA, "Memory Consistency Model for 5th generation of TensorCore operations". Tensor memory
// has no caches, so any order of execution is enough, that of relaxed barriers too.
#include "check/race/tmem.h"

#include "check/race/async.h"
#include "code/flow/replicas.h"
#include "finding/fix.h"

#include <string.h>

typedef struct UseWords {
    const char *name, *deed;
    AgentKind agent;
} UseWords;

static const UseWords uses[] = {
    [TMEM_LOADS] = {"tcgen05.ld", "tcgen05.ld reads", AGENT_TMEM_LOAD},
    [TMEM_FEEDS] = {"tcgen05.mma", "tcgen05.mma reads", AGENT_TENSOR},
    [TMEM_SUMS] = {"tcgen05.mma", "tcgen05.mma writes", AGENT_TENSOR},
    [TMEM_COPIES] = {"tcgen05.cp", "tcgen05.cp writes", AGENT_TENSOR},
    [TMEM_SHIFTS] = {"tcgen05.shift", "tcgen05.shift writes", AGENT_TENSOR},
    [TMEM_STORES] = {"tcgen05.st", "tcgen05.st writes", AGENT_TMEM_STORE},
    [TMEM_FREES] = {"tcgen05.dealloc", "tcgen05.dealloc frees", AGENT_THREAD},
};

const char *tmem_deed(TmemUse use) { return uses[use].deed; }
static bool writes(TmemUse use) { return use >= TMEM_SUMS; }
static bool is_queued(TmemUse use) { return uses[use].agent == AGENT_TENSOR; }

typedef enum TmemVerdict {
    TMEM_ORDERED,
    TMEM_UNFENCED,     // ordered, but for tcgen05.fence::after_thread_sync
    TMEM_LIKELY_DONE,  // there is no wait, but no result can depend on that
    TMEM_NOT_WAITED,   // the earlier one is known to have begun, but not to have ended
    TMEM_NOT_IN_ORDER, // either may begin first
} TmemVerdict;

// The lanes of a warp-wide instruction have met, so one that follows is enough.
static bool follows(const TmemAccess *access, const TmemEntry *past, Agent agent) {
    Past then = {past->warp, past->time, agent};
    u32 past_lanes = agent || is_queued(past->use) ? 1U << past->lane : UINT32_MAX;
    FOR_EACH_BIT (past_lane, past_lanes)
        FOR_EACH_BIT (lane, access->lanes)
            if (warp_order_bond(access->order, lane, then, past_lane) != BOND_NONE) return true;
    return false;
}

static Agent agent_behind(const TmemEntry *past) {
    return agent_of(uses[past->use].agent, is_queued(past->use) ? past->lane : LOADS_WAITED_FOR);
}

static TmemVerdict judge(const TmemAccess *access, const TmemEntry *past) {
    bool same_warp = past->warp == access->order->number;
    if (is_queued(past->use) && is_queued(access->use) && follows(access, past, AGENT_THREAD))
        return TMEM_ORDERED;
    if (follows(access, past, agent_behind(past))) {
        if (access->use == TMEM_FREES || (same_warp && !is_queued(past->use))) return TMEM_ORDERED;
        Past done = {past->warp, past->time, agent_behind(past)};
        return view_is_after(access->fenced, access->order->block->detector, done, 0)
                   ? TMEM_ORDERED
                   : TMEM_UNFENCED;
    }
    if (past->use == TMEM_LOADS && follows(access, past, agent_of(AGENT_TMEM_LOAD, LOADS_USED)))
        return TMEM_LIKELY_DONE;
    if (same_warp && !is_queued(past->use) && access->use >= TMEM_STORES) return TMEM_LIKELY_DONE;
    if (!follows(access, past, AGENT_THREAD)) return TMEM_NOT_IN_ORDER;
    // Triton's pipelines copy scales for one more product than they run.
    return past->use == TMEM_COPIES && access->use == TMEM_FREES ? TMEM_LIKELY_DONE
                                                                 : TMEM_NOT_WAITED;
}

static const char *wait_for(TmemUse use) {
    if (is_queued(use)) return async_wait_for(AGENT_TENSOR);
    return use == TMEM_LOADS
               ? "its warp must run tcgen05.wait::ld, and only then arrive at a barrier or an "
                 "mbarrier that any other warp waits for"
               : "its warp must run tcgen05.wait::st, and only then arrive at a barrier or an "
                 "mbarrier that any other warp waits for";
}

static Phrase advice_text(const TmemAccess *access, const TmemEntry *past, TmemVerdict verdict) {
    const char *first = uses[past->use].name, *second = uses[access->use].name;
    if (verdict == TMEM_UNFENCED)
        return phrase(
            "PTX asks for tcgen05.fence::after_thread_sync after the wait or the barrier, "
            "and for tcgen05.fence::before_thread_sync before an arrival. They only keep "
            "the assembler from moving code, and NVIDIA's own libraries do without them");
    if (verdict == TMEM_LIKELY_DONE && !is_queued(past->use))
        return phrase("PTX asks for tcgen05.wait::%s after the %s%s",
                      past->use == TMEM_LOADS ? "ld" : "st", first,
                      past->use == TMEM_LOADS ? ", though NVIDIA's own tutorials rely on using its "
                                                "registers instead"
                                              : "");
    if (verdict == TMEM_NOT_IN_ORDER && is_queued(past->use) && is_queued(access->use))
        return phrase("one thread issues this work for the whole block. Choose it with elect.sync "
                      "in one warp, or put a barrier between the threads that take turns");
    if (verdict == TMEM_NOT_WAITED || access->use == TMEM_FREES)
        return phrase("wait for the %s first: %s", first, wait_for(past->use));
    return phrase("if the %s is meant to come first: %s. If the %s is: %s", first,
                  wait_for(past->use), second, wait_for(access->use));
}

static void add_side(Finding *finding, const Detector *detector, const TmemEntry *entry) {
    u32 warp = entry->warp & low_bits(detector->warp_shift);
    const LaunchInfo *launch = detector->launch;
    Phrase who = is_queued(entry->use)
                     ? phrase("thread %s", words_index(warp * 32 + entry->lane, launch->block).text)
                     : phrase("warp %u", warp);
    u64 block = detector->block_index(detector, entry->warp >> detector->warp_shift);
    finding_at_device(finding,
                      entry->use == TMEM_FREES ? "free"
                      : writes(entry->use)     ? "write"
                                               : "read",
                      detector->place_of(detector, entry->site), "a %s by %s of block %s",
                      uses[entry->use].name, who.text, words_index(block, launch->grid).text);
}

static COLD void report(const TmemAccess *access, const TmemEntry *now, const TmemEntry *past,
                        TmemVerdict verdict, u32 column) {
    const Detector *detector = access->order->block->detector;
    const char *kernel = detector->launch->kernel;
    bool is_error = verdict >= TMEM_NOT_WAITED;
    // A kernel that leaves out a fence or a wait does so throughout, and gets one note for it.
    u64 key = is_error ? hash_place(0, detector->place_of(detector, now->site)) +
                             hash_place(0, detector->place_of(detector, past->site))
                       : hash_mix((uintptr_t)kernel, verdict);
    key = hash_mix(key, FINDING_RACE);
    const Kernel *code = detector->launch->code;
    if (!is_error && code && kernel_is_tritons(code)) return; // the compiler places those
    if (access->order->block->muted || finding_repeat(key, 1)) return;
    const char *first = uses[past->use].name;
    Phrase relation = is_error ? phrase("while a %s may still be %s it", first,
                                        writes(past->use) ? "writing" : "reading")
                      : verdict == TMEM_UNFENCED
                          ? phrase("after a %s, with no tcgen05.fence between them", first)
                          : phrase("after a %s that was not waited for", first);
    Finding *finding = finding_new(FINDING_RACE, is_error ? SEVERITY_ERROR : SEVERITY_NOTE,
                                   "in " MARK_SYMBOL ", %s column %u of tensor memory %s", kernel,
                                   uses[now->use].deed, column, relation.text);
    add_side(finding, detector, now);
    add_side(finding, detector, past);
    finding_at_launch(finding, detector->launch);
    finding_string(finding, "space", "tensor");
    finding_help(finding, "%s", advice_text(access, past, verdict).text);
    finding_number(finding, FACT_ADVICE_STANDS, true);
    finding_send(finding, key, 1);
}

static void check_entry(const TmemAccess *access, const TmemEntry *now, const TmemEntry *past,
                        u32 column) {
    TmemVerdict verdict = past->use ? judge(access, past) : TMEM_ORDERED;
    if (verdict) report(access, now, past, verdict, column);
}

// Reads of one kind by one warp complete in order, so the last stands for the others.
static void add_reader(TmemCell *cell, const TmemEntry *now) {
    u32 at = 0;
    while (at < TMEM_READERS - 1 &&
           (cell->reads[at].warp != now->warp || cell->reads[at].use != now->use))
        at++;
    memmove(cell->reads + 1, cell->reads, at * sizeof *now);
    cell->reads[0] = *now;
}

static void check_cell(TmemCell *cell, const TmemAccess *access, const TmemEntry *now, u32 column) {
    check_entry(access, now, &cell->write, column);
    if (!writes(now->use)) {
        add_reader(cell, now);
        return;
    }
    for (u32 i = 0; i < TMEM_READERS; i++) check_entry(access, now, &cell->reads[i], column);
    *cell = (TmemCell){.write = *now};
}

// Neighbouring cells mostly have the same past, and so the same future.
void tmem_races_check(TmemShadow *shadow, const TmemAccess *access) {
    const WarpOrder *order = access->order;
    TmemEntry now = {order->number, order->block->clock, access->site, access->use,
                     (u16)lowest_bit(access->lanes)};
    TmemArea area = access->area;
    TmemCell before;
    const TmemCell *after = NULL;
    FOR_EACH_BIT (group, area.groups) {
        for (u32 column = area.column; column < area.column + area.columns; column++) {
            TmemCell *cell = &shadow->cells[group][column];
            if (after && !memcmp(cell, &before, sizeof before)) {
                *cell = *after;
                continue;
            }
            before = *cell;
            check_cell(cell, access, &now, column);
            if (!order->block->detector->plain) after = cell;
        }
    }
}

void tmem_races_forget(TmemShadow *shadow, u32 column, u32 columns) {
    for (u32 group = 0; group < TMEM_GROUPS; group++)
        memset(&shadow->cells[group][column], 0, columns * sizeof(TmemCell));
}
