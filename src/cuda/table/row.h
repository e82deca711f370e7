// The columns of the table of calls. runtime.def and driver.def have a row for each call:
//
//   RUNTIME(name, form, needs, order, parameters, on_cpu)
//   RUNTIME_VALUE(Result, name, parameters, on_cpu)      for a call that returns no status
//   DRIVER(name, version, form, needs, order, parameters, on_cpu, on_gpu)
//   DRIVER_NAME(name, version, form)                     for a call that neither engine knows
//
// A file that includes them defines these macros, and so makes the exported functions, the lookup
// by name, or the GPU engine's wrappers. tools/list-calls makes docs/calls.md from them.
//
// version     the CUDA version that introduced this form of the call
// form        PLAIN, or the suffix of its form for per-thread default streams: PTSZ or PTDS
// parameters  a list of (type, name), which a test holds against NVIDIA's headers
// on_cpu      an expression of the parameters that does the work and gives the Status, or REFUSED
// on_gpu      what the GPU engine does with it:
//               DIRECT         the program calls NVIDIA's driver itself
//               SETTLED(what)  waits for the verdict on earlier launches, then evaluates `what`
//               WAITING(what)  the same for a call that changes no memory; see batch.h
//               AT_ONCE(what)  evaluates `what`, which cannot see those launches' results
//             `what` is an expression of the parameters and of `call`, an InterceptedCall
#pragma once
#include "cuda/table/types.h"

// What must be set up before a call. The driver reports a call that comes too early. The runtime
// sets it up itself.
typedef enum CallNeeds {
    NEEDS_NO_LOCK, // it reads only constant tables, and is not yet a use of CUDA
    NEEDS_NOTHING,
    NEEDS_INIT,
    NEEDS_CONTEXT, // so it fails after a kernel has failed, and inside a stream's host function
} CallNeeds;

// What a call waits for, and so what it orders. `on_cpu` may read it as `order`.
typedef enum CallOrder {
    NO_WAIT,
    IN_STREAM,     // its work follows the stream's earlier work, and the host does not wait
    BLOCKING_COPY, // the same in the default stream; the host waits as the kinds of memory say
    PEER_COPY,     // follows all work of the devices, whose later work follows it; the host goes on
    HOST_FUNCTION, // in the stream; the host learns of earlier work only when the function runs
    ASKS,          // the host learns that the work is done only if the answer says so
    WAITS_FOR_STREAM, // the host learns that the stream's earlier work is done
    WAITS_FOR_EVENT,
    WAITS_FOR_DEVICE,
} CallOrder;

#define REFUSED call_unsupported("%s", __func__)

// EACH(f, (a, b), (c, d)) is f(a, b) f(c, d), for up to 27 pairs.
#define EACH(f, ...) __VA_OPT__(RESCAN_27(EACH_FROM(f, __VA_ARGS__)))
#define EACH_FROM(f, pair, ...) f pair __VA_OPT__(EACH_AGAIN NO_ARGUMENTS(f, __VA_ARGS__))
#define EACH_AGAIN() EACH_FROM
#define NO_ARGUMENTS ()
#define RESCAN_27(...) RESCAN_9(RESCAN_9(RESCAN_9(__VA_ARGS__)))
#define RESCAN_9(...) RESCAN_3(RESCAN_3(RESCAN_3(__VA_ARGS__)))
#define RESCAN_3(...) RESCAN(RESCAN(RESCAN(__VA_ARGS__)))
#define RESCAN(...) __VA_ARGS__

// The same with commas between, for an `f` whose result starts with one.
#define LIST(f, ...) __VA_OPT__(WITHOUT_FIRST(first EACH(f, __VA_ARGS__)))
#define WITHOUT_FIRST(...) AFTER_COMMA(__VA_ARGS__)
#define AFTER_COMMA(first, ...) __VA_ARGS__
#define DISCARD(...)

// Written before a row's parameters, these give `(int a, int b)` or `(void)`, and `(a, b)`.
#define PARAMETERS(...) __VA_OPT__((LIST(AS_PARAMETER, __VA_ARGS__))DISCARD)(void)
#define ARGUMENTS(...) (LIST(AS_ARGUMENT, __VA_ARGS__))
#define AS_PARAMETER(Type, name) , Type name
#define AS_ARGUMENT(Type, name) , name

// IF_##form(f, name, ...) is f(name, the name of its per-thread form, ...), if it has one.
#define IF_PLAIN(f, name, ...)
#define IF_PTSZ(f, name, ...) f(name, name##_ptsz, __VA_ARGS__)
#define IF_PTDS(f, name, ...) f(name, name##_ptds, __VA_ARGS__)

// With --default-stream per-thread, nvcc calls these forms, in which stream 0 is the thread's own.
#define EXPORT_PER_THREAD(name, per_thread_name, parameters)                                       \
    EXPORT Status per_thread_name PARAMETERS parameters {                                          \
        bool was_per_thread = call_set_per_thread(true);                                           \
        Status returned = name ARGUMENTS parameters;                                               \
        call_set_per_thread(was_per_thread);                                                       \
        return returned;                                                                           \
    }
