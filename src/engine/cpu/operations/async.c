// cp.async, the groups in which all kinds of copies are waited for, and the steps that are
// neither a copy nor one access: discard, st.bulk, and the alignment of 32 bytes.
#include "engine/cpu/operations/async.h"

#include "engine/cpu/access/transfer.h"
#include "engine/cpu/operations/bulk.h"
#include "engine/cpu/operations/mbarrier.h"

#include <string.h>

Batches *batches_of(Warp *warp) {
    if (!warp->batches) warp->batches = xalloc(sizeof(Batches));
    return warp->batches;
}

void batches_clear(Batches *batches) { memset(batches, 0, offsetof(Batches, ends)); }

static const Insn *run_commit(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    if (!warp->run->races) return insn + 1;
    u32 now = warp_order_tick(warp->order), *counts = batches_of(warp)->counts[insn->mode];
    FOR_EACH_LANE (lane, lanes->active)
        warp->batches->ends[insn->mode][counts[lane]++ % REMEMBERED_BATCHES][lane] = now;
    return insn + 1;
}

// The lanes of a bulk copy or a product are not threads, so those are completed for a whole warp.
static void complete_groups(Warp *warp, AsyncKind kind, u32 lanes, u32 end) {
    WarpOrder *order = warp->order;
    if (kind == ASYNC_PLAIN) {
        warp_order_complete_copies(order, lanes, lanes, AGENT_COPY, end);
    } else if (kind == ASYNC_MATRIX) {
        warp_order_complete_copies(order, lanes, order->members, AGENT_PRODUCT, end);
    } else {
        AgentKind agent = kind == ASYNC_BULK ? AGENT_BULK_WRITES : AGENT_BULK_READS;
        FOR_EACH_LANE (lane, lanes & warp->batches->bulk_lanes)
            warp_order_complete_copies(order, lanes, order->members, agent_of(agent, lane), end);
    }
}

static const Insn *run_wait(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    u32 pending = lanes_source(lanes, insn->arg[0])[lowest_bit(lanes->active)];
    if (!warp->batches || pending >= REMEMBERED_BATCHES) return insn + 1;
    u32 ends[WARP_SIZE], rest = 0;
    FOR_EACH_LANE (lane, lanes->active) {
        u32 count = warp->batches->counts[insn->mode][lane];
        ends[lane] =
            warp->batches->ends[insn->mode][(count - pending - 1) % REMEMBERED_BATCHES][lane];
        rest |= (u32)(count > pending) << lane;
    }
    while (rest) {
        u32 end = ends[lowest_bit(rest)], together = 0;
        FOR_EACH_LANE (lane, rest) together |= (u32)(ends[lane] == end) << lane;
        rest &= ~together;
        complete_groups(warp, (AsyncKind)insn->mode, together, end);
    }
    return insn + 1;
}

// Reads fewer bytes than it writes, in naturally aligned parts, and leaves zeros after them.
static void load_partly(Warp *warp, const Reference *whole, u32 lane, u32 bytes, Cargo *cargo) {
    Site site = *whole->site;
    Reference part = {.site = &site, .lanes = 1U << lane, .agent = whole->agent};
    for (u32 i = 0; i < MOST_ACCESS_WORDS; i++) cargo->words[i][lane] = 0;
    for (u32 at = 0; at < bytes; at += site.size) {
        Cargo piece;
        site.size = bytes - at >= 4 ? 4 : 1;
        site.element_size = MIN(site.element_size, site.size);
        part.addresses[lane] = whole->addresses[lane] + at;
        cargo_define(&piece);
        transfer_load(warp, &part, &piece);
        cargo->words[at / 4][lane] |= piece.words[0][lane] << at % 4 * 8;
        if (!piece.undefined[0].lanes) continue;
        Taint *taint = &cargo->undefined[at / 4];
        if (!(taint->lanes >> lane & 1)) taint->bits[lane] = 0;
        taint->lanes |= 1U << lane;
        taint->bits[lane] |= piece.undefined[0].bits[lane] << at % 4 * 8;
        taint->origins[lane] = piece.undefined[0].origins[lane];
    }
}

static const Insn *run_copy(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const AsyncCopy *copy = insn->detail;
    const u32 *bytes = lanes_source(lanes, insn->arg[4]);
    Reference to, from;
    Cargo cargo;
    taint_use(warp, insn, insn->arg[4], USE_ADDRESS);
    reference_from(&to, warp, insn, copy->to, insn->arg);
    reference_from(&from, warp, insn, copy->from, insn->arg + 2);
    to.agent = from.agent = AGENT_COPY;
    cargo_define(&cargo);
    FOR_EACH_LANE (lane, lanes->active) {
        if (bytes[lane] >= copy->from->size) continue;
        load_partly(warp, &from, lane, bytes[lane], &cargo);
        from.lanes &= ~(1U << lane);
    }
    transfer_load(warp, &from, &cargo);
    transfer_store(warp, &to, &cargo);
    return insn + 1;
}

// The line is left as if nothing had ever written it. PTX ISA, "discard".
static const Insn *run_discard(Lanes *lanes, const Insn *insn) {
    enum { DISCARDED_BYTES = 128 }; // the only size that PTX allows
    Warp *warp = warp_of(lanes);
    Reference reference;
    Cargo unwritten = {0};
    for (u32 i = 0; i < MOST_ACCESS_WORDS; i++) {
        unwritten.undefined[i].lanes = lanes->active;
        FOR_ALL_LANES (lane) unwritten.undefined[i].bits[lane] = UINT32_MAX;
    }
    reference_from(&reference, warp, insn, insn->detail, insn->arg);
    for (u32 at = 0; at < DISCARDED_BYTES; at += reference.site->size) {
        transfer_store(warp, &reference, &unwritten);
        FOR_ALL_LANES (lane) reference.addresses[lane] += reference.site->size;
    }
    return insn + 1;
}

// Each lane fills its own bytes. A size that is no multiple of the unit is reported, and rounded
// down.
static const Insn *run_zero_fill(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const u32 *sizes = lanes_source(lanes, insn->arg[2]);
    Reference reference;
    Cargo zeros = {0};
    taint_use(warp, insn, insn->arg[2], USE_ADDRESS);
    reference_from(&reference, warp, insn, insn->detail, insn->arg);
    u32 unit = reference.site->size;
    FOR_EACH_LANE (lane, lanes->active) {
        BulkIssue issue = bulk_issue(warp, insn, lane);
        bulk_check_fill(&issue, sizes[lane]);
    }
    for (u32 end = unit; reference.lanes && end <= SHARED_OFFSET_MASK; end += unit) {
        FOR_EACH_LANE (lane, reference.lanes)
            if (sizes[lane] < end) reference.lanes &= ~(1U << lane);
        transfer_store(warp, &reference, &zeros);
        FOR_ALL_LANES (lane) reference.addresses[lane] += unit;
    }
    return insn + 1;
}

static const Insn *run_alignment(Lanes *lanes, const Insn *insn) {
    const Site *site = insn->detail;
    const u32 *low = lanes_source(lanes, insn->arg[0]);
    u32 odd = 0;
    FOR_ALL_LANES (lane)
        odd |= (u32)(((low[lane] + (u32)site->offset) & (site->size - 1U)) != 0) << lane;
    if (LIKELY(!(odd &= lanes->active))) return insn + 1;
    Reference reference;
    Target target;
    bool stores = decode(site->instruction)->effects & EFFECT_WRITES;
    reference_from(&reference, warp_of(lanes), insn, site, insn->arg);
    target_next(warp_of(lanes), &reference, stores ? TOUCH_WRITE : TOUCH_READ, &odd, &target);
    return insn + 1;
}

void async_handlers(Handler *table) {
    table[OP_MBARRIER] = run_mbarrier;
    table[OP_ASYNC_COPY] = run_copy;
    table[OP_ASYNC_STORE] = run_async_store;
    table[OP_BULK_COPY] = run_bulk_copy;
    table[OP_ASYNC_COMMIT] = run_commit;
    table[OP_ASYNC_WAIT] = run_wait;
    table[OP_DISCARD] = run_discard;
    table[OP_ZERO_FILL] = run_zero_fill;
    table[OP_ALIGNMENT] = run_alignment;
}
