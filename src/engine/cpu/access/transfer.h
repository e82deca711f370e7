// The general path of every access: any lanes, any addresses, every check. A lane that fails a
// check reads zeros and writes nothing.
#pragma once
#include "engine/cpu/access/taint.h"
#include "engine/cpu/access/target.h"

// What the lanes of an access move, as words. Start `undefined[i].lanes` at 0 for defined data.
typedef struct Cargo {
    Slot words[MOST_ACCESS_WORDS];
    Taint undefined[MOST_ACCESS_WORDS];
} Cargo;

static inline void cargo_define(Cargo *cargo) {
    for (u32 i = 0; i < MOST_ACCESS_WORDS; i++) cargo->undefined[i].lanes = 0;
}

void cargo_from_operands(Cargo *cargo, const Warp *warp, const Operand *sources, u32 count);
void cargo_to_operands(const Cargo *cargo, Warp *warp, const Operand *results, u32 count);

void transfer_load(Warp *warp, const Reference *reference, Cargo *cargo);
void transfer_store(Warp *warp, const Reference *reference, const Cargo *cargo);
// The site's atomic. `expected` is for a CAS; `old` may be NULL.
void transfer_update(Warp *warp, const Reference *reference, const Cargo *operand,
                     const Cargo *expected, Cargo *old);

// One lane's generic load, as if by `site`. False if it was reported or is undefined; an undefined
// value is reported as `use`.
bool transfer_read(Warp *warp, const Site *site, u32 lane, u64 address, u32 size, UndefinedUse use,
                   u64 *value);

// The handler of loads, stores and atomics.
const Insn *run_access(Lanes *lanes, const Insn *insn);
