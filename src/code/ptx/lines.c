// Source positions: .file, .loc and the names of inlined functions in .debug_str.
#include "code/ptx/lasting.h"
#include "code/ptx/parser.h"

enum { DEEPEST_INLINING = 200 };

void parse_file(Lexer *lexer, ParsedUnit *unit) {
    u32 number = lex_u32(lexer);
    char *path = xformat("%s", lex_string(lexer, &unit->arena));
    if (lexer->token.kind == TOKEN_STRING) { // the first was a folder
        const char *name = lex_string(lexer, &unit->arena);
        char *folder = path;
        path = name[0] == '/' ? xformat("%s", name) : xformat("%s/%s", folder, name);
        free(folder);
    }
    while (lex_accept(lexer, ",")) parse_integer(lexer); // time stamp and size
    map_put(&unit->files, number, (void *)lasting_text(text_of(path)));
    free(path);
}

static void parse_debug_strings(Lexer *lexer, ParsedUnit *unit) {
    VEC(char) string = {0};
    Substring label = {0};
    lex_expect(lexer, "{");
    while (!lex_at(lexer, "}") && lexer->token.kind != TOKEN_END) {
        Token token = lex_next(lexer);
        if (token.kind == TOKEN_NAME) {
            label = token.text;
            string.count = 0;
        } else if (token.kind == TOKEN_INT && label.start) {
            VEC_PUSH(&string, (char)token.value);
            if (VEC_LAST(&string)) continue;
            *names_slot(&unit->debug_strings, label) = ARENA_COPY_VEC(&unit->arena, &string);
            label.start = NULL;
        }
    }
    lex_expect(lexer, "}");
    VEC_FREE(&string);
}

void parse_section(Lexer *lexer, ParsedUnit *unit) {
    Substring name = lex_next(lexer).text;
    if (text_is(name, ".debug_abbrev")) unit->debug_abbreviations = lexer->token.text.start;
    if (text_is(name, ".debug_info")) unit->debug_info = lexer->token.text.start;
    if (text_is(name, ".debug_loc")) unit->debug_homes = lexer->token.text.start;
    if (text_is(name, ".debug_str"))
        parse_debug_strings(lexer, unit);
    else
        lex_skip_block(lexer);
}

static Place parse_position(BodyParser *parser) {
    Place place = {.function = parser->function_name};
    place.file = map_get(&parser->unit->files, lex_u32(&parser->lexer));
    place.line = lex_u32(&parser->lexer);
    place.column = lex_u32(&parser->lexer);
    return place;
}

static u64 position_key(Place place) {
    return hash_mix(hash_mix(hash_mix(0, (uintptr_t)place.file), place.line), place.column);
}

// `inlined_at` gives only a position. It means the latest .loc at that position, which has its own
// function and caller.
static const Place *parse_caller(BodyParser *parser) {
    Place position = parse_position(parser);
    const Place *caller = map_get(&parser->latest_places, position_key(position));
    if (!caller) return lasting_place(position);
    u32 depth = 0;
    for (const Place *place = caller; place; place = place->caller) depth++;
    return depth < DEEPEST_INLINING ? caller : caller->caller;
}

static const char *parse_function_name(BodyParser *parser) {
    Lexer *lexer = &parser->lexer;
    const char *name = names_get(&parser->unit->debug_strings, lex_next(lexer).text);
    u64 offset = parse_offset(lexer);
    if (!name || offset >= strlen(name)) return parser->function_name;
    return lasting_text(text_of(name + offset));
}

// With -G, inlined code has no `inlined_at`. Nothing is moved there, so code from another file was
// called from the last line of the function's own.
static const Place *debug_caller(const BodyParser *parser, Place place) {
    const Place *own = parser->place->caller ? parser->place->caller : parser->place;
    return own->file && own->file != place.file ? own : NULL;
}

void parse_loc(BodyParser *parser) {
    Lexer *lexer = &parser->lexer;
    Place place = parse_position(parser);
    while (lex_accept(lexer, ",")) {
        if (lex_accept(lexer, "function_name")) {
            place.function = parse_function_name(parser);
        } else {
            lex_expect(lexer, "inlined_at");
            place.caller = parse_caller(parser);
        }
    }
    if (parser->unit->module.debug && !place.caller) place.caller = debug_caller(parser, place);
    u64 spelling = hash_mix(position_key(place), (uintptr_t)place.function);
    if (place.caller) spelling = hash_mix(spelling, position_key(*place.caller));
    // A .loc that follows that of its caller leaves no doubt.
    bool in_doubt = !parser->unit->module.debug && place.caller && place.caller != parser->place;
    const Place *kept = in_doubt ? loc_history_expected(&parser->history, spelling) : NULL;
    if (!kept) kept = lasting_place(place);
    if (place.line) loc_history_add(&parser->history, spelling, kept);
    map_put(&parser->latest_places, position_key(place), (void *)kept);
    // Line 0 marks code that the compiler moved or merged; the line before it is the best guess.
    if (place.line) parser->place = kept;
    parser->place_is_guess = !place.line;
}
