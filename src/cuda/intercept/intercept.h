// One call of the program to the driver. It goes to NVIDIA's driver, and also to warpgrind's own,
// which moves no data here: it is the model that keeps the records and makes the findings.
#pragma once
#include "device/launch.h"

// No wrapped function has more arguments, and all are integers or pointers.
enum { RELAY_WORDS = 11 };
typedef Status Forward(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64);

typedef struct Relay {
    const char *name; // without its version
    Forward *real, *model;
    const char *form; // see rules.c
    bool per_thread;
    u64 words[RELAY_WORDS];
} Relay;

typedef Status Wrapper(Relay *relay);

// How the calls whose names match a pattern are wrapped.
typedef struct Rule {
    const char *pattern;
    Wrapper *wrapper;
    const char *form;
} Rule;

const Rule *rule_for(const char *symbol); // NULL if the call is only forwarded

bool rule_settles(const Rule *rule); // whether earlier launches must be settled first

static inline Status forward(Forward *function, const u64 *w) {
    return function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
}
static inline Status relay_real(const Relay *relay) { return forward(relay->real, relay->words); }
#define RELAY_POINTER(Type, relay, index) ((Type *)memory_pointer((relay)->words[index]))
#define WORD(pointer) ((u64)(uintptr_t)(pointer))

// A function of NVIDIA's driver. If it has none of that name, one that fails.
Forward *real_function(const char *symbol);
#define REAL(symbol, ...) forward(real_function(#symbol), (const u64[RELAY_WORDS]){__VA_ARGS__})
// The same call as the program would make it.
Status relay_by_name(const char *symbol, const u64 *words);

// Until the end of the scope: holds the API lock, and puts the model on the thread's device.
Status model_begin(const Relay *relay);
#define WITH_MODEL(relay)                                                                          \
    __attribute__((cleanup(call_end), unused)) const Status call_begun = model_begin(relay)

// Streams and events, in streams.c. All but the first need the model.
u64 relay_stream(const Relay *relay, u64 stream); // names a default stream outright
bool stream_is_capturing(u64 stream);
Stream *model_stream(u64 stream);
// While this is set, every stream of this thread's calls is that one to the model.
void model_stream_override(Stream *stream);
Wrapper wrap_plain, wrap_alike, wrap_create, wrap_destroy, wrap_if_done, wrap_capture,
    wrap_unknown_order;

// Memory, in memory.c.
void gpu_memory_start(void);
void gpu_memory_use_context(void);                // this thread's, for the transfers that follow
void gpu_memory_copy(u64 to, u64 from, u64 size); // waits, and reports a failure
Status gpu_memory_clear(u64 address, u64 size);   // in the current context; waits
// Until the end of the scope, warpgrind's own calls do not spoil a capture in progress.
u64 capture_relax(void);
void capture_restore(const u64 *mode);
#define BESIDE_CAPTURE()                                                                           \
    __attribute__((cleanup(capture_restore), unused)) const u64 capture_mode = capture_relax()
Wrapper wrap_allocate, wrap_free, wrap_pitched_copy, wrap_unchecked, wrap_reset, wrap_unmap,
    wrap_global;

// Modules, in code.c.
typedef struct RealKernel {
    Function *function;
    u64 owner;       // its module or library
    bool in_library; // the owner is a CUlibrary
    bool in_program; // its code is part of the executable
    bool is_kernel;  // the handle is a CUkernel, not a CUfunction
} RealKernel;

const RealKernel *real_kernel(u64 handle); // NULL if unknown
bool real_kernel_has_ptx(const RealKernel *kernel);
u64 real_variable(const char *name); // of the kernel that was last looked up; 0 if it has none
Wrapper wrap_load, wrap_unload, wrap_get_module, wrap_get_kernel, wrap_get_function, wrap_link;

// Launches and graphs.
const Engine *gpu_engine(void);
Wrapper wrap_launch, wrap_instantiate, wrap_change_graph, wrap_launch_graph, wrap_get_address;
