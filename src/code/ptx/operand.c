// The operands of an instruction, with their names resolved.
#include "code/ptx/parser.h"

enum { LONGEST_REGISTER_NUMBER = 7 };

// The innermost declaration of a name. `*reg` gets the register that it means, if any.
static const Binding *look_up(const BodyParser *parser, Substring name, u32 *reg) {
    const Binding *found = names_get(&parser->names, name);
    if (found) *reg = found->first_register;
    u32 number = 0, scale = 1;
    for (size_t digits = 1; digits <= LONGEST_REGISTER_NUMBER && digits < name.length; digits++) {
        char digit = name.start[name.length - digits];
        if (digit < '0' || digit > '9') break;
        number += (u32)(digit - '0') * scale;
        scale *= 10;
        if (digit == '0' && digits > 1) continue;
        const Binding *range =
            names_get(&parser->register_ranges, (Substring){name.start, name.length - digits});
        while (range && number >= range->count) range = range->outer;
        if (range && (!found || range->scope > found->scope)) {
            found = range;
            *reg = range->first_register + number * range->vector_width;
        }
    }
    return found;
}

static PtxOperand parse_vector_register(BodyParser *parser, u32 first, u32 width) {
    Lexer *lexer = &parser->lexer;
    if (lexer->token.kind != TOKEN_DIRECTIVE) {
        PtxOperand *items = ARENA_NEW(&parser->unit->arena, PtxOperand, width);
        for (u32 i = 0; i < width; i++)
            items[i] = (PtxOperand){.kind = PTX_OPERAND_REG, .index = first + i};
        return (PtxOperand){.kind = PTX_OPERAND_VECTOR, .count = width, .items = items};
    }
    static const char components[] = "xyzwrgba";
    Substring suffix = lex_next(lexer).text;
    const char *found = suffix.length == 2 ? strchr(components, suffix.start[1]) : NULL;
    u32 component = found ? (u32)(found - components) % 4 : width;
    if (component >= width) lex_fail(lexer, "the vector has no component '%.*s'", QUOTED(suffix));
    return (PtxOperand){.kind = PTX_OPERAND_REG, .index = first + component};
}

static PtxOperand parse_register(BodyParser *parser, const Binding *binding, u32 reg) {
    if (binding->vector_width > 1) return parse_vector_register(parser, reg, binding->vector_width);
    PtxOperand operand = {.kind = PTX_OPERAND_REG, .index = reg};
    if (parser->lexer.token.kind == TOKEN_DIRECTIVE) {
        Substring selector = lex_next(&parser->lexer).text;
        operand.name = arena_text(&parser->unit->arena, selector.start + 1, selector.length - 1);
    }
    return operand;
}

static PtxOperand parse_special(BodyParser *parser, Substring name) {
    Token *next = &parser->lexer.token;
    if (next->kind == TOKEN_DIRECTIVE && next->text.start == name.start + name.length)
        name.length += lex_next(&parser->lexer).text.length;
    return (PtxOperand){.kind = PTX_OPERAND_SPECIAL,
                        .name = arena_text(&parser->unit->arena, name.start, name.length)};
}

static PtxOperand parse_named(BodyParser *parser) {
    Lexer *lexer = &parser->lexer;
    u32 line = lexer->token.line, reg = 0;
    Substring name = lex_name(lexer);
    if (text_is(name, "_")) return (PtxOperand){.kind = PTX_OPERAND_SINK};
    const Binding *binding = look_up(parser, name, &reg);
    if (binding && !binding->variable) return parse_register(parser, binding, reg);
    const PtxVariable *variable =
        binding ? binding->variable : names_get(&parser->unit->variables, name);
    if (variable)
        return (PtxOperand){
            .kind = PTX_OPERAND_VARIABLE, .variable = variable, .value = parse_offset(lexer)};
    const PtxFunction *function = names_get(&parser->unit->functions, name);
    if (function) return (PtxOperand){.kind = PTX_OPERAND_FUNCTION, .function = function};
    if (name.start[0] == '%') return parse_special(parser, name);
    return (PtxOperand){.kind = PTX_OPERAND_LABEL,
                        .index = line,
                        .name = arena_text(&parser->scratch, name.start, name.length)};
}

// Moves the operands above `base` from the stack to their final place.
static PtxOperand *pop_operands(BodyParser *parser, size_t base, u32 *count) {
    *count = (u32)(parser->operand_stack.count - base);
    if (*count > PTX_MAX_OPERANDS)
        lex_fail(&parser->lexer, "more than the limit of %d operands", PTX_MAX_OPERANDS);
    PtxOperand *items = ARENA_NEW(&parser->unit->arena, PtxOperand, *count);
    for (u32 i = 0; i < *count; i++) {
        items[i] = parser->operand_stack.items[base + i];
        if (items[i].kind == PTX_OPERAND_LABEL)
            VEC_PUSH(&parser->label_uses, (LabelUse){&items[i], items[i].index, false});
    }
    parser->operand_stack.count = base;
    return items;
}

static void push_operand(BodyParser *parser, PtxOperand operand) {
    VEC_PUSH(&parser->operand_stack, operand);
}

static PtxOperand parse_operand(BodyParser *parser, bool is_call);

static PtxOperand parse_address(BodyParser *parser) {
    Lexer *lexer = &parser->lexer;
    size_t base = parser->operand_stack.count;
    PtxOperand address = {.kind = PTX_OPERAND_ADDRESS}, first = parse_operand(parser, false);
    if (first.kind == PTX_OPERAND_VARIABLE) {
        address.value = first.value;
        first.value = 0;
    } else if (first.kind == PTX_OPERAND_REG) {
        address.value = parse_offset(lexer);
    } else if (first.kind == PTX_OPERAND_LABEL || first.kind == PTX_OPERAND_SPECIAL) {
        lex_fail(lexer, "'%.120s' is not declared", first.name);
    } else if (first.kind != PTX_OPERAND_INT) {
        lex_fail(lexer, "an address needs a register, a variable or a number");
    }
    push_operand(parser, first);
    while (lex_accept(lexer, ",")) push_operand(parser, parse_operand(parser, false));
    address.items = pop_operands(parser, base, &address.count);
    lex_expect(lexer, "]");
    lex_accept(lexer, ".unified");
    return address;
}

static PtxOperand parse_group(BodyParser *parser, PtxOperandKind kind, const char *closer) {
    PtxOperand group = {.kind = kind};
    if (!lex_at(&parser->lexer, closer)) group.items = parse_operands(parser, false, &group.count);
    lex_expect(&parser->lexer, closer);
    return group;
}

// `!p` or `-r`, as opposed to `!0` or `-1`.
static bool accept_negation(Lexer *lexer) {
    if (!lex_at(lexer, "!") && !lex_at(lexer, "-")) return false;
    Lexer ahead = *lexer;
    lex_next(&ahead);
    if (!at_symbol(&ahead)) return false;
    *lexer = ahead;
    return true;
}

static PtxOperand parse_single(BodyParser *parser, bool is_call) {
    Lexer *lexer = &parser->lexer;
    bool negated = accept_negation(lexer);
    if (at_symbol(lexer)) {
        PtxOperand operand = parse_named(parser);
        operand.negated = negated;
        return operand;
    }
    if (lex_accept(lexer, "[")) return parse_address(parser);
    if (lex_accept(lexer, "{")) return parse_group(parser, PTX_OPERAND_VECTOR, "}");
    if (is_call && lex_accept(lexer, "(")) return parse_group(parser, PTX_OPERAND_LIST, ")");
    Constant constant = parse_constant(lexer);
    return (PtxOperand){.kind = constant.kind, .value = constant.bits};
}

static PtxOperand parse_operand(BodyParser *parser, bool is_call) {
    Lexer *lexer = &parser->lexer;
    lex_enter(lexer);
    PtxOperand operand = parse_single(parser, is_call);
    if (lex_accept(lexer, "|")) {
        size_t base = parser->operand_stack.count;
        push_operand(parser, operand);
        push_operand(parser, parse_single(parser, false));
        operand = (PtxOperand){.kind = PTX_OPERAND_PAIR};
        operand.items = pop_operands(parser, base, &operand.count);
    }
    lex_leave(lexer);
    return operand;
}

const PtxOperand *parse_operands(BodyParser *parser, bool is_call, u32 *count) {
    size_t base = parser->operand_stack.count;
    do push_operand(parser, parse_operand(parser, is_call));
    while (lex_accept(&parser->lexer, ","));
    return pop_operands(parser, base, count);
}

const PtxOperand *parse_guard(BodyParser *parser) {
    PtxOperand guard = parse_single(parser, false);
    if (guard.kind != PTX_OPERAND_REG) lex_fail(&parser->lexer, "a guard must be a register");
    return arena_copy(&parser->unit->arena, &guard, sizeof guard);
}
