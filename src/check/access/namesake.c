#include "check/access/namesake.h"

#include "base/text.h"
#include "check/init/history.h"
#include "check/words.h"

#include <string.h>

enum { COMPARED_BYTES = 1024 };

typedef struct Namesake {
    const void *owner;
    const u8 *bytes; // NULL once it is excused or gone
    u64 size;        // of its first bytes, which are the ones compared
    u64 first_hash;
    const char *name;
    const Place *store; // the first by a kernel, or NULL
    LaunchInfo writer;
} Namesake;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map by_name;
static void (*catch_loads)(u64 address, u64 size);

void namesakes_catch_loads(void (*catch)(u64 address, u64 size)) { catch_loads = catch; }

// Static variables of several files may share a name, and then none of them is judged.
void namesake_register(const void *owner, const char *name, const void *bytes, u64 size) {
    pthread_mutex_lock(&lock);
    Namesake *namesake = map_get(&by_name, hash_text(name));
    if (namesake) {
        namesake->bytes = NULL;
    } else {
        size = MIN(size, COMPARED_BYTES);
        map_put(&by_name, hash_text(name), namesake = xalloc(sizeof *namesake));
        *namesake = (Namesake){owner, bytes, size, .first_hash = hash_bytes(bytes, size)};
    }
    pthread_mutex_unlock(&lock);
}

void namesakes_forget(const void *owner) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < by_name.capacity; i++) {
        Namesake *namesake = by_name.entries[i].value;
        if (namesake && namesake->owner == owner) namesake->bytes = NULL;
    }
    pthread_mutex_unlock(&lock);
}

void namesake_excuse(const char *name) {
    pthread_mutex_lock(&lock);
    Namesake *namesake = map_get(&by_name, hash_text(name));
    if (namesake) namesake->bytes = NULL;
    pthread_mutex_unlock(&lock);
}

static bool is_assigned(const Namesake *namesake) {
    return hash_bytes(namesake->bytes, namesake->size) != namesake->first_hash;
}

// A program may keep both up to date, for functions that run on both sides.
static bool is_assigned_in_vain(const Namesake *namesake, const Allocation *variable) {
    if (namesake->size > variable->size || !is_assigned(namesake) ||
        !memcmp(namesake->bytes, variable->data, namesake->size))
        return false;
    History history = history_of(variable);
    return !history.store || !history.fills;
}

void namesake_check(const LaunchInfo *launch, const OperationSite *site) {
    const Allocation *variable = site->allocation;
    if (variable->kind == MEMORY_MANAGED) return;
    pthread_mutex_lock(&lock);
    Namesake *namesake = map_get(&by_name, hash_text(variable->name));
    bool known = namesake && namesake->bytes;
    bool in_vain = known && site->touch != TOUCH_WRITE && is_assigned_in_vain(namesake, variable);
    if (known && touch_stores(site->touch) && !namesake->store && catch_loads) {
        namesake->name = variable->name;
        namesake->store = site->place;
        namesake->writer = *launch;
        catch_loads((uintptr_t)namesake->bytes, namesake->size);
    }
    pthread_mutex_unlock(&lock);
    u64 key = hash_mix(FINDING_DEVICE_POINTER, (uintptr_t)variable->name);
    if (!in_vain || finding_repeat(key, 1)) return;
    Phrase name = words_symbol(variable->name);
    Finding *finding = finding_new(
        FINDING_DEVICE_POINTER, SEVERITY_WARNING,
        "host code assigned to %s, which does not change the device's variable", name.text);
    finding_at_device(finding, "read", site->place, MARK_SYMBOL " does not see the host's value",
                      launch->kernel);
    finding_at_launch(finding, launch);
    finding_help(finding,
                 "in host code the name stands for a separate copy. Set the variable with "
                 "cudaMemcpyToSymbol(%s, &value, sizeof value), or declare it __managed__",
                 name.text);
    finding_send(finding, key, 1);
}

// A program that has assigned to the namesake reads its own value.
void namesake_check_host(const HostAccess *access) {
    Namesake found = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; access->touch == TOUCH_READ && i < by_name.capacity; i++) {
        const Namesake *each = by_name.entries[i].value;
        if (each && each->bytes && access->address - (uintptr_t)each->bytes < each->size &&
            !is_assigned(each))
            found = *each;
    }
    pthread_mutex_unlock(&lock);
    u64 key = hash_mix(hash_mix(FINDING_DEVICE_POINTER, TOUCH_READ), (uintptr_t)found.name);
    if (!found.store || finding_repeat(key, 1)) return;
    Phrase name = words_symbol(found.name);
    Finding *finding =
        finding_new(FINDING_DEVICE_POINTER, SEVERITY_WARNING,
                    "host code reads %s, which does not give the device's value", name.text);
    finding_at_host(finding, "read", host_access_stack(access), "read here");
    finding_at_device(finding, "write", found.store,
                      MARK_SYMBOL " changed only the device's variable", found.writer.kernel);
    finding_at_launch(finding, &found.writer);
    finding_help(finding,
                 "in host code the name stands for a separate copy. Fetch the value with "
                 "cudaMemcpyFromSymbol(&value, %s, sizeof value), or declare it __managed__",
                 name.text);
    finding_send(finding, key, 1);
}
