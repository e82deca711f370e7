// Where --coverage counts. Each device function has two files beside the journals, which all the
// processes of a run share. One describes it in lines of text, each with the number of a counter:
//
//     kernel 0 LINE NAME      or `function`; the counter has the threads that entered it
//     file 0 0 PATH           for the lines that follow; one comes first
//     line COUNTER LINE       a line may have several counters, and a counter several lines
//     branch COUNTER LINE     the threads for which its condition held; the next has the others
//
// A kernel that ran and has no line information is described by "bare 0 0 NAME" alone. The other
// file holds COVERAGE_SHARDS copies of the counters, to be added up. It is absent if the function
// never ran.
#pragma once
#include "base/base.h"

#include <inttypes.h>

#define COVERAGE_POINTS "points-"
#define COVERAGE_POINTS_PATH "%s/" COVERAGE_POINTS "%016" PRIx64
#define COVERAGE_COUNTS_PATH "%s/counts-%016" PRIx64

enum { COVERAGE_SHARDS = 8 }; // so that threads of the host seldom share a cache line

// A failure makes the check incomplete. All are thread-safe.
void coverage_file_describe(const char *description);
// Describes the function too. Each shard has `count` counters. NULL on failure.
_Atomic u64 *coverage_file_counters(const char *description, u32 count);
// True for the first caller of the run with this text.
bool coverage_file_claim(const char *text, size_t size);
