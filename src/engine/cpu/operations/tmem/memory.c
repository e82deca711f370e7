#include "engine/cpu/operations/tmem/memory.h"

#include "check/words.h"
#include "engine/cpu/schedule/warp.h"

#include <string.h>

Tmem *tmem_of(Block *block) {
    if (!block->tmem) block->tmem = xalloc(sizeof(Tmem));
    block->tmem->in_use = true;
    return block->tmem;
}

static void reset_columns(Tmem *tmem, u32 column, u32 columns, bool unwritten) {
    for (u32 lane = 0; lane < TMEM_LANES; lane++) {
        memset(&tmem->undefined[lane][column], unwritten ? 0xff : 0, columns * sizeof(u32));
        if (unwritten) memset(&tmem->origins[lane][column], 0, columns * sizeof(Origin));
    }
}

static void release(Tmem *tmem, u32 units) {
    FOR_EACH_BIT (unit, units) {
        reset_columns(tmem, unit * TMEM_UNIT_COLUMNS, TMEM_UNIT_COLUMNS, false);
        tmem_races_forget(&tmem->shadow, unit * TMEM_UNIT_COLUMNS, TMEM_UNIT_COLUMNS);
    }
}

void tmem_end(const Run *run, Block *block) {
    Tmem *tmem = block->tmem;
    if (!tmem->in_use) return;
    if (run->checks && !block->order.muted) {
        if (!block->live && !run_abandoned(run))
            tmem_check_exit(&tmem->holdings, &run->launch->info, block->index);
        if (tmem->starved_columns && __atomic_load_n(&run->result, __ATOMIC_RELAXED) == LAUNCH_HUNG)
            tmem_report_full(&tmem->holdings, &tmem->starved, tmem->starved_columns);
    }
    release(tmem, tmem->holdings.units);
    for (u32 i = 0; i < MOST_WARPS; i++) view_clear(&tmem->warps[i].fenced);
    memset(tmem, 0, offsetof(Tmem, words));
}

TmemJob tmem_job(Warp *warp, const Insn *insn, u32 lanes, u32 count) {
    for (u32 i = 0; UNLIKELY(warp->tainted) && i < count; i++)
        taint_report(warp, insn, sources_of(insn)[i], USE_ADDRESS);
    return (TmemJob){warp, insn, insn->detail, lanes, bulk_issue(warp, insn, lowest_bit(lanes))};
}

void tmem_trap(const TmemJob *job, FindingKind kind, const char *fault, const char *help) {
    if (!run_abandoned(job->warp->run)) tmem_report(&job->issue, kind, SEVERITY_ERROR, fault, help);
    job->warp->block->order.muted = true;
    run_fail(job->warp->run, LAUNCH_TRAPPED, true);
}

void tmem_check_uniform(const TmemJob *job, u32 source) {
    const Warp *warp = job->warp;
    const u32 *words = lanes_source(&warp->lanes, sources_of(job->insn)[source]);
    u32 first = tmem_source(job, source), differing = 0;
    FOR_ALL_LANES (lane) differing |= (u32)(words[lane] != first) << lane;
    if (!warp_checks(warp, CHECK_SYNC) || warp->block->order.muted) return;
    if (job->lanes != ALL_LANES)
        tmem_report(&job->issue, FINDING_WARP_SYNC, SEVERITY_ERROR,
                    phrase("a tcgen05 instruction that needs a whole warp is run by %s",
                           words_count(count_bits(job->lanes), "thread").text)
                        .text,
                    "all 32 threads of a warp must run tcgen05.alloc, tcgen05.dealloc, tcgen05.ld "
                    "and tcgen05.st together. Choose by the warp's index, not by the thread's");
    else if (differing)
        tmem_report(&job->issue, FINDING_WARP_SYNC, SEVERITY_ERROR,
                    phrase("the threads of a warp give a tcgen05 instruction different operands, "
                           "such as 0x%x and 0x%x",
                           first, words[lowest_bit(differing)])
                        .text,
                    "all 32 must give the same address and number of columns. The address is that "
                    "of the warp's first lane, and the shape decides which words each thread gets");
}

u32 tmem_blocks(const TmemJob *job, Block *blocks[2]) {
    Block *own = job->warp->block;
    u32 size = job->warp->run->cluster_size;
    if (job->op->pair && size % 2) {
        tmem_trap(job, FINDING_INVALID_LAUNCH,
                  phrase("a tcgen05 instruction has .cta_group::2, in a cluster of %s",
                         words_count(size, "block").text)
                      .text,
                  "it needs a pair of blocks. Give the kernel __cluster_dims__(2, 1, 1), or launch "
                  "it with another even size of cluster");
        return 0;
    }
    if (job->warp->run->checks)
        tmem_check_group(&tmem_of(own)->holdings, &job->issue, job->op->pair);
    blocks[0] = job->op->pair ? own - own->rank % 2 : own;
    blocks[1] = blocks[0] + job->op->pair;
    return 1 + job->op->pair;
}

u32 tmem_touch(const TmemJob *job, Block *block, TmemUse use, TmemArea area) {
    Warp *warp = job->warp;
    Tmem *tmem = tmem_of(block);
    bool held = !warp->run->checks || tmem_check_columns(&tmem->holdings, &job->issue,
                                                         tmem_deed(use), area.column, area.columns);
    if (held && warp->run->races)
        tmem_races_check(
            &tmem->shadow,
            &(TmemAccess){warp->order, &tmem_of(warp->block)->warps[warp->index].fenced,
                          warp->context->first_site + job->op->site->index, job->lanes, use, area});
    return MIN(area.column, TMEM_COLUMNS - area.columns);
}

Origin tmem_first_read(const TmemJob *job, Storage storage, u32 lane, u32 column) {
    u32 thread = job->lanes >> lane % WARP_SIZE & 1 ? lane % WARP_SIZE : lowest_bit(job->lanes);
    return taint_origin(job->warp, job->insn->place, thread,
                        (FirstRead){.storage = storage, .offset = column, .object_size = lane});
}

// For a handler to return: the warp lets the others run, and then tries again.
static const Insn *try_later(const TmemJob *job) {
    warp_doze(job->warp);
    return warp_yield(job->warp, job->insn);
}

// The pair allocates and frees together. A GPU may or may not hold the first warp until the second
// comes. So it is held here, which shows a hang, and learns nothing by that, which shows a race.
static bool has_met_peer(const TmemJob *job) {
    Block *blocks[2], *own = job->warp->block;
    if (tmem_blocks(job, blocks) < 2) return true;
    Tmem *tmem = tmem_of(own);
    TmemWarp *state = &tmem->warps[job->warp->index];
    Block *peer = blocks[blocks[0] == own];
    if (!state->awaits_peer) {
        state->ticket = tmem->joint_steps++;
        own->cluster->fresh = true;
    }
    state->awaits_peer = tmem_of(peer)->joint_steps <= state->ticket;
    if (!state->awaits_peer || peer->live) return !state->awaits_peer;
    if (!peer->order.muted)
        tmem_report(&job->issue, FINDING_DEADLOCK, SEVERITY_ERROR,
                    "only one block of a pair runs a tcgen05.alloc or tcgen05.dealloc that has "
                    ".cta_group::2",
                    "one warp of each block must run it, although only one block issues the "
                    "products. The other block has exited without doing so");
    state->awaits_peer = false;
    own->order.muted = peer->order.muted = true;
    return true;
}

// Takes the columns at once, since the other block of a pair may use them as soon as it goes on.
static bool reserve(const TmemJob *job, u32 *address) {
    const Run *run = job->warp->run;
    Tmem *tmem = tmem_of(job->warp->block);
    u32 columns = tmem_check_count(&job->issue, tmem_source(job, 2));
    u32 column = *address = tmem_find_room(&tmem->holdings, columns);
    tmem->starved = job->issue;
    tmem->starved_columns = column == TMEM_COLUMNS ? columns : 0;
    if (tmem->starved_columns) return false;
    tmem_allocate(&tmem->holdings, &job->issue, column, columns, job->op->pair);
    reset_columns(tmem, column, columns, run->reads_defined);
    for (u32 lane = 0; lane < TMEM_LANES; lane++) {
        u8 *bytes = memset(&tmem->words[lane][column], 0, columns * sizeof(u32));
        if (run->seeded) chance_fill(bytes, columns * sizeof(u32));
    }
    return true;
}

const Insn *run_tmem_allocate(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    TmemJob job = tmem_job(warp, insn, lanes->active, 3);
    TmemWarp *state = &tmem_of(warp->block)->warps[warp->index];
    tmem_check_uniform(&job, 2);
    if ((!state->awaits_peer && !reserve(&job, &state->address)) || !has_met_peer(&job))
        return try_later(&job);
    // The store is the whole warp's, so each of its threads may read the word at once.
    Reference reference;
    Cargo cargo = {0};
    reference_from(&reference, warp, insn, job.op->site, insn->arg);
    reference.lanes &= -reference.lanes;
    cargo.words[0][lowest_bit(reference.lanes)] = state->address;
    if (warp->run->races) warp_order_sync(warp->order, lanes->active);
    transfer_store(warp, &reference, &cargo);
    if (warp->run->races) warp_order_sync(warp->order, lanes->active);
    return insn + 1;
}

const Insn *run_tmem_free(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    TmemJob job = tmem_job(warp, insn, lanes->active, 2);
    Tmem *tmem = tmem_of(warp->block);
    tmem_check_uniform(&job, 0);
    if (!has_met_peer(&job)) return try_later(&job);
    u32 address = tmem_source(&job, 0),
        columns = tmem_check_count(&job.issue, tmem_source(&job, 1));
    if (tmem_holds(&tmem->holdings, tmem_column_of(address), columns))
        tmem_touch(&job, warp->block, TMEM_FREES,
                   (TmemArea){ALL_GROUPS, tmem_column_of(address), columns});
    release(tmem, tmem_free(&tmem->holdings, &job.issue, address, columns));
    warp->block->cluster->fresh = true;
    return insn + 1;
}

const Insn *run_tmem_relinquish(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    tmem_of(warp->block)->holdings.relinquished = warp_place(warp, insn);
    return insn + 1;
}
