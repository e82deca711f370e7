// Writes changes as edits that keep the file's indentation and line endings, and in words.
#include "check/fix/change.h"

#include "base/text.h"

#include <stdio.h>

static const char *const remedy_source[] = {
#define REMEDY(id, ...) SOURCE_OF(__VA_ARGS__),
#define SOURCE_OF(source, ptx) source
#include "check/fix/remedies.def"
};

typedef struct WordedEdit {
    SourceEdit edit;
    const char *words;
} WordedEdit;

static const char *line_start(const SourceToken *token) {
    return token->start - (token->column - 1);
}

static char *indentation(const SourceToken *token) {
    return xformat("%.*s", (int)strspn(line_start(token), " \t"), line_start(token));
}

static const char *rest_of_line(const SourceToken *token) {
    return token_end(token) + strcspn(token_end(token), "\r\n");
}

static const char *line_ending(const SourceToken *token) {
    return starts_with(rest_of_line(token), "\r\n") ? "\r\n" : "\n";
}

// Whether a new line after the token's would come right after it in the code.
static bool ends_its_line(const SourceToken *token) {
    const char *rest = token_end(token) + strspn(token_end(token), " \t"),
               *end = rest_of_line(token);
    bool is_comment =
        starts_with(rest, "//") || (starts_with(rest, "/*") && starts_with(end - 2, "*/"));
    return token[1].line > token->line && (rest == end || (is_comment && end[-1] != '\\'));
}

static char *line_words(const char *file, u32 line, const char *main_file) {
    return file == main_file ? xformat("line %u", line) : xformat("%s:%u", file_name(file), line);
}

static SourceEdit replacing(const char *file, const SourceToken *first, const SourceToken *last,
                            const char *text) {
    return (SourceEdit){file, first->line, first->column, last->line, last->column + last->length,
                        text};
}

static WordedEdit write_atomic(KernelSource *source, const Statement *statement,
                               const char *main_file) {
    const char *atomic = update_of(source, statement).atomic;
    return (WordedEdit){replacing(statement->file, statement->first, statement->last, atomic),
                        xformat("writing the update on %s as `%s`",
                                line_words(statement->file, statement->first->line, main_file),
                                atomic)};
}

// The body of a loop that has no braces.
static WordedEdit write_with_braces(const Statement *body, const char *code,
                                    const char *main_file) {
    const SourceToken *header_end = body->first - 1, *loop = body->parent->first;
    const char *ending = line_ending(body->last);
    bool on_lines = body->first->line > header_end->line;
    SourceEdit edit = replacing(body->file, header_end, body->last, NULL);
    edit.column += header_end->length;
    edit.text = xformat(" {%.*s%s%s%s}", (int)(token_end(body->last) - token_end(header_end)),
                        token_end(header_end),
                        on_lines ? xformat("%s%s", ending, indentation(body->first)) : " ", code,
                        on_lines ? xformat("%s%s", ending, indentation(loop)) : " ");
    return (WordedEdit){
        edit, xformat("adding `%s` at the end of the loop on %s, which then needs braces,", code,
                      line_words(body->file, loop->line, main_file))};
}

static WordedEdit write_statement(const Change *change, const char *code, const char *main_file) {
    const Statement *block = change->statement;
    if (!statement_has_braces(block)) return write_with_braces(block, code, main_file);
    const Statement *neighbour = block->children.items[MAX(change->gap, 1) - 1];
    const SourceToken *before = change->gap ? neighbour->last : block->first;
    const char *line = line_words(block->file, before->line, main_file);
    const char *where = !statement_is_loop_body(block)         ? ""
                        : change->gap == block->children.count ? ", at the end of the loop,"
                        : !change->gap                         ? ", at the start of the loop,"
                                                               : "";
    if (ends_its_line(before))
        return (WordedEdit){
            {block->file, before->line + 1, 1, before->line + 1, 1,
             xformat("%s%s%s", indentation(neighbour->first), code, line_ending(before))},
            xformat("adding `%s` after %s%s", code, line, where)};
    u32 column = before->column + before->length;
    return (WordedEdit){
        {block->file, before->line, column, before->line, column, xformat(" %s", code)},
        xformat("adding `%s` on %s, as shown%s", code, line, *where ? where : ",")};
}

static const SourceToken *token_before(const Change *change) {
    return change->gap ? change->statement->children.items[change->gap - 1]->last
                       : change->statement->first;
}

static int by_place(const void *left, const void *right) {
    const Change *a = left, *b = right;
    if (token_before(a) != token_before(b)) return token_before(a) < token_before(b) ? -1 : 1;
    return (int)a->remedy - (int)b->remedy;
}

static bool keep_text(char to[LONGEST_FIX_TEXT], const char *text) {
    return snprintf(to, LONGEST_FIX_TEXT, "%s", text) < LONGEST_FIX_TEXT;
}

static bool overlaps(const SourceEdit *earlier, const SourceEdit *later) {
    return earlier->file == later->file &&
           (earlier->end_line != later->line ? earlier->end_line > later->line
                                             : earlier->end_column > later->column);
}

bool write_fix(KernelSource *source, const Changes *changes, const char *main_file,
               WrittenFix *fix) {
    const char *words = "";
    qsort(changes->items, changes->count, sizeof(Change), by_place);
    fix->edit_count = 0;
    fix->syncs_warp = false;
    fix->is_whole_story = true;
    VEC_EACH (change, changes)
        fix->is_whole_story &= change->remedy >= REMEDY_FENCE && change->remedy != REMEDY_ATOMIC;
    VEC_EACH (change, changes) {
        WordedEdit worded;
        fix->syncs_warp |= change->remedy == REMEDY_WARP_BARRIER;
        if (change->remedy == REMEDY_ATOMIC) {
            worded = write_atomic(source, change->statement, main_file);
        } else {
            const char *code = remedy_source[change->remedy];
            while (change < &VEC_LAST(changes) && change[1].statement == change->statement &&
                   change[1].gap == change->gap)
                code = xformat("%s %s", code, remedy_source[(++change)->remedy]);
            worded = write_statement(change, code, main_file);
        }
        u32 at = fix->edit_count++;
        if (at == MOST_CHANGES || !keep_text(fix->texts[at], worded.edit.text) ||
            (at && overlaps(&fix->edits[at - 1], &worded.edit)))
            return false;
        fix->edits[at] = worded.edit;
        size_t verb = strcspn(worded.words, " ") + 1;
        bool same_verb = !strncmp(words, worded.words, verb);
        words = xformat("%s%s%s", words, at ? " and " : "", worded.words + (same_verb ? verb : 0));
    }
    return keep_text(fix->words, words);
}
