// Words the faults of synchronisation.
#include "engine/cpu/schedule/sync_report.h"

#include "check/words.h"

#include <string.h>

static const Place *place_of(const Group *group) {
    return context_place(group->context, group->pc->place);
}

static Phrase thread_text(const Warp *warp, u32 lanes) {
    const LaunchInfo *launch = &warp->run->launch->info;
    return phrase("thread %s of block %s",
                  words_index(warp->index * WARP_SIZE + lowest_bit(lanes), launch->block).text,
                  words_index(warp->block->index, launch->grid).text);
}

// A compiler may copy a barrier, or merge two and leave the result without a line.
static bool may_be_one_line(const Place *a, const Place *b) {
    for (; a && b; a = a->caller, b = b->caller) {
        if (!a->line || !b->line) return true;
        if (a->line != b->line || strcmp(a->file, b->file) != 0) return false;
    }
    return a == b;
}

void sync_report_divergence(const Warp *warp, const Group *group, const Warp *other_warp,
                            const Group *other) {
    const LaunchInfo *launch = &warp->run->launch->info;
    const Place *a = place_of(group), *b = place_of(other);
    bool has_lines = a->file || b->file;
    if (!warp_checks(warp, CHECK_SYNC) || warp->block->team.muted) return;
    if (has_lines && may_be_one_line(a, b)) return;
    warp->block->team.muted = has_lines;
    u64 key = hash_mix(FINDING_BARRIER_DIVERGENCE, hash_place(0, a) + hash_place(0, b));
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(
        FINDING_BARRIER_DIVERGENCE, has_lines ? SEVERITY_ERROR : SEVERITY_WARNING,
        "in " MARK_SYMBOL ", threads of one block wait at different __syncthreads() calls",
        launch->kernel);
    finding_at_device(finding, "barrier", a, "%s waits here", thread_text(warp, group->lanes).text);
    finding_at_device(finding, "barrier", b, "while %s waits here",
                      thread_text(other_warp, other->lanes).text);
    finding_at_launch(finding, launch);
    if (!has_lines)
        finding_note(finding,
                     "the compiler may have copied one call; build with -lineinfo to tell");
    finding_help(finding,
                 "every thread of the block must reach the same __syncthreads(). Move it out of "
                 "the branch or loop whose condition differs between threads. On a GPU this hangs, "
                 "or lets threads pass too early");
    finding_send(finding, key, 1);
}

static const char *name_of(const Insn *insn) {
    switch (insn->op) {
    case OP_WARP_SYNC: return "__syncwarp";
    case OP_SHUFFLE: return "shuffle";
    case OP_VOTE: return "vote";
    case OP_MATCH: return "match";
    case OP_REDUCE: return "reduction";
    default: return "warp-wide instruction";
    }
}

void sync_report_omitted(Warp *warp, const Insn *insn, u32 lanes, u32 mask) {
    const LaunchInfo *launch = &warp->run->launch->info;
    if (!warp_checks(warp, CHECK_SYNC)) return;
    const Place *place = warp_place(warp, insn);
    u64 key = hash_place(FINDING_WARP_SYNC, place);
    warp->block->team.muted = true;
    if (finding_repeat(key, count_bits(lanes))) return;
    Finding *finding =
        finding_new(FINDING_WARP_SYNC, SEVERITY_ERROR,
                    "in " MARK_SYMBOL ", a thread calls a %s with a mask that leaves it out",
                    launch->kernel, name_of(insn));
    finding_at_device(finding, "call", place, "%s is lane %u, and its mask is 0x%08x",
                      thread_text(warp, lanes).text, lowest_bit(lanes), mask);
    finding_at_launch(finding, launch);
    finding_help(finding, "the mask must name every lane that makes the call. Pass 0xffffffff for "
                          "a whole warp, or give each group of lanes its own mask");
    finding_send(finding, key, count_bits(lanes));
}

void sync_report_absent(Warp *warp, const Group *group, u32 lanes, u32 mask) {
    const LaunchInfo *launch = &warp->run->launch->info;
    if (!warp_checks(warp, CHECK_SYNC)) return;
    const Place *place = place_of(group);
    u64 key = hash_place(FINDING_WARP_SYNC, place);
    bool muted = warp->block->team.muted;
    warp->block->team.muted = true;
    if (finding_repeat(key, count_bits(lanes)) || muted) return;
    const Group *absent = warp->groups;
    while (!(absent->lanes & mask & ~lanes)) absent++;
    Finding *finding = finding_new(
        FINDING_WARP_SYNC, SEVERITY_ERROR,
        "in " MARK_SYMBOL ", a %s waits for lanes of its mask that never make the same call",
        launch->kernel, name_of(group->pc));
    finding_at_device(finding, "call", place, "the mask names lanes 0x%08x, but only 0x%08x came",
                      mask, lanes);
    finding_at_device(finding, absent->state == GROUP_AT_COLLECTIVE ? "call" : "barrier",
                      place_of(absent), "%s waits here%s",
                      thread_text(warp, absent->lanes & mask & ~lanes).text,
                      absent->pc == group->pc ? ", with another mask" : " instead");
    finding_at_launch(finding, launch);
    finding_help(finding, "every lane in the mask must make the call, with that mask. Take the "
                          "mask from __ballot_sync(0xffffffff, condition) before the branch, or "
                          "move the call out of the branch");
    finding_send(finding, key, count_bits(lanes));
}

typedef struct Crowd {
    const Place *place;
    GroupState state;
    u64 threads, block;
    u32 thread;
} Crowd;

enum { SHOWN_CROWDS = 6 };

static pthread_mutex_t census_lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(Crowd) crowds;

// A yielded group is at the top of its loop, whose last branch has the line of the loop itself.
static const Place *waiting_place(const Group *group) {
    const Code *code = group->context->code;
    const Insn *at = group->pc;
    for (const Insn *insn = at;
         group->state <= GROUP_YIELDED && insn < code->insns + code->insn_count; insn++)
        if (op_is_branch(insn->op) && insn->detail == group->pc) at = insn;
    return context_place(group->context, at->place);
}

static void count_group(const Warp *warp, const Group *group) {
    Crowd found = {waiting_place(group), MAX(group->state, GROUP_YIELDED), count_bits(group->lanes),
                   warp->block->index, warp->index * WARP_SIZE + lowest_bit(group->lanes)};
    VEC_EACH (crowd, &crowds) {
        if (crowd->place != found.place || crowd->state != found.state) continue;
        found.threads = crowd->threads += found.threads;
        if (found.block < crowd->block) *crowd = found;
        return;
    }
    VEC_PUSH(&crowds, found);
}

void census_add(const Run *run, const Cluster *cluster) {
    pthread_mutex_lock(&census_lock);
    for (const Block *block = cluster->blocks; block < cluster->blocks + run->cluster_size; block++)
        for (const Warp *warp = block->warps; warp < block->warps + run->warps; warp++)
            for (u32 i = 0; i < warp->group_count; i++) count_group(warp, &warp->groups[i]);
    pthread_mutex_unlock(&census_lock);
}

static int loops_first(const void *left, const void *right) {
    const Crowd *a = left, *b = right;
    if (a->state != b->state) return (int)a->state - (int)b->state;
    return (a->place->line > b->place->line) - (a->place->line < b->place->line);
}

static Finding *describe_hang(const Run *run, Hang hang, u64 unstarted) {
    const Launch *launch = run->launch;
    const char *kernel = launch->info.kernel;
    bool loops = crowds.items[0].state == GROUP_YIELDED;
    Finding *finding;
    if (hang == HANG_STOPPED) {
        finding = finding_new(FINDING_INCOMPLETE, SEVERITY_WARNING,
                              MARK_SYMBOL " was still running when it was stopped", kernel);
        finding_help(finding, "if it should have ended by now, look at the condition of this loop");
    } else if (loops && !unstarted && (run->polls_host || launch->others_pending)) {
        finding = finding_new(FINDING_INCOMPLETE, SEVERITY_WARNING,
                              MARK_SYMBOL " waits for something outside its launch", kernel);
        finding_note(finding, "warpgrind runs each launch to its end before the host or another "
                              "stream goes on, so it cannot tell this from a deadlock");
    } else if (loops && unstarted) {
        finding = finding_new(FINDING_DEADLOCK, SEVERITY_ERROR,
                              MARK_SYMBOL " never ends: all %s that fit on the device are "
                                          "waiting, and %s cannot start until one of them ends",
                              kernel, words_count(launch->resident_blocks, "block").text,
                              words_number(unstarted).text);
        finding_help(finding,
                     "blocks may wait for later ones only if the whole grid is resident. Launch at "
                     "most %s, with cudaLaunchCooperativeKernel, or split the kernel in two",
                     words_count(launch->resident_blocks, "block").text);
    } else {
        finding =
            finding_new(FINDING_DEADLOCK, SEVERITY_ERROR,
                        MARK_SYMBOL " never ends: every thread is waiting for another", kernel);
        finding_help(finding, loops ? "no thread that is still running can change what this loop "
                                      "tests. Check who should set it, and that they can get there"
                                    : "check that each barrier is reached by as many threads as it "
                                      "expects, and in the same order by all");
    }
    return finding;
}

void census_report(const Run *run, Hang hang, u64 unstarted) {
    const LaunchInfo *launch = &run->launch->info;
    if (hang && crowds.count) {
        qsort(crowds.items, crowds.count, sizeof(Crowd), loops_first);
        Finding *finding = describe_hang(run, hang, unstarted);
        for (const Crowd *crowd = crowds.items;
             crowd < crowds.items + MIN(crowds.count, SHOWN_CROWDS); crowd++)
            finding_at_device(finding, crowd->state == GROUP_YIELDED ? "loop" : "barrier",
                              crowd->place, "%s %s here, such as thread %s of block %s",
                              words_count(crowd->threads, "thread").text,
                              crowd->state == GROUP_YIELDED ? "looping" : "waiting",
                              words_index(crowd->thread, launch->block).text,
                              words_index(crowd->block, launch->grid).text);
        finding_at_launch(finding, launch);
        finding_send(finding, hash_place(hash_mix(FINDING_DEADLOCK, hang), crowds.items[0].place),
                     1);
    }
    VEC_FREE(&crowds);
}
