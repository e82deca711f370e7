#include "engine/replay/publish.h"

#include "base/text.h"
#include "code/excerpt/excerpt.h"

static const char *kept_text(Reproducer *saved, const char *text) {
    return arena_text(&saved->arena, text, strlen(text));
}

static void rename_symbol(Reproducer *saved, Aliases *aliases, const char **name,
                          const char *noun) {
    if (*name) *name = kept_text(saved, alias_of_symbol(aliases, text_of(*name), noun));
}

static void rename_all(Reproducer *saved, Aliases *aliases) {
    rename_symbol(saved, aliases, &saved->launch.kernel, "kernel");
    VEC_EACH (buffer, &saved->buffers) rename_symbol(saved, aliases, &buffer->name, "variable");
    VEC_EACH (function, &saved->functions)
        rename_symbol(saved, aliases, &function->name, "function");
    VEC_EACH (place, &saved->places) {
        // A library's or a pool's name may be the user's own.
        if (aliases->hides_names && place->call && !starts_with(place->call, "cu"))
            place->call = NULL;
        if (place->file) place->file = kept_text(saved, alias_of_file(aliases, place->file));
        if (!same_text(place->function, "main") && !same_text(place->function, "<module>"))
            rename_symbol(saved, aliases, &place->function, "function");
    }
}

// Units of which nothing is left are dropped, and the others move up.
static void take_excerpts(Reproducer *saved, const ExcerptUnit *units) {
    size_t count = saved->units.count;
    u64 *numbers = xalloc((count + 1) * sizeof *numbers);
    saved->units.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!units[i].excerpt) continue;
        SavedUnit unit = {
            {0, strlen(units[i].excerpt), (const u8 *)kept_text(saved, units[i].excerpt)},
            saved->units.items[i].unfused};
        numbers[i + 1] = VEC_PUSH(&saved->units, unit) + 1;
        free(units[i].excerpt);
    }
    VEC_EACH (buffer, &saved->buffers) buffer->unit = numbers[buffer->unit];
    VEC_EACH (function, &saved->functions) function->unit = numbers[function->unit];
    free(numbers);
}

bool publish_code(Reproducer *saved, bool hides_names, Error *error) {
    Aliases aliases = {.hides_names = hides_names};
    VEC(ExcerptUnit) units = {0};
    VEC(const char *) roots = {0};
    VEC_EACH (unit, &saved->units)
        VEC_PUSH(&units,
                 (ExcerptUnit){.text = arena_text(&aliases.arena, (const char *)unit->text.bytes,
                                                  unit->text.size)});
    VEC_PUSH(&roots, saved->launch.kernel);
    VEC_EACH (function, &saved->functions) VEC_PUSH(&roots, function->name);
    bool good = excerpt_make(units.items, units.count, roots.items, roots.count, &aliases, error);
    if (good) take_excerpts(saved, units.items), rename_all(saved, &aliases);
    VEC_FREE(&units);
    VEC_FREE(&roots);
    aliases_free(&aliases);
    return good;
}

static bool has_unwritten_bytes(const Reproducer *saved, const SavedBuffer *buffer) {
    VEC_EACH (span, &saved->unwritten)
        if (span->start - buffer->start < buffer->size) return true;
    return false;
}

// Returns its number. Calls with different stacks may have come to one line.
static u64 enter_place(SavedPlaces *places, SavedPlace place) {
    VEC_EACH (known, places)
        if (known->line == place.line && same_text(known->file, place.file) &&
            same_text(known->call, place.call) && same_text(known->function, place.function))
            return (u64)(known - places->items) + 1;
    return VEC_PUSH(places, place) + 1;
}

void publish_drop_unused(Reproducer *saved) {
    VEC(u64 *) uses = {0};
    VEC_PUSH(&uses, &saved->launch.place);
    VEC_EACH (buffer, &saved->buffers) {
        // How it was filled only explains why some of it was not.
        if (buffer->fills && !has_unwritten_bytes(saved, buffer))
            buffer->fills = buffer->filled[0] = buffer->filled[1] = buffer->filled_place = 0;
        VEC_PUSH(&uses, &buffer->allocated_place);
        VEC_PUSH(&uses, &buffer->freed_place);
        VEC_PUSH(&uses, &buffer->filled_place);
    }
    VEC_EACH (texture, &saved->textures) {
        VEC_PUSH(&uses, &texture->created_place);
        VEC_PUSH(&uses, &texture->destroyed_place);
    }
    VEC_EACH (copy, &saved->downloads) VEC_PUSH(&uses, &copy->place);
    u64 *numbers = xalloc((saved->places.count + 1) * sizeof *numbers);
    SavedPlaces used = {0};
    VEC_EACH (use, &uses) {
        if (**use && !numbers[**use])
            numbers[**use] = enter_place(&used, saved->places.items[**use - 1]);
        **use = numbers[**use];
    }
    VEC_FREE(&saved->places);
    saved->places = used;
    saved->frames.count = 0;
    saved->findings.count = 1;
    free(numbers);
    VEC_FREE(&uses);
}
