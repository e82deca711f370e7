#include "tool/cli/destination.h"

#include "tool/report/words.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static const char *const format_nouns[FORMAT_COUNT] = {
    [FORMAT_TEXT] = "a log of warpgrind's",
    [FORMAT_EDITOR] = "a log of warpgrind's",
    [FORMAT_SANITIZER] = "a log of warpgrind's",
    [FORMAT_JSON] = "a JSON report of warpgrind's",
    [FORMAT_SARIF] = "a SARIF report of warpgrind's",
    [FORMAT_HTML] = "an HTML report of warpgrind's",
    [FORMAT_JUNIT] = "a JUnit report of warpgrind's",
    [FORMAT_LCOV] = "a coverage report of warpgrind's",
    [FORMAT_XML] = "an XML report",
    [FORMAT_SUPPRESSIONS] = "an unedited result of --gen-suppressions",
    [FORMAT_REPRODUCER] = "a reproducer",
};

static bool cannot_write(const Destination *to, Error *error) {
    return error_set(error, "cannot write %s: %m%s", to->name,
                     errno == EFBIG ? " for the limit of ulimit -f" : "");
}

static bool may_replace(Destination *to, Error *error) {
    struct stat status;
    if (stat(to->path, &status) || !status.st_size) return true;
    size_t size = (size_t)status.st_size;
    int file = open(to->path, O_RDONLY | O_CLOEXEC);
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return error_set(error, "%s cannot be read, so it is not replaced", to->name);
    bool ours = format_recognise(to->format, bytes, size);
    bool shard = ours && to->may_be_shard && !json_is_merged(bytes, size);
    to->is_precious = !(to->format == FORMAT_JSON && ours && json_is_clean(bytes, size));
    munmap(bytes, size);
    if (shard)
        return error_set(error,
                         "%s is the report of a run, so it is not replaced; did --json lose its "
                         "file name? Write --json=%s to replace it",
                         to->name, to->name);
    return ours || error_set(error,
                             "%s is not %s, so it is not replaced; did an option lose its file "
                             "name? Choose another name, or delete the file",
                             to->name, format_nouns[to->format]);
}

// The file that a write to `name` would reach, whether or not it exists. NULL if its folder does
// not.
static char *resolved(const char *name) {
    char *path = xformat("%s", name), target[PATH_MAX];
    ssize_t length = 0;
    for (int i = 0; i < MOST_LINKS && (length = readlink(path, target, sizeof target)) > 0; i++)
        path = xformat("%s/%.*s", *target == '/' ? "" : dirname(path), (int)length, target);
    char *folder = realpath(dirname(xformat("%s", path)), NULL);
    return folder ? xformat("%s/%s", folder, file_name(path)) : NULL;
}

static FILE *standard_stream_at(const struct stat *file) {
    struct stat status;
    if (!fstat(STDOUT_FILENO, &status) && same_file(&status, file)) return stdout;
    return !fstat(STDERR_FILENO, &status) && same_file(&status, file) ? stderr : NULL;
}

static bool folder_is_writable(const char *path) {
    return !access(dirname(xformat("%s", path)), W_OK);
}

bool destination_open(Destination *to, const char *name, Error *error) {
    to->name = name;
    struct stat status;
    bool exists = !stat(name, &status);
    to->stream = same_text(name, "-") ? stdout : exists ? standard_stream_at(&status) : NULL;
    if (to->stream) return true;
    // A descriptor that the caller has opened keeps its file, and what that holds.
    bool descriptor = starts_with(name, "/dev/fd/") || starts_with(name, "/proc/");
    if (exists && (descriptor || !S_ISREG(status.st_mode)))
        return (to->stream = fopen(name, "ae")) || cannot_write(to, error);
    to->path = resolved(name);
    if (!to->path || (exists ? access(to->path, W_OK) != 0 : !folder_is_writable(to->path)))
        return cannot_write(to, error);
    return may_replace(to, error);
}

static bool write_all(FILE *file, const char *bytes, size_t size) {
    return fwrite(bytes, 1, size, file) == size && !fflush(file);
}

// Closes the file, and keeps the errno of a failure.
static bool fill(FILE *file, const char *bytes, size_t size) {
    if (!file) return false;
    bool written = write_all(file, bytes, size);
    int cause = errno;
    bool closed = !fclose(file);
    if (!written) errno = cause;
    return written && closed;
}

static mode_t mode_for(const char *path) {
    struct stat old;
    mode_t mask = umask(0);
    umask(mask);
    return stat(path, &old) ? 0666 & ~mask : old.st_mode & 0777;
}

// The report is written beside the file, and takes its name once it is whole.
static bool replace(const char *path, const char *bytes, size_t size) {
    char *partial = xformat("%s/.warpgrind-XXXXXX", dirname(xformat("%s", path)));
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0) return false;
    fchmod(file, mode_for(path));
    bool whole = fill(fdopen(file, "w"), bytes, size);
    if (whole && !rename(partial, path)) return true;
    int cause = errno;
    unlink(partial);
    errno = cause;
    // A file that is mounted into a container by itself cannot be renamed over.
    return whole && fill(fopen(path, "we"), bytes, size);
}

bool destination_write(const Destination *to, const char *bytes, size_t size, Error *error) {
    if (to->stream) return write_all(to->stream, bytes, size) || cannot_write(to, error);
    Destination now = *to;
    if (!may_replace(&now, error)) return false; // the program may have written it meanwhile
    bool written = folder_is_writable(to->path) ? replace(to->path, bytes, size)
                                                : fill(fopen(to->path, "we"), bytes, size);
    return written || cannot_write(to, error);
}
