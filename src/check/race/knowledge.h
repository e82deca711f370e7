// Immutable maps from a key to a time, which share their equal parts. They stand in for vector
// clocks: a copy is a pointer, and a join costs as much as the two maps differ. NULL is the empty
// map. A map may be used from many threads; a variable that holds one may not.
#pragma once
#include "base/base.h"

typedef struct Knowledge Knowledge;

u32 knowledge_time(const Knowledge *knowledge, u64 key); // 0 if absent
// Whether some key differs from this one only in so many low bits.
bool knowledge_has_prefix(const Knowledge *knowledge, u64 key, u32 free_bits);
// Whether it has each key of `inner`, at that time or a later one.
bool knowledge_covers(const Knowledge *outer, const Knowledge *inner);

// Each variable owns a reference, which these replace. The later time of a key wins.
void knowledge_set(Knowledge **variable, Knowledge *value);
void knowledge_join(Knowledge **variable, Knowledge *other);
void knowledge_add(Knowledge **variable, u64 key, u32 time);
// Adds the keys that are later in `map` than in `old`. False, half done, if they use up `room`.
bool knowledge_add_news(Knowledge **variable, const Knowledge *map, const Knowledge *old,
                        u32 *room);

// Frees what the calling thread keeps to make joins quick.
void knowledge_forget_joins(void);
