// Prints the items that are kept token by token, which leaves the comments behind.
#include "code/excerpt/outline.h"

enum { BYTES_PER_LINE = 24 };

void print_bytes(FILE *out, const u8 *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        fprintf(out, "%s%u%s", i % BYTES_PER_LINE ? "," : ".b8 ", bytes[i],
                i + 1 == size || (i + 1) % BYTES_PER_LINE == 0 ? "\n" : "");
}

static void print_file(FILE *out, u64 number, const char *name) {
    fprintf(out, ".file %u \"", (u32)number);
    for (const u8 *c = (const u8 *)name; *c; c++) {
        if (*c < ' ' || *c == 0x7f)
            fputc('?', out);
        else
            fprintf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    }
    fputs("\"\n", out);
}

// From just after the `=`. Returns how many items the value has at its outermost level.
static u64 skip_value(Lexer *lexer) {
    u64 count = 1;
    for (u32 depth = 0; lexer->token.kind != TOKEN_END; lex_next(lexer)) {
        if (!depth && (lex_at(lexer, ",") || lex_at(lexer, ";"))) break;
        count += depth == 1 && lex_at(lexer, ",");
        depth += lex_at(lexer, "{") || lex_at(lexer, "(");
        depth -= lex_at(lexer, "}") || lex_at(lexer, ")");
    }
    return count;
}

// `x[] = {1, 2}` takes its size from the value that it loses.
static void print_open_size(FILE *out, Lexer ahead) {
    while (ahead.token.kind != TOKEN_END && !lex_at(&ahead, "=") && !lex_at(&ahead, ";"))
        lex_next(&ahead);
    if (lex_accept(&ahead, "=")) fprintf(out, "%llu", (unsigned long long)skip_value(&ahead));
}

static void print_item(FILE *out, const TopItem *item, Aliases *aliases) {
    TokenWalk walk;
    Token last = {0};
    bool in_file = false; // a .file inside a body, which is left out with its path
    for (walk_begin(&walk, item); walk_next(&walk); last = walk.token) {
        Token token = walk.token;
        if ((in_file = text_is(token.text, ".file") || (in_file && walk.loc_line))) continue;
        if (item->kind == TOP_VARIABLE && text_is(token.text, "=")) {
            skip_value(&walk.lexer);
            continue;
        }
        if (last.text.start && token.text.start > last.text.start + last.text.length)
            fputc(token.line == last.line || item->kind == TOP_VARIABLE ? ' ' : '\n', out);
        if (walk.is_symbol && lex_at(&walk.lexer, "<")) aliases_note_registers(aliases, token.text);
        if (walk.is_symbol && aliases->hides_names)
            fputs(alias_of_symbol(aliases, token.text, "symbol"), out);
        else
            for (const char *c = token.text.start; c < token.text.start + token.text.length; c++)
                fputc((u8)*c < ' ' || *c == 0x7f ? ' ' : *c, out);
        if (item->kind == TOP_VARIABLE && text_is(token.text, "[") && lex_at(&walk.lexer, "]"))
            print_open_size(out, walk.lexer);
    }
    fputs(item->is_emptied ? "\n{\nret;\n}\n" : "\n", out);
}

// The names of inlined functions, to which .loc refers by their labels.
static void print_strings(FILE *out, const Outline *outline, Aliases *aliases) {
    const char *section = outline_section(outline, ".debug_str");
    if (!section) return;
    Lexer lexer;
    Error unused;
    VEC(char) string = {0};
    Substring label = {0};
    fputs(".section .debug_str\n{\n", out);
    for (lex_start(&lexer, section, 1, &unused);
         !lex_at(&lexer, "}") && lexer.token.kind != TOKEN_END;) {
        Token token = lex_next(&lexer);
        if (token.kind == TOKEN_NAME) label = token.text, string.count = 0;
        if (token.kind != TOKEN_INT || !label.start) continue;
        VEC_PUSH(&string, (char)token.value);
        if (VEC_LAST(&string)) continue;
        if (names_get(&outline->mentioned, label)) {
            const char *name = alias_of_symbol(aliases, text_of(string.items), "function");
            fprintf(out, "%s:\n", alias_of_symbol(aliases, label, "symbol"));
            print_bytes(out, (const u8 *)name, strlen(name) + 1);
        }
        label.start = NULL;
    }
    fputs("}\n", out);
    VEC_FREE(&string);
}

void outline_print(FILE *out, const Outline *outline, Aliases *aliases, const char *dwarf) {
    VEC_EACH (item, &outline->items)
        if (item->is_kept || item->kind == TOP_SETTING) print_item(out, item, aliases);
    VEC(u64) numbers = {0};
    for (size_t i = 0; i < outline->used_files.capacity; i++) {
        const MapEntry *entry = &outline->used_files.entries[i];
        if (entry->value && map_get(&outline->paths, entry->key)) VEC_PUSH(&numbers, entry->key);
    }
    if (numbers.count) qsort(numbers.items, numbers.count, sizeof(u64), compare_u64);
    VEC_EACH (number, &numbers)
        print_file(out, *number, alias_of_file(aliases, map_get(&outline->paths, *number)));
    VEC_FREE(&numbers);
    fputs(dwarf, out);
    print_strings(out, outline, aliases);
}
