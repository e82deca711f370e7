#include "engine/gpu/batch/reach.h"

#include "base/settings.h"
#include "check/streams/extents.h"
#include "code/module/arguments.h"
#include "device/texture.h"
#include "memory/defined.h"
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

static bool is_grid_barrier(const Root *root) {
    return !root->variable && root->param_offset == ROOT_GRID_BARRIER;
}

static u64 argument_of(const Root *root, const void *params) {
    u64 value;
    return *(u64 *)memcpy(&value, (const u8 *)params + root->param_offset, sizeof value);
}

static Allocation *allocation_of(const CompiledKernel *loaded, const Root *root, const Work *work) {
    u64 address = 0;
    if (root->variable == &condition_table)
        address = work->launch.conditions;
    else if (root->variable)
        address = module_variable_address(loaded->kernel->module, root->variable);
    else if (root_is_argument(root) && (root->uses || loaded->instrumented.anywhere.uses))
        address = argument_of(root, work->data);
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

static const char *obstacle_in(const Reached *reached, const InstrumentedKernel *instrumented,
                               bool exact) {
    const Allocation *allocation = reached->allocation;
    u32 uses = reached->uses, sizes = uses >> USE_SIZE_SHIFT;
    if (sizes && allocation->base % (1U << highest_bit(sizes)))
        return "is given memory that is not aligned";
    if ((uses & USE_SYSTEM || instrumented->fences_system) && memory_host_visible(allocation))
        return "may exchange data with the host while it runs";
    if (uses_store(uses) && memory_is_read_only(allocation)) return "may write read-only memory";
    if (uses & USE_READ_ONLY && uses_store(uses) && !(settings()->checks & CHECK_RACE))
        return "may write what it reads by the read-only path";
    // The maps do not tell atomic accesses from plain ones.
    if (exact && (has_all(uses, USE_WRITES | USE_UPDATES) || has_all(uses, USE_READS | USE_POLLS) ||
                  (instrumented->fences && uses & (USE_UPDATES | USE_POLLS))))
        return "mixes atomic and plain accesses beside another stream";
    return NULL;
}

static bool is_stored_to(const Reaches *reaches, const Allocation *allocation) {
    for (u32 i = 0; i < reaches->count; i++)
        if (reaches->items[i].allocation == allocation) return uses_store(reaches->items[i].uses);
    return false;
}

// The GPU does not say which texels it reads, so it must not matter.
static const char *obstacle_of_texture(const Reaches *reaches, u64 handle, bool exact) {
    const Texture *texture = texture_find(handle);
    if (!texture || texture->destroyed.call || texture->surface)
        return "is given a texture that is not valid";
    if (exact) return "samples a texture beside another stream";
    for (const TextureLevel *level = texture->levels;
         level < texture->levels + texture->level_count; level++) {
        Allocation *allocation = memory_near(level->address);
        u64 texel = (u64)texture->channels * texture->channel_bytes;
        u64 bytes = (level->depth - 1) * level->slice_pitch +
                    (level->height - 1) * level->row_pitch + level->width * texel;
        if (!allocation || !memory_holds(allocation, level->address, bytes) ||
            is_stored_to(reaches, allocation))
            return "samples a texture whose memory is gone, too small or changing";
        defined_refresh(allocation);
        u64 start = level->address - allocation->base;
        // Only a pitched texture has gaps between its rows, and it has one slice.
        bool is_pitched = level->row_pitch > level->width * texel;
        for (u32 row = 0; !allocation->all_defined && row < (is_pitched ? level->height : 1);
             row++) {
            u64 begin = start + row * level->row_pitch;
            if (!range_is_empty(defined_next_gap(
                    allocation, begin, begin + (is_pitched ? level->width * texel : bytes))))
                return "samples a texture that is not wholly written";
        }
    }
    return NULL;
}

// Two roots in one allocation may meet where the kernel was compiled to look for neither.
static bool needs_aliased_variant(const Reaches *reaches, const InstrumentedKernel *instrumented) {
    for (u32 i = 0; i < instrumented->root_count && settings()->checks & CHECK_RACE; i++) {
        const Reached *reached = reaches->windows[i];
        if (!reached || !instrumented->roots[i].uses || !uses_may_race(reached->uses)) continue;
        for (u32 j = 0; j < i; j++)
            if (reaches->windows[j] == reached && instrumented->roots[j].uses) return true;
    }
    return false;
}

const char *reaches_find(Reaches *reaches, const CompiledKernel *loaded, const Work *work,
                         bool exact) {
    const InstrumentedKernel *instrumented = &loaded->instrumented;
    const LaunchShape *shape = &work->launch.shape;
    const char *obstacle = NULL;
    reaches->count = 0;
    reaches->window_count = instrumented->root_count;
    reaches->grid_barrier = MOST_WINDOWS;
    reaches->meets_host = false;
    for (u32 i = 0; i < instrumented->root_count; i++) {
        const Root *root = &instrumented->roots[i];
        Allocation *allocation = allocation_of(loaded, root, work);
        Reached *reached = is_plain(allocation, work->device) ? enter(reaches, allocation) : NULL;
        if (reached && allocation->kind == MEMORY_CONSTANT && uses_store(root->uses))
            return "may write constant memory";
        if (reached) add_uses(reached, root);
        if (is_grid_barrier(root) && shape->cooperative) reaches->grid_barrier = i;
        reaches->windows[i] = reached;
    }
    if (instrumented->anywhere.uses) remote_each(add_other, &(Others){reaches, work->device});
    reaches->is_alone = volume(shape->grid) * volume(shape->block) == 1;
    for (Reached *reached = reaches->items; reached < reaches->items + reaches->count; reached++) {
        add_uses(reached, &instrumented->anywhere);
        reaches->meets_host |= memory_host_visible(reached->allocation);
        if (reached->uses & USE_READ_ONLY && uses_store(reached->uses)) reaches->is_alone = false;
        obstacle = obstacle ?: obstacle_in(reached, instrumented, exact);
    }
    for (const Root *root = instrumented->roots;
         root < instrumented->roots + instrumented->root_count; root++)
        if (root->sampled_at)
            obstacle =
                obstacle ?: obstacle_of_texture(reaches, argument_of(root, work->data), exact);
    reaches->is_aliased = !instrumented->is_aliased && needs_aliased_variant(reaches, instrumented);
    return obstacle;
}

u64 racing_units(const Reaches *reaches, const Reached *reached) {
    if (!uses_may_race(reached->uses) || reaches->is_alone || !(settings()->checks & CHECK_RACE))
        return 0;
    return divide_up(reached->allocation->size, 1U << uses_unit_shift(reached->uses));
}

bool arguments_overlap(const Work *work) {
    enum { MOST_COMPARED = 64 };
    const Allocation *seen[MOST_COMPARED];
    for (u64 i = 0; i < MIN(argument_word_count(work->data_size), MOST_COMPARED); i++) {
        seen[i] = remote_holding(((const u64 *)work->data)[i]);
        for (u64 j = 0; seen[i] && j < i; j++)
            if (seen[j] == seen[i]) return true;
    }
    return false;
}

void reaches_note_textures(const InstrumentedKernel *instrumented, const Launch *launch) {
    for (const Root *root = instrumented->roots;
         root < instrumented->roots + instrumented->root_count; root++)
        if (root->sampled_at && launch->footprint)
            texture_note_use(argument_of(root, launch->params), launch->footprint, &launch->info,
                             root->sampled_at);
}
