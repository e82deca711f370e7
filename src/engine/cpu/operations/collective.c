// Gathers the sources from the groups that take part, computes, and hands out the results.
#include "engine/cpu/operations/collective.h"

#include "engine/cpu/access/taint.h"
#include "engine/cpu/schedule/sync_report.h"
#include "engine/cpu/schedule/warp.h"

enum { MOST_SOURCES = 3 };

// Lanes that do one operation together. A predicate is a word of 0 or 1 here.
typedef struct Party {
    u32 lanes;
    const Insn *insn;
    Slot in[MOST_SOURCES];
    Taint data; // of the first source
    Slot out;
    u32 truth;
    Taint result;
} Party;

static Operand mask_operand(const Insn *insn) { return sources_of(insn)[insn->source_count - 1]; }

static void gather(Warp *warp, const Insn *insn, Party *party) {
    u32 lanes = warp->lanes.active;
    party->insn = insn;
    party->lanes |= lanes;
    for (u32 i = 0; i + 1 < insn->source_count; i++) {
        Operand source = sources_of(insn)[i];
        if (operand_is_predicate(source))
            FOR_EACH_LANE (lane, lanes)
                party->in[i][lane] = lanes_predicate(&warp->lanes, source) >> lane & 1;
        else
            FOR_EACH_LANE (lane, lanes)
                party->in[i][lane] = lanes_source(&warp->lanes, source)[lane];
        if (!warp->tainted) continue;
        if (i && insn->op == OP_SHUFFLE) {
            taint_report(warp, insn, source, USE_SYNC);
            continue;
        }
        Taint taint;
        taint_get(warp, source, &taint);
        party->data.lanes |= taint.lanes;
        FOR_EACH_LANE (lane, taint.lanes) {
            party->data.bits[lane] = taint.bits[lane];
            party->data.origins[lane] = taint.origins[lane];
        }
    }
}

static void set_undefined(Party *party, u32 lane, u32 bits, Origin origin) {
    party->result.lanes |= 1U << lane;
    party->result.bits[lane] = bits;
    party->result.origins[lane] = origin;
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

static void shuffle(Warp *warp, Party *party) {
    FOR_EACH_LANE (lane, party->lanes) {
        bool valid;
        u32 from =
            shuffle_source(party->insn->mode, lane, party->in[1][lane], party->in[2][lane], &valid);
        party->truth |= (u32)valid << lane;
        if (party->lanes >> from & 1) {
            party->out[lane] = party->in[0][from];
            if (party->data.lanes >> from & 1)
                set_undefined(party, lane, party->data.bits[from], party->data.origins[from]);
            continue;
        }
        party->out[lane] = 0;
        // Unlike padding, such a value is a fault wherever the host sees it.
        FirstRead read = {.storage = STORAGE_LANE, .offset = from, .object_size = party->lanes};
        if (warp_checks(warp, CHECK_SYNC) && !warp->block->team.muted)
            set_undefined(party, lane, UINT32_MAX,
                          taint_origin(warp, party->insn->place, lane, read) | ORIGIN_COMPUTED);
    }
}

// Gives all lanes one result, with these bits undefined.
static void give_all(Party *party, u32 value, u32 undefined) {
    FOR_EACH_LANE (lane, party->lanes) party->out[lane] = value;
    if (!undefined) return;
    Origin origin = party->data.origins[lowest_bit(party->data.lanes)] | ORIGIN_COMPUTED;
    FOR_EACH_LANE (lane, party->lanes) set_undefined(party, lane, undefined, origin);
}

static void vote(Party *party) {
    u32 yes = 0, unsure = party->data.lanes;
    FOR_EACH_LANE (lane, party->lanes) yes |= party->in[0][lane] << lane;
    bool some = yes & ~unsure, not_all = party->lanes & ~yes & ~unsure;
    switch ((VoteKind)party->insn->mode) {
    case VOTE_ALL: give_all(party, yes == party->lanes, unsure && !not_all); break;
    case VOTE_ANY: give_all(party, yes != 0, unsure && !some); break;
    case VOTE_SAME:
        give_all(party, !yes || yes == party->lanes, unsure && !(some && not_all));
        break;
    case VOTE_BALLOT: give_all(party, yes, unsure); break;
    }
    party->truth = party->out[lowest_bit(party->lanes)] ? ALL_LANES : 0;
}

static void match(Party *party) {
    give_all(party, 0, party->data.lanes);
    for (u32 rest = party->lanes; rest;) {
        u32 first = lowest_bit(rest), equal = 0;
        FOR_EACH_LANE (lane, rest)
            equal |= (u32)(party->in[0][lane] == party->in[0][first] &&
                           party->in[1][lane] == party->in[1][first])
                     << lane;
        if (equal == party->lanes) party->truth = ALL_LANES;
        if (party->insn->mode == MATCH_ANY || party->truth)
            FOR_EACH_LANE (lane, equal) party->out[lane] = equal;
        rest &= ~equal;
    }
}

static void reduce(Party *party) {
    u32 flip = party->insn->mode & REDUCE_SIGNED ? 1U << 31 : 0;
    u32 total = party->in[0][lowest_bit(party->lanes)];
    FOR_EACH_LANE (lane, party->lanes & (party->lanes - 1)) {
        u32 value = party->in[0][lane];
        switch (party->insn->mode & ~REDUCE_SIGNED) {
        case COMBINE_ADD: total += value; break;
        case COMBINE_MIN: total = MIN(total ^ flip, value ^ flip) ^ flip; break;
        case COMBINE_MAX: total = MAX(total ^ flip, value ^ flip) ^ flip; break;
        case COMBINE_AND: total &= value; break;
        case COMBINE_OR: total |= value; break;
        default: total ^= value; break;
        }
    }
    give_all(party, total, party->data.lanes ? UINT32_MAX : 0);
}

static void compute(Warp *warp, Party *party) {
    switch (party->insn->op) {
    case OP_SHUFFLE: shuffle(warp, party); break;
    case OP_VOTE: vote(party); break;
    case OP_MATCH: match(party); break;
    case OP_REDUCE: reduce(party); break;
    case OP_ELECT:
        give_all(party, lowest_bit(party->lanes), 0);
        party->truth = party->lanes & -party->lanes;
        break;
    default: break;
    }
    if (!warp->run->races) return;
    (party->insn->op == OP_WARP_SYNC ? actor_sync : actor_meet)(warp->actor, party->lanes);
}

static void scatter(Warp *warp, const Insn *insn, const Party *party) {
    for (u32 i = 0; i < insn->result_count; i++) {
        if (operand_is_predicate(insn->arg[i]))
            lanes_set_predicate(&warp->lanes, insn->arg[i], party->truth);
        else
            FOR_EACH_LANE (lane, warp->lanes.active)
                lanes_result(&warp->lanes, insn->arg[i])[lane] = party->out[lane];
        if (i == 0)
            taint_put(warp, insn->arg[0], &party->result);
        else
            taint_clear(warp, insn->arg[i]);
    }
}

static void party_begin(Party *party) {
    party->lanes = party->truth = party->data.lanes = party->result.lanes = 0;
}

static u32 lanes_with_mask(const Warp *warp, const u32 *masks, u32 among, u32 mask) {
    u32 lanes = 0;
    FOR_EACH_LANE (lane, among) lanes |= (u32)((masks[lane] & warp->actor->live) == mask) << lane;
    return lanes;
}

// Runs it for those of the active lanes that are complete parties, and returns the others.
static u32 run_in_group(Warp *warp, const Insn *insn) {
    const u32 *operand = lanes_source(&warp->lanes, mask_operand(insn));
    u32 active = warp->lanes.active, left = 0;
    for (u32 rest = active; rest;) {
        u32 mask = operand[lowest_bit(rest)] & warp->actor->live;
        u32 alike = lanes_with_mask(warp, operand, rest, mask);
        rest &= ~alike;
        if (alike & ~mask) {
            sync_report_omitted(warp, insn, alike & ~mask, operand[lowest_bit(alike)]);
        } else if (alike != mask) {
            left |= alike;
            continue;
        }
        Party party;
        party_begin(&party);
        warp->lanes.active = alike;
        gather(warp, insn, &party);
        compute(warp, &party);
        scatter(warp, insn, &party);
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
static u32 find_party(Warp *warp, const Group *first, u32 lane, u32 *mask) {
    u32 lanes = 0;
    *mask = masks_of(warp, first)[lane] & warp->actor->live;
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
    Party party;
    party_begin(&party);
    for (u32 i = warp->group_count; i-- > 0;) {
        Group *group = &warp->groups[i];
        if (!(group->lanes & lanes)) continue;
        members[count++] = (Group){group->pc, group->context, group->lanes & lanes, GROUP_READY};
        if (!(group->lanes &= ~lanes)) *group = warp->groups[--warp->group_count];
    }
    for (const Group *group = members; group < members + count; group++) {
        warp_enter(warp, group->context);
        warp->lanes.active = group->lanes;
        gather(warp, group->pc, &party);
    }
    compute(warp, &party);
    for (const Group *group = members; group < members + count; group++) {
        warp_enter(warp, group->context);
        warp->lanes.active = group->lanes;
        scatter(warp, group->pc, &party);
        warp_park(warp, group->pc + 1, group->lanes, GROUP_READY);
    }
}

static bool settle_one(Warp *warp) {
    for (const Group *group = warp->groups; group < warp->groups + warp->group_count; group++) {
        for (u32 rest = group->state == GROUP_AT_COLLECTIVE ? group->lanes : 0, mask; rest;) {
            u32 lanes = find_party(warp, group, lowest_bit(rest), &mask);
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
    u32 lanes = find_party(warp, group, lowest_bit(group->lanes), &mask);
    if (mask & ~lanes) sync_report_absent(warp, group, lanes, mask);
    complete(warp, lanes);
}
