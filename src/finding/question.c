#include "finding/question.h"

#include "base/spare_stack.h"

#include <unwind.h>

// A process asks no more than this, so that questions leave room in the journal.
enum { MOST_IN_ALL = 4096, FRAME_POINTER_REGISTER = 6 };

static _Atomic u32 asked;

typedef struct FrameSearch {
    VariableSite *site;
    u64 pc;
} FrameSearch;

// The unwinder gives a frame's stack pointer, which is also where the frame before it ends.
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument) {
    FrameSearch *search = argument;
    VariableSite *site = search->site;
    u64 stack_pointer = _Unwind_GetCFA(context);
    if (stack_pointer > site->address) {
        if (site->stack_pointer) site->return_slot = stack_pointer - sizeof(void *);
        return _URC_END_OF_STACK;
    }
    search->pc = _Unwind_GetIP(context) - 1;
    site->stack_pointer = stack_pointer;
    site->frame_pointer = _Unwind_GetGR(context, FRAME_POINTER_REGISTER);
    return _URC_NO_REASON;
}

bool variable_site_find(u64 address, VariableSite *site) {
    *site = (VariableSite){.address = address};
    FrameSearch search = {site, address};
    if (asked >= MOST_IN_ALL) return false;
    if (thread_stack_holds(address)) {
        // From a coroutine, the unwinder would not come to the thread's own frames.
        if (!thread_stack_holds((uintptr_t)__builtin_frame_address(0))) return false;
        _Unwind_Backtrace(visit_frame, &search);
        if (site->return_slot <= address) return false;
    }
    site->frame = stack_place_in_module(search.pc);
    return site->frame.module;
}

void question_send(Finding *finding, const VariableSite *site, u64 key) {
    finding_string(finding, QUESTION_MODULE, site->frame.module);
    finding_number(finding, QUESTION_ADDRESS, (i64)site->frame.address);
    if (site->return_slot) {
        u64 call_frame = site->return_slot + sizeof(void *);
        finding_number(finding, QUESTION_FROM_CALL_FRAME, (i64)(site->address - call_frame));
        finding_number(finding, QUESTION_FROM_STACK_POINTER,
                       (i64)(site->address - site->stack_pointer));
        finding_number(finding, QUESTION_FROM_FRAME_POINTER,
                       (i64)(site->address - site->frame_pointer));
    }
    asked++;
    finding_send(finding, key, 1);
}
