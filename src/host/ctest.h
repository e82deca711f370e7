// A process that CTest has started as a test.
#pragma once
#include "host/children.h"

// The status for a process that is about to end with this one. If it is the first process of a test
// that would pass, and the test has an error or a gap, that is shown and the status is a failure.
// Safe in a signal handler and after vfork.
FOR_LIBC_CALLS int warpgrind_final_status(int status);
