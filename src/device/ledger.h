// The account that makes "clean" mean checked. Work is entered as open when the program issues it,
// and only its outcome closes the entry. The account lies in the journal, so however the process
// ends, the launcher sees what was left open and calls the run incomplete. Thread-safe.
#pragma once
#include "device/work.h"
#include "finding/journal.h"

void ledger_open(Work *work);  // does nothing if its entry is open already
void ledger_close(Work *work); // any work but a launch, once it has run or has been refused

// `threads` is how many were checked. A launch that is refused at once need not have been opened.
void ledger_close_launch(Work *work, LaunchOutcome outcome, u64 threads);
// Closes it as refused or abandoned. `explained_by` is the Check whose finding says why; if the
// user will not see that finding, an "incomplete" one says that the launch `what_happened`.
void ledger_fail_launch(Work *work, LaunchOutcome outcome, u32 explained_by,
                        const char *what_happened);
