// mbarriers, and the asynchronous work that completes on them.
#pragma once
#include "check/sync/census.h"
#include "engine/cpu/access/target.h"

typedef struct Mbarrier Mbarrier;

// The mbarrier at one lane's address, for work of that kind; NULL after a report.
Mbarrier *mbarrier_find(Warp *warp, const Site *site, u32 lane, u64 address, AgentKind kind);
Agent mbarrier_agent(const Mbarrier *mbarrier, AgentKind kind);
// The bulk copies that its agent has made for this warp are complete, and were so many bytes.
void mbarrier_complete_copy(Warp *warp, Mbarrier *mbarrier, AgentKind kind, u32 bytes);
// One arrival by a lane, which is made when all that the agent has begun is complete.
void mbarrier_arrive_after(Warp *warp, const Site *site, u32 lane, u64 address, Agent agent);
MbarrierDebt mbarrier_awaited_by(const Warp *warp);
void mbarriers_free(Map *mbarriers);

const Insn *run_mbarrier(Lanes *lanes, const Insn *insn);
const Insn *run_async_store(Lanes *lanes, const Insn *insn); // st.async and red.async
