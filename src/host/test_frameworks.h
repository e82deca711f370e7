// Learns from GoogleTest, Catch2 and pytest when each of their tests begins and ends.
#pragma once
#include "base/base.h"

// For an object of the process that has been loaded at `base`, before its constructors run.
void test_frameworks_follow(const char *path, uintptr_t base);
