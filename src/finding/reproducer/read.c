// Reads a reproducer. A stored one may come from anybody, so it is taken in three steps: its first
// and last lines, which tell a damaged file; each line, by the table; and how the lines agree.
#include "base/text.h"
#include "finding/reproducer/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_LINE = 1 << 20, LONGEST_QUOTE = 40 };

typedef struct SavedText {
    const char *at, *end;
} SavedText;

typedef struct SavedReader {
    Reproducer *saved;
    ReproducerForm form;
    SavedText rest;
    u64 line_number;
    u32 seen; // a bit for each kind of line
    Error *error;
} SavedReader;

static size_t length_of(SavedText text) { return (size_t)(text.end - text.at); }

static bool begins_with(SavedText text, const char *prefix) {
    return length_of(text) >= strlen(prefix) && !memcmp(text.at, prefix, strlen(prefix));
}

// Up to the separator, which is dropped.
static SavedText take_until(SavedText *text, char separator) {
    SavedText part = {text->at, memchr(text->at, separator, length_of(*text)) ?: text->end};
    text->at = part.end + (part.end < text->end);
    return part;
}

static SavedText take_line(SavedText *text) {
    SavedText line = take_until(text, '\n');
    line.end -= line.end > line.at && line.end[-1] == '\r';
    return line;
}

static bool is_control(u8 c) { return c < ' ' || c == 0x7f; }

static int hex_digit(char c) {
    return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

// The byte that two digits spell, or -1.
static int hex_byte(const char *at, const char *end) {
    if (end - at < 2 || hex_digit(at[0]) < 0 || hex_digit(at[1]) < 0) return -1;
    return hex_digit(at[0]) << 4 | hex_digit(at[1]);
}

static bool refuse(SavedReader *reader, const char *why, const char *word) {
    return error_set(reader->error, "is damaged: line %" PRIu64 " %s '%.*s'", reader->line_number,
                     why, LONGEST_QUOTE, word);
}

static bool read_numbers(SavedReader *reader, const SavedField *field, const char *text,
                         u64 *numbers) {
    for (size_t i = 0; i < field->count && *text >= '0' && *text <= '9'; i++) {
        char *end = NULL;
        errno = 0;
        numbers[i] = strtoull(text, &end, starts_with(text, "0x") ? 16 : 10);
        if (errno || (numbers[i] > field->most && reader->form == REPRODUCER_STORED))
            return refuse(reader, "has too large a value for", field->name);
        if (!*end) return true;
        if (*end != ',') break;
        text = end + 1;
    }
    return refuse(reader, "has a wrong value for", field->name);
}

// It is decoded where it lies.
static bool read_text(SavedReader *reader, const SavedField *field, char *text, const char **to) {
    const char *from = *to = text, *end = text + strlen(text);
    while (from < end) {
        int c = *from == '%' ? hex_byte(from + 1, end) : (u8)*from;
        if (c < 0 || is_control((u8)c)) return refuse(reader, "has a wrong value for", field->name);
        from += *from == '%' ? 3 : 1;
        *text++ = (char)c;
    }
    *text = '\0';
    return true;
}

static bool read_field(SavedReader *reader, const SavedLine *line, char *word, u8 *record) {
    const char *name = strsep(&word, "=");
    const SavedField *field = line->fields;
    while (field->name && !same_text(field->name, name)) field++;
    if (!field->name || !word || (field->only_in_draft && reader->form != REPRODUCER_DRAFT))
        return refuse(reader, "has the unknown field", name);
    return field->type == SAVED_TEXT
               ? read_text(reader, field, word, (const char **)(record + field->offset))
               : read_numbers(reader, field, word, (u64 *)(record + field->offset));
}

static bool decode_hex(SavedText line, u8 **to) {
    for (; line.at < line.end; line.at++) {
        if (*line.at == ' ') continue;
        int byte = hex_byte(line.at++, line.end);
        if (byte < 0) return false;
        *(*to)++ = (u8)byte;
    }
    return true;
}

static bool read_contents(SavedReader *reader, const SavedLine *line, SavedSpan *span) {
    SavedText marked = reader->rest;
    if (reader->form == REPRODUCER_DRAFT) {
        if (span->size > length_of(marked)) return refuse(reader, "is cut short:", line->keyword);
        span->bytes = (const u8 *)marked.at;
        reader->rest.at += span->size;
        return true;
    }
    while (length_of(reader->rest) && *reader->rest.at == CONTENTS_MARK) take_line(&reader->rest);
    marked.end = reader->rest.at;
    u8 *first = arena_alloc(&reader->saved->arena, length_of(marked) + 1), *to = first;
    while (length_of(marked)) {
        SavedText one = take_line(&marked);
        one.at += 1 + (length_of(one) > 1 && one.at[1] == ' ');
        reader->line_number++;
        if (line->contents == CONTENTS_TEXT) {
            to = mempcpy(to, one.at, length_of(one));
            *to++ = '\n';
        } else if (!decode_hex(one, &to)) {
            return refuse(reader, "is not hexadecimal, after", line->keyword);
        }
    }
    span->bytes = first;
    if (line->contents == CONTENTS_TEXT) span->size = (u64)(to - first);
    return span->size == (u64)(to - first) ||
           refuse(reader, "ends with the wrong number of bytes for", line->keyword);
}

// NULL if there may be no more of its kind.
static u8 *new_record(SavedReader *reader, const SavedLine *line) {
    u8 *member = (u8 *)reader->saved + line->offset;
    u32 bit = 1U << (line - saved_lines), seen = reader->seen & bit;
    reader->seen |= bit;
    if (!line->most) return seen ? NULL : member;
    SavedRecords *list = (SavedRecords *)member;
    if (list->count == line->most && reader->form == REPRODUCER_STORED) return NULL;
    list->items = vec_grown(list->items, &list->capacity, list->count + 1, line->size);
    return memset(list->items + list->count++ * line->size, 0, line->size);
}

static bool read_record(SavedReader *reader) {
    SavedText text = take_line(&reader->rest);
    char *words = arena_text(&reader->saved->arena, text.at, length_of(text));
    const char *keyword = strsep(&words, " ");
    const SavedLine *line = saved_lines;
    reader->line_number++;
    while (line->keyword && !same_text(line->keyword, keyword)) line++;
    if (!line->keyword || (line->only_in_draft && reader->form != REPRODUCER_DRAFT))
        return refuse(reader, "begins with the unknown word", keyword);
    if (length_of(text) > LONGEST_LINE) return refuse(reader, "is too long:", keyword);
    u8 *record = new_record(reader, line);
    if (!record) return refuse(reader, "is one too many of the kind", keyword);
    while (words)
        if (!read_field(reader, line, strsep(&words, " "), record)) return false;
    return !line->contents || read_contents(reader, line, (SavedSpan *)record);
}

static bool check_first_line(SavedText line, Error *error) {
    enum { MOST_DIGITS = 9 };
    if (!begins_with(line, REPRODUCER_MAGIC))
        return error_set(error, "is not a reproducer; --reproducer=FILE saves one");
    u32 version = 0;
    line.at += strlen(REPRODUCER_MAGIC);
    for (int i = 0; i < MOST_DIGITS && length_of(line) && *line.at >= '0' && *line.at <= '9'; i++)
        version = version * 10 + (u32)(*line.at++ - '0');
    if (!version || length_of(line)) return error_set(error, "is damaged: it names no version");
    return version <= REPRODUCER_VERSION ||
           error_set(error,
                     "is a reproducer of version %u, and this warpgrind reads up to version %d; "
                     "use a newer warpgrind",
                     version, REPRODUCER_VERSION);
}

// Leaves in `text` the lines between the first and the last. Mail, git and editors may change the
// ends of lines and add a byte order mark, so those do not count.
static bool open_envelope(SavedText *text, Error *error) {
    if (length_of(*text) > REPRODUCER_MOST_BYTES)
        return error_set(error, "is too large: a reproducer has at most %d MiB",
                         REPRODUCER_MOST_BYTES >> 20);
    if (begins_with(*text, "\xef\xbb\xbf")) text->at += 3;
    SavedText rest = *text, line = {0};
    if (!check_first_line(take_line(text), error)) return false;
    while (rest.end[-1] == '\n' || rest.end[-1] == '\r') rest.end--;
    u32 sum = 0;
    for (u64 number = 1; line = take_line(&rest), length_of(rest); number++) {
        for (const char *c = line.at; c < line.end; c++)
            if (is_control((u8)*c))
                return error_set(error, "is damaged: line %" PRIu64 " has a control character",
                                 number);
        sum = saved_crc32(saved_crc32(sum, line.at, length_of(line)), "\n", 1);
    }
    char expected[32];
    snprintf(expected, sizeof expected, LAST_LINE, sum);
    if (!begins_with(line, "end "))
        return error_set(error, "is damaged: it was cut short, or has text after its end");
    text->end = line.at;
    return (begins_with(line, expected) && length_of(line) == strlen(expected)) ||
           error_set(error,
                     "is damaged: its checksum shows that it has changed since it was saved");
}

bool reproducer_parse(Reproducer *saved, ReproducerForm form, const char *bytes, size_t size,
                      Error *error) {
    *saved = (Reproducer){0};
    SavedReader reader = {saved, form, {bytes, bytes + size}, .line_number = 1, .error = error};
    if (form == REPRODUCER_STORED && !open_envelope(&reader.rest, error)) return false;
    while (length_of(reader.rest))
        if (!read_record(&reader)) return false;
    return form == REPRODUCER_DRAFT || reproducer_is_sound(saved, error);
}

bool reproducer_load(Reproducer *saved, ReproducerForm form, const char *path, Error *error) {
    *saved = (Reproducer){0};
    struct stat status;
    if (stat(path, &status)) return error_set(error, "cannot open %s: %m", path);
    if (!S_ISREG(status.st_mode)) return error_set(error, "%s is not a regular file", path);
    if (!status.st_size) return error_set(error, "%s is empty, and so no reproducer", path);
    // Of a larger one, this much is enough to refuse it.
    size_t size = form == REPRODUCER_DRAFT
                      ? (size_t)status.st_size
                      : MIN((size_t)status.st_size, REPRODUCER_MOST_BYTES + 1U);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return error_set(error, "cannot open %s: %m", path);
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED) return error_set(error, "cannot read %s: %m", path);
    Error why;
    bool good = reproducer_parse(saved, form, bytes, size, &why);
    if (form == REPRODUCER_STORED) munmap(bytes, size);
    return good || error_set(error, "%s %s", path, why.text);
}

void reproducer_free(Reproducer *saved) {
    for (const SavedLine *line = saved_lines; line->keyword; line++)
        if (line->most) VEC_FREE((SavedRecords *)((u8 *)saved + line->offset));
    arena_free(&saved->arena);
}
