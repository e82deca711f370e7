#include "tool/cli/paths.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *scratch;

char *path_beside_launcher(const char *relative) {
    char *self = realpath("/proc/self/exe", NULL);
    if (!self) return NULL;
    *strrchr(self, '/') = '\0';
    return realpath(xformat("%s/%s", self, relative), NULL);
}

static bool is_regular(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

char *path_search(const char *name) {
    if (strchr(name, '/')) return access(name, F_OK) ? NULL : xformat("%s", name);
    char *folders = xformat("%s", getenv("PATH") ?: "/usr/bin:/bin");
    for (char *folder = NULL; (folder = strsep(&folders, ":"));) {
        char *path = xformat("%s/%s", *folder ? folder : ".", name);
        if (is_regular(path) && !access(path, X_OK)) return path;
        free(path);
    }
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_scratch(void) { nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

const char *scratch_folder(Error *error) {
    if (scratch) return scratch;
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    char *made = mkdtemp(xformat("%s/warpgrind-XXXXXX", parent));
    scratch = made ? realpath(made, NULL) : NULL;
    if (scratch)
        atexit(remove_scratch);
    else
        error_set(error, "cannot make a folder in %s: %m; set TMPDIR to a writable one", parent);
    return scratch;
}

void read_head(const char *path, void *buffer, size_t size) {
    memset(buffer, 0, size);
    int file = is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return;
    if (read(file, buffer, size) < 0) memset(buffer, 0, size);
    close(file);
}
