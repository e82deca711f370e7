// The C library's ways to start a program or to end a process without exit. glibc's own functions
// call each other directly, which is why every form is listed.
#include "host/children.h"
#include "host/ctest.h"
#include "host/interpose.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EACH_NEXT(X)                                                                               \
    X(execve) X(execvpe) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(_exit) X(quick_exit)
FIND_NEXT(EACH_NEXT)

typedef struct ExecCall {
    const char *program;
    char *const *arguments;
    bool search_path;
    int folder, flags; // of execveat
} ExecCall;

static int call_exec(void *how, char *const *environment) {
    const ExecCall *call = how;
    warpgrind_process_leaves(true);
    if (call->folder != AT_FDCWD || call->flags)
        syscall(SYS_execveat, call->folder, call->program, call->arguments, environment,
                call->flags);
    else if (call->search_path)
        NEXT(execvpe)(call->program, call->arguments, environment);
    else
        NEXT(execve)(call->program, call->arguments, environment);
    warpgrind_process_leaves(false);
    return -1;
}

static int exec(const char *program, bool search_path, char *const *arguments,
                char *const *environment) {
    ExecCall call = {program, arguments, search_path, AT_FDCWD, 0};
    return warpgrind_start_program(program, search_path, environment, call_exec, &call);
}

IN_PLACE_OF_LIBC int execve(const char *path, char *const argv[], char *const envp[]) {
    return exec(path, false, argv, envp);
}

IN_PLACE_OF_LIBC int execv(const char *path, char *const argv[]) {
    return exec(path, false, argv, environ);
}

IN_PLACE_OF_LIBC int execvpe(const char *file, char *const argv[], char *const envp[]) {
    return exec(file, true, argv, envp);
}

IN_PLACE_OF_LIBC int execvp(const char *file, char *const argv[]) {
    return exec(file, true, argv, environ);
}

IN_PLACE_OF_LIBC int execveat(int fd, const char *path, char *const argv[], char *const envp[],
                              int flags) {
    ExecCall call = {path, argv, false, fd, flags};
    char whole[sizeof "/proc/self/fd/-2147483648/" + strlen(path)];
    sprintf(whole, "/proc/self/fd/%d%s%s", fd, *path ? "/" : "", path);
    return warpgrind_start_program(fd == AT_FDCWD || *path == '/' ? path : whole, false, envp,
                                   call_exec, &call);
}

IN_PLACE_OF_LIBC int fexecve(int fd, char *const argv[], char *const envp[]) {
    return execveat(fd, "", argv, envp, AT_EMPTY_PATH);
}

// The arguments end with NULL, which an environment may follow.
static int exec_list(const char *program, bool search_path, bool has_environment, const char *first,
                     va_list rest) {
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *)) count++;
    va_end(counted);
    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++) arguments[i] = va_arg(rest, char *);
    return exec(program, search_path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, search_path, has_environment)                                              \
    IN_PLACE_OF_LIBC int name(const char *path, const char *arg, ...) {                            \
        va_list rest;                                                                              \
        va_start(rest, arg);                                                                       \
        int result = exec_list(path, search_path, has_environment, arg, rest);                     \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

EXEC_LIST(execl, false, false)
EXEC_LIST(execlp, true, false) // NOLINT(readability-inconsistent-declaration-parameter-name)
EXEC_LIST(execle, false, true)

typedef struct SpawnCall {
    __typeof__(posix_spawn) *spawn;
    pid_t *pid;
    const char *program;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    char *const *arguments;
} SpawnCall;

static int call_spawn(void *how, char *const *environment) {
    const SpawnCall *call = how;
    return call->spawn(call->pid, call->program, call->actions, call->attributes, call->arguments,
                       environment);
}

#define SPAWN(name, search_path)                                                                   \
    IN_PLACE_OF_LIBC int name(                                                                     \
        pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,              \
        const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {                  \
        SpawnCall call = {NEXT(name), pid, path, file_actions, attrp, argv};                       \
        return warpgrind_start_program(path, search_path, envp, call_spawn, &call);                \
    }

SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true) // NOLINT(readability-inconsistent-declaration-parameter-name)

IN_PLACE_OF_LIBC int system(const char *command) {
    warpgrind_mend_environment();
    return NEXT(system)(command);
}

IN_PLACE_OF_LIBC FILE *popen(const char *command, const char *modes) {
    warpgrind_mend_environment();
    return NEXT(popen)(command, modes);
}

#define LEAVE(name, through)                                                                       \
    IN_PLACE_OF_LIBC void name(int status) {                                                       \
        warpgrind_process_leaves(true);                                                            \
        NEXT(through)(warpgrind_final_status(status));                                             \
        __builtin_unreachable();                                                                   \
    }

LEAVE(_exit, _exit)
LEAVE(_Exit, _exit)
LEAVE(quick_exit, quick_exit)
