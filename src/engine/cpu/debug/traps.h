// Looks out for what the launcher wants to be told of, and lists the hits.
#pragma once
#include "engine/cpu/debug/standpoint.h"

void traps_set(Unpacker traps);
// These two bracket the halt that a tick may have. The first says whether one is due.
bool traps_arrive(const Standpoint *now, u64 tick);
void traps_depart(const Standpoint *now, u64 tick);
void traps_take_hits(Packet *reply);

const Insn *traps_probe(Lanes *lanes, const Insn *insn); // the handler of OP_PROBE
// For accesses that have no probe, such as asynchronous copies. They all take the general path.
const Observer *traps_observer(void);
