// The host's own faults in warpgrind's memory. They are synchronous and come from the program's
// code, which holds none of our locks, so the handler may report as any function does.
#include "check/access/lifetime.h"
#include "check/streams/watch.h"
#include "check/words.h"

#include <errno.h>
#include <signal.h>
#include <ucontext.h>

static struct sigaction previous;

static Touch touch_of(const ucontext_t *context) {
#ifdef __x86_64__
    enum { PAGE_FAULT_WRITE = 2 };
    return context->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_WRITE ? TOUCH_WRITE : TOUCH_READ;
#else
    (void)context;
    return TOUCH_WRITE; // conflicts with whatever the page was protected for
#endif
}

static Finding *describe(const Allocation *allocation, Touch touch) {
    const char *verb = words_verb(touch), *noun = words_memory_kind(allocation->kind);
    Finding *finding;
    if (!memory_host_visible(allocation)) {
        finding = finding_new(
            FINDING_DEVICE_POINTER, SEVERITY_ERROR,
            "the host %s through " MARK_NAME(0, "a pointer") ", which points to device memory",
            verb);
        finding_help(finding,
                     "only kernels can use this pointer. Move the data with cudaMemcpy, or "
                     "allocate it with cudaMallocManaged; release it with cudaFree");
    } else if (!allocation->live) {
        finding = finding_new(FINDING_USE_AFTER_FREE, SEVERITY_ERROR,
                              "the host %s a %s after it was freed", verb, noun);
        finding_help(finding, "free the buffer after its last use");
    } else {
        finding = finding_new(FINDING_OUT_OF_BOUNDS, SEVERITY_ERROR, "the host %s outside %s", verb,
                              words_sized(allocation->size, 0, noun).text);
        finding_help(finding, "guard the index, and check that the size was given in bytes");
    }
    return finding;
}

static void report(const Allocation *allocation, i64 offset, Touch touch, StackId stack) {
    u64 key = hash_mix(FINDING_DEVICE_POINTER, stack);
    if (finding_repeat(key, 1)) return;
    Finding *finding = describe(allocation, touch);
    finding_at_host(finding, words_role(touch), stack,
                    "the host %s byte %" PRId64 " here, and crashes", words_verb(touch), offset);
    finding_at_allocation(finding, allocation);
    finding_string(finding, "space", "global");
    finding_string(finding, "access", words_role(touch));
    finding_number(finding, "object_size", (i64)allocation->size);
    finding_number(finding, "offset", offset);
    finding_send(finding, key, 1);
}

static void pass_on(int number, siginfo_t *info, void *context) {
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
        // A fault comes again as soon as this returns; a signal that was sent does not.
        sigaction(number, &previous, NULL);
        if (info->si_code <= 0) raise(number);
    } else if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else {
        previous.sa_handler(number);
    }
}

static void on_fault(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    u64 address = (uintptr_t)info->si_addr;
    Allocation *allocation = info->si_code == SEGV_ACCERR ? memory_near(address) : NULL;
    if (!allocation || allocation->kind == MEMORY_REGISTERED) {
        pass_on(number, info, context);
        return;
    }
    u64 offset = address - allocation->base;
    StackId stack = stack_capture_signal(context);
    if (allocation->live && allocation->guardable &&
        offset < align_up(allocation->size, PAGE_BYTES)) {
        watch_host_faults(allocation, offset, touch_of(context), stack);
    } else {
        report(allocation, (i64)offset, touch_of(context), stack);
        pass_on(number, info, context);
    }
    errno = saved_errno;
}

void lifetime_watch_host(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGSEGV, &action, &previous);
}
