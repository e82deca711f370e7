// Grows the tree of calls, and joins the places of its levels into chains.
#include "engine/cpu/schedule/call_tree.h"

enum { MOST_CONTEXTS = 1 << 22, MOST_STACK_SLOTS = 1 << 18, MOST_CALLERS = 48, RECENT_PLACES = 64 };

static pthread_mutex_t places_lock = PTHREAD_MUTEX_INITIALIZER;
static Map joined_places;
static Arena place_arena;

static const Place *joined(const Place *place, const Place *caller) {
    if (!place) return caller;
    u64 key = hash_mix(hash_mix(0, (uintptr_t)place), (uintptr_t)caller);
    Place *copy = map_get(&joined_places, key);
    if (copy) return copy;
    copy = arena_copy(&place_arena, place, sizeof *place);
    copy->caller = joined(place->caller, caller);
    map_put(&joined_places, key, copy);
    return copy;
}

const Place *context_place(const CallContext *context, const Place *place) {
    static _Thread_local struct { const Place *place, *caller, *joined; } recent[RECENT_PLACES];
    if (!context->caller) return place;
    u32 at = hash_mix((uintptr_t)place, (uintptr_t)context->caller) % RECENT_PLACES;
    if (recent[at].place != place || recent[at].caller != context->caller) {
        pthread_mutex_lock(&places_lock);
        recent[at].joined = joined(place, context->caller);
        pthread_mutex_unlock(&places_lock);
        recent[at].place = place;
        recent[at].caller = context->caller;
    }
    return recent[at].joined;
}

// A function that is called anew while it runs must save its return address and its variables.
static void measure_stack(CallContext *context, const Kernel *kernel) {
    enum { RETURN_ADDRESS_BYTES = 8, FRAME_ALIGNMENT = 8 };
    const CallContext *parent = context->parent, *same = parent;
    while (same && same->code != context->code) same = same->parent;
    u32 least = context->code->local_slots * 4 + (same ? RETURN_ADDRESS_BYTES : 0);
    if (context->code->has_alloca) least -= ALLOCA_TABLE_BYTES + ALLOCA_BYTES;
    u32 likely = least + (same ? context->code->saved_words * 4 : 0);
    context->stack = parent ? parent->stack : (StackUse){0};
    context->stack.least += least;
    context->stack.likely += same ? (u32)align_up(likely, FRAME_ALIGNMENT) : likely;
    context->unsized = same || (parent ? parent->unsized : kernel->recurses);
}

static Native *native_of(Prepared *prepared, const Code *code) {
    Native *native = map_get(&prepared->natives, (uintptr_t)code);
    if (!native && (native = native_new(code)))
        map_put(&prepared->natives, (uintptr_t)code, native);
    return native;
}

static CallContext *add(Prepared *prepared, CallContext context, const PtxFunction *function) {
    const CallContext *last = prepared->contexts.count ? VEC_LAST(&prepared->contexts) : NULL;
    context.code = program_code(prepared->program, function);
    context.native = native_of(prepared, context.code);
    measure_stack(&context, prepared->program->kernel);
    context.site_limit = prepared->program->site_count;
    // Names of objects may come round again in a huge tree; the innermost frame then has them.
    u64 first_site = last ? (u64)last->first_site + last->code->site_count : 0;
    context.first_site = (u32)first_site;
    context.first_object = last ? last->first_object + last->code->object_count : 0;
    if (context.first_object + context.code->object_count > WINDOW_NAME_MASK)
        context.first_object = 0;
    if (prepared->contexts.count == MOST_CONTEXTS ||
        first_site + context.code->site_count > UINT32_MAX ||
        (last && context_top(&context) > MOST_STACK_SLOTS))
        return NULL;
    context.children = ARENA_NEW(&prepared->arena, CallContext *, context.code->call_count + 1);
    VEC_PUSH(&prepared->contexts, arena_copy(&prepared->arena, &context, sizeof context));
    return VEC_LAST(&prepared->contexts);
}

static CallContext *find_child(const CallContext *parent, const Insn *call,
                               const PtxFunction *callee) {
    CallContext *child = __atomic_load_n(&parent->children[call->mode], __ATOMIC_ACQUIRE);
    while (child && child->code->function != callee) child = child->sibling;
    return child;
}

const CallContext *context_call(Prepared *prepared, const CallContext *parent, const Insn *call,
                                const PtxFunction *callee) {
    CallContext *child = find_child(parent, call, callee);
    if (LIKELY(child)) return child;
    pthread_mutex_lock(&prepared->lock);
    if (!(child = find_child(parent, call, callee))) {
        CallContext wanted = {.parent = parent,
                              .call = call,
                              .caller = parent->depth < MOST_CALLERS
                                            ? context_place(parent, call->place)
                                            : parent->caller,
                              .depth = parent->depth + 1,
                              .base = context_top(parent) + 1,
                              .sibling = parent->children[call->mode]};
        if ((child = add(prepared, wanted, callee)))
            __atomic_store_n(&parent->children[call->mode], child, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&prepared->lock);
    return child;
}

static const CallContext *context_of_site(Prepared *prepared, u32 site) {
    pthread_mutex_lock(&prepared->lock);
    size_t low = 0, high = prepared->contexts.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(prepared->contexts.items[middle]->first_site <= site ? &low : &high) = middle;
    }
    const CallContext *context = prepared->contexts.items[low];
    pthread_mutex_unlock(&prepared->lock);
    return context;
}

const Site *context_site(Prepared *prepared, u32 site) {
    const CallContext *context = context_of_site(prepared, site);
    return context->code->sites[site - context->first_site];
}

const Place *context_place_of_site(Prepared *prepared, u32 site) {
    const CallContext *context = context_of_site(prepared, site);
    return context_place(context, context->code->sites[site - context->first_site]->place);
}

static void prepared_free(void *code) {
    Prepared *prepared = code;
    for (size_t i = 0; i < prepared->natives.capacity; i++)
        native_free(prepared->natives.entries[i].value);
    map_free(&prepared->natives);
    program_free(prepared->program);
    pthread_mutex_destroy(&prepared->lock);
    VEC_FREE(&prepared->contexts);
    arena_free(&prepared->arena);
    free(prepared);
}

Prepared *prepared_of(Kernel *kernel, Handler (*choose)(Insn *insn)) {
    if (kernel->code) return kernel->code;
    Prepared *prepared = xalloc(sizeof *prepared);
    pthread_mutex_init(&prepared->lock, NULL);
    prepared->program = program_new(kernel, choose);
    prepared->root = add(prepared, (CallContext){0}, kernel->function);
    kernel->code = prepared;
    kernel->free_code = prepared_free;
    return prepared;
}
