#include "check/sync/census.h"

#include "check/values.h"
#include "check/words.h"
#include "finding/progress.h"

#include <string.h>

enum { SHOWN_CROWDS = 6 };

void census_add(Census *census, Crowd found) {
    VEC_EACH (crowd, census) {
        if (crowd->place != found.place || crowd->waiting != found.waiting) continue;
        found.threads = crowd->threads += found.threads;
        testimony_free(found.block < crowd->block ? &crowd->testimony : &found.testimony);
        if (found.block < crowd->block) *crowd = found;
        return;
    }
    VEC_PUSH(census, found);
}

static int loops_first(const void *left, const void *right) {
    const Crowd *a = left, *b = right;
    if (a->waiting != b->waiting) return a->waiting - b->waiting;
    if (a->passing != b->passing) return a->passing - b->passing;
    return (a->place->line > b->place->line) - (a->place->line < b->place->line);
}

static Phrase debt_text(MbarrierDebt debt) {
    if (!debt.expected) return (Phrase){""};
    Phrase bytes = words_count((u64)abs(debt.bytes), "byte");
    Phrase arrivals = debt.arrivals ? phrase("lacks %d of %s", debt.arrivals,
                                             words_count((u64)debt.expected, "arrival").text)
                                    : phrase("has all its arrivals");
    if (!debt.bytes) return phrase("; in phase %u, its mbarrier %s", debt.phase, arrivals.text);
    return phrase("; in phase %u, its mbarrier %s, and got %s %s than expect_tx announced",
                  debt.phase, arrivals.text, bytes.text, debt.bytes > 0 ? "fewer" : "more");
}

// Only the threads of a cluster can end the phase of one of its mbarriers.
static bool all_at_mbarriers(const Census *census) {
    VEC_EACH (crowd, census)
        if (!crowd->waiting && !crowd->debt.expected) return false;
    return true;
}

// NULL if no thread waits on an mbarrier.
static const char *mbarrier_advice(const Census *census) {
    const char *advice = NULL;
    VEC_EACH (crowd, census) {
        if (!crowd->debt.expected) continue;
        if (!crowd->debt.arrivals)
            return "expect_tx must announce exactly the bytes that the copies of that phase bring. "
                   "A tensor copy brings its whole box, also where that lies outside the tensor";
        advice =
            "an mbarrier's phase ends after as many arrivals as it was initialised with. Check "
            "that count, that each of those threads arrives or makes its tcgen05.commit, and that "
            "each wait names the "
            "right phase: its parity flips every time";
    }
    return advice;
}

static void add_progress(Finding *finding, const Stoppage *stoppage, bool loops) {
    u64 blocks = volume(stoppage->launch->grid), earlier = progress_launches_ended();
    finding_note(finding, "%s of its %s had finished%s",
                 words_number(stoppage->finished_blocks).text, words_count(blocks, "block").text,
                 earlier ? phrase(", after %s earlier launch%s", words_number(earlier).text,
                                  earlier > 1 ? "es" : "")
                               .text
                         : "");
    finding_number(finding, "blocks", (i64)blocks);
    finding_number(finding, "blocks_finished", (i64)stoppage->finished_blocks);
    finding_help(finding, "%s",
                 loops ? "if it should have ended by now, look at the condition of this loop. If "
                         "it is only long, allow more time or give it a smaller input"
                       : "allow more time or give it a smaller input, or see whether the host "
                         "launches it without end");
}

static Finding *describe_hang(const Census *census, const Stoppage *stoppage) {
    bool loops = census->count && !census->items[0].waiting;
    const char *of_mbarrier = mbarrier_advice(census);
    const char *kernel = stoppage->launch->kernel;
    u64 unstarted = stoppage->unstarted_blocks;
    Finding *finding;
    if (stoppage->hang == HANG_STOPPED) {
        finding = finding_new(FINDING_INCOMPLETE, SEVERITY_WARNING,
                              MARK_SYMBOL " was still running when it was stopped", kernel);
        add_progress(finding, stoppage, loops && !census->items[0].passing);
    } else if (stoppage->why.kind == STANDSTILL_AT_EXIT) {
        finding = finding_new(FINDING_INCOMPLETE, SEVERITY_WARNING,
                              MARK_SYMBOL " was still waiting when the program ended", kernel);
        finding_help(finding, "let it end, and call cudaDeviceSynchronize before the program does");
    } else if (loops && !unstarted && stoppage->why.kind == STANDSTILL_ISOLATED &&
               !all_at_mbarriers(census)) {
        finding = finding_new(FINDING_INCOMPLETE, SEVERITY_WARNING,
                              MARK_SYMBOL " waits for something outside its launch", kernel);
        finding_help(finding, "check it with --engine=cpu, which runs it beside the host and the "
                              "other streams");
    } else if (loops && stoppage->polls_host && stoppage->why.waiter.call &&
               !all_at_mbarriers(census)) {
        finding =
            finding_new(FINDING_DEADLOCK, SEVERITY_ERROR,
                        MARK_SYMBOL " never ends: it polls host memory, while the host waits for "
                                    "it in %s",
                        kernel, stoppage->why.waiter.call);
        finding_help(finding,
                     "if the host is to release the kernel, do so before that call, or from "
                     "another thread%s",
                     stoppage->why.behind.call
                         ? ". If later work is to, issue that to another, non-blocking stream"
                         : "");
    } else if (loops && unstarted && !all_at_mbarriers(census)) {
        finding = finding_new(FINDING_DEADLOCK, SEVERITY_ERROR,
                              MARK_SYMBOL " never ends: all %s that fit on the device are "
                                          "waiting, and %s cannot start until one of them ends",
                              kernel, words_count(stoppage->resident_blocks, "block").text,
                              words_number(unstarted).text);
        finding_help(finding,
                     "blocks may wait for later ones only if the whole grid is resident. Launch at "
                     "most %s, with cudaLaunchCooperativeKernel, or split the kernel in two",
                     words_count(stoppage->resident_blocks, "block").text);
    } else {
        finding =
            finding_new(FINDING_DEADLOCK, SEVERITY_ERROR,
                        MARK_SYMBOL " never ends: every thread is waiting for another", kernel);
        finding_help(finding, "%s",
                     of_mbarrier ? of_mbarrier
                     : loops     ? "no thread that is still running can change what this loop "
                                   "tests. Check who should set it, and that they can get there"
                                 : "check that each barrier is reached by as many threads as it "
                                   "expects, and in the same order by all");
    }
    return finding;
}

static void add_outside(Finding *finding, const Standstill *why) {
    if (why->waiter.call) finding_at_occasion(finding, "call", why->waiter, "the host waits here");
    if (why->behind.call)
        finding_at_occasion(finding, "call", why->behind,
                            "this cannot start before the kernel ends, so it cannot release it");
    if (why->other_waiting)
        finding_note(finding, "%s in other streams can go no further either",
                     words_count(why->other_waiting, "kernel").text);
}

static void add_crowd(Finding *finding, const LaunchInfo *launch, const Crowd *crowd) {
    finding_at_device(
        finding,
        crowd->waiting   ? "barrier"
        : crowd->passing ? "kernel"
                         : "loop",
        crowd->place, "%s %s here, such as %s%s", words_count(crowd->threads, "thread").text,
        crowd->waiting   ? "waiting"
        : crowd->passing ? "running"
                         : "looping",
        words_thread(launch, crowd->block, crowd->thread).text, debt_text(crowd->debt).text);
    finding_testimony(finding, &crowd->testimony);
}

// One block's deadlock ends the launch, and other blocks may just have begun.
static void leave_out_bystanders(Census *census) {
    while (census->count > 1 && census->items[0].passing && !census->items[0].waiting &&
           VEC_LAST(census).waiting) {
        testimony_free(&census->items[0].testimony);
        memmove(census->items, census->items + 1, --census->count * sizeof(Crowd));
    }
}

// A launch that is stopped between two blocks has no thread to show.
static void send_report(Census *census, const Stoppage *stoppage) {
    const LaunchInfo *launch = stoppage->launch;
    if (census->count) qsort(census->items, census->count, sizeof(Crowd), loops_first);
    if (stoppage->hang != HANG_STOPPED) leave_out_bystanders(census);
    const Place *first = census->count ? census->items[0].place : kernel_first_place(launch->code);
    Finding *finding = describe_hang(census, stoppage);
    for (size_t i = 0; i < MIN(census->count, SHOWN_CROWDS); i++)
        add_crowd(finding, launch, &census->items[i]);
    if (!census->count)
        finding_at_device(finding, "kernel", first, "it was stopped between two blocks");
    finding_at_launch(finding, launch);
    add_outside(finding, &stoppage->why);
    finding_send(finding, hash_place(hash_mix(FINDING_DEADLOCK, stoppage->hang), first), 1);
}

void census_report(Census *census, const Stoppage *stoppage) {
    if (stoppage->hang && (census->count || stoppage->hang == HANG_STOPPED) &&
        stoppage->why.kind != STANDSTILL_FOLLOWING)
        send_report(census, stoppage);
    VEC_EACH (crowd, census) testimony_free(&crowd->testimony);
    VEC_FREE(census);
}
