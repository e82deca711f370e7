// Declares the driver's functions as warpgrind serves them on the CPU.
#pragma once
#include "cuda/table/row.h"

#define DECLARE_PER_THREAD(name, per_thread_name, parameters)                                      \
    EXPORT Status per_thread_name PARAMETERS parameters;
#define DRIVER(name, version, form, needs, order, parameters, on_cpu, on_gpu)                      \
    EXPORT Status name PARAMETERS parameters;                                                      \
    IF_##form(DECLARE_PER_THREAD, name, parameters)
#define DRIVER_NAME(name, version, form) DRIVER(name, version, form, , , (), , )
#include "cuda/table/driver.def"
#undef DRIVER
#undef DRIVER_NAME
