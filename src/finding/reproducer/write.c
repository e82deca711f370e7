// Writes a reproducer. A draft differs in having its bytes and its PTX as they are, and no
// checksum.
#include "finding/reproducer/layout.h"

#include <inttypes.h>
#include <string.h>

enum { BYTES_PER_LINE = 32 };

static void write_text(FILE *out, const char *text) {
    for (const u8 *c = (const u8 *)text; *c; c++) {
        if (*c == ' ' || *c == '%')
            fprintf(out, "%%%02x", *c);
        else
            fputc(*c < ' ' || *c == 0x7f ? '?' : *c, out);
    }
}

static void write_field(FILE *out, const SavedField *field, const void *value) {
    if (field->type == SAVED_TEXT) {
        const char *text = *(const char *const *)value;
        if (text && *text) fprintf(out, " %s=", field->name), write_text(out, text);
        return;
    }
    const u64 *numbers = value;
    size_t count = field->count;
    while (count && !numbers[count - 1]) count--;
    if (count) fprintf(out, " %s", field->name);
    for (size_t i = 0; i < count; i++)
        fprintf(out, field->type == SAVED_HEX ? "%c0x%" PRIx64 : "%c%" PRIu64, i ? ',' : '=',
                numbers[i]);
}

static void write_hex_lines(FILE *out, const SavedSpan *span) {
    for (u64 at = 0; at < span->size; at++) {
        if (at % BYTES_PER_LINE == 0) fputc(CONTENTS_MARK, out);
        fprintf(out, at % 4 ? "%02x" : " %02x", span->bytes[at]);
        if ((at + 1) % BYTES_PER_LINE == 0 || at + 1 == span->size) fputc('\n', out);
    }
}

static void write_text_lines(FILE *out, const SavedSpan *span) {
    for (const char *at = (const char *)span->bytes, *end = at + span->size; at < end;) {
        const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;
        if (stop > at) fprintf(out, "%c %.*s\n", CONTENTS_MARK, (int)(stop - at), at);
        at = stop + 1;
    }
}

static void write_record(FILE *out, ReproducerForm form, const SavedLine *line, const u8 *record) {
    const SavedSpan *span = (const SavedSpan *)record;
    fputs(line->keyword, out);
    for (const SavedField *field = line->fields; field->name; field++)
        if (form == REPRODUCER_DRAFT || !field->only_in_draft)
            write_field(out, field, record + field->offset);
    fputc('\n', out);
    if (!line->contents || !span->size) return;
    if (form == REPRODUCER_DRAFT)
        fwrite(span->bytes, 1, span->size, out);
    else
        (line->contents == CONTENTS_TEXT ? write_text_lines : write_hex_lines)(out, span);
}

static void write_lines(FILE *out, ReproducerForm form, const Reproducer *saved) {
    for (const SavedLine *line = saved_lines; line->keyword; line++) {
        const u8 *member = (const u8 *)saved + line->offset;
        const SavedRecords *list = (const SavedRecords *)member;
        if (line->only_in_draft && form != REPRODUCER_DRAFT) continue;
        if (!line->most) write_record(out, form, line, member);
        for (size_t i = 0; line->most && i < list->count; i++)
            write_record(out, form, line, list->items + i * line->size);
    }
}

char *reproducer_text(const Reproducer *saved, size_t *size) {
    char *text = NULL;
    FILE *out = open_memstream(&text, size);
    if (!out) out_of_memory();
    fprintf(out, REPRODUCER_MAGIC "%d\n", REPRODUCER_VERSION);
    write_lines(out, REPRODUCER_STORED, saved);
    fflush(out);
    fprintf(out, LAST_LINE "\n", saved_crc32(0, text, *size));
    fclose(out);
    return text;
}

bool reproducer_write_draft(const Reproducer *saved, const char *path) {
    FILE *out = fopen(path, "we");
    if (!out) return false;
    write_lines(out, REPRODUCER_DRAFT, saved);
    bool whole = !ferror(out);
    return !fclose(out) && whole;
}
