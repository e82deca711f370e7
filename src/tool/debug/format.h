// Writes values as gdb does.
#pragma once
#include "tool/debug/datum.h"

typedef struct ValueStyle {
    char letter;  // one of FORMAT_LETTERS, or 0
    bool typed;   // a pointer or a reference begins with its type
    bool brief;   // a struct or an array is only "..."
    u32 elements; // the most of an array that are shown
} ValueStyle;

#define FORMAT_LETTERS "xduotcfz"
enum { USUAL_ELEMENTS = 200 };

char *format_value(const Viewpoint *view, Datum datum, ValueStyle style); // on the heap
