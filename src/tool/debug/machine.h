// The checked process, or a copy of it, halted in a launch: see finding/debug_wire.h.
#pragma once
#include "base/arena.h"
#include "base/map.h"
#include "finding/debug_wire.h"

enum { WARP_LANES = 32 };

typedef VEC(Trap) Traps;
typedef VEC(Hit) Hits;

// All that a launch did between two pauses of the engine. Most launches are one stretch. The
// launcher counts ticks from the start of the program.
typedef struct LaunchStretch {
    WireLaunch launch;
    u64 number;                        // of the launch, from 1
    u64 begin, end;                    // its first tick, and the last that it has come to so far
    bool idle;                         // it ended with no thread any further
    double seconds;                    // that it has taken
    u64 slice;                         // how many ticks are run at a time
    VEC(struct Machine *) checkpoints; // copies that never run, by rising tick
} LaunchStretch;

typedef struct Machine {
    int socket; // -1 once it has failed
    LaunchStretch *stretch;
    Halt halt;
    // Both are emptied when it runs.
    Map answers;
    Arena arena;
} Machine;

static inline u64 machine_tick(const Machine *machine) { return machine->halt.at.tick; }

Machine *machine_greeted(int socket,
                         Packet *greeting); // NULL, with the socket closed, if none comes
Machine *machine_copy(Machine *machine);    // NULL on failure
void machine_close(Machine *machine);       // a copy then ends
int machine_release(Machine *machine);      // lets the original go on; returns its socket, or -1

// Adds to `hits`. False if it has failed.
bool machine_run(Machine *machine, u64 until, const Traps *traps, Hits *hits);

// The answer lasts until it runs, and is empty on failure. It is asked for only once.
Unpacker machine_ask(Machine *machine, WireRequest request, const void *more, size_t size);
Unpacker machine_ask_about(Machine *machine, WireRequest request, const char *name);
Unpacker machine_ask_to_keep(Machine *machine, WireRequest request); // this answer is never freed
