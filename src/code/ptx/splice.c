// Edits the text of a function's body, which is then parsed anew when it is next asked for.
#include "code/ptx/parser.h"

#include <stdio.h>

void ptx_splice(const PtxFunction *function, const char *preamble, const PtxSplice *splices,
                size_t count) {
    FunctionSource *source = (FunctionSource *)function;
    Lexer lexer;
    Error unused; // the body has been read before
    lex_start(&lexer, source->body_text, source->body_line, &unused);
    lex_skip_block(&lexer);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) out_of_memory();
    const char *from = source->body_text + strlen("{");
    fprintf(out, "{%s", preamble);
    for (const PtxSplice *splice = splices; splice < splices + count; splice++) {
        fprintf(out, "%.*s%s", (int)(splice->at - from), from, splice->text);
        from = splice->at + splice->removed;
    }
    fprintf(out, "%.*s", (int)(lexer.token.text.start - from), from);
    fclose(out);
    source->body_text = arena_text(&((ParsedUnit *)function->module)->arena, text, size);
    source->body = NULL;
    free(text);
}
