// Small jobs on text. Results are on the heap.
#pragma once
#include "base/base.h"
#include "base/text.h"

#include <stdio.h>

// Collects what is written to a stream.
typedef struct Writer {
    FILE *stream;
    char *text;
    size_t size;
} Writer;

FILE *writer_open(Writer *writer);
char *writer_close(Writer *writer);

char *grouped(u64 number);                  // "1,024"
char *counted(u64 count, const char *noun); // "1 launch", "2 launches"

// As write_printable gives it.
char *printable(const char *text);
char *printable_part(const char *text, size_t size);
size_t display_width(const char *printable_text);
void write_markup(FILE *out, const char *text); // as printable XML or HTML text

char *demangled(const char *symbol);       // the symbol itself if it is not a C++ name
char *short_name(const char *symbol);      // without return type, template arguments and parameters
const char *unqualified(const char *name); // the part after its last ::
// A function's short name with the template arguments from its demangled one, unless they are very
// long.
const char *instance_name(const char *name, const char *signature);

typedef struct Rewording {
    const char *old, *new;
} Rewording;

// Replaces the old words wherever they stand; the earliest entry that fits is taken. The list ends
// with an empty one.
char *reworded(const char *text, const Rewording *list);
