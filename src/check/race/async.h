// The words for races that involve asynchronous work, a proxy or a relaxed barrier. Private to this
// layer.
#pragma once
#include "check/race/report.h"
#include "check/words.h"

// The relaxed arrival or wait that is all that lies between a write and the later access, or NULL.
const Place *race_relaxed_barrier(const Race *race);

static inline bool race_is_async(const Race *race) {
    if (race->verdict == VERDICT_SAME_VALUE) return false;
    return race->verdict == VERDICT_NO_PROXY_FENCE || race_relaxed_barrier(race) ||
           entry_agent(race->past) || entry_agent(&race->piece->entry);
}

const char *async_wait_for(AgentKind kind); // what to do, as advice
Phrase async_deed(const Race *race, const char *element);
Phrase async_advice(const Race *race);
Severity async_severity(const Race *race); // of a missing proxy fence, or a relaxed barrier
// "thread 7", "a cp.async by thread 7" or "a wgmma by warp 0". Unless `is_issuer`, the thread is
// that of a lane of the entry.
Phrase async_actor(const Entry *entry, u32 thread, bool is_issuer, const LaunchInfo *launch);
