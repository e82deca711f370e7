// Who makes an access: a thread, or one of the queues of asynchronous work that it starts. Nothing
// follows a queue's accesses until some thread has waited for that queue.
#pragma once
#include "base/base.h"

// Each kind is waited for in its own way; async.c has the words for that.
typedef enum AgentKind {
    AGENT_THREAD,
    AGENT_COPY,        // cp.async
    AGENT_BULK_WRITES, // a bulk copy that is waited for in a group, at its destination
    AGENT_BULK_READS,  // and at its source
    AGENT_PRODUCT,     // wgmma
    AGENT_BULK_SIGNAL, // a bulk copy that completes on an mbarrier
    AGENT_STORE,       // st.async and red.async
    AGENT_RESPONSE,    // clusterlaunchcontrol.try_cancel
    AGENT_TENSOR,      // tcgen05.mma, tcgen05.cp and tcgen05.shift
    AGENT_TMEM_LOAD,   // these two touch only tensor memory: see tmem.h
    AGENT_TMEM_STORE,
    AGENT_KINDS,
} AgentKind;

// A kind, and above it the number of a queue: that of the mbarrier which the work completes on, or
// for the groups of bulk copies and for AGENT_TENSOR the lane that they belong to. The work of one
// queue completes in order, so a warp, an agent and a time name one copy exactly.
typedef u16 Agent;
enum { AGENT_KIND_BITS = 4, AGENT_QUEUE_BITS = 12, AGENT_KIND_MASK = (1 << AGENT_KIND_BITS) - 1 };

static inline Agent agent_of(AgentKind kind, u32 queue) {
    return (Agent)(queue << AGENT_KIND_BITS | kind);
}
static inline AgentKind agent_kind(Agent agent) { return (AgentKind)(agent & AGENT_KIND_MASK); }
static inline u32 agent_queue(Agent agent) { return agent >> AGENT_KIND_BITS; }

// The others work in the async proxy. PTX ISA, "Async Proxy".
static inline bool agent_is_generic(AgentKind kind) {
    return kind == AGENT_THREAD || kind == AGENT_COPY || kind == AGENT_STORE;
}
