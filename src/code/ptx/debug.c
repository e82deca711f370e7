// Assembles .debug_abbrev, .debug_info and .debug_loc when they are first asked for, and reads
// their entries. It stops at anything that it does not know, and keeps what it has.
#include "code/ptx/debug.h"

#include "base/text.h"
#include "code/ptx/dwarf_numbers.h"
#include "code/ptx/parser.h"

enum { LONGEST_CHAIN = 16 }; // of typedefs or declarations

enum { DWARF_OP_ADDRESS = 0x03, DWARF_OP_PLUS = 0x23, DWARF_OP_REGISTER = 0x90 };

typedef struct DebugReader {
    ParsedUnit *unit;
    DebugSection abbreviations, info, homes;
    Map layouts; // by abbreviation code: where its tag is
    Map entries; // by position
    DebugCursor cursor;
} DebugReader;

typedef struct DebugValue {
    u64 number;
    const char *text;
    DebugCursor block;
} DebugValue;

static DebugValue take_block(DebugCursor *cursor, u64 size) {
    const u8 *begin = cursor->at;
    cursor->at += MIN(size, (u64)(cursor->end - begin));
    return (DebugValue){.block = {begin, cursor->at}};
}

// Reads an address, and returns the name that stands for it or NULL.
static const char *take_symbol(const DebugSection *section, DebugCursor *cursor) {
    u64 position = (u64)(cursor->at - section->bytes.items);
    debug_take(cursor, 8);
    return map_get(&section->symbols, position);
}

static DebugValue take_value(DebugReader *reader, u64 form) {
    DebugCursor *cursor = &reader->cursor;
    const char *text = (const char *)cursor->at;
    size_t left = (size_t)(cursor->end - cursor->at);
    switch (form) {
    case DWARF_FORM_ADDRESS: return (DebugValue){.text = take_symbol(&reader->info, cursor)};
    case DWARF_FORM_DATA_8: return (DebugValue){.number = debug_take(cursor, 8)};
    case DWARF_FORM_DATA_4:
    case DWARF_FORM_FAR_REFERENCE:
    case DWARF_FORM_REFERENCE: return (DebugValue){.number = debug_take(cursor, 4)};
    case DWARF_FORM_DATA_2: return (DebugValue){.number = debug_take(cursor, 2)};
    case DWARF_FORM_DATA_1:
    case DWARF_FORM_FLAG: return (DebugValue){.number = debug_take(cursor, 1)};
    case DWARF_FORM_SIGNED:
    case DWARF_FORM_UNSIGNED: return (DebugValue){.number = debug_take_leb128(cursor)};
    case DWARF_FORM_BLOCK_2: return take_block(cursor, debug_take(cursor, 2));
    case DWARF_FORM_BLOCK_4: return take_block(cursor, debug_take(cursor, 4));
    case DWARF_FORM_BLOCK_1: return take_block(cursor, debug_take(cursor, 1));
    case DWARF_FORM_STRING:
        take_block(cursor, strnlen(text, left) + 1);
        return (DebugValue){.text = arena_text(&reader->unit->arena, text, strnlen(text, left))};
    default: take_block(cursor, left); return (DebugValue){0};
    }
}

// An entry may be named before it is read.
static DebugEntry *entry_at(DebugReader *reader, u64 position) {
    DebugEntry *entry = map_get(&reader->entries, position);
    if (!entry)
        map_put(&reader->entries, position, entry = ARENA_NEW(&reader->unit->arena, DebugEntry, 1));
    return entry;
}

static u64 key_of(const char *symbol, u64 offset) { return hash_mix(hash_text(symbol), offset); }

// A register's number is its name, packed into bytes.
static const char *register_named(DebugReader *reader, u64 number) {
    char name[sizeof number], *start = name + sizeof name;
    for (; number; number >>= 8) *--start = (char)number;
    return arena_text(&reader->unit->arena, start, (size_t)(name + sizeof name - start));
}

// A register, or an optional symbol and an optional offset. False for anything else.
static bool read_home(DebugReader *reader, const DebugSection *section, DebugCursor block,
                      DebugHome *home) {
    u8 first = block.at < block.end ? *block.at : 0;
    block.at += first == DWARF_OP_REGISTER || first == DWARF_OP_ADDRESS;
    home->in_register = first == DWARF_OP_REGISTER;
    if (home->in_register) home->name = register_named(reader, debug_take_leb128(&block));
    if (first == DWARF_OP_ADDRESS) home->name = take_symbol(section, &block);
    if (!home->in_register && block.at < block.end && *block.at == DWARF_OP_PLUS) {
        block.at++;
        home->offset = debug_take_leb128(&block);
    }
    return block.at == block.end;
}

static void add_home(DebugReader *reader, DebugEntry *entry, DebugHome home) {
    home.next = entry->homes;
    if (home.name) entry->homes = arena_copy(&reader->unit->arena, &home, sizeof home);
}

// Returns the symbol that holds it, if any.
static const char *read_location(DebugReader *reader, DebugEntry *entry, DebugCursor block) {
    DebugHome home = {0};
    if (!read_home(reader, &reader->info, block, &home)) return NULL;
    add_home(reader, entry, home);
    entry->offset = home.offset;
    entry->placed = !home.in_register;
    return entry->placed ? home.name : NULL;
}

// DWARF 2, section 2.4.6.
static void read_location_list(DebugReader *reader, DebugEntry *entry, u64 position) {
    const DebugSection *lists = &reader->homes;
    if (position >= lists->bytes.count) return;
    DebugCursor cursor = {lists->bytes.items + position, lists->bytes.items + lists->bytes.count};
    for (DebugHome home = {0}; (home.begin = take_symbol(lists, &cursor)); home = (DebugHome){0}) {
        home.end = take_symbol(lists, &cursor);
        DebugCursor block = take_block(&cursor, debug_take(&cursor, 2)).block;
        if (home.end && read_home(reader, lists, block, &home)) add_home(reader, entry, home);
    }
}

static void read_attribute(DebugReader *reader, DebugEntry *entry, u64 attribute,
                           DebugValue value) {
    const char *symbol = NULL;
    switch (attribute) {
    case DWARF_AT_NAME: entry->name = value.text; break;
    case DWARF_AT_BYTE_SIZE: entry->size = value.number; break;
    case DWARF_AT_BIT_SIZE: entry->is_bit_field = true; break;
    case DWARF_AT_ENCODING: entry->encoding = (u32)value.number; break;
    case DWARF_AT_FILE: entry->file = (u32)value.number; break;
    case DWARF_AT_LOW_PC: entry->begin = value.text; break;
    case DWARF_AT_HIGH_PC: entry->end = value.text; break;
    case DWARF_AT_COUNT: entry->count = value.number; break;
    case DWARF_AT_UPPER_BOUND: entry->count = value.number + 1; break;
    case DWARF_AT_TYPE: entry->type = entry_at(reader, value.number); break;
    case DWARF_AT_ABSTRACT_ORIGIN:
    case DWARF_AT_SPECIFICATION: entry->origin = entry_at(reader, value.number); break;
    case DWARF_AT_LOCATION:
    case DWARF_AT_MEMBER_LOCATION:
        if (value.block.at)
            symbol = read_location(reader, entry, value.block);
        else if (attribute == DWARF_AT_LOCATION)
            read_location_list(reader, entry, value.number);
        break;
    default: break;
    }
    if (symbol) map_put(&reader->unit->debug_symbols, key_of(symbol, entry->offset), entry);
}

// Reads entries up to the end of a list, and returns the first.
static const DebugEntry *read_entries(DebugReader *reader, u32 depth) {
    const DebugEntry *first = NULL, **link = &first;
    const u8 *layouts_end = reader->abbreviations.bytes.items + reader->abbreviations.bytes.count;
    while (depth < PTX_MAX_NESTING) {
        u64 position = (u64)(reader->cursor.at - reader->info.bytes.items);
        DebugCursor layout = {map_get(&reader->layouts, debug_take_leb128(&reader->cursor)),
                              layouts_end};
        if (!layout.at) return first;
        DebugEntry *entry = entry_at(reader, position);
        entry->tag = (u32)debug_take_leb128(&layout);
        bool has_children = debug_take(&layout, 1);
        for (u64 attribute; (attribute = debug_take_leb128(&layout));)
            read_attribute(reader, entry, attribute,
                           take_value(reader, debug_take_leb128(&layout)));
        if (entry->tag == DEBUG_FUNCTION && entry->begin)
            map_put(&reader->unit->debug_symbols, key_of(entry->begin, 0), entry);
        if (has_children) entry->child = read_entries(reader, depth + 1);
        *link = entry;
        link = &entry->sibling;
    }
    reader->cursor.at = reader->cursor.end;
    return NULL;
}

static void read_sections(ParsedUnit *unit) {
    enum { HEADER_BYTES = 11 };
    DebugReader reader = {.unit = unit};
    debug_section_assemble(&reader.abbreviations, unit->debug_abbreviations, &unit->arena);
    debug_section_assemble(&reader.info, unit->debug_info, &unit->arena);
    debug_section_assemble(&reader.homes, unit->debug_homes, &unit->arena);
    if (reader.abbreviations.bytes.count && reader.info.bytes.count > HEADER_BYTES) {
        const u8 *bytes = reader.info.bytes.items;
        reader.cursor = (DebugCursor){bytes + HEADER_BYTES, bytes + reader.info.bytes.count};
        debug_index_layouts(&reader.layouts, &reader.abbreviations);
        read_entries(&reader, 0);
    }
    debug_section_free(&reader.abbreviations);
    debug_section_free(&reader.info);
    debug_section_free(&reader.homes);
    map_free(&reader.layouts);
    map_free(&reader.entries);
    unit->debug_is_read = true;
}

void debug_assemble(const PtxModule *module, DebugSection sections[3]) {
    ParsedUnit *unit = (ParsedUnit *)module;
    const char *texts[] = {unit->debug_abbreviations, unit->debug_info, unit->debug_homes};
    pthread_mutex_lock(&unit->lock);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        sections[i] = (DebugSection){0};
        debug_section_assemble(&sections[i], texts[i], &unit->arena);
    }
    pthread_mutex_unlock(&unit->lock);
}

const Map *debug_files(const PtxModule *module) { return &((const ParsedUnit *)module)->files; }

const char *debug_first_label(const PtxFunction *function) {
    return ((const FunctionSource *)function)->first_label;
}

static const DebugEntry *find_symbol(const PtxModule *module, const char *symbol, u64 offset) {
    ParsedUnit *unit = (ParsedUnit *)module;
    pthread_mutex_lock(&unit->lock);
    if (unit->debug_info && !unit->debug_is_read) read_sections(unit);
    pthread_mutex_unlock(&unit->lock);
    return map_get(&unit->debug_symbols, key_of(symbol, offset));
}

const DebugEntry *debug_type_of(const DebugEntry *entry) {
    for (u32 steps = 0; entry && steps < LONGEST_CHAIN; steps++) {
        bool declared = !entry->type;
        entry = declared ? entry->origin : entry->type;
        if (entry && !declared && entry->tag != DEBUG_TYPEDEF && entry->tag != DEBUG_CONST &&
            entry->tag != DEBUG_VOLATILE && entry->tag != DEBUG_RESTRICT)
            return entry;
    }
    return NULL;
}

const DebugEntry *debug_variable_type(const PtxModule *module, const char *symbol, u64 offset) {
    return debug_type_of(find_symbol(module, symbol, offset));
}

// A method's code is described apart from its declaration, which has the name.
const DebugEntry *debug_function(const PtxFunction *function) {
    const char *label = debug_first_label(function);
    return label ? find_symbol(function->module, label, 0) : NULL;
}

const DebugEntry *debug_parameter(const PtxFunction *function, u32 index) {
    const DebugEntry *described = debug_function(function), *found = NULL;
    u32 count = 0;
    for (const DebugEntry *child = described ? described->child : NULL; child;
         child = child->sibling)
        if (child->tag == DEBUG_PARAMETER && count++ == index) found = child;
    return count == function->param_count ? found : NULL;
}

const char *debug_name_of(const DebugEntry *entry) {
    for (u32 steps = 0; !entry->name && entry->origin && steps < LONGEST_CHAIN; steps++)
        entry = entry->origin;
    return entry->name;
}
