// Tells memory/blocks.h of the program's malloc and free, and leaves the work to whichever
// allocator the program would have had. `new` and the containers end up here too.
#include "check/access/host_buffer.h"
#include "host/interpose.h"
#include "memory/blocks.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#ifndef __SANITIZE_THREAD__ // its runtime would call these before it is ready

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

#define EACH_NEXT(X)                                                                               \
    X(free) X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) X(malloc) X(calloc)
FIND_NEXT(EACH_NEXT)

// dlsym may itself allocate, a few bytes that it keeps.
static bool is_ready(void) {
    static bool looking;
    if (LIKELY(next.calloc) || looking) return next.calloc;
    looking = true;
    find_next();
    return true;
}

// Other allocators have further ways to free, which would leave a block's marks behind.
// It is inlined so that it sees the caller of malloc.
ALWAYS_INLINE void *recorded(void *block, size_t size) {
    if (next.malloc == __libc_malloc && !is_own_code((uintptr_t)__builtin_return_address(0)))
        blocks_add((uintptr_t)block, size);
    return block;
}

IN_PLACE_OF_LIBC void *malloc(size_t size) {
    return is_ready() ? recorded(next.malloc(size), size) : __libc_malloc(size);
}

IN_PLACE_OF_LIBC void *calloc(size_t nmemb, size_t size) {
    return is_ready() ? recorded(next.calloc(nmemb, size), nmemb * size)
                      : __libc_calloc(nmemb, size);
}

IN_PLACE_OF_LIBC void *aligned_alloc(size_t alignment, size_t size) {
    return recorded(NEXT(aligned_alloc)(alignment, size), size);
}

IN_PLACE_OF_LIBC void *memalign(size_t alignment, size_t size) {
    return recorded(NEXT(memalign)(alignment, size), size);
}

IN_PLACE_OF_LIBC int posix_memalign(void **memptr, size_t alignment, size_t size) {
    int failure = NEXT(posix_memalign)(memptr, alignment, size);
    if (!failure) recorded(*memptr, size);
    return failure;
}

static COLD void tell(void (*listener)(u64), u64 start) {
    int program_errno = errno;
    listener(start);
    errno = program_errno;
}

IN_PLACE_OF_LIBC void free(void *ptr) {
    if (!ptr || !is_ready()) return;
    if (blocks_begin_at((uintptr_t)ptr)) {
        if (UNLIKELY(blocks_is_marked((uintptr_t)ptr))) tell(host_buffer_freed, (uintptr_t)ptr);
        blocks_remove((uintptr_t)ptr);
    }
    next.free(ptr);
}

IN_PLACE_OF_LIBC void *realloc(void *ptr, size_t size) {
    u64 start = (uintptr_t)ptr;
    bool marked = blocks_is_marked(start);
    if (marked) tell(host_buffer_may_move, start);
    u64 old_size = blocks_remove(start);
    void *block = recorded(NEXT(realloc)(ptr, size), size);
    bool failed = !block && size;
    if (failed) blocks_add(start, old_size);
    if (marked && (failed || (uintptr_t)block == start))
        blocks_mark(start);
    else if (marked)
        tell(host_buffer_freed, start);
    return block;
}

#endif
