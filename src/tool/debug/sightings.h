// Ties the run's findings to ticks and threads.
#pragma once
#include "tool/debug/session.h"

// Adds those that are new. `noticed` is as in FindingSighting.
void sightings_collect(DebugSession *session, u64 noticed);
FindingSighting *sightings_unannounced(const DebugSession *session,
                                       size_t first); // the first from that one on

Stop sighting_visit(DebugSession *session, FindingSighting *sighting);
// To the other access of the race that was last stopped at, or to where its bad value came from;
// and back again.
Stop sighting_other_side(DebugSession *session);
char *sighting_text(const FindingSighting *sighting); // as the report has it
