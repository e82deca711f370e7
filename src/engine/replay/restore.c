#include "engine/replay/restore.h"

#include "base/map.h"
#include "check/access/pieces.h"
#include "check/init/history.h"
#include "code/module/binding.h"
#include "code/ptx/lasting.h"
#include "device/device.h"
#include "device/launch_options.h"
#include "device/texture.h"
#include "finding/stack.h"
#include "memory/saved.h"
#include "memory/storage.h"

enum { REGISTERED_READ_ONLY = 8 };
_Static_assert(MEMORY_DEVICE == 0 && MEMORY_HEAP == 6, "the stored format has these numbers");

// Findings and histories keep their texts for ever.
static const char *lasting(const char *text) { return text ? lasting_text(text_of(text)) : NULL; }

Occasion restore_occasion(const Reproducer *saved, u64 place, const char *call) {
    SavedPlace line =
        place - 1 < saved->places.count ? saved->places.items[place - 1] : (SavedPlace){0};
    Place own = {lasting(line.file), lasting(line.function), .line = (u32)line.line};
    return (Occasion){lasting(line.call ?: call), .stack = stack_of_script(lasting_place(own))};
}

static Allocation *restore_buffer(const Reproducer *saved, const SavedBuffer *buffer) {
    Allocation wanted = {
        .base = buffer->start,
        .size = buffer->size,
        .kind = (MemoryKind)buffer->kind,
        .device = (int)(buffer->foreign_device ? buffer->foreign_device - 1 : saved->launch.device),
        .name = lasting(buffer->name),
        .excused = buffer->is_excused,
        .reserved = buffer->is_reserved,
        .pitch = {buffer->pitch[0], buffer->pitch[1]},
        .api_flags = buffer->is_read_only ? REGISTERED_READ_ONLY : 0};
    if (buffer->allocated_place)
        wanted.allocated = restore_occasion(saved, buffer->allocated_place, "an allocation");
    Allocation *allocation = saved_memory_add(wanted, buffer->reach);
    if (buffer->is_read_only) launch_watch_read_only();
    if (buffer->is_excused) history_excuse(allocation);
    for (u64 i = 0; i < buffer->fills; i++)
        history_fill(allocation, restore_occasion(saved, buffer->filled_place, "a copy"),
                     (Range){buffer->filled[0], buffer->filled[1]});
    if (buffer->is_freed)
        memory_free(allocation, restore_occasion(saved, buffer->freed_place, "a free"));
    return allocation;
}

static Range offsets_of(const Allocation *allocation, const SavedSpan *span) {
    return (Range){span->start - allocation->base, saved_span_end(*span) - allocation->base};
}

static void restore_pieces(const Reproducer *saved) {
    VEC_EACH (pool, &saved->pools)
        pieces_add_pool(memory_near(pool->start), offsets_of(memory_near(pool->start), pool));
    const SavedSpans *lists[] = {&saved->freed_pieces, &saved->pieces};
    for (size_t is_live = 0; is_live < COUNT_OF(lists); is_live++) {
        VEC_EACH (piece, lists[is_live]) {
            Allocation *allocation = memory_near(piece->start);
            pieces_add(allocation, offsets_of(allocation, piece), (Occasion){0});
            if (!is_live) pieces_free(allocation, piece->start - allocation->base, (Occasion){0});
        }
    }
}

// `moved` has the new address of each function by its old one. `address` is that of the bytes.
static void move_functions(const Map *moved, u8 *bytes, u64 address, u64 size) {
    for (u64 at = -address % sizeof(u64), word; moved->count && at + sizeof word <= size;
         at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        u64 anew = (uintptr_t)map_get(moved, word);
        if (anew) memcpy(bytes + at, &anew, sizeof anew);
    }
}

static void restore_contents(const Reproducer *saved, const Map *moved) {
    VEC_EACH (span, &saved->bytes) {
        Allocation *allocation = memory_near(span->start);
        memcpy(allocation->data + span->start - allocation->base, span->bytes, span->size);
    }
    // A span may leave out zeros at either end of a pointer.
    u64 done = 0;
    VEC_EACH (span, &saved->bytes) {
        Allocation *allocation = memory_near(span->start);
        u64 begin = MAX(MAX(span->start - span->start % sizeof(u64), allocation->base), done);
        done =
            MIN(align_up(saved_span_end(*span), sizeof(u64)), allocation->base + allocation->size);
        move_functions(moved, allocation->data + begin - allocation->base, begin, done - begin);
    }
}

static void restore_definedness(const Reproducer *saved) {
    const SavedSpan *gap = saved->unwritten.items;
    size_t gaps_left = saved->unwritten.count;
    VEC_EACH (buffer, &saved->buffers) {
        Allocation *allocation = memory_near(buffer->start);
        u64 at = 0;
        if (buffer->is_freed || !buffer->size) continue;
        for (; gaps_left && gap->start < buffer->start + buffer->size; gap++, gaps_left--) {
            Range bytes = offsets_of(allocation, gap);
            defined_set(allocation, at, bytes.begin - at);
            storage_fill_as_unwritten(allocation, bytes);
            at = bytes.end;
        }
        defined_set(allocation, at, buffer->size - at);
        defined_refresh(allocation);
    }
}

static float float_from_bits(u64 bits) {
    float value = 0;
    memcpy(&value, &(u32){(u32)bits}, sizeof value);
    return value;
}

static void restore_texture(const Reproducer *saved, const SavedTexture *from) {
    Texture texture = {.surface = from->surface,
                       .linear_memory = from->linear_memory,
                       .layered = from->layered,
                       .cubemap = from->cubemap,
                       .dimensions = (u32)from->dimensions,
                       .kind = (TexelKind)from->kind,
                       .channels = (u32)from->channels,
                       .channel_bytes = (u32)from->channel_bytes,
                       .level_count = (u32)from->level_count,
                       .filter = (TextureFilter)from->filter,
                       .level_filter = (TextureFilter)from->level_filter,
                       .normalized_coordinates = from->normalized,
                       .read_as_float = from->read_as_float,
                       .srgb = from->srgb,
                       .seamless = from->seamless,
                       .level_bias = float_from_bits(from->level_bias),
                       .min_level = float_from_bits(from->min_level),
                       .max_level = float_from_bits(from->max_level),
                       .created = restore_occasion(saved, from->created_place, "its creation")};
    if (from->destroyed_place)
        texture.destroyed = restore_occasion(saved, from->destroyed_place, "its destruction");
    for (size_t i = 0; i < COUNT_OF(texture.edges); i++)
        texture.edges[i] = (TextureEdge)from->edges[i];
    for (size_t i = 0; i < COUNT_OF(texture.border); i++)
        texture.border[i] = float_from_bits(from->border[i]);
    for (size_t i = 0; i < texture.level_count; i++)
        texture.levels[i] = (TextureLevel){from->addresses[i],          (u32)from->sizes[3 * i],
                                           (u32)from->sizes[3 * i + 1], (u32)from->sizes[3 * i + 2],
                                           from->pitches[2 * i],        from->pitches[2 * i + 1]};
    texture_restore(from->handle, &texture);
}

void restore_memory(const Reproducer *saved, Module *module, u8 *arguments) {
    Map moved = {0};
    module_move_functions(module);
    VEC_EACH (function, &saved->functions) {
        u64 address = module_take_address(module, function->unit, function->name);
        if (address) map_put(&moved, function->address, memory_pointer(address));
    }
    VEC_EACH (buffer, &saved->buffers) {
        Allocation *allocation = restore_buffer(saved, buffer);
        if (buffer->name) module_bind_variable(module, buffer->unit, buffer->name, allocation);
    }
    VEC_EACH (span, &saved->host)
        saved_memory_add_host((Range){span->start, saved_span_end(*span)});
    restore_contents(saved, &moved);
    restore_definedness(saved);
    restore_pieces(saved);
    VEC_EACH (texture, &saved->textures) restore_texture(saved, texture);
    move_functions(&moved, arguments, 0, saved->arguments.size);
    map_free(&moved);
}
