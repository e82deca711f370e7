// What an instruction does is known only once it has run. So each trap that may be hit by it gets a
// draft of the hit, which the probe completes and the next tick sends or drops.
#include "engine/cpu/debug/traps.h"

#include "engine/cpu/debug/spots.h"

enum { MOST_HITS = 1 << 14, FILTER_BITS = 1 << 12 };

typedef struct ArmedTrap {
    Trap trap;
    u32 lanes; // of the running ones, those that it is about; 0 if it has no draft
    Hit draft;
    const CallContext *context; // of TRAP_LINES: where its thread was last
    const Place *place;
} ArmedTrap;

static VEC(ArmedTrap) armed;
static VEC(Hit) hits;
// Tells quickly that no trap is at an instruction. It is of use only if all of them are at one.
static u64 filter[FILTER_BITS / 64];
static bool all_filtered;
static Standpoint drafted; // where the drafts are from; its warp is NULL if there are none
static const CallContext *drafted_context;

static u32 filter_bit(u64 function, u32 instruction) {
    return (function / 16 * 61 + instruction) % FILTER_BITS;
}

static bool is_at_instruction(const Trap *trap) {
    return trap->kind == TRAP_CODE || trap->kind == TRAP_RAN;
}

static bool awaits_exit(const Trap *trap) {
    return trap->kind == TRAP_EXIT || trap->kind == TRAP_LINES;
}

void traps_set(Unpacker traps) {
    armed.count = 0;
    all_filtered = true;
    drafted.warp = NULL;
    for (size_t i = 0; i < COUNT_OF(filter); i++) filter[i] = 0;
    for (const Trap *trap; (trap = UNPACK(&traps, Trap, 1));) {
        u32 bit = filter_bit(trap->function, trap->instruction);
        VEC_PUSH(&armed, (ArmedTrap){.trap = *trap});
        filter[bit / 64] |= UINT64_C(1) << bit % 64;
        all_filtered &= is_at_instruction(trap);
    }
}

static bool may_be_trapped(const Standpoint *now) {
    if (!armed.count || !now->warp) return false;
    u32 bit = filter_bit((uintptr_t)now->warp->context->code->function, now->point->ptx_index);
    return !all_filtered || filter[bit / 64] >> bit % 64 & 1;
}

static u32 lanes_concerned(const Trap *trap, const Standpoint *now) {
    const Warp *warp = now->warp;
    if (warp->context->depth > trap->most_depth ||
        (trap->who.block != ANY_INDEX && trap->who.block != warp->block->index) ||
        (is_at_instruction(trap) && (trap->instruction != now->point->ptx_index ||
                                     trap->function != (uintptr_t)warp->context->code->function)))
        return 0;
    if (trap->who.thread == ANY_INDEX) return warp->lanes.active;
    return trap->who.thread / WARP_SIZE == warp->index
               ? warp->lanes.active & 1U << trap->who.thread % WARP_SIZE
               : 0;
}

static Hit hit_now(const Trap *trap, const Standpoint *now, u64 tick, u32 lanes) {
    Hit hit = {standpoint_on_wire(now, tick), .tag = trap->tag};
    hit.at.lanes = lanes;
    return hit;
}

static u32 lanes_with_undefined_results(void) {
    const Code *code = drafted_context->code;
    u32 lanes = 0;
    for (const Insn *insn = drafted.point + 1;
         insn < code->insns + code->insn_count && insn->op != OP_POINT; insn++)
        for (u32 i = 0; i < insn->result_count; i++)
            lanes |=
                drafted.warp->stack.undefined[drafted_context->base + operand_slot(insn->arg[i])];
    return lanes;
}

// At the last tick the warp of the drafts may have been freed.
static bool settle_drafts(bool ended) {
    const Warp *warp = drafted.warp;
    bool halts = false;
    VEC_EACH (one, &armed) {
        Hit *draft = &one->draft;
        if (!one->lanes) continue;
        if (awaits_exit(&one->trap))
            draft->exits = !ended && (warp->block->index != draft->at.block ||
                                      !(warp->order->live & one->lanes));
        if (one->trap.kind == TRAP_RAN && !ended)
            draft->undefined = lanes_with_undefined_results() & one->lanes;
        one->lanes = 0;
        if (awaits_exit(&one->trap) ? !draft->exits : !draft->at.lanes) continue;
        VEC_PUSH(&hits, *draft);
        halts |= one->trap.halts;
    }
    drafted.warp = NULL;
    return halts;
}

bool traps_arrive(const Standpoint *now, u64 tick) {
    bool halts = drafted.warp && settle_drafts(!now->warp);
    if (may_be_trapped(now)) {
        VEC_EACH (one, &armed) {
            const Trap *trap = &one->trap;
            bool comes = trap->kind == TRAP_CODE ||
                         (trap->kind == TRAP_LINES &&
                          (trap->each_instruction || one->place != now->point->place ||
                           one->context != now->warp->context));
            u32 lanes = comes ? lanes_concerned(trap, now) : 0;
            if (lanes) VEC_PUSH(&hits, hit_now(trap, now, tick, lanes));
            halts |= lanes && trap->halts;
        }
    }
    return halts || hits.count >= MOST_HITS;
}

void traps_depart(const Standpoint *now, u64 tick) {
    if (!may_be_trapped(now)) return;
    VEC_EACH (one, &armed) {
        const Trap *trap = &one->trap;
        if (trap->kind == TRAP_CODE || !(one->lanes = lanes_concerned(trap, now))) continue;
        one->draft = hit_now(trap, now, tick, trap->kind == TRAP_MEMORY ? 0 : one->lanes);
        one->place = now->point->place;
        one->context = drafted_context = now->warp->context;
        drafted = *now;
    }
}

void traps_take_hits(Packet *reply) {
    packet_add(reply, hits.items, hits.count * sizeof(Hit));
    hits.count = 0;
}

static void note_access(u32 lane, u64 address, const MemorySpot *spot, u32 size, Touch touch) {
    bool writes = touch == TOUCH_WRITE || touch == TOUCH_ATOMIC, reads = touch != TOUCH_WRITE;
    VEC_EACH (one, &armed) {
        const Trap *trap = &one->trap;
        Hit *draft = &one->draft;
        if (!(one->lanes >> lane & 1) || awaits_exit(trap)) continue;
        if (trap->kind == TRAP_MEMORY && (!((writes && trap->writes) || (reads && trap->reads)) ||
                                          !spots_overlap(spot, size, &trap->spot, trap->size)))
            continue;
        draft->at.lanes |= 1U << lane;
        if (draft->size) continue;
        draft->size = size;
        draft->writes = writes;
        draft->address = address;
        draft->spot = *spot;
    }
}

static u32 lanes_watched(void) {
    u32 lanes = 0;
    VEC_EACH (one, &armed) lanes |= awaits_exit(&one->trap) ? 0 : one->lanes;
    return lanes;
}

const Insn *traps_probe(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    if (LIKELY(drafted.warp != warp)) return lanes_go(lanes, insn + 1);
    const Insn *access = insn;
    while (!op_is_access(access->op)) access++;
    const Site *site = access->detail;
    Touch touch = access->op == OP_LOAD    ? TOUCH_READ
                  : access->op == OP_STORE ? TOUCH_WRITE
                                           : TOUCH_ATOMIC;
    FOR_EACH_LANE (lane, lanes->active & lanes_watched()) {
        u64 address = source_wide(warp, access, 0, lane) + (u64)site->offset;
        if (site->space == PTX_SHARED) address = spot_generic_shared(warp, (u32)address);
        MemorySpot spot = spot_of(&(Viewer){warp, warp->context, lane}, address);
        note_access(lane, address, &spot, site->size, touch);
    }
    return insn + 1;
}

static bool wants(const Site *site, Touch touch) {
    (void)site, (void)touch;
    return drafted.warp;
}

static void observe(void **state, const WarpAccess *access) {
    (void)state;
    if (access->storage != STORAGE_GLOBAL && access->storage != STORAGE_SHARED) return;
    u32 running = drafted.warp->lanes.active;
    FOR_EACH_LANE (lane, access->lanes) {
        u64 offset = access->base + access->offsets[lane];
        MemorySpot spot =
            access->allocation
                ? (MemorySpot){SPACE_GLOBAL, .offset = access->allocation->base + offset}
                : (MemorySpot){SPACE_SHARED, {access->owning_block, 0}, offset};
        // The pieces of a bulk copy are put down to the first lane that runs it.
        bool is_own = !access->bulk && running >> lane & 1;
        if (is_own || running)
            note_access(is_own ? lane : lowest_bit(running),
                        access->allocation ? spot.offset
                                           : spot_generic_shared(drafted.warp, (u32)offset),
                        &spot, access->site->size, access->touch);
    }
}

const Observer *traps_observer(void) {
    static const Observer observer = {wants, observe, NULL};
    return &observer;
}
