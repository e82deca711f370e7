// A GPU grants requests only for the clusters that do not fit on it at once. Here a small grid gets
// them granted too, so that its loop is checked. Each cluster gets only a few, so that there are
// still several clusters whose races can show.
#include "engine/cpu/operations/cancel.h"

#include "engine/cpu/access/transfer.h"
#include "engine/cpu/operations/async.h"
#include "engine/cpu/operations/bulk.h"
#include "engine/cpu/operations/mbarrier.h"
#include "engine/cpu/schedule/cluster.h"
#include "engine/cpu/schedule/grid.h"

enum { MOST_CANCELLED = 8, RESPONSE_BYTES = 16 };

static void decide(Warp *warp, u32 lane, Cargo *response) {
    Run *run = warp->run;
    u32 *count = &warp->block->cluster->cancelled;
    u64 index = 0;
    bool granted = *count < MIN(MOST_CANCELLED, run->cluster_count / 2) &&
                   !run->launch->cooperative && grid_take_cluster(run, warp->worker, &index);
    *count += granted;
    u64 block = granted ? cluster_block_index(run, index, 0) : 0;
    for (u32 axis = 0; axis < 3; axis++) {
        response->words[axis][lane] = (u32)(block % run->launch->info.grid[axis]);
        block /= run->launch->info.grid[axis];
    }
    response->words[3][lane] = granted;
}

static void respond(Warp *warp, const AsyncCopy *copy, u32 lane, u64 address, u64 signal,
                    const Cargo *response) {
    Mbarrier *mbarrier = mbarrier_find(warp, copy->mbarrier, lane, signal, AGENT_RESPONSE);
    if (!mbarrier) return;
    Reference to = {.site = copy->to,
                    .lanes = 1U << lane,
                    .agent = mbarrier_agent(mbarrier, AGENT_RESPONSE),
                    .issuer = (u8)(lane + 1)};
    to.addresses[lane] = address;
    transfer_store(warp, &to, response);
    mbarrier_complete_copy(warp, mbarrier, AGENT_RESPONSE, RESPONSE_BYTES);
}

static const Insn *run_try_cancel(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const AsyncCopy *copy = insn->detail;
    Reference to, signal;
    Cargo response = {0};
    reference_from(&to, warp, insn, copy->to, insn->arg);
    reference_from(&signal, warp, insn, copy->mbarrier, insn->arg + 2);
    FOR_EACH_LANE (lane, lanes->active) {
        BulkIssue issue = bulk_issue(warp, insn, lane);
        if (batches_of(warp)->cancel_failed) bulk_report_late_cancel(&issue);
        decide(warp, lane, &response);
        if (!insn->mode)
            respond(warp, copy, lane, to.addresses[lane], signal.addresses[lane], &response);
        for (u32 rank = 0; insn->mode && rank < warp->run->cluster_size; rank++)
            respond(warp, copy, lane, shared_in_block(to.addresses[lane], rank),
                    shared_in_block(signal.addresses[lane], rank), &response);
    }
    return insn + 1;
}

static u32 granted_lanes(Warp *warp, const Insn *insn, Operand flag) {
    u32 granted = 0;
    taint_use(warp, insn, flag, USE_BRANCH);
    FOR_EACH_LANE (lane, warp->lanes.active)
        granted |= (u32)(lanes_source(&warp->lanes, flag)[lane] != 0) << lane;
    return granted;
}

static const Insn *run_is_cancelled(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    u32 granted = granted_lanes(warp, insn, insn->arg[1]);
    batches_of(warp)->cancel_failed |= granted != lanes->active;
    lanes_set_predicate(lanes, insn->arg[0], granted);
    taint_clear(warp, insn->arg[0]);
    return insn + 1;
}

static const Insn *run_cancelled_block(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    Cargo cargo;
    cargo_from_operands(&cargo, warp, insn->arg + 1, 1);
    Taint *taint = cargo.undefined;
    FOR_EACH_LANE (lane, lanes->active & ~granted_lanes(warp, insn, insn->arg[2])) {
        taint->lanes |= 1U << lane;
        taint->bits[lane] = UINT32_MAX;
        taint->origins[lane] =
            taint_origin(warp, insn->place, lane, (FirstRead){.storage = STORAGE_RESPONSE});
    }
    cargo_to_operands(&cargo, warp, insn->arg, 1);
    return insn + 1;
}

void cancel_handlers(Handler *table) {
    table[OP_TRY_CANCEL] = run_try_cancel;
    table[OP_IS_CANCELLED] = run_is_cancelled;
    table[OP_CANCELLED_BLOCK] = run_cancelled_block;
}
