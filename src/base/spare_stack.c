#include "base/spare_stack.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { SPARE_BYTES = 8 << 20, GUARD_BYTES = 64 << 10, ENOUGH_BYTES = 1 << 20, KEPT_STACKS = 8 };

static u8 *_Atomic unused[KEPT_STACKS];
static _Thread_local bool in_use;
static _Thread_local struct { u64 low, high; } own;

#ifdef __x86_64__
void call_with_stack(void *argument, void (*function)(void *), u8 *top);
__asm__(".text; .type call_with_stack, @function\n"
        "call_with_stack: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp\n"
        "call *%rsi\n"
        "leave; .cfi_def_cfa %rsp, 8\n"
        "ret; .cfi_endproc");
#else
#define call_with_stack(argument, function, top) (function)(argument)
#endif

static u8 *take(void) {
    for (u32 i = 0; i < KEPT_STACKS; i++) {
        u8 *stack = atomic_exchange(&unused[i], NULL);
        if (stack) return stack;
    }
    u8 *stack = mmap(NULL, SPARE_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) out_of_memory();
    mprotect(stack, GUARD_BYTES, PROT_NONE);
    return stack;
}

static void give_back(u8 *stack) {
    for (u32 i = 0; stack && i < KEPT_STACKS; i++) stack = atomic_exchange(&unused[i], stack);
    if (stack) munmap(stack, SPARE_BYTES);
}

void spare_stack_run(void (*function)(void *), void *argument) {
    u8 *stack = take();
    bool before = in_use;
    in_use = true;
    call_with_stack(argument, function, stack + SPARE_BYTES);
    in_use = before;
    give_back(stack);
}

bool spare_stack_in_use(void) { return in_use; }

static COLD void find_own_stack(void) {
    pthread_attr_t attributes;
    void *low = NULL;
    size_t size = 1; // a stack that holds nothing, if the C library cannot tell
    if (!pthread_getattr_np(pthread_self(), &attributes)) {
        pthread_attr_getstack(&attributes, &low, &size);
        pthread_attr_destroy(&attributes);
    }
    own.low = (uintptr_t)low;
    own.high = own.low + size;
}

bool thread_stack_holds(u64 address) {
    if (!own.high) find_own_stack();
    return address > own.low && address < own.high;
}

// A coroutine's stack lies elsewhere, and its size is unknown.
void spare_stack_run_if_short(void (*function)(void *), void *argument) {
    u64 here = (uintptr_t)__builtin_frame_address(0);
    if (in_use || (thread_stack_holds(here) && here - own.low >= ENOUGH_BYTES))
        function(argument);
    else
        spare_stack_run(function, argument);
}
