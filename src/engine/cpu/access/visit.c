#include "engine/cpu/access/visit.h"

#include "check/sync/visits.h"
#include "check/words.h"
#include "engine/cpu/schedule/warp.h"

static void add(Warp *warp, const Site *site, Block *host, Visit visit) {
    if (!warp->run->races) return;
    visit.visitor = warp->order;
    visit.site = warp->context->first_site + site->index;
    visit.too_late = !host->live;
    visit.polled = block_has_polled(warp->block, warp->run);
    visits_add(&host->visits, &host->order, &visit);
}

void visit_memory(Warp *warp, const Reference *reference, const Target *target, Touch touch) {
    add(warp, reference->site, target->block,
        (Visit){.lanes = reference->issuer ? 1U << (reference->issuer - 1) : target->lanes,
                .agent = reference->agent,
                .verb = words_verb(touch),
                .strong = reference->site->semantics && !reference->agent});
}

void visit_mbarrier(Warp *warp, const Site *site, u32 lanes, Block *host) {
    add(warp, site, host, (Visit){.lanes = lanes, .verb = "signals an mbarrier in"});
}

void visits_end(const Run *run, Block *block) {
    if (!block->live && !run_abandoned(run))
        visits_judge(&block->visits, &block->order, block_has_polled(block, run));
    visits_free(&block->visits);
}
