#include "tool/report/tokens.h"

#include "base/cxx_token.h"
#include "base/map.h"
#include "base/text.h"
#include "tool/report/source.h"

#include <ctype.h>

enum { MOST_LEXED_LINES = 50000, DEEPEST_INCLUDE = 4, EDGE_LEXEMES = 3 };

typedef enum LineFate { LINE_KEPT, LINE_DOUBTFUL, LINE_DROPPED } LineFate;
typedef VEC(Lexeme) Lexemes;

bool same_span(Span a, Span b) {
    return a.length == b.length && a.start && b.start && !memcmp(a.start, b.start, a.length);
}

bool span_is(Span span, const char *word) { return same_span(span, (Span){word, strlen(word)}); }

bool lexeme_is(const Lexeme *lexeme, const char *choices) {
    return lexeme && is_one_of(lexeme->text.start, lexeme->text.length, choices);
}

const Lexeme *lexeme_after(const Lexeme *lexeme) {
    return (lexeme->partner && lexeme->partner > lexeme ? lexeme->partner : lexeme) +
           (lexeme->class != LEXEME_EDGE);
}

const Lexeme *lexeme_find(const Lexeme *from, const char *stops) {
    while (from->class && !lexeme_is(from, stops) && !lexeme_is(from, ") ] }"))
        from = lexeme_after(from);
    return from;
}

const Lexeme *lexeme_argument(const Lexeme *open, size_t index) {
    const Lexeme *before = open;
    for (; index && before != open->partner; index--) before = lexeme_find(before + 1, ",");
    return before == open->partner || before + 1 == open->partner ? NULL : before + 1;
}

// A raw string may go on past the line's end.
static Lexeme scan(const char *at, const char *line_end) {
    Span text = {at, (size_t)(MIN(cxx_token_end(at), line_end) - at)};
    if (isdigit((u8)*at)) return (Lexeme){text, .class = LEXEME_NUMBER};
    if (*at == '\'' || memchr(at, '"', text.length)) return (Lexeme){text, .class = LEXEME_TEXT};
    return (Lexeme){text, .class = cxx_is_word_byte(*at) ? LEXEME_WORD : LEXEME_SIGN};
}

// Adds the tokens of one line. `in_comment` carries over from line to line.
static void scan_line(Lexemes *all, const char *at, u32 line, bool doubtful, bool *in_comment) {
    for (const char *end = at + strcspn(at, "\r\n"); at < end;) {
        if (*in_comment || starts_with(at, "/*")) {
            const char *from = at + (*in_comment ? 0 : 2),
                       *close = memmem(from, (size_t)(end - from), "*/", 2);
            *in_comment = !close;
            at = close ? close + 2 : end;
        } else if (starts_with(at, "//")) {
            break;
        } else if (isspace((u8)*at) || *at == '\\') {
            at++;
        } else {
            Lexeme found = scan(at, end);
            found.line = line;
            found.doubtful = doubtful;
            VEC_PUSH(all, found);
            at += found.text.length;
        }
    }
}

static void add_edge(Lexemes *all) {
    for (int i = 0; i < EDGE_LEXEMES; i++) VEC_PUSH(all, (Lexeme){0});
}

// Ends the array and matches its brackets. Returns its first token.
static const Lexeme *finish(Lexemes *all) {
    add_edge(all);
    Lexeme *open = NULL;
    bool matched = true;
    for (Lexeme *each = all->items + EDGE_LEXEMES; each->class && matched; each++) {
        if (lexeme_is(each, ") ] }")) {
            if (!(matched = open && each->text.start[0] - open->text.start[0] ==
                                        (*open->text.start == '(' ? 1 : 2)))
                break;
            each->partner = open;
            open->partner = each;
            open = (Lexeme *)open->parent;
        }
        each->parent = open;
        if (lexeme_is(each, "( [ {")) open = each;
    }
    if (!matched || open) all->count = EDGE_LEXEMES, add_edge(all);
    return all->items + EDGE_LEXEMES;
}

const Lexeme *lexed_text(const char *text) {
    Lexemes all = {0};
    add_edge(&all);
    scan_line(&all, text, 0, false, &(bool){false});
    return finish(&all);
}

typedef struct Lexing {
    const Source *source;
    const char *path;
    bool *compiled;          // by line, from 0
    const Lexeme **commands; // likewise: the word after a #, or NULL
    u8 *fates;               // likewise
} Lexing;

// The line of the next #elif, #else or #endif of the same group.
static size_t next_side(const Lexing *lexing, size_t line) {
    for (int depth = 0; ++line < lexing->source->lines.count;) {
        const Lexeme *command = lexing->commands[line];
        if (!depth && lexeme_is(command, "elif else endif")) break;
        depth += lexeme_is(command, "if ifdef ifndef") - lexeme_is(command, "endif");
    }
    return line;
}

static bool is_include_guard(const Lexing *lexing, size_t line) {
    const Lexeme *test = lexing->commands[line], *next = lexing->commands[line + 1];
    return lexeme_is(test, "ifndef") && lexeme_is(next, "define") &&
           same_span(test[1].text, next[1].text) && !next[2].class;
}

static void judge_group(const Lexing *lexing, size_t first) {
    size_t count = lexing->source->lines.count,
           taken = is_include_guard(lexing, first) ? first : count;
    for (size_t side = first, end; side < count && !lexeme_is(lexing->commands[side], "endif");
         side = end) {
        end = next_side(lexing, side);
        if (memchr(lexing->compiled + side, true, end - side)) taken = side;
    }
    for (size_t side = first, end; side < count && !lexeme_is(lexing->commands[side], "endif");
         side = end) {
        const Lexeme *command = lexing->commands[side];
        bool never = lexeme_is(command, "if") && lexeme_is(command + 1, "0");
        LineFate fate = side == taken            ? LINE_KEPT
                        : taken < count || never ? LINE_DROPPED
                                                 : LINE_DOUBTFUL;
        end = next_side(lexing, side);
        for (size_t line = side + 1; line < end; line++)
            lexing->fates[line] = MAX(lexing->fates[line], fate);
    }
}

static const LexedFile *lex(const char *path, const char *compiled, int depth);

static void obey(const Lexing *lexing, size_t line, bool goes_on, LexedFile *file, int depth) {
    const Lexeme *command = lexing->commands[line], *name = command + 1;
    if (lexeme_is(command, "define undef") && name->class) {
        bool plain =
            lexeme_is(command, "define") && !goes_on && name->text.start[name->text.length] != '(';
        VEC_PUSH(&file->macros,
                 (SourceMacro){name->text, plain && !lexing->fates[line] ? name + 1 : NULL});
    } else if (lexeme_is(command, "include") && name->class == LEXEME_TEXT &&
               name->text.length > 2 && depth < DEEPEST_INCLUDE) {
        char *path = xformat("%.*s%.*s", (int)(file_name(lexing->path) - lexing->path),
                             lexing->path, (int)name->text.length - 2, name->text.start + 1);
        VEC_PUSH(&file->includes, lex(path, "", depth + 1));
    }
}

static bool is_continued(const char *line) {
    size_t length = strcspn(line, "\r\n");
    return length && line[length - 1] == '\\';
}

static void lex_lines(const Lexing *lexing, LexedFile *file, int depth) {
    Lexemes all = {0};
    add_edge(&all);
    bool in_comment = false, in_command = false;
    for (size_t line = 0; line < MIN(lexing->source->lines.count, MOST_LEXED_LINES); line++) {
        const char *text = lexing->source->lines.items[line];
        bool is_command = in_command || (lexing->commands[line] && !in_comment);
        size_t before = all.count;
        scan_line(&all, text, (u32)line + 1, lexing->fates[line], &in_comment);
        if (is_command || lexing->fates[line] == LINE_DROPPED) all.count = before;
        if (is_command && !in_command && lexing->fates[line] != LINE_DROPPED)
            obey(lexing, line, is_continued(text), file, depth);
        in_command = is_command && is_continued(text);
    }
    file->first = finish(&all);
    file->end = all.items + all.count - EDGE_LEXEMES;
}

static const LexedFile *lex(const char *path, const char *compiled, int depth) {
    static Map files;
    const Source *source = source_get(path);
    u64 key = hash_mix(hash_mix(hash_text(compiled), (uintptr_t)source), (u64)depth);
    LexedFile *file = map_get(&files, key);
    if (file) return file;
    map_put(&files, key, file = xalloc(sizeof *file));
    size_t count = source->lines.count;
    Lexing lexing = {source, path, xalloc(count + 1), xalloc((count + 1) * sizeof(Lexeme *)),
                     xalloc(count + 1)};
    char *rest = NULL;
    for (size_t line; (line = strtoul(compiled, &rest, 10)) || rest != compiled; compiled = rest)
        if (line - 1 < count) lexing.compiled[line - 1] = true;
    for (size_t line = 0; line < count; line++) {
        const char *text = source->lines.items[line] + strspn(source->lines.items[line], " \t");
        if (*text == '#') lexing.commands[line] = lexed_text(text + 1);
    }
    for (size_t line = 0; line < count; line++)
        if (lexeme_is(lexing.commands[line], "if ifdef ifndef")) judge_group(&lexing, line);
    lex_lines(&lexing, file, depth);
    free(lexing.compiled);
    free((void *)lexing.commands);
    free(lexing.fates);
    return file;
}

const LexedFile *lexed_file(const char *path, const char *compiled) {
    return lex(path, compiled, 0);
}

const Lexeme *lexeme_at(const LexedFile *file, const char *position) {
    const Lexeme *at = file->first;
    while (at->class && at->text.start < position) at++;
    return at;
}

const Lexeme *lexeme_on_line(const LexedFile *file, u32 line) {
    const Lexeme *at = file->first;
    while (at->class && at->line < line) at++;
    return at;
}
