// All that the GPU engine's library exports, beside NVTX's way in.
#pragma once

// What a program's call to this function of the driver should reach.
__attribute__((visibility("default"))) void *warpgrind_gpu_entry(const char *symbol);
__attribute__((visibility("default"))) void warpgrind_gpu_objects_changed(void);
