#include "memory/shared.h"

#include "base/map.h"
#include "base/vec.h"
#include "memory/defined.h"
#include "memory/storage.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// These tell the files apart from others. Each holder also has a lock for reading on its file.
enum { SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

static Map files;       // by allocation: its descriptor, plus one
static VEC(int) opened; // some may have been closed since
static _Atomic bool in_use;

static int hold(int file) {
    fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    in_use = true;
    VEC_EACH (known, &opened)
        if (*known == file) return file;
    VEC_PUSH(&opened, file);
    return file;
}

int shared_file_new(const u8 *bytes, u64 size) {
    static const u8 zeros[PAGE_BYTES];
    int file = memfd_create("warpgrind", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0 || ftruncate(file, (off_t)size) || fcntl(file, F_ADD_SEALS, SEALS))
        out_of_memory();
    for (u64 at = 0; bytes && at < size; at += PAGE_BYTES) {
        size_t part = MIN(size - at, (u64)PAGE_BYTES);
        if (memcmp(bytes + at, zeros, part) != 0 && pwrite(file, bytes + at, part, (off_t)at) < 0)
            out_of_memory();
    }
    return hold(file);
}

u64 shared_file_size(int file) {
    struct stat status;
    return fcntl(file, F_GET_SEALS) == SEALS && !fstat(file, &status) ? (u64)status.st_size : 0;
}

u64 shared_file_identity(int file) {
    struct stat status;
    return fstat(file, &status) ? 0 : status.st_ino;
}

int shared_file_open(int process, int descriptor) {
    char *path = xformat("/proc/%d/fd/%d", process, descriptor), target[32] = "";
    // The descriptor may since have become that of a device or a pipe, which must not be opened.
    bool is_ours =
        readlink(path, target, sizeof target - 1) > 0 && strstr(target, "/memfd:warpgrind");
    int file = is_ours ? open(path, O_RDWR | O_CLOEXEC) : -1;
    free(path);
    if (shared_file_size(file)) return hold(file);
    if (file >= 0) close(file);
    return -1;
}

static u8 *map(u8 *at, u64 size, int file) {
    int flags = (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (at ? MAP_FIXED : 0);
    u8 *bytes = mmap(at, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
    if (bytes == MAP_FAILED) out_of_memory();
    return bytes;
}

void shared_adopt(Allocation *allocation, int file) {
    allocation->data = map(map(NULL, allocation->size + SLACK_BYTES, -1), allocation->size, file);
    map_put(&files, (uintptr_t)allocation, memory_pointer((u64)file + 1));
    defined_set(allocation, 0, allocation->size);
    defined_refresh(allocation);
}

int shared_file_of(const Allocation *allocation) {
    return (int)(uintptr_t)map_get(&files, (uintptr_t)allocation) - 1;
}

void shared_release(Allocation *allocation) {
    if (allocation->kind != MEMORY_DEVICE || !in_use || shared_file_of(allocation) < 0) return;
    close(shared_file_of(allocation));
    map_remove(&files, (uintptr_t)allocation);
    munmap(allocation->data, allocation->size + SLACK_BYTES);
}

void shared_map(Allocation *range, u64 offset, u64 size, int file) {
    map(range->data + offset, size, file);
    if (file >= 0) defined_set(range, offset, size);
}

bool shared_has_partner(void) {
    VEC_EACH (file, &opened) {
        struct flock lock = {.l_type = F_WRLCK};
        if (shared_file_size(*file) && !fcntl(*file, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK)
            return true;
    }
    return false;
}

bool shared_in_use(void) { return in_use; }
