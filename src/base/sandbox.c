// The kernel copies private memory when it is written. Shared mappings are made read-only here, and
// a fault handler gives a private copy of each page that is written.
#include "base/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The C library's own, which neither warpgrind nor a sanitizer stands in for.
extern int libc_sigaction(int, const struct sigaction *, struct sigaction *) __asm__("__sigaction");

enum { PAGE = 4096, MOST_SHARED_RANGES = 1 << 14, WAITING_FACTOR = 10, KEPT_FILE = 3 };

typedef struct SharedRange {
    u8 *begin, *end;
    u8 *copy; // that is to take its place, or NULL
} SharedRange;

static void *answers;
static size_t answer_bytes;
static bool inside, shares_nothing, opens_any_page;
static SharedRange *ranges;
static size_t range_count;

void *sandbox_open(size_t size) {
    answers = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    answer_bytes = size;
    return answers == MAP_FAILED ? NULL : answers;
}

bool sandbox_is_inside(void) { return inside; }

void sandbox_close(void) { munmap(answers, answer_bytes); }

static _Noreturn void leave(int status) {
    for (;;) syscall(SYS_exit_group, status);
}

static void fail(void) { leave(EXIT_FAILURE); }

static void block_signals(u64 set, u64 *before) {
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &set, before, sizeof set);
}

static bool make_private(u8 *pages, size_t size) {
    if (mprotect(pages, size, PROT_READ)) return false;
    u8 *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return false;
    memcpy(copy, pages, size);
    return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages) != MAP_FAILED;
}

static void copy_on_write(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    u8 *page = (u8 *)info->si_addr - (uintptr_t)info->si_addr % PAGE;
    for (const SharedRange *range = ranges; range < ranges + range_count; range++)
        if (page >= range->begin && page < range->end && make_private(page, PAGE)) return;
    if (opens_any_page && make_private(page, PAGE)) return;
    fail();
}

static void protect_shared_memory(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) fail();
    ranges = xalloc(MOST_SHARED_RANGES * sizeof *ranges);
    SharedRange range = {0};
    char modes[5];
    while (fscanf(maps, "%p-%p %4s%*[^\n]", (void **)&range.begin, (void **)&range.end, modes) ==
           3) {
        if (modes[1] != 'w' || modes[3] != 's' || range.begin == answers) continue;
        if (range_count == MOST_SHARED_RANGES) fail();
        ranges[range_count++] = range;
    }
    fclose(maps);
    for (size_t i = 0; i < range_count; i++)
        if (mprotect(ranges[i].begin, (size_t)(ranges[i].end - ranges[i].begin), PROT_READ)) fail();
    libc_sigaction(
        SIGSEGV, &(struct sigaction){.sa_sigaction = copy_on_write, .sa_flags = SA_SIGINFO}, NULL);
}

static void kill_after(clockid_t clock, double seconds) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value.tv_sec = (time_t)seconds};
    when.it_value.tv_nsec = MAX((long)((seconds - (double)when.it_value.tv_sec) * 1e9), 1);
    timer_t timer;
    if (timer_create(clock, &event, &timer) || timer_settime(timer, 0, &when, NULL)) fail();
}

static void enter(int *kept) {
    if (!inside) {
        inside = true;
        on_out_of_memory(fail);
        if (!shares_nothing) protect_shared_memory();
        prctl(PR_SET_DUMPABLE, 0);
    }
    if (kept && (*kept = dup2(*kept, KEPT_FILE)) < 0) fail();
    if (syscall(SYS_close_range, 0, KEPT_FILE - 1, 0) ||
        syscall(SYS_close_range, kept ? KEPT_FILE + 1 : KEPT_FILE, ~0U, 0))
        fail();
    block_signals(~(UINT64_C(1) << (SIGSEGV - 1)), NULL);
}

// With no flags it is a fork whose end raises no signal, and that a plain wait does not see. The
// child has every signal blocked.
static long clone_quietly(void) {
    u64 program_mask = 0;
    block_signals(UINT64_MAX, &program_mask);
    long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child) block_signals(program_mask, NULL);
    return child;
}

long sandbox_fork(int *kept) {
    while (syscall(SYS_wait4, -1, NULL, WNOHANG | __WCLONE, NULL) > 0) continue;
    long child = clone_quietly();
    if (!child) enter(kept);
    return child;
}

// A whole mapping is replaced at once, since a process may have only so many.
void sandbox_keep(void *bytes, size_t size) {
    u8 *begin = (u8 *)bytes - (uintptr_t)bytes % PAGE;
    u8 *end = begin + align_up((uintptr_t)bytes % PAGE + size, PAGE);
    size_t first = 0;
    for (size_t last = range_count; first < last;) {
        size_t middle = (first + last) / 2;
        if (ranges[middle].end <= begin)
            first = middle + 1;
        else
            last = middle;
    }
    for (SharedRange *range = ranges + first; range < ranges + range_count && range->begin < end;
         range++) {
        u8 *from = MAX(begin, range->begin), *to = MIN(end, range->end);
        if (!range->copy)
            range->copy = mmap(NULL, (size_t)(range->end - range->begin), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (range->copy == MAP_FAILED) fail();
        memcpy(range->copy + (from - range->begin), from, (size_t)(to - from));
    }
}

void sandbox_detach(void) {
    for (const SharedRange *range = ranges; range < ranges + range_count; range++) {
        size_t size = (size_t)(range->end - range->begin);
        if (range->copy && mremap(range->copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                                  range->begin) == MAP_FAILED)
            fail();
    }
    opens_any_page = true;
}

void sandbox_needs_no_protection(void) { shares_nothing = true; }

void sandbox_leave(void) { leave(EXIT_SUCCESS); }

static _Noreturn void run_inside(void (*function)(void *), void *argument, double seconds) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    kill_after(CLOCK_PROCESS_CPUTIME_ID, seconds);
    kill_after(CLOCK_MONOTONIC, WAITING_FACTOR * seconds);
    enter(NULL);
    function(argument);
    leave(EXIT_SUCCESS);
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

bool sandbox_run(void (*function)(void *), void *argument, double seconds, double *spent) {
    int program_errno = errno, status = -1;
    struct rusage usage = {0};
    long child = clone_quietly();
    if (!child) run_inside(function, argument, seconds);
    while (child > 0 && syscall(SYS_wait4, child, &status, __WALL, &usage) < 0 && errno == EINTR) {
    }
    *spent += seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    errno = program_errno;
    return !status;
}
