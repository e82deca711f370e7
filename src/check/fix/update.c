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

// A plain name that is not that of the variable itself is a reference. Other calls of its function
// may bind it to a local variable, or to a type that has no atomic.
static bool may_be_reference(KernelSource *source, const FlowStep *store, TokenRun target) {
    const KernelFlow *flow = flow_of(source->kernel);
    const PtxVariable *variable = flow->root_variables[__builtin_ctzll(flow_roots(flow, store))];
    const char *name = text_of_run((TokenRun){target.first, target.first});
    return !find_outermost(target, "[ -> ( *") &&
           !(variable && (same_text(variable->name, name) ||
                          strstr(variable->name, xformat("%zu%s", strlen(name), name))));
}

// The compiler may give the body of `if (c) x += v;` the place of the `if`.
const Statement *update_at(KernelSource *source, const Place *place) {
    const Statement *statement = statement_of(source, place);
    while (statement && statement->children.count == 1 &&
           statement->children.items[0]->first->line == place->line)
        statement = statement->children.items[0];
    return statement && statement->kind == STATEMENT_SIMPLE ? statement : NULL;
}

// The compiler would have used one load for both, so a trial could not show that the other races.
// And whoever reads the element just before is likely to want the value that the atomic returns.
static bool is_read_nearby(const Statement *statement, UpdateForm form) {
    const Statement *block = statement->parent;
    while (!statement_has_braces(block)) block = block->parent->parent;
    const SourceToken *at = statement->first,
                      *start = block->parent ? block->parent->first : block->first;
    while (at > start && !token_syncs(at)) at--;
    for (; at < block->last && (at < statement->first || !token_syncs(at)); at++) {
        const SourceToken *after = past_copy(at, form.target);
        bool is_own = statement->first <= at && at < (form.operand.first ?: statement->last);
        bool is_declared = token_is_word(at - 1) && !token_is_one_of(at - 1, "else return");
        if (after && !is_own && !is_declared && !token_is(after, "=")) return true;
    }
    return false;
}

// The array, member or variable that a target names: the last word outside its brackets.
static const SourceToken *name_of(TokenRun target, u32 *indirections) {
    const SourceToken *name = NULL;
    int depth = 0;
    for (const SourceToken *at = target.first; at <= target.last; at++) {
        if (!depth && token_is_word(at))
            name = at,
            *indirections = token_is(target.first, "*") || token_is(target.first + 1, "*");
        *indirections += !depth && token_is(at, "[");
        depth += token_is(at, "[") - token_is(at, "]");
    }
    return name;
}

// Whether something earlier in the file reads like the declaration of a bit-field of that name, or
// of a pointer where the element is wide enough to be one.
static bool has_no_atomic(TokenRun target, bool is_wide) {
    u32 indirections = 0;
    const SourceToken *name = name_of(target, &indirections);
    for (const SourceToken *at = target.first - 1; name && at->length; at--) {
        if (!past_copy(at, (TokenRun){name, name})) continue;
        if (token_is(at + 1, ":") && isdigit((u8)*at[2].start) && !token_is(at - 1, "?"))
            return true;
        u32 levels = 0;
        const SourceToken *before = at - 1;
        for (; token_is_one_of(before, "* const __restrict__"); before--)
            levels += token_is(before, "*");
        if (is_wide && levels && token_is_word(before) &&
            levels + token_is(at + 1, "[") > indirections)
            return true;
    }
    return false;
}

// Returns a store of the element, unless the statement stores a vector or a local variable.
static const FlowStep *find_accesses(KernelSource *source, const Statement *statement,
                                     ElementUpdate *update) {
    const KernelFlow *flow = flow_of(source->kernel);
    const FlowStep *found = NULL;
    Map loads = {0};
    VEC_EACH (step, &flow->steps) {
        bool in_frame =
            step->kind == FLOW_COPY && step->stored && step->decoded->space != PTX_PARAM;
        if ((!flow_is_access(step) && !in_frame) ||
            update_at(source, step->instruction->place) != statement)
            continue;
        if (in_frame || flow_roots(flow, step) & ROOT_LOCAL) return NULL;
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
    if (!form.function || is_read_nearby(statement, form)) return update;
    const FlowStep *store = find_accesses(source, statement, &update);
    const char *cast = store ? cast_for(store, form.function) : NULL;
    if (!cast) return update;
    PtxType type = store->instruction->types[0];
    if (may_be_reference(source, store, form.target) ||
        has_no_atomic(form.target, type == PTX_U64 || type == PTX_S64) ||
        (form.subtracts && form.operand.first && type == PTX_B32))
        return update;
    // An unsigned operand must be converted before it is negated.
    const char *wider = type == PTX_F32 ? "float" : type == PTX_F64 ? "double" : cast;
    char *operand = text_of_run(form.operand);
    if (form.subtracts)
        operand = xformat(form.operand.first == form.operand.last ? "-%s%s" : "-%s(%s)",
                          *wider && form.operand.first ? xformat("(%s)", wider) : "", operand);
    update.atomic = xformat("%s(%s%s, %s);", form.function, *cast ? xformat("(%s *)", cast) : "",
                            address_of(form.target), operand);
    return update;
}
