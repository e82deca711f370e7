#include "tool/report/declarations.h"

#include "base/text.h"

#define NO_TYPES "return else do case goto delete new throw sizeof using namespace"
#define ASSIGNMENTS "= += -= *= /= %= &= |= ^= <<= >>= ++ --"

const Lexeme *statement_end(const Lexeme *first) {
    if (lexeme_is(first, "{")) return first->partner;
    if (lexeme_is(first, "do")) return lexeme_find(lexeme_after(statement_end(first + 1)), ";");
    const Lexeme *open = first->class ? first + 1 + lexeme_is(first + 1, "constexpr") : first;
    if (!lexeme_is(first, "if for while switch") || !lexeme_is(open, "("))
        return lexeme_find(first, ";");
    const Lexeme *last = statement_end(open->partner + 1);
    return lexeme_is(first, "if") && last->class && lexeme_is(last + 1, "else")
               ? statement_end(last + 2)
               : last;
}

const Lexeme *statement_start(const Lexeme *inside) {
    const Lexeme *at = inside - 1;
    for (; at->class && !lexeme_is(at, "; { } ( ["); at--) {
        if (lexeme_is(at, ":") && lexeme_is(at - 1, "public private protected")) break;
        if (at->partner) at = at->partner;
    }
    return at + 1;
}

static int angle_change(const Lexeme *at) {
    return lexeme_is(at, "<") - lexeme_is(at, ">") - 2 * lexeme_is(at, ">>");
}

const Lexeme *after_angles(const Lexeme *at) {
    for (int depth = 0; at->class && !lexeme_is(at, "; { } ) ] && ||"); at = lexeme_after(at))
        if ((depth += angle_change(at)) <= 0) return at + 1;
    return NULL;
}

const Lexeme *first_declared(const Lexeme *at) {
    const Lexeme *name = NULL;
    u32 words = 0;
    while (at && !lexeme_is(at, NO_TYPES)) {
        if (lexeme_is(at, ATTRIBUTES))
            at = lexeme_after(at + 1);
        else if (at->class == LEXEME_WORD)
            words += !lexeme_is(at - 1, "::"), name = at++;
        else if (words && lexeme_is(at, "<"))
            at = after_angles(at);
        else if (words && lexeme_is(at, "* & ::"))
            at++;
        else
            return words > 1 && !lexeme_is(name + 1, "* & < ::") && lexeme_is(at, "= , ; [ ) ( { :")
                       ? name
                       : NULL;
    }
    return NULL;
}

// Commas between angle brackets do not count.
static const Lexeme *parameter_start(const Lexeme *open, size_t index) {
    const Lexeme *at = open + 1;
    while (index && at < open->partner) {
        index -= lexeme_is(at, ",");
        at = (lexeme_is(at, "<") ? after_angles(at) : NULL) ?: lexeme_after(at);
    }
    return at < open->partner ? at : NULL;
}

const Lexeme *parameter_name(const Lexeme *open, size_t index) {
    const Lexeme *start = parameter_start(open, index);
    return start ? first_declared(start) : NULL;
}

size_t parameter_position(const Lexeme *name) {
    size_t index = 0;
    for (const Lexeme *next; (next = parameter_start(name->parent, index + 1)) && next <= name;)
        index++;
    return index;
}

// The { of the function or lambda whose parameters open here; else NULL.
static const Lexeme *body_of(const Lexeme *open) {
    if (!lexeme_is(open, "(") || lexeme_is(open - 1, "if for while switch constexpr " ATTRIBUTES))
        return NULL;
    const Lexeme *next = open->partner + 1;
    if (next->class != LEXEME_WORD && !lexeme_is(next, "{ -> :")) return NULL;
    next = lexeme_find(next, "{ ;");
    return lexeme_is(next, "{") ? next : NULL;
}

static bool encloses(const Lexeme *open, const Lexeme *at) {
    return open && open < at && at < open->partner;
}

static bool opens_class(const Lexeme *open) {
    if (!lexeme_is(open, "{")) return false;
    const Lexeme *at = statement_start(open);
    if (lexeme_is(at, "template")) at = after_angles(at + 1) ?: open;
    at += lexeme_is(at, "typedef");
    return lexeme_is(at, "struct class union") && !lexeme_is(open - 1, ") =");
}

char *signature_item(const char *open, size_t index) {
    const char *start = open + 1;
    int depth = 0;
    for (const char *at = start; *at; at++) {
        if (!depth && strchr(",>)", *at)) {
            if (!index--) return at > start ? xformat("%.*s", (int)(at - start), start) : NULL;
            if (*at != ',') break;
            start = at + 1;
        }
        depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
    }
    return NULL;
}

// `start` is the word "template", and `name` one of its parameters.
static Declaration template_parameter(const Lexeme *start, const Lexeme *name, Vantage from) {
    const Lexeme *body = lexeme_find(start, "{ ;"), *subject = after_angles(start + 1);
    if (!lexeme_is(body, "{") || !encloses(body, from.at)) return (Declaration){0};
    while (subject < body && !(subject->class == LEXEME_WORD && lexeme_is(subject + 1, "( { :") &&
                               !lexeme_is(subject, ATTRIBUTES)))
        subject = lexeme_after(subject);
    size_t index = 0;
    for (const Lexeme *at = start + 2; at < name;
         at = (lexeme_is(at, "<") ? after_angles(at) : NULL) ?: at + 1)
        index += lexeme_is(at, ",");
    char *opening = xformat("%.*s<", (int)subject->text.length, subject->text.start);
    const char *found = from.signature ? strstr(from.signature, opening) : NULL;
    char *text = found ? signature_item(found + strlen(opening) - 1, index) : NULL;
    free(opening);
    return (Declaration){DECLARED_TEXT, from.file, name, .value = text ? lexed_text(text) : NULL};
}

static const Lexeme *initialiser_of(const Lexeme *name) {
    if (name->doubtful) return NULL;
    if (lexeme_is(name + 1, "=")) return name + 2;
    return lexeme_is(name + 1, "( {") && lexeme_find(name + 2, ",") == name[1].partner ? name + 2
                                                                                       : NULL;
}

// What the name declares, if anything.
static Declaration declared_by(const Lexeme *name, Vantage from) {
    const Lexeme *parent = name->parent, *start = statement_start(name), *before = name - 1;
    Declaration found = {DECLARED_VARIABLE, from.file, name, start, .value = initialiser_of(name)};
    if (parent && body_of(parent)) {
        found = (Declaration){DECLARED_PARAMETER, from.file, name,
                              .specifiers = parameter_start(parent, parameter_position(name))};
        return first_declared(found.specifiers) == name ? found : (Declaration){0};
    }
    if (lexeme_is(parent, "( [") && !(lexeme_is(parent - 1, "for") && start == parent + 1))
        return (Declaration){0};
    if (lexeme_is(start, "template") && name < after_angles(start + 1))
        return lexeme_is(name + 1, ", > =") && before->class == LEXEME_WORD
                   ? template_parameter(start, name, from)
                   : (Declaration){0};
    if (lexeme_is(before, "using") || (lexeme_is(start, "typedef") && lexeme_is(name + 1, ";")))
        return (Declaration){DECLARED_TEXT, from.file, name,
                             .value = name->doubtful               ? NULL
                                      : lexeme_is(before, "using") ? found.value
                                                                   : start + 1};
    if (parent && lexeme_is(statement_start(parent), "enum")) {
        found.specifiers = NULL;
        return lexeme_is(before, "{ ,") ? found : (Declaration){0};
    }
    while (lexeme_is(before, "* & " QUALIFIERS)) before--;
    const Lexeme *first = first_declared(start);
    if (!first || (first != name && !(first < name && lexeme_is(before, ","))))
        return (Declaration){0};
    if (opens_class(parent) && !lexeme_is(start, "static constexpr"))
        found.as = DECLARED_MEMBER, found.value = NULL;
    return found;
}

// Whether names that are declared between these brackets, which close before `at`, are seen there.
static bool reaches(const Lexeme *open, const Lexeme *at) {
    if (lexeme_is(open, "{"))
        return lexeme_is(open - 1, "namespace") || lexeme_is(statement_start(open), "enum");
    if (lexeme_is(open - 1, "for")) return at <= statement_end(open - 1);
    return encloses(body_of(open), at);
}

static Declaration search_file(Span name, Vantage from) {
    bool outside = false;
    for (const Lexeme *at = from.at - 1; at->class; at--) {
        if (at->partner && at->partner < at && !reaches(at->partner, from.at)) at = at->partner;
        outside |=
            (lexeme_is(at, "(") && encloses(body_of(at), from.at)) ||
            (lexeme_is(at, "{") && encloses(at, from.at) && lexeme_is(at - 1, "] __device__"));
        Declaration found = same_span(at->text, name) ? declared_by(at, from) : (Declaration){0};
        found.outside = outside;
        if (found.as) return found;
    }
    VEC_EACH (header, &from.file->includes) {
        Declaration found = search_file(name, (Vantage){*header, (*header)->end, NULL});
        found.outside = true;
        if (found.as) return found;
    }
    return (Declaration){.outside = true};
}

// One that is defined twice has no known text.
static void search_macros(const LexedFile *file, Span name, Declaration *found) {
    VEC_EACH (macro, &file->macros) {
        if (!same_span(macro->name, name) || (found->as && found->value == macro->body)) continue;
        *found = (Declaration){DECLARED_TEXT, file, .value = found->as ? NULL : macro->body,
                               .outside = true};
    }
    VEC_EACH (header, &file->includes) search_macros(*header, name, found);
}

Declaration declaration_of(Span name, Vantage from) {
    Declaration macro = {0};
    search_macros(from.file, name, &macro);
    return macro.as ? macro : search_file(name, from);
}

const Lexeme *class_body(const LexedFile *file, Span name) {
    for (const Lexeme *at = file->first; at->class; at++) {
        if (!same_span(at->text, name)) continue;
        if (lexeme_is(at - 1, "}") && lexeme_is(statement_start(at[-1].partner), "typedef"))
            return at[-1].partner;
        if (lexeme_is(at - 1, "struct class union )") && lexeme_is(at + 1, "{ : final") &&
            opens_class(lexeme_find(at, "{ ;")))
            return lexeme_find(at, "{");
    }
    VEC_EACH (header, &file->includes)
        if (class_body(*header, name)) return class_body(*header, name);
    return NULL;
}

bool class_has_member(const LexedFile *file, Span class_name, Span name) {
    const Lexeme *open = class_body(file, class_name);
    for (const Lexeme *at = open ? open + 1 : NULL; at && at < open->partner; at = lexeme_after(at))
        if (same_span(at->text, name) &&
            declared_by(at, (Vantage){file, at, NULL}).as == DECLARED_MEMBER)
            return true;
    return false;
}

// Whether a whole argument goes to a parameter that is a reference, or to an asm's output.
static bool is_handed_over(const LexedFile *file, const Lexeme *name) {
    const Lexeme *open = name->parent;
    if (!lexeme_is(open, "(") || !lexeme_is(name - 1, "( ,") || !lexeme_is(name + 1, ", )"))
        return false;
    const Lexeme *callee = open - 1;
    if (callee->class == LEXEME_TEXT) return strchr("=+", callee->text.start[1]);
    if (lexeme_is(callee, "swap tie")) return true;
    for (const Lexeme *at = file->first; at < callee && callee->class == LEXEME_WORD; at++) {
        if (!same_span(at->text, callee->text) || !lexeme_is(at + 1, "(")) continue;
        const Lexeme *parameter = parameter_name(at + 1, parameter_position(name));
        if (parameter && lexeme_is(parameter - 1, "&")) return true;
    }
    return false;
}

static bool is_changed_at(const LexedFile *file, const Lexeme *name) {
    const Lexeme *after = name + 1;
    while (lexeme_is(after, ".") && after[1].class) after += 2;
    if (lexeme_is(name - 1, ". ->") || lexeme_is(after, "[ ->")) return false;
    bool is_prefix =
        name[-1].class && (name[-2].class == LEXEME_SIGN ? !lexeme_is(name - 2, "]")
                                                         : lexeme_is(name - 2, "else return"));
    if (lexeme_is(name - 1, "*") && is_prefix && !lexeme_is(after, "++ --")) return false;
    return lexeme_is(after, ASSIGNMENTS) || lexeme_is(name - 1, "++ --") ||
           (lexeme_is(name - 1, "&") && is_prefix) || is_handed_over(file, name);
}

u32 changes_before(const Declaration *declaration, const Lexeme *end) {
    u32 count = 0;
    for (const Lexeme *at = declaration->name + 1; at->class && at < end; at++)
        count +=
            same_span(at->text, declaration->name->text) && is_changed_at(declaration->file, at);
    return count;
}

const Lexeme *loop_horizon(const Declaration *declaration, const Lexeme *at) {
    const Lexeme *name = declaration->name;
    for (const Lexeme *loop = lexeme_is(name->parent, "(") ? name->parent - 1 : name;
         loop->class && loop < at; loop++)
        if (lexeme_is(loop, "for while do") && statement_end(loop) >= at)
            return statement_end(loop);
    return at;
}
