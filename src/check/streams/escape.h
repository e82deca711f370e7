// Work that is issued to another stream during a capture runs once, and is missing from every
// launch of the graph. That is a fault where it shares data with the graph. Not thread-safe.
#pragma once
#include "check/streams/operation.h"

// For each finished footprint that has a CaptureMark.
void escape_look_at(const Footprint *footprint);
bool escape_happened(u64 capture); // so the nodes of that capture need their marks
