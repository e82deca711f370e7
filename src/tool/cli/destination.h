// Where one report goes. A file is replaced only by a complete report, and only if that loses
// nothing but an earlier report of the same kind.
#pragma once
#include "tool/report/formats.h"

#include <sys/stat.h>

typedef struct Destination {
    Format format;
    const char *name;  // as the user gave it; NULL if there is no such report
    FILE *stream;      // a terminal, pipe or device, or a standard stream; else NULL
    const char *path;  // otherwise the regular file, with links resolved
    bool may_be_shard; // the name may be the first report to merge, taken for a missing name
    bool is_precious;  // it holds a report that says more than "clean"
} Destination;

// Checks that the file may be replaced and can be written, and leaves it as it is.
bool destination_open(Destination *to, const char *name, Error *error);
bool destination_write(const Destination *to, const char *bytes, size_t size, Error *error);

static inline bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
