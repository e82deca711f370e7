#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void (*exhaustion_handler)(void);

void on_out_of_memory(void (*handler)(void)) { exhaustion_handler = handler; }

void out_of_memory(void) {
    if (exhaustion_handler) exhaustion_handler();
    fputs("warpgrind: the host is out of memory, or ulimit -v is too low\n", stderr);
    _exit(EXIT_INCOMPLETE);
}

static void *or_give_up(void *memory) {
    if (!memory) out_of_memory();
    return memory;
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

void *xalloc(size_t size) { return or_give_up(calloc(1, MAX(size, 1))); }

void *xalloc_aligned(size_t size) {
    size = align_up(MAX(size, 1), 128);
    return memset(or_give_up(aligned_alloc(128, size)), 0, size);
}

void *xrealloc(void *old, size_t size) { return or_give_up(realloc(old, MAX(size, 1))); }

char *xformat(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = NULL;
    int length = vasprintf(&text, format, args);
    va_end(args);
    return or_give_up(length < 0 ? NULL : text);
}

bool error_set(Error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
