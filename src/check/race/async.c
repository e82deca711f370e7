// Each kind of asynchronous work has its own wait, and each proxy its own fence.
#include "check/race/async.h"

#include "base/text.h"

#include <string.h>

typedef struct AgentWords {
    const char *noun;
    bool by_lanes; // each lane of its entries is the thread that started it
    const char *wait;
} AgentWords;

static const AgentWords agents[AGENT_KINDS] = {
    [AGENT_THREAD] = {"a thread", true, NULL},
    [AGENT_COPY] =
        {"an asynchronous copy", true,
         "commit it and wait for its group (__pipeline_wait_prior, cp.async.wait_group), "
         "or for the barrier that it completes on. If another thread issued it, call "
         "__syncthreads() after that wait"},
    [AGENT_BULK_WRITES] = {"a bulk copy", false,
                           "the thread that issued it must run cp.async.bulk.commit_group and then "
                           "cp.async.bulk.wait_group without .read, which waits only until the "
                           "source has been read. Other threads need a barrier after that wait"},
    [AGENT_BULK_READS] = {"a bulk copy", false,
                          "the thread that issued it must run cp.async.bulk.commit_group and then "
                          "cp.async.bulk.wait_group.read, with a count that does not leave this "
                          "copy pending. Other threads need a barrier after that wait"},
    [AGENT_PRODUCT] =
        {"a wgmma", false,
         "its warpgroup must run wgmma.commit_group and then wgmma.wait_group, with a "
         "count that does not leave this product pending. Other warps need a barrier, "
         "or an mbarrier arrival, that comes after that wait"},
    [AGENT_BULK_SIGNAL] =
        {"a bulk copy", false,
         "wait on the mbarrier that this very copy names (mbarrier.try_wait in a "
         "loop, cuda::barrier::wait), for the phase whose expect_tx counts its bytes. "
         "__syncthreads() alone does not wait for it"},
    [AGENT_STORE] =
        {"an st.async or red.async", true,
         "wait on the mbarrier that it names (mbarrier.try_wait in a loop), for the phase whose "
         "expect_tx counts its bytes. No other barrier waits for it"},
    [AGENT_RESPONSE] =
        {"a clusterlaunchcontrol.try_cancel", false,
         "wait on the mbarrier that it names (mbarrier.try_wait in a loop), for the phase "
         "whose expect_tx counts the 16 bytes of its response"},
    [AGENT_TENSOR] =
        {"a tcgen05 instruction", false,
         "after issuing it, the same thread must run tcgen05.commit. Then wait on the "
         "mbarrier of that commit (mbarrier.try_wait in a loop), with the parity of its phase. "
         "__syncthreads() and mbarrier.arrive do not wait for it"},
};

const char *async_wait_for(AgentKind kind) { return agents[kind].wait; }

static bool writes(const Entry *entry) { return entry->flags & ACCESS_WRITES; }
static const char *noun_of(const Entry *entry) { return agents[entry_agent(entry)].noun; }

Phrase async_actor(const Entry *entry, u32 thread, bool is_issuer, const LaunchInfo *launch) {
    Phrase who = is_issuer || agents[entry_agent(entry)].by_lanes
                     ? phrase("thread %s", words_index(thread, launch->block).text)
                     : phrase("warp %u", thread / 32);
    return entry_agent(entry) ? phrase("%s by %s", noun_of(entry), who.text) : who;
}

static Bond bond_of(const Race *race) {
    return warp_order_bond(race->piece->access->order, piece_thread(race->piece, race->lane),
                           entry_past(race->past), race->past_lane);
}

const Place *race_relaxed_barrier(const Race *race) {
    const BlockOrder *block_order = race->piece->access->order->block,
                     *leader = block_order->leader;
    if (!writes(race->past) || race->verdict < VERDICT_NO_ACQUIRE ||
        detector_distance(block_order->detector, race->past->warp, race->piece->entry.warp) ==
            LEVEL_DEVICE)
        return NULL;
    Bond bond = bond_of(race);
    return bond == BOND_SEEN    ? leader->relaxed_wait
           : bond == BOND_READS ? leader->relaxed_arrival
                                : NULL;
}

Phrase async_deed(const Race *race, const char *element) {
    const Entry *past = race->past, *now = &race->piece->entry;
    const char *verb = writes(now) ? "writes" : "reads";
    if (race->verdict == VERDICT_NO_PROXY_FENCE) {
        if (race->piece->access->fenced_part == VIEW_MAP_ACQUIRED)
            return phrase("a copy uses a tensor map that this launch wrote, with no proxy fence "
                          "between them");
        return phrase("%s %s %s after %s wrote it, with no proxy fence between them", noun_of(now),
                      verb, element, noun_of(past));
    }
    if (race_relaxed_barrier(race))
        return phrase("%s is handed over by a relaxed barrier, which orders no memory", element);
    if (!entry_agent(past))
        return phrase("%s %s %s, and a thread %s it with nothing ordering them", noun_of(now), verb,
                      element, writes(past) ? "writes" : "reads");
    return phrase("%s %s %s while %s may still be %s it", noun_of(now), verb, element,
                  noun_of(past), writes(past) ? "writing" : "reading");
}

static const char *proxy_fence_of(const Race *race) {
    return race->piece->access->fenced_part == VIEW_ASYNC_SHARED ? "fence.proxy.async.shared::cta"
                                                                 : "fence.proxy.async.global";
}

static const Place *earlier_place(const Race *race) {
    const Detector *detector = race->piece->access->order->block->detector;
    return detector->place_of(detector, entry_site(race->past));
}

// Whether it was inlined into, or called from, such a function. `space` begins its mangled name.
static bool lies_in(const Place *place, const char *space, const char *name) {
    for (; place; place = place->caller)
        if (place->function && starts_with(place->function, space) && strstr(place->function, name))
            return true;
    return false;
}

// cuda::memcpy_async picks a bulk copy from global to shared memory by itself, and runs no fence.
// Without line information, any such copy may be one of those.
static bool may_be_memcpy_async(const Race *race) {
    const Entry *now = &race->piece->entry;
    const RaceAccess *access = race->piece->access;
    const Detector *detector = access->order->block->detector;
    if (entry_agent(now) != AGENT_BULK_SIGNAL ||
        writes(now) != (access->fenced_part == VIEW_ASYNC_SHARED))
        return false;
    const Place *place = detector->place_of(detector, entry_site(now));
    return !place->file || lies_in(place, "_ZN4cuda", "memcpy_async");
}

// CUTLASS gives the tensor cores what cp.async wrote, unfenced, and CuTe's first Blackwell tutorial
// what its cooperative_copy wrote. Without line information, any store in a kernel that has CuTe's
// types may be such a one.
static bool is_as_in_cutlass(const Race *race) {
    AgentKind writer = entry_agent(race->past), reader = entry_agent(&race->piece->entry);
    if (writer == AGENT_COPY) return reader == AGENT_PRODUCT || reader == AGENT_TENSOR;
    const Place *place = earlier_place(race);
    return reader == AGENT_TENSOR && (place->file ? lies_in(place, "_ZN4cute", "cooperative_copy")
                                                  : lies_in(place, "_Z", "N4cute"));
}

// CUTLASS's Blackwell kernels initialise their last mbarrier after their fence.mbarrier_init.
static bool is_late_init_of_cutlass(const Race *race) {
    const Entry *now = &race->piece->entry;
    const Place *place = earlier_place(race);
    bool is_mbarrier_use = now->flags & ACCESS_STRONG && !writes(now);
    return is_mbarrier_use && lies_in(place, "_ZN7cutlass", "Sm100") &&
           !lies_in(place, "_ZN7cutlass", "initialize_barrier_array");
}

// What NVIDIA's own code does is only a note.
Severity async_severity(const Race *race) {
    if (race->verdict != VERDICT_NO_PROXY_FENCE)
        return is_late_init_of_cutlass(race) ? SEVERITY_NOTE : SEVERITY_ERROR;
    return is_as_in_cutlass(race) || may_be_memcpy_async(race) ? SEVERITY_NOTE : SEVERITY_ERROR;
}

static Phrase proxy_advice(const Race *race) {
    if (race->piece->access->fenced_part == VIEW_MAP_ACQUIRED)
        return phrase("run fence.proxy.tensormap::generic.release after writing the map, and then "
                      "fence.proxy.tensormap::generic.acquire on it in the thread that copies");
    bool copied = entry_agent(race->past);
    return phrase("%s goes through the async proxy, which a barrier alone does not order after "
                  "ordinary writes. Run %s in each thread that %s and before the barrier%s",
                  noun_of(&race->piece->entry), proxy_fence_of(race),
                  copied ? "waits for the data, after that wait" : "writes, after its writes",
                  async_severity(race) == SEVERITY_NOTE
                      ? ". PTX asks for this, though NVIDIA's own libraries do without it here"
                      : "");
}

static Phrase relaxed_advice(const Race *race) {
    if (bond_of(race) == BOND_SEEN)
        return phrase("remove .relaxed from the wait, so that it acquires, or run "
                      "fence.acq_rel.cluster after it");
    return phrase("remove .relaxed from the arrival, so that it releases, or run "
                  "fence.acq_rel.cluster before it. fence.mbarrier_init before it is enough only "
                  "for mbarrier.init");
}

// What puts the entry before an access that it races with.
static Phrase ordering_text(const Race *race, const Entry *first) {
    if (entry_agent(first)) return phrase("%s", agents[entry_agent(first)].wait);
    Phrase fence = writes(first) && race->piece->access->fenced_part && first == race->past
                       ? phrase("%s and then ", proxy_fence_of(race))
                       : (Phrase){""};
    return phrase("follow it with %sa barrier, or an arrival at an mbarrier, that the issuing "
                  "thread waits for",
                  fence.text);
}

Phrase async_advice(const Race *race) {
    const Entry *past = race->past, *now = &race->piece->entry;
    if (race->verdict == VERDICT_NO_PROXY_FENCE) return proxy_advice(race);
    if (race_relaxed_barrier(race)) return relaxed_advice(race);
    if (entry_agent(past) == AGENT_BULK_SIGNAL && entry_agent(now) == AGENT_BULK_SIGNAL &&
        writes(past) && writes(now))
        return phrase(
            "give each copy a place of its own. Before a stage is filled again, its readers "
            "must wait on the first copy's mbarrier and then release the stage, at a "
            "barrier or a second mbarrier that the issuing thread waits on");
    // Between warps, the one that ran first here need not be the one that was meant to.
    bool either =
        entry_agent(now) && past->warp != now->warp && entry_agent(now) != entry_agent(past);
    if (!either && entry_agent(past))
        return phrase("wait for the %s first: %s", writes(past) ? "write" : "read",
                      ordering_text(race, past).text);
    Phrase first =
        phrase("if the %s by %s is meant to come first: %s", writes(past) ? "write" : "read",
               noun_of(past), ordering_text(race, past).text);
    if (!either) return first;
    return phrase("%s. If the %s by %s is: %s", first.text, writes(now) ? "write" : "read",
                  noun_of(now), ordering_text(race, now).text);
}
