#include "engine/gpu/batch/reach.h"

#include "memory/remote.h"

#include <string.h>

static bool has_all(u32 uses, u32 wanted) { return (uses & wanted) == wanted; }

// Any access to another is suspect, and so left to the CPU's rules.
static bool is_plain(const Allocation *allocation, int device) {
    return allocation && allocation->live && remote_owns(allocation) && allocation->size &&
           !allocation->pieces && (allocation->device == device || memory_host_visible(allocation));
}

static void add_uses(Reached *reached, const Root *root) {
    u32 uses = root->uses;
    if (reached->allocation->kind == MEMORY_CONSTANT) uses &= ~(u32)(USE_WRITES | USE_UPDATES);
    reached->uses |= uses;
    if (!reached->loaded_at) reached->loaded_at = root->loaded_at;
    if (!reached->stored_at) reached->stored_at = root->stored_at;
}

static Reached *enter(Reaches *reaches, Allocation *allocation) {
    for (u32 i = 0; i < reaches->count; i++)
        if (reaches->items[i].allocation == allocation) return &reaches->items[i];
    reaches->items[reaches->count] = (Reached){.allocation = allocation};
    return &reaches->items[reaches->count++];
}

static Allocation *allocation_of(const CompiledKernel *loaded, const Root *root, const Work *work) {
    u64 address = 0;
    if (root->variable)
        address = module_variable_address(loaded->kernel->module, root->variable);
    else if (root->uses || loaded->instrumented.anywhere.uses)
        memcpy(&address, (const u8 *)work->data + root->param_offset, sizeof address);
    return address ? memory_near(address) : NULL;
}

typedef struct Others {
    Reaches *reaches;
    int device;
} Others;

static void add_other(Allocation *allocation, void *context) {
    const Others *others = context;
    Reaches *reaches = others->reaches;
    u32 known = reaches->count;
    if (reaches->window_count == MOST_WINDOWS || !is_plain(allocation, others->device)) return;
    const Reached *reached = enter(reaches, allocation);
    if (reaches->count > known) reaches->windows[reaches->window_count++] = reached;
}

static bool gpu_can_check(const Reached *reached, const InstrumentedKernel *instrumented,
                          bool exact) {
    u32 uses = reached->uses, sizes = uses >> USE_SIZE_SHIFT;
    if (sizes && reached->allocation->base % (1U << highest_bit(sizes))) return false;
    if (uses & USE_SYSTEM && memory_host_visible(reached->allocation)) return false;
    if (uses & USE_READ_ONLY && uses_store(uses)) return false;
    // The maps do not tell atomic accesses from plain ones.
    return !exact ||
           !(has_all(uses, USE_WRITES | USE_UPDATES) || has_all(uses, USE_READS | USE_POLLS) ||
             (instrumented->fences && uses & (USE_UPDATES | USE_POLLS)));
}

bool reaches_find(Reaches *reaches, const CompiledKernel *loaded, const Work *work, bool exact) {
    const InstrumentedKernel *instrumented = &loaded->instrumented;
    reaches->count = 0;
    reaches->window_count = instrumented->root_count;
    for (u32 i = 0; i < instrumented->root_count; i++) {
        const Root *root = &instrumented->roots[i];
        Allocation *allocation = allocation_of(loaded, root, work);
        Reached *reached = is_plain(allocation, work->device) ? enter(reaches, allocation) : NULL;
        if (reached && allocation->kind == MEMORY_CONSTANT && uses_store(root->uses)) return false;
        if (reached) add_uses(reached, root);
        reaches->windows[i] = reached;
    }
    if (instrumented->anywhere.uses) remote_each(add_other, &(Others){reaches, work->device});
    for (Reached *reached = reaches->items; reached < reaches->items + reaches->count; reached++) {
        add_uses(reached, &instrumented->anywhere);
        if (!gpu_can_check(reached, instrumented, exact)) return false;
    }
    return true;
}
