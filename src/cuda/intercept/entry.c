// Makes a wrapper from each row of the driver's table, and routes the program's calls to them.
#include "cuda/intercept/entry.h"

#include "base/text.h"
#include "cuda/intercept/intercept.h"
#include "cuda/table/driver_calls.h"
#include "engine/gpu/batch/batch.h"

#include <pthread.h>
#include <string.h>

typedef enum Interception {
    NOT_INTERCEPTED,
    AFTER_SETTLING,
    AS_A_WAIT,
    WITHOUT_SETTLING
} Interception;

// The on_gpu column, as its two parts.
#define DIRECT NOT_INTERCEPTED, call_nvidia(call)
#define SETTLED(what) AFTER_SETTLING, what
#define WAITING(what) AS_A_WAIT, what
#define AT_ONCE(what) WITHOUT_SETTLING, what

// Where the program's calls to one symbol go.
typedef struct CallRoute {
    const char *symbol;
    bool per_thread;
    void *wrapper; // NULL if the call is not intercepted, or the driver lacks it
    // Found at the start.
    const char *name;
    void *function; // NVIDIA's
} CallRoute;

// For each parameter: a field that points at it, its address, and its value through that field.
#define AS_FIELD(Type, name) Type *name;
#define AS_ADDRESS(Type, name) &name,
#define FOR_NVIDIA(Type, name) , *pointers->name
#define FOR_MODEL(Type, name)                                                                      \
    , _Generic(*pointers->name, Stream *                                                           \
               : model_stream(*(void **)pointers->name), Event *                                   \
               : model_event(*(void **)pointers->name), Array *                                    \
               : model_array(*(void **)pointers->name), default                                    \
               : *pointers->name)
// Notes the parameter in the call if it is a stream or an event.
#define NOTE_HANDLE(Type, name)                                                                    \
    if (__builtin_types_compatible_p(Type, Stream *))                                              \
        call->stream = stream_named(call, handle_at(&name));                                       \
    if (__builtin_types_compatible_p(Type, Event *)) call->event = handle_at(&name);
#define UNPACK(...) __VA_ARGS__
#define OVER(how, f, parameters) APPLY(how, f, UNPACK parameters)
#define APPLY(how, ...) how(__VA_ARGS__)

static inline void *handle_at(const void *parameter) { return *(void *const *)parameter; }

#define WRAPPER(symbol, row, is_per_thread, ordered, parameters, interception, what)               \
    static CallRoute route_##symbol;                                                               \
    Status intercepted_##symbol PARAMETERS parameters {                                            \
        const struct row##_arguments pointers = {OVER(EACH, AS_ADDRESS, parameters)};              \
        InterceptedCall call[] = {{.name = route_##symbol.name,                                    \
                                   .per_thread = is_per_thread,                                    \
                                   .order = ordered,                                               \
                                   .function = route_##symbol.function,                            \
                                   .arguments = &pointers,                                         \
                                   .to_nvidia = row##_to_nvidia,                                   \
                                   .to_model = row##_to_model}};                                   \
        OVER(EACH, NOTE_HANDLE, parameters)                                                        \
        if (interception == AFTER_SETTLING) batch_settle();                                        \
        if (interception == AS_A_WAIT) batch_settle_before_wait();                                 \
        if (interception != WITHOUT_SETTLING) call_meets_residents(call);                          \
        Status answer = what;                                                                      \
        if (interception != WITHOUT_SETTLING) call_leaves_residents(call);                         \
        if (interception == AS_A_WAIT) batch_resume_after_wait();                                  \
        return answer;                                                                             \
    }                                                                                              \
    static CallRoute route_##symbol = {#symbol, is_per_thread,                                     \
                                       .wrapper = interception ? intercepted_##symbol : NULL};
#define PER_THREAD_WRAPPER(row, symbol, ...) WRAPPER(symbol, row, true, __VA_ARGS__)
#define PLAIN_WRAPPER(row, ...) WRAPPER(row, row, false, __VA_ARGS__)
#define DRIVER(row, version, form, needs, order, parameters, on_cpu, on_gpu)                       \
    struct row##_arguments {                                                                       \
        OVER(EACH, AS_FIELD, parameters)                                                           \
    };                                                                                             \
    static Status row##_to_nvidia(const InterceptedCall *call) {                                   \
        __attribute__((unused)) const struct row##_arguments *pointers = call->arguments;          \
        return ((__typeof__(&row))call->function)(OVER(LIST, FOR_NVIDIA, parameters));             \
    }                                                                                              \
    static Status row##_to_model(const InterceptedCall *call) {                                    \
        __attribute__((unused)) const struct row##_arguments *pointers = call->arguments;          \
        return row(OVER(LIST, FOR_MODEL, parameters));                                             \
    }                                                                                              \
    PLAIN_WRAPPER(row, order, parameters, on_gpu)                                                  \
    IF_##form(PER_THREAD_WRAPPER, row, order, parameters, on_gpu)
#define DRIVER_NAME(name, version, form)
#include "cuda/table/driver.def"
#undef DRIVER

static CallRoute *const routes[] = {
#define PER_THREAD_ROUTE(row, symbol, ...) &route_##symbol,
#define DRIVER(row, version, form, ...) &route_##row, IF_##form(PER_THREAD_ROUTE, row, )
#include "cuda/table/driver.def"
};

static Map route_by_symbol;

static void find_routes(void) {
    nvidia_open();
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        CallRoute *route = routes[i];
        if (!route->wrapper) continue;
        route->name = strndup(route->symbol, strcspn(route->symbol, "_"));
        route->function = nvidia_function(route->symbol);
        if (nvidia_has(route->symbol)) map_put(&route_by_symbol, hash_text(route->symbol), route);
    }
}

// NULL if calls to the symbol are not intercepted.
static void *wrapper_of(const char *symbol) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_routes);
    const CallRoute *route = map_get(&route_by_symbol, hash_text(symbol));
    return route ? route->wrapper : NULL;
}

void *warpgrind_gpu_entry(const char *symbol) {
    return wrapper_of(symbol) ?: nvidia_function(symbol);
}

Status intercept_get_address(const InterceptedCall *call, const char *name, void **address,
                             int version, u64 flags) {
    TRY(call_nvidia(call));
    const char *symbol = *address ? lookup_symbol(name, version, flags) : NULL;
    void *wrapper = symbol ? wrapper_of(symbol) : NULL, *known = NULL;
    if (!wrapper) return STATUS_OK;
    // A newer driver may have a form of the function that is not known here.
    nvidia.cuGetProcAddress_v2(name, &known, MIN(version, DRIVER_VERSION), flags, NULL);
    if (known == *address) *address = wrapper;
    return STATUS_OK;
}
