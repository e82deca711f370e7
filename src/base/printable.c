#include "base/printable.h"

#include <locale.h>
#include <wchar.h>

// Reports are UTF-8 whatever the user's locale.
void read_as_utf8(void) {
    static bool done;
    if (!done) setlocale(LC_CTYPE, "C.UTF-8");
    done = true;
}

static bool is_harmless(wchar_t c) {
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    bool unassignable = c == 0xfffe || c == 0xffff || c > 0x10ffff;
    return c == '\n' || !(control || reorders || unassignable);
}

void write_printable(FILE *out, const char *text, size_t size) {
    read_as_utf8();
    for (size_t at = 0, length = 0; at < size; at += length) {
        wchar_t c = 0;
        length = mbrtowc(&c, text + at, size - at, &(mbstate_t){0});
        if (length == 0 || length > 4) c = 0, length = 1;
        if (is_harmless(c))
            fwrite(text + at, 1, length, out);
        else
            fputs(c == '\t' ? "    " : "\xef\xbf\xbd", out);
    }
}
