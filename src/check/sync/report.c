#include "check/sync/report.h"

#include "check/words.h"

#include <string.h>

static Phrase thread_text(const LaunchInfo *launch, LanesAt at) {
    return words_thread(launch, at.block, at.first_thread + lowest_bit(at.lanes));
}

static void add_values(Finding *finding, LanesAt at) {
    finding_witness(finding, &at.witness, lowest_bit(at.lanes));
}

// With -G, __syncthreads_count and its kin are functions without a source.
static const Place *in_source(const Place *place) {
    while (!place->file && place->caller) place = place->caller;
    return place;
}

// A compiler may copy a barrier, or merge two and leave the result without a line.
static bool may_be_one_line(const Place *a, const Place *b) {
    for (; a && b; a = a->caller, b = b->caller) {
        if (!a->line || !b->line) return true;
        if (a->line != b->line || strcmp(a->file, b->file) != 0) return false;
    }
    return a == b;
}

bool sync_report_divergence(const LaunchInfo *launch, LanesAt one, LanesAt other) {
    const Place *a = in_source(one.place), *b = in_source(other.place);
    bool has_lines = a->file || b->file;
    if (has_lines && may_be_one_line(a, b)) return false;
    u64 key = hash_mix(FINDING_BARRIER_DIVERGENCE, hash_place(0, a) + hash_place(0, b));
    if (finding_repeat(key, 1)) return has_lines;
    Finding *finding = finding_new(
        FINDING_BARRIER_DIVERGENCE, has_lines ? SEVERITY_ERROR : SEVERITY_WARNING,
        "in " MARK_SYMBOL ", threads of one block wait at different __syncthreads() calls",
        launch->kernel);
    finding_at_device(finding, "barrier", a, "%s waits here", thread_text(launch, one).text);
    add_values(finding, one);
    finding_at_device(finding, "barrier", b, "while %s waits here",
                      thread_text(launch, other).text);
    add_values(finding, other);
    finding_at_launch(finding, launch);
    if (!has_lines)
        finding_note(finding,
                     "the compiler may have copied one call; build with -lineinfo to tell");
    finding_help(finding,
                 "every thread of the block must reach the same __syncthreads(). Move it out of "
                 "the branch or loop whose condition differs between threads. On a GPU this hangs, "
                 "or lets threads pass too early");
    finding_send(finding, key, 1);
    return has_lines;
}

void sync_report_omitted(const MaskedCall *call) {
    const LaunchInfo *launch = call->launch;
    const Place *place = call->callers.place;
    u32 lanes = call->callers.lanes;
    u64 key = hash_place(FINDING_WARP_SYNC, place);
    if (finding_repeat(key, count_bits(lanes))) return;
    Finding *finding =
        finding_new(FINDING_WARP_SYNC, SEVERITY_ERROR,
                    "in " MARK_SYMBOL ", a thread calls a %s with a mask that leaves it out",
                    launch->kernel, call->name);
    finding_at_device(finding, "call", place, "%s is lane %u, and its mask is 0x%08x",
                      thread_text(launch, call->callers).text, lowest_bit(lanes), call->mask);
    add_values(finding, call->callers);
    finding_at_launch(finding, launch);
    finding_help(finding, "the mask must name every lane that makes the call. Pass 0xffffffff for "
                          "a whole warp, or give each group of lanes its own mask");
    finding_send(finding, key, count_bits(lanes));
}

void sync_report_absent(const MaskedCall *call, LanesAt absent, Elsewhere where, bool quietly) {
    const LaunchInfo *launch = call->launch;
    const Place *place = call->callers.place;
    u32 lanes = call->callers.lanes;
    u64 key = hash_place(FINDING_WARP_SYNC, place);
    if (finding_repeat(key, count_bits(lanes)) || quietly) return;
    Finding *finding = finding_new(
        FINDING_WARP_SYNC, SEVERITY_ERROR,
        "in " MARK_SYMBOL ", a %s waits for lanes of its mask that never make the same call",
        launch->kernel, call->name);
    finding_at_device(finding, "call", place, "the mask names lanes 0x%08x, but only 0x%08x came",
                      call->mask, lanes);
    add_values(finding, call->callers);
    finding_at_device(finding, where == AT_BARRIER ? "barrier" : "call", absent.place,
                      "%s waits here%s", thread_text(launch, absent).text,
                      where == AT_SAME_CALL ? ", with another mask" : " instead");
    finding_at_launch(finding, launch);
    finding_help(finding, "every lane in the mask must make the call, with that mask. Take the "
                          "mask from __ballot_sync(0xffffffff, condition) before the branch, or "
                          "move the call out of the branch");
    finding_send(finding, key, count_bits(lanes));
}

void sync_report_numbered(const LaunchInfo *launch, BarrierMisuse misuse, u32 number,
                          LanesAt earlier, LanesAt later) {
    static const struct {
        const char *fault, *label, *help;
    } words[] = {
        [BARRIER_TWO_GROUPS] =
            {"gets more arrivals than it counts, in no fixed order", "could take its place",
             "a barrier lets through the first warps that reach its count, "
             "whichever they are. Give each group of warps a number of its own, "
             "from 1 to 15, since __syncthreads() has 0. After bar.arrive, a warp "
             "must learn that the round is over before it arrives again"},
        [BARRIER_TWO_COUNTS] = {"is given two different thread counts at once",
                                "gives another count",
                                "all warps that meet at a barrier must give one count. Give each "
                                "group of warps a number of its own, from 1 to 15, since "
                                "__syncthreads() has 0"},
    };
    u64 key = hash_mix(FINDING_BARRIER_DIVERGENCE,
                       hash_place(0, earlier.place) + hash_place(0, later.place));
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_BARRIER_DIVERGENCE, SEVERITY_ERROR, "in " MARK_SYMBOL ", barrier %u %s",
                    launch->kernel, number, words[misuse].fault);
    finding_at_device(finding, "barrier", earlier.place, "the warp of %s arrives here",
                      thread_text(launch, earlier).text);
    finding_at_device(finding, "barrier", later.place, "and that of %s %s",
                      thread_text(launch, later).text, words[misuse].label);
    finding_at_launch(finding, launch);
    finding_help(finding, "%s", words[misuse].help);
    finding_send(finding, key, 1);
}

static void send_product_note(Finding *finding, const LaunchInfo *launch, u64 key) {
    finding_at_launch(finding, launch);
    finding_note(finding, "PTX leaves this undefined. NVIDIA's assembler mends it by adding waits "
                          "or fences of its own, which can cost much speed");
    finding_send(finding, key, 1);
}

void sync_report_product_pending(const LaunchInfo *launch, LanesAt use, const Place *product) {
    u64 key = hash_place(hash_mix(FINDING_RACE, 1), product);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(
        FINDING_RACE, SEVERITY_NOTE,
        "in " MARK_SYMBOL ", registers are used while a wgmma may still be working on them",
        launch->kernel);
    finding_at_device(finding, "use", use.place, "%s uses them here",
                      thread_text(launch, use).text);
    finding_at_device(finding, "write", product, "this wgmma has not been waited for");
    finding_help(finding, "run wgmma.commit_group and then wgmma.wait_group first, with a count "
                          "that does not leave this product pending. Name the registers as \"+f\" "
                          "operands of the wait, so that the compiler keeps their uses after it");
    send_product_note(finding, launch, key);
}

void sync_report_product_unfenced(const LaunchInfo *launch, LanesAt product) {
    u64 key = hash_place(hash_mix(FINDING_RACE, 2), product.place);
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_RACE, SEVERITY_NOTE,
                    "in " MARK_SYMBOL ", a wgmma has no wgmma.fence before it", launch->kernel);
    finding_at_device(finding, "use", product.place, "%s starts it here",
                      thread_text(launch, product).text);
    finding_help(finding, "run wgmma.fence before the first wgmma, and again after other "
                          "instructions have written its accumulators or the registers of A");
    send_product_note(finding, launch, key);
}
