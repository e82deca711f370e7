// Asynchronous copies and mbarriers. A copy's bytes move at once; for the race check it is made by
// an agent that nothing follows until the copy has been waited for.
#pragma once
#include "engine/cpu/access/target.h"

void async_handlers(Handler *table);
void batches_clear(struct Batches *batches);

static inline u8 agent_of_kind(AsyncKind kind) { return (u8)(1 + kind); }

typedef struct Mbarrier Mbarrier;

// The mbarrier at one lane's address; NULL after a report.
Mbarrier *mbarrier_find(Warp *warp, const Site *site, u32 lane, u64 address);
u8 mbarrier_agent(const Mbarrier *mbarrier);
// The copies that its agent has made for this warp are complete, and were so many bytes.
void mbarrier_complete_copy(Warp *warp, Mbarrier *mbarrier, u32 bytes);
void mbarriers_free(Map *mbarriers);
const Insn *run_mbarrier(Lanes *lanes, const Insn *insn);
