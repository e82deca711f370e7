#include "check/sync/report.h"

#include "check/words.h"

#include <string.h>

static Phrase thread_text(const LaunchInfo *launch, LanesAt at) {
    return words_thread(launch, at.block, at.first_thread + lowest_bit(at.lanes));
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
    const Place *a = one.place, *b = other.place;
    bool has_lines = a->file || b->file;
    if (has_lines && may_be_one_line(a, b)) return false;
    u64 key = hash_mix(FINDING_BARRIER_DIVERGENCE, hash_place(0, a) + hash_place(0, b));
    if (finding_repeat(key, 1)) return has_lines;
    Finding *finding = finding_new(
        FINDING_BARRIER_DIVERGENCE, has_lines ? SEVERITY_ERROR : SEVERITY_WARNING,
        "in " MARK_SYMBOL ", threads of one block wait at different __syncthreads() calls",
        launch->kernel);
    finding_at_device(finding, "barrier", a, "%s waits here", thread_text(launch, one).text);
    finding_at_device(finding, "barrier", b, "while %s waits here",
                      thread_text(launch, other).text);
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
    finding_at_device(finding, where == AT_BARRIER ? "barrier" : "call", absent.place,
                      "%s waits here%s", thread_text(launch, absent).text,
                      where == AT_SAME_CALL ? ", with another mask" : " instead");
    finding_at_launch(finding, launch);
    finding_help(finding, "every lane in the mask must make the call, with that mask. Take the "
                          "mask from __ballot_sync(0xffffffff, condition) before the branch, or "
                          "move the call out of the branch");
    finding_send(finding, key, count_bits(lanes));
}
