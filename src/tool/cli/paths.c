#include "tool/cli/paths.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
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

// By descriptors and never through a link, since a child that changed user has written here too.
static void remove_tree(int parent, const char *name) {
    DIR *folder = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    for (struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        if (!same_text(entry->d_name, ".") && !same_text(entry->d_name, ".."))
            remove_tree(dirfd(folder), entry->d_name);
    if (folder) closedir(folder);
    unlinkat(parent, name, folder ? AT_REMOVEDIR : 0);
}

static void remove_scratch(void) { remove_tree(AT_FDCWD, scratch); }

const char *temporary_folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/tmp";
}

const char *scratch_folder(Error *error) {
    if (scratch) return scratch;
    const char *parent = temporary_folder();
    char *made = mkdtemp(xformat("%s/warpgrind-XXXXXX", parent));
    scratch = made ? realpath(made, NULL) : NULL;
    if (scratch)
        atexit(remove_scratch);
    else
        error_set(error, "cannot make a folder in %s: %m; set TMPDIR to a writable one", parent);
    return scratch;
}

// Only root's children can become another user and stay under the check. That user may then enter
// both folders but list neither, so only a process that was told the name can get in.
const char *scratch_subfolder(bool for_any_user, Error *error) {
    u64 secret[2] = {0};
    if (!scratch_folder(error)) return NULL;
    bool open_to_all =
        getrandom(secret, sizeof secret, 0) == sizeof secret && for_any_user && !geteuid();
    char *path = xformat("%s/%016" PRIx64 "%016" PRIx64, scratch, secret[0], secret[1]);
    if (mkdir(path, 0700) || (open_to_all && (chmod(scratch, 0711) || chmod(path, 01733))))
        return error_set(error, "cannot make a folder in %s: %m; set TMPDIR to another",
                         temporary_folder()),
               NULL;
    return path;
}

void read_head(const char *path, void *buffer, size_t size) {
    memset(buffer, 0, size);
    int file = is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return;
    if (read(file, buffer, size) < 0) memset(buffer, 0, size);
    close(file);
}
