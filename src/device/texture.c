// The table of texture and surface objects. A handle is a position in it, from 1.
#include "device/texture.h"

#include "base/map.h"
#include "check/streams/order.h"
#include "check/words.h"

#include <pthread.h>

enum { CAPACITY = 1 << 20, FRESH_BEFORE_REUSE = 1 << 14 };

static Texture *table[CAPACITY];
static u64 count, reuse_cursor, destroyed_count;

static Map aliases;

static Texture *find(u64 handle) {
    if (aliases.count) handle = (uintptr_t)map_get(&aliases, handle);
    return handle < CAPACITY ? __atomic_load_n(&table[handle], __ATOMIC_ACQUIRE) : NULL;
}

const Texture *texture_find(u64 handle) { return find(handle); }

void texture_alias(u64 handle, u64 own) { map_put(&aliases, handle, memory_pointer(own)); }

u64 texture_of_alias(u64 handle) { return (uintptr_t)map_get(&aliases, handle); }

u64 texture_create(const Texture *texture) {
    bool full = count + 1 == CAPACITY;
    if (destroyed_count > (full ? 0 : FRESH_BEFORE_REUSE)) {
        do reuse_cursor = reuse_cursor % count + 1;
        while (!table[reuse_cursor]->destroyed.call);
        destroyed_count--;
        *table[reuse_cursor] = *texture;
        return reuse_cursor;
    }
    if (full) return 0;
    Texture *copy = xalloc(sizeof *copy);
    *copy = *texture;
    __atomic_store_n(&table[++count], copy, __ATOMIC_RELEASE);
    return count;
}

void texture_restore(u64 handle, const Texture *texture) {
    if (!table[handle]) table[handle] = xalloc(sizeof *texture);
    *table[handle] = *texture;
}

void texture_note_use(u64 handle, const Footprint *footprint, const LaunchInfo *launch,
                      const Place *place) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    Texture *texture = find(handle);
    Moment moment = footprint_moment(footprint), last;
    __atomic_load(&texture->last_moment, &last, __ATOMIC_RELAXED);
    if (same_moment(moment, last)) return;
    pthread_mutex_lock(&lock);
    clock_add(&texture->users, moment);
    texture->last_launch = *launch;
    texture->last_place = place;
    __atomic_store(&texture->last_moment, &moment, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&lock);
}

static void report_early_destruction(const Texture *texture, Occasion occasion) {
    u64 key = hash_occasion(FINDING_STREAM_RACE, occasion);
    if (finding_repeat(key, 1)) return;
    Finding *finding =
        finding_new(FINDING_STREAM_RACE, SEVERITY_WARNING,
                    "a %s object is destroyed while " MARK_SYMBOL " may still be using it",
                    texture->surface ? "surface" : "texture", texture->last_launch.kernel);
    finding_at_occasion(finding, "free", occasion, "destroyed here, with no wait for the launch");
    finding_at_device(finding, "read", texture->last_place, "used here");
    finding_at_launch(finding, &texture->last_launch);
    finding_help(
        finding,
        "%s does not wait. Synchronise with the stream first, or keep the object for longer",
        occasion.call);
    finding_send(finding, key, 1);
}

void texture_destroy(u64 handle, Occasion occasion) {
    if (!order_host_knows(&table[handle]->users)) report_early_destruction(table[handle], occasion);
    clock_free(&table[handle]->users);
    table[handle]->destroyed = occasion;
    destroyed_count++;
}
