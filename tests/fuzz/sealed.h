// Gives a fuzzer's input the first and the last line of a reproducer, since almost no change would
// get past the checksum otherwise.
#pragma once
#include "finding/reproducer/layout.h"

#include <string.h>

static inline bool parse_sealed(Reproducer *saved, const u8 *data, size_t size, Error *error) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    fputs(REPRODUCER_MAGIC "1\n", out);
    fwrite(data, 1, size, out);
    if (size && data[size - 1] != '\n') fputc('\n', out);
    fflush(out);
    fprintf(out, LAST_LINE "\n", saved_crc32(0, text, length));
    fclose(out);
    bool good = reproducer_parse(saved, REPRODUCER_STORED, text, length, error);
    free(text);
    return good;
}
