#include "tool/report/excerpt.h"

#include "tool/report/names.h"
#include "tool/report/report.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

#include <string.h>

enum { CONTEXT_BYTES = 160 }; // of a generated line, on each side

Excerpt excerpt_at(const Record *finding, size_t location) {
    const Frame *frame = location_lead(&finding->locations.items[location]);
    size_t length = 0;
    const char *line = source_line(frame->file, frame->line, &length);
    if (!line) return (Excerpt){0};

    size_t start = strspn(line, " \t"), size = 1;
    if (frame->column > start && frame->column <= length) start = frame->column - 1;
    const Location *own = &finding->locations.items[location];
    Span access = own->mark_length && own->mark_column - 1 < length
                      ? (Span){line + own->mark_column - 1, own->mark_length}
                      : mention_at(finding, location).expression;
    if (access.start >= line && access.start < line + length) {
        start = (size_t)(access.start - line);
        size = MIN(access.length, CONTEXT_BYTES);
    }
    size = MIN(size, length - start);
    while (start + size < length && (line[start + size] & 0xc0) == 0x80) size++;

    size_t cut = start > CONTEXT_BYTES ? start - CONTEXT_BYTES : 0, rest = length - start - size;
    return (Excerpt){
        .before = xformat("%s%s", cut ? "..." : "", printable_part(line + cut, start - cut)),
        .marked = printable_part(line + start, size),
        .after = xformat("%s%s", printable_part(line + start + size, MIN(rest, CONTEXT_BYTES)),
                         rest > CONTEXT_BYTES ? "..." : ""),
        .column = (u32)start + 1};
}
