#include "tool/report/source.h"

#include "base/map.h"
#include "base/source_file.h"
#include "finding/kept_source.h"
#include "tool/report/words.h"

#include <string.h>
#include <unistd.h>

const char *source_shown_path(const char *path) {
    if (source_files_are_distrusted()) return xformat("%s", path);
    char *folder = getcwd(NULL, 0);
    char *real = strstr(path, "./") ? realpath(path, NULL) : NULL;
    path = real ? real : xformat("%s", path);
    size_t length = folder ? strlen(folder) : 0;
    bool below = length > 1 && starts_with(path, folder) && path[length] == '/';
    free(folder);
    return below ? path + length + 1 : path;
}

static Map by_path;
static const char *kept_folder;

void source_find_kept_in(const char *folder) { kept_folder = folder; }

static bool is_kept(const char *path) {
    return !source_files_are_distrusted() && starts_with(path, KEPT_SOURCE_FOLDER) &&
           strlen(path) > strlen(KEPT_SOURCE_FOLDER) + KEPT_SOURCE_HASH_DIGITS;
}

static char *read_kept(const char *path) {
    const char *hash = path + strlen(KEPT_SOURCE_FOLDER);
    if (!kept_folder || strcspn(hash, "/") != KEPT_SOURCE_HASH_DIGITS) return xalloc(1);
    return source_file_read(
        xformat("%s/" KEPT_SOURCE_PREFIX "%.*s", kept_folder, KEPT_SOURCE_HASH_DIGITS, hash));
}

// Frames go by the shown name, so no other text may have it.
static const char *shown_kept(const char *path) {
    const char *name = file_name(path), *shown = xformat("%s", name);
    const char *extension = strrchr(name, '.') ?: name + strlen(name);
    for (u32 number = 2; map_get(&by_path, hash_text(shown)) || !access(shown, F_OK); number++)
        shown = xformat("%.*s-%u%s", (int)(extension - name), name, number, extension);
    return shown;
}

const Source *source_get(const char *path) {
    u64 key = hash_text(path);
    Source *source = map_get(&by_path, key);
    if (source) return source;
    source = xalloc(sizeof *source);
    source->is_string = is_kept(path);
    source->text = source->is_string ? read_kept(path) : source_file_read(path);
    for (char *line = source->text; *line;) {
        VEC_PUSH(&source->lines, line);
        line += strcspn(line, "\r\n");
        line += starts_with(line, "\r\n") ? 2 : *line != '\0';
    }
    source->is_library = source_file_is_library(path);
    source->shown = source->is_string ? shown_kept(path) : source_shown_path(path);
    map_put(&by_path, key, source);
    map_put(&by_path, hash_text(source->shown), source);
    return source;
}

const char *source_line(const char *path, u32 line, size_t *length) {
    const Source *source = path && line ? source_get(path) : NULL;
    if (!source || line > source->lines.count) return NULL;
    *length = strcspn(source->lines.items[line - 1], "\r\n");
    return source->lines.items[line - 1];
}

bool frame_is_python(const Frame *frame) {
    return frame->file && !frame->module &&
           (ends_with(frame->file, ".py") || frame->file[0] == '<');
}

bool frame_is_library(const Frame *frame) {
    // torch.compile and tinygrad make functions with exec. The text of python -c is the user's.
    if (same_text(frame->file, "<string>")) return !same_text(frame->function, "<module>");
    if (frame->file) return source_get(frame->file)->is_library;
    if (frame->module &&
        (starts_with(frame->module, "/usr/lib") || starts_with(frame->module, "/lib")))
        return true;
    if (frame->module && frame->function && starts_with(frame->function, "Kokkos::")) return true;
    static const char *const prefixes[] = {"thrust::", "cub::", "cuda", "std::", "__"};
    for (size_t i = 0; frame->function && i < COUNT_OF(prefixes); i++)
        if (starts_with(frame->function, prefixes[i])) return true;
    return !frame->function;
}
