// Each bit of a lane's number, and of an element's, adds a fixed step to its position.
#include "code/ir/fragment.h"

#include "code/ir/builder.h"

#include <string.h>

// Repeats the elements so far until there are `times` as many, each time a step further.
static void repeat(Fragment *fragment, u32 times, u32 outer, u32 inner) {
    u32 count = fragment->element_count;
    for (u32 i = count; i < MIN(count * times, MOST_FRAGMENT_ELEMENTS); i++) {
        Spot before = fragment->elements[i - count];
        fragment->elements[fragment->element_count++] =
            (Spot){(u16)(before.outer + outer), (u16)(before.inner + inner)};
    }
}

// A kernel has thousands of products, of a few shapes.
static const Fragment *keep(Lower *lower, const Fragment *fragment) {
    Map *known = &lower->program->fragments;
    u64 key = hash_bytes(fragment, sizeof *fragment);
    if (!map_get(known, key))
        map_put(known, key, arena_copy(lower_arena(lower), fragment, sizeof *fragment));
    return map_get(known, key);
}

const Fragment *fragment_of(Lower *lower, Role role, PtxType type, u32 outer, u32 inner,
                            bool wmma) {
    Fragment fragment = {.type = type, .element_count = 1};
    u32 run = role == ROLE_SUMS ? 2 : MAX(32 / ptx_type_bits(type), 1);
    bool turned = wmma && role == ROLE_SUMS && inner == 32;
    if (turned) inner = outer, outer = 32;
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        fragment.lanes[lane] = (Spot){(u16)(lane / 4), (u16)(lane % 4 * run)};
    bool depth_first = role == ROLE_B && outer == 16;
    repeat(&fragment, run, 0, 1);
    if (!depth_first) repeat(&fragment, MIN(outer / 8, 2), 8, 0);
    repeat(&fragment, inner / (4 * run), 0, 4 * run);
    repeat(&fragment, depth_first ? 2 : outer / 16, depth_first ? 8 : 16, 0);
    for (u32 i = 0; turned && i < WARP_SIZE; i++) {
        fragment.lanes[i] = (Spot){fragment.lanes[i].inner, fragment.lanes[i].outer};
        fragment.elements[i] = (Spot){fragment.elements[i].inner, fragment.elements[i].outer};
    }
    return keep(lower, &fragment);
}

const Fragment *fragment_of_quarters(Lower *lower, Role role, PtxType type, bool along_depth) {
    Fragment fragment = {.type = type, .element_count = 1};
    bool scattered = role == ROLE_SUMS && type == PTX_F32;
    for (u32 lane = 0; lane < WARP_SIZE; lane++) {
        u32 first = lane / 4 % 4 * 8 + lane / 16 * 4, own = lane % 4;
        fragment.lanes[lane] = scattered     ? (Spot){(u16)(first + own % 2), own & 2}
                               : along_depth ? (Spot){(u16)(first + own), 0}
                                             : (Spot){(u16)first, (u16)own};
    }
    repeat(&fragment, 2, !along_depth, along_depth);
    repeat(&fragment, 2, scattered || !along_depth ? 2 : 0, scattered || !along_depth ? 0 : 2);
    if (role == ROLE_SUMS) repeat(&fragment, 2, 0, 4);
    return keep(lower, &fragment);
}

const Fragment *fragment_of_bytes(Lower *lower, u32 rows, u32 count, bool transposed) {
    Fragment fragment = {.type = PTX_B8, .element_count = 1};
    u32 run = rows / 4;
    for (u32 lane = 0; lane < WARP_SIZE; lane++)
        fragment.lanes[lane] = transposed ? (Spot){(u16)(lane % 4 * run), (u16)(lane / 4)}
                                          : (Spot){(u16)(lane / 4), (u16)(lane % 4 * 4)};
    repeat(&fragment, transposed ? run : 4, transposed, !transposed);
    if (transposed) repeat(&fragment, 2, 0, 8);
    repeat(&fragment, count, rows, 0);
    return keep(lower, &fragment);
}
