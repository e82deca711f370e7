#include "tool/report/words.h"
#include "base/printable.h"
#include "base/source_file.h"
#include "tool/report/untrusted.h"
#include "tool/report/warp_frames.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

FILE *writer_open(Writer *writer) {
    writer->stream = open_memstream(&writer->text, &writer->size);
    if (!writer->stream) out_of_memory();
    return writer->stream;
}

char *writer_close(Writer *writer) {
    fclose(writer->stream);
    return writer->text;
}

char *grouped(u64 number) {
    if (number < 1000) return xformat("%" PRIu64, number);
    return xformat("%s,%03u", grouped(number / 1000), (unsigned)(number % 1000));
}

char *counted(u64 count, const char *noun) {
    const char *plural = ends_with(noun, "ch") || ends_with(noun, "ss") ? "es" : "s";
    return xformat("%s %s%s", grouped(count), noun, count == 1 ? "" : plural);
}

char *printable_part(const char *text, size_t size) {
    Writer result;
    write_printable(writer_open(&result), text, size);
    return writer_close(&result);
}

char *printable(const char *text) { return printable_part(text, strlen(text)); }

size_t display_width(const char *printable_text) {
    read_as_utf8();
    size_t width = 0;
    wchar_t c = 0;
    for (int length = 0; (length = mbtowc(&c, printable_text, 4)) > 0; printable_text += length)
        width += (size_t)abs(wcwidth(c));
    return width;
}

void write_markup(FILE *out, const char *text) {
    char *clean = printable(text);
    for (const char *c = clean; *c; c++) {
        if (strchr("<>&\"'", *c))
            fprintf(out, "&#%d;", *c);
        else
            fputc(*c, out);
    }
    free(clean);
}

// The C++ library refuses names of over 1,024 characters. This gives the plain names with which one
// begins; or, of a function's variable, the last. NULL if there are none.
static char *leading_names(const char *mangled) {
    const char *at = mangled + strlen(mangled);
    char *names = NULL, *rest = NULL;
    if (starts_with(mangled, "_ZZ"))
        while (--at > mangled &&
               !(at[-1] == 'E' && isdigit((u8)*at) && strtoul(at, &rest, 10) == strlen(rest))) {
        }
    else
        at = mangled + strspn(mangled, "_ZNKL");
    for (size_t length; isdigit((u8)*at) && (length = strtoul(at, &rest, 10)) <= strlen(rest);
         at = rest + length)
        names = xformat("%s%s%.*s", names ?: "", names ? "::" : "", (int)length, rest);
    return names;
}

static char *demangle(const char *mangled) { return __cxa_demangle(mangled, NULL, NULL, NULL); }

char *demangled(const char *symbol) {
    // nvcc puts a prefix on the names of static kernels and variables in separate compilation.
    const char *mangled = starts_with(symbol, "__nv_static_") ? strstr(symbol, "__Z") : NULL;
    mangled = mangled ? mangled + 1 : symbol;
    bool is_readable =
        starts_with(mangled, "_Z") &&
        (!source_files_are_distrusted() || untrusted_name_is_harmless(mangled, demangle));
    char *name = is_readable ? demangle(mangled) : NULL;
    if (!name && starts_with(mangled, "_Z")) name = leading_names(mangled);
    return name ? name : xformat("%s", symbol);
}

// Namespaces that the user did not write.
static bool is_generated_scope(const char *name) {
    static const char *const prefixes[] = {"_INTERNAL_", "_GLOBAL__N", "_NV_ANON", "CUB_",
                                           "THRUST_",    "_V_",        "__cxx11",  "__main__"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i])) return true;
    return !*name || (starts_with(name, "__") && isdigit((u8)name[2]));
}

// Drops everything in brackets, and the return type and qualifiers.
static void keep_qualified_name(const char *from, char *to) {
    char *start = to;
    bool called = false;
    for (int depth = 0; *from; from++) {
        if (!depth && to - start >= 8 && starts_with(to - 8, "operator") && ispunct((u8)*from)) {
            size_t sign = starts_with(from, "()") ? 2 : strspn(from, "<>=!+-*/%&|^~[],");
            to = mempcpy(to, from, sign);
            from += sign;
            if (!*from) break;
        }
        if (strchr("<([", *from)) {
            called |= !depth++ && *from == '(' && !starts_with(from, "(anonymous");
        } else if (strchr(">)]", *from)) {
            depth -= depth > 0;
        } else if (!depth && *from == ' ') {
            if (called) from += strspn(from + 1, "constvolatile& ");
            if (!called && from[1] != '<') to = start;
        } else if (!depth) {
            *to++ = *from;
            *to = '\0';
            called = false;
        }
    }
    *to = '\0';
}

char *short_name(const char *symbol) {
    char *full = demangled(symbol), *name = xalloc(strlen(full) + 1);
    keep_qualified_name(full, name);
    // A function's static or shared variable goes by its own name alone.
    bool is_local = starts_with(symbol, "_ZZ") && !strchr(strrchr(full, ':') ?: full, '(');
    char *to = full, *scope = name;
    for (char *end = NULL; (end = strstr(scope, "::")); scope = end + 2) {
        *end = '\0';
        if (!is_local && !is_generated_scope(scope)) to = stpcpy(stpcpy(to, scope), "::");
    }
    stpcpy(to, scope);
    free(name);
    warp_shorten_name(full);
    return full;
}

const char *unqualified(const char *name) {
    return strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
}

const char *instance_name(const char *name, const char *signature) {
    enum { LONGEST = 100 };
    const char *own = xformat("%s<", unqualified(name)),
               *open = signature ? strstr(signature, own) : NULL;
    if (!open) return name;
    open += strlen(own) - 1;
    int length = 0, depth = 0;
    do depth += (open[length] == '<') - (open[length] == '>');
    while (open[++length] && depth);
    return length > LONGEST ? name : xformat("%s%.*s", name, length, open);
}

char *reworded(const char *text, const Rewording *list) {
    Writer result;
    FILE *out = writer_open(&result);
    while (*text) {
        const Rewording *entry = list;
        while (entry->old && !starts_with(text, entry->old)) entry++;
        if (entry->old) {
            fputs(entry->new, out);
            text += strlen(entry->old);
        } else {
            fputc(*text++, out);
        }
    }
    return writer_close(&result);
}
