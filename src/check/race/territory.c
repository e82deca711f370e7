#include "check/race/territory.h"

static const ByteSpan nothing = {UINT32_MAX, 0};

static bool meet(ByteSpan a, ByteSpan b) { return (a.begin < b.end) & (b.begin < a.end); }
static ByteSpan hull(ByteSpan a, ByteSpan b) {
    return (ByteSpan){MIN(a.begin, b.begin), MAX(a.end, b.end)};
}

static u32 index_of(const WarpOrder *warp_order) {
    return (u32)(warp_order - warp_order->block->warps);
}

ByteSpan span_of_lanes(u32 base, const u32 *offsets, u32 lanes, u32 size) {
    u32 least = UINT32_MAX, most = 0;
    FOR_EACH_BIT (lane, lanes) least = MIN(least, offsets[lane]), most = MAX(most, offsets[lane]);
    return (ByteSpan){base + least, base + most + size};
}

void territories_clear(Territories *territories, u32 warp_count) {
    territories->commons = nothing;
    for (u32 i = 0; i < warp_count; i++)
        territories->warps[i] = (Territory){nothing, nothing, 0, 0};
}

bool territories_allow(const Territories *territories, const Inroad *inroad) {
    const WarpOrder *warp_order = inroad->order;
    const Territory *own = &territories->warps[index_of(warp_order)];
    if (inroad->flags && meet(territories->commons, inroad->bytes)) return false;
    for (u32 i = 0; i < warp_order->block->warp_count; i++)
        if (&territories->warps[i] != own && meet(territories->warps[i].all, inroad->bytes))
            return false;
    return own->time < warp_order->sync_time || !meet(own->recent, inroad->bytes) ||
           (own->flags == inroad->flags && own->flags != ACCESS_WRITES);
}

void territories_add(Territories *territories, const Inroad *inroad) {
    Territory *own = &territories->warps[index_of(inroad->order)];
    if (!inroad->flags && inroad->shape == SHAPE_UNIFORM && !meet(own->all, inroad->bytes)) {
        territories->commons = hull(territories->commons, inroad->bytes);
        return;
    }
    own->all = hull(own->all, inroad->bytes);
    if (inroad->time < inroad->order->sync_time) return;
    bool is_first = own->time < inroad->order->sync_time || own->recent.begin >= own->recent.end;
    own->recent = is_first ? inroad->bytes : hull(own->recent, inroad->bytes);
    // A mixture may race with anything, as a store may.
    own->flags = is_first || own->flags == inroad->flags ? inroad->flags : ACCESS_WRITES;
    own->time = inroad->time;
}
