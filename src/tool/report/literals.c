#include "tool/report/literals.h"

#include "base/text.h"
#include "tool/report/source.h"

// Where the string's text starts in the file, or NULL unless it is there exactly once. Line endings
// may differ, since a compiler or an interpreter has read the literal.
static const char *only_place(const Source *string, const Source *file) {
    const char *found = NULL;
    for (const char *start = file->text; *start; start++) {
        const char *at = start, *wanted = string->text;
        if (*start == '\n' && start > file->text && start[-1] == '\r') continue;
        for (; *wanted; at++, wanted++) {
            at += starts_with(at, "\r\n") && *wanted == '\n';
            if (*at != *wanted) break;
        }
        if (*wanted) continue;
        if (found) return NULL;
        found = start;
    }
    return found;
}

static bool move_into(Frame *frame, const Source *file) {
    const Source *string = source_get(frame->file);
    const char *start = *string->text ? only_place(string, file) : NULL;
    if (!start) return false;
    size_t line = file->lines.count - 1;
    while (file->lines.items[line] > start) line--;
    if (frame->line == 1 && frame->column) frame->column += (u32)(start - file->lines.items[line]);
    frame->line += (u32)line;
    frame->file = file->shown;
    return true;
}

static void locate(Frame *frame, const Record *finding) {
    VEC_EACH (location, &finding->locations)
        VEC_EACH (other, &location->frames) {
            const Source *file = other->file ? source_get(other->file) : NULL;
            if (file && !file->is_string && !file->is_library && move_into(frame, file)) return;
        }
}

void literals_locate(Record *finding) {
    VEC_EACH (location, &finding->locations)
        VEC_EACH (frame, &location->frames)
            if (frame->file && frame->line && source_get(frame->file)->is_string)
                locate(frame, finding);
}
