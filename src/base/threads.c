#include "base/threads.h"

#include "base/text.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OWN_NAME "warpgrind-own"

bool thread_start(void *(*function)(void *), void *argument) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGTRAP);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&thread, NULL, function, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started) return false;
    pthread_setname_np(thread, OWN_NAME);
    pthread_detach(thread);
    return true;
}

static void read_line(int thread_id, const char *name, char *line, int size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", thread_id, name);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, size, file)) *line = '\0';
    if (file) fclose(file);
}

// The line is "running", or a system call's number and its arguments. The fourth of futex is its
// time limit.
static u32 *count_for(ProgramThreads *threads, const char *line) {
    char *rest = NULL;
    long number = strtol(line, &rest, 10);
    if (rest == line || number < 0 || number == SYS_nanosleep || number == SYS_clock_nanosleep)
        return &threads->active;
    if (number != SYS_futex) return &threads->in_io;
    u64 limit = 0;
    for (int i = 0; i < 4; i++) limit = strtoull(rest, &rest, 16);
    return limit ? &threads->active : &threads->blocked;
}

static bool has_one_thread;

void program_has_one_thread(void) { has_one_thread = true; }

// So do the threads of a real driver, unless they are in one of the program's host functions.
static bool awaits_events(const char *syscall_line) {
    long number = strtol(syscall_line, NULL, 10);
    return number == SYS_poll || number == SYS_ppoll || number == SYS_futex;
}

ProgramThreads program_threads(bool (*is_excluded)(int thread_id)) {
    ProgramThreads threads = {0};
    if (has_one_thread) return threads;
    DIR *folder = opendir("/proc/self/task");
    if (!folder) return (ProgramThreads){.active = 1};
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int id = (int)strtol(entry->d_name, NULL, 10);
        char line[256];
        if (!id || id == gettid() || is_excluded(id)) continue;
        read_line(id, "comm", line, sizeof line);
        if (same_text(line, OWN_NAME "\n")) continue;
        bool is_drivers = starts_with(line, "cuda-") || starts_with(line, "cuda0");
        read_line(id, "syscall", line, sizeof line);
        if (is_drivers && awaits_events(line)) continue;
        ++*count_for(&threads, line);
    }
    closedir(folder);
    return threads;
}
