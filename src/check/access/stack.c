#include "check/access/stack.h"

#include "check/words.h"

enum { LARGEST_STACK = 512 << 10 };

// A GPU's frames also hold registers that PTX does not show, so this leaves room.
static u64 advisable_limit(const DeepCall *call) {
    enum { UNSEEN_BYTES = 64 };
    return align_up(call->use.likely + (u64)call->depth * UNSEEN_BYTES, 1024);
}

void report_stack_overflow(const DeepCall *call) {
    bool sure = call->use.least > call->limit;
    u64 key = hash_mix(hash_mix(FINDING_STACK_OVERFLOW, (uintptr_t)call->launch->kernel), sure);
    if (finding_repeat(key, 1)) return;
    Finding *finding = finding_new(
        FINDING_STACK_OVERFLOW, sure ? SEVERITY_ERROR : SEVERITY_WARNING,
        MARK_SYMBOL " goes %s deep, and %s the stack of %s that each thread has",
        call->launch->kernel, words_count(call->depth, "call").text,
        sure ? "overflows" : "very likely overflows", words_count(call->limit, "byte").text);
    finding_at_device(finding, "call", call->place,
                      "%s calls " MARK_SYMBOL " here, and needs %s %s",
                      words_thread(call->launch, call->block, call->thread).text, call->function,
                      sure ? "at least" : "about",
                      words_count(sure ? call->use.least : call->use.likely, "byte").text);
    finding_at_launch(finding, call->launch);
    finding_note(finding, "the driver sizes the stack itself only for a kernel with no recursion");
    if (call->endless || call->use.likely > LARGEST_STACK)
        finding_help(finding,
                     "see that the recursion ends. A stack has at most 512 KiB, so one that "
                     "really goes so deep must become a loop");
    else
        finding_help(finding,
                     "call cudaDeviceSetLimit(cudaLimitStackSize, %" PRIu64
                     ") before the launch, or turn the recursion into a loop. On a GPU the launch "
                     "fails, usually with an illegal memory access",
                     MIN(advisable_limit(call), LARGEST_STACK));
    finding_number(finding, "block", (i64)call->block);
    finding_number(finding, "thread", call->thread);
    finding_number(finding, "value", call->use.likely);
    finding_number(finding, "limit", (i64)call->limit);
    finding_send(finding, key, 1);
}
