#include "base/source_file.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SOURCE_BYTES = 64 << 20 };

static bool distrusted;
static const char *only_folder;

void source_files_distrust(const char *folder) { distrusted = true, only_folder = folder; }

bool source_files_are_distrusted(void) { return distrusted; }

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

char *source_file_read(const char *path) {
    if (!distrusted) return read_text(path);
    if (!only_folder || starts_with(path, LIBRARY_FOLDER)) return xalloc(1);
    char *inside = xformat("%s/%s", only_folder, file_name(path)), *text = read_text(inside);
    free(inside);
    return text;
}

static bool contains_any(const char *text, const char *const *parts) {
    for (; *parts; parts++)
        if (strstr(text, *parts)) return true;
    return false;
}

// torch.compile names its files "c", a hash of 51 letters and digits, and ".py".
static bool is_from_inductor(const char *path) {
    const char *name = file_name(path);
    return name[0] == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == 52 &&
           same_text(name + 52, ".py");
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

// Its headers are installed with no folder of their own.
static bool is_from_kokkos(const char *path) {
    static const char *const folders[] = {"/include/",        "/core/src/", "/containers/src/",
                                          "/algorithms/src/", "/simd/src/", NULL};
    static const char *const bundled[] = {"/desul/atomics/", "/__p0009_bits/", "/__p2642_bits/",
                                          NULL};
    const char *name = file_name(path);
    return contains_any(path, bundled) ||
           ((starts_with(name, "Kokkos_") || starts_with(name, "KokkosExp_")) &&
            contains_any(path, folders));
}

bool source_file_is_library(const char *path) {
    static const char *const generated[] = {
        "cudafe1.", "/site-packages/", "/dist-packages/", "/sysdeps/",     "/lib/python3",
        "<frozen ", "<eval_with_key>", "/libgomp/",       "/newlib/libc/", "/newlib/libm/",
        NULL};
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
    if (starts_with(path, LIBRARY_FOLDER)) return true;
    if (contains_any(path, generated) || is_from_inductor(path)) return true;
    if (ends_with(path, ".cu") || !*path) return false;
    return contains_any(path, header_folders) || is_from_kokkos(path) ||
           (!distrusted && is_below_toolkit(path));
}
