// The C library's calls that the watch on the host must know of. Linux does not fault on a
// protected page, but fails the system call. So the calls that move data borrow their buffers from
// the watch, and are judged by what they really moved.
#undef _FORTIFY_SOURCE
#include "check/streams/watch.h"
#include "host/interpose.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#undef fread_unlocked
#undef fwrite_unlocked

// X(name, parameters, arguments, what it does to the memory), for each way to give the memory.
#define FILE_AT (int file, void *data, size_t size, off_t at)
#define CONST_FILE_AT (int file, const void *data, size_t size, off_t at)
#define WITH_BUFFER(X)                                                                             \
    X(read, (int file, void *data, size_t size), (file, data, size), TOUCH_WRITE)                  \
    X(write, (int file, const void *data, size_t size), (file, data, size), TOUCH_READ)            \
    X(pread, FILE_AT, (file, data, size, at), TOUCH_WRITE)                                         \
    X(pread64, FILE_AT, (file, data, size, at), TOUCH_WRITE)                                       \
    X(pwrite, CONST_FILE_AT, (file, data, size, at), TOUCH_READ)                                   \
    X(pwrite64, CONST_FILE_AT, (file, data, size, at), TOUCH_READ)                                 \
    X(recv, (int file, void *data, size_t size, int flags), (file, data, size, flags),             \
      TOUCH_WRITE)                                                                                 \
    X(send, (int file, const void *data, size_t size, int flags), (file, data, size, flags),       \
      TOUCH_READ)                                                                                  \
    X(recvfrom,                                                                                    \
      (int file, void *data, size_t size, int flags, __SOCKADDR_ARG from, socklen_t *length),      \
      (file, data, size, flags, from, length), TOUCH_WRITE)                                        \
    X(sendto,                                                                                      \
      (int file, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,                \
       socklen_t length),                                                                          \
      (file, data, size, flags, to, length), TOUCH_READ)                                           \
    X(getrandom, (void *data, size_t size, unsigned flags), (data, size, flags), TOUCH_WRITE)      \
    X(__read_chk, (int file, void *data, size_t size, size_t room), (file, data, size, room),      \
      TOUCH_WRITE)                                                                                 \
    X(__pread_chk, (int file, void *data, size_t size, off_t at, size_t room),                     \
      (file, data, size, at, room), TOUCH_WRITE)                                                   \
    X(__pread64_chk, (int file, void *data, size_t size, off_t at, size_t room),                   \
      (file, data, size, at, room), TOUCH_WRITE)

#define ITEMS (void *data, size_t size, size_t count, FILE *stream)
#define CONST_ITEMS (const void *data, size_t size, size_t count, FILE *stream)
#define WITH_ITEMS(X)                                                                              \
    X(fread, ITEMS, (data, size, count, stream), TOUCH_WRITE)                                      \
    X(fread_unlocked, ITEMS, (data, size, count, stream), TOUCH_WRITE)                             \
    X(fwrite, CONST_ITEMS, (data, size, count, stream), TOUCH_READ)                                \
    X(fwrite_unlocked, CONST_ITEMS, (data, size, count, stream), TOUCH_READ)                       \
    X(__fread_chk, (void *data, size_t room, size_t size, size_t count, FILE *stream),             \
      (data, room, size, count, stream), TOUCH_WRITE)

#define PARTS (int file, const struct iovec *parts, int count)
#define PARTS_AT (int file, const struct iovec *parts, int count, off_t at)
#define WITH_PARTS(X)                                                                              \
    X(readv, PARTS, (file, parts, count), TOUCH_WRITE)                                             \
    X(writev, PARTS, (file, parts, count), TOUCH_READ)                                             \
    X(preadv, PARTS_AT, (file, parts, count, at), TOUCH_WRITE)                                     \
    X(preadv64, PARTS_AT, (file, parts, count, at), TOUCH_WRITE)                                   \
    X(pwritev, PARTS_AT, (file, parts, count, at), TOUCH_READ)                                     \
    X(pwritev64, PARTS_AT, (file, parts, count, at), TOUCH_READ)

#define WITH_MESSAGE(X)                                                                            \
    X(recvmsg, (int file, struct msghdr *message, int flags), (file, message, flags), TOUCH_WRITE) \
    X(sendmsg, (int file, const struct msghdr *message, int flags), (file, message, flags),        \
      TOUCH_READ)

// X(name, parameters, arguments, result) for calls that only read a path.
#define PATH_AND(...) (const char *path, __VA_ARGS__)
#define WITH_PATH(X)                                                                               \
    X(fopen, PATH_AND(const char *mode), (path, mode), FILE *)                                     \
    X(fopen64, PATH_AND(const char *mode), (path, mode), FILE *)                                   \
    X(freopen, PATH_AND(const char *mode, FILE *stream), (path, mode, stream), FILE *)             \
    X(opendir, (const char *path), (path), DIR *)                                                  \
    X(stat, PATH_AND(struct stat *status), (path, status), int)                                    \
    X(stat64, PATH_AND(struct stat64 *status), (path, status), int)                                \
    X(access, PATH_AND(int rights), (path, rights), int)                                           \
    X(mkdir, PATH_AND(mode_t mode), (path, mode), int)                                             \
    X(creat, PATH_AND(mode_t mode), (path, mode), int)                                             \
    X(remove, (const char *path), (path), int)                                                     \
    X(unlink, (const char *path), (path), int)                                                     \
    X(chdir, (const char *path), (path), int)
// The same where a mode may follow the flags.
#define WITH_FLAGS(X)                                                                              \
    X(open, PATH_AND(int flags, ...), (path, flags, mode), int)                                    \
    X(open64, PATH_AND(int flags, ...), (path, flags, mode), int)                                  \
    X(openat, (int folder, const char *path, int flags, ...), (folder, path, flags, mode), int)    \
    X(openat64, (int folder, const char *path, int flags, ...), (folder, path, flags, mode), int)

#define DECLARE_SIGNED(name, parameters, ...) ssize_t name parameters;
#define DECLARE_UNSIGNED(name, parameters, ...) size_t name parameters;
WITH_BUFFER(DECLARE_SIGNED)  // NOLINT(readability-redundant-declaration)
WITH_ITEMS(DECLARE_UNSIGNED) // NOLINT(readability-redundant-declaration)

#define EACH_NEXT(X)                                                                               \
    WITH_BUFFER(X)                                                                                 \
    WITH_ITEMS(X) WITH_PARTS(X) WITH_MESSAGE(X) WITH_PATH(X) WITH_FLAGS(X) X(pthread_create)
FIND_NEXT(EACH_NEXT)

// The memory of one call. Its address names the call as a borrower.
typedef struct Borrowed {
    const struct iovec *parts;
    size_t count;
    bool any;
} Borrowed;

static void borrow(Borrowed *call) {
    int program_errno = errno;
    for (size_t i = 0; call->parts && call->count <= IOV_MAX && i < call->count; i++)
        call->any |= watch_lend(call, (uintptr_t)call->parts[i].iov_base, call->parts[i].iov_len);
    errno = program_errno;
}

static void give_back(const Borrowed *call, i64 moved, Touch touch) {
    if (!call->any) return;
    int program_errno = errno;
    for (const struct iovec *part = call->parts; moved > 0 && part < call->parts + call->count;
         part++) {
        HostAccess access = {(uintptr_t)part->iov_base, MIN(part->iov_len, (u64)moved),
                             .touch = touch};
        const Allocation *own = access.size ? memory_own_near(access.address) : NULL;
        if (own && own->live) host_access_check_bounds(own, &access);
        if (access.size) watch_judge(&access);
        moved -= (i64)access.size;
    }
    watch_take_back(call);
    errno = program_errno;
}

// The result counts what was moved, in units of so many bytes.
#define DEFINE(Result, name, parameters, arguments, touch, parts, count, unit)                     \
    IN_PLACE_OF_LIBC Result name parameters {                                                      \
        Borrowed call = {parts, count, false};                                                     \
        borrow(&call);                                                                             \
        Result result = NEXT(name) arguments;                                                      \
        give_back(&call, (i64)result *(i64)(unit), touch);                                         \
        return result;                                                                             \
    }
#define ONE_PART(size) (&(struct iovec){(void *)data, size})
#define DEFINE_WITH_BUFFER(...) DEFINE(ssize_t, __VA_ARGS__, ONE_PART(size), 1, 1)
#define DEFINE_WITH_ITEMS(...) DEFINE(size_t, __VA_ARGS__, ONE_PART(size *count), 1, size)
#define DEFINE_WITH_PARTS(...) DEFINE(ssize_t, __VA_ARGS__, parts, (size_t)count, 1)
#define DEFINE_WITH_MESSAGE(...)                                                                   \
    DEFINE(ssize_t, __VA_ARGS__, message ? message->msg_iov : NULL,                                \
           message ? message->msg_iovlen : 0, 1)

#define CALL_WITH_PATH(name, arguments, Result)                                                    \
    Borrowed call = {&(struct iovec){(void *)path, PATH_MAX}, 1, false};                           \
    borrow(&call);                                                                                 \
    Result result = NEXT(name) arguments;                                                          \
    give_back(&call, 0, TOUCH_READ);                                                               \
    return result
#define DEFINE_WITH_PATH(name, parameters, arguments, Result)                                      \
    IN_PLACE_OF_LIBC Result name parameters { CALL_WITH_PATH(name, arguments, Result); }
#define DEFINE_WITH_FLAGS(name, parameters, arguments, Result)                                     \
    IN_PLACE_OF_LIBC Result name parameters {                                                      \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode =                                                                              \
            flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;        \
        va_end(rest);                                                                              \
        CALL_WITH_PATH(name, arguments, Result);                                                   \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
WITH_BUFFER(DEFINE_WITH_BUFFER)
WITH_ITEMS(DEFINE_WITH_ITEMS)
WITH_PARTS(DEFINE_WITH_PARTS)
WITH_MESSAGE(DEFINE_WITH_MESSAGE)
WITH_PATH(DEFINE_WITH_PATH)
WITH_FLAGS(DEFINE_WITH_FLAGS)

IN_PLACE_OF_LIBC int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                    void *(*start)(void *), void *argument) {
    if (!is_own_code((uintptr_t)start)) watch_expect_threads();
    return NEXT(pthread_create)(thread, attributes, start, argument);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
