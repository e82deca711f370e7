// --compare: the results of a launch on the CPU against those on the GPU. Under the API lock.
#pragma once
#include "device/engine.h"
#include "memory/spans.h"

void compare_begin(Launch *launch);     // before the CPU runs it
void compare_end(const Spans *touched); // after the GPU has
