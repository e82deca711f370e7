// Answers "who wrote this last?".
#pragma once
#include "tool/debug/session.h"

// An empty expression stands for what the thread is about to access. If a thread wrote it, `moves`
// takes the session to just before that. The answer is the remark, of STOP_FAILED if the
// session is where it was.
Stop writers_find(DebugSession *session, const char *expression, bool moves);

// What an expression names, by the same rule.
bool writers_subject(DebugSession *session, const char *expression, WatchedPlace *watched,
                     Error *error);
