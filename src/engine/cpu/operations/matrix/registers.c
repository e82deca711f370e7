#include "engine/cpu/operations/matrix/registers.h"

#include "check/sync/report.h"
#include "code/ir/matrix.h"
#include "engine/cpu/operations/async.h"

static LanesAt lanes_here(const Warp *warp, const Insn *insn) {
    return (LanesAt){warp_place(warp, insn), warp->block->index, warp->index * WARP_SIZE,
                     .lanes = warp->lanes.active};
}

static u32 *time_of(Warp *warp, const Product *product) {
    return &batches_of(warp)->products.times[product->site->number % REMEMBERED_PRODUCTS];
}

static bool is_pending(const Warp *warp, u32 time) {
    return time && !warp_order_follows(warp->order,
                                       (Past){warp->order->number, time - 1, AGENT_PRODUCT}, 1);
}

// The compiler may move a write from before a fence to between the products that follow it. So a
// fence is asked for only before the first of those.
void product_starts(Warp *warp, const Insn *insn) {
    if (!warp->run->races) return;
    ProductLog *log = &batches_of(warp)->products;
    bool needs_fence =
        !log->last || (insn->mode == PRODUCT_AFTER_WRITE && !is_pending(warp, log->last));
    if (needs_fence && !log->fenced)
        sync_report_product_unfenced(&warp->run->launch->info, lanes_here(warp, insn));
    log->fenced = false;
    log->last = *time_of(warp, insn->detail) = warp->block->order.clock + 1;
}

const Insn *run_product_fence(Lanes *lanes, const Insn *insn) {
    batches_of(warp_of(lanes))->products.fenced = true;
    return insn + 1;
}

const Insn *run_product_use(Lanes *lanes, const Insn *insn) {
    Warp *warp = warp_of(lanes);
    const Product *product = insn->detail;
    if (is_pending(warp, *time_of(warp, product)))
        sync_report_product_pending(&warp->run->launch->info, lanes_here(warp, insn),
                                    context_place(warp->context, product->site->place));
    return insn + 1;
}
