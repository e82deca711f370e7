// Answers the launcher's questions about threads and memory: ASK_BLOCKS and those after it. None of
// them changes what the launch will do.
#pragma once
#include "engine/cpu/debug/standpoint.h"

void inspect(const Standpoint *now, const WireRequest *request, Unpacker rest, Packet *reply);
