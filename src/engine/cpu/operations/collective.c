// Gathers the sources from the groups that take part, computes, and hands out the results.
#include "engine/cpu/operations/collective.h"

#include "engine/cpu/access/taint.h"
#include "engine/cpu/operations/arith/scalar.h"
#include "engine/cpu/schedule/sync_report.h"
#include "engine/cpu/schedule/warp.h"

enum { MOST_SOURCES = 3 };

// Lanes that do one operation together. A predicate is a word of 0 or 1 here.
typedef struct Collective {
    u32 lanes;
    const Insn *insn;
    Slot in[MOST_SOURCES];
    Taint data; // of the first source
    Slot out;
    u32 truth;
    Taint result;
} Collective;

static Operand mask_operand(const Insn *insn) { return sources_of(insn)[insn->source_count - 1]; }

static void gather(Warp *warp, const Insn *insn, Collective *collective) {
    u32 lanes = warp->lanes.active;
    collective->insn = insn;
    collective->lanes |= lanes;
    for (u32 i = 0; i + 1 < insn->source_count; i++) {
        Operand source = sources_of(insn)[i];
        if (operand_is_predicate(source))
            FOR_EACH_LANE (lane, lanes)
                collective->in[i][lane] = lanes_predicate(&warp->lanes, source) >> lane & 1;
        else
            FOR_EACH_LANE (lane, lanes)
                collective->in[i][lane] = lanes_source(&warp->lanes, source)[lane];
        if (!warp->tainted) continue;
        if (i && insn->op == OP_SHUFFLE) {
            taint_report(warp, insn, source, USE_SYNC);
            continue;
        }
        Taint taint;
        taint_get(warp, source, &taint);
        collective->data.lanes |= taint.lanes;
        FOR_EACH_LANE (lane, taint.lanes) {
            collective->data.bits[lane] = taint.bits[lane];
            collective->data.origins[lane] = taint.origins[lane];
        }
    }
}

static void set_undefined(Collective *collective, u32 lane, u32 bits, Origin origin) {
    collective->result.lanes |= 1U << lane;
    collective->result.bits[lane] = bits;
    collective->result.origins[lane] = origin;
}

// PTX ISA, "shfl.sync".
static u32 shuffle_source(ShuffleKind kind, u32 lane, u32 b, u32 c, bool *valid) {
    u32 segment = c >> 8 & 31, low = lane & segment, bound = low | (c & 31 & ~segment);
    b &= 31;
    i32 source = kind == SHUFFLE_UP     ? (i32)(lane - b)
                 : kind == SHUFFLE_DOWN ? (i32)(lane + b)
                 : kind == SHUFFLE_XOR  ? (i32)(lane ^ b)
                                        : (i32)(low | (b & ~segment));
    *valid = kind == SHUFFLE_UP ? source >= (i32)bound : source <= (i32)bound;
    return *valid ? (u32)source : lane;
}

static void shuffle(Warp *warp, Collective *collective) {
    Origin absent = 0; // all lanes of one instruction share it
    warp->scans_undefined |= collective->data.lanes && collective->insn->mode == SHUFFLE_UP;
    FOR_EACH_LANE (lane, collective->lanes) {
        bool valid;
        u32 from = shuffle_source(collective->insn->mode, lane, collective->in[1][lane],
                                  collective->in[2][lane], &valid);
        collective->truth |= (u32)valid << lane;
        if (collective->lanes >> from & 1) {
            collective->out[lane] = collective->in[0][from];
            if (collective->data.lanes >> from & 1)
                set_undefined(collective, lane, collective->data.bits[from],
                              collective->data.origins[from]);
            continue;
        }
        collective->out[lane] = 0;
        // Unlike padding, such a value is a fault wherever the host sees it.
        FirstRead read = {
            .storage = STORAGE_LANE, .offset = from, .object_size = collective->lanes};
        if (!warp_checks(warp, CHECK_SYNC) || warp->block->order.muted) continue;
        if (!absent) absent = taint_origin(warp, collective->insn->place, lane, read);
        set_undefined(collective, lane, UINT32_MAX, absent | ORIGIN_COMPUTED);
    }
}

// Gives all lanes one result, with these bits undefined.
static void give_all(Collective *collective, u32 value, u32 undefined) {
    FOR_EACH_LANE (lane, collective->lanes) collective->out[lane] = value;
    if (!undefined) return;
    Origin origin = collective->data.origins[lowest_bit(collective->data.lanes)] | ORIGIN_COMPUTED;
    FOR_EACH_LANE (lane, collective->lanes) set_undefined(collective, lane, undefined, origin);
}

static void vote(Collective *collective) {
    u32 yes = 0, unsure = collective->data.lanes;
    FOR_EACH_LANE (lane, collective->lanes) yes |= collective->in[0][lane] << lane;
    bool some = yes & ~unsure, not_all = collective->lanes & ~yes & ~unsure;
    switch ((VoteKind)collective->insn->mode) {
    case VOTE_ALL: give_all(collective, yes == collective->lanes, unsure && !not_all); break;
    case VOTE_ANY: give_all(collective, yes != 0, unsure && !some); break;
    case VOTE_SAME:
        give_all(collective, !yes || yes == collective->lanes, unsure && !(some && not_all));
        break;
    case VOTE_BALLOT: give_all(collective, yes, unsure); break;
    }
    collective->truth = collective->out[lowest_bit(collective->lanes)] ? ALL_LANES : 0;
}

static void match(Collective *collective) {
    give_all(collective, 0, collective->data.lanes);
    for (u32 rest = collective->lanes; rest;) {
        u32 first = lowest_bit(rest), equal = 0;
        FOR_EACH_LANE (lane, rest)
            equal |= (u32)(collective->in[0][lane] == collective->in[0][first] &&
                           collective->in[1][lane] == collective->in[1][first])
                     << lane;
        if (equal == collective->lanes) collective->truth = ALL_LANES;
        if (collective->insn->mode == MATCH_ANY || collective->truth)
            FOR_EACH_LANE (lane, equal) collective->out[lane] = equal;
        rest &= ~equal;
    }
}

// Each step is that of min.f32 or max.f32.
static u32 extreme_float(const Collective *collective) {
    u32 mode = collective->insn->mode;
    Insn step = {.op = mode % REDUCE_SIGNED == COMBINE_MIN ? OP_MIN_F32 : OP_MAX_F32,
                 .mode = mode & REDUCE_NAN ? MODE_NAN : 0};
    u32 total = collective->in[0][lowest_bit(collective->lanes)];
    FOR_EACH_LANE (lane, collective->lanes)
        total = (u32)scalar_f32(&step, (u32[3]){total, collective->in[0][lane]});
    return total;
}

static void reduce(Collective *collective) {
    if (collective->insn->mode & REDUCE_FLOAT) {
        give_all(collective, extreme_float(collective), collective->data.lanes ? UINT32_MAX : 0);
        return;
    }
    u32 flip = collective->insn->mode & REDUCE_SIGNED ? 1U << 31 : 0;
    u32 total = collective->in[0][lowest_bit(collective->lanes)];
    FOR_EACH_LANE (lane, collective->lanes & (collective->lanes - 1)) {
        u32 value = collective->in[0][lane];
        switch (collective->insn->mode & ~REDUCE_SIGNED) {
        case COMBINE_ADD: total += value; break;
        case COMBINE_MIN: total = MIN(total ^ flip, value ^ flip) ^ flip; break;
        case COMBINE_MAX: total = MAX(total ^ flip, value ^ flip) ^ flip; break;
        case COMBINE_AND: total &= value; break;
        case COMBINE_OR: total |= value; break;
        default: total ^= value; break;
        }
    }
    give_all(collective, total, collective->data.lanes ? UINT32_MAX : 0);
}

static void compute(Warp *warp, Collective *collective) {
    switch (collective->insn->op) {
    case OP_SHUFFLE: shuffle(warp, collective); break;
    case OP_VOTE: vote(collective); break;
    case OP_MATCH: match(collective); break;
    case OP_REDUCE: reduce(collective); break;
    case OP_ELECT:
        give_all(collective, lowest_bit(collective->lanes), 0);
        collective->truth = collective->lanes & -collective->lanes;
        break;
    default: break;
    }
    if (!warp->run->races) return;
    (collective->insn->op == OP_WARP_SYNC ? warp_order_sync : warp_order_meet)(warp->order,
                                                                               collective->lanes);
}

static void scatter(Warp *warp, const Insn *insn, const Collective *collective) {
    for (u32 i = 0; i < insn->result_count; i++) {
        if (operand_is_predicate(insn->arg[i]))
            lanes_set_predicate(&warp->lanes, insn->arg[i], collective->truth);
        else
            FOR_EACH_LANE (lane, warp->lanes.active)
                lanes_result(&warp->lanes, insn->arg[i])[lane] = collective->out[lane];
        if (i == 0)
            taint_put(warp, insn->arg[0], &collective->result);
        else
            taint_clear(warp, insn->arg[i]);
    }
}

static void collective_begin(Collective *collective) {
    collective->lanes = collective->truth = collective->data.lanes = collective->result.lanes = 0;
}

static u32 lanes_with_mask(const Warp *warp, const u32 *masks, u32 among, u32 mask) {
    u32 lanes = 0;
    FOR_EACH_LANE (lane, among) lanes |= (u32)((masks[lane] & warp->order->live) == mask) << lane;
    return lanes;
}

// Runs it for those of the active lanes that are complete parties, and returns the others.
static u32 run_in_group(Warp *warp, const Insn *insn) {
    const u32 *operand = lanes_source(&warp->lanes, mask_operand(insn));
    u32 active = warp->lanes.active, left = 0;
    for (u32 rest = active; rest;) {
        u32 mask = operand[lowest_bit(rest)] & warp->order->live;
        u32 alike = lanes_with_mask(warp, operand, rest, mask);
        rest &= ~alike;
        if (alike & ~mask) {
            report_omitted_lanes(warp, insn, alike & ~mask, operand[lowest_bit(alike)]);
        } else if (alike != mask) {
            left |= alike;
            continue;
        }
        Collective collective;
        collective_begin(&collective);
        warp->lanes.active = alike;
        gather(warp, insn, &collective);
        compute(warp, &collective);
        scatter(warp, insn, &collective);
    }
    warp->lanes.active = active;
    return left;
}

const Insn *run_collective(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    taint_use(warp, insn, mask_operand(insn), USE_SYNC);
    u32 left = run_in_group(warp, insn);
    if (!left) return insn + 1;
    if (lanes->active & ~left) warp_park(warp, insn + 1, lanes->active & ~left, GROUP_READY);
    lanes->active = left;
    return warp_suspend(warp, insn, GROUP_AT_COLLECTIVE);
}

static const u32 *masks_of(Warp *warp, const Group *group) {
    warp_enter(warp, group->context);
    return lanes_source(&warp->lanes, mask_operand(group->pc));
}

// The lanes that wait at the same kind of operation as `lane` of `first`, with the same mask.
static u32 find_partners(Warp *warp, const Group *first, u32 lane, u32 *mask) {
    u32 lanes = 0;
    *mask = masks_of(warp, first)[lane] & warp->order->live;
    for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
        if (group->state != GROUP_AT_COLLECTIVE || group->pc->op != first->pc->op ||
            group->pc->mode != first->pc->mode)
            continue;
        if (group->pc->op == OP_MEET &&
            (group->pc != first->pc || group->context != first->context))
            continue;
        lanes |= lanes_with_mask(warp, masks_of(warp, group), group->lanes, *mask);
    }
    return lanes;
}

static void complete(Warp *warp, u32 lanes) {
    Group members[WARP_SIZE];
    u32 count = 0;
    Collective collective;
    collective_begin(&collective);
    for (u32 i = warp->group_count; i-- > 0;) {
        Group *group = &warp->groups[i];
        if (!(group->lanes & lanes)) continue;
        members[count++] = (Group){group->pc, group->context, group->lanes & lanes, GROUP_READY};
        if (!(group->lanes &= ~lanes)) *group = warp->groups[--warp->group_count];
    }
    for (const Group *group = members; group < members + count; group++) {
        warp_enter(warp, group->context);
        warp->lanes.active = group->lanes;
        gather(warp, group->pc, &collective);
    }
    compute(warp, &collective);
    for (const Group *group = members; group < members + count; group++) {
        warp_enter(warp, group->context);
        warp->lanes.active = group->lanes;
        scatter(warp, group->pc, &collective);
        warp_park(warp, group->pc + 1, group->lanes, GROUP_READY);
    }
}

static bool settle_one(Warp *warp) {
    for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
        for (u32 rest = group->state == GROUP_AT_COLLECTIVE ? group->lanes : 0, mask; rest;) {
            u32 lanes = find_partners(warp, group, lowest_bit(rest), &mask);
            rest &= ~lanes;
            if (mask & ~lanes) continue;
            complete(warp, lanes);
            return true;
        }
    }
    return false;
}

void collective_settle(Warp *warp) {
    while (settle_one(warp)) {
    }
}

void collective_force(Warp *warp) {
    const Group *group = warp->groups;
    u32 mask;
    while (group->state != GROUP_AT_COLLECTIVE) group++;
    u32 lanes = find_partners(warp, group, lowest_bit(group->lanes), &mask);
    if (mask & ~lanes) report_absent_lanes(warp, group, lanes, mask);
    complete(warp, lanes);
}
