#include "engine/cpu/schedule/sync_report.h"

#include "check/sync/report.h"
#include "engine/cpu/access/substitute.h"
#include "engine/cpu/operations/mbarrier.h"
#include "engine/cpu/witness.h"

static LanesAt lanes_at(const Warp *warp, const Group *group, u32 lanes) {
    return (LanesAt){context_place(group->context, group->pc->place), warp->block->index,
                     warp->index * WARP_SIZE, lanes,
                     witness_in(warp, group->context, group->pc->ptx_index)};
}

void report_divergent_barrier(const Warp *warp, const Group *group, const Warp *other_warp,
                              const Group *other) {
    if (!warp_checks(warp, CHECK_SYNC) || warp->block->order.muted) return;
    // The threads of OpenMP meet at barriers in different places of GCC's library.
    if (warp != other_warp && warp->run->detector.warps_are_threads) return;
    warp->block->order.muted =
        warp_misled(warp) & group->lanes || warp_misled(other_warp) & other->lanes ||
        sync_report_divergence(&warp->run->launch->info, lanes_at(warp, group, group->lanes),
                               lanes_at(other_warp, other, other->lanes));
}

static const char *name_of(const Insn *insn) {
    switch (insn->op) {
    case OP_WARP_SYNC: return "__syncwarp";
    case OP_SHUFFLE: return "shuffle";
    case OP_VOTE: return "vote";
    case OP_MATCH: return "match";
    case OP_REDUCE: return "reduction";
    default: return "warp-wide instruction";
    }
}

void report_omitted_lanes(Warp *warp, const Insn *insn, u32 lanes, u32 mask) {
    if (!warp_checks(warp, CHECK_SYNC)) return;
    Group running = {.pc = insn, .context = warp->context};
    warp->block->order.muted = true;
    sync_report_omitted(&(MaskedCall){&warp->run->launch->info, name_of(insn),
                                      lanes_at(warp, &running, lanes), mask});
}

void report_absent_lanes(Warp *warp, const Group *group, u32 lanes, u32 mask) {
    if (!warp_checks(warp, CHECK_SYNC)) return;
    const Group *absent = warp->groups;
    while (!(absent->lanes & mask & ~lanes)) absent++;
    MaskedCall call = {&warp->run->launch->info, name_of(group->pc), lanes_at(warp, group, lanes),
                       mask};
    Elsewhere where = absent->state != GROUP_AT_COLLECTIVE ? AT_BARRIER
                      : absent->pc == group->pc            ? AT_SAME_CALL
                                                           : AT_OTHER_CALL;
    sync_report_absent(&call, lanes_at(warp, absent, absent->lanes & mask & ~lanes), where,
                       warp->block->order.muted || warp_misled(warp) & mask);
    warp->block->order.muted = true;
}

// A yielded group is at the top of its loop, whose last branch has the line of the loop itself.
// NULL if the group is elsewhere.
static const Insn *loop_branch(const Group *group) {
    const Code *code = group->context->code;
    const Insn *found = NULL;
    for (const Insn *insn = group->pc;
         group->state <= GROUP_YIELDED && insn < code->insns + code->insn_count; insn++)
        if (op_is_branch(insn->op) && insn->detail == group->pc) found = insn;
    return found;
}

static Crowd crowd_of(const Warp *warp, const Group *group) {
    Witness witness = witness_in(warp, group->context, group->pc->ptx_index);
    return (Crowd){context_place(group->context, (loop_branch(group) ?: group->pc)->place),
                   group->state > GROUP_YIELDED,
                   count_bits(group->lanes),
                   warp->block->index,
                   warp->index * WARP_SIZE + lowest_bit(group->lanes),
                   group->state > GROUP_YIELDED ? (MbarrierDebt){0} : mbarrier_awaited_by(warp),
                   witness_hear(&witness, lowest_bit(group->lanes)),
                   group->state == GROUP_READY && !loop_branch(group)};
}

void census_add_cluster(Census *census, const Run *run, const Cluster *cluster) {
    for (const Block *block = cluster->blocks; block < cluster->blocks + run->cluster_size; block++)
        for (const Warp *warp = block->warps; warp < block->warps + run->warps; warp++)
            for (u32 i = 0; i < warp->group_count; i++)
                census_add(census, crowd_of(warp, &warp->groups[i]));
}
