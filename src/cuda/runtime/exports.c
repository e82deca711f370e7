// The runtime's functions, made from the table of calls. host/takeover.c sends the program here,
// and refuses whatever else the program's runtime has.
#include "cuda/common/api.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static inline CallFlags flags_for(const char *name, CallNeeds needs) {
    return needs == NEEDS_CONTEXT
               ? CALL_RUNTIME | CALL_DEVICE | (name[0] == '_' ? CALL_GENERATED : 0)
           : needs == NEEDS_INIT ? CALL_RUNTIME
                                 : 0;
}

// Findings call nvcc's own __cudaLaunchKernel by the name that the manual has.
static inline const char *public_name(const char *name) { return name[0] == '_' ? name + 2 : name; }

#define RUNTIME(name, form, needs, call_order, parameters, on_cpu)                                 \
    EXPORT Status name PARAMETERS parameters {                                                     \
        __attribute__((unused)) const CallOrder order = call_order;                                \
        CALL_SCOPE(call_begin(public_name(#name), flags_for(#name, needs)));                       \
        return call_begun ? call_begun : (on_cpu);                                                 \
    }                                                                                              \
    IF_##form(EXPORT_PER_THREAD, name, parameters)
#define RUNTIME_VALUE(Result, name, parameters, on_cpu)                                            \
    EXPORT Result name PARAMETERS parameters { return on_cpu; }
#include "cuda/table/runtime.def"
