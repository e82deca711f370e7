#include "tool/report/source.h"

#include "base/map.h"
#include "finding/kept_source.h"
#include "tool/report/words.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SOURCE_BYTES = 64 << 20 };

static bool contains_any(const char *text, const char *const *parts) {
    for (; *parts; parts++)
        if (strstr(text, *parts)) return true;
    return false;
}

// Wherever a toolkit is installed, its headers lie below the folder of cuda_runtime.h.
static bool is_below_toolkit(const char *path) {
    bool found = false;
    for (const char *slash = path; !found && (slash = strchr(slash + 1, '/'));) {
        char *header = xformat("%.*s/cuda_runtime.h", (int)(slash - path), path);
        found = access(header, F_OK) == 0;
        free(header);
    }
    return found;
}

static bool is_library_path(const char *path) {
    static const char *const generated[] = {"cudafe1.", "/site-packages/", "/dist-packages/",
                                            "/sysdeps/", NULL};
    static const char *const header_folders[] = {"/usr/include/",
                                                 "/include/c++/",
                                                 "/lib/gcc/",
                                                 "/lib/clang/",
                                                 "/include/cccl/",
                                                 "/include/cub/",
                                                 "/include/thrust/",
                                                 "/include/cuda/",
                                                 "/cub/cub/",
                                                 "/thrust/thrust/",
                                                 "/include/crt/",
                                                 "/cooperative_groups/",
                                                 "/include/cute/",
                                                 "/include/cutlass/",
                                                 "/bin/../include/",
                                                 "/targets/x86_64-linux/",
                                                 NULL};
    if (contains_any(path, generated)) return true;
    if (ends_with(path, ".cu") || !*path) return false;
    return contains_any(path, header_folders) || is_below_toolkit(path);
}

static const char *shown_path(const char *path) {
    char *folder = getcwd(NULL, 0);
    char *real = strstr(path, "./") ? realpath(path, NULL) : NULL;
    path = real ? real : xformat("%s", path);
    size_t length = folder ? strlen(folder) : 0;
    bool below = length > 1 && starts_with(path, folder) && path[length] == '/';
    free(folder);
    return below ? path + length + 1 : path;
}

static char *read_text(const char *path) {
    struct stat status;
    bool readable =
        !stat(path, &status) && S_ISREG(status.st_mode) && status.st_size <= MAX_SOURCE_BYTES;
    FILE *file = readable ? fopen(path, "re") : NULL;
    if (!file) return xalloc(1);
    char *text = xalloc((size_t)status.st_size + 1);
    size_t size = fread(text, 1, (size_t)status.st_size, file);
    fclose(file);
    for (size_t i = 0; i < size; i++)
        if (!text[i]) text[i] = ' ';
    return starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

static Map by_path;
static const char *kept_folder;

void source_find_kept_in(const char *folder) { kept_folder = folder; }

static bool is_kept(const char *path) {
    return starts_with(path, KEPT_SOURCE_FOLDER) &&
           strlen(path) > strlen(KEPT_SOURCE_FOLDER) + KEPT_SOURCE_HASH_DIGITS;
}

static char *read_kept(const char *path) {
    const char *hash = path + strlen(KEPT_SOURCE_FOLDER);
    if (!kept_folder || strcspn(hash, "/") != KEPT_SOURCE_HASH_DIGITS) return xalloc(1);
    return read_text(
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
    source->text = source->is_string ? read_kept(path) : read_text(path);
    for (char *line = source->text; *line;) {
        VEC_PUSH(&source->lines, line);
        line += strcspn(line, "\r\n");
        line += starts_with(line, "\r\n") ? 2 : *line != '\0';
    }
    source->is_library = is_library_path(path);
    source->shown = source->is_string ? shown_kept(path) : shown_path(path);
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

bool frame_is_library(const Frame *frame) {
    if (frame->file) return source_get(frame->file)->is_library;
    if (frame->module &&
        (starts_with(frame->module, "/usr/lib") || starts_with(frame->module, "/lib")))
        return true;
    static const char *const prefixes[] = {"thrust::", "cub::", "cuda", "std::", "__"};
    for (size_t i = 0; frame->function && i < COUNT_OF(prefixes); i++)
        if (starts_with(frame->function, prefixes[i])) return true;
    return !frame->function;
}
