#include "code/ptx/lasting.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static Names texts, places;
static Arena arena;

static void acquire(void) { pthread_mutex_lock(&lock); }
static void release(void) { pthread_mutex_unlock(&lock); }
static void guard_fork(void) { pthread_atfork(acquire, release, release); }

static const void *keep(Names *table, Substring bytes) {
    pthread_once(&once, guard_fork);
    acquire();
    char *copy = names_get(table, bytes);
    if (!copy) {
        copy = arena_text(&arena, bytes.start, bytes.length);
        *names_slot(table, (Substring){copy, bytes.length}) = copy;
    }
    release();
    return copy;
}

const char *lasting_text(Substring text) { return keep(&texts, text); }

const Place *lasting_place(Place place) {
    _Static_assert(sizeof place == 3 * sizeof(void *) + 2 * sizeof(u32), "compared as bytes");
    return keep(&places, (Substring){(const char *)&place, sizeof place});
}
