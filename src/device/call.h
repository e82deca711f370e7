// One call of the program into CUDA. It holds the API lock from call_begin to call_end, and all of
// this layer relies on that lock. Calls may nest. The outermost one names the call in findings, and
// decides whether a failure becomes the thread's last error.
#pragma once
#include "device/status.h"
#include "memory/memory.h"

#define EXPORT __attribute__((visibility("default")))

typedef enum CallFlags {
    CALL_RUNTIME = 1 << 0,   // failures are kept for cudaGetLastError
    CALL_DEVICE = 1 << 1,    // fails after a kernel has failed, and inside a stream's callback
    CALL_GENERATED = 1 << 4, // only nvcc's own code makes it
} CallFlags;

Status call_begin(const char *name, CallFlags flags);
void call_end(const Status *begun);

// Ends the call when the scope ends. `begin` is call_begin or the like, and `call_begun` its
// status.
#define CALL_SCOPE(begin) __attribute__((cleanup(call_end), unused)) const Status call_begun = begin
// For a function that returns no status.
#define PLAIN_CALL() CALL_SCOPE(call_begin(__func__, 0))

// Every failure starts in one of these three, which return the status.
// An outcome that a correct program can meet, or a fault that has been reported already.
Status call_fail(Status status);
// Reports "NAME failed: `why`".
Status call_misuse(Status status, const char *why, ...) PRINTF_LIKE(2, 3);
// Reports that warpgrind lacks what was asked for, so the check is incomplete.
Status call_unsupported(const char *what, ...) PRINTF_LIKE(1, 2);
void call_hide_refusals(bool hides); // while set, these two and call_send report nothing

// call_misuse in two steps, for a finding with further locations or help.
Finding *call_finding(FindingKind kind, const char *why, ...) PRINTF_LIKE(2, 3);
Status call_send(Finding *finding, Status status);

#define TRY(expression)                                                                            \
    do {                                                                                           \
        Status tried = (expression);                                                               \
        if (tried) return tried;                                                                   \
    } while (0)
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) return call_misuse(STATUS_INVALID_VALUE, __VA_ARGS__);                   \
    } while (0)
#define REQUIRE_POINTER(name) REQUIRE(name, "its `" #name "` argument is a null pointer")
#define REQUIRE_NO_FLAGS(flags) REQUIRE(!(flags), "its flags are %#x, and must be 0", flags)
// Ends a call that has one result.
#define GIVE(pointer, value)                                                                       \
    do {                                                                                           \
        REQUIRE_POINTER(pointer);                                                                  \
        *(pointer) = (value);                                                                      \
        return STATUS_OK;                                                                          \
    } while (0)

Occasion call_occasion(void); // the call's name and the program's stack

// Each call first asks this for an interpreter's stack, which it prefers to the native one.
void call_watch_scripts(StackId (*stack)(void));

typedef struct ScriptLock {
    void (*retake)(void *state);
    void *(*release)(void); // NULL if this thread does not hold it
} ScriptLock;

// From now on, work may run a script while it holds the API lock. So no call may hold the
// interpreter's lock.
void call_yield_script_lock(ScriptLock functions);

bool call_runtime_used(void);
bool call_library_was_refused(void); // some call of a library, such as cuBLAS, so far
bool call_is_generated(void);

Status call_last_error(bool clear);

// While this is set, the thread's stream 0 is its own default stream. Returns the old value.
bool call_set_per_thread(bool per_thread);
bool call_is_per_thread(void);

// Lets other threads in until call_wake_all, or for at most that long; a negative time is for ever.
void call_pause(double seconds);
void call_wake_all(void);

// Runs the program's own code, a stream's callback, without the lock.
void call_back(void (*function)(void *), void *argument);

// A whole call to a function that warpgrind does not have.
void call_refuse(const char *name, bool runtime);

// The major version of the runtime that the program was built with: it decides some layouts.
// Inside a driver call it is 13.
u32 call_runtime_version(void);
