#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>

u64 resource_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) ? UINT64_MAX : limit.rlim_cur;
}

int file_reserve(int file, u64 from, u64 size) {
    if (size > resource_limit(RLIMIT_FSIZE)) return EFBIG;
    int error = 0;
    do error = posix_fallocate(file, (off_t)from, (off_t)(size - from));
    while (error == EINTR);
    return error;
}
