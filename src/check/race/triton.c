#include "check/race/triton.h"

#include "code/flow/replicas.h"
#include "code/ir/site.h"

bool triton_excuses(const Race *race) {
    const Detector *detector = race->piece->access->order->block->detector;
    const Kernel *kernel = detector->launch->code;
    const Entry *now = &race->piece->entry, *past = race->past;
    if (!kernel || !kernel_is_tritons(kernel) || entry_agent(now) || entry_agent(past) ||
        now->warp >> detector->warp_shift != past->warp >> detector->warp_shift)
        return false;
    // The threads that hold one element all store it.
    if (race->verdict == VERDICT_SAME_VALUE) return true;
    // So do those of a reduction, whose sums may differ in their rounding.
    if (!race->piece->access->object.allocation)
        return now->flags & past->flags & ACCESS_WRITES && entry_site(now) == entry_site(past);

    if (now->flags & past->flags & ACCESS_WRITES) return false;
    // A program has no branch that parts the lanes of a warp, so they keep its order.
    if (now->warp == past->warp) return true;
    const Entry *read = now->flags & ACCESS_WRITES ? past : now;
    const PtxInstruction *load = detector->site_of(detector, entry_site(read))->instruction;
    return load && load_goes_nowhere(kernel, load, entry_thread(detector, read, 0) / 32);
}
