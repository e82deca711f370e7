// Writes a statement that updates one element as a call of an atomic.
#include "check/fix/change.h"

#include "base/text.h"

// A run of tokens, both ends included.
typedef struct TokenRun {
    const SourceToken *first, *last;
} TokenRun;

// `target` is combined with `operand`, or with 1 if that is empty.
typedef struct UpdateForm {
    TokenRun target, operand;
    const char *function;
    bool subtracts;
} UpdateForm;

static char *text_of_run(TokenRun run) {
    if (!run.first) return xformat("1");
    return xformat("%.*s", (int)(token_end(run.last) - run.first->start), run.first->start);
}

// The first of these tokens that is in no brackets, or NULL.
static const SourceToken *find_outermost(TokenRun run, const char *texts) {
    int depth = 0;
    for (const SourceToken *at = run.first; at <= run.last; at++) {
        if (!depth && token_is_one_of(at, texts)) return at;
        depth += token_is_one_of(at, "( [ {") - token_is_one_of(at, ") ] }");
    }
    return NULL;
}

// The token after a copy of `run` at `at`, or NULL if there is none.
static const SourceToken *past_copy(const SourceToken *at, TokenRun run) {
    for (; run.first <= run.last; run.first++, at++)
        if (at->length != run.first->length || memcmp(at->start, run.first->start, at->length) != 0)
            return NULL;
    return at;
}

// `x = x + v`, `x = max(x, v)` and `x = min(x, v)`.
static UpdateForm form_of_assignment(TokenRun target, TokenRun value) {
    const SourceToken *sign = past_copy(value.first, target);
    if (sign && token_is(sign, "+") &&
        !find_outermost(value, "<< >> < > <= >= == != & ^ | && || ?"))
        return (UpdateForm){target, {sign + 1, value.last}, .function = "atomicAdd"};
    if (!token_is_one_of(value.first, "max min") || !token_is(value.first + 1, "(") ||
        find_outermost((TokenRun){value.first + 2, value.last}, ")") != value.last)
        return (UpdateForm){0};
    const SourceToken *comma = past_copy(value.first + 2, target);
    if (!comma || !token_is(comma, ",")) return (UpdateForm){0};
    return (UpdateForm){target,
                        {comma + 1, value.last - 1},
                        .function = token_is(value.first, "max") ? "atomicMax" : "atomicMin"};
}

static UpdateForm form_of(TokenRun run) {
    if (run.first >= run.last || find_outermost(run, ",")) return (UpdateForm){0};
    const SourceToken *sign = find_outermost(run, "= += -= |= &= ^=");
    if (!sign) {
        bool before = token_is_one_of(run.first, "++ --");
        sign = before ? run.first : run.last;
        if (!token_is_one_of(sign, "++ --") || token_is(run.first, "*")) return (UpdateForm){0};
        return (UpdateForm){
            {run.first + before, run.last - !before}, {0}, "atomicAdd", token_is(sign, "--")};
    }
    TokenRun target = {run.first, sign - 1}, value = {sign + 1, run.last};
    if (sign == run.first || sign == run.last) return (UpdateForm){0};
    switch (*sign->start) {
    case '=': return form_of_assignment(target, value);
    case '|': return (UpdateForm){target, value, .function = "atomicOr"};
    case '&': return (UpdateForm){target, value, .function = "atomicAnd"};
    case '^': return (UpdateForm){target, value, .function = "atomicXor"};
    default: return (UpdateForm){target, value, "atomicAdd", token_is(sign, "-=")};
    }
}

// A member of a plain name is likely in an operator that local variables use too.
static bool may_be_local(TokenRun target) {
    return find_outermost(target, ".") && !find_outermost(target, "[ -> (");
}

// The compiler may give the body of `if (c) x += v;` the place of the `if`.
const Statement *update_at(KernelSource *source, const Place *place) {
    const Statement *statement = statement_at(source, place);
    while (statement && statement->children.count == 1 &&
           statement->children.items[0]->first->line == place->line)
        statement = statement->children.items[0];
    return statement && statement->kind == STATEMENT_SIMPLE ? statement : NULL;
}

// The compiler would have used one load for both, so a trial could not show that the other races.
static bool is_read_nearby(const Statement *statement, UpdateForm form) {
    const Statement *line = statement, *block = statement->parent;
    while (line->parent->parent && line->parent->first->line == statement->first->line)
        line = line->parent;
    while (!statement_has_braces(block)) block = block->parent->parent;
    for (const SourceToken *at = line->first;
         at < block->last && !memmem(at->start, at->length, "sync", 4); at++) {
        bool is_own = statement->first <= at &&
                      (form.operand.first ? at < form.operand.first : at < statement->last);
        if (!is_own && past_copy(at, form.target)) return true;
    }
    return false;
}

// Returns a store of the element, unless the statement stores a vector.
static const FlowStep *find_accesses(KernelSource *source, const Statement *statement,
                                     ElementUpdate *update) {
    const KernelFlow *flow = flow_of(source->kernel);
    const FlowStep *found = NULL;
    Map loads = {0};
    VEC_EACH (step, &flow->steps) {
        if (!flow_is_access(step) || update_at(source, step->instruction->place) != statement)
            continue;
        u64 word = flow_word(flow, step);
        if (flow_is_load(step)) map_put(&loads, word, step);
        if (!flow_is_store(step)) continue;
        // The compiler may keep the element in a register from one round of a loop to the next.
        const FlowStep *load = map_get(&loads, word);
        if (step->decoded->count > 1) return NULL;
        if (load) VEC_PUSH(&update->accesses, load->instruction);
        VEC_PUSH(&update->accesses, (found = step)->instruction);
    }
    map_free(&loads);
    return found;
}

// The type that the element is cast to, "" if it needs none, and NULL if there is no such atomic.
// There is none for `long`, and none that takes a volatile pointer.
static const char *cast_for(const FlowStep *store, const char *function) {
    PtxType type = store->instruction->types[0];
    bool adds = same_text(function, "atomicAdd"), compares = starts_with(function, "atomicM");
    bool plain = store->decoded->semantics == SEMANTICS_WEAK,
         unknown = type == PTX_B32 || type == PTX_B64;
    if (ptx_type_bits(type) < 32 || (unknown && (compares || !plain || type == PTX_B64)))
        return NULL;
    if (ptx_type_is_float(type))
        return !adds ? NULL : plain ? "" : type == PTX_F32 ? "float" : "double";
    if (ptx_type_bits(type) == 32 && plain) return "";
    return compares ? NULL : ptx_type_bits(type) == 32 ? "int" : "unsigned long long";
}

static char *address_of(TokenRun target) {
    bool is_pointer = token_is(target.first, "*") && target.first + 1 == target.last;
    return is_pointer ? text_of_run((TokenRun){target.last, target.last})
                      : xformat("&%s", text_of_run(target));
}

ElementUpdate update_of(KernelSource *source, const Statement *statement) {
    ElementUpdate update = {0};
    UpdateForm form = form_of((TokenRun){statement->first, statement->last - 1});
    if (!form.function || may_be_local(form.target) || is_read_nearby(statement, form))
        return update;
    const FlowStep *store = find_accesses(source, statement, &update);
    const char *cast = store ? cast_for(store, form.function) : NULL;
    if (!cast) return update;
    char *operand = text_of_run(form.operand);
    if (form.subtracts)
        operand = xformat(form.operand.first == form.operand.last ? "-%s%s" : "-%s(%s)",
                          *cast && form.operand.first ? xformat("(%s)", cast) : "", operand);
    update.atomic = xformat("%s(%s%s, %s);", form.function, *cast ? xformat("(%s *)", cast) : "",
                            address_of(form.target), operand);
    return update;
}
