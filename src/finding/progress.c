#include "finding/progress.h"

#include "finding/journal.h"

#include "base/settings.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void end_by(int number) {
    signal(number, SIG_DFL);
    kill(getpid(), number);
}

// A signal that would end the process at once waits until the launch has said where its threads
// are.
static void on_fatal_signal(int number) {
    Journal *to = journal();
    to->stop = (u32)number;
    if (!to->running) end_by(number);
}

static void catch_fatal_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(numbers) && settings()->record_folder; i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) || action.sa_handler != SIG_DFL) continue;
        action = (struct sigaction){.sa_handler = on_fatal_signal, .sa_flags = SA_RESTART};
        sigaction(numbers[i], &action, NULL);
    }
}

bool progress_program_awaits_signal(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (!sigaction(numbers[i], NULL, &action) && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN && action.sa_handler != on_fatal_signal)
            return true;
    }
    return false;
}

static void raise_flag(_Atomic u32 *flag) {
    if (!atomic_load_explicit(flag, memory_order_relaxed)) *flag = true;
}

void progress_cuda_used(void) { raise_flag(&journal()->cuda_used); }

void progress_float_atomics_used(void) { raise_flag(&journal()->float_atomics); }

void progress_launch_runs(const char *kernel, u64 grid_blocks, u64 blocks) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Journal *to = journal();
    pthread_once(&once, catch_fatal_signals);
    // The process may be ended, or stopped, in the middle of this.
    if (settings()->fail_fast || settings()->debugging) fflush(stdout);
    size_t length = strnlen(kernel, sizeof to->kernel - 1);
    memcpy(to->kernel, kernel, length);
    to->kernel[length] = '\0';
    atomic_store_explicit(&to->grid_blocks, grid_blocks, memory_order_relaxed);
    atomic_store_explicit(&to->blocks, blocks, memory_order_relaxed);
    atomic_store_explicit(&to->blocks_done, 0, memory_order_relaxed);
    atomic_store_explicit(&to->running, to->running + 1, memory_order_release);
}

void progress_blocks_done(u64 blocks) {
    atomic_store_explicit(&journal()->blocks_done, blocks, memory_order_relaxed);
}

// A launch that ends by itself just then has said nothing, so the launcher waits for the next.
void progress_launch_rests(bool was_cut_short) {
    Journal *to = journal();
    to->running = to->running - 1;
    if (to->stop && (was_cut_short || to->stop != SIGKILL) && settings()->record_folder)
        end_by((int)to->stop);
}

bool progress_stop_requested(void) {
    return atomic_load_explicit(&journal()->stop, memory_order_relaxed);
}

bool progress_needs_verdict(void) {
    const Settings *chosen = settings();
    return (chosen->fail_fast || chosen->debugging) && chosen->record_folder &&
           journal()->grave != journal()->grave_passed;
}

// A launcher that has gone, or cannot see the journal, does not hold the program up for long.
// A debugger holds it for as long as its user likes, provided that the folder is still there.
void progress_await_verdict(void) {
    enum { PATIENCE_SECONDS = 30, NAP_MICROSECONDS = 2000 };
    Journal *to = journal();
    u64 grave = to->grave;
    to->awaits_verdict++;
    for (double end = seconds_now() + PATIENCE_SECONDS;
         to->grave_passed < grave &&
         (settings()->debugging ? !access(settings()->record_folder, F_OK) : seconds_now() < end);)
        usleep(NAP_MICROSECONDS);
    to->awaits_verdict--;
    if (to->grave_passed < grave) to->grave_passed = grave;
}
u64 progress_launches_ended(void) { return journal()->launches[OUTCOME_CHECKED]; }
