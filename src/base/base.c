#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *or_abort(void *memory) {
    if (memory) return memory;
    fputs("warpgrind: the host is out of memory\n", stderr);
    abort();
}

u64 hash_bytes(const void *bytes, size_t size) {
    u64 hash = size;
    for (size_t at = 0; at < size; at += 8) {
        u64 word = 0;
        memcpy(&word, (const u8 *)bytes + at, MIN(size - at, 8));
        hash = hash_mix(hash, word);
    }
    return hash;
}

void *xalloc(size_t size) { return or_abort(calloc(1, MAX(size, 1))); }

void *xalloc_aligned(size_t size) {
    size = align_up(MAX(size, 1), 128);
    return memset(or_abort(aligned_alloc(128, size)), 0, size);
}

void *xrealloc(void *old, size_t size) { return or_abort(realloc(old, MAX(size, 1))); }

char *xformat(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = NULL;
    int length = vasprintf(&text, format, args);
    va_end(args);
    return or_abort(length < 0 ? NULL : text);
}

bool error_set(Error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}
