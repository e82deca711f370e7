// Copies the allocations that a launch reaches. Whatever is unwritten or zero takes no room.
#include "check/access/pieces.h"
#include "check/init/history.h"
#include "check/numeric/result.h"
#include "check/streams/extents.h"
#include "code/module/binding.h"
#include "device/saving/draft.h"
#include "memory/backend.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 << 10, RECENT_ALLOCATIONS = 8, MOST_PAGES = 1 << 14 };

// A thread that wants an allocation waits here while another copies it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Draft *watching;
static _Atomic u64 rounds; // of watching

static void add_unwritten(Draft *draft, const Allocation *allocation, Range bytes) {
    SavedSpans *all = &draft->saved.unwritten;
    u64 start = allocation->base + bytes.begin;
    if (!bytes.begin || !all->count || saved_span_end(VEC_LAST(all)) != start)
        VEC_PUSH(all, (SavedSpan){.start = start});
    VEC_LAST(all).size += bytes.end - bytes.begin;
}

// A gap also has the marks of NaNs and the like, and bytes of which some bits are known. Those are
// saved as written, so that a replay can raise no alarm over them.
static void save_gap(Draft *draft, const Allocation *allocation, Range gap) {
    if (!allocation->defined_detail) {
        add_unwritten(draft, allocation, gap);
        return;
    }
    for (u64 at = gap.begin, size; at < gap.end; at += size) {
        u8 undefined[sizeof(u32)];
        Origin origin = 0;
        size = MIN(sizeof undefined - at % sizeof undefined, gap.end - at);
        defined_read(allocation, at, (u32)size, undefined, &origin);
        if (origin_kind(origin) != ORIGIN_UNWRITTEN || origin >= ORIGIN_SUBSTITUTE) continue;
        for (u64 i = 0; i < size; i++)
            if (undefined[i] == UINT8_MAX)
                add_unwritten(draft, allocation, (Range){at + i, at + i + 1});
    }
}

// The program's own memory may be protected or unmapped by now, and is then left as zeros.
static u8 *copy_of(const Allocation *allocation, u64 offset, u64 size) {
    if (allocation->kind != MEMORY_REGISTERED)
        return memcpy(xrealloc(NULL, size), allocation->data + offset, size);
    int program_errno = errno;
    u8 *copy = xalloc(size);
    process_vm_readv(getpid(), &(struct iovec){copy, size}, 1,
                     &(struct iovec){allocation->data + offset, size}, 1, 0);
    errno = program_errno;
    return copy;
}

static void save_chunk(Draft *draft, const Allocation *allocation, u64 offset, u64 size) {
    if (allocation->reserved && !pieces_allow(allocation, offset, 1)) return; // nothing is mapped
    const u8 *bytes = allocation->data + offset;
    if (allocation->kind != MEMORY_REGISTERED && !*bytes && !memcmp(bytes, bytes + 1, size - 1))
        return;
    u8 *copy = copy_of(allocation, offset, size);
    VEC_PUSH(&draft->saved.bytes, (SavedSpan){allocation->base + offset, size, copy});
    draft->bytes += size;
}

static void save_contents(Draft *draft, const Allocation *allocation) {
    const SavedSpans *unwritten = &draft->saved.unwritten;
    size_t next = unwritten->count;
    for (Range gap = {0, 0};
         gap = defined_next_gap(allocation, gap.end, allocation->size), !range_is_empty(gap);)
        save_gap(draft, allocation, gap);
    for (u64 at = 0; at < allocation->size; at += CHUNK_BYTES) {
        u64 size = MIN(allocation->size - at, CHUNK_BYTES), start = allocation->base + at;
        while (next < unwritten->count && saved_span_end(unwritten->items[next]) < start + size)
            next++;
        if (next == unwritten->count || unwritten->items[next].start > start)
            save_chunk(draft, allocation, at, size);
    }
}

static void save_piece(void *context, PieceKind kind, Range addresses) {
    Reproducer *saved = context;
    SavedSpans *list = kind == PIECE_POOL   ? &saved->pools
                       : kind == PIECE_LIVE ? &saved->pieces
                                            : &saved->freed_pieces;
    if (!range_is_empty(addresses))
        VEC_PUSH(list, (SavedSpan){addresses.begin, .size = addresses.end - addresses.begin});
}

// An earlier kernel is no part of a reproducer, so what it wrote counts as one more fill.
static void save_history(Draft *draft, const Allocation *allocation, SavedBuffer *buffer) {
    History history = history_of(allocation);
    Range filled = history.filled;
    if (history.store) {
        filled = range_hull(filled, history.stored);
        history.fill = (Occasion){"a launch", .stack = history.writer.stack};
    }
    buffer->is_excused = allocation->excused;
    if (range_is_empty(filled)) return;
    buffer->filled[0] = filled.begin, buffer->filled[1] = filled.end;
    buffer->fills = history.store ? 2 : MIN(history.fills, 2);
    buffer->filled_place = draft_place(draft, history.fill);
}

static void save_allocation(Draft *draft, const Allocation *allocation) {
    bool is_foreign = allocation->live && !launch_reaches(draft->launch, allocation);
    SavedBuffer buffer = {
        .start = allocation->base,
        .size = allocation->size,
        .kind = allocation->kind,
        .name = allocation->name,
        .unit = allocation->name ? module_unit_of_variable(draft->module, allocation) : 0,
        .is_freed = !allocation->live,
        .is_read_only = memory_is_read_only(allocation),
        .is_reserved = allocation->reserved,
        .foreign_device = is_foreign ? (u64)allocation->device + 1 : 0,
        .pitch = {allocation->pitch.step, allocation->pitch.width},
        .allocated_place = draft_place(draft, allocation->allocated),
        .freed_place = allocation->live ? 0 : draft_place(draft, allocation->freed)};
    if (allocation->live && !allocation->all_defined) save_history(draft, allocation, &buffer);
    if (allocation->live && !is_foreign) save_contents(draft, allocation);
    if (allocation->live) pieces_describe(allocation, save_piece, &draft->saved);
    u64 number = VEC_PUSH(&draft->saved.buffers, buffer) + 1;
    map_put(&draft->buffers, allocation->serial, memory_pointer(number));
}

static void note_allocation(Draft *draft, u64 address, const Allocation *allocation) {
    // The launch has made it, and will again. A GPU's may only have been discovered since.
    if (allocation->serial > draft->last_serial && allocation->backend->holds_bytes) return;
    if (!map_get(&draft->buffers, allocation->serial)) save_allocation(draft, allocation);
    SavedBuffer *buffer =
        &draft->saved.buffers.items[(uintptr_t)map_get(&draft->buffers, allocation->serial) - 1];
    u64 end = buffer->start + buffer->size;
    if (address < buffer->start) buffer->reach = MAX(buffer->reach, buffer->start - address);
    if (address >= end) buffer->reach = MAX(buffer->reach, address - end + 1);
}

static void note_stray(Draft *draft, u64 address) {
    u64 page = address / PAGE_BYTES * PAGE_BYTES;
    if (draft->looked_at.count >= MOST_PAGES || map_get(&draft->looked_at, page)) return;
    map_put(&draft->looked_at, page, draft);
    if (memory_is_host(address))
        VEC_PUSH(&draft->saved.host, (SavedSpan){page, .size = PAGE_BYTES});
}

static void on_lookup(u64 address, Allocation *found) {
    static _Thread_local u64 recent[RECENT_ALLOCATIONS];
    u64 serial = found ? found->serial : 0, key = hash_mix(rounds, serial);
    bool is_inside = found && address - found->base < found->size;
    if (is_inside && recent[serial % RECENT_ALLOCATIONS] == key) return;
    pthread_mutex_lock(&lock);
    if (watching && found) note_allocation(watching, address, found);
    if (watching && !found) note_stray(watching, address);
    pthread_mutex_unlock(&lock);
    if (found) recent[serial % RECENT_ALLOCATIONS] = key;
}

void draft_watch_memory(Draft *draft) {
    pthread_mutex_lock(&lock);
    watching = draft;
    rounds++;
    pthread_mutex_unlock(&lock);
    memory_watch(draft ? on_lookup : NULL);
}
