// Gives each of several runs the same standard input. A pipe or terminal is read only as far as it
// has something to give, so one that is never closed holds nothing up.
#pragma once

int replay_begin(void); // the next run's standard input, or -1 for the launcher's own
void replay_end(void);
