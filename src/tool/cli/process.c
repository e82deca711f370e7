#include "tool/cli/process.h"
#include "tool/cli/descendants.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static sigset_t held, inherited;

void signals_hold(void) {
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
        struct sigaction action;
        sigaction(passed_on[i], NULL, &action);
        if (action.sa_handler != SIG_IGN) sigaddset(&held, passed_on[i]);
    }
    sigaddset(&held, SIGCHLD);
    // A closed log, or one report too large for ulimit -f, must not cost the other reports.
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &held, &inherited);
    prctl(PR_SET_CHILD_SUBREAPER, 1); // so that orphans can still be followed and stopped
    descendants_exclude_present();
}

static void redirect(int from, int to) {
    if (from >= 0) dup2(from, to);
}

bool child_start(Child *child, const char *path, char *const *argv, Streams streams, Error *error) {
    int failure[2], cause = 0;
    if (pipe2(failure, O_CLOEXEC)) return error_set(error, "cannot run %s: %m", argv[0]);
    fflush(NULL);
    *child = (Child){.pid = fork()};
    if (child->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &inherited, NULL);
        redirect(streams.input, STDIN_FILENO);
        redirect(streams.output, STDOUT_FILENO);
        redirect(streams.error, STDERR_FILENO);
        execv(path, argv);
        _exit(write(failure[1], &errno, sizeof errno) > 0 ? 127 : 126);
    }
    if (child->pid < 0) cause = errno;
    close(failure[1]);
    bool failed = child->pid < 0 || read(failure[0], &cause, sizeof cause) > 0;
    close(failure[0]);
    if (!failed) return true;
    const char *why = cause == ENOENT ? "the interpreter or loader that it names is missing"
                      : cause == ENOEXEC
                          ? "it is neither a program for this machine nor a script with #!"
                          : strerror(cause);
    return error_set(error, "cannot run %s: %s", argv[0], why);
}

static void reap(Child *child) {
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        if (pid == child->pid) child->ended = true, child->wait_status = status;
}

void child_wait(Child *child, int milliseconds) {
    siginfo_t info;
    struct timespec patience = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    int number = sigtimedwait(&held, &info, &patience);
    if (number > 0 && number != SIGCHLD && number != SIGPIPE && number != SIGXFSZ) {
        // The terminal signals the whole process group, so the child has those already.
        if (info.si_code <= 0 && !child->ended) kill(child->pid, number);
        if (number != SIGUSR1 && number != SIGUSR2) child->interrupts++, child->interrupt = number;
    }
    reap(child);
}

int exit_status_of(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void child_kill_all(Child *child) {
    bool any = true;
    for (double end = seconds_now() + 5; any && seconds_now() < end; usleep(2000)) {
        reap(child);
        Pids left = descendants();
        VEC_EACH (pid, &left) kill(*pid, SIGKILL);
        any = left.count;
        VEC_FREE(&left);
    }
    reap(child);
    if (!child->ended) child->ended = true, child->wait_status = SIGKILL;
}

bool standard_streams_occupy(void) {
    bool error_closed = fcntl(STDERR_FILENO, F_GETFD) < 0;
    int file = 0;
    do file = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (file >= 0 && file <= STDERR_FILENO);
    close(file);
    return error_closed;
}
