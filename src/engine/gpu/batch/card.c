#include "engine/gpu/batch/card.h"

#include "base/settings.h"

enum { LEAST_STORE = 16 << 20, MOST_ANTICIPATED = 1 << 30 };

static Map cards; // by the context's id, which unlike its handle is never used again
static u64 generation;

static bool set_up(Card *card) {
    GpuModule *module;
    int device;
    card->device = device_current_index();
    card->arch = profile_current()->arch;
    return !nvidia.cuCtxGetCurrent(&card->context) && !nvidia.cuCtxGetDevice(&device) &&
           !nvidia.cuDeviceGetAttribute(&card->most_shared, GPU_BLOCK_SHARED, device) &&
           !nvidia.cuModuleLoadData(&module, instrument_map_kernels) &&
           !nvidia.cuModuleGetFunction(&card->survey, module, "survey") &&
           !nvidia.cuModuleGetFunction(&card->restore, module, "restore") &&
           !nvidia.cuModuleGetFunction(&card->tally, module, "tally") &&
           !nvidia.cuModuleGetFunction(&card->gate, module, "gate") &&
           !nvidia.cuMemAllocHost_v2((void **)&card->seen, sizeof(Board)) &&
           !nvidia.cuMemAlloc_v2(&card->board, sizeof(Board)) &&
           !gpu_memory_fill(card->board, sizeof(Board), 0);
}

static u64 current_key(void) {
    u64 id = 0;
    return nvidia.cuCtxGetId(NULL, &id) ? 0 : hash_mix(id, generation);
}

Card *card_current(void) {
    u64 key = current_key();
    Card *card = map_get(&cards, key);
    if (key && !card) {
        BESIDE_CAPTURE();
        map_put(&cards, key, card = xalloc(sizeof *card));
        if (!set_up(card)) card->context = NULL;
    }
    return card && card->context ? card : NULL;
}

static void release(CardStore *store) {
    if (store->base) nvidia.cuMemFree_v2(store->base);
    *store = (CardStore){0};
}

// A store never takes more than half of the memory that is free.
static bool grow(CardStore *store, u64 wanted) {
    u64 available = 0, total = 0, doubled = MAX(2 * store->size, (u64)LEAST_STORE);
    nvidia.cuMemGetInfo_v2(&available, &total);
    u64 most = (available + store->size) / 2, size = MIN(MAX(wanted, doubled), most) / 4 * 4;
    if (wanted > size) return false;
    release(store);
    if (nvidia.cuMemAlloc_v2(&store->base, size)) return false;
    store->size = size;
    return true;
}

bool card_grow(Card *card, u64 scratch, u64 cells) {
    BESIDE_CAPTURE();
    if (scratch > card->scratch.size && !grow(&card->scratch, scratch)) return false;
    if (cells <= card->cells.size) return true;
    card->next_stamp = 1;
    if (grow(&card->cells, cells) && !gpu_memory_fill(card->cells.base, card->cells.size, 0))
        return true;
    release(&card->cells);
    return false;
}

bool instrumenting_is_on(void) {
    return !settings()->plain_paths && !settings()->compare && !settings()->perf;
}

void card_anticipate(u64 bytes) {
    Card *card = instrumenting_is_on() ? card_current() : NULL;
    u64 size = MIN(2 * bytes, (u64)MOST_ANTICIPATED);
    if (card) card_grow(card, size, settings()->checks & CHECK_RACE ? size : 0);
}

Card *card_if_any(void) { return map_get(&cards, current_key()); }

bool card_owns(u64 address) {
    for (size_t i = 0; i < cards.capacity; i++) {
        const Card *card = cards.entries[i].value;
        if (card && (address - card->scratch.base < card->scratch.size ||
                     address - card->cells.base < card->cells.size ||
                     (card->board && (address - card->board < sizeof(Board) ||
                                      address - (uintptr_t)card->seen < sizeof(Board)))))
            return true;
    }
    return false;
}

void card_give_back(void) {
    Card *card = card_if_any();
    if (!card) return;
    release(&card->scratch);
    release(&card->cells);
}

void cards_forget(void) {
    Card *card = card_if_any();
    card_give_back();
    if (card) card->board = 0;
    generation++;
}

Status card_launch(const GpuFunction *function, u32 blocks, u32 threads, GpuStream *stream,
                   u64 arguments[CARD_ARGUMENTS]) {
    void *pointers[CARD_ARGUMENTS];
    for (u32 i = 0; i < CARD_ARGUMENTS; i++) pointers[i] = &arguments[i];
    return gpu_launch(function, &(LaunchShape){.grid = {blocks, 1, 1}, .block = {threads, 1, 1}},
                      stream, pointers);
}

u32 *card_close_gate(GpuStream *stream) {
    enum { GATES_AT_ONCE = 1 << 14 };
    BESIDE_CAPTURE();
    Card *card = card_current();
    if (!card) return NULL;
    if (!card->gates_left) {
        if (nvidia.cuMemAllocHost_v2((void **)&card->gates, GATES_AT_ONCE * sizeof(u32)))
            return NULL;
        card->gates_left = GATES_AT_ONCE;
    }
    u32 *word = &card->gates[--card->gates_left];
    *word = 0;
    return card_launch(card->gate, 1, 1, stream, (u64[CARD_ARGUMENTS]){(uintptr_t)word}) ? NULL
                                                                                         : word;
}
