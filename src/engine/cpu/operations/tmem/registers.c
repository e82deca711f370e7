// The layouts are those of CuTe's copy_traits_sm100.hpp.
#include "engine/cpu/operations/tmem/registers.h"

#include "engine/cpu/operations/tmem/memory.h"
#include "engine/cpu/schedule/warp.h"

// A thread's word lies at the sum of these two: a lane, and a column that counts registers.
static Spot spot_of_thread(TmemShape shape, u32 t) {
    switch (shape) {
    case TMEM_32X32: return (Spot){(u16)t, 0};
    case TMEM_16X64: return (Spot){(u16)(t / 4 + t % 2 * 8), t / 2 % 2};
    case TMEM_16X128: return (Spot){(u16)(t / 4), t % 4};
    case TMEM_16X256: return (Spot){(u16)(t / 4), t % 4 * 2};
    default: return (Spot){t % 16, 0};
    }
}

static Spot spot_of_register(TmemShape shape, u32 i) {
    switch (shape) {
    case TMEM_16X64: return (Spot){0, (u16)(i * 2)};
    case TMEM_16X128: return (Spot){i % 2 * 8, (u16)(i / 2 * 4)};
    case TMEM_16X256: return (Spot){i / 2 % 2 * 8, (u16)(i / 4 * 8 + i % 2)};
    default: return (Spot){0, (u16)i};
    }
}

// Checks the access, and finds each thread's first word. False if it cannot be run.
static bool locate(const TmemJob *job, TmemUse use, u32 count, Spot starts[WARP_SIZE]) {
    const TmemOp *op = job->op;
    u32 address = tmem_source(job, 0), lanes = op->shape == TMEM_32X32 ? 32 : 16;
    bool twice = op->shape == TMEM_16X32X2;
    u32 columns = count * (twice ? 1 : WARP_SIZE / lanes) << op->halves;
    tmem_check_uniform(job, 0);
    Spot bases[2];
    for (u32 half = 0; half <= twice; half++, address += op->split) {
        u32 lane = tmem_check_lanes(&job->issue, tmem_deed(use), tmem_lane_of(address), lanes);
        if (lane % TMEM_GROUP_LANES) return false;
        TmemArea area = {low_bits(lanes / TMEM_GROUP_LANES) << lane / TMEM_GROUP_LANES,
                         tmem_column_of(address), columns};
        bases[half] = (Spot){(u16)lane, (u16)tmem_touch(job, job->warp->block, use, area)};
    }
    FOR_ALL_LANES (t) {
        Spot base = bases[twice && t >= 16], own = spot_of_thread(op->shape, t);
        starts[t] =
            (Spot){(u16)(base.outer + own.outer), (u16)(base.inner + (own.inner << op->halves))};
    }
    return true;
}

static const char odd_lane[] = "an address of tensor memory whose lane is no multiple of 16";

static HeldWord joined_halves(HeldWord low, HeldWord high) {
    return (HeldWord){(u16)low.value | high.value << 16, (u16)low.undefined | high.undefined << 16,
                      (u16)low.undefined ? low.origin : high.origin};
}

const Insn *run_tmem_load(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    TmemJob job = tmem_job(warp, insn, lanes->active, 1);
    const TmemOp *op = job.op;
    Tmem *tmem = tmem_of(warp->block);
    Spot starts[WARP_SIZE];
    if (!locate(&job, TMEM_LOADS, insn->result_count, starts))
        return warp_refuse(warp, insn, odd_lane);
    for (u32 i = 0; i < insn->result_count; i++) {
        Spot step = spot_of_register(op->shape, i);
        u32 *result = lanes_result(lanes, insn->arg[i]);
        Taint taint;
        taint.lanes = 0;
        FOR_EACH_LANE (t, lanes->active) {
            u32 lane = starts[t].outer + step.outer,
                column = starts[t].inner + (step.inner << op->halves);
            HeldWord word = tmem_read(&job, tmem, lane, column);
            if (op->halves) word = joined_halves(word, tmem_read(&job, tmem, lane, column + 1));
            result[t] = word.value;
            if (LIKELY(!word.undefined)) continue;
            taint.lanes |= 1U << t;
            taint.bits[t] = word.undefined;
            taint.origins[t] = word.origin;
        }
        taint_put(warp, insn->arg[i], &taint);
    }
    TmemWarp *state = &tmem->warps[warp->index];
    state->has_loads = warp->run->races;
    if (state->has_loads)
        state->loads[op->site->number % REMEMBERED_LOADS] = warp_order_tick(warp->order);
    return insn + 1;
}

const Insn *run_tmem_store(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    TmemJob job = tmem_job(warp, insn, lanes->active, 1);
    const TmemOp *op = job.op;
    Tmem *tmem = tmem_of(warp->block);
    Spot starts[WARP_SIZE];
    if (!locate(&job, TMEM_STORES, insn->source_count - 1U, starts))
        return warp_refuse(warp, insn, odd_lane);
    u32 kept = op->halves ? UINT16_MAX : UINT32_MAX;
    for (u32 i = 1; i < insn->source_count; i++) {
        Spot step = spot_of_register(op->shape, i - 1);
        const u32 *values = lanes_source(lanes, insn->arg[i]);
        Taint taint;
        taint_get(warp, insn->arg[i], &taint);
        FOR_EACH_LANE (t, lanes->active) {
            bool undefined = taint.lanes >> t & 1;
            for (u32 half = 0; half <= op->halves; half++)
                tmem_write(tmem, starts[t].outer + step.outer,
                           starts[t].inner + (step.inner << op->halves) + half,
                           (HeldWord){values[t] >> 16 * half & kept,
                                      undefined ? taint.bits[t] >> 16 * half & kept : 0,
                                      undefined ? taint.origins[t] : 0});
        }
    }
    return insn + 1;
}
