// CTest does not tell a test its name. So the first process of each test leaves its command line
// for the launcher, which looks that up in CTest's list. The others find that process among their
// ancestors.
#include "host/ctest.h"

#include "base/settings.h"
#include "base/text.h"
#include "finding/journal.h"
#include "finding/test_log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEEPEST_ANCESTOR = 32, PATIENCE_MILLISECONDS = 120000, NAP_MILLISECONDS = 5 };

static u64 run;
static pid_t first_process; // of the test, if that is this one

// A number that no other process has, even one that gets the same pid later; 0 if it has gone.
static u64 identify(pid_t pid, pid_t *parent) {
    enum { PARENT_FIELD = 4, START_TIME_FIELD = 22 };
    char path[64], text[1024] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const char *at = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(file);
    for (int field = 3; at && (at = strchr(at + 1, ' ')); field++) {
        if (field == PARENT_FIELD) *parent = (pid_t)strtol(at, NULL, 10);
        if (field == START_TIME_FIELD) return hash_mix((u64)pid, strtoull(at, NULL, 10));
    }
    return 0;
}

static bool read_link(int folder, const char *name, char target[PATH_MAX]) {
    ssize_t length = readlinkat(folder, name, target, PATH_MAX - 1);
    target[MAX(length, 0)] = '\0';
    return length > 0;
}

// While CTest runs tests it has their log open, wherever its options have put the build folder.
static bool find_build_folder(pid_t ctest, char folder[PATH_MAX]) {
    snprintf(folder, PATH_MAX, "/proc/%d/fd", ctest);
    DIR *files = opendir(folder);
    char *log = NULL;
    for (const struct dirent *entry = NULL; files && !log && (entry = readdir(files));)
        if (read_link(dirfd(files), entry->d_name, folder))
            log = strstr(folder, "/Testing/Temporary/Last");
    if (files) closedir(files);
    if (log) *log = '\0';
    return log;
}

static void describe_run(const char *path, pid_t parent, int count, char **arguments) {
    char ctest[PATH_MAX], build[PATH_MAX], here[PATH_MAX], link[64];
    snprintf(link, sizeof link, "/proc/%d/exe", parent);
    if (!read_link(AT_FDCWD, link, ctest) || !same_text(file_name(ctest), "ctest") ||
        !find_build_folder(parent, build) || !getcwd(here, sizeof here))
        return;
    FILE *file = fopen(path, "wxe"); // after an exec, the first command stands
    if (!file) return;
    fprintf(file, "%s%c%s%c%s%c%s%c%d%c", ctest, 0, build, 0, getenv("CMAKE_CONFIG_TYPE") ?: "", 0,
            here, 0, count, 0);
    for (int i = 0; i < count; i++) fprintf(file, "%s%c", arguments[i], 0);
    for (char **variable = environ; *variable; variable++)
        fprintf(file, "%" PRIx64 "%c", hash_text(*variable), 0);
    fclose(file);
}

static void on_exit_status(int status, void *unused) {
    (void)unused;
    int final = warpgrind_final_status(status);
    if (final != status) exit(final); // glibc goes on with the rest of the first exit
}

// The C library gives a constructor the arguments of main. A handler that is registered this early
// runs after all destructors, and so after the checks that come last.
__attribute__((constructor)) static void find_run(int count, char **arguments) {
    if (!settings()->record_folder) return;
    int program_errno = errno;
    char path[PATH_MAX];
    pid_t pid = getpid(), parent = 0;
    for (int depth = 0; !run && pid > 1 && depth < DEEPEST_ANCESTOR; depth++, pid = parent) {
        u64 number = identify(pid, &parent);
        if (!number) break;
        snprintf(path, sizeof path, CTEST_RUN_PATH, settings()->record_folder, number);
        if (!depth) describe_run(path, parent, count, arguments);
        if (access(path, F_OK)) continue;
        run = number;
        first_process = depth ? 0 : pid;
        journal_set_ctest_run(run);
        on_exit(on_exit_status, NULL);
    }
    errno = program_errno;
}

static bool has_findings(void) {
    const Journal *own = journal_if_any();
    return own && (own->used || own->launches[OUTCOME_UNCHECKED]);
}

static int open_file(const char *format, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, format, settings()->record_folder, run);
    return open(path, flags | O_CLOEXEC, 0666);
}

static bool exists(const char *format, int flags) {
    int file = open_file(format, flags);
    return file >= 0 && !close(file);
}

// Only the launcher knows what is suppressed, and how to word the rest.
static int ask_for_status(void) {
    int answer = -1;
    if (!exists(CTEST_QUESTION_PATH, O_CREAT | O_WRONLY)) return 0;
    for (int waited = 0; answer < 0 && waited < PATIENCE_MILLISECONDS; waited += NAP_MILLISECONDS) {
        if (!exists(CTEST_RUN_PATH, O_RDONLY)) return 0; // the launcher has gone
        usleep(NAP_MILLISECONDS * 1000);
        answer = open_file(CTEST_ANSWER_PATH, O_RDONLY);
    }
    u8 status = 0;
    char text[4096];
    ssize_t length = read(answer, &status, 1);
    while (length > 0 && (length = read(answer, text, sizeof text)) > 0)
        length = write(STDERR_FILENO, text, (size_t)length);
    return status;
}

int warpgrind_final_status(int status) {
    if (!run) return status;
    bool is_suspect = exists(CTEST_SUSPECT_PATH, has_findings() ? O_CREAT | O_WRONLY : O_RDONLY);
    if (!is_suspect || first_process != getpid()) return status;
    int verdict = ask_for_status();
    return status & 0xff ? status : verdict;
}
