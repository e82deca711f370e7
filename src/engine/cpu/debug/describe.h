// Answers the launcher's questions about a kernel's code: ASK_KERNEL to ASK_DEFINITIONS.
#pragma once
#include "engine/cpu/debug/standpoint.h"

void describe(const Run *run, const WireRequest *request, Unpacker rest, Packet *reply);

// The slot of a register's low word, or 0 if it has none.
u32 describe_register(const Code *code, const char *name, u32 *number);
bool insn_assigns(const Insn *insn, u32 slot);
