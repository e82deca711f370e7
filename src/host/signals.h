// Keeps warpgrind's handler of SIGSEGV and SIGTRAP in front of the program's own.
#pragma once
#include <signal.h>

typedef void SignalHandler(int number, siginfo_t *info, void *context);

// The handler runs with all other signals blocked.
void signals_take(SignalHandler *handler);
// For that handler: does what would have happened without warpgrind.
void signals_pass_on(int number, siginfo_t *info, void *context);
