// warpgrind's own format: KIND:PLACE on each line.
#include "tool/report/suppressions.h"

#include "tool/report/formats.h"
#include "tool/report/words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

static char *trimmed(char *text) {
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && isspace((u8)end[-1]);) *--end = '\0';
    return text;
}

static bool names_a_kind(const char *glob) {
    for (FindingKind kind = 0; kind < FINDING_INCOMPLETE; kind++)
        if (!fnmatch(glob, finding_kinds[kind].name, FNM_CASEFOLD)) return true;
    return false;
}

static bool read_lines(Suppressions *all, const char *path, char *text, Error *error) {
    for (u32 number = 1; text; number++) {
        bool has_crlf = starts_with(text + strcspn(text, "\r\n"), "\r\n");
        char *line = strsep(&text, "\r\n");
        text += has_crlf;
        for (char *c = line; *c; c++)
            if (*c == '#' && (c == line || isspace((u8)c[-1]))) *c-- = '\0';
        if (!*trimmed(line)) continue;
        const char *kind = trimmed(strsep(&line, ":"));
        if (!line || !*trimmed(line))
            return error_set(
                error,
                "%s:%u: a suppression is KIND:PLACE, such as race:pi.cu:16 or race:count_hits",
                path, number);
        if (!names_a_kind(kind))
            return error_set(error, "%s:%u: '%s' is not a kind of finding that can be suppressed",
                             path, number, kind);
        VEC_PUSH(all, (Suppression){path, number, .kind = kind, .pattern = trimmed(line)});
    }
    return true;
}

bool suppressions_read(Suppressions *all, const char *path, Error *error) {
    FILE *file = fopen(path, "re");
    char *text = xalloc(MAX_SUPPRESSION_BYTES + 1);
    size_t size = file ? fread(text, 1, MAX_SUPPRESSION_BYTES, file) : 0;
    if (!file || ferror(file)) return error_set(error, "cannot read %s: %m", path);
    fclose(file);
    if (size == MAX_SUPPRESSION_BYTES)
        return error_set(error, "%s is over the limit of 16 MiB for suppressions", path);
    char *start = text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
    if (start[strspn(start, " \t\r\n\xff\xfe")] == '<' || ends_with(path, ".xml"))
        return xml_suppressions_read(all, path, text, size, error);
    if (strlen(text) < size)
        return error_set(error, "%s is not UTF-8 text (UTF-16?); save it as UTF-8", path);
    return read_lines(all, path, start, error);
}

// A pattern may leave out the first folders of a path.
static bool path_matches(const char *pattern, const char *path) {
    while (path && fnmatch(pattern, path, 0))
        path = strchr(path, '/') ? strchr(path, '/') + 1 : NULL;
    return path;
}

static bool frame_matches(const char *pattern, const Frame *frame) {
    return path_matches(pattern, frame->function) || path_matches(pattern, frame->file) ||
           path_matches(pattern, frame_place(frame)) || path_matches(pattern, frame->module);
}

// Where it happened, and the other side of a race; not where its memory or launch came from.
static bool matches(const Suppression *suppression, const Record *finding) {
    if (suppression->xml_record) return xml_suppression_matches(suppression->xml_record, finding);
    if (fnmatch(suppression->kind, finding_kinds[finding->kind].name, FNM_CASEFOLD)) return false;
    size_t sides = finding->kind == FINDING_RACE || finding->kind == FINDING_STREAM_RACE ? 2 : 1;
    for (size_t i = 0; i < MIN(sides, finding->locations.count); i++)
        VEC_EACH (frame, &finding->locations.items[i].frames)
            if (frame_matches(suppression->pattern, frame)) return true;
    return same_text(suppression->pattern, "*");
}

void suppressions_apply(Suppressions *all, Report *report) {
    size_t kept = 0;
    VEC_EACH (finding, &report->findings) {
        bool suppressed = false;
        VEC_EACH (suppression, all)
            if (finding->kind != FINDING_INCOMPLETE && matches(suppression, finding))
                suppressed = suppression->used = true;
        if (suppressed)
            report->suppressed++;
        else
            report->findings.items[kept++] = *finding;
    }
    report->findings.count = kept;
}

void suppressions_report_unused(const Suppressions *all, Report *report) {
    VEC_EACH (one, all)
        if (!one->used)
            report_remark(report,
                          xformat("%s:%u: unused suppression%s", one->file, one->line,
                                  one->kind ? xformat(" %s:%s", one->kind, one->pattern) : ""));
}

void suppressions_write(FILE *out, const Report *report) {
    VEC_EACH (finding, &report->findings) {
        if (finding->kind == FINDING_INCOMPLETE) continue;
        const Frame *frame = finding_lead(finding);
        const char *place = frame_place(frame) ? file_name(frame_place(frame))
                            : frame->function  ? frame->function
                            : frame->module    ? file_name(frame->module)
                                               : NULL;
        const char *message = printable(finding->message);
        fprintf(out, "# %.*s\n%s:", (int)strcspn(message, "\n"), message,
                finding_kinds[finding->kind].name);
        for (const char *c = place; c && *c; c++)
            fprintf(out, strchr("*?[\\#", *c) ? "\\%c" : "%c", iscntrl((u8)*c) ? '?' : *c);
        fputs(place ? "\n" : "*\n", out);
    }
}
