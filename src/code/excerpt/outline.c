// Splits PTX that the parser has accepted into its top-level items.
#include "code/excerpt/outline.h"

static void declare(Outline *outline, TopItem *item, Substring name) {
    void **slot = names_slot(&outline->declarations, name);
    TopDeclaration declaration = {outline->items.count, *slot};
    *slot = arena_copy(&outline->arena, &declaration, sizeof declaration);
    if (!item->name.start) item->name = name;
}

static void read_file(Outline *outline, Lexer *lexer) {
    u32 number = lex_u32(lexer);
    char *path = lex_string(lexer, &outline->arena);
    if (lexer->token.kind == TOKEN_STRING) { // the first was a folder
        const char *name = lex_string(lexer, &outline->arena);
        char *whole = xformat("%s/%s", *name == '/' ? "" : path, name + (*name == '/'));
        path = arena_text(&outline->arena, whole, strlen(whole));
        free(whole);
    }
    while (lex_accept(lexer, ",")) lex_next(lexer);
    map_put(&outline->paths, number, path);
}

// Up to the `;`, or past the body of a function.
static void read_declaration(Outline *outline, Lexer *lexer, TopItem *item) {
    bool in_value = false;
    for (u32 depth = 0; lexer->token.kind != TOKEN_END;) {
        if (item->kind == TOP_FUNCTION && lex_at(lexer, "{")) {
            item->body = lexer->token.text.start;
            lex_skip_block(lexer);
            return;
        }
        Token token = lex_next(lexer);
        char first = *token.text.start;
        if (token.kind == TOKEN_DIRECTIVE) {
            item->is_kernel |= text_is(token.text, ".entry");
            item->is_external |= text_is(token.text, ".extern");
            item->is_linked |= text_is(token.text, ".visible") || text_is(token.text, ".weak") ||
                               text_is(token.text, ".common");
            if (item->is_kernel || text_is(token.text, ".func")) item->kind = TOP_FUNCTION;
            // In a function's head, it has a semicolon of its own.
            if (item->kind == TOP_FUNCTION && text_is(token.text, ".pragma"))
                while (lexer->token.kind != TOKEN_END && *lex_next(lexer).text.start != ';') {
                }
        } else if (token.kind == TOKEN_PUNCTUATION) {
            if (first == ';') return;
            depth += (first == '(' || first == '{' || first == '[') -
                     (first == ')' || first == '}' || first == ']');
            in_value = first == '=' || (in_value && (depth || first != ','));
        } else if (token.kind == TOKEN_NAME && !depth && !in_value &&
                   (item->kind == TOP_VARIABLE || !item->name.start)) {
            declare(outline, item, token.text);
        }
    }
}

static void read_item(Outline *outline, Lexer *lexer, TopItem *item) {
    if (lex_accept(lexer, ".version") || lex_accept(lexer, ".address_size")) {
        lex_next(lexer);
    } else if (lex_accept(lexer, ".target")) {
        do lex_next(lexer);
        while (lex_accept(lexer, ","));
    } else if (lex_accept(lexer, ".file")) {
        item->kind = TOP_FILE;
        read_file(outline, lexer);
    } else if (lex_accept(lexer, ".section")) {
        item->kind = TOP_SECTION;
        item->name = lex_next(lexer).text;
        item->body = lexer->token.text.start;
        lex_skip_block(lexer);
    } else {
        item->kind = lex_at(lexer, ".alias")    ? TOP_ALIAS
                     : lex_at(lexer, ".pragma") ? TOP_SETTING
                                                : TOP_VARIABLE;
        read_declaration(outline, lexer, item);
    }
}

bool outline_read(Outline *outline, const char *text, Error *error) {
    Lexer lexer;
    *outline = (Outline){0};
    for (lex_start(&lexer, text, 1, error); lexer.token.kind != TOKEN_END;) {
        TopItem item = {.begin = lexer.token.text.start};
        read_item(outline, &lexer, &item);
        item.end = lexer.token.text.start;
        VEC_PUSH(&outline->items, item);
    }
    return !lexer.failed;
}

void outline_free(Outline *outline) {
    VEC_FREE(&outline->items);
    names_free(&outline->declarations);
    names_free(&outline->mentioned);
    map_free(&outline->paths);
    map_free(&outline->used_files);
    arena_free(&outline->arena);
}

const char *outline_section(const Outline *outline, const char *name) {
    VEC_EACH (item, &outline->items)
        if (item->kind == TOP_SECTION && text_is(item->name, name)) return item->body;
    return NULL;
}

void walk_begin(TokenWalk *walk, const TopItem *item) {
    *walk = (TokenWalk){.item = item};
    lex_start(&walk->lexer, item->begin, 1, &walk->error);
}

// In a body, the first word of a statement is an opcode, unless it is a label or a guard. A .loc or
// a .file has no semicolon, and ends with its line.
static void follow_statement(TokenWalk *walk) {
    Token token = walk->token;
    char first = *token.text.start;
    if (token.kind == TOKEN_PUNCTUATION) {
        walk->in_guard |= first == '@';
        walk->at_start |= first == ';';
    } else if (text_is(token.text, ".loc") || text_is(token.text, ".file")) {
        walk->loc_line = token.line;
    } else if (walk->in_guard) {
        walk->in_guard = false;
    } else if (walk->at_start && !lex_at(&walk->lexer, ":")) {
        walk->at_start = walk->is_symbol = false;
    }
}

bool walk_next(TokenWalk *walk) {
    const TopItem *item = walk->item;
    const char *next = walk->lexer.token.text.start;
    if (walk->lexer.token.kind == TOKEN_END || next >= (item->is_emptied ? item->body : item->end))
        return false;
    Token last = walk->token, token = walk->token = lex_next(&walk->lexer);
    if (token.line != walk->loc_line) walk->loc_line = 0;
    walk->is_symbol = token.kind == TOKEN_NAME && item->kind != TOP_SETTING;
    walk->is_file =
        walk->loc_line && (text_is(last.text, ".loc") || text_is(last.text, "inlined_at"));
    walk->at_start |= next == item->body;
    if (walk->loc_line)
        walk->is_symbol &= text_is(last.text, "function_name");
    else if (item->body && next > item->body)
        follow_statement(walk);
    return true;
}
