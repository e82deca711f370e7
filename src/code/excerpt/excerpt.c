// Finds the items that the kernel needs, by following the names that each mentions.
#include "code/excerpt/excerpt.h"

#include "base/source_file.h"
#include "base/text.h"
#include "code/excerpt/outline.h"

typedef struct PendingItem {
    Outline *outline;
    TopItem *item;
} PendingItem;

typedef struct Gathering {
    Outline *outlines;
    size_t count;
    VEC(PendingItem) pending;
    Substring kernel;
} Gathering;

static bool defines(const TopItem *item) {
    return item->kind == TOP_ALIAS ||
           (item->kind == TOP_FUNCTION ? !!item->body : !item->is_external);
}

// Returns whether the unit defines it.
static bool keep_in_unit(Gathering *gathering, Outline *outline, Substring name) {
    bool is_defined = false;
    for (const TopDeclaration *one = names_get(&outline->declarations, name); one;
         one = one->next) {
        TopItem *item = &outline->items.items[one->item];
        is_defined |= defines(item);
        if (item->is_kept) continue;
        item->is_kept = true;
        item->is_emptied = item->is_kernel && item->body && !text_is(name, gathering->kernel.start);
        VEC_PUSH(&gathering->pending, (PendingItem){outline, item});
    }
    return is_defined;
}

static bool unit_defines(const Outline *outline, Substring name, bool for_others) {
    bool is_defined = false, is_linked = false;
    for (const TopDeclaration *one = names_get(&outline->declarations, name); one;
         one = one->next) {
        is_defined |= defines(&outline->items.items[one->item]);
        is_linked |= outline->items.items[one->item].is_linked;
    }
    return is_defined && (is_linked || !for_others);
}

// Of several weak definitions the linker takes one, so all of them stay.
static bool keep_everywhere(Gathering *gathering, Substring name, bool only_linked) {
    bool any = false;
    for (Outline *outline = gathering->outlines; outline < gathering->outlines + gathering->count;
         outline++)
        if (unit_defines(outline, name, only_linked)) any |= keep_in_unit(gathering, outline, name);
    return any;
}

static void mention(Gathering *gathering, Outline *outline, Substring name) {
    void **slot = names_slot(&outline->mentioned, name);
    if (*slot) return;
    *slot = outline;
    if (!names_get(&outline->declarations, name)) return;
    if (!keep_in_unit(gathering, outline, name) || unit_defines(outline, name, true))
        keep_everywhere(gathering, name, true);
}

// A variable loses its initial value, and with that the names in it.
static void follow(Gathering *gathering, PendingItem pending) {
    TokenWalk walk;
    for (walk_begin(&walk, pending.item); walk_next(&walk);) {
        if (pending.item->kind == TOP_VARIABLE && text_is(walk.token.text, "=")) break;
        if (walk.is_symbol) mention(gathering, pending.outline, walk.token.text);
        if (walk.is_file) map_put(&pending.outline->used_files, walk.token.value, gathering);
    }
}

// The engine knows some of the toolkit's functions by name. They have no C++ linkage, and with -G
// their lines are a library's, or they have none.
static bool is_toolkits(const Gathering *gathering, const Outline *outline, const TopItem *item,
                        bool has_lines) {
    static const char *const prefixes[] = {"__internal_", "__nv_", "__cuda", "__assert"};
    const char *name = item->name.start;
    if (item->is_kernel || starts_with(name, "_Z") || starts_with(name, "__nv_static_"))
        return false;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i])) return true;
    if (!item->body) {
        for (size_t i = 0; i < gathering->count; i++)
            if (unit_defines(&gathering->outlines[i], item->name, false)) return false;
        return true;
    }
    TokenWalk walk;
    for (walk_begin(&walk, item); walk_next(&walk);)
        if (walk.is_file)
            return source_file_is_library(map_get(&outline->paths, walk.token.value) ?: "");
    return has_lines;
}

static void name_items(const Gathering *gathering, Aliases *aliases) {
    const Outline *end = gathering->outlines + gathering->count;
    for (const Outline *outline = gathering->outlines; outline < end; outline++)
        VEC_EACH (item, &outline->items)
            if (item->is_kept && item->kind == TOP_FUNCTION &&
                is_toolkits(gathering, outline, item, outline->used_files.count))
                aliases_keep(aliases, item->name);
    alias_of_symbol(aliases, gathering->kernel, "kernel");
    for (const Outline *outline = gathering->outlines; outline < end; outline++)
        VEC_EACH (item, &outline->items)
            if (item->is_kept)
                alias_of_symbol(aliases, item->name,
                                item->is_kernel              ? "kernel"
                                : item->kind == TOP_VARIABLE ? "variable"
                                                             : "function");
}

static char *print_unit(Outline *outline, Aliases *aliases) {
    if (!outline->mentioned.map.count) return NULL;
    char *text = NULL, *dwarf = outline_dwarf(outline, aliases);
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) out_of_memory();
    outline_print(out, outline, aliases, dwarf);
    fclose(out);
    free(dwarf);
    return text;
}

bool excerpt_make(ExcerptUnit *units, size_t unit_count, const char *const *roots,
                  size_t root_count, Aliases *aliases, Error *error) {
    Gathering gathering = {xalloc(unit_count * sizeof(Outline)), unit_count,
                           .kernel = text_of(*roots)};
    bool good = true;
    for (size_t i = 0; good && i < unit_count; i++)
        good = outline_read(&gathering.outlines[i], units[i].text, error);
    for (size_t i = 0; good && i < root_count; i++)
        good = keep_everywhere(&gathering, text_of(roots[i]), false) ||
               error_set(error, "the PTX does not define %s", roots[i]);
    while (good && gathering.pending.count)
        follow(&gathering, gathering.pending.items[--gathering.pending.count]);
    if (good && aliases->hides_names) name_items(&gathering, aliases);
    for (size_t i = 0; i < unit_count; i++) {
        units[i].excerpt = good ? print_unit(&gathering.outlines[i], aliases) : NULL;
        outline_free(&gathering.outlines[i]);
    }
    VEC_FREE(&gathering.pending);
    free(gathering.outlines);
    return good;
}
