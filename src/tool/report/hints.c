#include "tool/report/hints.h"

#include "finding/question.h"
#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <inttypes.h>

enum { MOST_GROWTH = 4, DEEPEST_NAME = 6 };

static void replace_help(Record *finding, const char *cause, const char *help) {
    finding->helps.count = 0;
    VEC_PUSH(&finding->helps, help);
    record_set_cause(finding, cause);
}

// How far the address moves when the variable grows by one; 0 if that is unknown.
static i64 step_of(const AccessReading *reading, Quantity *quantity) {
    Quantity kept = *quantity;
    i64 before = 0, after = 0;
    if (quantity->type.rank || !term_value(reading->address, &before) ||
        !term_value(&(SourceTerm){"quantity", quantity->type, .quantity = quantity},
                    &quantity->value))
        return 0;
    quantity->is_set = true;
    quantity->value++;
    bool known = term_value(reading->address, &after);
    *quantity = kept;
    return known ? (i64)((u64)after - (u64)before) : 0;
}

// Whether so many bytes are all of the object, one of its rows, or the step of another variable.
static bool is_extent(const Record *finding, const AccessReading *reading, const Quantity *variable,
                      i64 bytes) {
    i64 start = 0;
    term_value(reading->pointer, &start);
    bool found = bytes == record_number(finding, "object_size", 0) - (start - reading->origin);
    for (u32 i = 0; i + 1 < reading->rank; i++)
        found |= (u64)bytes == reading->pointer->type.strides[i];
    VEC_EACH (other, &reading->reader.quantities)
        found |= *other != variable && bytes > step_of(reading, (Quantity *)variable) &&
                 bytes == step_of(reading, *other);
    return found && bytes > 0;
}

// Whether the comparison is a condition for reaching `use`: `i <= n` around it, or `i > n` before a
// return.
static bool guards(const Lexeme *sign, const Lexeme *use) {
    const Lexeme *open = sign->parent;
    while (lexeme_is(open, "(") && !lexeme_is(open - 1, "if for while")) open = open->parent;
    if (!lexeme_is(open, "(") || !lexeme_is(sign - 2, "( ; && ||") || sign[-1].class != LEXEME_WORD)
        return false;
    if (lexeme_is(sign, "<=")) return use <= statement_end(open->partner + 1);
    const Lexeme *body = open->partner + 1 + lexeme_is(open->partner + 1, "{");
    return lexeme_is(body, "return continue break") && open->parent && use < open->parent->partner;
}

// A <= is to blame only if its bound is an extent of the array. One that spans a stencil is right.
static bool blame_bound(Record *finding, AccessReading *reading, const Lexeme *sign) {
    const Lexeme *end = sign + 1;
    const SourceTerm *variable = term_read_name(&reading->reader, &(const Lexeme *){sign - 1});
    i64 value = 0, bound = 0;
    if (!variable->quantity || !term_value(variable, &value) ||
        !term_value(term_read_sum(&reading->reader, &end), &bound) || value != bound ||
        !is_extent(finding, reading, variable->quantity,
                   (i64)((u64)bound * (u64)step_of(reading, variable->quantity))))
        return false;
    const char *name = variable->quantity->name, *limit = sign[1].text.start;
    int length = (int)(end[-1].text.start + end[-1].text.length - limit);
    bool inclusive = lexeme_is(sign, "<=");
    replace_help(finding, "inclusive-bound",
                 xformat("%s %s %.*s on line %u lets %s reach %" PRId64
                         ", which is one too many: indices run from 0 to %" PRId64
                         ". Write %s %s %.*s, unless that element is meant to exist",
                         name, inclusive ? "<=" : ">", length, limit, sign->line, name, bound,
                         bound - 1, name, inclusive ? "<" : ">=", length, limit));
    return true;
}

static void blame_size(Record *finding, const AccessReading *reading, const Quantity *array) {
    u64 stride = array->type.strides[0],
        count = (u64)record_number(finding, "object_size", 0) / stride;
    u64 last = (u64)record_number(finding, "offset_last", 0) / stride;
    if (reading->rank == 1 && last >= count && last < MOST_GROWTH * count) {
        replace_help(finding, "array-too-small",
                     xformat("the index goes as far as %s[%" PRIu64
                             "], so %s would need %s and has %s. Make it that long if all of those "
                             "are meant, as for a halo. Otherwise guard the index",
                             array->name, last, array->name, counted(last + 1, "element"),
                             grouped(count)));
    }
    for (u32 i = 0; reading->rank > 1 && reading->has_indices && i < reading->rank; i++)
        if (array->counts[i] &&
            (u64)reading->indices[i] - array->counts[i] < MOST_GROWTH * array->counts[i])
            replace_help(finding, "array-too-small",
                         xformat("subscript %u of %s is %" PRId64
                                 ", and that dimension has %s. Check the order of the subscripts. "
                                 "Make the array larger if such indices are meant, as for a halo",
                                 i + 1, array->name, reading->indices[i],
                                 counted(array->counts[i], "element")));
}

void hint_at_overrun(Record *finding, AccessReading *reading) {
    const char *cause = record_string(finding, "cause", "off-by-one");
    bool is_vague = same_text(cause, "off-by-one");
    if (reading->certainty < READING_SOLVED || record_number(finding, "offset", -1) < 0 ||
        !(is_vague || same_text(cause, "more-threads-than-elements") ||
          same_text(cause, "dynamic-shared-too-small")))
        return;
    const Lexeme *use = reading->reader.use, *function = use;
    while (function->parent && !lexeme_is(function->parent - 1, "namespace") &&
           !lexeme_is(function->parent - 2, "namespace"))
        function = function->parent;
    for (const Lexeme *sign = use; sign > function; sign--)
        if (lexeme_is(sign, "<= >") && guards(sign, use) && blame_bound(finding, reading, sign))
            return;
    const Quantity *array = term_root(reading->pointer);
    if (is_vague && reading->certainty == READING_EXACT && array->is_array &&
        array == reading->pointer->quantity)
        blame_size(finding, reading, array);
}

void hint_at_library(Record *finding) {
    const Frame *lead = finding_lead(finding);
    if (finding->kind != FINDING_OUT_OF_BOUNDS || !record_fact(finding, "threads") ||
        !record_fact(finding, "offset") ||
        !same_text(record_string(finding, "space", ""), "global") || !lead->function ||
        !frame_is_library(lead))
        return;
    replace_help(
        finding, "range-for-library",
        "this is a library's own kernel, so look at the call that launched it: a range or a "
        "count that it was given does not fit this buffer");
}

void hint_at_tile(Record *finding) {
    const char *cause = record_string(finding, "cause", "off-by-one");
    if (finding->kind != FINDING_OUT_OF_BOUNDS || !finding->locations.count ||
        !record_fact(finding, "offset") ||
        !(same_text(cause, "off-by-one") || same_text(cause, "more-threads-than-elements")))
        return;
    const Location *access = &finding->locations.items[0];
    const char *callee = access->lead ? access->frames.items[access->lead - 1].function : NULL;
    if (callee && starts_with(callee, "nvcuda::wmma::"))
        replace_help(finding, "tile-does-not-fit",
                     "wmma moves a whole tile. Check its start and the leading dimension, and pad "
                     "the matrix to a whole number of tiles");
}

// Whether the lambda around a position copies the object, with [*this].
static bool copies_object(const Lexeme *at) {
    for (const Lexeme *open = at->parent; open; open = open->parent)
        for (const Lexeme *before = open; lexeme_is(open, "{") && before > statement_start(open);
             before--)
            if (lexeme_is(before, "this") && lexeme_is(before - 1, "*") &&
                lexeme_is(before->parent, "["))
                return true;
    return false;
}

// In "Ramp::fill::{lambda#1}::operator()", that is Ramp. Empty unless the function is such a
// lambda.
static Span class_around(const char *function) {
    const char *end = function ? strstr(function, "::{lambda") : NULL;
    if (end) end = memrchr(function, ':', (size_t)(end - function));
    if (!end || end == function) return (Span){0};
    const char *start = memrchr(function, ':', (size_t)(--end - function));
    start = start ? start + 1 : function;
    return (Span){start, (size_t)(end - start)};
}

// The first name in the frame's statement that goes through `this`, or NULL.
static const Lexeme *member_used(const TermReader *reader, size_t index) {
    const Frame *frame = &reader->location->frames.items[index];
    Span class_name = class_around(frame->function), statement = statement_at(frame);
    if (!class_name.start || !statement.start) return NULL;
    Vantage vantage = reader_vantage(reader, index);
    for (const Lexeme *at = lexeme_at(vantage.file, statement.start);
         at->class && at->text.start < statement.start + statement.length; at++) {
        if (at->class != LEXEME_WORD || lexeme_is(at - 1, ". -> ::") || copies_object(at)) continue;
        if (lexeme_is(at, "this")) return lexeme_is(at + 1, "->") ? at + 2 : at;
        vantage.at = at;
        Declaration named = declaration_of(at->text, vantage);
        bool may_be_member = !named.as || (named.name && named.name->doubtful);
        if (named.as == DECLARED_MEMBER ||
            (may_be_member && class_has_member(vantage.file, class_name, at->text)))
            return at;
    }
    return NULL;
}

void hint_at_capture(Record *finding, TermReader *reader) {
    if (same_text(record_string(finding, "cause", ""), "shallow-copy")) return;
    for (size_t i = reader->location->lead; i < reader->location->frames.count; i++) {
        const Lexeme *member = member_used(reader, i);
        if (!member) continue;
        char *name = strndup(member->text.start, member->text.length);
        finding->message =
            xformat("%.*s uses the member %s through this, which points to host memory",
                    (int)strcspn(finding->message, " "), finding->message, name);
        replace_help(finding, "captured-this",
                     lexeme_is(member + 1, "(")
                         ? "a lambda that calls a member function captures this, and not the "
                           "object. Capture a copy with [=, *this]"
                         : xformat("a lambda that names a member captures this, and not the "
                                   "member. Copy it to a local variable before "
                                   "the lambda, as in auto %s = this->%s, or capture a copy of the "
                                   "object with [=, *this]",
                                   name, name));
        return;
    }
}

typedef VEC(const Lexeme *) Ingredients;

// Lists the tokens of an expression, and those of the declarations of its names.
static void gather(Ingredients *all, Vantage vantage, const Lexeme *first, const Lexeme *end,
                   u32 depth) {
    for (const Lexeme *at = first; at && at->class && at < end && depth < DEEPEST_NAME; at++) {
        VEC_PUSH(all, at);
        if (at->class != LEXEME_WORD || lexeme_is(at - 1, ". ->")) continue;
        Declaration named = declaration_of(at->text, vantage);
        const Lexeme *from = named.as == DECLARED_TEXT       ? named.value
                             : named.as == DECLARED_VARIABLE ? named.name + 1
                                                             : NULL;
        Vantage there =
            named.as == DECLARED_VARIABLE ? (Vantage){named.file, named.name, NULL} : vantage;
        if (from) gather(all, there, from, lexeme_find(from, ", ;"), depth + 1);
    }
}

// The bracket after the only name on the location's line that holds this text; else NULL.
static const Lexeme *call_at(const Location *location, const char *part, Vantage *vantage) {
    const Frame *frame = location_lead(location);
    const LexedFile *file = lexed_file(frame->file ?: "", xformat("%u ", frame->line));
    const Lexeme *found = NULL;
    for (const Lexeme *at = lexeme_on_line(file, frame->line); at->class && at->line == frame->line;
         at++) {
        if (!starts_with(at->text.start, "cu") ||
            !memmem(at->text.start, at->text.length, part, strlen(part)) || !lexeme_is(at + 1, "("))
            continue;
        if (found) return NULL;
        found = at + 1;
    }
    *vantage = (Vantage){file, found, frame->signature};
    return found;
}

static Ingredients ingredients_of(Vantage call, size_t index) {
    Ingredients all = {0};
    const Lexeme *first = lexeme_argument(call.at, index);
    if (first) gather(&all, call, first, lexeme_find(first, ","), 0);
    return all;
}

static bool has_any(const Ingredients *all, const char *choices) {
    VEC_EACH (each, all)
        if (lexeme_is(*each, choices)) return true;
    return false;
}

static bool share_a_name(const Ingredients *some, const Ingredients *others) {
    VEC_EACH (one, some)
        VEC_EACH (other, others)
            if ((*one)->class <= LEXEME_NUMBER && same_span((*one)->text, (*other)->text))
                return true;
    return false;
}

// Of what a pointer, an array or a vector holds; 0 if unknown.
static u64 element_size_of(const Lexeme *argument, Vantage vantage) {
    while (lexeme_is(argument, "( &")) argument = lexeme_after(argument);
    Declaration named = declaration_of(argument->text, vantage);
    const Lexeme *angle = named.specifiers ? lexeme_find(named.specifiers, "< ; ,") : NULL;
    if (angle && angle < named.name) return type_spelled(angle + 1, NULL, vantage).size;
    return named.specifiers && !lexeme_is(argument + 1, ". ->")
               ? type_declared(&named, vantage).size
               : 0;
}

bool hint_at_copy_size(Record *finding) {
    u64 wanted = (u64)record_number(finding, QUESTION_ELEMENT_SIZE, 0);
    Vantage copy, allocation;
    record_drop_facts(finding, QUESTION_PREFIX);
    if (finding->locations.count < 2 || !call_at(&finding->locations.items[0], "Memcpy", &copy) ||
        !call_at(&finding->locations.items[1], "lloc", &allocation) || !lexeme_argument(copy.at, 2))
        return false;
    Ingredients size = ingredients_of(copy, 2), room = ingredients_of(allocation, 1);
    const Lexeme *source = lexeme_argument(copy.at, 1);
    u64 element = element_size_of(lexeme_argument(copy.at, 0), copy);
    finding->severity = element ? SEVERITY_ERROR : SEVERITY_WARNING;
    return has_any(&room, "sizeof") && !has_any(&size, "sizeof / >>") &&
           share_a_name(&size, &room) && lexeme_is(lexeme_find(source, ", + ["), ",") &&
           (!element || element == wanted);
}
