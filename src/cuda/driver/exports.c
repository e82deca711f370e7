// The driver's functions, made from the table of calls. Every one exists, if only to refuse by
// name, so that the library is a whole libcuda.so.1.
#include "cuda/driver/driver.h"
#include "cuda/table/driver_calls.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define DRIVER(name, version, form, needs, call_order, parameters, on_cpu, on_gpu)                 \
    Status name PARAMETERS parameters {                                                            \
        __attribute__((unused)) const CallOrder order = call_order;                                \
        if (needs == NEEDS_NO_LOCK) return on_cpu;                                                 \
        CALL_SCOPE(driver_begin(#name, needs));                                                    \
        return call_begun ? call_begun : (on_cpu);                                                 \
    }                                                                                              \
    IF_##form(EXPORT_PER_THREAD, name, parameters)
#define DRIVER_NAME(name, version, form)                                                           \
    Status name(void) {                                                                            \
        call_refuse(#name, false);                                                                 \
        return STATUS_NOT_SUPPORTED;                                                               \
    }                                                                                              \
    IF_##form(EXPORT_PER_THREAD, name, ())
#include "cuda/table/driver.def"
