// Gives each function of the driver a way into its wrapper, and finds NVIDIA's.
#include "cuda/intercept/entry.h"

#include "base/settings.h"
#include "base/text.h"
#include "engine/gpu/batch/batch.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#define WORDS(T) T a, T b, T c, T d, T e, T f, T g, T h, T i, T j, T k

typedef struct Route {
    const char *symbol, *plain; // the second lacks the suffix for per-thread streams
    int version;
    Forward *way_in, *model;
    // Found when first needed.
    const Rule *rule;
    const char *name;
    Forward *real;
} Route;

static Status take(Route *route, const u64 *words) {
    Relay relay = {route->name,
                   route->real,
                   route->model,
                   route->rule->form,
                   strcmp(route->symbol, route->plain) != 0,
                   {0}};
    memcpy(relay.words, words, sizeof relay.words);
    if (rule_settles(route->rule)) batch_settle();
    return route->rule->wrapper(&relay);
}

#define ROUTE(symbol, plain, version)                                                              \
    Forward model_##symbol __asm__(#plain);                                                        \
    static Forward way_##symbol;                                                                   \
    static Route route_##symbol = {#symbol,        #plain, version, way_##symbol,                  \
                                   model_##symbol, NULL,   NULL,    NULL};                         \
    static Status way_##symbol(WORDS(u64)) { return take(&route_##symbol, (u64[]){WORDS()}); }
#define ENTRY(symbol, version) ROUTE(symbol, symbol, version)
#define ENTRY_PTSZ(symbol, version) ENTRY(symbol, version) ROUTE(symbol##_ptsz, symbol, version)
#define ENTRY_PTDS(symbol, version) ENTRY(symbol, version) ROUTE(symbol##_ptds, symbol, version)
#include "cuda/driver/entries.def"
#undef ROUTE

// The versions of one function are in rising order, each before its twin.
static Route *const routes[] = {
#define ROUTE(symbol, plain, version) &route_##symbol,
#include "cuda/driver/entries.def"
};

static Map route_by_symbol;

static Status absent(void) { return STATUS_NOT_SUPPORTED; }

static void find_routes(void) {
    void *driver = settings()->driver ? dlopen(settings()->driver, RTLD_NOW | RTLD_LOCAL) : NULL;
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        Route *route = routes[i];
        route->real = driver ? dlsym(driver, route->symbol) : NULL;
        route->rule = route->real ? rule_for(route->plain) : NULL;
        route->name = strndup(route->plain, strcspn(route->plain, "_"));
        if (!route->real) route->real = (Forward *)(void (*)(void))absent;
        map_put(&route_by_symbol, hash_text(route->symbol), route);
    }
}

static Route *route_of(const char *symbol) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_routes);
    return map_get(&route_by_symbol, hash_text(symbol));
}

Forward *real_function(const char *symbol) { return route_of(symbol)->real; }

void *warpgrind_gpu_entry(const char *symbol) {
    const Route *route = route_of(symbol);
    return route->rule ? route->way_in : route->real;
}

Status relay_by_name(const char *symbol, const u64 *words) {
    return forward(warpgrind_gpu_entry(symbol), words);
}

// cuGetProcAddress(name, address, version, flags, ...)
Status wrap_get_address(Relay *relay) {
    enum { WANTS_PER_THREAD = 2 };
    TRY(relay_real(relay));
    const char *name = RELAY_POINTER(const char, relay, 0);
    void **address = RELAY_POINTER(void *, relay, 1), *known = NULL;
    const Route *best = NULL;
    for (size_t i = 0; *address && i < COUNT_OF(routes); i++) {
        const Route *route = routes[i];
        bool twin = strcmp(route->symbol, route->plain) != 0;
        if (!strcmp(route->name, name) && route->version <= (int)relay->words[2] &&
            (!twin || relay->words[3] & WANTS_PER_THREAD))
            best = route;
    }
    if (!best || !best->rule) return STATUS_OK;
    // A newer driver may have a form of the function that is not known here.
    enum { NEWEST_KNOWN = 13000 };
    REAL(cuGetProcAddress_v2, WORD(name), WORD(&known), MIN((u32)relay->words[2], NEWEST_KNOWN),
         relay->words[3]);
    if (known == *address) *address = best->way_in;
    return STATUS_OK;
}
