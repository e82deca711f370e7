#include "host/children.h"

#include "base/settings.h"
#include "base/text.h"
#include "base/vec.h"
#include "code/image/elf_file.h"
#include "finding/journal.h"
#include "finding/noticeboard.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#define SANITIZER "ASAN_OPTIONS="

// As the process started: the path of the library that is preloaded, and the NAME=VALUE of each
// variable that the launcher set.
static const char *library;
static const char *libraries; // the same, and on the GPU engine the one that follows it
static VEC(const char *) variables;

// The first element of a list of paths, separated as in LD_PRELOAD, that is a library of ours.
static const char *own_library_in(const char *list, size_t *length) {
    for (; list && *list; list += *length + (list[*length] != '\0')) {
        *length = strcspn(list, " :");
        const char *slash = memrchr(list, '/', *length);
        if (slash && starts_with(slash, "/libwarpgrind")) return list;
    }
    return NULL;
}

__attribute__((constructor)) static void remember_environment(void) {
    size_t length = 0;
    const char *own = own_library_in(getenv("LD_PRELOAD"), &length);
    if (!own || !settings()->record_folder) return;
    library = xformat("%.*s", (int)length, own);
    size_t more = 0;
    if (own[length] && own_library_in(own + length + 1, &more) == own + length + 1 &&
        starts_with(own + length + 1 + more - strlen("-gpu.so"), "-gpu.so"))
        length += 1 + more;
    libraries = xformat("%.*s", (int)length, own);
    for (char **variable = environ; *variable; variable++)
        if (starts_with(*variable, "WARPGRIND_") || starts_with(*variable, "KOKKOS_TOOLS_LIBS=") ||
            starts_with(*variable, "NVTX_INJECTION64_PATH="))
            VEC_PUSH(&variables, xformat("%s", *variable));
}

// `start` is a name with its "=", or a whole variable of that name.
static const char *value_in(char *const *environment, const char *start) {
    size_t length = strcspn(start, "=") + 1;
    for (; environment && *environment; environment++)
        if (!strncmp(*environment, start, length)) return *environment + length;
    return NULL;
}

// Calls `start` with an environment that has what is missing. Settings that are there are left
// alone: they may be those of another warpgrind, which the program has started.
static int start_mended(char *const *environment, Starter *start, void *how) {
    size_t count = 0, length = 0;
    const char *preload = value_in(environment, PRELOAD) ?: "";
    const char *sanitizer = value_in(environment, SANITIZER) ?: "";
    bool has_library = own_library_in(preload, &length);
    bool has_settings = value_in(environment, "WARPGRIND_RECORDS=");
    bool has_option = strstr(sanitizer, ASAN_ANY_ORDER);
    if (has_library && has_settings && has_option) return start(how, environment);

    while (environment && environment[count]) count++;
    const char *mended[count + variables.count + 3], **next = mended;
    char new_preload[sizeof PRELOAD + strlen(libraries) + 1 + strlen(preload)];
    char new_sanitizer[sizeof SANITIZER + sizeof ASAN_ANY_ORDER + strlen(sanitizer)];
    sprintf(new_preload, PRELOAD "%s%s%s", libraries, *preload ? ":" : "", preload);
    sprintf(new_sanitizer, SANITIZER ASAN_ANY_ORDER "%s%s", *sanitizer ? ":" : "", sanitizer);
    for (size_t i = 0; i < count; i++)
        if ((has_library || !starts_with(environment[i], PRELOAD)) &&
            (has_option || !starts_with(environment[i], SANITIZER)))
            *next++ = environment[i];
    if (!has_library) *next++ = new_preload;
    if (!has_option) *next++ = new_sanitizer;
    VEC_EACH (variable, &variables)
        if (!has_settings && !value_in(environment, *variable)) *next++ = *variable;
    *next = NULL;
    return start(how, (char *const *)mended);
}

// As execvp would. False if there is no such program.
static bool find_program(const char *name, bool search_path, char path[PATH_MAX]) {
    if (!search_path || strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && !access(path, X_OK);
    for (const char *folders = getenv("PATH") ?: "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", name);
        if (!access(path, X_OK)) return true;
        if (!*(folders += length)) return false;
    }
}

static bool gains_privileges(const char *path) {
    struct stat file;
    if (geteuid() != getuid() || getegid() != getgid()) return true;
    return !stat(path, &file) && ((file.st_mode & S_ISUID && file.st_uid != getuid()) ||
                                  (file.st_mode & S_ISGID && file.st_gid != getgid()));
}

static bool runs_others_as_a_user(const char *path) {
    static const char *const names[] = {"sudo", "su", "doas", "pkexec", "sg", "newgrp"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (same_text(file_name(path), names[i])) return true;
    return false;
}

// Programs such as ldconfig and ping cannot be entered either, and are no loss.
static NoticeCause obstacle_to(const char *path) {
    if (faccessat(AT_FDCWD, library, R_OK, 0) ||
        faccessat(AT_FDCWD, settings()->record_folder, W_OK | X_OK, 0))
        return NOTICE_OTHER_USER;
    ElfFile file;
    bool privileged = gains_privileges(path);
    if (privileged && (runs_others_as_a_user(path) || geteuid() != getuid()))
        return NOTICE_SET_USER_ID;
    if (!elf_file_map(&file, path)) return NOTICE_NONE;
    Bytes names = elf_file_find(&file, ".dynstr");
    bool is_static = !elf_file_find(&file, ".interp").size;
    bool uses_cuda = (privileged || is_static) && (elf_file_find(&file, ".nv_fatbin").size ||
                                                   memmem(names.data, names.size, "libcuda", 7));
    elf_file_unmap(&file);
    return !uses_cuda ? NOTICE_NONE : is_static ? NOTICE_STATIC_PROGRAM : NOTICE_SET_USER_ID;
}

static void report_obstacle(const char *program, bool search_path) {
    int program_errno = errno;
    char path[PATH_MAX];
    NoticeCause cause = find_program(program, search_path, path) ? obstacle_to(path) : NOTICE_NONE;
    if (cause) notice_post(cause, path, 0);
    errno = program_errno;
}

int warpgrind_start_program(const char *program, bool search_path, char *const *environment,
                            Starter *start, void *how) {
    if (!library) return start(how, environment);
    report_obstacle(program, search_path);
    return start_mended(environment, start, how);
}

static int adopt(void *unused, char *const *environment) {
    (void)unused;
    if (environment == environ) return 0;
    for (; *environment; environment++)
        if (!same_text(value_in(environ, *environment), value_in(environment, *environment)))
            putenv(xformat("%s", *environment));
    return 0;
}

void warpgrind_mend_environment(void) {
    warpgrind_start_program("/bin/sh", false, environ, adopt, NULL);
}

void warpgrind_process_leaves(bool leaves) {
    journal_depart(leaves ? DEPARTURE_HASTY : DEPARTURE_NONE);
}
