#include "host/replayer/confine.h"

#include "base/printable.h"
#include "base/sandbox.h"
#include "base/settings.h"
#include "base/threads.h"
#include "base/vec.h"
#include "engine/cpu/debug/stub.h"
#include "finding/journal.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_OUTPUT_BYTES = 1 << 20, LOOK_MICROSECONDS = 10000 };

static u32 most_mib;

static void give_up_for_memory(void) {
    Finding *finding =
        finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                    "the replay was stopped, since it needs more than %u MiB of memory", most_mib);
    finding_help(finding, "--replay-memory=MIB allows more");
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, most_mib), 1);
    _exit(EXIT_INCOMPLETE);
}

// A limit on addresses would not do: buffers keep their sizes, but take memory only where touched.
static void *watch_memory(void *unused) {
    for (struct rusage usage; !getrusage(RUSAGE_SELF, &usage); usleep(LOOK_MICROSECONDS))
        if (usage.ru_maxrss >> 10 > most_mib) give_up_for_memory();
    return unused;
}

static ssize_t write_tamed(void *cookie, const char *text, size_t size) {
    static size_t written;
    FILE *out = cookie;
    if (written < MOST_OUTPUT_BYTES) {
        write_printable(out, text, MIN(size, MOST_OUTPUT_BYTES - written));
        if ((written += size) >= MOST_OUTPUT_BYTES) fputs("\n(the rest is left out)\n", out);
        fflush(out);
    }
    return (ssize_t)size;
}

// A kernel's printf goes to stdout. Only the text of a failed assertion goes to stderr, and the
// finding says as much.
static void tame_output(void) {
    read_as_utf8();
    stdout = fopencookie(stdout, "w", (cookie_io_functions_t){.write = write_tamed});
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){0});
    if (!stdout || !stderr) _exit(EXIT_INCOMPLETE);
    setvbuf(stdout, NULL, _IONBF, 0);
}

typedef VEC(struct sock_filter) CallFilter;

#define ADD(filter, ...) VEC_PUSH(filter, (struct sock_filter)__VA_ARGS__)
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
// The C library does without a call that gives this error, as it does with clone3.
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS)

static void allow(CallFilter *filter, u32 call) {
    ADD(filter, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    ADD(filter, ALLOW);
}

// `test` is BPF_JEQ or BPF_JSET, of the first argument.
static void allow_if(CallFilter *filter, u32 call, u16 test, u32 value) {
    ADD(filter, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4));
    ADD(filter, LOAD(args[0]));
    ADD(filter, BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1));
    ADD(filter, ALLOW);
    ADD(filter, REFUSE);
}

// To talk over the sockets that it is given, and to copy itself. A copy is confined as it is.
static void allow_debugging(CallFilter *filter) {
    static const u32 calls[] = {SYS_sendmsg, SYS_recvmsg, SYS_wait4,
                                SYS_dup2,    SYS_close,   SYS_close_range};
    for (size_t i = 0; i < COUNT_OF(calls); i++) allow(filter, calls[i]);
    ADD(filter, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 4));
    ADD(filter, LOAD(args[0]));
    ADD(filter, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1));
    ADD(filter, ALLOW);
    ADD(filter, LOAD(nr));
}

// It may use the files that it has open: its standard streams and its journal.
static bool filter_calls(void) {
    static const u32 calls[] = {SYS_futex,
                                SYS_sched_yield,
                                SYS_mmap,
                                SYS_munmap,
                                SYS_mremap,
                                SYS_madvise,
                                SYS_mprotect,
                                SYS_brk,
                                SYS_write,
                                SYS_fallocate,
                                SYS_fstat,
                                SYS_getpid,
                                SYS_gettid,
                                SYS_getcpu,
                                SYS_getrusage,
                                SYS_rseq,
                                SYS_set_robust_list,
                                SYS_clock_gettime,
                                SYS_clock_nanosleep,
                                SYS_restart_syscall,
                                SYS_rt_sigaction,
                                SYS_rt_sigprocmask,
                                SYS_rt_sigreturn,
                                SYS_sched_getaffinity,
                                SYS_exit,
                                SYS_exit_group};
    CallFilter filter = {0};
    ADD(&filter, LOAD(arch));
    ADD(&filter, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0));
    ADD(&filter, REFUSE);
    ADD(&filter, LOAD(nr));
    for (size_t i = 0; i < COUNT_OF(calls); i++) allow(&filter, calls[i]);
    if (settings()->debugging) allow_debugging(&filter);
    allow_if(&filter, SYS_clone, BPF_JSET, CLONE_THREAD);
    allow_if(&filter, SYS_kill, BPF_JEQ, (u32)getpid());
    allow_if(&filter, SYS_tgkill, BPF_JEQ, (u32)getpid());
    allow_if(&filter, SYS_prlimit64, BPF_JEQ, 0);
    ADD(&filter, REFUSE);
    struct sock_fprog program = {(u16)filter.count, filter.items};
    bool done = !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
                !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
    VEC_FREE(&filter);
    return done;
}

bool confine(u32 memory_mib, Error *error) {
    most_mib = memory_mib;
    close(STDIN_FILENO);
    close_range(STDERR_FILENO + 1, ~0U, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    journal_keep_open();
    if (settings()->debugging) stub_connect(), sandbox_needs_no_protection();
    on_out_of_memory(give_up_for_memory);
    tame_output();
    if (!filter_calls()) return error_set(error, "Linux refuses to confine it with seccomp: %m");
    return thread_start(watch_memory, NULL) || error_set(error, "it cannot start a thread");
}
