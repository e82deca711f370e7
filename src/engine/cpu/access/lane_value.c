// Global memory is shared with other workers, so each access to it is one indivisible operation.
#include "engine/cpu/access/lane_value.h"

#include "engine/cpu/access/taint.h"

#include <string.h>

typedef u32 Quad __attribute__((vector_size(16), may_alias));

static void fetch(const u8 *from, u32 size, LaneValue *value) {
    u64 bytes;
    switch (size) {
    case 1: bytes = __atomic_load_n(from, __ATOMIC_ACQUIRE); break;
    case 2: bytes = __atomic_load_n((const u16 *)from, __ATOMIC_ACQUIRE); break;
    case 4: bytes = __atomic_load_n((const u32 *)from, __ATOMIC_ACQUIRE); break;
    case 8: bytes = __atomic_load_n((const u64 *)from, __ATOMIC_ACQUIRE); break;
    default: *(Quad *)value->words = *(const volatile Quad *)from; return;
    }
    *(Quad *)value->words = (Quad){(u32)bytes, (u32)(bytes >> 32)};
}

static u64 wide_of(const LaneValue *value) { return (u64)value->words[1] << 32 | value->words[0]; }

static void deposit(u8 *to, u32 size, const LaneValue *value) {
    switch (size) {
    case 1: __atomic_store_n(to, (u8)value->words[0], __ATOMIC_RELEASE); break;
    case 2: __atomic_store_n((u16 *)to, (u16)value->words[0], __ATOMIC_RELEASE); break;
    case 4: __atomic_store_n((u32 *)to, value->words[0], __ATOMIC_RELEASE); break;
    case 8: __atomic_store_n((u64 *)to, wide_of(value), __ATOMIC_RELEASE); break;
    default: *(volatile Quad *)to = *(const Quad *)value->words;
    }
}

static u32 words_in(u32 size) { return (size + 3) / 4; }

// Word i of a lane's local memory is that lane's word in slot i.
static void read_local(const WarpStack *stack, u32 slot, u32 lane, u32 offset, u32 size,
                       LaneValue *value) {
    u32 shift = offset % 4 * 8, kept = low_bits(MIN(size, 4) * 8);
    *(Quad *)value->words = (Quad){0};
    for (u32 i = 0; i < words_in(size); i++, slot++) {
        bool fresh = stack->predicates[slot] >> lane & 1,
             spoiled = stack->spoiled[slot] >> lane & 1;
        value->words[i] = fresh ? 0 : stack->slots[slot][lane] >> shift & kept;
        value->bits[i] = (fresh     ? UINT32_MAX
                          : spoiled ? stack->bits[slot][lane]
                                    : 0) >>
                             shift &
                         kept;
        value->origins[i] = spoiled ? stack->origins[slot][lane] : 0;
        value->undefined |= value->bits[i];
    }
}

static void write_local(WarpStack *stack, u32 slot, u32 lane, u32 offset, u32 size,
                        const LaneValue *value) {
    u32 shift = offset % 4 * 8, written = low_bits(MIN(size, 4) * 8) << shift, bit = 1U << lane;
    for (u32 i = 0; i < words_in(size); i++, slot++) {
        bool fresh = stack->predicates[slot] & bit, spoiled = stack->spoiled[slot] & bit;
        u32 *word = &stack->slots[slot][lane];
        u32 added = value->undefined ? value->bits[i] << shift & written : 0;
        u32 bits = ((fresh     ? UINT32_MAX
                     : spoiled ? stack->bits[slot][lane]
                               : 0) &
                    ~written) |
                   added;
        *word = (fresh ? 0 : *word & ~written) | (value->words[i] << shift & written);
        stack->predicates[slot] &= ~bit;
        stack->spoiled[slot] &= ~bit;
        if (!bits) continue;
        stack_need_bits(stack);
        stack->spoiled[slot] |= bit;
        stack->bits[slot][lane] = bits;
        if (added || fresh) stack->origins[slot][lane] = added ? value->origins[i] : 0;
    }
}

static void read_shared_shadow(const SharedMemory *shared, u32 offset, u32 size, LaneValue *value) {
    LaneValue shadow;
    fetch(shared->undefined + offset, size, &shadow);
    if (!(wide_of(&shadow) | shadow.words[2] | shadow.words[3])) return;
    value->undefined = true;
    memcpy(value->bits, shadow.words, sizeof value->bits);
    memcpy(value->origins, &shared->origins[offset / 4], sizeof value->origins);
}

static void write_shared_shadow(const Target *target, u32 offset, u32 size,
                                const LaneValue *value) {
    SharedMemory *shared = &target->block->shared;
    LaneValue shadow = {0};
    for (u32 i = 0; value->undefined && i < words_in(size); i++) {
        if (!(shadow.words[i] = value->bits[i])) continue;
        shared->origins[offset / 4 + i] = value->origins[i];
        shared->has_origins = true;
        shared->clean[target->tag] = MIN(shared->clean[target->tag], offset - (u32)target->start);
    }
    deposit(shared->undefined + offset, size, &shadow);
}

static void read_global_shadow(const Allocation *allocation, u64 offset, u32 size,
                               LaneValue *value) {
    if (__atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED) ||
        __atomic_load_n(&allocation->line_defined[offset / LINE_BYTES], __ATOMIC_ACQUIRE) ==
            LINE_DEFINED)
        return;
    for (u32 i = 0; i < words_in(size); i++) {
        value->bits[i] = value->origins[i] = 0;
        value->undefined |= defined_read(allocation, offset + i * 4, MIN(size, 4),
                                         (u8 *)&value->bits[i], &value->origins[i]);
    }
}

static void read_left_out(Run *run, u32 size, LaneValue *value) {
    run_lacks_values(run);
    value->undefined = true;
    for (u32 i = 0; i < words_in(size); i++) {
        value->bits[i] = low_bits(MIN(size, 4) * 8);
        value->origins[i] = ORIGIN_LEFT_OUT;
    }
}

static void write_global_shadow(Allocation *allocation, u64 offset, u32 size,
                                const LaneValue *value) {
    if (!value->undefined || allocation->partial) {
        if (!__atomic_load_n(&allocation->all_defined, __ATOMIC_RELAXED))
            defined_set(allocation, offset, size);
        return;
    }
    for (u32 i = 0; i < words_in(size); i++)
        defined_write(allocation, offset + i * 4, MIN(size, 4), (const u8 *)&value->bits[i],
                      value->origins[i]);
}

void lane_value_read(const Warp *warp, const Target *target, u32 lane, u32 size, LaneValue *value) {
    u32 offset = target->offsets[lane];
    value->undefined = false;
    switch (target->storage) {
    case STORAGE_LOCAL:
        read_local(&warp->stack, target->first_slot + offset / 4, lane, offset, size, value);
        value->undefined &= warp->run->reads_defined;
        break;
    case STORAGE_SHARED:
        fetch(target->data + offset, size, value);
        read_shared_shadow(&target->block->shared, offset, size, value);
        break;
    case STORAGE_GLOBAL:
        fetch(target->data + target->base + offset, size, value);
        if (UNLIKELY(target->allocation->partial))
            read_left_out(warp->run, size, value);
        else if (warp->run->reads_defined)
            read_global_shadow(target->allocation, target->base + offset, size, value);
        break;
    default: memcpy(memset(value->words, 0, sizeof value->words), target->data + offset, size);
    }
}

// The shadow goes first, so that whoever sees the value finds it defined.
void lane_value_write(Warp *warp, const Target *target, u32 lane, u32 size,
                      const LaneValue *value) {
    u32 offset = target->offsets[lane];
    if (target->storage == STORAGE_LOCAL) {
        write_local(&warp->stack, target->first_slot + offset / 4, lane, offset, size, value);
        return;
    }
    if (target->storage == STORAGE_SHARED)
        write_shared_shadow(target, offset, size, value);
    else if (warp->run->tracks_defined || value->undefined)
        write_global_shadow(target->allocation, target->base + offset, size, value);
    deposit(target->data + target->base + offset, size, value);
}

#define SWAP(Type, at, old, value)                                                                 \
    __atomic_compare_exchange_n((Type *)(at), &(Type){(Type)(old)}, (Type)(value), false,          \
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

static bool swap_quad(u8 *at, const LaneValue *old, const LaneValue *value) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool same = !memcmp(at, old->words, sizeof old->words);
    if (same) deposit(at, sizeof value->words, value);
    pthread_mutex_unlock(&lock);
    return same;
}

static bool same_taint(const LaneValue *a, const LaneValue *b, u32 size) {
    bool same = a->undefined == b->undefined;
    for (u32 i = 0; same && a->undefined && i < words_in(size); i++)
        same = a->bits[i] == b->bits[i] && (!a->bits[i] || a->origins[i] == b->origins[i]);
    return same;
}

bool lane_value_swap(Warp *warp, const Target *target, u32 lane, u32 size, const LaneValue *old,
                     const LaneValue *value) {
    if (target->storage != STORAGE_GLOBAL) {
        lane_value_write(warp, target, lane, size, value);
        return true;
    }
    u64 offset = target->base + target->offsets[lane];
    u8 *at = target->data + offset;
    // A swap that is about to fail must not wipe out the taint that another worker has just
    // written.
    if (warp->run->tracks_defined && !same_taint(old, value, size))
        write_global_shadow(target->allocation, offset, size, value);
    switch (size) {
    case 2: return SWAP(u16, at, old->words[0], value->words[0]);
    case 4: return SWAP(u32, at, old->words[0], value->words[0]);
    case 8: return SWAP(u64, at, wide_of(old), wide_of(value));
    default: return swap_quad(at, old, value);
    }
}
