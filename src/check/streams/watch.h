// Watches the host's use of pinned, registered and managed memory while work that touches it is
// unfinished. Thread-safe. It may be called with the lock of the order held, and never calls the
// order with its own lock held.
#pragma once
#include "check/access/host_access.h"
#include "check/streams/operation.h"

// What the device does.

// These bracket the time in which an operation may change memory.
void watch_operation_begins(void);
void watch_operation_signals(void); // at most once: the host may learn of its progress by polling
void watch_operation_ends(bool signalled);
// The operation is over, and footprint_finish has run. `host` is what the host knows. It sets
// `host_waits` if the host could read the operation's flags without being seen.
void watch_add(Footprint *footprint, const Clock *host);
// The host has waited, and now knows `host`: gives it back the memory of finished operations.
void watch_retire(const Clock *host);
// The allocation is about to be freed.
void watch_forget(Allocation *allocation);

// What the host does.

typedef enum Passage {
    PASSAGE_UNWATCHED, // the watch does not keep it from the first byte, and did not
    PASSAGE_OPENED,    // it did, but no longer
    PASSAGE_BARRED,    // it still does, for the sake of other bytes on the page
} Passage;

// Reports what is wrong with the access. If it reads a flag, the host learns what that stands for.
Passage watch_judge(const HostAccess *access);
// Keeps the pages of a range open, whatever happens, until watch_take_back. `borrower` is any
// address that tells the caller from others. False, and fast, if no watch can ever reach there.
bool watch_lend(const void *borrower, u64 address, u64 size);
void watch_take_back(const void *borrower);
// Opens a page until the next operation or wait. Only then are the host's stores to it found.
void watch_leave_open(u64 address);
// The program starts a thread, which could read a flag while the kernel that sets it still runs.
void watch_expect_threads(void);
