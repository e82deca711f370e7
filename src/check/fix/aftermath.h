// What a racy launch computes may be wrong, and a later kernel that takes its indices from that
// then has faults of every kind. Those are marked as following from the race, and get no fix of
// their own.
#pragma once
#include "check/fix/fix.h"

// Whether any launch has had a race that is an error. Until then nothing here need be called.
extern bool aftermath_has_begun;

// For a launch that has ended, with or without races. `serial` is what it left in the allocations'
// `written_by_launch`, and `journal_used` the length of the journal when it began. Returns whether
// all its races follow from an earlier race.
bool aftermath_follow(const RacyLaunch *launch, u64 serial, u64 journal_used);
