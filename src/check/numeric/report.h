// Judges a bad result by where it gets to. Thread-safe.
#pragma once
#include "check/numeric/result.h"
#include "check/streams/extents.h"

// `count` threads used it at `place`.
void numeric_report_use(Origin origin, UndefinedUse use, const Place *place,
                        const LaunchInfo *launch, u64 count);

// The undefined bits of a byte that holds the answer of a framework's operator about a NaN or an
// infinity, such as isnan's. Its origin is that of the NaN.
enum { MARK_OF_ANSWER = 1 };

void numeric_report_host_use(Origin origin, Occasion occasion, const char *receiver);

// Reports those among bytes that go to the host or to a library call, and takes their marks off.
// `receiver` is "the host" or the call's name.
void numeric_check_bytes(Allocation *allocation, const Extents *bytes, Occasion occasion,
                         const char *receiver);

// Memory that the host reaches has no marks. A NaN or an infinity that a kernel stores there, with
// its top 16 bits at `offset`, is reported if it is still there when the host next waits.
void numeric_left_for_host(Origin origin, const Allocation *allocation, u64 offset,
                           const Place *store);
void numeric_host_waited(void);

// An infinity with ORIGIN_HALF_OVERFLOW has gone into a finite result, as in 1 / inf. That gets a
// note at exit, unless its line has had a warning.
void numeric_absorbed(Origin origin, const Place *place, u64 count);
void numeric_send_notes(void);
