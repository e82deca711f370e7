// The host's waits for work, and its questions about it. Only these tell the program that work is
// done: that it has run is not enough.
#pragma once
#include "device/stream.h"

// Each of these lets other threads in while it waits. If nothing in the program can release a
// kernel that is waited for, that is a deadlock, and the kernel is given up.
void wait_for_work(const Clock *work);
void wait_for_stream(Stream *stream);
void wait_for_device(int device);

// These wait as well, but the program is not told so. They come before a change that queued work
// could not bear.
void drain_stream(const Stream *stream);
void drain_library(const Library *library);
void drain_seeded_work(void); // all that --seed holds back, so it never blocks

// Whether the program may be told that the work is done; if so, it knows from now on. The first
// answer about unfinished work is no. `asked` is the object's record of such questions.
bool query_work(const Clock *work, Query *asked);

void wait_at_exit(void);
