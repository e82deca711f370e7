// What the debugger needs of the launcher, which alone starts programs and judges their findings.
#pragma once
#include "tool/report/report.h"

// What a front end may say about the run. NULL leaves a thing as the command line has it.
typedef struct DebugLaunch {
    char **command; // the program and its arguments
    const char *nvcc_flags;
} DebugLaunch;

typedef struct Debuggee Debuggee;

struct Debuggee {
    bool (*prepare)(Debuggee *self, DebugLaunch launch, Error *error); // once: finds or compiles it
    const char *source;                                                // then: the FILE.cu, or NULL
    bool shares_terminal; // the program may read the debugger's standard input

    const char *(*open)(Debuggee *self, Error *error); // the folder for a new run, or NULL
    // `arguments`, unless NULL, take the place of the program's. `input` is a file, or NULL.
    bool (*start)(Debuggee *self, char **arguments, const char *input, Error *error);
    void (*end)(Debuggee *self); // of a run that was started. Stops it, and makes its report

    // Takes note of signals and of the program's end, and so renews the next four.
    void (*look)(Debuggee *self);
    bool interrupted, terminated; // the debugger was sent SIGINT, or another signal to end by
    const char *ending;           // "has exited with status 1"; NULL while it runs
    int status;

    // False if there are no new ones. Else it gives all findings so far, as the report would.
    bool (*findings)(Debuggee *self, Records *all);
    void (*release)(Debuggee *self); // lets host code go on past those that it has given
};
