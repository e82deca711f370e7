// Where the uses of a value leave doubt, an access gets the role that is reported least.
#include "code/flow/roles.h"

#include "code/flow/uses.h"

#include <pthread.h>

// The maps hold pointers into this, to stand for small numbers.
static const u8 numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
_Static_assert(COUNT_OF(numbers) > MOST_EXTERN_ARRAYS, "each array has a number, and so has none");

typedef struct Roles {
    Map by_access;
    ExternArrays arrays;
} Roles;

// The work of finding them.
typedef struct Casting {
    const KernelFlow *flow;
    UseSearch search;
    u8 *roles;   // by step
    u64 watched; // the roots of words that some thread watches
    Map polled;  // words that a loop waits on
    Map marked;  // words that are tested for a mark
    Map data;    // words that some load takes as data
    u64 swapped; // the roots of compare-and-swaps
} Casting;

static bool is_volatile(const FlowStep *step) {
    return flow_is_access(step) && step->decoded->semantics == SEMANTICS_VOLATILE;
}

// If the result of a compare-and-swap is tested, this gives the first step of its retries.
static bool is_checked(Casting *casting, u32 swap, u32 *first) {
    ValueUses uses = uses_find(&casting->search, &casting->flow->steps.items[swap], false);
    *first = uses.polls ? uses.loop : swap;
    value_uses_free(&uses);
    return uses.decides;
}

// The compiler may put a copy of a loop's first round before the loop.
static bool is_from_step_on(const KernelFlow *flow, u32 step, u32 first) {
    const Place *place = flow->steps.items[step].instruction->place;
    for (size_t i = first; step < first && i < flow->steps.count; i++)
        if (flow->steps.items[i].instruction->place == place &&
            flow->steps.items[i].decoded == flow->steps.items[step].decoded)
            return true;
    return step >= first;
}

// Once a compare-and-swap has confirmed the guess, or will try again if it fails, the guess may be
// used for anything.
static bool only_seeds(Casting *casting, const FlowStep *load) {
    ValueUses uses = uses_find(&casting->search, load, true);
    bool seeds = uses.guesses.count;
    value_uses_free(&uses);
    if (!seeds) return false;
    uses = uses_find(&casting->search, load, false);
    u32 confirmed = UINT32_MAX, first;
    VEC_EACH (swap, &uses.guesses)
        if (is_checked(casting, *swap, &first)) confirmed = MIN(confirmed, first);
    VEC_EACH (output, &uses.outputs) seeds &= is_from_step_on(casting->flow, *output, confirmed);
    value_uses_free(&uses);
    return seeds;
}

// `if (x > *best) *best = x` loses updates too.
static void find_guarded_rewrites(const Casting *casting, const FlowStep *load, ValueUses *uses) {
    const KernelFlow *flow = casting->flow;
    for (const FlowStep *store = load; store < flow->steps.items + flow->steps.count; store++)
        if (is_volatile(store) && flow_is_store(store) && store->source_count &&
            !flow_value(flow, store->sources[0])->constant &&
            flow_word(flow, store) == flow_word(flow, load))
            VEC_PUSH(&uses->rewrites, flow_position(flow, store));
}

static AccessRole cast_volatile_load(Casting *casting, const FlowStep *load, ValueUses *uses) {
    u64 word = flow_word(casting->flow, load);
    u32 first;
    if (map_get(&casting->polled, word)) return ROLE_FLAG;
    VEC_EACH (swap, &uses->swaps)
        if (is_checked(casting, *swap, &first)) return ROLE_FLAG;
    if (uses->recomputes) return ROLE_UPDATE;
    if (map_get(&casting->marked, word)) return ROLE_FLAG;
    if (uses->decides && !uses->outputs.count) find_guarded_rewrites(casting, load, uses);
    if (uses->rewrites.count) return ROLE_UPDATE;
    return map_get(&casting->data, word) ? ROLE_DATA : ROLE_FLAG;
}

static void sort_words(Casting *casting) {
    const KernelFlow *flow = casting->flow;
    VEC_EACH (step, &flow->steps) {
        if (!flow_is_access(step) || !step->decoded->semantics || !step->result_count) continue;
        ValueUses uses = uses_find(&casting->search, step, false);
        if (uses.polls) map_put(&casting->polled, flow_word(flow, step), step);
        if (uses.tests_own_bits) map_put(&casting->marked, flow_word(flow, step), step);
        if (is_volatile(step) && uses.outputs.count)
            map_put(&casting->data, flow_word(flow, step), step);
        if (!is_volatile(step) && (uses.decides || flow_is_load(step)))
            casting->watched |= flow_roots(flow, step);
        value_uses_free(&uses);
    }
}

static void cast_volatiles(Casting *casting) {
    const KernelFlow *flow = casting->flow;
    sort_words(casting);
    VEC_EACH (load, &flow->steps) {
        if (!is_volatile(load) || !flow_is_load(load)) continue;
        ValueUses uses = uses_find(&casting->search, load, false);
        AccessRole role = cast_volatile_load(casting, load, &uses);
        casting->roles[flow_position(flow, load)] = role;
        if (role == ROLE_FLAG && (uses.decides || uses.swaps.count))
            casting->watched |= flow_roots(flow, load);
        VEC_EACH (store, &uses.rewrites)
            if (role == ROLE_UPDATE && is_volatile(&flow->steps.items[*store]))
                casting->roles[*store] = ROLE_UPDATE;
        value_uses_free(&uses);
    }
    VEC_EACH (store, &flow->steps) {
        u8 *role = &casting->roles[flow_position(flow, store)];
        if (is_volatile(store) && !*role)
            *role =
                roots_may_meet(flow_roots(flow, store), casting->watched) ? ROLE_FLAG : ROLE_DATA;
    }
}

// An instruction has a step for each call of its function.
static void cast(const KernelFlow *flow, Map *by_access) {
    Casting casting = {
        .flow = flow, .search = {.flow = flow}, .roles = xalloc(flow->steps.count + 1)};
    VEC_EACH (step, &flow->steps)
        if (flow_is_access(step) && step->decoded->combine == COMBINE_CAS)
            casting.swapped |= flow_roots(flow, step);
    cast_volatiles(&casting);
    VEC_EACH (step, &flow->steps) {
        u8 role = casting.roles[flow_position(flow, step)];
        if (flow_is_load(step) && !step->decoded->semantics &&
            roots_may_meet(flow_roots(flow, step), casting.swapped) && only_seeds(&casting, step))
            role = ROLE_SEED;
        const u8 *earlier = map_get(by_access, (uintptr_t)step->instruction);
        if (role && (!earlier || role < *earlier))
            map_put(by_access, (uintptr_t)step->instruction, (void *)&numbers[role]);
    }
    free(casting.roles);
    map_free(&casting.polled);
    map_free(&casting.marked);
    map_free(&casting.data);
    use_search_free(&casting.search);
}

static u32 extern_array_at(const KernelFlow *flow, const FlowStep *access, ExternArrays *arrays) {
    u64 roots = flow_value(flow, access->address)->roots & flow->shared_roots;
    if (__builtin_popcountll(roots) != 1) return MOST_EXTERN_ARRAYS;
    const PtxVariable *variable = flow->root_variables[__builtin_ctzll(roots)];
    if (variable->linkage != PTX_EXTERN) return MOST_EXTERN_ARRAYS;
    u32 index = 0;
    while (index < arrays->count && arrays->variables[index] != variable) index++;
    if (index == arrays->count && index < MOST_EXTERN_ARRAYS)
        arrays->variables[arrays->count++] = variable;
    return index;
}

static void find_extern_arrays(const KernelFlow *flow, ExternArrays *arrays) {
    VEC_EACH (step, &flow->steps) {
        if (!flow_is_access(step)) continue;
        u32 index = extern_array_at(flow, step, arrays);
        const u8 *earlier = map_get(&arrays->by_access, (uintptr_t)step->instruction);
        if (step->decoded->effects & EFFECT_READS) arrays->read |= 1U << index;
        if (earlier && *earlier != index) index = MOST_EXTERN_ARRAYS;
        map_put(&arrays->by_access, (uintptr_t)step->instruction, (void *)&numbers[index]);
    }
    if (arrays->count == 1) arrays->count = 0;
}

// Most kernels have neither, and need no graph.
static bool has_volatile_or_swap(const Kernel *kernel) {
    for (u32 i = 0; i < kernel->reachable_count; i++) {
        Error unused;
        const PtxBody *body = ptx_body(kernel->reachable[i], &unused);
        for (u32 k = 0; k < body->instruction_count; k++) {
            const Decoded *decoded = decode(&body->instructions[k]);
            if (decoded->semantics == SEMANTICS_VOLATILE || decoded->combine == COMBINE_CAS)
                return true;
        }
    }
    return false;
}

static void release(void *kept) {
    Roles *roles = kept;
    map_free(&roles->by_access);
    map_free(&roles->arrays.by_access);
    free(roles);
}

static const Roles *roles_of(const Kernel *kernel) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    KernelStudy *study = &kernel->studies[STUDY_ROLES];
    pthread_mutex_lock(&lock);
    if (!study->result) {
        Roles *roles = xalloc(sizeof *roles);
        if (has_volatile_or_swap(kernel)) cast(flow_of(kernel), &roles->by_access);
        if (kernel->extern_shared_count > 1) find_extern_arrays(flow_of(kernel), &roles->arrays);
        *study = (KernelStudy){roles, release};
    }
    pthread_mutex_unlock(&lock);
    return study->result;
}

AccessRole role_of_access(const Kernel *kernel, const PtxInstruction *access) {
    const u8 *role = map_get(&roles_of(kernel)->by_access, (uintptr_t)access);
    if (role) return *role;
    return decode(access)->semantics == SEMANTICS_VOLATILE ? ROLE_FLAG : ROLE_ORDINARY;
}

const ExternArrays *extern_arrays_of(const Kernel *kernel) { return &roles_of(kernel)->arrays; }

u32 extern_array_of_access(const ExternArrays *arrays, const PtxInstruction *access) {
    const u8 *index = map_get(&arrays->by_access, (uintptr_t)access);
    return index ? *index : MOST_EXTERN_ARRAYS;
}
