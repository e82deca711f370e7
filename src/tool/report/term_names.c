// Says what a name in an expression stands for in one thread.
#include "tool/report/term_parser.h"

#include "tool/report/arguments.h"
#include "tool/report/words.h"

enum { DEEPEST_DEFINITION = 24, MOST_QUANTITIES = 2000 };

Vantage reader_vantage(const TermReader *reader, size_t index) {
    const Frame *frame = &reader->location->frames.items[index];
    bool is_listed = same_text(frame->file, reader->compiled_file);
    const LexedFile *file = lexed_file(frame->file ?: "", is_listed ? reader->compiled_lines : "");
    return (Vantage){file, lexeme_on_line(file, frame->line), frame->signature};
}

// NULL unless it is threadIdx.x or the like.
static const SourceTerm *builtin_term(const TermReader *reader, const char *path) {
    if (same_text(path, "warpSize")) return term_number(32, INT_TYPE);
    const NamedValue *size = value_named(reader->launch, VALUE_SIZE, path);
    if (size) return term_number((i64)size->number, UNSIGNED_TYPE);
    bool of_thread = starts_with(path, "threadIdx.");
    u32 axis = (u32)(path[strlen(path) - 1] - 'x'), indices[3];
    if ((!of_thread && !starts_with(path, "blockIdx.")) || axis > 2 || !reader->has_thread)
        return NULL;
    launch_indices(reader->launch, of_thread, of_thread ? reader->thread : reader->block, indices);
    return term_number(indices[axis], UNSIGNED_TYPE);
}

// An expression that must end at one of `ends`, or at the end of its text. NULL if it does not.
static const SourceTerm *parse_whole(const TermParser *outer, Vantage vantage, const Lexeme *first,
                                     const char *ends) {
    TermParser parser = {outer->reader, outer->frame, vantage, first, outer->depth + 1};
    if (!first || parser.depth > DEEPEST_DEFINITION ||
        outer->reader->quantities.count > MOST_QUANTITIES)
        return NULL;
    const SourceTerm *term = parse_term(&parser);
    return !parser.at->class || lexeme_is(parser.at, ends) ? term : NULL;
}

// Whether it has an unknown that is no loop's counter. With `unnamed`, only those without a name
// count.
static bool has_unknown(const SourceTerm *term, bool unnamed) {
    const Quantity *quantity = term ? term->quantity : NULL;
    if (quantity && (quantity->is_set || quantity->start)) return false;
    if (quantity)
        return quantity->definition ? !unnamed && has_unknown(quantity->definition, false)
                                    : !unnamed || !quantity->name;
    return term &&
           (has_unknown(term->operands[0], unnamed) || has_unknown(term->operands[1], unnamed) ||
            has_unknown(term->operands[2], unnamed));
}

static void define(Quantity *quantity, const SourceTerm *definition,
                   const Declaration *declaration) {
    if (!definition || has_unknown(definition, true)) return;
    bool is_auto = !declaration->specifiers || lexeme_is(declaration->name - 1, "auto") ||
                   lexeme_is(declaration->name - 2, "auto");
    if (is_auto || (quantity->type.rank && !quantity->type.strides[0] && definition->type.rank))
        quantity->type = definition->type;
    if (quantity->type.bits && !quantity->type.rank == !definition->type.rank)
        quantity->definition = definition;
}

static void set_from(Quantity *quantity, const NamedValue *value) {
    char *end = NULL;
    if (!value) return;
    quantity->value = (i64)strtoull(value->text, &end, 0);
    quantity->is_set = end != value->text && !*end;
    if (quantity->is_set && !quantity->type.bits)
        quantity->type = *value->text == '-' || quantity->value <= INT32_MAX ? INT_TYPE : LONG_TYPE;
    if (quantity->is_set && starts_with(value->text, "0x"))
        quantity->type.rank = MAX(quantity->type.rank, 1), quantity->type.bits = 64;
}

static Vantage vantage_of(const TermParser *parser, const Declaration *declaration,
                          const Lexeme *at) {
    return (Vantage){declaration->file, at, parser->vantage.signature};
}

// `for (int k = start; condition; k += step)`
static void read_loop(const TermParser *parser, Quantity *counter, const SourceTerm *self,
                      const Declaration *declaration) {
    const Lexeme *test = lexeme_find(declaration->name, ";"),
                 *step = test->class ? lexeme_find(test + 1, ";") : test;
    const Lexeme *close = declaration->name->parent->partner;
    if (step >= close) return;
    const Lexeme *name = step + 1 + lexeme_is(step + 1, "++ --"),
                 *op = name == step + 1 ? name + 1 : step + 1;
    if (!same_span(name->text, declaration->name->text) || op->text.length < 2) return;
    Vantage inside = vantage_of(parser, declaration, close);
    const SourceTerm *amount = lexeme_is(op, "++ --") ? term_number(1, INT_TYPE)
                                                      : parse_whole(parser, inside, op + 1, ") ,");
    const SourceTerm *start = parse_whole(
        parser, vantage_of(parser, declaration, declaration->name), declaration->value, "; ,");
    counter->start = self; // so that its condition may name it
    const SourceTerm *condition = parse_whole(parser, inside, test + 1, ";");
    bool known = amount && start && condition && !has_unknown(amount, false) &&
                 !has_unknown(start, false) && !has_unknown(condition, false);
    counter->start = known ? start : NULL;
    counter->condition = condition;
    if (known)
        counter->next =
            term_binary(parser->reader, strndup(op->text.start, op->text.length - 1), self, amount);
}

static void read_array(const TermParser *parser, Quantity *array, const Declaration *declaration,
                       SourceType element) {
    element.stars++;
    TermType type = term_type(parser->reader, element);
    u64 size = type.strides[0];
    type.rank = 0;
    for (const Lexeme *open = declaration->name + 1; lexeme_is(open, "[") && type.rank < MOST_RANK;
         open = open->partner + 1) {
        const SourceTerm *count =
            parse_whole(parser, vantage_of(parser, declaration, declaration->name), open + 1, "]");
        i64 value = 0;
        array->counts[type.rank++] =
            count && !declaration->name->doubtful && term_value(count, &value) ? (u64)value : 0;
    }
    for (u32 i = type.rank; i-- > 0; size *= array->counts[i]) type.strides[i] = size;
    array->type = type;
    array->is_array = array->is_set = declaration->as == DECLARED_VARIABLE;
}

// The only call of the function in the statement of the calling frame. A lambda goes by any name.
static const Lexeme *call_in(Vantage caller, const Lexeme *callee) {
    const Lexeme *found = NULL, *end = lexeme_find(caller.at, "; {");
    while (end->class && end[1].class && end[1].line == caller.at->line)
        end = lexeme_find(end + 1, "; {");
    for (const Lexeme *at = caller.at; at < end; at++) {
        bool is_call =
            at->class == LEXEME_WORD && lexeme_is(at + 1, "( <") && !lexeme_is(at, "if for while");
        if (!is_call || (callee->class == LEXEME_WORD && !lexeme_is(callee, "__device__ __host__")
                             ? !same_span(at->text, callee->text)
                             : !lexeme_is(at + 1, "(")))
            continue;
        if (found) return NULL;
        found = lexeme_find(at, "( ;");
    }
    return lexeme_is(found, "(") ? found : NULL;
}

static const SourceTerm *path_term(TermParser *parser, const Lexeme *first, const char *members);

static const SourceTerm *argument_term(const TermParser *parser, const Declaration *declaration,
                                       const char *members) {
    TermParser caller = {parser->reader, parser->frame + 1,
                         reader_vantage(parser->reader, parser->frame + 1), NULL,
                         parser->depth + 1};
    const Lexeme *open = call_in(caller.vantage, declaration->name->parent - 1);
    if (!open || !(caller.at = lexeme_argument(open, parameter_position(declaration->name))))
        return NULL;
    caller.vantage.at = caller.at;
    if (!*members) return parse_whole(&caller, caller.vantage, caller.at, ", )");
    return caller.at->class == LEXEME_WORD && lexeme_is(caller.at + 1, ", )")
               ? path_term(&caller, caller.at, members)
               : NULL;
}

static void read_parameter(const TermParser *parser, Quantity *quantity,
                           const Declaration *declaration, const char *members) {
    const Frames *frames = &parser->reader->location->frames;
    const SourceTerm *argument = NULL;
    if (parser->frame + 1 == frames->count) {
        if (span_is(declaration->name->parent[-1].text,
                    unqualified(frames->items[parser->frame].function ?: "")))
            set_from(quantity, value_named(parser->reader->launch, VALUE_ARGUMENT, quantity->name));
    } else if ((argument = argument_term(parser, declaration, members))) {
        if (*members) quantity->type = argument->type;
        define(quantity, argument, declaration);
    }
}

// A member of a functor, or a captured variable, is in a struct among the kernel's arguments.
static void read_from_closure(TermReader *reader, Quantity *quantity, bool is_member) {
    char *suffix = xformat(".%s", quantity->name);
    const NamedValue *found = NULL;
    u32 count = 0;
    VEC_EACH (value, reader->launch)
        if (value->kind == VALUE_ARGUMENT && ends_with(value->name, suffix)) found = value, count++;
    free(suffix);
    if (is_member && count == 1) set_from(quantity, found);
    if (quantity->is_set || !quantity->type.rank || !reader->sole_pointer) return;
    quantity->is_set = reader->guessed = true;
    quantity->value = (i64)reader->sole_pointer;
}

static void read_meaning(TermParser *parser, const SourceTerm *self, const Declaration *declaration,
                         const char *members, bool is_steady) {
    Quantity *quantity = self->quantity;
    SourceType type = type_declared(declaration, parser->vantage);
    if (!*members && !type.is_reference) quantity->type = term_type(parser->reader, type);
    if (!*members && declaration->name && lexeme_is(declaration->name + 1, "["))
        read_array(parser, quantity, declaration, type);
    // Anything may change a variable outside the function: the host, or another file.
    bool is_constant =
        !declaration->specifiers ||
        lexeme_find(declaration->specifiers, "const constexpr = ;") < declaration->name;
    if (quantity->is_array || !is_steady || (declaration->outside && (!is_constant || type.stars)))
        return;
    if (declaration->as == DECLARED_PARAMETER && !declaration->outside)
        read_parameter(parser, quantity, declaration, members);
    else if (!*members && !type.is_reference)
        define(quantity,
               parse_whole(parser, vantage_of(parser, declaration, declaration->name),
                           declaration->value, "; , ) }"),
               declaration);
}

static const NamedValue *debug_value(const TermReader *reader, const char *name) {
    const NamedValue *found = NULL;
    VEC_EACH (value, &reader->location->values)
        if (value->kind == VALUE_VARIABLE && value->number == reader->location->lead &&
            same_text(value->name, name))
            found = value;
    return found;
}

// Differs for two places at which the variable may have different values. 0 if it never changed.
static u64 age_at(const Declaration *declaration, const Lexeme *at) {
    return changes_before(declaration, at) +
           ((u64)changes_before(declaration, loop_horizon(declaration, at)) << 32);
}

static bool is_counter(const Declaration *declaration) {
    const Lexeme *open = declaration->name->parent;
    return lexeme_is(open, "(") && lexeme_is(open - 1, "for") &&
           changes_before(declaration, open->partner) == 1 &&
           changes_before(declaration, statement_end(open - 1)) == 1;
}

static const SourceTerm *variable_term(TermParser *parser, const Declaration *declaration,
                                       const char *path, const char *members) {
    TermReader *reader = parser->reader;
    bool is_here = declaration->name && declaration->file == parser->vantage.file;
    bool counts = is_here && is_counter(declaration),
         is_own = parser->frame == reader->location->lead && !declaration->outside;
    u64 age = is_here && !counts ? age_at(declaration, parser->vantage.at) : 0;
    u64 identity = hash_mix(hash_mix(hash_mix(hash_text(path), (uintptr_t)declaration->name), age),
                            parser->frame);
    VEC_EACH (known, &reader->quantities)
        if ((*known)->identity == identity)
            return term_new((SourceTerm){"quantity", (*known)->type, .quantity = *known});
    SourceTerm *self = (SourceTerm *)term_unknown(reader, (TermType){0});
    Quantity *quantity = self->quantity;
    quantity->name = path;
    quantity->identity = identity;
    quantity->is_shown = is_own && (counts || age == age_at(declaration, reader->use));
    if (declaration->as) read_meaning(parser, self, declaration, members, !age && !counts);
    if ((*members || !declaration->as) && lexeme_is(parser->at, "[") && !quantity->type.strides[0])
        quantity->type = (TermType){64, true, 1, {reader->element_size}};
    if (!quantity->is_set &&
        (!quantity->definition || (declaration->outside && has_unknown(self, false))) && !age &&
        (declaration->outside || (*members && declaration->as == DECLARED_PARAMETER &&
                                  parser->frame + 1 == reader->location->frames.count)))
        read_from_closure(reader, quantity, declaration->as == DECLARED_MEMBER);
    if (quantity->is_shown && !quantity->is_set && has_unknown(self, false) &&
        (!quantity->type.rank || reader->is_global))
        set_from(quantity, debug_value(reader, path));
    if (!quantity->type.bits && !quantity->is_set) quantity->is_shown = false;
    self->type = quantity->type;
    if (counts && !quantity->is_set && quantity->type.bits)
        read_loop(parser, quantity, self, declaration);
    return self;
}

// A macro is put in as it is written, so it is one term only if it is one token or in brackets.
static const SourceTerm *text_term(TermParser *parser, const Declaration *declaration) {
    const Lexeme *first = declaration->value;
    bool is_one =
        first && (declaration->name || !lexeme_after(first + lexeme_is(first, "-"))->class);
    return (is_one ? parse_whole(parser, parser->vantage, first, "") : NULL)
               ?: term_unknown(parser->reader, LONG_TYPE);
}

static const SourceTerm *path_term(TermParser *parser, const Lexeme *first, const char *members) {
    char *path = xformat("%.*s%s", (int)first->text.length, first->text.start, members);
    const SourceTerm *builtin = builtin_term(parser->reader, path);
    if (builtin) return builtin;
    Declaration declaration = declaration_of(first->text, parser->vantage);
    if (declaration.as != DECLARED_TEXT) return variable_term(parser, &declaration, path, members);
    return *members ? term_unknown(parser->reader, LONG_TYPE) : text_term(parser, &declaration);
}

const SourceTerm *parse_term_name(TermParser *parser) {
    if (lexeme_is(parser->at, "this") && lexeme_is(parser->at + 1, "->") && parser->at[2].class)
        parser->at += 2;
    const Lexeme *first = parser->at++;
    const char *members = "";
    for (; lexeme_is(parser->at, ".") && parser->at[1].class == LEXEME_WORD &&
           !lexeme_is(parser->at + 2, "(");
         parser->at += 2)
        members =
            xformat("%s.%.*s", members, (int)parser->at[1].text.length, parser->at[1].text.start);
    return path_term(parser, first, members);
}
