// Child processes, and the signals that reach the launcher meanwhile.
#pragma once
#include "base/base.h"

#include <sys/types.h>

// Standard streams for a child; -1 leaves one as it is.
typedef struct Streams {
    int input, output, error;
} Streams;

typedef struct Child {
    pid_t pid;
    bool ended;
    int wait_status;
    int interrupts; // signals that asked for the run to end
    int interrupt;  // the last of them
} Child;

// From here on, signals are passed to children rather than ending the launcher.
void signals_hold(void);

bool child_start(Child *child, const char *path, char *const *argv, Streams streams, Error *error);
void child_wait(Child *child, int milliseconds); // returns early when it ends or a signal comes
int exit_status_of(int wait_status);             // 128 + N for signal N

void child_kill_all(Child *child); // with all its descendants

// Fills any standard stream that is closed, so that no file takes its number; the program still
// finds it closed. Returns whether standard error was one.
bool standard_streams_occupy(void);
