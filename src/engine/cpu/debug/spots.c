#include "engine/cpu/debug/spots.h"

#include "check/access/pieces.h"
#include "check/numeric/result.h"
#include "engine/cpu/access/lane_value.h"
#include "engine/cpu/operations/alloca.h"

u64 spot_generic_shared(const Warp *warp, u32 shared_address) {
    return (u64)warp->block->cluster->window << 32 | (WINDOW_MIDDLE + shared_address);
}

static Flaw locate_shared(const Viewer *viewer, u32 address, Target *target) {
    const Warp *warp = viewer->warp;
    u32 rank = shared_rank_of(address, warp->block->rank), offset = address & SHARED_OFFSET_MASK;
    const SharedWindow *window =
        &warp->run->windows[address >> SHARED_OFFSET_BITS & (SHARED_TAG_COUNT - 1)];
    if (rank >= warp->run->cluster_size || offset >= warp->run->shared_bytes ||
        (window->size && offset - window->offset >= window->size))
        return FLAW_OUTSIDE;
    target->storage = STORAGE_SHARED;
    target->block = &warp->block->cluster->blocks[rank];
    target->data = target->block->shared.data;
    target->offsets[viewer->lane] = offset;
    return FLAW_NONE;
}

static Flaw locate_local(const Viewer *viewer, u32 object, u32 offset, Target *target) {
    const CallContext *owner = context_of_object(viewer->context, object);
    LocalObject bounds;
    if (!owner || !frame_object(viewer->warp, owner, object, viewer->lane, &bounds))
        return FLAW_FREED;
    target->storage = STORAGE_LOCAL;
    target->first_slot = owner->base + owner->code->register_slots;
    target->offsets[viewer->lane] = offset;
    return offset - bounds.offset < bounds.size ? FLAW_NONE : FLAW_OUTSIDE;
}

static Flaw locate_global(const Viewer *viewer, u64 address, Target *target) {
    Allocation *allocation = address < MEMORY_ENGINE_WINDOWS ? memory_near(address) : NULL;
    u64 offset = allocation ? address - allocation->base : 0;
    if (!allocation || offset >= allocation->size) return FLAW_OUTSIDE;
    if (!allocation->live) return FLAW_FREED;
    if (allocation->partial) return FLAW_LEFT_OUT;
    target->storage = STORAGE_GLOBAL;
    target->allocation = allocation;
    target->data = allocation->data;
    target->base = offset >> 32 << 32;
    target->offsets[viewer->lane] = (u32)offset;
    return pieces_allow(allocation, offset, 1) ? FLAW_NONE : FLAW_OUTSIDE;
}

// Fills in what lane_value_read needs, unless it returns a flaw.
static Flaw locate(const Viewer *viewer, u64 address, Target *target) {
    const Launch *launch = viewer->warp->run->launch;
    u32 high = (u32)(address >> 32), offset = (u32)address - WINDOW_MIDDLE;
    target->base = 0;
    target->allocation = NULL;
    switch (high & ~(u32)WINDOW_NAME_MASK) {
    case WINDOW_SHARED:
        return high == viewer->warp->block->cluster->window ? locate_shared(viewer, offset, target)
                                                            : FLAW_FREED;
    case WINDOW_LOCAL: return locate_local(viewer, high & WINDOW_NAME_MASK, offset, target);
    case WINDOW_PARAM:
        target->storage = STORAGE_PARAM;
        target->data = (u8 *)launch->params;
        target->offsets[viewer->lane] = offset;
        return offset < launch->kernel->param_bytes ? FLAW_NONE : FLAW_OUTSIDE;
    default: return locate_global(viewer, address, target);
    }
}

MemorySpot spot_of(const Viewer *viewer, u64 generic_address) {
    if (generic_address < MEMORY_ENGINE_WINDOWS)
        return (MemorySpot){SPACE_GLOBAL, .offset = generic_address};
    Target target;
    if (locate(viewer, generic_address, &target)) return (MemorySpot){0};
    const Warp *warp = viewer->warp;
    u64 offset = target.offsets[viewer->lane];
    if (target.storage == STORAGE_SHARED)
        return (MemorySpot){SPACE_SHARED, {target.block->index, 0}, offset};
    if (target.storage == STORAGE_PARAM) return (MemorySpot){SPACE_PARAM, .offset = offset};
    return (MemorySpot){SPACE_LOCAL,
                        {warp->block->index, warp->index * WARP_SIZE + viewer->lane},
                        (u64)target.first_slot * 4 + offset};
}

// A NaN and an overlong shift are marked, but have the value that a GPU gives.
static Flaw flaw_of(Origin origin) {
    if (origin == ORIGIN_SUBSTITUTE) return FLAW_REFUSED;
    if (origin == ORIGIN_LEFT_OUT) return FLAW_LEFT_OUT;
    switch (origin_kind(origin)) {
    case ORIGIN_UNWRITTEN:
        return origin & ORIGIN_COMPUTED ? FLAW_COMPUTED : origin ? FLAW_COPIED : FLAW_UNWRITTEN;
    case ORIGIN_QUOTIENT: return FLAW_QUOTIENT;
    default: return FLAW_NONE;
    }
}

WireByte wire_byte(u8 value, u8 bits, Origin origin) {
    Flaw flaw = bits ? flaw_of(origin) : FLAW_NONE;
    return (WireByte){value, flaw ? bits : 0, flaw};
}

WireByte spot_read(const Viewer *viewer, u64 generic_address) {
    Target target;
    Flaw flaw = locate(viewer, generic_address, &target);
    if (flaw) return (WireByte){0, UINT8_MAX, flaw};
    LaneValue value = {0};
    lane_value_read(viewer->warp, &target, viewer->lane, 1, &value);
    return wire_byte((u8)value.words[0], value.undefined ? (u8)value.bits[0] : 0, value.origins[0]);
}
