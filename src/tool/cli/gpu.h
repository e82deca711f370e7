// What the launcher must know of a real GPU.
#pragma once
#include "base/settings.h"

// Sets the driver's path, the nearest device profile and the number of devices. It also turns off
// the caching allocators of Python's libraries, which would hide overruns.
bool gpu_prepare(Settings *chosen, Error *error);
