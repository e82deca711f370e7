// Every `extern __shared__` array of a kernel starts at the same address. This observer finds two
// that are taken for separate storage: one is written, the other is written over it, and the first
// is read again.
//
// Two names for one array are common too, as when a function declares its own. A block that reads
// through one name what only the other has written shows that it means this, and is left alone.
#include "base/settings.h"
#include "base/vec.h"
#include "check/observer.h"
#include "check/words.h"
#include "code/flow/roles.h"

typedef struct ByteOwner {
    u8 writer; // the array that last wrote the byte, plus one
    u8 lost;   // a bit for each array whose value another has overwritten
} ByteOwner;

typedef struct BlockOwners {
    u64 block;
    bool deliberate;
    const Place *overwrites[MOST_EXTERN_ARRAYS]; // where each array last wrote over another
    VEC(ByteOwner) bytes;
} BlockOwners;

typedef struct ExternWatch {
    const ExternArrays *arrays;
    Map blocks; // by their shared memory, which a later block takes over
} ExternWatch;

static bool wants(const Site *site, Touch touch) {
    (void)touch;
    return site->extern_array;
}

static BlockOwners *owners_of(ExternWatch *watch, const WarpAccess *access) {
    BlockOwners *owners = map_get(&watch->blocks, (uintptr_t)access->data);
    if (!owners) map_put(&watch->blocks, (uintptr_t)access->data, owners = xalloc(sizeof *owners));
    if (owners->block != access->owning_block) owners->bytes.count = owners->deliberate = 0;
    owners->block = access->owning_block;
    return owners;
}

static Phrase name_of(const ExternWatch *watch, u32 array) {
    return words_symbol(watch->arrays->variables[array]->name);
}

static void report(const ExternWatch *watch, const BlockOwners *owners, const WarpAccess *access,
                   u32 lane, u32 writer) {
    u32 array = access->site->extern_array - 1U;
    u64 key = hash_mix(hash_mix(FINDING_ALIASING, (uintptr_t)access->launch->kernel),
                       1U << array | 1U << writer);
    if (finding_repeat(key, 1)) return;
    Phrase own = name_of(watch, array), other = name_of(watch, writer);
    Finding *finding = finding_new(FINDING_ALIASING, SEVERITY_ERROR,
                                   "in " MARK_SYMBOL
                                   ", the extern __shared__ arrays %s and %s overwrite each other",
                                   access->launch->kernel, own.text, other.text);
    finding_at_device(finding, "read", access->place, "%s reads %s, and gets what %s was given",
                      words_thread(access->launch, access->block, access->first_thread + lane).text,
                      own.text, other.text);
    finding_at_device(finding, "write", owners->overwrites[writer], "this write to %s lands on %s",
                      other.text, own.text);
    finding_at_launch(finding, access->launch);
    finding_help(finding,
                 "all extern __shared__ arrays start at the same address. Declare one, and make "
                 "the others pointers into it, as in float *second = first + n");
    finding_send(finding, key, 1);
}

static void observe(void **state, const WarpAccess *access) {
    if (access->storage != STORAGE_SHARED || access->variable) return;
    if (!*state) {
        *state = xalloc(sizeof(ExternWatch));
        ((ExternWatch *)*state)->arrays = extern_arrays_of(access->launch->code);
    }
    ExternWatch *watch = *state;
    BlockOwners *owners = owners_of(watch, access);
    u32 array = access->site->extern_array - 1U;
    bool named = array < MOST_EXTERN_ARRAYS;
    FOR_EACH_BIT (lane, owners->deliberate ? 0 : access->lanes) {
        u32 begin = access->offsets[lane], end = begin + access->site->size;
        while (owners->bytes.count < end) VEC_PUSH(&owners->bytes, (ByteOwner){0});
        for (ByteOwner *byte = owners->bytes.items + begin; byte < owners->bytes.items + end;
             byte++) {
            u32 writer = byte->writer - 1U;
            bool foreign = named && byte->writer && writer != array;
            if (foreign && access->touch != TOUCH_WRITE) {
                owners->deliberate |= !(byte->lost >> array & watch->arrays->read >> writer & 1);
                if (!owners->deliberate) report(watch, owners, access, lane, writer);
                break;
            }
            if (access->touch == TOUCH_READ) continue;
            if (foreign) owners->overwrites[array] = access->place;
            u32 lost = (byte->lost | (foreign ? 1U << writer : 0)) & ~(1U << array);
            *byte = named ? (ByteOwner){(u8)(array + 1), (u8)lost} : (ByteOwner){0};
        }
    }
}

static void end_launch(void *state) {
    ExternWatch *watch = state;
    for (size_t i = 0; i < watch->blocks.capacity; i++) {
        BlockOwners *owners = watch->blocks.entries[i].value;
        if (owners) VEC_FREE(&owners->bytes);
        free(owners);
    }
    map_free(&watch->blocks);
    free(watch);
}

const Observer *extern_arrays_observer(void) {
    static const Observer observer = {wants, observe, end_launch};
    return settings()->checks & CHECK_MEMORY ? &observer : NULL;
}
