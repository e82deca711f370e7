// Describes a launch, and all that it has from the device but its memory.
#include "device/saving/draft.h"

#include "base/limits.h"
#include "base/settings.h"
#include "base/text.h"
#include "check/words.h"
#include "code/decode/decode.h"
#include "code/module/binding.h"
#include "device/launch_check.h"
#include "device/texture.h"
#include "finding/stack.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_TEXTURES = 4096 };
_Static_assert((int)TEXTURE_MAX_LEVELS == (int)SAVED_TEXTURE_LEVELS, "the format has so many");

u64 draft_place(Draft *draft, Occasion occasion) {
    if (!occasion.call) return 0;
    Reproducer *saved = &draft->saved;
    u64 key = hash_occasion(hash_text(occasion.call), occasion);
    u64 number = (uintptr_t)map_get(&draft->places, key);
    if (number) return number;
    const char *call = arena_text(&saved->arena, occasion.call, strlen(occasion.call));
    number = VEC_PUSH(&saved->places, (SavedPlace){.call = call}) + 1;
    map_put(&draft->places, key, memory_pointer(number));
    for (const Place *at = occasion.place ?: stack_script(occasion.stack); at; at = at->caller)
        VEC_PUSH(&saved->frames, (SavedFrame){.place = number,
                                              .file = at->file,
                                              .line = at->line,
                                              .function = at->function});
    u32 count = 0;
    const HostFrame *frames = stack_frames(occasion.place ? 0 : occasion.stack, &count);
    for (u32 i = 0; i < count; i++)
        if (frames[i].module)
            VEC_PUSH(&saved->frames,
                     (SavedFrame){number, frames[i].address, .module = frames[i].module});
    return number;
}

u64 draft_place_of_read(Draft *draft, const Location *location) {
    u64 number = VEC_PUSH(&draft->saved.places, (SavedPlace){0}) + 1;
    VEC_EACH (frame, &location->frames)
        if (!frame->module || *frame->module)
            VEC_PUSH(&draft->saved.frames,
                     (SavedFrame){number, frame->address, frame->line, frame->module, frame->file,
                                  frame->function});
    return number;
}

static u64 float_bits(float value) {
    u32 bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static SavedTexture describe_texture(Draft *draft, u64 handle, const Texture *texture) {
    SavedTexture saved = {.handle = handle,
                          .surface = texture->surface,
                          .linear_memory = texture->linear_memory,
                          .layered = texture->layered,
                          .cubemap = texture->cubemap,
                          .dimensions = texture->dimensions,
                          .kind = texture->kind,
                          .channels = texture->channels,
                          .channel_bytes = texture->channel_bytes,
                          .edges = {texture->edges[0], texture->edges[1], texture->edges[2]},
                          .filter = texture->filter,
                          .level_filter = texture->level_filter,
                          .normalized = texture->normalized_coordinates,
                          .read_as_float = texture->read_as_float,
                          .srgb = texture->srgb,
                          .seamless = texture->seamless,
                          .level_bias = float_bits(texture->level_bias),
                          .min_level = float_bits(texture->min_level),
                          .max_level = float_bits(texture->max_level),
                          .level_count = texture->level_count,
                          .created_place = draft_place(draft, texture->created),
                          .destroyed_place = draft_place(draft, texture->destroyed)};
    for (size_t i = 0; i < COUNT_OF(saved.border); i++)
        saved.border[i] = float_bits(texture->border[i]);
    for (size_t i = 0; i < texture->level_count; i++) {
        const TextureLevel *level = &texture->levels[i];
        saved.addresses[i] = level->address;
        saved.sizes[3 * i] = level->width;
        saved.sizes[3 * i + 1] = level->height;
        saved.sizes[3 * i + 2] = level->depth;
        saved.pitches[2 * i] = level->row_pitch;
        saved.pitches[2 * i + 1] = level->slice_pitch;
    }
    return saved;
}

// Nothing says which of them the kernel uses, so it gets the newest.
static void describe_textures(Draft *draft) {
    u64 end = 1;
    while (texture_find(end)) end++;
    for (u64 handle = end - MIN(end - 1, MOST_TEXTURES); handle < end; handle++) {
        SavedTexture texture = describe_texture(draft, handle, texture_find(handle));
        VEC_PUSH(&draft->saved.textures, texture);
    }
}

static void describe_functions(Draft *draft, const Kernel *kernel) {
    for (u32 i = 1; i < kernel->reachable_count; i++) {
        const PtxFunction *function = kernel->reachable[i];
        VEC_PUSH(&draft->saved.functions,
                 (SavedFunction){module_function_address(kernel->module, function),
                                 module_unit_of_function(kernel->module, function),
                                 function->name});
    }
}

static SavedLaunch describe_launch(Draft *draft, const Work *work, const Kernel *kernel) {
    const Function *function = work->launch.function;
    const LaunchShape *shape = &work->launch.shape;
    const Device *device = device_at(work->device);
    KernelLimits limits = launch_limits_on(function, kernel, work->device);
    SavedLaunch launch = {.kernel = function->name,
                          .dynamic_shared = shape->dynamic_shared,
                          .cooperative = shape->cooperative,
                          .device = (u64)work->device,
                          .registers = image_registers(&function->library->image, function->name),
                          .registers_arch = function->library->image.cubin.arch,
                          .max_dynamic_shared = limits.max_dynamic_shared,
                          .large_clusters = function->settings[work->device].large_clusters,
                          .heap_limit = device->limits[DEVICE_LIMIT_HEAP],
                          .stack_limit = device->limits[DEVICE_LIMIT_STACK],
                          .place = draft_place(draft, work->occasion),
                          .polls = (kernel->effects & EFFECT_POLLS) != 0};
    for (int axis = 0; axis < 3; axis++) {
        launch.grid[axis] = shape->grid[axis];
        launch.block[axis] = shape->block[axis];
        launch.cluster[axis] = shape->cluster[axis];
    }
    return launch;
}

void draft_begin(Draft *draft, const Work *work, const Kernel *kernel) {
    const Profile *card = profile_current();
    *draft = (Draft){.library = work->launch.function->library,
                     .module = kernel->module,
                     .unloads = module_unloads()};
    Reproducer *saved = &draft->saved;
    saved->run =
        (SavedRun){settings()->checks & ~CHECK_LEAK, settings()->seeded, .seed = settings()->seed};
    saved->card =
        (SavedCard){card->arch,         card->multiprocessors, card->threads,    card->blocks,
                    card->shared_bytes, card->reserved_shared, card->max_cluster};
    saved->launch = describe_launch(draft, work, kernel);
    saved->arguments = (SavedSpan){0, kernel->param_bytes,
                                   arena_copy(&saved->arena, work->data, kernel->param_bytes)};
    if (kernel->effects & EFFECT_TEXTURES) describe_textures(draft);
    if (kernel->effects & EFFECT_CALLS_POINTER) describe_functions(draft, kernel);
}

// Spans and buffers both begin with their address.
#define SORT_BY_ADDRESS(list)                                                                      \
    ((list)->count ? qsort((list)->items, (list)->count, sizeof *(list)->items, compare_u64)       \
                   : (void)0)

static void put_in_order(Reproducer *saved) {
    SavedSpans *lists[] = {&saved->bytes,  &saved->unwritten,    &saved->pools,
                           &saved->pieces, &saved->freed_pieces, &saved->host};
    for (size_t i = 0; i < COUNT_OF(lists); i++) SORT_BY_ADDRESS(lists[i]);
    SORT_BY_ADDRESS(&saved->buffers);
    SORT_BY_ADDRESS(&saved->downloads);
}

// To write past ulimit -f would end the program.
static bool is_within_limit(const Draft *draft) {
    enum { BYTES_PER_LINE = 64, OTHER_BYTES = 1 << 20 };
    const Reproducer *saved = &draft->saved;
    u64 size =
        OTHER_BYTES + draft->bytes + (saved->bytes.count + saved->unwritten.count) * BYTES_PER_LINE;
    VEC_EACH (unit, &saved->units) size += unit->text.size;
    return size <= resource_limit(RLIMIT_FSIZE);
}

void draft_note_missing(void) {
    char *path = xformat("%s/" DRAFT_MISSING, settings()->draft_folder);
    mknod(path, S_IFREG | 0666, 0);
    free(path);
}

// It gets its name only when it is whole.
bool draft_write(Draft *draft) {
    Reproducer *saved = &draft->saved;
    if (draft->unloads != module_unloads()) return false;
    put_in_order(saved);
    saved->units.count = 0;
    VEC_EACH (unit, &draft->library->image.ptx)
        VEC_PUSH(&saved->units,
                 (SavedUnit){{0, unit->size, (const u8 *)unit->text}, unit->unfused});
    const char *folder = settings()->draft_folder;
    char *partial = xformat("%s/partial-%d", folder, getpid());
    char *path = xformat("%s/" DRAFT_PREFIX "%020.0f-%d", folder, seconds_now() * 1e9, getpid());
    bool written =
        is_within_limit(draft) && reproducer_write_draft(saved, partial) && !rename(partial, path);
    if (!written) unlink(partial);
    free(partial), free(path);
    return written;
}

void draft_free(Draft *draft) {
    VEC_EACH (span, &draft->saved.bytes) free((void *)span->bytes);
    reproducer_free(&draft->saved);
    map_free(&draft->places);
    map_free(&draft->buffers);
    map_free(&draft->looked_at);
}
