// The top level of a PTX module. Function bodies are only skipped here; body.c parses them.
#include "code/ptx/parser.h"

typedef VEC(const PtxVariable *) VariableList;

typedef struct Parser {
    Lexer lexer;
    ParsedUnit *unit;
    VEC(const PtxFunction *) functions;
    VariableList variables;
} Parser;

static void parse_version(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    if (!lex_accept(lexer, ".version")) lex_unexpected(lexer, "'.version', with which PTX begins");
    if (lexer->token.kind != TOKEN_F64) lex_unexpected(lexer, "a version such as 9.0");
    char *minor;
    u64 major = strtoul(lex_next(lexer).text.start, &minor, 10);
    if (*minor == '.') parser->unit->module.version = (u32)(major * 10 + strtoul(minor + 1, 0, 10));
}

static void parse_target(Parser *parser) {
    do {
        Substring word = lex_name(&parser->lexer);
        if (!strncmp(word.start, "sm_", 3))
            parser->unit->module.target = (u32)strtoul(word.start + 3, NULL, 10);
        parser->unit->module.debug |= text_is(word, "debug");
    } while (lex_accept(&parser->lexer, ","));
}

static void parse_variables(Parser *parser, PtxLinkage linkage) {
    Lexer *lexer = &parser->lexer;
    Specifiers specifiers = parse_specifiers(lexer);
    if (specifiers.space == PTX_REG || specifiers.space == PTX_PARAM)
        lex_fail(lexer, "registers and parameters belong in a function");
    do {
        Substring name = lex_name(lexer);
        void **slot = names_slot(&parser->unit->variables, name);
        if (!*slot) {
            PtxVariable unknown = {.linkage = PTX_EXTERN};
            *slot = arena_copy(&parser->unit->arena, &unknown, sizeof unknown);
            VEC_PUSH(&parser->variables, *slot);
        }
        PtxVariable *variable = *slot, declared;
        parse_declarator(lexer, parser->unit, &specifiers, name, &declared);
        declared.linkage = linkage;
        if (variable->linkage == PTX_EXTERN)
            *variable = declared;
        else if (linkage != PTX_EXTERN)
            lex_fail(lexer, "'%.*s' is defined twice", QUOTED(name));
    } while (lex_accept(lexer, ","));
    lex_expect(lexer, ";");
}

// `*registers` counts the parameters declared with .reg, which come first among a body's registers.
static const PtxVariable *const *parse_parameters(Parser *parser, u32 *count, u32 *registers) {
    Lexer *lexer = &parser->lexer;
    if (!lex_accept(lexer, "(") || lex_accept(lexer, ")")) return NULL;
    VariableList list = {0};
    do {
        Specifiers specifiers = parse_specifiers(lexer);
        if (specifiers.space != PTX_PARAM && specifiers.space != PTX_REG)
            lex_fail(lexer, "a parameter must be .param or .reg");
        if (specifiers.space == PTX_REG && specifiers.vector_width > 1)
            lex_fail(lexer, "a vector register as a parameter is not supported");
        PtxVariable *param = ARENA_NEW(&parser->unit->arena, PtxVariable, 1);
        parse_declarator(lexer, parser->unit, &specifiers, lex_name(lexer), param);
        if (param->space == PTX_REG) param->reg = (*registers)++;
        VEC_PUSH(&list, param);
    } while (lex_accept(lexer, ","));
    lex_expect(lexer, ")");
    const PtxVariable *const *params = ARENA_COPY_VEC(&parser->unit->arena, &list);
    *count = (u32)list.count;
    VEC_FREE(&list);
    return params;
}

static void parse_extents(Lexer *lexer, u32 extents[3]) {
    extents[0] = lex_u32(lexer);
    for (int i = 1; i < 3; i++) extents[i] = lex_accept(lexer, ",") ? lex_u32(lexer) : 1;
}

static bool parse_function_directive(Parser *parser, PtxFunction *function) {
    Lexer *lexer = &parser->lexer;
    if (lex_accept(lexer, ".maxntid"))
        parse_extents(lexer, function->max_threads);
    else if (lex_accept(lexer, ".reqntid"))
        parse_extents(lexer, function->required_threads);
    else if (lex_accept(lexer, ".reqnctapercluster"))
        parse_extents(lexer, function->cluster);
    else if (lex_accept(lexer, ".minnctapersm") || lex_accept(lexer, ".maxnctapersm"))
        function->min_blocks = lex_u32(lexer);
    else if (lex_accept(lexer, ".maxnreg"))
        function->max_registers = lex_u32(lexer);
    else if (lex_accept(lexer, ".maxclusterrank"))
        function->max_cluster_rank = lex_u32(lexer);
    else if (lex_accept(lexer, ".explicitcluster"))
        function->explicit_cluster = true;
    else if (lex_accept(lexer, ".abi_preserve") || lex_accept(lexer, ".abi_preserve_control"))
        lex_u32(lexer);
    else if (lex_accept(lexer, ".pragma"))
        parse_pragma(lexer, &parser->unit->arena);
    else
        return lex_accept(lexer, ".noreturn");
    return true;
}

static void record_function(Parser *parser, Substring name, const FunctionSource *parsed) {
    void **slot = names_slot(&parser->unit->functions, name);
    FunctionSource *known = *slot;
    if (!known) {
        *slot = arena_copy(&parser->unit->arena, parsed, sizeof *parsed);
        VEC_PUSH(&parser->functions, *slot);
    } else if (!known->function.has_body) {
        *known = *parsed;
    } else if (parsed->function.has_body) {
        lex_fail(&parser->lexer, "'%.*s' is defined twice", QUOTED(name));
    }
}

static void parse_function(Parser *parser, PtxLinkage linkage) {
    Lexer *lexer = &parser->lexer;
    FunctionSource parsed = {.function = {.module = &parser->unit->module, .linkage = linkage}};
    PtxFunction *function = &parsed.function;
    u32 registers = 0;
    function->is_kernel = text_is(lex_next(lexer).text, ".entry");
    if (!function->is_kernel)
        function->results = parse_parameters(parser, &function->result_count, &registers);
    Substring name = lex_name(lexer);
    function->name = arena_text(&parser->unit->arena, name.start, name.length);
    function->params = parse_parameters(parser, &function->param_count, &registers);
    while (parse_function_directive(parser, function)) continue;
    function->has_body = lex_at(lexer, "{");
    if (function->has_body) {
        parsed.body_text = lexer->token.text.start;
        parsed.body_line = lexer->token.line;
        lex_skip_block(lexer);
    } else if (!lex_accept(lexer, ";")) {
        lex_unexpected(lexer, "a function body or ';'");
    }
    record_function(parser, name, &parsed);
}

static void parse_alias(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    FunctionSource *alias = names_get(&parser->unit->functions, lex_name(lexer));
    lex_expect(lexer, ",");
    const FunctionSource *target = names_get(&parser->unit->functions, lex_name(lexer));
    if (alias && target && target->function.has_body) {
        PtxFunction declared = alias->function;
        *alias = *target;
        alias->function.name = declared.name;
        alias->function.linkage = declared.linkage;
    } else {
        lex_fail(lexer, ".alias needs a declared function and a defined one");
    }
    lex_expect(lexer, ";");
}

static void parse_definition(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    PtxLinkage linkage;
    parse_linkage(lexer, &linkage);
    if (lex_at(lexer, ".entry") || lex_at(lexer, ".func"))
        parse_function(parser, linkage);
    else if (at_space(lexer))
        parse_variables(parser, linkage);
    else
        lex_unexpected(lexer, "a function, a variable or a directive");
}

static void parse_top_level(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    if (lex_accept(lexer, ".target")) {
        parse_target(parser);
    } else if (lex_accept(lexer, ".address_size")) {
        if (lex_u32(lexer) != 64) lex_fail(lexer, "only 64-bit addresses are supported");
    } else if (lex_accept(lexer, ".file")) {
        parse_file(lexer, parser->unit);
    } else if (lex_accept(lexer, ".section")) {
        parse_section(lexer, parser->unit);
    } else if (lex_accept(lexer, ".pragma")) {
        parse_pragma(lexer, &parser->unit->arena);
    } else if (lex_accept(lexer, ".alias")) {
        parse_alias(parser);
    } else if (!lex_accept(lexer, ";")) {
        parse_definition(parser);
    }
}

PtxModule *ptx_parse(const char *text, size_t size, Error *error) {
    size = strnlen(text, MIN(size, (size_t)PTX_MAX_TEXT_BYTES + 1));
    if (size > PTX_MAX_TEXT_BYTES) {
        error_set(error, "the PTX exceeds the limit of %d MiB", PTX_MAX_TEXT_BYTES >> 20);
        return NULL;
    }
    ParsedUnit *unit = xalloc(sizeof *unit);
    unit->text = memcpy(xalloc(size + 1), text, size);
    pthread_mutex_init(&unit->lock, NULL);
    Parser parser = {.unit = unit};
    lex_start(&parser.lexer, unit->text, 1, error);
    parse_version(&parser);
    while (parser.lexer.token.kind != TOKEN_END) parse_top_level(&parser);

    PtxModule *module = &unit->module;
    module->functions = ARENA_COPY_VEC(&unit->arena, &parser.functions);
    module->function_count = (u32)parser.functions.count;
    module->variables = ARENA_COPY_VEC(&unit->arena, &parser.variables);
    module->variable_count = (u32)parser.variables.count;
    VEC_FREE(&parser.functions);
    VEC_FREE(&parser.variables);
    if (!parser.lexer.failed) return module;
    ptx_free(module);
    return NULL;
}

void ptx_free(PtxModule *module) {
    ParsedUnit *unit = (ParsedUnit *)module;
    if (!unit) return;
    VEC_EACH (meaning, &unit->meanings) free(**meaning);
    VEC_FREE(&unit->meanings);
    names_free(&unit->functions);
    names_free(&unit->variables);
    names_free(&unit->spellings);
    names_free(&unit->debug_strings);
    map_free(&unit->debug_symbols);
    map_free(&unit->debug_names);
    map_free(&unit->files);
    arena_free(&unit->arena);
    pthread_mutex_destroy(&unit->lock);
    free(unit->text);
    free(unit);
}
