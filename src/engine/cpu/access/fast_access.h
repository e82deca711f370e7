// What the fast handlers of shared and of other memory have in common. For *.simd.c files.
#pragma once
#include "check/race/full_line.h"
#include "engine/cpu/access/lane_addresses.h"
#include "engine/cpu/access/transfer.h"
#include "engine/cpu/fast.h"
#include "engine/cpu/schedule/warp.h"

typedef enum Action { ACTION_LOAD, ACTION_STORE, ACTION_ADD, ACTION_FETCH_ADD } Action;

// The slots that an access fills, or takes its words from.
ALWAYS_INLINE void data_slots(const Warp *warp, const Insn *insn, Action action, u32 size,
                              u32 **slots) {
    FOR_WORDS (i, size)
        slots[i] =
            action == ACTION_LOAD
                ? lanes_result(&warp->lanes, insn->arg[i])
                : lanes_source(&warp->lanes, insn->arg[2 + (action == ACTION_FETCH_ADD) + i]);
}

#define DEFINE_PERFORM(size)                                                                       \
    static inline void perform_##size(const RaceAccess *access, u32 lanes) {                       \
        lanes_deposit((u8 *)access->data, access->offsets, access->shape, lanes, size,             \
                      access->values);                                                             \
    }
DEFINE_PERFORM(1)
DEFINE_PERFORM(2)
DEFINE_PERFORM(4)
DEFINE_PERFORM(8)
DEFINE_PERFORM(16)

ALWAYS_INLINE RaceAccess race_access(const Warp *warp, const Site *site, const LaneAddresses *where,
                                     Action action, u32 size, u32 flags, u8 *data,
                                     u32 *const *slots) {
    RaceAccess access = {.order = warp->order,
                         .site = warp->context->first_site + site->index,
                         .flags = flags,
                         .lanes = where->lanes,
                         .size = size,
                         .element_size = site->element_size,
                         .shape = where->shape,
                         .exchanges = action == ACTION_FETCH_ADD,
                         .offsets = where->offsets};
    if (action != ACTION_STORE) return access;
    access.flags |= ACCESS_WRITES;
    access.data = data;
    access.values = (const u32 *const *)slots;
    access.perform = size == 1   ? perform_1
                     : size == 2 ? perform_2
                     : size == 4 ? perform_4
                     : size == 8 ? perform_8
                                 : perform_16;
    return access;
}

// The low word of the address. A high word follows it.
ALWAYS_INLINE const Operand *address_of(const Insn *insn, Action action, u32 size) {
    return insn->arg + (action == ACTION_LOAD ? (size + 3) / 4 : 0);
}

#define BY_SIZE(name)                                                                              \
    { name##_1, name##_2, name##_4, name##_8, name##_16 }

// By action, and the size's logarithm. `bias` turns the operand's low word into a shared address.
typedef const Insn *SharedAccess(Warp *warp, const Insn *insn, const u32 *low, u32 bias);
extern SharedAccess *const SIMD_NAME(shared_accesses)[2][5];

Handler SIMD_NAME(fast_shared)(const Insn *insn);
bool SIMD_NAME(loads_shared_words)(const Insn *insn); // by its handler from that
