#include "code/ptx/sections.h"

#include "base/text.h"
#include "code/ptx/lexer.h"

void debug_section_assemble(DebugSection *section, const char *text, Arena *arena) {
    Lexer lexer;
    Error unused;
    lex_start(&lexer, text ? text : "", 1, &unused);
    lex_expect(&lexer, "{");
    for (u32 width = 1; !lex_at(&lexer, "}") && lexer.token.kind != TOKEN_END;) {
        Token token = lex_next(&lexer);
        if (starts_with(token.text.start, ".b") && token.kind == TOKEN_DIRECTIVE) {
            width = MIN((u32)strtoul(token.text.start + 2, NULL, 10) / 8, sizeof(u64));
            continue;
        }
        if (text_is(token.text, ",") || lex_accept(&lexer, ":")) continue;
        u64 value = token.kind == TOKEN_INT ? token.value : 0;
        if (token.kind == TOKEN_NAME)
            map_put(&section->symbols, section->bytes.count,
                    arena_text(arena, token.text.start, token.text.length));
        if (text_is(token.text, "-")) value = -lex_next(&lexer).value;
        while (lex_accept(&lexer, "+") || lex_accept(&lexer, "-")) value += lex_next(&lexer).value;
        for (u32 i = 0; i < width; i++) VEC_PUSH(&section->bytes, (u8)(value >> 8 * i));
    }
}

u64 debug_take(DebugCursor *cursor, u32 size) {
    u64 value = 0;
    for (u32 i = 0; i < size && cursor->at < cursor->end; i++) value |= (u64)*cursor->at++ << 8 * i;
    return value;
}

u64 debug_take_leb128(DebugCursor *cursor) {
    u64 value = 0, byte = 0x80;
    for (u32 shift = 0; byte & 0x80; shift += 7) {
        byte = debug_take(cursor, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
    }
    return value;
}

void debug_section_free(DebugSection *section) {
    VEC_FREE(&section->bytes);
    map_free(&section->symbols);
}

DebugCursor debug_cursor(const DebugSection *section, u64 position) {
    const u8 *bytes = section->bytes.items;
    if (!bytes) return (DebugCursor){0};
    return (DebugCursor){bytes + MIN(position, section->bytes.count), bytes + section->bytes.count};
}

void debug_index_layouts(Map *layouts, const DebugSection *abbreviations) {
    DebugCursor cursor = debug_cursor(abbreviations, 0);
    for (u64 code; (code = debug_take_leb128(&cursor));) {
        map_put(layouts, code, (void *)cursor.at);
        debug_take_leb128(&cursor);
        debug_take(&cursor, 1);
        for (bool more = true; more; debug_take_leb128(&cursor)) more = debug_take_leb128(&cursor);
    }
}
