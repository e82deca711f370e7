// Line information points at a statement, not at one of its accesses. So the statement's accesses
// are listed, and narrowed by what else the finding knows: whether it read or wrote, the memory
// space, and which argument of the launch carried the allocation. A wrong name would mislead more
// than none, so doubt gives none.
#include "tool/report/names.h"

#include "tool/report/declarations.h"
#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <string.h>

enum { MAX_ACCESSES = 32, MAX_STATEMENT = 2000 };
enum { READS = 1, WRITES = 2, PASSES = 4, IS_ATOMIC = 8 }; // PASSES: its address goes to a call
enum { CALL_READS = 16, CALL_WRITES = 32 }; // a pointer that one of `pointer_calls` is given

typedef struct NamedAccess {
    Mention mention;
    u32 how;
} NamedAccess;

typedef struct Accesses {
    size_t count;
    NamedAccess items[MAX_ACCESSES];
} Accesses;

static bool is_word(char c) { return isalnum((u8)c) || c == '_' || (u8)c >= 0x80; }

static const char *after_spaces(const char *at) { return at + strspn(at, " \t\r\n"); }

// Past the comment or literal at `at`, or `at` itself if there is none.
static const char *after_inert(const char *at) {
    if (starts_with(at, "//")) return at + strcspn(at, "\r\n");
    if (starts_with(at, "/*")) return strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : at + 2;
    if (*at != '"') return at;
    for (at++; *at && !strchr("\"\n", *at); at++) at += *at == '\\' && at[1];
    return at + (*at == '"');
}

// The first of `stops` outside brackets, or the closing bracket that ends the enclosing ones.
static const char *next_at_top(const char *at, const char *stops) {
    const char *start = at;
    for (int depth = 0; *(at = after_inert(at)) && at - start < MAX_STATEMENT; at++) {
        if (!depth && (strchr(stops, *at) || strchr(")]}", *at))) break;
        depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
    }
    return at;
}

static const char *after_brackets(const char *at) {
    at = next_at_top(at + 1, "");
    return at + (*at != '\0');
}

// A name with its members, such as grid.cells or this->data.
static Span path_at(const char *at) {
    const char *end = at;
    for (;; end += *end == '.' ? 1 : 2) {
        while (is_word(*end)) end++;
        if (!(*end == '.' && is_word(end[1])) && !(starts_with(end, "->") && is_word(end[2])))
            break;
    }
    return (Span){at, (size_t)(end - at)};
}

static Span next_path(const char *at, const char *end) {
    while ((at = after_inert(at)) < end) {
        if (is_word(*at) && !isdigit((u8)*at)) return path_at(at);
        at += isdigit((u8)*at) ? path_at(at).length : 1;
    }
    return (Span){0};
}

#define EACH_PATH(path, from, to)                                                                  \
    for (Span path = next_path(from, to); path.start;                                              \
         path = next_path(path.start + path.length, to))

static const char *before_spaces(const char *start, const char *at) {
    while (at > start && isspace((u8)at[-1])) at--;
    return at;
}

// Whether `sign` stands before `at` as a prefix operator, rather than between two operands.
static bool has_prefix(const char *start, const char *at, char sign) {
    if (at == start || at[-1] != sign) return false;
    const char *before = before_spaces(start, at - 1);
    if (before == start || (before - start >= 6 && starts_with(before - 6, "return"))) return true;
    if (before[-1] == ')') return before < at - 1 || before_spaces(start, before - 1)[-1] == '*';
    return !is_word(before[-1]) && before[-1] != ']' && before[-1] != sign;
}

static u32 manner_of(const char *start, const char *first, const char *end) {
    const char *next = after_spaces(end);
    size_t operator_length = strspn(next, "+-*/%&|^<>");
    if (has_prefix(start, first, '&')) return PASSES;
    if (*next == '=' && next[1] != '=') return WRITES;
    bool compares = operator_length == 1 && strchr("<>", *next);
    bool updates =
        (operator_length && next[operator_length] == '=' && !compares) || starts_with(next, "++") ||
        starts_with(next, "--") ||
        (first - start >= 2 && (starts_with(first - 2, "++") || starts_with(first - 2, "--")));
    return updates ? READS | WRITES : READS;
}

// The last name in an argument that is not a cast's type: d_in in "(void **)&d_in".
static Span subject_of(const char *at) {
    const char *end = next_at_top(at, ",;");
    if (memchr(at, '&', (size_t)(end - at))) at = memchr(at, '&', (size_t)(end - at));
    at = after_spaces(at);
    if (*at == '(' && is_word(*after_spaces(after_brackets(at)))) at = after_brackets(at);
    Span first = next_path(at, end);
    const char *open = first.start ? memchr(first.start, '(', (size_t)(end - first.start)) : NULL;
    bool is_cast = open && memmem(first.start, first.length, "_cast", 5);
    return is_cast ? subject_of(open + 1) : first;
}

static const char *nth_argument(const char *open, size_t index) {
    for (; index && (*open == '(' || *open == ','); index--) open = next_at_top(open + 1, ",");
    return *open == '(' || *open == ',' ? open + 1 : NULL;
}

// Functions of CUDA that access memory through one of their first two arguments.
static const struct {
    const char *name;
    u32 how[2];
} pointer_calls[] = {
    {"load_matrix_sync", {0, CALL_READS}},
    {"store_matrix_sync", {CALL_WRITES}},
    {"__ldg", {CALL_READS}},
    {"__ldca", {CALL_READS}},
    {"__ldcg", {CALL_READS}},
    {"__ldcs", {CALL_READS}},
    {"__ldcv", {CALL_READS}},
    {"__ldlu", {CALL_READS}},
    {"__stcg", {CALL_WRITES}},
    {"__stcs", {CALL_WRITES}},
    {"__stwb", {CALL_WRITES}},
    {"__stwt", {CALL_WRITES}},
    {"__pipeline_memcpy_async", {CALL_WRITES, CALL_READS}},
};

// Past the casts and opening brackets that an expression starts with.
static const char *after_casts(const char *at) {
    at = after_spaces(at);
    Span word = path_at(at);
    if (memmem(at, word.length, "_cast", 5) && at[word.length] == '<')
        return after_casts(next_at_top(at, "("));
    if (*at != '(') return at;
    const char *close = next_at_top(at + 1, "");
    return after_casts(*close && before_spaces(at, close)[-1] == '*' ? close + 1 : at + 1);
}

// An argument that is a name, or a name plus or minus something. Else empty.
static Mention pointer_in(const char *argument) {
    Span name = path_at(after_casts(argument));
    const char *next = after_spaces(name.start + name.length);
    if (!name.length || isdigit((u8)*name.start) || !*next || !strchr("+-,)", *next))
        return (Mention){0};
    const char *end = before_spaces(name.start, next_at_top(next, ","));
    return (Mention){name, {name.start, (size_t)(end - name.start)}, true};
}

static void add_access(Accesses *all, NamedAccess access) {
    if (access.mention.name.start && all->count < MAX_ACCESSES) all->items[all->count++] = access;
}

static void add_passed_pointers(Accesses *all, Span function) {
    for (size_t i = 0; i < COUNT_OF(pointer_calls); i++) {
        const u32 *how = pointer_calls[i].how;
        const char *open = after_spaces(function.start + function.length);
        if (*open != '(' || !span_is(function, pointer_calls[i].name)) continue;
        for (size_t k = 0; k < COUNT_OF(pointer_calls[i].how); k++)
            if (how[k] && nth_argument(open, k))
                add_access(all, (NamedAccess){pointer_in(nth_argument(open, k)), how[k]});
    }
}

static NamedAccess access_at(const char *start, Span path) {
    const char *first = path.start, *end = first + path.length;
    const char *arrow = memmem(first, path.length, "->", 2);
    if (*end == '(' && starts_with(first, "atomic")) {
        Span name = subject_of(end + 1);
        return (NamedAccess){{name, {first, (size_t)(after_brackets(end) - first)}, false},
                             IS_ATOMIC};
    }
    if (has_prefix(start, first, '*') && *end != '(' && *end != '<' && *end != '[')
        first--;
    else if (arrow && *end != '[' && *end != '(')
        path.length = (size_t)(arrow - first);
    else if (*end != '[')
        return (NamedAccess){0};
    while (*end == '[' || (*end == '.' && is_word(end[1])))
        end = *end == '[' ? after_brackets(end) : end + 1 + path_at(end + 1).length;
    return (NamedAccess){{path, {first, (size_t)(end - first)}, false},
                         manner_of(start, first, end)};
}

// Where a statement begins that goes on at this position of a later line; else NULL.
static const char *earlier_start(const Frame *frame, const char *position) {
    const Lexeme *at = lexeme_at(lexed_file(frame->file, ""), position);
    while (lexeme_is(at->parent, "( [") && !lexeme_is(at->parent - 1, "for if while"))
        at = at->parent;
    if (!at->class || lexeme_is(at->parent, "(") ||
        (lexeme_is(at - 1, ") else :") && at->class == LEXEME_WORD))
        return NULL;
    at = statement_start(at);
    while (lexeme_is(at, "for if while else"))
        at = lexeme_is(at, "else") ? at + 1 : lexeme_after(at + 1);
    return at->line && at->line < frame->line ? at->text.start : NULL;
}

Span statement_at(const Frame *frame) {
    size_t length = 0;
    const char *line = source_line(frame->file, frame->line, &length);
    if (!line) return (Span){0};
    const char *start = line + (frame->column && frame->column <= length ? frame->column - 1 : 0);
    while (start > line && is_word(start[-1])) start--;
    start = after_spaces(start);
    bool is_device_cpp = !frame->module && !ends_with(frame->file, ".py");
    const char *earlier = is_device_cpp && *start != '{' ? earlier_start(frame, start) : NULL;
    if (earlier) return (Span){earlier, (size_t)(next_at_top(earlier, ";{") - earlier)};
    Span keyword = path_at(start);
    const char *open = after_spaces(start + keyword.length), *end = NULL;
    if (frame->column && *open == '(' &&
        (span_is(keyword, "if") || span_is(keyword, "while") || span_is(keyword, "for"))) {
        // nvcc gives a body on the same line the column of the keyword.
        end = after_brackets(open);
        const char *body = after_inert(after_spaces(end));
        if (body < line + length) end = MIN(next_at_top(body + (*body == '{'), ";"), line + length);
    } else {
        end = next_at_top(start, ends_with(frame->file, ".py") ? "#\n" : ";{");
    }
    // nvcc may give a function's first statement the column of its brace.
    if (*start == '{' && frame->column) end = next_at_top(++start, ";{");
    if (!frame->column || (*end && strchr(")]}", *end)))
        start = line, end = MAX(end, line + length);
    return (Span){start, (size_t)(end - start)};
}

static Accesses accesses_in(Span statement) {
    Accesses all = {0};
    if (!statement.start) return all;
    EACH_PATH (path, statement.start, statement.start + statement.length) {
        add_access(&all, access_at(statement.start, path));
        add_passed_pointers(&all, path);
    }
    return all;
}

#define KEEP_IF(all, access, condition)                                                            \
    do {                                                                                           \
        size_t kept = 0;                                                                           \
        for (NamedAccess *access = (all)->items; access < (all)->items + (all)->count; access++)   \
            if (condition) (all)->items[kept++] = *access;                                         \
        (all)->count = kept;                                                                       \
    } while (0)

static bool mentions(const Accesses *all, Span name) {
    for (size_t i = 0; i < all->count; i++)
        if (same_span(all->items[i].mention.name, name)) return true;
    return false;
}

static void prefer_name(Accesses *all, Span name) {
    if (mentions(all, name)) KEEP_IF(all, access, same_span(access->mention.name, name));
}

// The space of the nearest array of this name that is declared above; NULL for a pointer.
static const char *declared_space(const Frame *frame, Span name) {
    for (u32 number = frame->line; number > 0; number--) {
        size_t length = 0;
        const char *line = source_line(frame->file, number, &length);
        EACH_PATH (path, line, line + length) {
            if (!same_span(path, name)) continue;
            const char *before = before_spaces(line, path.start);
            if (memmem(line, (size_t)(before - line), "__shared__", 10)) return "shared";
            if (memmem(line, (size_t)(before - line), "__constant__", 12)) return "constant";
            if (memmem(line, (size_t)(before - line), "__global__", 10)) return "global";
        }
        if (memmem(line, length, "__global__", 10)) break;
    }
    return NULL;
}

static void keep_space(Accesses *all, const Frame *frame, const char *space) {
    if (!space) return;
    KEEP_IF(all, access, same_text(declared_space(frame, access->mention.name) ?: space, space));
    Accesses declared = *all;
    KEEP_IF(&declared, access, declared_space(frame, access->mention.name));
    if (declared.count && !same_text(space, "global")) *all = declared;
}

static const Location *with_role(const Record *finding, const char *role) {
    VEC_EACH (location, &finding->locations)
        if (same_text(location->role, role)) return location;
    return NULL;
}

// The pointer given to cudaMalloc or cudaFree, or the variable that is declared or assigned.
static Span pointer_at(const Location *location) {
    Span statement = statement_at(location_lead(location)), previous = {0};
    if (!statement.start) return statement;
    const char *end = statement.start + statement.length,
               *equals = next_at_top(statement.start, "=;");
    Span found = {0};
    int calls = 0;
    EACH_PATH (path, statement.start, end) {
        const char *next = after_spaces(path.start + path.length);
        bool is_cuda = starts_with(path.start, "cu") && path.length > 6 && *next == '(' &&
                       (memmem(path.start, path.length, "lloc", 4) ||
                        memmem(path.start, path.length, "Free", 4) ||
                        memmem(path.start, path.length, "Register", 8));
        if (is_cuda && !calls++) found = subject_of(next + 1);
        if (next == equals && *equals == '=') previous = path;
        if (*next == '(' && previous.length == 0 &&
            before_spaces(statement.start, path.start) > statement.start &&
            before_spaces(statement.start, path.start)[-1] == '>' &&
            memmem(statement.start, statement.length, "vector<", 7))
            previous = path;
    }
    return calls > 1 ? (Span){0} : calls ? found : previous;
}

// The parameter list of the function that holds this frame.
static const char *parameters_of(const Frame *frame) {
    if (!frame->function) return NULL;
    const char *name = unqualified(frame->function);
    for (u32 number = frame->line; number > 0; number--) {
        size_t length = 0;
        const char *line = source_line(frame->file, number, &length);
        EACH_PATH (path, line, line + length)
            if (span_is(path, name) && path.start[path.length] == '(')
                return path.start + path.length;
    }
    return NULL;
}

// Follows the allocation's pointer through the launch's arguments to the kernel's parameter.
static Span parameter_holding(const Record *finding, const Frame *frame) {
    const Location *allocation = with_role(finding, "allocation"),
                   *launch = with_role(finding, "launch");
    if (!allocation || !launch) return (Span){0};
    Span pointer = pointer_at(allocation), call = statement_at(location_lead(launch)), found = {0};
    const char *chevrons = call.start ? memmem(call.start, call.length, ">>>", 3) : NULL;
    const char *parameters = parameters_of(frame), *argument = NULL, *parameter = NULL;
    if (!chevrons || !parameters) return pointer;
    const char *arguments = after_spaces(chevrons + strspn(chevrons, ">"));
    for (size_t i = 0;
         (argument = nth_argument(arguments, i)) && (parameter = nth_argument(parameters, i));
         i++) {
        if (!same_span(subject_of(argument), pointer)) continue;
        if (found.start) return (Span){0};
        const char *end = next_at_top(parameter, ",[=");
        EACH_PATH (path, parameter, end) found = path;
    }
    return found;
}

// nvcc gives later statements of a line the column of an earlier one.
static Span with_rest_of_line(Span statement, const Frame *frame) {
    size_t length = 0;
    const char *line = source_line(frame->file, frame->line, &length),
               *end = statement.start + statement.length;
    if (!statement.start || frame->module || ends_with(frame->file, ".py")) return statement;
    while (*end == ';') {
        const char *next = next_at_top(end + 1, ";{");
        if (next >= line + length) break;
        end = next;
    }
    return (Span){statement.start, (size_t)(end - statement.start)};
}

static Accesses candidates_at(const Record *finding, const Location *location) {
    const Frame *frame = location_lead(location);
    Accesses all = accesses_in(with_rest_of_line(statement_at(frame), frame));
    u32 wanted = same_text(location->role, "read")     ? READS
                 : same_text(location->role, "write")  ? WRITES
                 : same_text(location->role, "atomic") ? IS_ATOMIC
                                                       : 0;
    // Inside a library call, the line's own accesses only compute the arguments.
    if (location->lead > 0 && !frame->module && wanted)
        wanted = PASSES | IS_ATOMIC | (wanted == READS ? CALL_READS : 0) |
                 (wanted == WRITES ? CALL_WRITES : 0);
    KEEP_IF(&all, access, access->how & wanted);
    if (!frame->module) keep_space(&all, frame, record_string(finding, "space", NULL));
    return all;
}

Mentions mentions_at(const Record *finding, size_t index) {
    Accesses all = candidates_at(finding, &finding->locations.items[index]);
    Mentions found = {0};
    for (size_t i = 0; i < all.count; i++) VEC_PUSH(&found, all.items[i].mention);
    return found;
}

Mention mention_at(const Record *finding, size_t index) {
    if (index >= finding->locations.count) return (Mention){0};
    const Location *location = &finding->locations.items[index];
    if (same_text(location->role, "allocation") || same_text(location->role, "free"))
        return (Mention){.name = pointer_at(location)};

    Accesses all = candidates_at(finding, location);
    if (!all.count) return (Mention){0};
    const Frame *frame = location_lead(location);
    bool is_kernel = !frame->module && location->lead + 1 == location->frames.count;
    Span parameter = is_kernel ? parameter_holding(finding, frame) : (Span){0};
    if (is_kernel) prefer_name(&all, parameter);
    if (finding->kind == FINDING_RACE && index < 2 && finding->locations.count > 1) {
        Accesses other = candidates_at(finding, &finding->locations.items[1 - index]), both = all;
        KEEP_IF(&both, access, mentions(&other, access->mention.name));
        if (both.count) all = both;
    }
    Mention mention = all.items[0].mention;
    for (size_t i = 1; i < all.count; i++) {
        const Mention *next = &all.items[i].mention;
        if (!same_span(next->name, mention.name)) return (Mention){0};
        if (!same_span(next->expression, mention.expression)) mention.expression = (Span){0};
    }
    // In a sum, the first name need not be the pointer.
    bool is_sum = mention.is_passed && mention.expression.length != mention.name.length;
    return is_sum && !same_span(mention.name, parameter) ? (Mention){0} : mention;
}
