// Each lane's address names an object; lanes that name the same one are checked together.
#include "engine/cpu/access/target.h"

#include "check/access/pieces.h"
#include "check/access/report.h"
#include "engine/cpu/access/taint.h"
#include "engine/cpu/operations/alloca.h"
#include "engine/cpu/witness.h"

// An offset this close to the top of its bits is a small negative one from the next tag.
enum { SHARED_NEGATIVE_FROM = 240 << 10 };

void reference_from(Reference *reference, Warp *warp, const Insn *insn, const Site *site,
                    const Operand *address) {
    taint_use(warp, insn, address[0], USE_ADDRESS);
    taint_use(warp, insn, address[1], USE_ADDRESS);
    const u32 *low = lanes_source(&warp->lanes, address[0]);
    const u32 *high = lanes_source(&warp->lanes, address[1]);
    reference->site = site;
    reference->lanes = warp->lanes.active;
    reference->agent = reference->issuer = 0;
    FOR_ALL_LANES (lane)
        reference->addresses[lane] = ((u64)high[lane] << 32 | low[lane]) + (u64)site->offset;
}

// The lanes of one object, and what is known of it.
typedef struct Survey {
    u32 lanes;
    i64 offsets[WARP_SIZE]; // from the object's start
    bool dead, read_only, dynamic, foreign;
} Survey;

static void survey_global(const Reference *reference, u32 rest, Target *target, Survey *survey) {
    u64 first = reference->addresses[lowest_bit(rest)];
    Allocation *allocation = target->allocation = memory_near(first);
    bool inside = allocation && first - allocation->base < allocation->size;
    // Lanes mostly have a heap block each, and a search for all of those each time would be slow.
    bool lanes_own_blocks = inside && allocation->kind == MEMORY_HEAP;
    target->storage = STORAGE_GLOBAL;
    survey->dead = !allocation || !__atomic_load_n(&allocation->live, __ATOMIC_ACQUIRE);
    FOR_EACH_LANE (lane, rest) {
        u64 address = reference->addresses[lane],
            offset = address - (allocation ? allocation->base : 0);
        bool same = inside && offset < allocation->size
                        ? offset >> 32 == (first - allocation->base) >> 32
                        : address == first || (!lanes_own_blocks &&
                                               (address < MEMORY_ENGINE_WINDOWS) ==
                                                   (first < MEMORY_ENGINE_WINDOWS) &&
                                               memory_near(address) == allocation);
        survey->lanes |= (u32)same << lane;
        survey->offsets[lane] = (i64)offset;
    }
    if (survey->dead) return;
    target->data = allocation->data;
    target->size = allocation->size;
    target->variable = allocation->name;
    survey->read_only = allocation->kind == MEMORY_CONSTANT;
}

// The variable that a tag stands for near an offset; an untagged address may be in any.
static SharedWindow find_variable(const Run *run, u32 tag, i32 offset) {
    const Kernel *kernel = run->launch->kernel;
    if (tag == SHARED_TAG_DYNAMIC || run->windows[tag].size) return run->windows[tag];
    SharedWindow found = {.size = run->shared_bytes ? SHARED_RESERVED_BYTES : 0};
    bool any = false;
    for (u32 i = 0; i < kernel->shared_count; i++) {
        const SharedVariable *variable = &kernel->shared[i];
        if (tag && shared_tag_of(i) != tag) continue;
        if ((i32)variable->offset > offset && (any || !tag)) break;
        any = true;
        found = (SharedWindow){shared_tag_of(i) << SHARED_OFFSET_BITS | variable->offset,
                               variable->offset, variable->size, variable->name};
    }
    if (!any && (tag || offset >= SHARED_RESERVED_BYTES)) return run->windows[SHARED_TAG_DYNAMIC];
    bool dynamic = !tag && offset >= (i32)kernel->dynamic_shared_offset &&
                   run->windows[SHARED_TAG_DYNAMIC].size;
    return dynamic ? run->windows[SHARED_TAG_DYNAMIC] : found;
}

typedef struct SharedPlace {
    u32 field; // that names the block
    SharedWindow variable;
    i64 offset;
} SharedPlace;

static SharedPlace place_shared(const Run *run, u32 address) {
    u32 biased = address + (SHARED_OFFSET_MASK + 1 - SHARED_NEGATIVE_FROM);
    u32 tag = biased >> SHARED_OFFSET_BITS & (SHARED_TAG_COUNT - 1);
    SharedPlace place = {.field = biased >> SHARED_RANK_SHIFT};
    bool in_pair = run->launch->kernel->effects & EFFECT_PAIRS && run->cluster_size % 2 == 0;
    if (place.field == 1 ? !in_pair : place.field >= run->cluster_size + SHARED_RANK_BIAS)
        place.field = 0;
    i32 offset = (i32)(address - (place.field << SHARED_RANK_SHIFT | tag << SHARED_OFFSET_BITS));
    place.variable = find_variable(run, tag, offset);
    // A tag that names no variable is the mark of a far overrun.
    if (tag && place.variable.low >> SHARED_OFFSET_BITS != tag) {
        if (run->launch->kernel->shared_count) place.variable = find_variable(run, 1, 0);
        place.offset = (i32)(address - place.variable.low);
        return place;
    }
    place.offset = offset - (i32)place.variable.offset;
    return place;
}

static void survey_shared(Warp *warp, const Reference *reference, u32 rest, Target *target,
                          Survey *survey) {
    bool generic = reference->site->space != PTX_SHARED;
    u64 first = reference->addresses[lowest_bit(rest)];
    u32 bias = generic ? WINDOW_MIDDLE : 0;
    SharedPlace place = place_shared(warp->run, (u32)first - bias);
    u32 tagged = place.variable.low >> SHARED_OFFSET_BITS;
    // All addresses with the tag and the block of the first are its variable's.
    if (tagged && warp->run->windows[tagged].size && !warp->run->plain) {
        u32 name = (u32)first - bias + (SHARED_OFFSET_MASK + 1 - SHARED_NEGATIVE_FROM);
        FOR_EACH_LANE (lane, (name >> SHARED_OFFSET_BITS) % SHARED_TAG_COUNT == tagged ? rest : 0) {
            u64 step = reference->addresses[lane] - first;
            bool alike = !(((name + (u32)step) ^ name) >> SHARED_OFFSET_BITS |
                           (generic ? (reference->addresses[lane] ^ first) >> 32 : 0));
            survey->lanes |= (u32)alike << lane;
            survey->offsets[lane] = place.offset + (i32)step;
        }
    }
    FOR_EACH_LANE (lane, rest & ~survey->lanes) {
        u64 address = reference->addresses[lane];
        if (generic && address >> 32 != first >> 32) continue;
        i64 offset = place.offset + (i32)(address - first);
        if ((u64)offset >= place.variable.size) {
            SharedPlace own = place_shared(warp->run, (u32)address - bias);
            if (own.field != place.field || own.variable.low != place.variable.low) continue;
            offset = own.offset;
        }
        survey->lanes |= 1U << lane;
        survey->offsets[lane] = offset;
    }
    target->storage = STORAGE_SHARED;
    u32 rank = shared_rank_of(place.field << SHARED_RANK_SHIFT, warp->block->rank);
    target->block = &warp->block->cluster->blocks[rank];
    target->data = target->block->shared.data;
    target->tag = place.variable.low >> SHARED_OFFSET_BITS;
    target->variable = place.variable.name;
    target->start = place.variable.offset;
    target->size = place.variable.size;
    survey->dynamic = target->tag == SHARED_TAG_DYNAMIC;
    // With happens-before at hand, an access to a block that has exited is judged as a visit.
    survey->dead = (!target->block->live && !warp->run->races) ||
                   (generic && first >> 32 != warp->block->cluster->window);
}

// Local memory and the parameters: the high word names the object.
static void survey_named(Warp *warp, const Reference *reference, u32 rest, Target *target,
                         Survey *survey) {
    u32 high = (u32)(reference->addresses[lowest_bit(rest)] >> 32), name = high & WINDOW_NAME_MASK;
    if (high - name == WINDOW_PARAM) {
        target->storage = STORAGE_PARAM;
        target->data = (u8 *)warp->run->launch->params;
        target->size = warp->run->launch->kernel->param_bytes;
        survey->read_only = true;
    } else {
        const CallContext *owner = context_of_object(warp->context, name);
        target->storage = STORAGE_LOCAL;
        LocalObject object, own;
        survey->dead = !owner || !frame_object(warp, owner, name, lowest_bit(rest), &object);
        // A block from alloca may differ from lane to lane.
        FOR_EACH_LANE (lane, owner && owner->code->has_alloca ? rest : 0)
            if (frame_object(warp, owner, name, lane, &own) == survey->dead ||
                own.offset != object.offset || own.size != object.size)
                rest &= ~(1U << lane);
        if (!survey->dead) {
            target->first_slot = owner->base + owner->code->register_slots;
            target->start = object.offset;
            target->size = object.size;
        }
    }
    FOR_EACH_LANE (lane, rest) {
        survey->lanes |= (u32)(reference->addresses[lane] >> 32 == high) << lane;
        survey->offsets[lane] =
            (i64)(u32)reference->addresses[lane] - WINDOW_MIDDLE - (i64)target->start;
    }
}

static __attribute__((noinline)) void report(Warp *warp, const Reference *reference, Touch touch,
                                             const Target *target, const Survey *survey,
                                             u32 lanes) {
    const Site *site = reference->site;
    if (!warp_checks(warp, CHECK_MEMORY)) return;
    AgentKind agent = agent_kind(reference->agent);
    BadAccess access = {.place = context_place(warp->context, site->place),
                        .launch = &warp->run->launch->info,
                        .instruction = site->instruction,
                        .witness = witness_at(warp, site->ptx_index),
                        .storage = target->storage,
                        .touch = touch == TOUCH_POLL ? TOUCH_READ : touch,
                        .size = site->size,
                        .element_size = site->element_size,
                        .block = warp->block->index,
                        .first_thread = warp->index * WARP_SIZE,
                        .lanes = lanes,
                        .variable = target->variable,
                        .object_size = target->size,
                        .dynamic_shared = survey->dynamic,
                        .by_descriptor = agent == AGENT_PRODUCT || agent == AGENT_TENSOR,
                        .dead = survey->dead,
                        .foreign = survey->foreign};
    FOR_EACH_LANE (lane, lanes)
        access.addresses[lane] = target->storage == STORAGE_GLOBAL ? reference->addresses[lane]
                                                                   : (u64)survey->offsets[lane];
    if (reference->issuer) {
        access.addresses[reference->issuer - 1] = access.addresses[lowest_bit(lanes)];
        access.lanes = 1U << (reference->issuer - 1);
    }
    if (access_report(&access) && (touch == TOUCH_WRITE || touch == TOUCH_ATOMIC))
        __atomic_store_n(&warp->run->lost_stores, true, __ATOMIC_RELAXED);
}

// Whether every lane is aligned and inside the object at `base`; if so, it fills in their offsets.
static bool all_inside(const Reference *reference, u32 lanes, u64 base, u64 kept, Target *target) {
    u64 size = reference->site->size, last = target->size - size, odd = 0;
    if (target->size < size || target->size >> 31) return false;
    FOR_EACH_LANE (lane, lanes) {
        u64 offset = (reference->addresses[lane] - base) & kept;
        odd |= (offset > last) | (reference->addresses[lane] & (size - 1));
        target->offsets[lane] = (u32)(offset + target->start);
    }
    target->lanes = lanes;
    target->base = 0;
    return !odd;
}

static bool local_at_once(const Warp *warp, const Reference *reference, u32 lanes, Target *target) {
    u64 high = reference->addresses[lowest_bit(lanes)] >> 32;
    const CallContext *owner = context_of_object(warp->context, high & WINDOW_NAME_MASK);
    if (!owner) return false;
    LocalObject object = owner->code->objects[(high & WINDOW_NAME_MASK) - owner->first_object];
    target->storage = STORAGE_LOCAL;
    target->allocation = NULL;
    target->variable = NULL;
    target->first_slot = owner->base + owner->code->register_slots;
    target->start = object.offset;
    target->size = object.size;
    return all_inside(reference, lanes, (high << 32 | WINDOW_MIDDLE) + object.offset, UINT64_MAX,
                      target);
}

// The usual case, without a survey: one live allocation, or one shared or local variable.
static bool target_at_once(Warp *warp, const Reference *reference, u32 lanes, Target *target) {
    u64 first = reference->addresses[lowest_bit(lanes)];
    bool narrow = reference->site->space == PTX_SHARED;
    if (narrow || first >> 32 == warp->block->cluster->window) {
        u64 bias = narrow ? 0 : first >> 32 << 32 | WINDOW_MIDDLE;
        target->tag = (u32)(first - bias) >> SHARED_OFFSET_BITS & (SHARED_TAG_COUNT - 1);
        const SharedWindow *window = &warp->run->windows[target->tag];
        target->storage = STORAGE_SHARED;
        target->allocation = NULL;
        target->block = warp->block;
        target->data = warp->block->shared.data;
        target->variable = window->name;
        target->start = window->offset;
        target->size = window->size;
        return all_inside(reference, lanes, bias + window->low, narrow ? UINT32_MAX : UINT64_MAX,
                          target);
    }
    if ((first >> 32 & ~(u64)WINDOW_NAME_MASK) == WINDOW_LOCAL)
        return local_at_once(warp, reference, lanes, target);
    Allocation *allocation = first < MEMORY_ENGINE_WINDOWS ? memory_near(first) : NULL;
    if (!allocation || !__atomic_load_n(&allocation->live, __ATOMIC_ACQUIRE) ||
        allocation->pieces || allocation->kind == MEMORY_CONSTANT ||
        !launch_reaches(warp->run->launch, allocation))
        return false;
    target->storage = STORAGE_GLOBAL;
    target->allocation = allocation;
    target->data = allocation->data;
    target->variable = allocation->name;
    target->start = 0;
    target->size = allocation->size;
    return all_inside(reference, lanes, allocation->base, UINT64_MAX, target);
}

bool target_next(Warp *warp, const Reference *reference, Touch touch, u32 *rest, Target *target) {
    const Site *site = reference->site;
    bool stores = touch == TOUCH_WRITE || touch == TOUCH_ATOMIC;
    if (UNLIKELY(warp->block->cluster->lost)) *rest = target->lanes = 0;
    if (*rest && !warp->run->plain && target_at_once(warp, reference, *rest, target)) {
        *rest = 0;
        return true;
    }
    while (*rest) {
        Survey survey;
        survey.lanes = survey.dead = survey.read_only = survey.dynamic = survey.foreign = 0;
        target->allocation = NULL;
        target->variable = NULL;
        target->start = target->size = target->base = target->lanes = 0;
        u32 window = (u32)(reference->addresses[lowest_bit(*rest)] >> 32) & ~(u32)WINDOW_NAME_MASK;
        if (site->space == PTX_SHARED || window == WINDOW_SHARED)
            survey_shared(warp, reference, *rest, target, &survey);
        else if (window == WINDOW_LOCAL || window == WINDOW_PARAM)
            survey_named(warp, reference, *rest, target, &survey);
        else
            survey_global(reference, *rest, target, &survey);
        *rest &= ~survey.lanes;
        if (target->allocation && !launch_reaches(warp->run->launch, target->allocation))
            survey.foreign = true;

        bool usable = !survey.dead && !survey.foreign && !(stores && survey.read_only) &&
                      target->size >= site->size;
        bool has_pieces = target->allocation && target->allocation->pieces;
        FOR_EACH_LANE (lane, usable ? survey.lanes : 0) {
            u64 offset = (u64)survey.offsets[lane];
            bool fits = (offset <= target->size - site->size) &
                        !(reference->addresses[lane] & (site->size - 1U));
            if (has_pieces && fits) fits = pieces_allow(target->allocation, offset, site->size);
            target->lanes |= (u32)fits << lane;
            target->offsets[lane] = (u32)(offset + target->start);
        }
        if (target->lanes)
            target->base = (u64)survey.offsets[highest_bit(target->lanes)] >> 32 << 32;
        if (UNLIKELY(survey.lanes & ~target->lanes))
            report(warp, reference, touch, target, &survey, survey.lanes & ~target->lanes);
        if (target->lanes) return true;
    }
    return false;
}
