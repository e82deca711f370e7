// Runs a saved launch on the CPU engine, in a process that has no program of its own.
#pragma once
#include "finding/reproducer/reproducer.h"

// Under the present settings. The findings go to the journal, and the reproducer must last until
// replay_forget. It fails if the kernel does not fit the rest of the file.
bool replay_run(const Reproducer *saved, Error *error);

// After that, a line for each buffer, with a checksum of what is written in it.
void replay_print_results(const Reproducer *saved, FILE *out);

// Lets the process run another.
void replay_forget(void);
