// A recursive descent over statements, in which an expression is any run of balanced tokens.
#include "code/source/statements.h"

#include "base/source_file.h"
#include "base/text.h"

enum { DEEPEST_NESTING = 200 };

typedef struct ParsedFile {
    const char *path;
    SourceTokens tokens;
    Map functions; // by their opening brace
    u32 depth;     // of the statement that is being parsed
} ParsedFile;

// The other half of a bracket. Any other token is its own.
static const SourceToken *partner_of(const ParsedFile *file, const SourceToken *token) {
    return token->partner ? &file->tokens.items[token->partner] : token;
}

// Whether a brace follows parameters or captures, and whatever may stand after those.
static bool opens_function(const ParsedFile *file, const SourceToken *brace) {
    if (!token_is(brace, "{") || !brace->partner) return false;
    const SourceToken *at = brace - 1;
    for (const SourceToken *back = at; back->length && !token_is_one_of(back, "; { } = ( [");
         back--) {
        if (token_is(back, "->")) at = back - 1;
        back = MIN(back, partner_of(file, back));
    }
    while (token_is_one_of(at, "const noexcept override final mutable __device__ __host__ &")) at--;
    return token_is_one_of(at, ") ]");
}

static Statement *new_statement(const ParsedFile *file, StatementKind kind, Statement *parent,
                                const SourceToken *first) {
    Statement *statement = xalloc(sizeof *statement);
    *statement = (Statement){kind,  file->path, first,
                             first, parent,     .function = parent ? parent->function : statement};
    if (parent) statement->number = (u32)VEC_PUSH(&parent->children, statement) + 1;
    return statement;
}

static const SourceToken *parse_statement(ParsedFile *file, Statement *parent,
                                          const SourceToken *at, const SourceToken *end);

static Statement *parse_block(ParsedFile *file, Statement *parent, const SourceToken *brace) {
    Statement *block = new_statement(file, STATEMENT_BLOCK, parent, brace);
    block->last = partner_of(file, brace);
    if (file->depth == DEEPEST_NESTING) return block;
    file->depth++;
    for (const SourceToken *at = brace + 1; at < block->last;)
        at = parse_statement(file, block, at, block->last) + 1;
    file->depth--;
    return block;
}

// Each of these returns the last token that it took, and takes none from `end` on.
static const SourceToken *parse_body(ParsedFile *file, Statement *owner, const SourceToken *at,
                                     const SourceToken *end) {
    if (at >= end || file->depth == DEEPEST_NESTING) return end - 1;
    if (token_is(at, "{")) return parse_block(file, owner, at)->last;
    Statement *block = new_statement(file, STATEMENT_BLOCK, owner, at);
    file->depth++;
    block->last = parse_statement(file, block, at, end);
    file->depth--;
    return block->last;
}

static const SourceToken *parse_expression(ParsedFile *file, Statement *statement,
                                           const SourceToken *end) {
    const SourceToken *at = statement->first;
    while (!token_is(at, ";") && at + 1 < end) at = MIN(MAX(partner_of(file, at), at + 1), end - 1);
    for (const SourceToken *inner = statement->first; inner < at; inner++) {
        if (!opens_function(file, inner)) continue;
        VEC_PUSH(&statement->lambdas, parse_block(file, NULL, inner));
        inner = partner_of(file, inner);
    }
    return at;
}

// The token after a word and the parentheses that may follow it.
static const SourceToken *past_header(const ParsedFile *file, const SourceToken *word) {
    word += token_is(word + 1, "constexpr");
    return token_is(word + 1, "(") ? partner_of(file, word + 1) + 1 : word + 1;
}

static StatementKind kind_of(const ParsedFile *file, const SourceToken *at) {
    if (token_is(at, "if")) return STATEMENT_IF;
    if (token_is(at, "switch")) return STATEMENT_SWITCH;
    if (token_is(at, "break")) return STATEMENT_BREAK;
    if (token_is(at, "continue")) return STATEMENT_CONTINUE;
    if (token_is_one_of(at, "return goto")) return STATEMENT_RETURN;
    bool macro = token_is_word(at) && token_is(at + 1, "(") && token_is(past_header(file, at), "{");
    return macro || token_is_one_of(at, "for while do") ? STATEMENT_LOOP : STATEMENT_SIMPLE;
}

// Skips labels, and macros that stand for a #pragma.
static const SourceToken *past_prefix(const ParsedFile *file, const SourceToken *at,
                                      const SourceToken *end) {
    while (at + 2 < end && token_is_word(at) && kind_of(file, at) == STATEMENT_SIMPLE) {
        if (token_is(at, "case") || token_is(at + 1, ":")) {
            while (at + 2 < end && !token_is(at, ":")) at++;
            at++;
        } else if (past_header(file, at) < end &&
                   token_is_one_of(past_header(file, at), "for while do if")) {
            at = past_header(file, at);
        } else {
            break;
        }
    }
    return at;
}

static const SourceToken *parse_statement(ParsedFile *file, Statement *parent,
                                          const SourceToken *at, const SourceToken *end) {
    at = past_prefix(file, at, end);
    if (token_is(at, "{")) return parse_block(file, parent, at)->last;
    StatementKind kind = kind_of(file, at);
    Statement *statement = new_statement(file, kind, parent, at);
    if (kind != STATEMENT_IF && kind != STATEMENT_LOOP && kind != STATEMENT_SWITCH)
        return statement->last = parse_expression(file, statement, end);
    bool tests_last = token_is(at, "do");
    at = parse_body(file, statement, tests_last ? at + 1 : past_header(file, at), end);
    if (kind == STATEMENT_IF && token_is(at + 1, "else"))
        at = parse_body(file, statement, at + 2, end);
    if (tests_last && token_is(at + 1, "while")) at = past_header(file, at + 1);
    return statement->last = MIN(at, end - 1);
}

// The outermost function around a token. The braces of a namespace or a class open none.
static const Statement *function_around(ParsedFile *file, const SourceToken *token) {
    for (const SourceToken *at = file->tokens.items + 1; at <= token; at++) {
        if (!opens_function(file, at)) continue;
        if (partner_of(file, at) < token) {
            at = partner_of(file, at);
            continue;
        }
        if (!map_get(&file->functions, (uintptr_t)at))
            map_put(&file->functions, (uintptr_t)at, parse_block(file, NULL, at));
        return map_get(&file->functions, (uintptr_t)at);
    }
    return NULL;
}

static const Statement *innermost(const Statement *statement, const SourceToken *token) {
    VEC_EACH (child, &statement->children)
        if ((*child)->first <= token && token <= (*child)->last) return innermost(*child, token);
    VEC_EACH (body, &statement->lambdas)
        if ((*body)->first <= token && token <= (*body)->last) return innermost(*body, token);
    return statement;
}

// The compiler counts columns after it has dropped comments, so they are only roughly right.
static const SourceToken *token_at(const ParsedFile *file, const Place *place) {
    const SourceToken *found = NULL;
    VEC_EACH (token, &file->tokens) {
        if (token->line > place->line) break;
        if (token->line == place->line && (!found || token->column <= place->column)) found = token;
    }
    return found;
}

static LineNumbers lines_with_code(const Kernel *kernel, const char *path) {
    LineNumbers lines = {0};
    for (u32 i = 0; i < kernel->reachable_count; i++) {
        Error unused; // every body that a kernel reaches has been parsed
        const PtxBody *body = ptx_body(kernel->reachable[i], &unused);
        for (u32 k = 0; k < body->instruction_count; k++)
            for (const Place *place = body->instructions[k].place; place; place = place->caller)
                if (place->file == path && (!lines.count || VEC_LAST(&lines) != place->line))
                    VEC_PUSH(&lines, place->line);
    }
    return lines;
}

bool source_is_editable(const char *file) {
    return file && !ends_with(file, ".py") && !source_file_is_library(file);
}

static ParsedFile *file_of(KernelSource *source, const char *path) {
    ParsedFile *file = map_get(&source->files, (uintptr_t)path);
    if (file) return file;
    map_put(&source->files, (uintptr_t)path, file = xalloc(sizeof *file));
    file->path = path;
    if (!source_is_editable(path)) return file;
    LineNumbers compiled = lines_with_code(source->kernel, path);
    file->tokens = source_tokens(source_file_read(path), &compiled);
    VEC_FREE(&compiled);
    return file;
}

const Statement *statement_of(KernelSource *source, const Place *place) {
    static Statement none;
    const Statement *found = map_get(&source->statements, (uintptr_t)place);
    if (!found) {
        ParsedFile *file = file_of(source, place->file);
        const SourceToken *token = place->line ? token_at(file, place) : NULL;
        const Statement *function = token ? function_around(file, token) : NULL;
        found = function ? innermost(function, token) : &none;
        map_put(&source->statements, (uintptr_t)place, (void *)found);
    }
    return found == &none ? NULL : found;
}

static bool holds_jump(const Statement *statement, bool in_loop, bool in_switch) {
    if (statement->kind == STATEMENT_RETURN) return true;
    if (statement->kind == STATEMENT_CONTINUE) return !in_loop;
    if (statement->kind == STATEMENT_BREAK) return !in_loop && !in_switch;
    VEC_EACH (child, &statement->children)
        if (holds_jump(*child, in_loop || statement->kind == STATEMENT_LOOP,
                       in_switch || statement->kind == STATEMENT_SWITCH))
            return true;
    return false;
}

bool statement_may_leave(const Statement *statement) { return holds_jump(statement, false, false); }
