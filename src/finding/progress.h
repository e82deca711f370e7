// How far a launch has come, for the launcher's progress line, and the launcher's wish that it
// stop. Thread-safe; only a wait costs a system call.
#pragma once
#include "base/base.h"

void progress_cuda_used(void);
void progress_float_atomics_used(void); // a result may depend on the order of float atomics

// These bracket the time in which a kernel's threads run on the CPU, for `blocks` of its grid.
void progress_launch_runs(const char *kernel, u64 grid_blocks, u64 blocks);
void progress_blocks_done(u64 blocks); // so far
void progress_launch_rests(bool was_cut_short);

// Whether the program has its own handler for a signal that a timer or a user may send.
bool progress_program_awaits_signal(void);

// True once the launcher wants the run to end (Ctrl-C, --timeout). A running launch then reports
// where its threads are, and progress_launch_rests ends the process.
bool progress_stop_requested(void);

// With --fail-fast or a debugger: whether there are findings that the launcher has yet to judge,
// and the wait for that. Only it knows what the user suppresses. If one is an error, it ends the
// process meanwhile.
bool progress_needs_verdict(void);
void progress_await_verdict(void);
u64 progress_launches_ended(void); // and were checked
