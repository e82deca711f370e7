#include "tool/report/marks.h"

#include "tool/report/names.h"
#include "tool/report/report.h"
#include "tool/report/words.h"

#include <string.h>

enum { MARK_OPEN = 1, MARK_CLOSE = 2, MAX_NESTING = 4 };

static void write_line(FILE *out, const Record *finding, size_t index) {
    const Frame *frame =
        index < finding->locations.count ? location_lead(&finding->locations.items[index]) : NULL;
    if (frame && frame->file && frame->line) {
        if (same_text(frame->file, finding_lead(finding)->file))
            fprintf(out, "line %u", frame->line);
        else
            fprintf(out, "%s:%u", file_name(frame->file), frame->line);
    } else if (frame && frame->function) {
        fprintf(out, "a line of %s", frame->function);
    } else {
        fputs("an unknown line", out);
    }
}

// `mark` is what stood between the brackets, with any marks inside it already filled. Returns
// whether it names a member that is no array, so that an index after it would mislead.
static bool write_mark(FILE *out, const Record *finding, const char *mark) {
    if (!mark[0] || !mark[1]) return false;
    size_t index = (size_t)(mark[1] - '0');
    if (mark[0] == 's') {
        fputs(short_name(mark + 1), out);
    } else if (mark[0] == 'l') {
        write_line(out, finding, index);
    } else {
        Mention mention = mention_at(finding, index);
        Span name = mention.name, whole = mention.expression;
        if (!name.start) name = (Span){mark + 2, strlen(mark + 2)};
        fwrite(name.start, 1, name.length, out);
        return whole.start && memchr(name.start, '>', name.length) &&
               !memchr(whole.start, '[', whole.length);
    }
    return false;
}

// Reads up to the end of the text, or of the mark that `*at` is inside.
static char *filled(const Record *finding, const char **at, int depth) {
    Writer text;
    FILE *out = writer_open(&text);
    while (**at) {
        char c = *(*at)++;
        if (c == MARK_CLOSE && depth) break;
        if (c != MARK_OPEN || depth >= MAX_NESTING)
            fputc(c, out);
        else if (write_mark(out, finding, filled(finding, at, depth + 1)) && **at == '[')
            *at += strcspn(*at, "]") + (strchr(*at, ']') != NULL);
    }
    return writer_close(&text);
}

static void fill(const Record *finding, const char **text) {
    const char *at = *text;
    if (at && strchr(at, MARK_OPEN)) *text = filled(finding, &at, 0);
}

void marks_fill(Record *finding) {
    fill(finding, &finding->message);
    VEC_EACH (location, &finding->locations) fill(finding, &location->label);
    VEC_EACH (note, &finding->notes) fill(finding, note);
    VEC_EACH (help, &finding->helps) fill(finding, help);
    VEC_EACH (fact, &finding->facts) fill(finding, &fact->string);
}
