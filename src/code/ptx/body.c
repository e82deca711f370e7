// Function bodies: scopes, labels, declarations and instructions.
#include "base/text.h"
#include "code/ptx/lasting.h"
#include "code/ptx/parser.h"

enum { LONGEST_SPELLING = 512 };

static void bind_slot(BodyParser *parser, void **slot, const void *value, size_t size) {
    VEC_PUSH(&parser->shadowed, (HiddenBinding){slot, *slot});
    *slot = arena_copy(&parser->scratch, value, size);
}

static void bind(BodyParser *parser, Names *table, Substring name, Binding binding) {
    void **slot = names_slot(table, name);
    binding.scope = parser->scope;
    binding.outer = *slot;
    if (binding.outer && binding.outer->scope == binding.scope)
        binding.outer = binding.outer->outer;
    bind_slot(parser, slot, &binding, sizeof binding);
}

static u32 add_registers(BodyParser *parser, PtxType type, u64 count) {
    u32 first = (u32)parser->registers.count;
    if (count > PTX_MAX_REGISTERS - first)
        lex_fail(&parser->lexer, "more than the limit of %d registers", PTX_MAX_REGISTERS);
    else
        while (count--) VEC_PUSH(&parser->registers, type);
    return first;
}

// Debug information refers to labels, and to the registers of a function's outermost scope.
static void keep_for_debugging(BodyParser *parser, Substring name, size_t index) {
    ParsedUnit *unit = parser->unit;
    if (!unit->module.debug || (parser->scope != 1 && *name.start != '$')) return;
    u32 *kept = ARENA_NEW(&unit->arena, u32, 1);
    *kept = (u32)index;
    map_put(&unit->debug_names, debug_name_key(&parser->source->function, name), kept);
}

static void parse_registers(BodyParser *parser, const Specifiers *specifiers, Substring name) {
    Lexer *lexer = &parser->lexer;
    Binding binding = {.vector_width = specifiers->vector_width, .count = 1};
    bool is_range = lex_accept(lexer, "<");
    if (is_range) {
        binding.count = lex_u32(lexer);
        lex_expect(lexer, ">");
    }
    binding.first_register =
        add_registers(parser, specifiers->type, (u64)binding.count * binding.vector_width);
    if (is_range) keep_for_debugging(parser, name, binding.first_register);
    bind(parser, is_range ? &parser->register_ranges : &parser->names, name, binding);
}

static void parse_variable(BodyParser *parser, const Specifiers *specifiers, Substring name,
                           PtxLinkage linkage) {
    PtxVariable *variable = ARENA_NEW(&parser->unit->arena, PtxVariable, 1);
    parse_declarator(&parser->lexer, parser->unit, specifiers, name, variable);
    // MLIR declares dynamic shared memory as an empty array, which LLVM prints as one byte.
    bool is_dynamic = variable->space == PTX_SHARED && variable->size == 1 &&
                      starts_with(variable->name, "__dynamic_shmem_");
    variable->linkage = is_dynamic ? PTX_EXTERN : linkage;
    if (is_dynamic) variable->size = 0;
    VEC_PUSH(&parser->variables, variable);
    bind(parser, &parser->names, name, (Binding){.variable = variable});
}

// `P<2>` declares P0 and P1, which may be no arrays and have no initialiser. GCC's library passes
// arguments so.
static void parse_variable_range(BodyParser *parser, const Specifiers *specifiers, Substring name,
                                 PtxLinkage linkage) {
    Lexer *lexer = &parser->lexer;
    u32 count = lex_u32(lexer);
    lex_expect(lexer, ">");
    if (count > PTX_MAX_OPERANDS)
        lex_fail(lexer, "a range of variables exceeds the limit of %d", PTX_MAX_OPERANDS);
    if (!lex_at(lexer, ",") && !lex_at(lexer, ";")) lex_unexpected(lexer, "';'");
    for (u32 i = 0; i < count && !lexer->failed; i++) {
        char *numbered = xformat("%.*s%u", (int)name.length, name.start, i);
        const char *kept = arena_text(&parser->unit->arena, numbered, strlen(numbered));
        parse_variable(parser, specifiers, text_of(kept), linkage);
        free(numbered);
    }
}

static void parse_declaration(BodyParser *parser, PtxLinkage linkage) {
    Lexer *lexer = &parser->lexer;
    Specifiers specifiers = parse_specifiers(lexer);
    do {
        Substring name = lex_name(lexer);
        if (specifiers.space == PTX_REG)
            parse_registers(parser, &specifiers, name);
        else if (lex_accept(lexer, "<"))
            parse_variable_range(parser, &specifiers, name, linkage);
        else
            parse_variable(parser, &specifiers, name, linkage);
    } while (lex_accept(lexer, ","));
    lex_expect(lexer, ";");
}

// What follows `name:`.
static void parse_label(BodyParser *parser, Substring name) {
    Lexer *lexer = &parser->lexer;
    Label label = {{.kind = PTX_OPERAND_LIST}, parser->scope};
    void **slot = names_slot(&parser->labels, name);
    if (*slot && ((const Label *)*slot)->scope == parser->scope)
        lex_fail(lexer, "the label '%.*s' is defined twice", QUOTED(name));
    if (lex_accept(lexer, ".branchtargets") || lex_accept(lexer, ".calltargets")) {
        size_t use = parser->label_uses.count;
        label.meaning.items = parse_operands(parser, false, &label.meaning.count);
        while (use < parser->label_uses.count) parser->label_uses.items[use++].in_list = true;
        lex_expect(lexer, ";");
    } else if (lex_accept(lexer, ".callprototype")) {
        while (!lex_at(lexer, ";") && lexer->token.kind != TOKEN_END) lex_next(lexer);
        lex_expect(lexer, ";");
    } else {
        label.meaning =
            (PtxOperand){.kind = PTX_OPERAND_LABEL, .index = (u32)parser->instructions.count};
        keep_for_debugging(parser, name, parser->instructions.count);
        if (parser->unit->module.debug && !parser->source->first_label)
            parser->source->first_label = arena_text(&parser->unit->arena, name.start, name.length);
    }
    bind_slot(parser, slot, &label, sizeof label);
}

static const PtxInstruction *split_spelling(ParsedUnit *unit, Lexer *lexer, Substring spelling) {
    PtxInstruction *form = ARENA_NEW(&unit->arena, PtxInstruction, 1);
    const char *qualifiers[PTX_MAX_QUALIFIERS];
    PtxType types[PTX_MAX_QUALIFIERS];
    char *rest = arena_text(&unit->arena, spelling.start, spelling.length);
    form->spelling = arena_text(&unit->arena, spelling.start, spelling.length);
    form->opcode = strsep(&rest, ".");
    form->meaning = ARENA_NEW(&unit->arena, void *, 1);
    VEC_PUSH(&unit->meanings, form->meaning);
    while (rest) {
        if (form->qualifier_count + form->type_count == PTX_MAX_QUALIFIERS) {
            lex_fail(lexer, "more than the limit of %d qualifiers", PTX_MAX_QUALIFIERS);
            return form;
        }
        const char *word = strsep(&rest, ".");
        PtxType type = ptx_type_named(word, strlen(word));
        if (type)
            types[form->type_count++] = type;
        else
            qualifiers[form->qualifier_count++] = word;
    }
    form->qualifiers =
        arena_copy(&unit->arena, qualifiers, form->qualifier_count * sizeof *qualifiers);
    form->types = arena_copy(&unit->arena, types, form->type_count * sizeof *types);
    *names_slot(&unit->spellings, text_of(form->spelling)) = form;
    return form;
}

static const PtxInstruction *parse_spelling(BodyParser *parser, Substring opcode) {
    Lexer *lexer = &parser->lexer;
    char buffer[LONGEST_SPELLING];
    Substring spelling = {buffer, 0};
    for (Substring word = opcode;; word = lex_next(lexer).text) {
        if (word.length > sizeof buffer - spelling.length) {
            lex_fail(lexer, "an instruction's name exceeds the limit of %zu bytes", sizeof buffer);
            break;
        }
        memcpy(buffer + spelling.length, word.start, word.length);
        spelling.length += word.length;
        if (lexer->token.kind != TOKEN_DIRECTIVE) break;
    }
    const PtxInstruction *form = names_get(&parser->unit->spellings, spelling);
    return form ? form : split_spelling(parser->unit, lexer, spelling);
}

static void parse_instruction_or_label(BodyParser *parser) {
    Lexer *lexer = &parser->lexer;
    u32 line = lexer->token.line, count = 0;
    const char *text = lexer->token.text.start;
    const PtxOperand *guard = lex_accept(lexer, "@") ? parse_guard(parser) : NULL;
    if (lexer->token.kind != TOKEN_NAME) lex_unexpected(lexer, "an instruction");
    Substring name = lex_next(lexer).text;
    if (!guard && lex_accept(lexer, ":")) {
        parse_label(parser, name);
        return;
    }
    PtxInstruction instruction = *parse_spelling(parser, name);
    if (!lex_at(lexer, ";"))
        instruction.operands = parse_operands(parser, text_is(name, "call"), &count);
    lex_expect(lexer, ";");
    instruction.operand_count = (u16)count;
    instruction.guard = guard;
    instruction.used_bytes = parser->used_bytes;
    instruction.ptx_line = line;
    instruction.text = text;
    instruction.place = parser->place;
    instruction.place_is_guess = parser->place_is_guess;
    parser->used_bytes = 0;
    VEC_PUSH(&parser->instructions, instruction);
}

static void parse_body_pragma(BodyParser *parser) {
    static const char mask[] = "used_bytes_mask ";
    const char *text = parse_pragma(&parser->lexer, &parser->scratch);
    if (!strncmp(text, mask, strlen(mask)))
        parser->used_bytes = (u32)strtoul(text + strlen(mask), NULL, 0);
}

static void parse_block(BodyParser *parser);

static void parse_statement(BodyParser *parser) {
    Lexer *lexer = &parser->lexer;
    PtxLinkage linkage;
    if (lex_at(lexer, "{"))
        parse_block(parser);
    else if (lex_accept(lexer, ".loc"))
        parse_loc(parser);
    else if (lex_accept(lexer, ".pragma"))
        parse_body_pragma(parser);
    else if (lex_accept(lexer, ".file"))
        parse_file(lexer, parser->unit);
    else if (parse_linkage(lexer, &linkage) || at_space(lexer))
        parse_declaration(parser, linkage);
    else if (!lex_accept(lexer, ";"))
        parse_instruction_or_label(parser);
}

// Resolves the uses from `first` on whose label is in the closing scope, and keeps the others.
static void resolve_labels(BodyParser *parser, size_t first) {
    size_t kept = first;
    for (size_t i = first; i < parser->label_uses.count; i++) {
        LabelUse use = parser->label_uses.items[i];
        const Label *label = names_get(&parser->labels, text_of(use.operand->name));
        if (!label || label->scope != parser->scope)
            parser->label_uses.items[kept++] = use;
        else if (use.in_list && label->meaning.kind == PTX_OPERAND_LIST)
            lex_fail(&parser->lexer, "a list of targets names another list");
        else
            *use.operand = label->meaning;
    }
    parser->label_uses.count = kept;
}

static void parse_block(BodyParser *parser) {
    Lexer *lexer = &parser->lexer;
    size_t first_use = parser->label_uses.count, first_shadowed = parser->shadowed.count;
    lex_enter(lexer);
    parser->scope++;
    lex_expect(lexer, "{");
    while (!lex_at(lexer, "}") && lexer->token.kind != TOKEN_END) parse_statement(parser);
    lex_expect(lexer, "}");
    resolve_labels(parser, first_use);
    while (parser->shadowed.count > first_shadowed) {
        HiddenBinding shadowed = parser->shadowed.items[--parser->shadowed.count];
        *shadowed.slot = shadowed.binding;
    }
    parser->scope--;
    lex_leave(lexer);
}

static void bind_parameters(BodyParser *parser, const PtxVariable *const *params, u32 count) {
    for (u32 i = 0; i < count; i++) {
        Binding binding = {.variable = params[i]};
        if (params[i]->space == PTX_REG)
            binding = (Binding){.first_register = add_registers(parser, params[i]->type, 1)};
        bind(parser, &parser->names, text_of(params[i]->name), binding);
    }
}

static const PtxBody *finish(BodyParser *parser) {
    if (parser->label_uses.count) {
        LabelUse use = parser->label_uses.items[0];
        parser->lexer.token.line = use.line;
        lex_fail(&parser->lexer, "'%.120s' is not declared", use.operand->name);
    }
    if (parser->lexer.failed) return NULL;
    Arena *arena = &parser->unit->arena;
    PtxBody body = {
        .instructions = ARENA_COPY_VEC(arena, &parser->instructions),
        .registers = ARENA_COPY_VEC(arena, &parser->registers),
        .variables = ARENA_COPY_VEC(arena, &parser->variables),
        .instruction_count = (u32)parser->instructions.count,
        .register_count = (u32)parser->registers.count,
        .variable_count = (u32)parser->variables.count,
    };
    return arena_copy(arena, &body, sizeof body);
}

static const PtxBody *parse_body(ParsedUnit *unit, FunctionSource *source, Error *error) {
    const PtxFunction *function = &source->function;
    BodyParser parser = {
        .unit = unit, .source = source, .function_name = lasting_text(text_of(function->name))};
    parser.place = lasting_place((Place){.function = parser.function_name});
    lex_start(&parser.lexer, source->body_text, source->body_line, error);
    bind_parameters(&parser, function->results, function->result_count);
    bind_parameters(&parser, function->params, function->param_count);
    parse_block(&parser);
    const PtxBody *body = finish(&parser);
    arena_free(&parser.scratch);
    names_free(&parser.names);
    names_free(&parser.register_ranges);
    names_free(&parser.labels);
    map_free(&parser.latest_places);
    loc_history_free(&parser.history);
    VEC_FREE(&parser.shadowed);
    VEC_FREE(&parser.label_uses);
    VEC_FREE(&parser.operand_stack);
    VEC_FREE(&parser.instructions);
    VEC_FREE(&parser.registers);
    VEC_FREE(&parser.variables);
    return body;
}

const PtxBody *ptx_body(const PtxFunction *function, Error *error) {
    if (!function->has_body) {
        error_set(error, "the PTX declares %s but does not define it", function->name);
        return NULL;
    }
    ParsedUnit *unit = (ParsedUnit *)function->module;
    FunctionSource *source = (FunctionSource *)function;
    pthread_mutex_lock(&unit->lock);
    if (!source->body && !source->failure) {
        source->body = parse_body(unit, source, error);
        if (!source->body) source->failure = arena_copy(&unit->arena, error, sizeof *error);
    }
    if (source->failure) *error = *source->failure;
    const PtxBody *body = source->body;
    pthread_mutex_unlock(&unit->lock);
    return body;
}
