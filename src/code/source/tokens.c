#include "code/source/tokens.h"

// Where a branch of an #if began.
typedef struct OpenBranch {
    size_t token;
    u32 line;
} OpenBranch;

typedef struct Scanner {
    const char *at, *line_start;
    u32 line;
    const LineNumbers *compiled;
    SourceTokens tokens;
    VEC(OpenBranch) branches;
} Scanner;

static void move_to(Scanner *scanner, const char *end) {
    for (; scanner->at < end; scanner->at++) {
        if (*scanner->at != '\n' && (*scanner->at != '\r' || scanner->at[1] == '\n')) continue;
        scanner->line++;
        scanner->line_start = scanner->at + 1;
    }
}

// A backslash at the end of a line continues it.
static const char *line_end(const char *text) {
    for (;;) {
        text += strcspn(text, "\r\n");
        if (!*text || text[-1] != '\\') return text;
        text += starts_with(text, "\r\n") ? 2 : 1;
    }
}

static void close_branch(Scanner *scanner) {
    if (!scanner->branches.count) return;
    OpenBranch branch = scanner->branches.items[--scanner->branches.count];
    VEC_EACH (line, scanner->compiled)
        if (branch.line < *line && *line < scanner->line) return;
    scanner->tokens.count = branch.token;
}

static void scan_directive(Scanner *scanner) {
    const char *name = scanner->at + 1 + strspn(scanner->at + 1, " \t");
    bool continues = starts_with(name, "el");
    if (continues || starts_with(name, "endif")) close_branch(scanner);
    if (continues || starts_with(name, "if"))
        VEC_PUSH(&scanner->branches, (OpenBranch){scanner->tokens.count, scanner->line});
    const char *end = line_end(name);
    for (const char *at = name; at < end && !starts_with(at, "//");) {
        at = starts_with(at, "/*") ? text_past(at + 2, "*/") : cxx_token_end(at);
        if (at > end) end = line_end(at);
    }
    move_to(scanner, end);
}

static void scan_one(Scanner *scanner) {
    const char *at = scanner->at;
    if (isspace((u8)*at) || *at == '\\') {
        move_to(scanner, at + 1);
    } else if (starts_with(at, "//")) {
        move_to(scanner, line_end(at));
    } else if (starts_with(at, "/*")) {
        move_to(scanner, text_past(at + 2, "*/"));
    } else if (*at == '#') {
        scan_directive(scanner);
    } else {
        const char *end = cxx_token_end(at);
        VEC_PUSH(&scanner->tokens, (SourceToken){at, (u32)(end - at), scanner->line,
                                                 .column = (u32)(at - scanner->line_start) + 1});
        move_to(scanner, end);
    }
}

static void pair_brackets(SourceTokens *tokens) {
    static const char opening[] = "([{", closing[] = ")]}";
    VEC(u32) open = {0};
    for (u32 i = 1; i + 1 < tokens->count; i++) {
        SourceToken *token = &tokens->items[i];
        const char *closes = strchr(closing, *token->start);
        if (strchr(opening, *token->start)) VEC_PUSH(&open, i);
        if (!closes || !open.count) continue;
        u32 other = open.items[--open.count];
        if (*tokens->items[other].start != opening[closes - closing]) continue;
        token->partner = other;
        tokens->items[other].partner = i;
    }
    VEC_FREE(&open);
}

SourceTokens source_tokens(const char *text, const LineNumbers *compiled) {
    Scanner scanner = {.at = text, .line_start = text, .line = 1, .compiled = compiled};
    VEC_PUSH(&scanner.tokens, (SourceToken){.start = text});
    while (*scanner.at) scan_one(&scanner);
    VEC_PUSH(&scanner.tokens, (SourceToken){.start = scanner.at, .line = UINT32_MAX});
    VEC_FREE(&scanner.branches);
    pair_brackets(&scanner.tokens);
    return scanner.tokens;
}
