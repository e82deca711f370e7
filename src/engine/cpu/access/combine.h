// The arithmetic of atomics and reductions.
#pragma once
#include "code/ir/site.h"

// Turns the words of `value`, which hold what was in memory, into what the site leaves there. A
// CAS is the caller's. In global memory an f32 sum flushes subnormals, as the hardware's does.
void combine(const Site *site, bool global, u32 *value, const u32 *operand);

// The same for one word, with the commonest cases inline.
static inline u32 combine_word(const Site *site, bool global, u32 value, u32 operand) {
    if (site->combine >= COMBINE_EXCHANGE) return operand;
    if (site->combine == COMBINE_ADD && (site->type == PTX_U32 || site->type == PTX_S32))
        return value + operand;
    u32 words[2] = {value}, operands[2] = {operand};
    combine(site, global, words, operands);
    return words[0];
}
