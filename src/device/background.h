// The agenda of the host's streams, and the two threads that serve it while the program is not in a
// call: one takes parked launches further, and one runs host functions.
//
// A host function is held until a call waits for it, or until the host has been away for so long
// that it may be waiting by other means. So work that is issued before then surely does not follow
// it, and ordinary programs run the same way each time.
#pragma once
#include "device/agenda.h"

extern Agenda host_agenda;

// Each call that issues work is bracketed by these. The first gives the second its argument.
double background_call_begins(void);
void background_call_ends(double began);
double background_idle_seconds(void); // since work was last issued

// Runs what can run now. A launch that waits may need what --seed holds, so that is let go.
Progress background_advance(void);
// While some thread of the program waits for work, it advances the agenda itself.
void background_stand_by(bool waits);

void background_call(AgendaJob *job); // hands over a host function
bool background_is_calling(void);     // one is running, or about to
const Work *background_running_call(void);
bool background_is_running(void); // the calling thread is the one that serves launches
bool background_has_work(void);   // needs no lock
void background_stop(void);       // at exit
