// Maps on the GPU, as instrument.h describes them, from the model's definedness and back.
#pragma once
#include "engine/gpu/batch/nvidia.h"
#include "engine/gpu/instrument/instrument.h"
#include "memory/defined.h"

// Whole 32-bit words.
static inline u64 map_bytes(u64 size) { return align_up(size, 4 * MAP_RATIO) / MAP_RATIO; }

// Queues the filling of a map in which nothing is touched. Only with `defined` are the low bits
// set.
Status map_begin(u64 map, const Allocation *allocation, bool defined, GpuStream *stream);
// Visits the runs of touched bytes, which lie within `hull`.
void map_each_run(u64 map, Range hull, void (*visit)(Range run, void *context), void *context);
// Marks the touched bytes within the hull as defined.
void map_define_touched(u64 map, Range hull, Allocation *allocation);
