// warpgrind's own format: KIND:PLACE on each line.
#include "tool/report/suppressions.h"

#include "tool/report/formats.h"
#include "tool/report/source.h"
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

// How closely a pattern names one location, from least to most.
typedef enum Naming { NAMES_NOTHING, NAMES_CALLER, NAMES_FILE, NAMES_PLACE } Naming;

// A function stands for all that it calls. A file stands only for its own lines, since a
// framework's kernel calls the user's functors. The location's own line is the one that is shown,
// or any if all are a library's.
static Naming naming_of(const char *pattern, const Location *location) {
    const Frame *lead = location_lead(location);
    Naming best = NAMES_NOTHING;
    VEC_EACH (frame, &location->frames) {
        bool own = frame == lead || frame_is_library(lead);
        bool by_file = path_matches(pattern, frame->file);
        bool by_line = !by_file && path_matches(pattern, frame_place(frame));
        bool by_module = path_matches(pattern, frame->module);
        if (path_matches(pattern, frame->function) || (by_line && own)) return NAMES_PLACE;
        if ((by_file && own) || (by_module && (own || frame < lead))) best = NAMES_FILE;
        if (by_file || by_line || by_module) best = MAX(best, NAMES_CALLER);
    }
    return best;
}

// By where it happened, not by where its memory or launch came from. A line or function of either
// side names a race. Whole files must hold both sides of a race or of a divergent barrier, and both
// the read and the use of an unwritten value.
static Naming naming_of_finding(const char *pattern, const Record *finding) {
    if (same_text(pattern, "*")) return NAMES_PLACE;
    if (!finding->locations.count) return NAMES_NOTHING;
    Naming first = naming_of(pattern, &finding->locations.items[0]);
    bool is_race = finding->kind == FINDING_RACE || finding->kind == FINDING_STREAM_RACE;
    if (finding->locations.count < 2) return first;
    const Location *other = &finding->locations.items[1];
    Naming second = naming_of(pattern, other);
    if (!is_race) {
        bool takes_part =
            finding->kind == FINDING_BARRIER_DIVERGENCE || same_text(other->role, "use");
        return takes_part && first == NAMES_FILE && second < NAMES_FILE ? NAMES_CALLER : first;
    }
    return MAX(first, second) == NAMES_FILE && first != second ? NAMES_CALLER : MAX(first, second);
}

static bool hides(const Suppression *suppression, Record *finding) {
    if (suppression->xml_record) return xml_suppression_matches(suppression->xml_record, finding);
    if (fnmatch(suppression->kind, finding_kinds[finding->kind].name, FNM_CASEFOLD)) return false;
    Naming naming = naming_of_finding(suppression->pattern, finding);
    if (naming == NAMES_CALLER)
        VEC_PUSH(&finding->notes,
                 xformat("the suppression at %s:%u does not hide this, since the fault has a line "
                         "outside %s",
                         suppression->file, suppression->line, suppression->pattern));
    return naming >= NAMES_FILE;
}

void suppressions_apply(const Suppressions *all, Report *report) {
    size_t kept = 0;
    VEC_EACH (finding, &report->findings) {
        bool suppressed = false;
        VEC_EACH (suppression, all)
            if (finding->kind != FINDING_INCOMPLETE && hides(suppression, finding))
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

static void write_suppression(FILE *out, const Record *finding) {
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

void suppressions_write(FILE *out, const Report *report) {
    VEC_EACH (finding, &report->findings)
        for (const Record *each = finding; each && each->kind != FINDING_INCOMPLETE;
             each = each->joined)
            write_suppression(out, each);
}
