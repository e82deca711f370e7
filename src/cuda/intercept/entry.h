// What the GPU engine's library exports to the libcuda.so.1 in front of it.
#pragma once

// What a program's call to this function of the driver should reach.
__attribute__((visibility("default"))) void *warpgrind_gpu_entry(const char *symbol);

// Until it is given NULL, findings about this thread's calls name that call of the runtime. Returns
// the name that was set before.
const char *intercept_name_calls(const char *name);
