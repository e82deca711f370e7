// Big-endian Patricia tries with reference counts.
#include "check/race/knowledge.h"

#include <stdlib.h>

struct Knowledge {
    u32 references;
    u32 weight; // a leaf's time; a branch's count of leaves
    u64 prefix; // a leaf's key
    u64 bit;    // where the two sides differ; 0 in a leaf
    u64 digest; // the sum of the leaves' hashes
    Knowledge *sides[2];
};

// After a grid-wide barrier every block joins nearly the same large maps.
enum { REMEMBERED_JOINS = 512, REMEMBERED_FROM = 8 };
typedef struct Join {
    Knowledge *a, *b, *result;
} Join;
static _Thread_local Join *joins;

static Knowledge *hold(Knowledge *node) {
    if (node) __atomic_fetch_add(&node->references, 1, __ATOMIC_RELAXED);
    return node;
}

static void drop(Knowledge *node) {
    if (!node || __atomic_sub_fetch(&node->references, 1, __ATOMIC_ACQ_REL)) return;
    drop(node->sides[0]);
    drop(node->sides[1]);
    free(node);
}

static u32 leaves(const Knowledge *node) { return node->bit ? node->weight : 1; }
static u64 above(u64 key, u64 bit) { return key & ~(bit | (bit - 1)); }

static Knowledge *node_new(Knowledge value) {
    Knowledge *node = xrealloc(NULL, sizeof *node);
    *node = value;
    return node;
}

// Takes over both references.
static Knowledge *branch(u64 prefix, u64 bit, Knowledge *low, Knowledge *high) {
    return node_new((Knowledge){
        1, leaves(low) + leaves(high), prefix, bit, low->digest + high->digest, {low, high}});
}

static Knowledge *side_by_side(Knowledge *a, Knowledge *b) {
    u64 bit = UINT64_C(1) << (63 - __builtin_clzll(a->prefix ^ b->prefix));
    bool a_high = a->prefix & bit;
    return branch(above(a->prefix, bit), bit, hold(a_high ? b : a), hold(a_high ? a : b));
}

// A branch with these sides, whose references it takes over: `like` or `other` if either is one.
static Knowledge *rebuilt(Knowledge *like, Knowledge *other, Knowledge *low, Knowledge *high) {
    Knowledge *same = other->sides[0] == low && other->sides[1] == high ? other
                      : like->sides[0] == low && like->sides[1] == high ? like
                                                                        : NULL;
    if (!same) return branch(like->prefix, like->bit, low, high);
    drop(low);
    drop(high);
    return hold(same);
}

static Knowledge *merge(Knowledge *a, Knowledge *b);

static Knowledge *merge_sides(Knowledge *a, Knowledge *b) {
    return rebuilt(a, b, merge(a->sides[0], b->sides[0]), merge(a->sides[1], b->sides[1]));
}

static Knowledge *merge_remembered(Knowledge *a, Knowledge *b) {
    if (!joins) joins = xalloc(REMEMBERED_JOINS * sizeof(Join));
    Join *join = &joins[hash_mix((uintptr_t)a, (uintptr_t)b) % REMEMBERED_JOINS];
    if (join->a == a && join->b == b) return hold(join->result);
    Knowledge *result = merge_sides(a, b);
    knowledge_set(&join->a, a);
    knowledge_set(&join->b, b);
    knowledge_set(&join->result, result);
    return result;
}

// Of equal parts it keeps those of `b`, so that maps come to share what they have in common. Parts
// that were built apart are equal by their digests, which unequal ones share once in 2^64.
static Knowledge *merge(Knowledge *a, Knowledge *b) {
    if (!a || a->digest == b->digest) return hold(b);
    if (a->bit == b->bit) {
        if (a->prefix != b->prefix) return side_by_side(a, b);
        if (!a->bit) return hold(a->weight > b->weight ? a : b);
        return MIN(a->weight, b->weight) < REMEMBERED_FROM ? merge_sides(a, b)
                                                           : merge_remembered(a, b);
    }
    Knowledge *outer = a->bit > b->bit ? a : b, *inner = outer == a ? b : a;
    if (above(inner->prefix, outer->bit) != outer->prefix) return side_by_side(a, b);
    bool high = inner->prefix & outer->bit;
    Knowledge *merged = outer == a ? merge(a->sides[high], b) : merge(a, b->sides[high]);
    Knowledge *kept = hold(outer->sides[!high]);
    return rebuilt(outer, outer, high ? kept : merged, high ? merged : kept);
}

u32 knowledge_time(const Knowledge *knowledge, u64 key) {
    if (!knowledge) return 0;
    while (knowledge->bit) knowledge = knowledge->sides[(key & knowledge->bit) != 0];
    return knowledge->prefix == key ? knowledge->weight : 0;
}

bool knowledge_has_prefix(const Knowledge *knowledge, u64 key, u32 free_bits) {
    if (!knowledge) return false;
    while (knowledge->bit >> free_bits) knowledge = knowledge->sides[(key & knowledge->bit) != 0];
    return !((knowledge->prefix ^ key) >> free_bits);
}

void knowledge_set(Knowledge **variable, Knowledge *value) {
    Knowledge *old = *variable;
    if (old == value) return;
    *variable = hold(value);
    drop(old);
}

void knowledge_join(Knowledge **variable, Knowledge *other) {
    Knowledge *old = *variable;
    if (!other || other == old) return;
    *variable = merge(old, other);
    drop(old);
}

void knowledge_add(Knowledge **variable, u64 key, u32 time) {
    if (knowledge_time(*variable, key) >= time) return;
    Knowledge *leaf = node_new((Knowledge){.references = 1,
                                           .weight = time,
                                           .prefix = key,
                                           .digest = hash_mix(hash_mix(0, key), time)});
    knowledge_join(variable, leaf);
    drop(leaf);
}

void knowledge_forget_joins(void) {
    for (u32 i = 0; joins && i < REMEMBERED_JOINS; i++) {
        drop(joins[i].a);
        drop(joins[i].b);
        drop(joins[i].result);
    }
    free(joins);
    joins = NULL;
}

bool knowledge_covers(const Knowledge *outer, const Knowledge *inner) {
    if (!inner || (outer && outer->digest == inner->digest)) return true;
    if (!inner->bit) return knowledge_time(outer, inner->prefix) >= inner->weight;
    if (!outer || outer->bit < inner->bit) return false;
    if (outer->bit > inner->bit)
        return knowledge_covers(outer->sides[(inner->prefix & outer->bit) != 0], inner);
    return knowledge_covers(outer->sides[0], inner->sides[0]) &&
           knowledge_covers(outer->sides[1], inner->sides[1]);
}

bool knowledge_add_news(Knowledge **variable, const Knowledge *map, const Knowledge *old,
                        u32 *room) {
    if (!map || (old && old->digest == map->digest)) return true;
    if (!map->bit) {
        if (knowledge_time(old, map->prefix) >= map->weight) return true;
        knowledge_add(variable, map->prefix, map->weight);
        return --*room > 0;
    }
    if (old && old->bit > map->bit)
        return knowledge_add_news(variable, map, old->sides[(map->prefix & old->bit) != 0], room);
    bool alike = old && old->bit == map->bit;
    return knowledge_add_news(variable, map->sides[0], alike ? old->sides[0] : old, room) &&
           knowledge_add_news(variable, map->sides[1], alike ? old->sides[1] : old, room);
}
