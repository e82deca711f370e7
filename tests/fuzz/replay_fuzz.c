// Fuzz target: takes the input for the lines of a reproducer, and runs its launch. The sanitizers
// must see no access outside the engine's own memory, and the launch must stop when it is told to.
#include "base/settings.h"
#include "base/source_file.h"
#include "engine/replay/replay.h"
#include "finding/journal.h"
#include "sealed.h"

#include <signal.h>
#include <time.h>

enum { MOST_BUFFER_BYTES = 16 << 20, LAUNCH_NANOSECONDS = 30 * 1000 * 1000 };

static Journal *running;

static void stop_launch(int number) { running->stop = (u32)number; }

static void stop_after(long nanoseconds) {
    static timer_t timer;
    static bool is_made;
    if (!is_made) {
        signal(SIGVTALRM, stop_launch);
        timer_create(CLOCK_MONOTONIC,
                     &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM},
                     &timer);
    }
    is_made = true;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
}

// A real replay is ended from outside when it takes too much memory, which here would end the
// fuzzer.
static bool is_small(const Reproducer *saved) {
    u64 bytes = saved->launch.heap_limit + saved_spans_total(&saved->clusters);
    VEC_EACH (buffer, &saved->buffers) bytes += buffer->size;
    VEC_EACH (copy, &saved->downloads) bytes += copy->height * copy->depth * 64;
    return bytes <= MOST_BUFFER_BYTES;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size) {
    Reproducer saved;
    Error error;
    source_files_distrust(NULL);
    if (parse_sealed(&saved, data, size, &error) && is_small(&saved)) {
        *settings() = (Settings){.checks = (u32)saved.run.checks,
                                 .threads = 1,
                                 .simd = SIMD_PORTABLE, // a crash then repeats on any machine

                                 .seeded = saved.run.seeded,
                                 .seed = saved.run.seed};
        running = journal();
        stop_after(LAUNCH_NANOSECONDS);
        if (replay_run(&saved, &error)) replay_print_results(&saved, stdout);
        stop_after(0);
        replay_forget();
        journal_reset();
    }
    reproducer_free(&saved);
    return 0;
}
