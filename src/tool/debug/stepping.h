// Moves the thread in focus by lines and calls. All other threads run meanwhile, as they always
// would.
#pragma once
#include "tool/debug/session.h"

typedef enum StepManner {
    STEP_INTO, // but not into a library's functions
    STEP_OVER,
    STEP_OUT,
    STEP_INSTRUCTION,
} StepManner;

// With no thread in focus, it goes to the first line of the next launch, or the last of the one
// before.
Stop stepping_step(DebugSession *session, StepManner kind, bool backwards);
Stop stepping_advance(DebugSession *session,
                      const SourceLocation *location); // until the thread is there
// Puts the focus on a thread of this launch. For one that has yet to start or has ended, it goes to
// when that thread comes to the present line.
Stop stepping_switch(DebugSession *session, ThreadId who);
