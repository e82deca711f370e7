// The counters behind the summary and the progress line.
#include "finding/journal.h"

#include <string.h>

static void raise_flag(_Atomic u32 *flag) {
    if (!atomic_load_explicit(flag, memory_order_relaxed)) *flag = true;
}

void progress_cuda_used(void) { raise_flag(&journal()->cuda_used); }

void progress_float_atomics_used(void) { raise_flag(&journal()->float_atomics); }

void progress_launch_begins(const char *kernel, u64 blocks) {
    Journal *to = journal();
    size_t length = strnlen(kernel, sizeof to->kernel - 1);
    memcpy(to->kernel, kernel, length);
    to->kernel[length] = '\0';
    atomic_store_explicit(&to->blocks, blocks, memory_order_relaxed);
    atomic_store_explicit(&to->blocks_done, 0, memory_order_relaxed);
    atomic_store_explicit(&to->running, true, memory_order_release);
}

void progress_blocks_done(u64 blocks) {
    atomic_store_explicit(&journal()->blocks_done, blocks, memory_order_relaxed);
}

void progress_launch_ends(LaunchOutcome outcome, u64 threads) {
    Journal *to = journal();
    to->launches[outcome]++;
    if (outcome == LAUNCH_CHECKED) to->threads += threads;
    if (outcome != LAUNCH_REFUSED) atomic_store_explicit(&to->running, false, memory_order_release);
}

bool progress_stop_requested(void) {
    return atomic_load_explicit(&journal()->stop, memory_order_relaxed);
}
