// alloca, stacksave and stackrestore. Each block is a local object with bounds and a lifetime of
// its own; code/ir/code.h has the layout.
#pragma once
#include "engine/cpu/state.h"

// The bounds of a frame's object for one lane. False for a block that has been released.
bool frame_object(const Warp *warp, const CallContext *owner, u32 name, u32 lane,
                  LocalObject *object);

void alloca_handlers(Handler *table);
