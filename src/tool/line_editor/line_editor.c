#include "tool/line_editor/line_editor.h"

#include <histedit.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { REMEMBERED_LINES = 1000 };

static const LineHost *present;

static const char *prompt(EditLine *editor) {
    (void)editor;
    return present->prompt;
}

static int read_key(EditLine *editor, wchar_t *key) {
    (void)editor;
    mbstate_t state = {0};
    for (char byte; present->read_byte(&byte);) {
        size_t outcome = mbrtowc(key, &byte, 1, &state);
        if (outcome <= 1) return 1;
        if (outcome == (size_t)-1) state = (mbstate_t){0};
    }
    return -1;
}

// Completes the first word as far as that is sure.
static unsigned char complete(EditLine *editor, int key) {
    (void)key;
    const LineInfo *line = el_line(editor);
    size_t typed = (size_t)(line->cursor - line->buffer), common = 0, matches = 0;
    const char *first = NULL, *word = NULL;
    for (size_t i = 0; (word = present->word_at(i)); i++) {
        if (strncmp(word, line->buffer, typed) != 0) continue;
        if (!matches++) common = strlen(first = word);
        while (strncmp(first, word, common) != 0) common--;
    }
    char rest[64] = "";
    if (first)
        snprintf(rest, sizeof rest, "%.*s%s", (int)(common - typed), first + typed,
                 matches == 1 ? " " : "");
    return el_insertstr(editor, rest) ? CC_ERROR : CC_REFRESH;
}

static EditLine *open_editor(History *lines) {
    setlocale(LC_CTYPE, "");
    EditLine *editor = lines ? el_init("warpgrind", stdin, stderr, stderr) : NULL;
    if (!editor) return NULL;
    history(lines, &(HistEvent){0}, H_SETSIZE, REMEMBERED_LINES);
    history(lines, &(HistEvent){0}, H_SETUNIQUE, 1);
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_PROMPT, prompt);
    el_set(editor, EL_GETCFN, read_key);
    el_set(editor, EL_HIST, history, lines);
    el_set(editor, EL_ADDFN, "complete", "Complete a command", complete);
    el_set(editor, EL_BIND, "^I", "complete", NULL);
    el_set(editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_source(editor, NULL);
    return editor;
}

const char *line_editor_read(const LineHost *host) {
    static History *lines;
    static EditLine *editor;
    static char *line;
    present = host;
    if (!editor && !(editor = open_editor(lines = history_init()))) return NULL;
    el_resize(editor);
    const char *typed = el_gets(editor, &(int){0});
    free(line);
    line = typed ? strndup(typed, strcspn(typed, "\n")) : NULL;
    if (!line) el_reset(editor);
    if (line && *line) history(lines, &(HistEvent){0}, H_ENTER, line);
    return line;
}
