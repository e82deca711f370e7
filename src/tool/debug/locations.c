#include "tool/debug/locations.h"

#include "base/cxx_token.h"
#include "base/source_file.h"
#include "tool/report/source.h"
#include "tool/report/words.h"

bool location_read(const char *text, const char *file, SourceLocation *location, Error *error) {
    const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
    bool is_line = *digits && !digits[strspn(digits, "0123456789")];
    u64 line = is_line ? strtoull(digits, NULL, 10) : 0;
    if (is_line && (!line || line > UINT32_MAX))
        return error_set(error, "There is no line %s.", digits);
    if (!*text || (!is_line && !cxx_is_word_byte(*text)))
        return error_set(error, "Give a line, FILE:LINE, or a function.");
    size_t quotes = colon && colon - text > 2 && strchr("'\"", *text) && colon[-1] == *text;
    if (is_line && colon) file = strndup(text + quotes, (size_t)(colon - text) - 2 * quotes);
    // In FILE:FUNCTION the file adds nothing.
    if (!is_line && colon && colon[-1] != ':') text = colon + 1;
    *location = is_line ? (SourceLocation){file, (u32)line, NULL}
                        : (SourceLocation){.function = xformat("%s", text)};
    return true;
}

char *location_text(const SourceLocation *location) {
    if (location->function) return xformat("%s", location->function);
    return location->file ? xformat("%s:%u", source_get(location->file)->shown, location->line)
                          : xformat("line %u", location->line);
}

static bool ends_with_part(const char *whole, const char *part, char separator) {
    size_t length = strlen(whole), wanted = strlen(part);
    return ends_with(whole, part) && (length == wanted || whole[length - wanted - 1] == separator);
}

static bool names_file(const char *given, const char *path) {
    const Source *source = source_get(path);
    if (!given) return !source->is_library;
    if (ends_with_part(path, given, '/') || same_text(source->shown, given)) return true;
    if (source_files_are_distrusted()) return same_text(file_name(given), file_name(path));
    char *one = realpath(given, NULL), *other = realpath(path, NULL);
    bool same = one && same_text(one, other);
    free(one), free(other);
    return same;
}

// Asks that once for each file.
typedef struct FileMatcher {
    const char *given;
    Map answers;
} FileMatcher;

static bool file_matches(FileMatcher *matcher, const char *path) {
    static char yes, no;
    const char *answer = path ? map_get(&matcher->answers, (uintptr_t)path) : &no;
    if (!answer)
        map_put(&matcher->answers, (uintptr_t)path,
                (void *)(answer = names_file(matcher->given, path) ? &yes : &no));
    return answer == &yes;
}

// The line of the file that an instruction belongs to, also through a call that was inlined; or 0.
static u32 line_in(FileMatcher *matcher, const DeviceFunction *function, u32 instruction) {
    for (const Place *place = code_place(function, instruction); place; place = place->caller)
        if (file_matches(matcher, place->file)) return place->line;
    return 0;
}

// The first line from this one on that has code, in a function whose code begins no later; or 0.
static u32 line_with_code(const KernelCode *code, FileMatcher *matcher, u32 wanted) {
    u32 best = UINT32_MAX;
    VEC_EACH (function, &code->functions) {
        u32 next = UINT32_MAX, head = line_in(matcher, function, 0);
        for (u32 i = 0; i < function->instruction_count; i++) {
            u32 line = line_in(matcher, function, i);
            if (line == wanted) return line;
            if (line > wanted) next = MIN(next, line);
        }
        if (head && head <= wanted) best = MIN(best, next);
    }
    return best == UINT32_MAX ? 0 : best;
}

static bool is_new(Map *seen, const void *thing) {
    bool known = map_get(seen, (uintptr_t)thing);
    map_put(seen, (uintptr_t)thing, seen);
    return !known;
}

// With -G a line begins once in each copy of its function. An optimiser may have put it anywhere,
// so then it begins once in each basic block.
static void add_line_starts(Machine *machine, DeviceFunction *function, FileMatcher *matcher,
                            u32 line, CodeSites *sites) {
    Map seen = {0};
    for (u32 i = 0; i < function->instruction_count; i++) {
        if (!function->unit_id && function->instructions[i].begins_block) map_clear(&seen);
        if (line_in(matcher, function, i) != line) continue;
        CodeFrames frames;
        code_frames(machine, function, i, &frames);
        u32 at = frames.count - 1;
        while (at && !file_matches(matcher, frames.all[at].file)) at--;
        if (is_new(&seen, frames.all[at].instance))
            VEC_PUSH(sites, (CodeSite){function, MAX(i, function->body_start)});
    }
    map_free(&seen);
}

static bool names_function(const char *given, const char *symbol) {
    return same_text(given, symbol) || ends_with_part(code_name(symbol), given, ':');
}

static void add_function_starts(Machine *machine, DeviceFunction *function, const char *name,
                                CodeSites *sites) {
    Map seen = {0};
    if (names_function(name, function->symbol))
        VEC_PUSH(sites, (CodeSite){function, function->body_start});
    for (u32 i = 0; i < function->instruction_count; i++) {
        CodeFrames frames;
        code_frames(machine, function, i, &frames);
        for (const CodeFrame *frame = frames.all + 1; frame < frames.all + frames.count; frame++)
            if (is_new(&seen, frame->instance) && names_function(name, frame->symbol))
                VEC_PUSH(sites, (CodeSite){function, i});
    }
    map_free(&seen);
}

CodeSites location_starts(Machine *machine, const SourceLocation *location) {
    const KernelCode *code = code_of(machine);
    CodeSites sites = {0};
    FileMatcher matcher = {.given = location->file};
    char *name =
        location->function ? strndup(location->function, strcspn(location->function, "<(")) : NULL;
    u32 line = name ? 0 : line_with_code(code, &matcher, location->line);
    VEC_EACH (function, &code->functions) {
        if (name) add_function_starts(machine, function, name, &sites);
        if (line) add_line_starts(machine, function, &matcher, line, &sites);
    }
    map_free(&matcher.answers);
    free(name);
    return sites;
}

// Without a line, the frame has one of the PTX, or else only its function.
CodeSites location_instructions(Machine *machine, const Frame *frame) {
    CodeSites sites = {0};
    FileMatcher matcher = {.given = frame->file};
    VEC_EACH (function, &code_of(machine)->functions) {
        for (u32 i = 0; i < function->instruction_count; i++) {
            const Place *place = code_place(function, i);
            if (frame->line ? place->line == frame->line && file_matches(&matcher, place->file)
                            : same_text(code_name(place->function), frame->function) &&
                                  (!frame->ptx_line ||
                                   frame->ptx_line == function->instructions[i].ptx_line))
                VEC_PUSH(&sites, (CodeSite){function, i});
        }
    }
    map_free(&matcher.answers);
    return sites;
}
