// The texts of NVTX.
#pragma once
#include "base/base.h"

// Of a nvtxMessageType_t and its nvtxMessageValue_t; empty if there is none. Free it.
char *nvtx_text(u32 type, const void *message);
