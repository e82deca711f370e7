// Makes the library a whole libcuda.so.1: every function exists, if only to refuse by name, and
// cuGetProcAddress finds each.
#include "cuda/driver/entries.h"
#include "cuda/driver/driver.h"

#include <string.h>

// No function has more arguments, and all are integers or pointers.
#define WORDS(T) T a, T b, T c, T d, T e, T f, T g, T h, T i, T j, T k
typedef Status Entry(WORDS(u64));

// The other files of this folder override these.
#define ENTRY(symbol, version)                                                                     \
    EXPORT __attribute__((weak)) Status symbol(void) {                                             \
        call_refuse(#symbol, false);                                                               \
        return STATUS_NOT_SUPPORTED;                                                               \
    }
#define TWIN(symbol, suffix)                                                                       \
    ENTRY(symbol, 0)                                                                               \
    EXPORT Status symbol##suffix(WORDS(u64)) {                                                     \
        return per_thread((Entry *)(Address)symbol, WORDS());                                      \
    }
#define ENTRY_PTSZ(symbol, version) TWIN(symbol, _ptsz)
#define ENTRY_PTDS(symbol, version) TWIN(symbol, _ptds)

typedef void (*Address)(void);

__attribute__((noinline)) static Status per_thread(Entry *entry, WORDS(u64)) {
    bool before = call_set_per_thread(true);
    Status status = entry(WORDS());
    call_set_per_thread(before);
    return status;
}

#include "cuda/driver/entries.def"
#undef ENTRY
#undef ENTRY_PTSZ
#undef ENTRY_PTDS

// The versions of one function are in rising order.
static const struct {
    const char *symbol;
    int version;
    Address plain, per_thread;
} entries[] = {
#define ENTRY(symbol, version) {#symbol, version, (Address)symbol, (Address)symbol},
#define ENTRY_PTSZ(symbol, version) {#symbol, version, (Address)symbol, (Address)symbol##_ptsz},
#define ENTRY_PTDS(symbol, version) {#symbol, version, (Address)symbol, (Address)symbol##_ptds},
#include "cuda/driver/entries.def"
};

EntryResult entries_find(const char *name, int version, bool twin, void **address) {
    EntryResult result = ENTRY_UNKNOWN;
    size_t length = strlen(name);
    *address = NULL;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        const char *symbol = entries[i].symbol;
        if (strncmp(symbol, name, length) != 0 || strcspn(symbol, "_") != length) continue;
        if (entries[i].version > version) return *address ? ENTRY_FOUND : ENTRY_TOO_NEW;
        *address = (void *)(twin ? entries[i].per_thread : entries[i].plain);
        result = ENTRY_FOUND;
    }
    return result;
}
