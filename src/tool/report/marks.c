#include "tool/report/marks.h"

#include "base/frameworks.h"
#include "tool/report/kokkos.h"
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

// Without lines, only its template arguments tell one instance of a kernel from another.
static const char *symbol_text(const Record *finding, const char *symbol) {
    const Frame *lead = finding_lead(finding);
    const char *name = short_name(symbol), *label = kokkos_kernel_text(finding, symbol);
    if (label) return label;
    if (symbol_is_offloaded(symbol))
        return xformat("a region of %s", short_name(strndup(symbol, strcspn(symbol, "$"))));
    return lead->function && !lead->module && !lead->line ? instance_name(name, demangled(symbol))
                                                          : name;
}

// `index` is what follows the name, such as "[16]", or empty. It counts from the start of the
// object, which the name need not point to.
static void write_access(FILE *out, const AccessNaming *access, const char *fallback, Span index) {
    Span name = access->name;
    if (!name.start)
        fprintf(out, "%s%.*s", fallback, (int)index.length, index.start);
    else if (!index.length)
        fwrite(name.start, 1, name.length, out);
    else if (access->element)
        fputs(access->element, out);
    else
        fprintf(out, "%.*s (element %.*s of its memory)",
                (int)(access->expression.start ? access->expression : name).length,
                (access->expression.start ? access->expression : name).start, (int)index.length - 2,
                index.start + 1);
}

static void write_mention(FILE *out, const Record *finding, const char *mark, Span index) {
    Mention mention = mention_at(finding, (size_t)(mark[1] - '0'));
    Span name = mention.name.start ? mention.name : (Span){mark + 2, strlen(mark + 2)},
         whole = mention.expression;
    // After a member that is no array, an index would mislead.
    bool is_scalar = whole.start && memchr(name.start, '>', name.length) &&
                     !memchr(whole.start, '[', whole.length);
    fprintf(out, "%.*s%.*s", (int)name.length, name.start, is_scalar ? 0 : (int)index.length,
            index.start);
}

// `mark` is what stood between the brackets, with any marks inside it already filled.
static void write_mark(FILE *out, const Record *finding, const AccessNaming *access,
                       const char *mark, Span index) {
    if (!mark[0] || !mark[1]) return;
    if (mark[0] == 's') {
        const char *name = symbol_text(finding, mark + 1);
        if (index.length && access->element && span_is(access->name, unqualified(name)))
            fputs(access->element, out);
        else
            fprintf(out, "%s%.*s", name, (int)index.length, index.start);
    } else if (mark[0] == 'l') {
        write_line(out, finding, (size_t)(mark[1] - '0'));
    } else if (mark[1] == '0' && kokkos_access_text(finding, index)) {
        fputs(kokkos_access_text(finding, index), out);
    } else if (mark[1] == '0' && access->is_read) {
        write_access(out, access, mark + 2, index);
    } else {
        write_mention(out, finding, mark, index);
    }
}

static Span index_at(const char *at) {
    size_t digits = *at == '[' ? strspn(at + 1, "-0123456789") : 0;
    return (Span){at, digits && at[digits + 1] == ']' ? digits + 2 : 0};
}

// Reads up to the end of the text, or of the mark that `*at` is inside.
static char *filled(const Record *finding, const AccessNaming *access, const char **at, int depth) {
    Writer text;
    FILE *out = writer_open(&text);
    while (**at) {
        char c = *(*at)++;
        if (c == MARK_CLOSE && depth) break;
        if (c != MARK_OPEN || depth >= MAX_NESTING) {
            fputc(c, out);
            continue;
        }
        const char *mark = filled(finding, access, at, depth + 1);
        write_mark(out, finding, access, mark, index_at(*at));
        *at += index_at(*at).length;
    }
    return writer_close(&text);
}

static void fill(const Record *finding, const AccessNaming *access, const char **text) {
    const char *at = *text;
    if (at && strchr(at, MARK_OPEN)) *text = filled(finding, access, &at, 0);
}

void marks_fill(Record *finding, const AccessNaming *access) {
    fill(finding, access, &finding->message);
    VEC_EACH (location, &finding->locations) fill(finding, access, &location->label);
    VEC_EACH (note, &finding->notes) fill(finding, access, note);
    VEC_EACH (help, &finding->helps) fill(finding, access, help);
    VEC_EACH (fact, &finding->facts) fill(finding, access, &fact->string);
}

const char *marks_variable(const char *text) {
    for (const char *end = NULL; (text = strstr(text, "\001s")) && (end = strchr(text, MARK_CLOSE));
         text = end)
        if (index_at(end + 1).length)
            return short_name(strndup(text + 2, (size_t)(end - text) - 2));
    return NULL;
}
