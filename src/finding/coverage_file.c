#include "finding/coverage_file.h"

#include "base/limits.h"
#include "base/map.h"
#include "base/settings.h"
#include "base/text.h"
#include "finding/finding.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void report_failure(int error) {
    Finding *finding = finding_new(FINDING_INCOMPLETE, SEVERITY_ERROR,
                                   "some of the coverage could not be kept: %s", strerror(error));
    finding_help(finding, "make room in TMPDIR, or set it to another folder");
    finding_send(finding, hash_mix(FINDING_INCOMPLETE, (uintptr_t)report_failure), 1);
}

// -1 on failure, which is reported unless it only says that the file was there.
static int open_file(const char *format, u64 number, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, format, settings()->record_folder, number);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666);
    if (file < 0 && errno != EEXIST) report_failure(errno);
    return file;
}

// Processes that come together write the same bytes to the same place.
void coverage_file_describe(const char *description) {
    size_t size = strlen(description);
    int file = open_file(COVERAGE_POINTS_PATH, hash_text(description), 0);
    if (file < 0) return;
    int error = file_reserve(file, 0, size);
    if (!error && pwrite(file, description, size, 0) != (ssize_t)size) error = errno;
    if (error) report_failure(error);
    close(file);
}

static void *map_counters(u64 number, size_t size) {
    int file = open_file(COVERAGE_COUNTS_PATH, number, 0);
    if (file < 0) return NULL;
    int error = file_reserve(file, 0, size);
    void *counters = error ? NULL : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (counters == MAP_FAILED) error = errno;
    close(file);
    if (error) report_failure(error);
    return error ? NULL : counters;
}

_Atomic u64 *coverage_file_counters(const char *description, u32 count) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Map mapped; // for a module that is loaded again and again
    u64 number = hash_text(description);
    pthread_mutex_lock(&lock);
    void *counters = map_get(&mapped, number);
    if (!counters) {
        coverage_file_describe(description);
        counters = map_counters(number, (size_t)count * COVERAGE_SHARDS * sizeof(u64));
        if (counters) map_put(&mapped, number, counters);
    }
    pthread_mutex_unlock(&lock);
    return counters;
}

bool coverage_file_claim(const char *text, size_t size) {
    int file = open_file("%s/listed-%016" PRIx64, hash_bytes(text, size), O_EXCL);
    return file >= 0 && !close(file);
}
