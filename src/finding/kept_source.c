#include "finding/kept_source.h"

#include "base/settings.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DIRECTIVE "#line 1 \"" KEPT_SOURCE_FOLDER
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// Without the copy, a report still gives the name and the line's number.
static void keep(const char *text, u64 hash) {
    if (!settings()->record_folder) return;
    char *path = xformat("%s/" KEPT_SOURCE_PREFIX "%016" PRIx64, settings()->record_folder, hash);
    FILE *file = fopen(path, "wxe");
    if (file) {
        fputs(text, file);
        fclose(file);
    }
    free(path);
}

char *kept_source_mark(const char *text, const char *name) {
    if (strstr(text, DIRECTIVE)) return xformat("%s", text);
    if (starts_with(text, BYTE_ORDER_MARK)) text += strlen(BYTE_ORDER_MARK);
    u64 hash = hash_text(text);
    keep(text, hash);
    name = file_name(name);
    if (!*name || strpbrk(name, "\"\\\r\n")) name = "string.cu";
    return xformat(DIRECTIVE "%016" PRIx64 "/%s\"\n%s", hash, name, text);
}
