// Rewrites the DWARF of a unit with only the entries that describe the kept code, and the types
// that those refer to. The table of abbreviations holds no names, and stays as it is.
#include "code/excerpt/outline.h"
#include "code/ptx/sections.h"

#include "base/text.h"
#include "code/ptx/debug.h"
#include "code/ptx/dwarf_numbers.h"

enum { UNIT_HEADER_BYTES = 11 };

typedef struct DwarfAttribute {
    u64 name, form;
    u64 begin, end; // of its value in the section
} DwarfAttribute;

typedef enum DwarfFate {
    FATE_DROPPED,
    FATE_SHELL, // it stays only because something inside it does
    FATE_KEPT,
} DwarfFate;

// Entries lie in a vector in the order of the section, so that those inside one follow it.
typedef struct DwarfEntry {
    u64 position, new_position, new_end;
    u64 tag;
    bool has_children;
    size_t parent, end; // positions in the vector; `end` is past all that is inside it
    size_t first_attribute, attribute_count;
    u64 code_end; // where its first value begins
    DwarfFate fate;
} DwarfEntry;

typedef struct DwarfFixup {
    u64 at;
    const DwarfEntry *target;
    bool to_end;
} DwarfFixup;

typedef struct DwarfCopy {
    Outline *outline;
    Aliases *aliases;
    DebugSection abbreviations, info, homes, ranges;
    DebugSection new_info, new_homes, new_ranges; // their symbols are whole expressions
    Map layouts, by_position;
    VEC(DwarfEntry) entries;
    VEC(DwarfAttribute) attributes;
    VEC(size_t) pending;
    VEC(DwarfFixup) fixups;
} DwarfCopy;

#define ATTRIBUTES_OF(attribute, copy, entry)                                                      \
    for (const DwarfAttribute *attribute = (copy)->attributes.items + (entry)->first_attribute,    \
                              *last = (attribute) + (entry)->attribute_count;                      \
         (attribute) < last; (attribute)++)

// False for a form that is not known, or that refers to something which is not rewritten.
static bool skip_value(DebugCursor *cursor, u64 form) {
    static const u8 sizes[] = {[DWARF_FORM_ADDRESS] = 8,       [DWARF_FORM_DATA_2] = 2,
                               [DWARF_FORM_DATA_4] = 4,        [DWARF_FORM_DATA_8] = 8,
                               [DWARF_FORM_DATA_1] = 1,        [DWARF_FORM_FLAG] = 1,
                               [DWARF_FORM_FAR_REFERENCE] = 4, [DWARF_FORM_REFERENCE] = 4,
                               [DWARF_FORM_SECTION_OFFSET] = 4};
    u64 size = form < COUNT_OF(sizes) ? sizes[form] : 0, left = 0;
    switch (form) {
    case DWARF_FORM_BLOCK_2: size = debug_take(cursor, 2); break;
    case DWARF_FORM_BLOCK_4: size = debug_take(cursor, 4); break;
    case DWARF_FORM_BLOCK_1: size = debug_take(cursor, 1); break;
    case DWARF_FORM_BLOCK:
    case DWARF_FORM_EXPRESSION: size = debug_take_leb128(cursor); break;
    case DWARF_FORM_SIGNED:
    case DWARF_FORM_UNSIGNED: debug_take_leb128(cursor); break;
    case DWARF_FORM_FLAG_PRESENT: break;
    case DWARF_FORM_STRING:
        size = strnlen((const char *)cursor->at, (size_t)(cursor->end - cursor->at)) + 1;
        break;
    default:
        if (!size) return false;
    }
    left = (u64)(cursor->end - cursor->at);
    cursor->at += MIN(size, left);
    return size <= left;
}

// Up to the end of a list.
static bool read_entries(DwarfCopy *copy, DebugCursor *cursor, size_t parent, u32 depth) {
    const u8 *first = copy->info.bytes.items;
    do {
        DwarfEntry entry = {.position = (u64)(cursor->at - first), .parent = parent};
        u64 code = debug_take_leb128(cursor);
        if (!code) return true;
        DebugCursor layout = {map_get(&copy->layouts, code),
                              debug_cursor(&copy->abbreviations, 0).end};
        if (!layout.at || depth > PTX_MAX_NESTING * PTX_MAX_NESTING) return false;
        entry.code_end = (u64)(cursor->at - first);
        entry.tag = debug_take_leb128(&layout);
        entry.has_children = debug_take(&layout, 1);
        entry.first_attribute = copy->attributes.count;
        for (u64 name; (name = debug_take_leb128(&layout)); entry.attribute_count++) {
            u64 form = debug_take_leb128(&layout), begin = (u64)(cursor->at - first);
            if (!skip_value(cursor, form)) return false;
            VEC_PUSH(&copy->attributes,
                     (DwarfAttribute){name, form, begin, (u64)(cursor->at - first)});
        }
        size_t index = VEC_PUSH(&copy->entries, entry);
        if (entry.has_children && !read_entries(copy, cursor, index, depth + 1)) return false;
        copy->entries.items[index].end = copy->entries.count;
    } while (depth);
    return true;
}

static u64 number_of(const DwarfCopy *copy, const DwarfAttribute *attribute) {
    DebugCursor cursor = debug_cursor(&copy->info, attribute->begin);
    return debug_take(&cursor, (u32)MIN(attribute->end - attribute->begin, sizeof(u64)));
}

static bool is_reference(const DwarfAttribute *attribute) {
    return attribute->form == DWARF_FORM_REFERENCE || attribute->form == DWARF_FORM_FAR_REFERENCE;
}

static bool is_live(const DwarfCopy *copy, const char *symbol) {
    return symbol && names_get(&copy->outline->mentioned, text_of(symbol));
}

// Whether it is a function whose code is kept, or a variable that this code names.
static bool is_root(const DwarfCopy *copy, const DwarfEntry *entry) {
    u64 telling = entry->tag == DEBUG_FUNCTION   ? DWARF_AT_LOW_PC
                  : entry->tag == DEBUG_VARIABLE ? DWARF_AT_LOCATION
                                                 : 0;
    ATTRIBUTES_OF(attribute, copy, entry)
    for (u64 at = attribute->begin; attribute->name == telling && at < attribute->end; at++)
        if (is_live(copy, map_get(&copy->info.symbols, at))) return true;
    return false;
}

static void keep(DwarfCopy *copy, DwarfEntry *entry, DwarfFate fate) {
    if (!entry || entry->fate >= fate) return;
    entry->fate = fate;
    VEC_PUSH(&copy->pending, (size_t)(entry - copy->entries.items));
}

static bool is_record(u64 tag) {
    return tag == DEBUG_STRUCT || tag == DEBUG_CLASS || tag == DEBUG_UNION;
}

// A struct does not need its methods, or the types that are declared in it.
static bool needs_child(const DwarfEntry *entry, const DwarfEntry *child) {
    if (entry->fate != FATE_KEPT || entry->tag == DEBUG_UNIT || entry->tag == DEBUG_NAMESPACE)
        return false;
    return !is_record(entry->tag) || !(child->tag == DEBUG_FUNCTION || is_record(child->tag) ||
                                       child->tag == DEBUG_ENUM || child->tag == DEBUG_TYPEDEF);
}

static void choose_entries(DwarfCopy *copy) {
    DwarfEntry *entries = copy->entries.items;
    VEC_EACH (entry, &copy->entries) {
        map_put(&copy->by_position, entry->position, entry);
        if (is_root(copy, entry)) keep(copy, entry, FATE_KEPT);
    }
    while (copy->pending.count) {
        size_t index = copy->pending.items[--copy->pending.count];
        const DwarfEntry *entry = &entries[index];
        keep(copy, &entries[entry->parent], FATE_SHELL);
        ATTRIBUTES_OF(attribute, copy, entry)
        if (is_reference(attribute) && attribute->name != DWARF_AT_SIBLING)
            keep(copy, map_get(&copy->by_position, number_of(copy, attribute)), FATE_KEPT);
        for (size_t child = index + 1; child < entry->end; child = entries[child].end)
            if (needs_child(entry, &entries[child])) keep(copy, &entries[child], FATE_KEPT);
    }
}

static void put_number(DebugSection *to, u64 number, u32 size) {
    for (u32 i = 0; i < size; i++) VEC_PUSH(&to->bytes, (u8)(number >> 8 * i));
}

static void put_expression(DwarfCopy *copy, DebugSection *to, const char *name, u64 addend,
                           u32 size) {
    char *text = addend ? xformat(".b%u %s+%llu", size * 8, name, (unsigned long long)addend)
                        : xformat(".b%u %s", size * 8, name);
    map_put(&to->symbols, to->bytes.count, arena_text(&copy->outline->arena, text, strlen(text)));
    put_number(to, 0, size);
    free(text);
}

// Any symbol among them is an address. One of code that is not kept becomes 0.
static void copy_bytes(DwarfCopy *copy, DebugSection *to, const DebugSection *from, u64 at,
                       u64 end) {
    while (at < MIN(end, from->bytes.count)) {
        const char *symbol = map_get(&from->symbols, at);
        DebugCursor cursor = debug_cursor(from, at);
        u32 size = symbol ? sizeof(u64) : 1;
        u64 number = debug_take(&cursor, size);
        if (is_live(copy, symbol))
            put_expression(copy, to, alias_of_symbol(copy->aliases, text_of(symbol), "symbol"),
                           number, size);
        else
            put_number(to, number, size);
        at += size;
    }
}

// A list of locations or of ranges, which ends with two zeros. Returns its new position.
static u64 copy_list(DwarfCopy *copy, DebugSection *to, const DebugSection *from, u64 at) {
    u64 position = to->bytes.count;
    while (map_get(&from->symbols, at)) {
        u64 end = at + 2 * sizeof(u64);
        DebugCursor cursor = debug_cursor(from, end);
        if (from == &copy->homes) end += 2 + debug_take(&cursor, 2);
        if (is_live(copy, map_get(&from->symbols, at))) copy_bytes(copy, to, from, at, end);
        at = end;
    }
    put_number(to, 0, sizeof(u64)), put_number(to, 0, sizeof(u64));
    return position;
}

static const char *text_at(const DwarfCopy *copy, const DwarfAttribute *attribute) {
    return (const char *)copy->info.bytes.items + attribute->begin;
}

static bool is_linkage_name(const DwarfAttribute *attribute) {
    return attribute->form == DWARF_FORM_STRING && (attribute->name == DWARF_AT_LINKAGE_NAME ||
                                                    attribute->name == DWARF_AT_OLD_LINKAGE_NAME);
}

// clang calls a type "(lambda at /home/me/sum.cu:3:5)".
static const char *without_folders(DwarfCopy *copy, const char *text) {
    static const char lead[] = " at ";
    char *bare = arena_text(&copy->outline->arena, text, strlen(text));
    for (char *path = bare; (path = strstr(path, lead));) {
        path += strlen(lead);
        const char *slash = memrchr(path, '/', strcspn(path, ":"));
        if (slash) memmove(path, slash + 1, strlen(slash));
    }
    return bare;
}

static const char *new_text(DwarfCopy *copy, const DwarfEntry *entry,
                            const DwarfAttribute *attribute) {
    const char *text = text_at(copy, attribute);
    if (attribute->name == DWARF_AT_FOLDER) return ".";
    if (entry->tag == DEBUG_UNIT && attribute->name == DWARF_AT_NAME)
        return copy->aliases->hides_names ? "file" : file_name(text);
    if (!copy->aliases->hides_names || attribute->name == DWARF_AT_PRODUCER ||
        entry->tag == DEBUG_BASE_TYPE || entry->tag == DEBUG_UNSPECIFIED)
        return without_folders(copy, text);
    // What has a symbol goes by that, so that a debugger and a report agree.
    ATTRIBUTES_OF(other, copy, entry)
    if (is_linkage_name(other))
        return alias_of_symbol(copy->aliases, text_of(text_at(copy, other)), "symbol");
    return alias_of_word(copy->aliases, text_of(text));
}

static void copy_attribute(DwarfCopy *copy, const DwarfEntry *entry,
                           const DwarfAttribute *attribute) {
    DebugSection *to = &copy->new_info;
    u64 number = number_of(copy, attribute), size = attribute->end - attribute->begin;
    const char *section =
        size == sizeof(u32) ? map_get(&copy->info.symbols, attribute->begin) : NULL;
    if (attribute->name == DWARF_AT_FILE || attribute->name == DWARF_AT_CALL_FILE)
        map_put(&copy->outline->used_files, number, copy);
    if (attribute->form == DWARF_FORM_STRING) {
        const char *text = new_text(copy, entry, attribute);
        for (size_t i = 0; i <= strlen(text); i++) put_number(to, (u8)text[i], 1);
    } else if (is_reference(attribute)) {
        bool to_end = attribute->name == DWARF_AT_SIBLING;
        VEC_PUSH(&copy->fixups,
                 (DwarfFixup){to->bytes.count, to_end ? entry : map_get(&copy->by_position, number),
                              to_end});
        put_number(to, 0, sizeof(u32));
    } else if (section) {
        if (same_text(section, ".debug_loc"))
            number = copy_list(copy, &copy->new_homes, &copy->homes, number);
        if (same_text(section, ".debug_ranges"))
            number = copy_list(copy, &copy->new_ranges, &copy->ranges, number);
        if (*section == '.')
            put_expression(copy, to, section, number, sizeof(u32));
        else
            put_number(to, UINT32_MAX, sizeof(u32)); // into a section that is not kept
    } else {
        copy_bytes(copy, to, &copy->info, attribute->begin, attribute->end);
    }
}

static void copy_entry(DwarfCopy *copy, size_t index) {
    DwarfEntry *entries = copy->entries.items, *entry = &entries[index];
    entry->new_position = copy->new_info.bytes.count;
    copy_bytes(copy, &copy->new_info, &copy->info, entry->position, entry->code_end);
    ATTRIBUTES_OF(attribute, copy, entry) copy_attribute(copy, entry, attribute);
    for (size_t child = index + 1; child < entry->end; child = entries[child].end)
        if (entries[child].fate) copy_entry(copy, child);
    if (entry->has_children) put_number(&copy->new_info, 0, 1);
    entry->new_end = copy->new_info.bytes.count;
}

static void copy_unit(DwarfCopy *copy) {
    DebugSection *to = &copy->new_info;
    put_number(to, 0, sizeof(u32));
    copy_bytes(copy, to, &copy->info, sizeof(u32), sizeof(u32) + sizeof(u16)); // the version
    put_expression(copy, to, ".debug_abbrev", 0, sizeof(u32));
    put_number(to, sizeof(u64), 1);
    copy_entry(copy, 0);
    memcpy(to->bytes.items, &(u32){(u32)(to->bytes.count - sizeof(u32))}, sizeof(u32));
    VEC_EACH (fixup, &copy->fixups) {
        const DwarfEntry *target = fixup->target;
        u64 position = !target ? 0 : fixup->to_end ? target->new_end : target->new_position;
        memcpy(to->bytes.items + fixup->at, &(u32){(u32)position}, sizeof(u32));
    }
}

static void print_section(FILE *out, const char *name, const DebugSection *section) {
    if (!section->bytes.count) return;
    fprintf(out, ".section %s\n{\n", name);
    for (u64 at = 0, end; at < section->bytes.count; at = end) {
        const char *expression = map_get(&section->symbols, at);
        end = at + (!expression ? 1 : starts_with(expression, ".b32") ? sizeof(u32) : sizeof(u64));
        while (!expression && end < section->bytes.count && !map_get(&section->symbols, end)) end++;
        if (expression)
            fprintf(out, "%s\n", expression);
        else
            print_bytes(out, section->bytes.items + at, end - at);
    }
    fputs("}\n", out);
}

static void free_copy(DwarfCopy *copy) {
    DebugSection *sections[] = {&copy->abbreviations, &copy->info,     &copy->homes,
                                &copy->ranges,        &copy->new_info, &copy->new_homes,
                                &copy->new_ranges};
    for (size_t i = 0; i < COUNT_OF(sections); i++) debug_section_free(sections[i]);
    map_free(&copy->layouts);
    map_free(&copy->by_position);
    VEC_FREE(&copy->entries);
    VEC_FREE(&copy->attributes);
    VEC_FREE(&copy->pending);
    VEC_FREE(&copy->fixups);
}

char *outline_dwarf(Outline *outline, Aliases *aliases) {
    DwarfCopy copy = {.outline = outline, .aliases = aliases};
    debug_section_assemble(&copy.abbreviations, outline_section(outline, ".debug_abbrev"),
                           &outline->arena);
    debug_section_assemble(&copy.info, outline_section(outline, ".debug_info"), &outline->arena);
    debug_section_assemble(&copy.homes, outline_section(outline, ".debug_loc"), &outline->arena);
    debug_section_assemble(&copy.ranges, outline_section(outline, ".debug_ranges"),
                           &outline->arena);
    debug_index_layouts(&copy.layouts, &copy.abbreviations);
    DebugCursor cursor = debug_cursor(&copy.info, UNIT_HEADER_BYTES);
    if (read_entries(&copy, &cursor, 0, 0)) choose_entries(&copy);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) out_of_memory();
    if (copy.entries.count && copy.entries.items->fate) {
        copy_unit(&copy);
        print_section(out, ".debug_loc", &copy.new_homes);
        print_section(out, ".debug_ranges", &copy.new_ranges);
        print_section(out, ".debug_abbrev", &copy.abbreviations);
        print_section(out, ".debug_info", &copy.new_info);
    }
    fclose(out);
    free_copy(&copy);
    return text;
}
